"""Boxes on a track: where the simulator puts them, and when it says that the car hit one."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis_helpers.track.car import pose
from analysis_helpers.track.geometry import NOSE, Track
from analysis_helpers.track.polyline import Polyline

INNER, OUTER = 1, -1  # The lanes, as OBJECT_POSITIONS numbers them.
# Metres along the road and across it. The simulator adds BUFFER to each when it tests for a crash.
BOX, CAR, BUFFER = (0.4, 0.3), (0.322, 0.196), 0.1
NO_BOXES = pd.DataFrame(columns=["x", "y", "lane", "distance", "heading"], dtype=float).astype(
    {"lane": int}
)


def place_boxes(track: Track, distances: ArrayLike, lanes: ArrayLike) -> pd.DataFrame:
    """A row per box: `x`, `y`, `lane`, `distance` along the lap and `heading` in degrees.

    Each stands on its lane's middle line, as near as can be to the centre line's point at its
    distance. The place of one on an undriven part of a rebuilt track is NaN.
    """
    lanes = np.asarray(lanes, int)
    x, y = track.point_at(np.clip(distances, 0, track.length)).T
    heading = np.zeros(len(lanes))
    for lane, border in (INNER, track.inner), (OUTER, track.outer):
        middle, in_it = (track.center + border) / 2, lanes == lane
        found = Polyline(middle).project(x[in_it], y[in_it])
        dx, dy = np.diff(middle, axis=0)[found.segment].T
        x[in_it], y[in_it], heading[in_it] = found.x, found.y, np.degrees(np.arctan2(dy, dx))
    distance = track.project(x, y).distance
    return pd.DataFrame({"x": x, "y": y, "lane": lanes, "distance": distance, "heading": heading})


def outlines(boxes: pd.DataFrame) -> np.ndarray:
    """The corners of each box, N by 4 by 2."""
    corners = _corners(*pose(boxes["x"], boxes["y"], boxes["heading"]), BOX).T
    return np.stack([corners.real, corners.imag], axis=-1)


def hits(boxes: pd.DataFrame, x: np.ndarray, y: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Mask of the logged poses in which a corner of the car is inside a box.

    On two real runs it holds for all 33 crashes, and for 33 of the 6,911 other steps.
    """
    point, facing = pose(x, y, heading)
    corners = _corners(point - NOSE * facing, facing, np.add(CAR, BUFFER))
    half_length, half_width = np.add(BOX, BUFFER) / 2
    hit = np.zeros(len(point), bool)
    for middle, along in zip(*pose(boxes["x"], boxes["y"], boxes["heading"]), strict=True):
        seen = (corners - middle) / along  # From the box's own point of view.
        hit |= ((abs(seen.real) < half_length) & (abs(seen.imag) < half_width)).any(axis=0)
    return hit


def _corners(middle: np.ndarray, facing: np.ndarray, size: ArrayLike) -> np.ndarray:
    """Of rectangles, 4 by N, as complex numbers."""
    length, width = np.asarray(size) / 2
    offsets = np.array([1, 1, -1, -1]) * length + np.array([1j, -1j, -1j, 1j]) * width
    return middle + offsets[:, None] * facing
