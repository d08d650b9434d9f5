"""The trainer's side of a job: policy updates, its episode lines, checkpoints and events."""

from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.loading.assembly.settings import setting
from analysis_helpers.loading.grouping.jobs import Job
from analysis_helpers.loading.grouping.streams import Stream

_UPDATE = ["iteration", "epoch", "surrogate_loss", "kl_divergence", "entropy", "learning_rate"]
_EVENT = ["side", "worker", "event", "file", "line", "time", "message"]


def _logs(job: Job) -> list[Stream]:
    return [stream for stream in [*job.streams, job.trainer] if stream and stream.type == "log"]


def trainer_tables(job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`updates` and `trainer_episodes`."""
    streams = [job.trainer] if job.trainer else [s for s in _logs(job) if s.outlines]
    lines = [line for s in streams for piece in s.pieces for line in piece.facts.get("screen", [])]
    updates, episodes = [], []
    iteration, epoch = -1.0, np.inf
    for kind, *logged in lines:
        values = [np.nan if value is None else value for value in logged]
        if kind == "episode":
            episodes.append(values)
            # An update learns from the episodes just before it, wherever the log begins.
            iteration, epoch = values[3] - 1, np.inf
        else:
            iteration += values[0] <= epoch
            epoch = values[0]
            updates.append([iteration, *values])
    driven = _numbered(episodes, ["episode", "reward", "total_steps", "iteration"], [0, 2, 3])
    if "sac" in str(setting(job, "algorithm")):  # It counts gradient steps instead.
        driven["iteration"] = driven["iteration"].rank(method="dense").astype(int) - 1
    return _numbered(updates, _UPDATE, [0, 1]), driven


def _numbered(rows: list[list[float]], names: list[str], counters: list[int]) -> pd.DataFrame:
    values = np.array(rows, float).reshape(-1, len(names))
    values = values[(np.abs(values[:, counters]) < 1e15).all(axis=1)]
    columns = (
        column.astype(int) if at in counters else column for at, column in enumerate(values.T)
    )
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def events_table(job: Job) -> pd.DataFrame:
    """Each milestone once per container, and its errors."""
    rows = {}
    for stream in _logs(job):
        side = "trainer" if stream.is_trainer else "simulator"
        for piece in stream.pieces:
            for event in piece.facts["events"]:
                is_error = event["event"] in ("fatal", "traceback")
                if not (event["sure"] or is_error or event["side"] == side):
                    continue
                row = event | {"file": piece.path, "side": event["side"] if event["sure"] else side}
                row["worker"] = None if row["side"] == "trainer" else stream.worker
                key = row["side"], row["worker"], row["event"]
                if key not in rows or row["event"] == "traceback":
                    rows[key] = row
    columns = {name: [row[name] for row in rows.values()] for name in _EVENT}
    return pd.DataFrame(
        {name: np.array(values, object) for name, values in columns.items()}
        | {"worker": pd.array(columns["worker"], "Int64"), "line": np.array(columns["line"], int)}
        | {"time": np.array(columns["time"], float)}
    )


def checkpoints_table(job: Job, on_disk: dict[int, int]) -> pd.DataFrame:
    """The checkpoints that the source names."""
    best, last = (setting(job, f"{which}_checkpoint", latest=True) for which in ("best", "last"))
    numbers = np.array(sorted({*on_disk, best, last} - {None}), int)
    present = [number in on_disk if on_disk else None for number in numbers]
    return pd.DataFrame(
        {"checkpoint": numbers, "on_disk": pd.array(present, "boolean")}
        | {"best": numbers == best, "last": numbers == last}
    )


def first_checkpoint(
    job: Job, on_disk: dict[int, int], episodes: pd.DataFrame, metrics: pd.DataFrame
) -> int | None:
    """The checkpoint that drove iteration 0. A clone's is its parent's plus one."""
    if job.kind != "training":
        return setting(job, "loaded_checkpoint")
    if (logged := setting(job, "first_checkpoint")) is not None:
        return logged
    saves: list[Any] = [
        *(setting(job, "saves") or []),
        *([*save, np.nan] for save in on_disk.items()),
    ]
    tested = metrics[metrics["phase"] == "evaluation"] if saves else metrics
    for number, steps, clock in saves:
        if steps == 0:
            return number
        # A choice is stamped when the evaluation of its iteration has just ended.
        since = (clock or np.nan) - tested["start"] - tested["time"]
        if (since.abs() < 1).any():
            return number - int(tested.loc[since.abs().idxmin(), "iteration"])
    for number, steps, _ in saves:  # Its name holds the steps driven before it.
        driven = episodes.groupby("iteration")["steps"].sum().cumsum()
        error = (driven - steps).abs()
        if len(driven) and error.min() < 0.25 * driven.iloc[-1] / len(driven):
            return max(number - int(error.idxmin()) - 1, 0)
    return None
