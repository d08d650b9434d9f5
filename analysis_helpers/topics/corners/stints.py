"""Stints: the spells in which the car drove on without a reset, measured along the track."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.motion import position
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.sections import track_of
from analysis_helpers.run.selection import steps_of
from analysis_helpers.run.steps import INCIDENTS
from analysis_helpers.topics.finding import recent
from analysis_helpers.topics.training.pace import LAUNCH

RUN_OUT = 0.6  # Metres after a corner, or the known road, in which an exit still belongs to it.


class Stints(NamedTuple):
    """Driving steps, as unbroken stints laid end to end on one axis that never goes back."""

    steps: pd.DataFrame  # `row` of run.steps, `episode`, `iteration`, `offset`, `speed`, ...
    along: np.ndarray  # Per step. Its remainder by the lap's length is the place on the lap.
    first: np.ndarray  # Per stint, a position in `steps`.
    last: np.ndarray
    exits: np.ndarray  # Per stint: it ended in an incident.
    length: float

    def at(self, where: pd.Series, values: np.ndarray | pd.Series) -> np.ndarray:
        """Per-step values at fractional positions in `steps`."""
        before, values = np.minimum(where.to_numpy(int), len(self.along) - 2), np.asarray(values)
        return values[before] + (where.to_numpy() - before) * (values[before + 1] - values[before])


def stints_of(run: Run, episodes: pd.DataFrame) -> Stints:
    """The stints of those episodes that were driven on `run.track`."""
    track = track_of(run)
    episodes = episodes[run.placement.track_of[episodes.index] == 0]
    if episodes.empty:
        raise NoDataError(f"These episodes were not driven on {track.name}. Choose others.")
    steps, where = steps_of(run, episodes), position(run, episodes["episode"])
    kept = np.flatnonzero(driving(steps) & where["distance"].notna().to_numpy())
    if len(kept) < 2:
        raise NoDataError("The car hardly drove in this job. Run it for longer.")
    table = {"row": steps.index.to_numpy()[kept], "offset": where["offset"].to_numpy(float)[kept]}
    for name in "episode", "iteration", "time", "x", "y", "speed":
        table[name] = steps[name].to_numpy()[kept]
    distance = where["distance"].to_numpy(float)[kept]
    incident = _incidents(steps, kept)
    rolling = np.repeat(~episodes["standing_start"].to_numpy(), episodes["steps"])[kept]

    move, interval = np.diff(distance), np.diff(table["time"])
    move = (move + track.length / 2) % track.length - track.length / 2
    opens = np.diff(table["episode"]) != 0
    joined = (np.diff(table["row"]) == 1) & ~incident[:-1] & (np.abs(move) < track.length / 4)
    joined &= ~opens | (rolling[1:] & (interval > 0) & (interval < 1))
    first = np.flatnonzero(np.r_[True, ~joined])
    last, stint = np.r_[first[1:], len(kept)] - 1, np.r_[0, (~joined).cumsum()]

    def running(gains: np.ndarray) -> np.ndarray:
        return np.r_[0, (gains * joined).cumsum()]

    along = running(move)
    along += (distance - along)[first][stint]
    laps = np.ceil(np.maximum.reduceat(along, first) / track.length) + 3
    along += (laps.cumsum() - laps)[stint] * track.length
    clock = running(interval)
    flies_in = rolling[first] & np.r_[True, opens][first]
    table["flying"] = (clock - clock[first][stint] >= LAUNCH) | flies_in[stint]
    table["path"] = running(np.hypot(np.diff(table["x"]), np.diff(table["y"])))
    table["stalls"] = running(interval > 3 * np.median(interval))
    # Logged positions and times are a few hundredths of a second out of step. Smoothing both
    # keeps that jitter from passing for differences between passes.
    inside = np.flatnonzero(stint[4:] == stint[:-4]) + 2
    for values in along, clock, table["path"]:
        values[inside] = np.convolve(values, [0.1, 0.25, 0.3, 0.25, 0.1])[inside + 2]
    table["time"] = clock
    along = np.maximum.accumulate(along) + 1e-9 * np.arange(len(along))
    return Stints(pd.DataFrame(table), along, first, last, incident[last], track.length)


def _incidents(steps: pd.DataFrame, kept: np.ndarray) -> np.ndarray:
    """Per kept step: it is an exit, or the last before one just off the end of a rebuilt road."""
    exits = np.flatnonzero(steps["status"].isin(INCIDENTS))
    before = np.maximum(np.searchsorted(kept, exits, "right") - 1, 0)
    episode, x, y = (steps[name].to_numpy() for name in ("episode", "x", "y"))
    near = np.hypot(x[exits] - x[kept[before]], y[exits] - y[kept[before]]) < RUN_OUT
    found = np.zeros(len(kept), bool)
    found[before[near & (episode[exits] == episode[kept[before]])]] = True
    return found


@per_run
def recent_stints(run: Run) -> Stints:
    return stints_of(run, recent(run))
