"""Summarise traces, so that files can be sorted into jobs without their rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from analysis_helpers.loading.formats import trace
from analysis_helpers.loading.records import TraceSummary
from analysis_helpers.run.steps import CODE, STEP_SECONDS, is_unix_time
from analysis_helpers.sources.cache import Columns

# An evaluation is a few laps from the start line. Training starts at 20 places by default.
_FEW_LAPS = 10
_START_LINE_WAYPOINT = 2
_FEW_STARTS = 4


def summarise(rows: Columns, stops: list[int]) -> Iterator[TraceSummary | None]:
    """A summary of each of the traces that end at `stops`, or None if it has no rows."""
    if not len(rows["step"]):
        yield from (None for _ in stops)
        return
    first = np.union1d(trace.run_starts(rows["episode"]), [0, *stops])[:-1].astype(int)
    last = np.r_[first[1:], len(rows["step"])] - 1
    per_episode = {  # Rounded as a log prints them, so that a log and a CSV agree.
        "episode": rows["episode"][first].tolist(),
        "steps": (last - first + 1).tolist(),
        "start": rows["time"][first].round(3).tolist(),
        "end": rows["time"][last].round(3).tolist(),
        "progress": rows["progress"][last].round(3).tolist(),
        "ended": (rows["done"][last] | (rows["progress"][last] >= 100)).tolist(),
        "x": rows["x"][last].round(4).tolist(),
    }
    # Only an evaluation serves penalties, or drives on past the finish.
    racing = (rows["status"] == CODE["pause"]) | ((rows["progress"] >= 100) & ~rows["done"])
    raced = np.logical_or.reduceat(racing, first).tolist()
    starts = rows["waypoint"][np.minimum(first + 1, last)].tolist()
    lengths = rows["track_length"][first].tolist()
    clocks = np.nan_to_num(rows.get("wall_clock", rows["time"])[first]).tolist()
    for a, b in pairwise(np.searchsorted(first, [0, *stops]).tolist()):
        if a == b:
            yield None
            continue
        looks_like, surely = _kind(per_episode["episode"][a], starts[a:b], any(raced[a:b]))
        own = slice(first[a], last[b - 1] + 1)
        penalties = _penalties(rows["status"][own], rows["time"][own]) if any(raced[a:b]) else {}
        yield TraceSummary(
            **{name: values[a:b] for name, values in per_episode.items()},
            wall_clock=clocks[a] if is_unix_time(clocks[a]) else None,
            track_length=round(lengths[a], 2),
            looks_like=looks_like,
            surely=surely,
            off_track_penalty=penalties.get(CODE["off_track"]),
            collision_penalty=penalties.get(CODE["crashed"]),
        )


def _penalties(status: np.ndarray, time: np.ndarray) -> dict[int, float]:
    """Seconds of pause after each kind of incident, by its status.

    The last pause row comes up to a step after the penalty is served, or later if the clock stalls.
    """
    change = np.diff((status == CODE["pause"]).astype(int))
    incidents, ends = np.flatnonzero(change > 0), np.flatnonzero(change < 0)
    if status[0] == CODE["pause"]:
        ends = ends[1:]
    shortest: dict[int, float] = {}
    for incident, end in zip(incidents, ends, strict=False):  # The file may end in a pause.
        seconds = round(float(time[end] - time[incident]) - STEP_SECONDS / 2, 1)
        cause = int(status[incident])
        shortest[cause] = min(seconds, shortest.get(cause, seconds))
    return shortest


def _kind(first_episode: int, starts: list[int], raced: bool) -> tuple[str, bool]:
    """The kind of job that drives so, and whether no other does."""
    if raced:
        return "evaluation", True
    if len(starts) >= _FEW_LAPS:
        return "training", len(set(starts)) > _FEW_STARTS
    if first_episode == 0 and len(starts) > 1 and max(starts) <= _START_LINE_WAYPOINT:
        return "evaluation", False
    return "training", False
