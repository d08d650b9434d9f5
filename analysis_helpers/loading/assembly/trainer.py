"""The trainer's side of a job: policy updates, its episode lines and events."""

from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import asdict, astuple

from analysis_helpers.loading.grouping.outputs import Job, ProcessOutput
from analysis_helpers.loading.records import EpisodeLine, UpdateLine

_EVENT = ["side", "worker", "event", "file", "line", "time", "message"]
_COUNTERS = ("episode", "total_steps", "iteration", "epoch")
_LARGEST_COUNT = 1e15  # A float is exact up to here. A line with more is garbled.


def _logs(job: Job) -> list[ProcessOutput]:
    return [output for output in job.everything() if output.type == "log"]


def trainer_tables(job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`updates` and `trainer_episodes`."""
    logs = [job.trainer] if job.trainer else [log for log in _logs(job) if log.traces]
    updates, episodes = [], []
    iteration, epoch = -1.0, np.inf
    for line in (line for log in logs for line in log.trainer_lines):
        if isinstance(line, EpisodeLine):
            episodes.append(astuple(line))
            # An update learns from the episodes just before it, wherever the log begins.
            iteration, epoch = line.iteration - 1, np.inf
        else:
            iteration += line.epoch <= epoch
            epoch = line.epoch
            updates.append((iteration, *astuple(line)))
    driven = _table(episodes, EpisodeLine.__struct_fields__)
    if "sac" in str(job.facts().algorithm):  # It counts gradient steps instead.
        driven["iteration"] = driven["iteration"].rank(method="dense").astype(int) - 1
    return _table(updates, ("iteration", *UpdateLine.__struct_fields__)), driven


def _table(rows: list[tuple[float, ...]], names: tuple[str, ...]) -> pd.DataFrame:
    """The rows whose counters are sound, with those as integers."""
    values = np.array(rows, float).reshape(-1, len(names))
    is_counter = [name in _COUNTERS for name in names]
    values = values[(np.abs(values[:, is_counter]) < _LARGEST_COUNT).all(axis=1)]
    columns = zip(names, values.T, strict=True)
    return pd.DataFrame({name: c.astype(int) if name in _COUNTERS else c for name, c in columns})


def events_table(job: Job) -> pd.DataFrame:
    """Each milestone once per container, and the error that ended its log."""
    rows: dict[tuple[str, int | None, str], dict[str, Any]] = {}
    for log in _logs(job):
        own_side = "trainer" if log.is_trainer else "simulator"
        eventful = [record for record in log.records if record.events]
        for record in eventful:
            for event in record.events:
                if event.event == "traceback" and record is not eventful[-1]:
                    continue  # The log goes on in a later file, so it did no harm.
                if event.sure or event.side == own_side or event.event in ("fatal", "traceback"):
                    side = event.side if event.sure else own_side
                    worker = None if side == "trainer" else log.worker
                    row = asdict(event) | {"file": record.path, "side": side, "worker": worker}
                    rows.setdefault((side, worker, event.event), row)
    columns = {name: [row[name] for row in rows.values()] for name in _EVENT}
    return pd.DataFrame(
        {name: np.array(values, object) for name, values in columns.items()}
        | {"worker": pd.array(columns["worker"], "Int64"), "line": np.array(columns["line"], int)}
        | {"time": np.array(columns["time"], float)}
    )
