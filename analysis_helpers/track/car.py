"""The simulated car's shape, in metres. Positions are complex numbers, x + iy."""

import numpy as np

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
