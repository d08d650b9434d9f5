"""Stints: the spells in which the car drove on without a reset, measured along the track."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.motion import LAUNCH_SECONDS, position
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.sections import require_track
from analysis_helpers.run.selection import steps_of
from analysis_helpers.run.steps import INCIDENTS, stall_seconds
from analysis_helpers.topics.finding import recent

# Metres after a corner, or the known road, in which an exit still belongs to it: a car that
# runs wide crosses the edge some steps after the mistake.
RUN_OUT = 0.6
MAX_MOVE = 0.25  # Laps in one step. A car that moves further was put there.
MAX_LAP_CHANGE = 1.0  # Seconds between two laps of a race. After more, steps are missing.
SPARE_LAPS = 3  # Left empty between stints, so that no pass can reach from one into the next.
# Logged positions and times are a few hundredths of a second out of step. A moving average of
# both, with these weights, keeps that jitter from passing for differences between passes.
SMOOTHING = (0.1, 0.25, 0.3, 0.25, 0.1)


class Stints(NamedTuple):
    """Driving steps, as unbroken stints laid end to end on one axis that never goes back.

    `steps` has the `row` of run.steps, `episode`, `iteration`, `x`, `y`, `offset`, `speed` and
    `flying` (up to speed), and running totals of `time`, `path` (m) and `stalls`.
    """

    steps: pd.DataFrame
    along: np.ndarray  # Per step. Its remainder by the lap's length is the place on the lap.
    first: np.ndarray  # Per stint, a position in `steps`.
    last: np.ndarray
    exits: np.ndarray  # Per stint: it ended in an incident.
    length: float  # Of a lap, in metres.

    def at(self, where: pd.Series | np.ndarray, values: pd.Series | np.ndarray) -> np.ndarray:
        """Per-step values, interpolated at fractional positions in `steps`."""
        return np.interp(where, np.arange(len(self.along)), values)

    def rows(self, where: ArrayLike) -> np.ndarray:
        """The rows of `run.steps` at these positions in `steps`, rounded down."""
        return self.steps["row"].to_numpy()[np.asarray(where, int)]


@per_run
def recent_stints(run: Run) -> Stints:
    return stints_of(run, recent(run))


def stints_of(run: Run, episodes: pd.DataFrame) -> Stints:
    """The stints of those episodes that were driven on `run.track`."""
    length = require_track(run).length
    steps = _steps_on_track(run, episodes)
    # Each of these compares a step with the one before it.
    move = (steps["distance"].diff() + length / 2) % length - length / 2
    interval = steps["time"].diff()
    stalled = interval > stall_seconds(run.steps["time"].to_numpy())
    new_episode = steps["episode"].diff() != 0
    crosses_line = steps["rolling_start"] & interval.between(0, MAX_LAP_CHANGE, "neither")
    continues = (
        (steps["row"].diff() == 1)
        & ~steps["exit"].shift(fill_value=False)
        & (move.abs() < MAX_MOVE * length)
        & (~new_episode | crosses_line)
    )
    first = np.flatnonzero(~continues)
    last = np.append(first[1:], len(steps)) - 1
    stint = (~continues).cumsum().to_numpy() - 1

    def running_total(gains: pd.Series) -> np.ndarray:
        return gains.where(continues, 0).to_numpy(float).cumsum()

    def since_start(total: np.ndarray) -> np.ndarray:
        return total - total[first][stint]

    along = steps["distance"].to_numpy()[first][stint] + since_start(running_total(move))
    clock = running_total(interval)
    began_flying = (steps["rolling_start"] & new_episode).to_numpy()[first]
    ends_in_exit = steps["exit"].to_numpy()[last]
    steps = steps.drop(columns=["distance", "exit", "rolling_start"]).assign(
        flying=(since_start(clock) >= LAUNCH_SECONDS) | began_flying[stint],
        time=_smoothed(clock, stint),
        path=_smoothed(running_total(np.hypot(steps["x"].diff(), steps["y"].diff())), stint),
        stalls=running_total(stalled.astype(int)),
    )
    along = _end_to_end(_smoothed(along, stint), stint, length)
    return Stints(steps, along, first, last, ends_in_exit, length)


def _steps_on_track(run: Run, episodes: pd.DataFrame) -> pd.DataFrame:
    """The driving steps whose place on `run.track` is known."""
    episodes = episodes[run.placement.track_of[episodes.index] == 0]
    if episodes.empty:
        raise NoDataError(
            f"These episodes were not driven on {require_track(run).name}. Choose others."
        )
    every = steps_of(run, episodes)
    steps = every[["episode", "iteration", "time", "x", "y", "speed"]].join(
        position(run, episodes["episode"]).astype(float)
    )
    steps["rolling_start"] = np.repeat(~episodes["standing_start"].to_numpy(), episodes["steps"])
    steps = steps[driving(every) & steps["distance"].notna()]
    if len(steps) < 2:
        raise NoDataError("The car hardly drove in this job. Run it for longer.")
    exits = every[every["status"].isin(INCIDENTS)]
    return steps.assign(exit=_last_before(exits, steps)).reset_index(names="row")


def _last_before(exits: pd.DataFrame, steps: pd.DataFrame) -> np.ndarray:
    """Mask of the steps that are exits, or the last before one just off a rebuilt road's end."""
    latest = np.maximum(steps.index.searchsorted(exits.index, "right") - 1, 0)
    before = steps.iloc[latest].set_axis(exits.index)
    near = np.hypot(exits["x"] - before["x"], exits["y"] - before["y"]) < RUN_OUT
    return steps.index.isin(steps.index[latest[near & (exits["episode"] == before["episode"])]])


def _smoothed(values: np.ndarray, stint: np.ndarray) -> np.ndarray:
    """The moving average, wherever its whole window lies in one stint."""
    reach, numbers = len(SMOOTHING) // 2, pd.Series(stint)
    inside = numbers.shift(reach) == numbers.shift(-reach)
    return np.where(inside, np.convolve(values, SMOOTHING)[reach:-reach], values)


def _end_to_end(along: np.ndarray, stint: np.ndarray, length: float) -> np.ndarray:
    """Move each stint on by whole laps, so that the axis rises strictly, as interpolation needs."""
    laps = np.ceil(pd.Series(along).groupby(stint).max().to_numpy() / length) + SPARE_LAPS
    laps_before = laps.cumsum() - laps
    furthest = np.maximum.accumulate(along + laps_before[stint] * length)
    return furthest + 1e-9 * np.arange(len(along))
