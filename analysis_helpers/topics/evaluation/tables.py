"""The laps and jobs of a model, as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.laps import job_name
from analysis_helpers.run.run import Run


def lap_table(runs: Run | Sequence[Run]) -> pd.DataFrame:
    """A row per lap of these jobs. `time` is official seconds, penalties included.

    A job whose trace is missing is filled in from its metrics, without `episode` or `speed`.
    """
    columns = ["job", "lap", "episode", "outcome", "complete", "progress", "time", "resets"]
    columns += ["off_tracks", "crashes", "speed"]
    tables = []
    for run in [runs] if isinstance(runs, Run) else runs:
        if len(run.episodes):
            laps = run.episodes.assign(lap=run.episodes["episode"] + 1)
        else:
            laps = run.metrics.assign(lap=np.arange(len(run.metrics)) + 1)
        if len(laps):
            laps = laps.assign(job=job_name(run), outcome=laps["outcome"].astype(str))
            tables.append(laps[[name for name in columns if name in laps]])
    if not tables:
        raise NoDataError("No lap is logged for these jobs.")
    return pd.concat(tables, ignore_index=True).reindex(columns=columns)


def job_table(runs: Run | Sequence[Run]) -> pd.DataFrame:
    """A row per job: its track, laps begun and finished, resets, and best, mean and total time."""
    runs = [runs] if isinstance(runs, Run) else runs
    laps = lap_table(runs)
    laps["time"] = laps["time"].where(laps["complete"])
    groups = laps.groupby("job", sort=False)
    table = groups.agg(
        laps=("lap", "size"), finished=("complete", "sum"), resets=("resets", "sum"),
        best=("time", "min"), mean=("time", "mean"), total=("time", "sum"),
    )  # fmt: skip
    table["total"] = table["total"].where(groups["time"].count() == table["laps"])
    worlds = {job_name(r): r.settings.world_name or (r.track and r.track.name) for r in runs}
    table.insert(0, "track", table.index.map(worlds))
    return table.reset_index()
