"""What stood on the track. No log says so, but fixed boxes follow from each worker's settings."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.wording import listed
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.selection import steps_of, thinned
from analysis_helpers.track.boxes import INNER, NO_BOXES, OUTER, place_boxes
from analysis_helpers.track.geometry import Track

# Metres from a box's middle to the logged position of a car that can touch it, even tail first.
REACH = 0.7
INSIDE = 0.1  # Metres from its middle. A car that got so near drove through it.
SAMPLE_EPISODES = 100  # Enough to meet every box.
MAX_BOXES = 200  # The longest track has no room for more.
# Evenly spaced boxes begin at MIN_DISTANCE_BETWEEN_OBSTACLES and end this far before the line.
USUAL_START, END_GAP = 2.0, 1.0
PERCENT_ERA = 2026  # From this `Settings.era` on, that setting is taken as percent of the lap.
ALONE = (None, "TIME_TRIAL", "OBJECT_AVOIDANCE")  # The races with no other car.
CARS, RANDOM_BOXES = "other cars", "boxes placed at random"


class Layout(NamedTuple):
    """The objects that one worker met on one track."""

    boxes: pd.DataFrame  # As `place_boxes`. The index is the place in the `objects_*` params.
    unplaced: tuple[str, ...]  # The others, in words: no log or setting says where they were.
    episodes: np.ndarray  # Rows of `run.episodes`.


def boxes_of(run: Run, episodes: pd.DataFrame | None = None) -> pd.DataFrame:
    """Each box that these episodes met, by default those on `run.track`, and its `name`."""
    if (every := _named(run)).empty:
        return every
    rows = np.flatnonzero(run.placement.track_of == 0) if episodes is None else episodes.index
    met = [one.boxes for one in layouts(run) if np.isin(one.episodes, rows).any()]
    return every.merge(pd.concat([NO_BOXES, *met]).drop_duplicates())


@per_run
def _named(run: Run) -> pd.DataFrame:
    """Numbered from 1 in the order of the settings, and on through other tracks and workers."""
    every = pd.concat([NO_BOXES, *(one.boxes for one in layouts(run))]).drop_duplicates()
    names = pd.Series([f"box {number + 1}" for number in range(len(every))], dtype=str)
    return every.reset_index(drop=True).assign(name=names).dropna(subset="x")


def unplaced(run: Run) -> str:
    """What the car had to avoid and nothing places, such as "other cars", or else ""."""
    return listed(_kinds(run))


def traffic(run: Run) -> str:
    """The part of `unplaced` that is known to move, so that no place is to blame for it."""
    return listed(kind for kind in _kinds(run) if kind in (CARS, RANDOM_BOXES))


def _kinds(run: Run) -> list[str]:
    kinds = [kind for one in layouts(run) for kind in one.unplaced]
    return list(dict.fromkeys(kinds or _unplaced(run, run.settings.parameters)))


def nearest_box(boxes: pd.DataFrame, steps: pd.DataFrame, reach: float = REACH) -> np.ndarray:
    """For each step, the position in `boxes` of the nearest one within `reach`, or else -1."""
    x, y = steps[["x", "y"]].to_numpy().T
    gaps = np.hypot(boxes[["x"]].to_numpy() - x, boxes[["y"]].to_numpy() - y)
    return np.nanargmin(np.vstack([np.full(len(x), reach), gaps]), axis=0) - 1


@per_run
def layouts(run: Run) -> list[Layout]:
    """One for each track, direction and worker. A reversed track is measured backwards."""
    keys = pd.DataFrame({"track": run.placement.track_of, "worker": run.episodes["worker"]})
    found = []
    for (number, worker), rows in keys.groupby(["track", "worker"]).indices.items():
        parameters = run.settings.parameters_of(worker)
        boxes, kinds = NO_BOXES, _unplaced(run, parameters)
        if _fixed(parameters):
            if number >= 0:
                boxes = _boxes(
                    run, run.episodes.iloc[rows], run.placement.tracks[number], parameters
                )
            if boxes.empty or boxes["x"].isna().any():
                kinds += ("boxes off the known road",)
        found.append(Layout(boxes, kinds, rows))
    return found


def _count(parameters: dict[str, Any], key: str) -> float:
    return value if isinstance(value := parameters.get(key), int | float) else 0


def _fixed(parameters: dict[str, Any]) -> bool:
    """A list of positions overrides both the number of boxes and randomising."""
    if positions := parameters.get("OBJECT_POSITIONS"):
        return len(positions) <= MAX_BOXES
    some = 1 <= _count(parameters, "NUMBER_OF_OBSTACLES") <= MAX_BOXES
    return some and not parameters.get("RANDOMIZE_OBSTACLE_LOCATIONS")


def _unplaced(run: Run, parameters: dict[str, Any]) -> tuple[str, ...]:
    race = parameters.get("RACE_TYPE", run.settings.race_type)
    cars = (CARS,) if race not in ALONE or _count(parameters, "NUMBER_OF_BOT_CARS") else ()
    if _fixed(parameters):
        return cars
    if race == "OBJECT_AVOIDANCE" or _count(parameters, "NUMBER_OF_OBSTACLES"):
        at_random = parameters.get("RANDOMIZE_OBSTACLE_LOCATIONS")
        return (*cars, RANDOM_BOXES if at_random else "boxes")
    return cars or (("boxes or other cars",) if race is None and len(crashes(run)) else ())


@per_run
def crashes(run: Run) -> pd.DataFrame:
    """The rows of `run.steps` on which the car crashed."""
    return run.steps[run.steps["status"] == "crashed"]


def _boxes(
    run: Run, episodes: pd.DataFrame, track: Track, parameters: dict[str, Any]
) -> pd.DataFrame:
    if positions := parameters.get("OBJECT_POSITIONS"):
        fractions, sides = zip(*(text.split(",") for text in positions), strict=True)
        distances = pd.to_numeric(fractions, errors="coerce") * track.length
        return place_boxes(track, distances, np.where(np.array(sides, int) == OUTER, OUTER, INNER))
    count = int(parameters["NUMBER_OF_OBSTACLES"])
    stated = parameters.get("MIN_DISTANCE_BETWEEN_OBSTACLES")
    start = stated if isinstance(stated, int | float) else USUAL_START
    # Early simulators read it as metres, and later ones as percent of the lap. Logs do not name
    # their version, so the driving decides, and on a tie the era.
    as_percent = start / 100 * track.length
    starts = (as_percent, start) if (run.settings.era or 0) >= PERCENT_ERA else (start, as_percent)
    lanes = np.resize([INNER, OUTER], count)
    end = track.length - END_GAP
    choices = [place_boxes(track, np.linspace(first, end, count), lanes) for first in starts]
    steps = steps_of(run, thinned(episodes, SAMPLE_EPISODES))
    return max(choices, key=lambda boxes: _support(boxes, steps))


def _support(boxes: pd.DataFrame, steps: pd.DataFrame) -> int:
    """The crashes at these boxes, less the steps that went through one."""
    explained = nearest_box(boxes, steps[steps["status"] == "crashed"]) >= 0
    return int(explained.sum() - (nearest_box(boxes, steps, INSIDE) >= 0).sum())
