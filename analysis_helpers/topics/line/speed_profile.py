"""How fast a car can take a closed path, as a point with the car's limits."""

from dataclasses import dataclass

import numpy as np

from analysis_helpers.topics.car.model import Car

STRAIGHT = 1e-9  # A curvature, in 1/m, that stands for none where it divides.
# m/s² sideways. Some tracks force a turn tighter than full lock, and the car crawls round that.
CRAWL = 0.25


@dataclass(frozen=True, repr=False)
class Limits(Car):
    """A car, and the top speed that its actions give it."""

    top_speed: float = 4.0  # m/s.

    def tightest(self, squared_speed: np.ndarray) -> np.ndarray:
        """The highest curvature that it can hold at a speed, in 1/m."""
        steady = self.tightest_turn(np.sqrt(squared_speed))
        return np.maximum(steady, min(CRAWL, self.grip) / squared_speed)

    def fastest(self, curvature: np.ndarray) -> np.ndarray:
        """The highest speed at which it can hold a curvature."""
        crawl = np.sqrt(min(CRAWL, self.grip) / np.maximum(np.abs(curvature), STRAIGHT))
        return np.minimum(np.maximum(self.corner_speed(curvature), crawl), self.top_speed)

    def __repr__(self) -> str:
        shown = "grip", "acceleration", "braking", "top_speed", "turn_radius", "understeer"
        return f"Limits({', '.join(f'{name}={getattr(self, name):.3g}' for name in shown)})"

    __str__ = __repr__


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

    The forward-backward method of quasi-steady-state lap simulation: cap the speed by the turn,
    then by a forward pass at full acceleration and a backward pass at full braking. It is exact
    for a point mass whose limits do not reduce one another.
    """
    # Three laps, so that the middle one feels the corners before and after the start line.
    cap = np.tile(limits.fastest(curvature(points)) ** 2, 3)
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
