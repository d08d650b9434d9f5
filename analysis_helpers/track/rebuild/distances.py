"""First half of a rebuild: how far along the lap each waypoint and each step is."""

from dataclasses import dataclass

import numpy as np

from analysis_helpers.track.rebuild.least_squares import Equations


@dataclass
class Drive:
    """Steps driven in one direction on one track, in order. Positions are complex numbers."""

    episode: np.ndarray  # From 0, with none left out.
    point: np.ndarray
    facing: np.ndarray
    travelled: np.ndarray  # Metres along the centre line since the episode's start.
    waypoint: np.ndarray
    on_track: np.ndarray
    length: float

    @property
    def follows(self) -> np.ndarray:
        """For each step but the first: the car drove here from the step before."""
        near = (np.abs(np.diff(self.point)) < 0.6) & (np.abs(np.diff(self.travelled)) < 1)
        return near & (np.diff(self.episode) == 0)


@dataclass
class Lap:
    """Metres from the start line. The unknowns are `marks` and then `starts`."""

    drive: Drive
    marks: np.ndarray  # Of each waypoint.
    starts: np.ndarray  # Of each episode's start.
    whole: bool  # The last waypoint was seen, so their number is known.
    base: np.ndarray  # `travelled`, less a lap for each time the car crossed the line.

    @property
    def along(self) -> np.ndarray:
        """Of each step."""
        return self.base + self.starts[self.drive.episode]

    @property
    def unknowns(self) -> int:
        return len(self.marks) + len(self.starts)

    @property
    def start_unknown(self) -> np.ndarray:
        """For each step, the unknown that is its episode's start."""
        return len(self.marks) + self.drive.episode

    def move(self, change: np.ndarray) -> None:
        self.marks = np.maximum.accumulate(self.marks + change[: len(self.marks)])
        self.starts = self.starts + change[len(self.marks) : self.unknowns]

    def constrain(self, equations: Equations, noise: float) -> None:
        """Each step lies nearer to its logged waypoint than to the two beside it."""
        marks, waypoint, along = self.marks, self.drive.waypoint, self.along
        for side in -1, 1:
            other = (waypoint + side).clip(0, len(marks) - 1)
            beyond = along - (marks[waypoint] + marks[other]) / 2
            rows = np.flatnonzero(side * beyond > 0)
            slopes = (self.start_unknown[rows], 1), (waypoint[rows], -0.5), (other[rows], -0.5)
            equations.add(beyond[rows], noise, *slopes, robust=True)
        ends = np.array([0, len(marks) - 1])[: 1 + self.whole]
        equations.add(marks[ends] - [0, self.drive.length][: len(ends)], 1e-4, (ends, 1))
        # The logs give only the points halfway between waypoints, which leaves a zigzag open.
        i = np.arange(1, len(marks) - 1)
        equations.add(np.diff(marks, 2), 0.03, (i - 1, 1), (i, -2), (i + 1, 1), robust=True)


def measure_lap(drive: Drive) -> Lap:
    """Line up the episodes, whose progress each counts from its own start, by their waypoints."""
    waypoint, follows = drive.waypoint, drive.follows
    jump = np.diff(waypoint, prepend=waypoint[0])
    first = np.flatnonzero(np.diff(drive.episode, prepend=-1))
    jump[first] = 0
    crossed = np.where(np.abs(jump) > max(waypoint.max() / 2, 4), -np.sign(jump), 0)
    laps = crossed.cumsum()
    base = drive.travelled - (laps - laps[first][drive.episode]) * drive.length
    driven = np.bincount(drive.episode[1:], np.diff(drive.travelled) * follows)
    lapped = driven.max() > 0.8 * drive.length and drive.travelled.max() > drive.length - 0.2
    whole = bool(lapped or (crossed[1:] * follows).any())

    plain = follows & (crossed[1:] == 0)
    spacing = np.abs(np.diff(drive.travelled)[plain]).sum() / max(np.abs(jump[1:][plain]).sum(), 1)
    marks = np.arange(waypoint.max() + (1 if whole else 2)) * spacing
    lap = Lap(drive, marks, np.zeros(len(first)), whole, base)
    around = [((waypoint + side).clip(0, len(marks) - 1), -0.25) for side in (-1, 0, 0, 1)]
    for round_ in range(12):
        equations = Equations(lap.unknowns)
        middle = lap.along + sum(share * lap.marks[other] for other, share in around)
        noise = 0.05 if round_ < 4 else 0.5
        equations.add(middle, noise, (lap.start_unknown, 1), *around, robust=round_ > 1)
        lap.constrain(equations, 1e3 if round_ < 4 else 0.01)
        lap.move(equations.step(trust=100))
    return lap
