"""Each time that the car went through a stretch of the lap, timed between fixed lines."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.motion import position
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.sections import sections, track_of
from analysis_helpers.run.selection import INCIDENTS, Iterations, select_episodes, steps_of
from analysis_helpers.topics.finding import recent
from analysis_helpers.topics.training.pace import LAUNCH
from analysis_helpers.track.corners import Sectors

RUN_OUT = 0.6  # Metres after a corner, or the known road, in which an exit still belongs to it.
LOOK_AHEAD = 4.0  # Metres. An exit further on than this is not the fault of a pass.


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


def passes_of(stints: Stints, starts: np.ndarray, lengths: np.ndarray) -> pd.DataFrame:
    """A row each time that a stint was in one of these stretches, for however short a way.

    `stretch` numbers them. `enter` and `leave` are positions in `stints.steps`, `covered` is the
    share driven, `exit` says that it ended here, and `clear` is metres from the end of the stretch
    to the stint's exit. `timed` passes are whole, at speed and free of stalls.
    """
    low, high = stints.along[stints.first], stints.along[stints.last]
    first_lap = low // stints.length - 1
    laps = (high // stints.length - first_lap + 1).astype(int)
    stint = np.repeat(np.arange(len(low)), laps)
    lap = first_lap[stint] + np.arange(len(stint)) - (laps.cumsum() - laps)[stint]
    begin = lap[:, None] * stints.length + np.asarray(starts)
    end = begin + np.asarray(lengths)
    visit, stretch = np.nonzero((end > low[stint, None]) & (begin <= high[stint, None]))
    stint, begin, end = stint[visit], begin[visit, stretch], end[visit, stretch]
    inside = np.maximum(begin, low[stint]), np.minimum(end, high[stint])
    enter, leave = (np.interp(at, stints.along, np.arange(len(stints.along))) for at in inside)

    steps, before, after = stints.steps, enter.astype(int), np.ceil(leave).astype(int)
    stalls = steps["stalls"].to_numpy()
    middle = np.ceil((enter + leave) / 2).astype(int).clip(stints.first[stint], stints.last[stint])
    table = pd.DataFrame(
        {
            "stretch": stretch,
            "episode": steps["episode"].to_numpy()[middle],
            "iteration": steps["iteration"].to_numpy()[middle],
            "enter": enter,
            "leave": leave,
            "covered": (inside[1] - inside[0]) / (end - begin),
            "exit": stints.exits[stint] & (high[stint] < end),
            "clear": np.where(stints.exits[stint], high[stint] - end, np.inf),
            "flying": steps["flying"].to_numpy()[before] & (begin >= low[stint]),
            "stalled": stalls[np.minimum(after, len(steps) - 1)]
            > stalls[np.maximum(before - 2, 0)],
        }
    )
    for name in "time", "path":
        table[name] = stints.at(table["leave"], steps[name]) - stints.at(
            table["enter"], steps[name]
        )
    for name in "offset", "speed":
        table[f"entry_{name}"] = stints.at(table["enter"], steps[name])
    whole = (end <= high[stint]) & (table["time"] > 0)
    return table.assign(timed=whole & table["flying"] & ~table["stalled"])


def section_passes(
    run: Run, *, iteration: Iterations = None, sectors: Sectors | None = None
) -> pd.DataFrame:
    """A row per whole pass of a corner or straight at speed, by default in the recent iterations.

    Columns: `section`, `episode`, `iteration`, `time` (s), `path` (m), `entry_offset` (m, left is
    positive), `entry_speed` (m/s), and whether the car `survived` the next corner too.
    """
    table = sections(run, sectors)
    stints = (
        recent_stints(run)
        if iteration is None
        else stints_of(run, select_episodes(run, iteration=iteration))
    )
    passes = passes_of(stints, table["start"], table["length"])
    passes = passes[passes["timed"]].reset_index(drop=True)
    ends = table["end"].to_numpy()
    ahead = (ends[(table["kind"] != "straight").to_numpy()] - ends[:, None] - 0.01) % stints.length
    reach = ahead.min(axis=1, initial=LOOK_AHEAD)
    passes["survived"] = passes["clear"] > reach[passes["stretch"]]
    passes["section"] = pd.Categorical.from_codes(passes["stretch"], table["section"], ordered=True)
    return passes[
        [
            "section",
            "episode",
            "iteration",
            "time",
            "path",
            "entry_offset",
            "entry_speed",
            "survived",
        ]
    ]
