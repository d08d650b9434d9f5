"""Second half of a rebuild: the centre line, as the polyline that explains the logged progress.

Progress is the distance to the foot of the perpendicular from the car to the centre line. So the
steps with equal progress lie on one normal of the line, and only one curve crosses all those
normals at right angles and at the logged pace. Episode starts and the places where a wheel
leaves the track steady the fit where steps are few.
"""

from dataclasses import replace

import numpy as np

from analysis_helpers.track.car import wheels
from analysis_helpers.track.geometry import NOSE
from analysis_helpers.track.rebuild.distances import Lap
from analysis_helpers.track.rebuild.least_squares import Equations, Slope

# The noise allowed in progress, in metres, round by round. Starting loose avoids false minima.
ROUGH = [0.1] * 4 + [0.05] * 3
FINE = [0.02] * 4 + [0.01] * 4 + [0.004] * 5 + [0.002] * 5
FEW_STEPS = 8000
FEW_PASSES = 6
DOUBTFUL = 0.004  # Metres of progress left unexplained, on average, around a waypoint.


def fit_line(lap: Lap) -> "Line":
    """The fitted line. Its `known` waypoints are those that were driven and can be trusted."""
    best = Line(lap).settle(ROUGH + FINE)
    # From one or two passes, a line on the wrong side of the car explains the progress almost
    # as well. So start from either side too, and join the best stretches.
    lines = [best]
    if len(lap.base) < FEW_STEPS and best.doubt().max() > DOUBTFUL / 2:
        lines += [Line(lap, shift).settle(ROUGH + FINE) for shift in (-0.3, 0.3)]
        choice = np.argmin([line.doubt() for line in lines], axis=0)
        joined = Line(min(lines, key=lambda line: line.doubt().sum()).lap)
        joined.points = np.choose(choice, [line.points for line in lines])
        joined.angles = np.unwrap(np.choose(choice[:-1], [line.angles for line in lines]))
        joined.half_width = float(np.median([line.half_width for line in lines]))
        best = min([*lines, joined.settle(FINE)], key=lambda line: line.doubt().sum())
    doubt = best.doubt()
    if best.known.any():
        agreed = np.max([np.abs(line.points - best.points) for line in lines], axis=0) < 0.1
        limit = np.maximum(np.where(agreed, 4, 1) * DOUBTFUL, 3 * np.median(doubt[best.known]))
        best.known &= (doubt < limit) | (best.passes(0) >= FEW_PASSES)
    return best


class Line:
    """Waypoints and the heading of each segment, fitted together with a `Lap`."""

    def __init__(self, lap: Lap, shift: float = 0) -> None:
        """Start from the car's mean path, moved `shift` metres to the left."""
        self.lap, self.drive = replace(lap), lap.drive
        count = len(lap.marks)
        # Where each kind of unknown begins, after those of the lap.
        self._x, self._y, self._angle, self._width = (lap.unknowns + i * count for i in range(4))
        self.known = self.passes(0.15) > 0
        # No step is logged right on the start line, nor on the finish of an open track.
        edge = np.r_[lap.along.min(), lap.along.max()]
        self.known[[0, -1]] |= (np.abs(edge - lap.marks[[0, -1]]) < 0.5) & [True, lap.whole]
        self._fitted = self.passes(0.6) > 0  # The car's wheels reach further than its position.
        path = self._mean_path()
        self.angles = np.unwrap(np.angle(np.diff(path)))
        self.points = path + 1j * shift * np.exp(1j * np.r_[self.angles, self.angles[-1]])
        self.half_width = 0.4
        self.closed = bool(lap.whole and self.known[[0, -1]].all() and abs(path[0] - path[-1]) < 1)

    def settle(self, noises: list[float]) -> "Line":
        for noise in noises:
            self._improve(noise)
        if self.closed:
            self.points[-1] = self.points[0]
        return self

    def passes(self, margin: float) -> np.ndarray:
        """How many moves from one step to the next pass within `margin` of each waypoint."""
        along, follows = self.lap.along, self.drive.follows
        pairs = np.sort([along[:-1][follows], along[1:][follows]], axis=0)
        low, high = np.sort(pairs[:, pairs[1] - pairs[0] < 1])
        marks = self.lap.marks
        return np.searchsorted(low - margin, marks) - np.searchsorted(high + margin, marks)

    def doubt(self) -> np.ndarray:
        """For each waypoint: how badly the steps around it are explained, in metres."""
        drive, along, marks = self.drive, self.lap.along, self.lap.marks
        j = self._nearest(drive.point, self._segment(along))
        reach = self._local(drive.point, j).real.clip(0, np.diff(marks)[j])
        four = wheels(drive.point, drive.facing)
        beyond = np.abs(self._local(four, self._under(four, along)).imag).max(0) - self.half_width
        wrong_side = np.where(drive.on_track, beyond, -beyond) > 0.08
        cost = np.abs(marks[j] + reach - along).clip(max=0.03) + 0.01 * wrong_side
        order = along.argsort()
        total = np.r_[0, cost[order].cumsum()]
        low, high = np.searchsorted(along[order], [marks - 0.6, marks + 0.6])
        return (total[high] - total[low]) / (high - low).clip(1)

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

    def _under(self, four: np.ndarray, along: np.ndarray) -> np.ndarray:
        """The segment nearest to each wheel of cars that are this far along."""
        return np.array([self._nearest(wheel, self._segment(along - NOSE)) for wheel in four])

    def _sideways(self, local: np.ndarray, j: np.ndarray) -> list[Slope]:
        """The slopes of `local.imag`."""
        angle = self.angles[j]
        moves = [(self._x + j, np.sin(angle)), (self._y + j, -np.cos(angle))]
        return [*moves, (self._angle + j, -local.real)]

    def _improve(self, noise: float) -> None:
        equations = Equations(self._width + 1)
        self.lap.constrain(equations, noise)
        self._chain(equations, noise)
        self._progress(equations, noise)
        self._starts(equations, noise)
        self._borders(equations, noise)
        change = equations.step(trust=0.1)
        self.lap.move(change)
        self.points += change[self._x : self._y] + 1j * change[self._y : self._angle]
        self.angles += change[self._angle : self._width - 1]
        self.half_width += change[self._width]

    def _chain(self, equations: Equations, noise: float) -> None:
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
        equations.add(np.diff(self.angles, 2)[j], 0.05, *slopes, robust=noise in FINE)
        if noise == ROUGH[0]:  # At first, the straighter of two lines is the likelier.
            j = np.flatnonzero(linked[:-1] & linked[1:])
            allowed = 0.3 * np.sqrt(np.diff(self.lap.marks)[j] + 0.05)
            turns = np.diff(self.angles)[j]
            equations.add(turns, allowed, (self._angle + j + 1, 1), (self._angle + j, -1))

    def _progress(self, equations: Equations, noise: float) -> None:
        along, point = self.lap.along, self.drive.point
        j = self._segment(along)
        settled = noise in FINE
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
        equations.add(
            local.imag, 0.02 * repeats, *self._sideways(local, j), robust=noise < ROUGH[0]
        )
        askew = np.angle(np.exp(1j * self.angles[j]) / drive.facing[rows])
        equations.add(askew, 0.04 * repeats, (self._angle + j, 1), robust=noise in FINE)

    def _borders(self, equations: Equations, noise: float) -> None:
        """`on_track` flips when the outermost wheel is half the width from the line."""
        drive = self.drive
        rows = np.flatnonzero(drive.follows & np.diff(drive.on_track))
        before, after = (wheels(drive.point[r], drive.facing[r]) for r in (rows, rows + 1))
        four = (before + after) / 2
        j = self._under(four, self.lap.along[rows])
        local = self._local(four, j)
        # The line may still be far out, so the way the wheels drift says which border it is.
        drift = (self._local(after, j) - self._local(before, j)).imag.mean(axis=0)
        outward = np.where(drive.on_track[rows], drift, -drift)
        side = np.sign(np.where(np.abs(drift) > 0.01, outward, local.imag.mean(axis=0)))
        outermost = (side * local.imag).argmax(axis=0), np.arange(len(rows))
        local, j = local[outermost], j[outermost]
        slopes = *self._sideways(local, j), (self._width, -side)
        equations.add(local.imag - side * self.half_width, 0.03 + noise, *slopes, robust=True)
