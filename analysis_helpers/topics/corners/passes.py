"""Each time that the car went through a stretch of the lap, timed between fixed lines."""

import numpy as np
import pandas as pd

from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections
from analysis_helpers.run.selection import Iterations, select_episodes
from analysis_helpers.topics.corners.stints import Stints, recent_stints, stints_of
from analysis_helpers.track.corners import Sectors

LOOK_AHEAD = 4.0  # Metres. An exit further on than this is not the fault of a pass.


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
