"""The boxes that a preview drives among."""

from typing import Any, NamedTuple

import numpy as np

from analysis_helpers.run.obstacles import END_GAP, MAX_BOXES, USUAL_START, boxes_of, unplaced
from analysis_helpers.run.run import Run
from analysis_helpers.track.boxes import INNER, OUTER
from analysis_helpers.track.geometry import Track

WANDER = 0.2  # How far a random box strays from its even place, as a share of the gap to the next.


class Obstacles(NamedTuple):
    parameters: dict[str, Any]  # The simulator's racing parameters that put the boxes there.
    # Those for the run's other objects, with which the object params stay unknown.
    absent: dict[str, Any]
    note: str


def obstacles_for(run: Run | None, track: Track, random: np.random.Generator) -> Obstacles:
    """A run's fixed boxes. Random ones are drawn once, and other cars are left out."""
    if run is None:
        return Obstacles(_parameters([], []), {}, "")
    boxes, missing = boxes_of(run), unplaced(run)
    count = run.settings.parameters.get("NUMBER_OF_OBSTACLES", 0)
    if missing == "boxes placed at random" and count in range(1, MAX_BOXES + 1):
        gap = (track.length - USUAL_START - END_GAP) / count
        places = np.arange(count) + 0.5 + random.uniform(-WANDER, WANDER, int(count))
        lanes = random.choice([INNER, OUTER], len(places))
        note = "The run's boxes move between episodes. Here they were placed at random just once."
        return Obstacles(_parameters((USUAL_START + gap * places) / track.length, lanes), {}, note)
    parameters = _parameters(boxes["distance"] / track.length, boxes["lane"])
    if not missing:
        return Obstacles(parameters, {}, "")
    absent = {"RACE_TYPE": "HEAD_TO_BOT" if "cars" in missing else "OBJECT_AVOIDANCE"}
    return Obstacles(parameters, absent, f"It drove without the run's {missing}.")


def _parameters(fractions: Any, lanes: Any) -> dict[str, Any]:
    positions = [f"{fraction},{lane}" for fraction, lane in zip(fractions, lanes, strict=True)]
    if not positions:
        return {"RACE_TYPE": "TIME_TRIAL"}
    return {"RACE_TYPE": "OBJECT_AVOIDANCE", "OBJECT_POSITIONS": positions}
