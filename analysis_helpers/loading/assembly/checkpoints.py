"""A training job's checkpoints: their numbers, which are left, and which were chosen."""

import numpy as np
import pandas as pd

from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.records import Save

_KEPT = 4  # The trainer deletes one with each save beyond these.
_CHOICE_SECONDS = 1  # A checkpoint is chosen at once when its evaluation ends.
_NEAR_SHARE = 0.25  # Of an iteration's steps: the trainer counts a few rows fewer than the trace.


def checkpoints_table(
    job: Job, jobs: list[Job], on_disk: dict[int, int], last_driven: int
) -> pd.DataFrame:
    """The checkpoints that the source names.

    `jobs` are all those of the model's folder. `last_driven` drove the last known iteration.
    """
    facts = job.latest_facts()
    logs = [record.facts for record in job.records() if record.type == "log"]
    saved = {number for log in logs for number in log.saved_checkpoints or ()}
    deleted = {number for log in logs for number in log.deleted_checkpoints or ()}
    races = [other for other in jobs if other.kind != "training" and other.model == job.model]
    restored = {race.facts().loaded_checkpoint for race in races if job.kind == "training"}
    named = {*on_disk, *saved, *deleted, *restored, facts.best_checkpoint, facts.last_checkpoint}
    numbers = sorted(number for number in named if number is not None)
    # A log may stop early, and the first trainers deleted without logging it.
    log_is_whole = saved and max(saved) >= last_driven and (deleted or len(saved) <= _KEPT)
    unless_deleted = True if log_is_whole else None
    exists = [n in on_disk if on_disk else n not in deleted and unless_deleted for n in numbers]
    column = np.array(numbers, int)
    return pd.DataFrame(
        {
            "checkpoint": column,
            "on_disk": pd.array(exists, "boolean"),
            "best": column == facts.best_checkpoint,
            "last": column == facts.last_checkpoint,
            "restored": np.array([number in restored for number in numbers], bool),
        }
    )


def first_checkpoint(
    job: Job, on_disk: dict[int, int], episodes: pd.DataFrame, metrics: pd.DataFrame
) -> int | None:
    """The checkpoint that drove iteration 0. A clone's is its parent's plus one."""
    facts = job.facts()
    if job.kind != "training":
        return facts.loaded_checkpoint
    if facts.first_checkpoint is not None:
        return facts.first_checkpoint
    saves = [*(facts.saves or []), *(Save(n, steps, np.nan) for n, steps in on_disk.items())]
    if not saves:
        return None
    tested = metrics[metrics["phase"] == "evaluation"]
    for save in saves:
        if save.steps == 0:
            return save.number
        since = (save.chosen_at - tested["start"] - tested["time"]).abs()
        if (since < _CHOICE_SECONDS).any():
            return save.number - int(tested.loc[since.idxmin(), "iteration"])
    driven = episodes.groupby("iteration")["steps"].sum().cumsum()
    for save in saves:
        error = (driven - save.steps).abs()
        if len(driven) and error.min() < _NEAR_SHARE * driven.iloc[-1] / len(driven):
            return max(save.number - int(error.idxmin()) - 1, 0)
    return None
