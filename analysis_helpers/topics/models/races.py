"""What the models really scored, in evaluations and races."""

from contextlib import suppress
from typing import Any

import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run, as_runs
from analysis_helpers.topics.evaluation.tables import lap_table
from analysis_helpers.topics.models.courses import courses

COLUMNS = [
    *("model", "track", "checkpoint", "evaluations", "races", "laps", "finished", "resets"),
    *("best_lap", "mean_lap", "best_total", "total_laps"),
]


def race_table(runs: Run | list[Run]) -> pd.DataFrame:
    """A row per model, track and checkpoint, over its evaluations and races. Training is left out.

    Times are official seconds of `finished` laps, penalties included, and each track's rows are in
    order of `mean_lap`. `best_total` is the job that finished every lap at the best average, over
    its `total_laps`. `checkpoint` is missing where the source does not say which one drove.
    """
    runs = as_runs(runs)
    jobs = [run for run in runs if run.kind != "training"]
    tracks = courses(jobs)
    groups: dict[tuple[str, str, int | None], list[Run]] = {}
    for job in jobs:
        groups.setdefault((job.model, tracks[job], job.settings.first_checkpoint), []).append(job)
    rows = [dict(zip(COLUMNS, key, strict=False)) | _scores(own) for key, own in groups.items()]
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype(dict.fromkeys(["checkpoint", "resets", "total_laps"], "Int64"))
    return table.sort_values(["track", "mean_lap", "model"], ignore_index=True)


def _scores(jobs: list[Run]) -> dict[str, Any]:
    races = sum(job.kind == "leaderboard" for job in jobs)
    row: dict[str, Any] = {"evaluations": len(jobs) - races, "races": races}
    tables = []
    for job in jobs:
        with suppress(NoDataError):  # It failed before its first lap.
            tables.append(lap_table(job))
    if not tables:
        return row | {"laps": 0, "finished": 0}
    times = [laps["time"].where(laps["complete"]) for laps in tables]
    if whole := [each for each in times if each.notna().all()]:
        best = min(whole, key=lambda each: each.mean())
        row |= {"best_total": best.sum(), "total_laps": len(best)}
    laps, all_times = pd.concat(tables), pd.concat(times)
    return row | {
        "laps": len(laps),
        "finished": laps["complete"].sum(),
        "resets": laps["resets"].sum(min_count=1),
        "best_lap": all_times.min(),
        "mean_lap": all_times.mean(),
    }
