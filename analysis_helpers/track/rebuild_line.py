"""Second half of a rebuild: the centre line, as the polyline that explains the logged progress.

Progress is the distance to the foot of the perpendicular from the car to the centre line. So the
steps with equal progress lie on one normal of the line, and only one curve crosses all those
normals at right angles and at the logged pace. Episode starts and the places where a wheel
leaves the track steady the fit where steps are few.
"""

import numpy as np

from analysis_helpers.track.car import wheels
from analysis_helpers.track.geometry import NOSE
from analysis_helpers.track.least_squares import Equations, Slope
from analysis_helpers.track.rebuild_lap import Lap

# The noise allowed in progress, in metres, round by round. Starting loose avoids false minima.
SCHEDULE = [0.1] * 4 + [0.05] * 3 + [0.02] * 4 + [0.01] * 4 + [0.004] * 5 + [0.002] * 5


class Line:
    """Waypoints and the heading of each segment, fitted together with a `Lap`."""

    def __init__(self, lap: Lap) -> None:
        self.lap, self.drive = lap, lap.drive
        count = len(lap.marks)
        # Where each kind of unknown begins, after those of the lap.
        self._x, self._y, self._angle, self._width = (lap.unknowns + i * count for i in range(4))
        self.known = self._driven(0.15)
        self._fitted = self._driven(
            0.6
        )  # The car reaches behind its position, and segments beyond.
        self.points = self._mean_path()
        self.angles = np.unwrap(np.angle(np.diff(self.points)))
        self.half_width = 0.4
        self.closed = bool(
            lap.whole and self.known[[0, -1]].all() and abs(self.points[0] - self.points[-1]) < 1
        )
        for noise in SCHEDULE:
            self._improve(noise)
        if self.closed:
            self.points[-1] = self.points[0]

    def _driven(self, margin: float) -> np.ndarray:
        """Mask of the waypoints that a car passed, or came within `margin` of."""
        along, follows = self.lap.along, self.drive.follows
        pairs = np.sort([along[:-1][follows], along[1:][follows]], axis=0)
        plain = pairs[1] - pairs[0] < 1
        low, high = np.sort(pairs[0, plain]) - margin, np.sort(pairs[1, plain]) + margin
        edge = np.r_[along.min(), along.max()]
        known = np.searchsorted(low, self.lap.marks) > np.searchsorted(high, self.lap.marks)
        known[[0, -1]] |= self.lap.whole & (np.abs(edge - self.lap.marks[[0, -1]]) < 0.5)
        return known

    def _mean_path(self) -> np.ndarray:
        """A first guess at the waypoints: a smooth curve through the positions."""
        along, point = self.lap.along, self.drive.point
        knots = np.linspace(0, self.lap.marks[-1], int(self.lap.marks[-1] / 0.1) + 3)
        slot = (along / knots[1]).clip(0, len(knots) - 1.001)
        j, share = slot.astype(int), slot % 1
        noise = 0.05 * np.sqrt(np.bincount(j)[j])
        i = np.arange(1, len(knots) - 1)
        curve = []
        for values in point.real, point.imag:
            equations = Equations(len(knots))
            equations.add(values.mean() - values, noise, (j, 1 - share), (j + 1, share))
            equations.add(np.zeros(len(i)), 0.015, (i - 1, 1), (i, -2), (i + 1, 1))
            curve.append(values.mean() + equations.step(trust=100))
        # The nudge gives a repeated waypoint's segment a direction.
        at = self.lap.marks + np.arange(len(self.lap.marks)) * 1e-6
        return np.interp(at, knots, curve[0] + 1j * curve[1])

    def _local(self, point: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Points as (along + i * left) from the start of segments `j`."""
        return (point - self.points[j]) * np.exp(-1j * self.angles)[j]

    def _segment(self, along: np.ndarray) -> np.ndarray:
        return (np.searchsorted(self.lap.marks, along) - 1).clip(0, len(self.angles) - 1)

    def _nearest(self, point: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Of segments `j` and their neighbours, the nearest to each point."""
        options = (j + np.array([[0], [-1], [1]])).clip(0, len(self.angles) - 1)
        local = self._local(point, options)
        gap = np.abs(local - local.real.clip(0, np.diff(self.lap.marks)[options]))
        return options[gap.argmin(axis=0), np.arange(len(j))]

    def _sideways(self, local: np.ndarray, j: np.ndarray) -> list[Slope]:
        """The slopes of `local.imag`."""
        angle = self.angles[j]
        moves = [(self._x + j, np.sin(angle)), (self._y + j, -np.cos(angle))]
        return [*moves, (self._angle + j, -local.real)]

    def _improve(self, noise: float) -> None:
        equations = Equations(self._width + 1)
        self.lap.constrain(equations, noise)
        self._chain(equations)
        self._progress(equations, noise)
        self._starts(equations, noise)
        self._borders(equations, noise)
        change = equations.step(trust=0.1)
        self.lap.move(change)
        self.points += change[self._x : self._y] + 1j * change[self._y : self._angle]
        self.angles += change[self._angle : self._width - 1]
        self.half_width += change[self._width]

    def _chain(self, equations: Equations) -> None:
        """Each segment reaches the next waypoint, and bends change gradually."""
        linked = self._fitted[:-1] & self._fitted[1:]
        j = np.flatnonzero(linked)
        size, unit = np.diff(self.lap.marks)[j], np.exp(1j * self.angles[j])
        miss = np.diff(self.points)[j] - size * unit
        last = len(self.points) - 1
        for part, first in (np.real, self._x), (np.imag, self._y):
            moves = (first + j + 1, 1), (first + j, -1), (j + 1, -part(unit)), (j, part(unit))
            equations.add(part(miss), 5e-4, *moves, (self._angle + j, -part(1j * size * unit)))
            if self.closed:
                gap = part(self.points[-1:] - self.points[:1])
                equations.add(gap, 1e-3, (first + last, 1), (first, -1))
        j = np.flatnonzero(linked[:-2] & linked[1:-1] & linked[2:])
        slopes = [(self._angle + j + i, slope) for i, slope in enumerate((1, -2, 1))]
        equations.add(np.diff(self.angles, 2)[j], 0.05, *slopes, robust=True)

    def _progress(self, equations: Equations, noise: float) -> None:
        along, point = self.lap.along, self.drive.point
        j = self._segment(along)
        settled = noise < 0.03
        if settled:
            j = self._nearest(point, j)
        local = self._local(point, j)
        reach, size = local.real, np.diff(self.lap.marks)[j]
        # Outside a bend there is a wedge in which the nearest point is the waypoint itself.
        beside = ((reach > 0) & (reach < size)) | (not settled)
        mark = j + (~beside & (reach > 0))
        angle = self.angles[j]
        equations.add(
            self.lap.marks[mark] + reach * beside - along,
            noise,
            (mark, 1),
            (self.lap.start_unknown, -1),
            (self._x + j, -np.cos(angle) * beside),
            (self._y + j, -np.sin(angle) * beside),
            (self._angle + j, local.imag * beside),
            robust=True,
        )
        # Failing all else, the car is near the line. Many steps in one place say no more than one.
        equations.add(local.imag, 0.4 * np.sqrt(np.bincount(j)[j]), *self._sideways(local, j))

    def _starts(self, equations: Equations, noise: float) -> None:
        """A car is put down on the centre line, unless it starts in a lane."""
        drive = self.drive
        rows = np.flatnonzero((np.diff(drive.episode, prepend=-1) > 0) & (drive.travelled < 0.2))
        origin = drive.point[rows] - NOSE * drive.facing[rows]
        j = self._segment(self.lap.along[rows] - NOSE)
        local = self._local(origin, j)
        repeats = np.sqrt(np.bincount(j, minlength=1)[j])
        equations.add(local.imag, (0.02 + noise) * repeats, *self._sideways(local, j), robust=True)
        askew = np.angle(np.exp(1j * self.angles[j]) / drive.facing[rows])
        equations.add(askew, 0.1 * repeats, (self._angle + j, 1), robust=True)

    def _borders(self, equations: Equations, noise: float) -> None:
        """`on_track` flips when the outermost wheel is half the width from the line."""
        drive = self.drive
        rows = np.flatnonzero(drive.follows & np.diff(drive.on_track))
        before, after = (wheels(drive.point[r], drive.facing[r]) for r in (rows, rows + 1))
        four = (before + after) / 2
        j = np.array([self._nearest(w, self._segment(self.lap.along[rows] - 0.1)) for w in four])
        local = self._local(four, j)
        # The line may still be far out, so the way the wheels drift says which border it is.
        drift = (self._local(after, j) - self._local(before, j)).imag.mean(axis=0)
        outward = np.where(drive.on_track[rows], drift, -drift)
        side = np.sign(np.where(np.abs(drift) > 0.01, outward, local.imag.mean(axis=0)))
        outermost = (side * local.imag).argmax(axis=0), np.arange(len(rows))
        local, j = local[outermost], j[outermost]
        slopes = *self._sideways(local, j), (self._width, -side)
        equations.add(local.imag - side * self.half_width, 0.03 + noise, *slopes, robust=True)
