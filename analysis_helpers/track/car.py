"""The simulated car's shape, in metres. Positions are complex numbers, x + iy."""

import numpy as np

from analysis_helpers.track.geometry import Track
from analysis_helpers.track.polyline import Polyline

# Behind the logged position, and to each side. Fitted to where `on_track` flips in real logs.
FRONT_AXLE = 0.058
REAR_AXLE = 0.222
HALF_TRACK = 0.08


def pose(x: np.ndarray, y: np.ndarray, heading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logged position, and a unit vector along a heading in degrees."""
    point = np.asarray(x, float) + 1j * np.asarray(y, float)
    return point, np.exp(1j * np.radians(np.asarray(heading, float)))


def wheels(point: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """The four wheels, 4 by N."""
    places = [
        -axle + 1j * side * HALF_TRACK for axle in (FRONT_AXLE, REAR_AXLE) for side in (1, -1)
    ]
    return point + np.array(places)[:, None] * facing


def on_road(track: Track, points: np.ndarray) -> np.ndarray:
    """Mask of the points that lie between the borders: left of the one and right of the other."""
    x, y = points.real.ravel(), points.imag.ravel()
    inner, outer = (Polyline(border).project(x, y).offset for border in (track.inner, track.outer))
    return (inner * outer <= 0).reshape(points.shape)
