"""Each time that the car went through a stretch of the lap, timed between fixed lines."""

import numpy as np
import pandas as pd

from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections
from analysis_helpers.run.selection import Iterations, select_episodes
from analysis_helpers.topics.corners.stints import SMOOTHING, Stints, recent_stints, stints_of
from analysis_helpers.track.corners import Sectors

LOOK_AHEAD = 4.0  # Metres. An exit further on than this is not the fault of a pass.
SAME_PLACE = 0.01  # Metres within which two sections' ends are one line.


def section_passes(
    run: Run, *, iteration: Iterations = None, sectors: Sectors | None = None
) -> pd.DataFrame:
    """A row per whole pass of a corner or straight at speed, by default in the recent iterations.

    Columns: `section`, `episode`, `iteration`, `time` (s), `path` (m), `entry_offset` (m, left is
    positive), `entry_speed` (m/s), and whether the car `survived` the next corner too.
    """
    table = sections(run, sectors)
    if iteration is None:
        stints = recent_stints(run)
    else:
        stints = stints_of(run, select_episodes(run, iteration=iteration))
    passes = passes_of(stints, table["start"], table["length"])
    passes = passes[passes["timed"]].reset_index(drop=True)
    passes["section"] = pd.Categorical.from_codes(passes["stretch"], table["section"], ordered=True)
    passes["survived"] = passes["clear"] > _to_next_corner(table, stints.length)[passes["stretch"]]
    measures = ["time", "path", "entry_offset", "entry_speed"]
    return passes[["section", "episode", "iteration", *measures, "survived"]]


def _to_next_corner(table: pd.DataFrame, lap_length: float) -> np.ndarray:
    """Metres from each section's end to the end of the next corner, up to LOOK_AHEAD."""
    corner_ends = table.loc[table["kind"] != "straight", "end"].to_numpy()
    ahead = (corner_ends - table[["end"]].to_numpy() - SAME_PLACE) % lap_length
    return ahead.min(axis=1, initial=LOOK_AHEAD)


def passes_of(stints: Stints, starts: np.ndarray, lengths: np.ndarray) -> pd.DataFrame:
    """A row each time that a stint was in one of these stretches, for however short a way.

    `stretch` numbers them. `enter` and `leave` are positions in `stints.steps`, `covered` is the
    share driven, `exit` says that it ended here, and `clear` is metres from the end of the stretch
    to the stint's exit. `timed` passes are whole, at speed and free of stalls.
    """
    stint, stretch, begin, end = _overlaps(stints, np.asarray(starts), np.asarray(lengths))
    first, last, exits = stints.first[stint], stints.last[stint], stints.exits[stint]
    set_off, stopped = stints.along[first], stints.along[last]
    driven_from, driven_to = np.maximum(begin, set_off), np.minimum(end, stopped)
    steps = stints.steps
    enter, leave = np.interp([driven_from, driven_to], stints.along, np.arange(len(steps)))
    # A pass over the line between two laps belongs to the one that holds its middle.
    middle = np.ceil((enter + leave) / 2).astype(int).clip(first, last)
    table = pd.DataFrame(
        {
            "stretch": stretch,
            "episode": steps["episode"].to_numpy()[middle],
            "iteration": steps["iteration"].to_numpy()[middle],
            "enter": enter,
            "leave": leave,
            "covered": (driven_to - driven_from) / (end - begin),
            "exit": exits & (stopped < end),
            "clear": np.where(exits, stopped - end, np.inf),
            "flying": steps["flying"].to_numpy()[enter.astype(int)] & (begin >= set_off),
            "stalled": _stalled(stints, enter, leave),
            "time": stints.at(leave, steps["time"]) - stints.at(enter, steps["time"]),
            "path": stints.at(leave, steps["path"]) - stints.at(enter, steps["path"]),
            "entry_offset": stints.at(enter, steps["offset"]),
            "entry_speed": stints.at(enter, steps["speed"]),
        }
    )
    whole = (end <= stopped) & (table["time"] > 0)
    return table.assign(timed=whole & table["flying"] & ~table["stalled"])


def _overlaps(stints: Stints, starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each pass: its stint, its stretch, and where that begins and ends on `stints.along`."""
    set_off, stopped = stints.along[stints.first], stints.along[stints.last]
    # A stretch that begins in the lap before can reach over the start line.
    first_lap, last_lap = set_off // stints.length - 1, stopped // stints.length
    laps = pd.Series(first_lap).repeat((last_lap - first_lap + 1).astype(int))
    laps += laps.groupby(level=0).cumcount().to_numpy()
    stint = laps.index.to_numpy()
    # A row for each lap of each stint, and a column for each stretch.
    begin = laps.to_numpy()[:, None] * stints.length + starts
    end = begin + lengths
    overlap = (end > set_off[stint, None]) & (begin <= stopped[stint, None])
    row, stretch = np.nonzero(overlap)
    return stint[row], stretch, begin[overlap], end[overlap]


def _stalled(stints: Stints, enter: np.ndarray, leave: np.ndarray) -> np.ndarray:
    """The simulator stalled in the pass, or so soon before it that smoothing carries it in."""
    stalls = stints.steps["stalls"].to_numpy()
    before = stalls.take(enter.astype(int) - len(SMOOTHING) // 2, mode="clip")
    return stalls.take(np.ceil(leave).astype(int), mode="clip") > before
