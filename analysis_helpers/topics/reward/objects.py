"""The params about objects on the track."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.track.boxes import INNER
from analysis_helpers.track.geometry import Track


def no_objects() -> Iterator[dict[str, Any]]:
    """The object params of a time trial, without end. Each step gets lists of its own."""
    while True:
        yield {
            "objects_location": [], "objects_distance": [], "objects_distance_from_center": [],
            "objects_left_of_center": [], "objects_heading": [], "objects_speed": [],
            "closest_objects": [0, 0], "object_in_camera": False,
        }  # fmt: skip


def box_params(
    track: Track, boxes: pd.DataFrame, distance: np.ndarray, in_camera: Any
) -> Iterator[dict[str, Any]]:
    """For a car at each `distance` along the lap, the object params of one or more `boxes`.

    `object_in_camera` does not follow from the positions, so it is always `in_camera`.
    """
    locations = boxes[["x", "y"]].to_numpy().tolist()
    along = boxes["distance"].tolist()
    from_center = abs(track.project(boxes["x"], boxes["y"]).offset).tolist()
    left = ((boxes["lane"] == INNER) ^ track.clockwise).tolist()
    still = [0.0] * len(boxes)  # The simulator gives a heading only to bots.
    order = np.argsort(along)
    passed = np.searchsorted(np.sort(along), distance, "right")
    for closest in order.take(np.column_stack([passed - 1, passed]), mode="wrap").tolist():
        yield {
            "objects_location": [location.copy() for location in locations],
            "objects_distance": along.copy(),
            "objects_distance_from_center": from_center.copy(),
            "objects_left_of_center": left.copy(),
            "objects_heading": still.copy(),
            "objects_speed": still.copy(),
            "closest_objects": closest,
            "object_in_camera": in_camera,
        }
