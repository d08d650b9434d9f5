"""From merged rows to the columns of `steps` and `episodes`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import Problem
from analysis_helpers.common.wording import some_of
from analysis_helpers.loading.assembly.merge import Merged
from analysis_helpers.loading.assembly.metrics import official_times
from analysis_helpers.loading.assembly.speed import is_held, measure_speed
from analysis_helpers.run.steps import (
    CODE,
    FIRST_STEP,
    INCIDENT_CODES,
    LEAP,
    STATUSES,
    STEP_SECONDS,
    is_unix_time,
)
from analysis_helpers.sources.cache import Columns

OUTCOMES = [*STATUSES, "unfinished"]
_NAMED = 5  # Episodes in one problem.
STEP_COLUMNS = [
    *("episode", "iteration", "worker", "step", "time", "x", "y", "heading", "steering"),
    *("throttle", "speed", "action", "reward", "progress", "on_track", "status", "waypoint"),
]


class Tables(NamedTuple):
    steps: Columns
    episodes: Columns
    problems: list[Problem]


def make_tables(merged: Merged, metrics: pd.DataFrame, kind: str, file: str) -> Tables:
    """Number the episodes and derive what the logs lack. `file` is named in any problem."""
    rows, spans = merged.rows, merged.episodes
    count, worker, logged = spans["steps"], spans["worker"], spans["logged_episode"]
    first = np.cumsum(count) - count
    last = first + count - 1
    before = np.maximum(first - 1, 0)
    # In a continuous evaluation, a lap goes on from the one before with no reset.
    runs_on = (
        np.r_[False, (np.diff(worker) == 0) & (np.diff(logged) == 1)][: len(first)]
        & (rows["step"][first] == rows["step"][before] + 1)
        & ~rows["done"][before]
    )
    standing = rows["step"][first] <= FIRST_STEP
    opens = np.zeros(len(rows["step"]), bool)
    opens[first[~runs_on]] = True
    rows["speed"] = measure_speed(rows, opens)

    parked = _count(rows["status"] == CODE["park"], first).clip(max=count - 1)
    end = rows["time"][last - parked]
    # The official clock starts about one step before the first row.
    began = np.where(runs_on, rows["time"][before], rows["time"][first] - STEP_SECONDS)
    as_logged = (np.diff(worker) == 0).all() and (np.diff(logged) > 0).all()
    episodes = {
        "episode": logged if as_logged else np.arange(len(first)),
        "iteration": spans["iteration"],
        "worker": worker,
        "logged_episode": logged,
        "first_row": first,
        "steps": count,
        "start": rows["time"][first],
        "end": end,
        "time": end - began,
        "progress": rows["progress"][last],
        "reward": _rewards(rows["reward"], first),
        "speed": _total(rows["speed"], first) / _count(~is_held(rows["status"]), first).clip(1),
        "start_waypoint": rows["waypoint"][np.minimum(first + standing, last)].astype(int),
        "end_waypoint": rows["waypoint"][last].astype(int),
        "standing_start": standing,
        "track_length": rows["track_length"][first].astype(float).round(4),
        "wall_start": _wall_clock(rows, first),
        "wall_end": _wall_clock(rows, last),
    }
    leaps = _leaps(rows, first, last)
    leapt = leaps > 0
    episodes["progress"] = (episodes["progress"] - leaps).clip(min=np.where(leapt, 0, -np.inf))
    episodes |= _outcomes(rows, first, last, leapt)
    official = official_times(episodes, metrics, kind)
    episodes["official"] = (official >= 0) & ~leapt
    traced = np.where((standing | runs_on) & ~leapt, episodes["time"], np.nan)
    episodes["time"] = np.where(episodes["official"], official, traced)

    ended = episodes["outcome"] != OUTCOMES.index("unfinished")
    gapped = rows["step"][last] - rows["step"][first] + 1 != count
    doubts = {
        "leap to the finish, so they count as neither laps nor times": leapt,
        "lack their first steps": ~standing & ~runs_on,
        "lack steps in the middle": gapped,
        "disagree with the metrics, so their times come from the trace": (official < 0) & ended,
    }
    problems = list(merged.problems)
    for doubt, which in doubts.items():
        if numbers := list(map(str, episodes["episode"][which])):
            problems.append(
                Problem(file, f"Episodes that {doubt}: {some_of(numbers, most=_NAMED)}.")
            )
    for name in ("episode", "iteration", "worker"):
        rows[name] = np.repeat(episodes[name].astype("i2" if name == "worker" else "i4"), count)
    return Tables({name: rows[name] for name in STEP_COLUMNS}, episodes, problems)


def _total(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, first).astype(float) if len(first) else np.empty(0)


def _rewards(rewards: np.ndarray, first: np.ndarray) -> np.ndarray:
    totals = _total(rewards, first)
    return _total(np.nan_to_num(rewards), first) if np.isnan(totals).any() else totals


def _count(mask: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The marked rows of each episode."""
    return np.diff(np.searchsorted(np.flatnonzero(mask), np.r_[first, len(mask)]))


def _wall_clock(rows: Columns, at: np.ndarray) -> np.ndarray:
    clock = rows.get("wall_clock", rows["time"])[at]
    return np.where(is_unix_time(clock), clock, np.nan)


def _leaps(rows: Columns, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The progress of each finished lap that was not driven.

    The causes are a spliced log, or a start line crossed backwards.
    """
    progress, step = rows["progress"], rows["step"]
    finished = progress[last] >= 100
    if not finished.any():
        return np.zeros(len(first))
    jumps = np.flatnonzero(progress[1:] > progress[:-1] + LEAP) + 1
    jumps = jumps[(step[jumps] == step[jumps - 1] + 1) & ~is_held(rows["status"][jumps - 1])]
    jumps = np.setdiff1d(jumps, first)
    gained = progress[jumps] - progress[jumps - 1]
    return np.bincount(np.searchsorted(last, jumps), gained, len(first)) * finished


def _outcomes(rows: Columns, first: np.ndarray, last: np.ndarray, leapt: np.ndarray) -> Columns:
    status, done = rows["status"], rows["done"]
    complete = ((rows["progress"][last] >= 100) | (status[last] == CODE["lap_complete"])) & ~leapt
    ended = (np.isin(status[last], INCIDENT_CODES) & done[last]) | (status[last] == CODE["time_up"])
    outcome = np.where(ended, status[last], OUTCOMES.index("unfinished"))
    # The incidents' codes are consecutive, and two comparisons are quicker than `isin`.
    driven_on = (status >= min(INCIDENT_CODES)) & (status <= max(INCIDENT_CODES)) & ~done
    return {
        "complete": complete,
        "outcome": np.where(complete, CODE["lap_complete"], outcome),
        "resets": _count(driven_on, first),
        "off_tracks": _count(driven_on & (status == CODE["off_track"]), first),
        "crashes": _count(driven_on & (status == CODE["crashed"]), first),
    }


def steps_frame(columns: Columns) -> pd.DataFrame:
    """The frame shares the columns' memory."""
    typed = {
        "action": pd.arrays.IntegerArray(columns["action"], columns["action"] < 0),
        "status": pd.Categorical.from_codes(columns["status"], STATUSES, validate=False),
    }
    return pd.DataFrame(columns | typed, copy=False)


def episodes_frame(columns: Columns) -> pd.DataFrame:
    leading = ["episode", "iteration", "worker", "steps", "time", "progress", "reward", "complete"]
    ordered = dict.fromkeys([*leading, "outcome", "start_waypoint", "resets"]) | columns
    return pd.DataFrame(ordered | {"outcome": np.array(OUTCOMES, object)[columns["outcome"]]})
