"""The laps and jobs of a model, as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.laps import job_name
from analysis_helpers.run.run import Run, as_runs

NO_LAP = "No lap is logged for these jobs."


def lap_table(runs: Run | Sequence[Run]) -> pd.DataFrame:
    """A row per lap of these jobs. `time` is official seconds, penalties included.

    A job whose trace is missing is filled in from its metrics, without `episode` or `speed`.
    """
    columns = ["model", "job", "lap", "episode", "outcome", "complete", "progress", "time"]
    columns += ["resets", "off_tracks", "crashes", "speed"]
    tables = []
    for run in as_runs(runs):
        if len(run.episodes):
            laps = run.episodes.assign(lap=run.episodes["episode"] + 1)
        else:
            laps = run.metrics.assign(lap=np.arange(len(run.metrics)) + 1)
        if len(laps):
            outcome = laps["outcome"].astype(str)
            laps = laps.assign(model=run.model, job=_job(run), outcome=outcome)
            tables.append(laps[[name for name in columns if name in laps]])
    if not tables:
        raise NoDataError(NO_LAP)
    return pd.concat(tables, ignore_index=True).reindex(columns=columns)


def job_table(runs: Run | Sequence[Run]) -> pd.DataFrame:
    """A row per job: its track, laps begun and finished, resets, and best, mean and total time."""
    rows = [_job_row(run) for run in as_runs(runs) if len(run.episodes) or len(run.metrics)]
    if not rows:
        raise NoDataError(NO_LAP)
    return pd.DataFrame(rows)


def _job_row(run: Run) -> dict[str, object]:
    laps = lap_table(run)
    times = laps["time"].where(laps["complete"])
    return {
        "model": run.model,
        "job": _job(run),
        "track": run.settings.world_name or (run.track.name if run.track else None),
        "laps": len(laps),
        "finished": laps["complete"].sum(),
        "resets": laps["resets"].sum(),
        "best": times.min(),
        "mean": times.mean(),
        "total": times.sum(skipna=False),
    }


def _job(run: Run) -> str:
    """Two parts of one job are told apart."""
    return ", ".join(filter(None, [job_name(run), run.selection]))
