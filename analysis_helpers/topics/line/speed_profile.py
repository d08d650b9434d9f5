"""How fast a point-mass car can take a closed path."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from analysis_helpers.common.errors import PitwallError

MAX_STEERING = 30.0  # Degrees. The simulator clamps commands to this.
STRAIGHT = 1e-9  # A curvature, in 1/m, that stands for none where it divides.


@dataclass(frozen=True)
class Limits:
    """What the car can do. Grip, acceleration and braking do not reduce one another."""

    grip: float = 4.0  # Sideways, m/s².
    acceleration: float = 2.5  # m/s².
    braking: float = 2.5  # m/s².
    top_speed: float = 4.0  # m/s.
    turn_radius: float = 0.5  # Metres, at full steering lock.

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value < math.inf:
                raise PitwallError(f"The car's {name} must be a number above 0, not {value}.")

    @property
    def wheelbase(self) -> float:
        """Metres, of a bicycle that turns as the car does. Sliding makes it seem longer."""
        return self.turn_radius * math.tan(math.radians(MAX_STEERING))


def as_complex(points: np.ndarray) -> np.ndarray:
    """Rows of (x, y) as x + iy. Dividing by a unit direction then gives (ahead + i * left)."""
    return points @ [1, 1j]


def chords(points: np.ndarray) -> np.ndarray:
    """Metres from each point of a loop to the next. The first point is not repeated."""
    return np.hypot(*(np.roll(points, -1, axis=0) - points).T)


def bend(before: np.ndarray, here: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Curvature in 1/m at the middle of three points given as complex numbers. Left is positive."""
    arriving, leaving = here - before, after - here
    return 2 * np.angle(leaving / arriving) / (np.abs(arriving) + np.abs(leaving))


def curvature(points: np.ndarray) -> np.ndarray:
    """Curvature in 1/m at each point of a loop."""
    here = as_complex(points)
    return bend(np.roll(here, 1), here, np.roll(here, -1))


def speed_profile(points: np.ndarray, limits: Limits) -> np.ndarray:
    """The highest speed at each point of a loop that keeps within the limits, lap after lap.

    The forward-backward method of quasi-steady-state lap simulation: cap the speed by the grip,
    then by a forward pass at full acceleration and a backward pass at full braking. It is exact
    for a point mass whose limits are constant and independent.
    """
    by_grip = limits.grip / np.maximum(np.abs(curvature(points)), STRAIGHT)
    # Three laps, so that the middle one feels the corners before and after the start line.
    cap = np.tile(np.minimum(by_grip, limits.top_speed**2), 3)
    distance = np.tile(chords(points), 3)
    distance = np.cumsum(distance) - distance
    # Squared speed changes linearly with distance, so each pass is a running minimum.
    gain, loss = 2 * limits.acceleration * distance, 2 * limits.braking * distance
    accelerating = gain + np.minimum.accumulate(cap - gain)
    braking = np.minimum.accumulate((cap + loss)[::-1])[::-1] - loss
    return np.sqrt(np.minimum(accelerating, braking)[len(points) : 2 * len(points)])


def chord_times(points: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """Seconds from each point of a loop to the next, at even acceleration."""
    return 2 * chords(points) / (speed + np.roll(speed, -1))


def lap_time(points: np.ndarray, limits: Limits) -> float:
    """Seconds for a flying lap of a loop."""
    return float(chord_times(points, speed_profile(points, limits)).sum())
