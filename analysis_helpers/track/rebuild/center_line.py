"""Second half of a rebuild: the centre line, as the polyline that explains the logged progress.

Progress is the distance to the foot of the perpendicular from the car to the centre line. So the
steps with equal progress lie on one normal of the line, and only one curve crosses all those
normals at right angles and at the logged pace. Episode starts and the places where a wheel
leaves the track steady the fit where steps are few.

The fit is robust nonlinear least squares with graduated non-convexity: the noise allowed in
progress shrinks round by round. It assumes one width, and that bends change gradually.
"""

from dataclasses import replace

import numpy as np

from analysis_helpers.track.car import wheels
from analysis_helpers.track.geometry import NOSE
from analysis_helpers.track.rebuild.distances import LONGEST_ADVANCE, LapDistances
from analysis_helpers.track.rebuild.least_squares import FREE, Equations, Slope, second_difference

# The noise allowed in progress, in metres, round by round. Starting loose avoids false minima.
ROUGH = [0.1] * 4 + [0.05] * 3
FINE = [0.02] * 4 + [0.01] * 4 + [0.004] * 5 + [0.002] * 5
TRUST = 0.1  # Metres, or radians, that a poorly decided unknown may move in a round.

# Standard errors of the other equations, in metres or radians.
LINK_NOISE, CLOSING_NOISE = 5e-4, 1e-3  # Segments join, and a loop closes: all but exact.
BEND_NOISE = 0.05  # The change in turn from one waypoint to the next.
TURN_NOISE, SHORTEST_SEGMENT = 0.3, 0.05  # The turn in a metre, as a random walk of the heading.
OFFSET_NOISE = 0.4  # The car's distance from the line: about half a track's width.
START_NOISE, START_HEADING_NOISE = 0.02, 0.04  # A car that was just put down on the line.
BORDER_NOISE = 0.03  # How far a wheel drifts sideways between two steps.
KNOT_SPACING, PATH_NOISE, PATH_BEND_NOISE = 0.1, 0.05, 0.015  # The first guess's smoothing spline.

# Metres along the lap.
DRIVEN_REACH = 0.15  # A waypoint was driven if the car came this near: about one step.
END_REACH = 0.5  # The same for the two ends, where no step is logged.
WHEEL_REACH = 0.6  # The wheels, and so a step's evidence, reach this far from its position.
JUST_STARTED = 0.2  # A car that has come no further still lies as it was put down.
# Metres across.
CLOSING_GAP = 1  # Ends of the first guess that are nearer than this make a loop.
FIRST_HALF_WIDTH = 0.4  # Between those of the usual tracks.
CLEAR_DRIFT = 0.01  # In a step, to tell which border a wheel crossed.
SIDE_START = 0.3  # From the car's path to the other starts of a multi-start fit.
AGREED = 0.1  # Fits that are this close have found the same line.

# A waypoint's misfit is the mean progress left unexplained in the steps around it, in metres.
DOUBTFUL = 0.004  # Well-driven waypoints stay far below this.
MISFIT_CAP = 0.03  # For one step, so that a garbled one cannot condemn its waypoint.
WRONG_SIDE, WRONG_SIDE_MISFIT = 0.08, 0.01  # A wheel this far wrong of a border adds this much.
AGREED_ALLOWANCE = 4  # Times DOUBTFUL, where all the fits agree.
NOISY_ALLOWANCE = 3  # Times the median misfit, for logs that are noisy throughout.
# With this many steps in all, or passes of a waypoint, only one line explains them.
ENOUGH_STEPS, ENOUGH_PASSES = 8000, 6


def fit_line(lap: LapDistances) -> "Line":
    """The fitted line. Its `known` waypoints are those that were driven and can be trusted."""
    best = Line(lap).settle(ROUGH + FINE)
    # From one or two passes, a line on the wrong side of the car explains the progress almost
    # as well. So start from either side too, and join the best stretches.
    lines = [best]
    if len(lap.along) < ENOUGH_STEPS and best.misfit().max() > DOUBTFUL / 2:
        lines += [Line(lap, shift).settle(ROUGH + FINE) for shift in (-SIDE_START, SIDE_START)]
        best = min([*lines, _best_stretches(lines).settle(FINE)], key=_total_misfit)
    if best.known.any():
        misfit = best.misfit()
        agreed = np.max([np.abs(line.points - best.points) for line in lines], axis=0) < AGREED
        limit = np.where(agreed, AGREED_ALLOWANCE * DOUBTFUL, DOUBTFUL)
        limit = np.maximum(limit, NOISY_ALLOWANCE * np.median(misfit[best.known]))
        best.known &= (misfit < limit) | (best.passes(0) >= ENOUGH_PASSES)
    return best


def _total_misfit(line: "Line") -> float:
    return line.misfit().sum()


def _best_stretches(lines: list["Line"]) -> "Line":
    """A line that takes each waypoint from the one that fits best there."""
    choice = np.argmin([line.misfit() for line in lines], axis=0)
    joined = Line(min(lines, key=_total_misfit).lap)
    joined.points = np.choose(choice, [line.points for line in lines])
    joined.angles = np.unwrap(np.choose(choice[:-1], [line.angles for line in lines]))
    joined.half_width = float(np.median([line.half_width for line in lines]))
    return joined


class Line:
    """Waypoints and the heading of each segment, fitted together with a `LapDistances`."""

    def __init__(self, lap: LapDistances, shift: float = 0) -> None:
        """Start from the car's mean path, moved `shift` metres to the left."""
        self.lap, self.logged = replace(lap), lap.logged
        count = len(lap.to_waypoint)
        # Where each kind of unknown begins, after those of the lap.
        self._x, self._y, self._angle, self._width = (lap.unknowns + i * count for i in range(4))
        self.known = self.passes(DRIVEN_REACH) > 0
        edge = np.r_[lap.along.min(), lap.along.max()]
        reached = np.abs(edge - lap.to_waypoint[[0, -1]]) < END_REACH
        self.known[[0, -1]] |= reached & [True, lap.whole]
        self._fitted = self.passes(WHEEL_REACH) > 0
        path = self._mean_path()
        self.angles = np.unwrap(np.angle(np.diff(path)))
        self.points = path + 1j * shift * np.exp(1j * np.r_[self.angles, self.angles[-1]])
        self.half_width = FIRST_HALF_WIDTH
        ends_meet = self.known[[0, -1]].all() and abs(path[0] - path[-1]) < CLOSING_GAP
        self.closed = bool(lap.whole and ends_meet)

    def settle(self, noises: list[float]) -> "Line":
        for noise in noises:
            self._improve(noise)
        if self.closed:
            self.points[-1] = self.points[0]
        return self

    def passes(self, margin: float) -> np.ndarray:
        """How many moves from one step to the next pass within `margin` of each waypoint."""
        along, follows = self.lap.along, self.logged.follows
        pairs = np.sort([along[:-1][follows], along[1:][follows]], axis=0)
        low, high = np.sort(pairs[:, pairs[1] - pairs[0] < LONGEST_ADVANCE])
        begun = np.searchsorted(low - margin, self.lap.to_waypoint)
        return begun - np.searchsorted(high + margin, self.lap.to_waypoint)

    def misfit(self) -> np.ndarray:
        """For each waypoint: how badly the steps around it are explained, in metres."""
        logged, along, to_waypoint = self.logged, self.lap.along, self.lap.to_waypoint
        j = self._nearest(logged.point, self._segment(along))
        reach = self._local(logged.point, j).real.clip(0, np.diff(to_waypoint)[j])
        wheel_points = wheels(logged.point, logged.facing)
        across = self._local(wheel_points, self._under(wheel_points, along)).imag
        beyond = np.abs(across).max(0) - self.half_width
        wrong_side = np.where(logged.on_track, beyond, -beyond) > WRONG_SIDE
        cost = np.abs(to_waypoint[j] + reach - along).clip(max=MISFIT_CAP)
        cost += WRONG_SIDE_MISFIT * wrong_side
        # The mean over a sliding window, from running totals.
        order = along.argsort()
        total = np.r_[0, cost[order].cumsum()]
        low, high = np.searchsorted(
            along[order], [to_waypoint - WHEEL_REACH, to_waypoint + WHEEL_REACH]
        )
        return (total[high] - total[low]) / (high - low).clip(1)

    def _mean_path(self) -> np.ndarray:
        """A first guess at the waypoints: a penalised spline (P-spline) through the positions."""
        along, point = self.lap.along, self.logged.point
        knots = np.linspace(
            0, self.lap.to_waypoint[-1], int(self.lap.to_waypoint[-1] / KNOT_SPACING) + 3
        )
        slot = (along / knots[1]).clip(0, len(knots) - 1.001)
        j, share = slot.astype(int), slot % 1
        noise = PATH_NOISE * _crowding(j)
        bends = np.arange(len(knots) - 2)
        curve = []
        for values in point.real, point.imag:
            equations = Equations(len(knots))
            equations.add(values.mean() - values, noise, (j, 1 - share), (j + 1, share))
            equations.add(np.zeros(len(bends)), PATH_BEND_NOISE, *second_difference(bends))
            curve.append(values.mean() + equations.step(trust=FREE))
        # The nudge gives a repeated waypoint's segment a direction.
        at = self.lap.to_waypoint + np.arange(len(self.lap.to_waypoint)) * 1e-6
        return np.interp(at, knots, curve[0] + 1j * curve[1])

    def _local(self, point: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Points as (along + i * left) from the start of segments `j`."""
        return (point - self.points[j]) * np.exp(-1j * self.angles)[j]

    def _segment(self, along: np.ndarray) -> np.ndarray:
        return (np.searchsorted(self.lap.to_waypoint, along) - 1).clip(0, len(self.angles) - 1)

    def _nearest(self, point: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Of segments `j` and their neighbours, the nearest to each point."""
        options = (j + np.array([[0], [-1], [1]])).clip(0, len(self.angles) - 1)
        local = self._local(point, options)
        gap = np.abs(local - local.real.clip(0, np.diff(self.lap.to_waypoint)[options]))
        return options[gap.argmin(axis=0), np.arange(len(j))]

    def _under(self, wheel_points: np.ndarray, along: np.ndarray) -> np.ndarray:
        """The segment nearest to each wheel of cars that are this far along."""
        return np.array(
            [self._nearest(wheel, self._segment(along - NOSE)) for wheel in wheel_points]
        )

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
        change = equations.step(trust=TRUST)
        self.lap.move(change)
        self.points += change[self._x : self._y] + 1j * change[self._y : self._angle]
        self.angles += change[self._angle : self._width - 1]
        self.half_width += change[self._width]

    def _chain(self, equations: Equations, noise: float) -> None:
        """Each segment reaches the next waypoint, and bends change gradually."""
        linked = self._fitted[:-1] & self._fitted[1:]
        j = np.flatnonzero(linked)
        size, unit = np.diff(self.lap.to_waypoint)[j], np.exp(1j * self.angles[j])
        miss = np.diff(self.points)[j] - size * unit
        last = len(self.points) - 1
        for part, first in (np.real, self._x), (np.imag, self._y):
            moves = (first + j + 1, 1), (first + j, -1), (j + 1, -part(unit)), (j, part(unit))
            equations.add(
                part(miss), LINK_NOISE, *moves, (self._angle + j, -part(1j * size * unit))
            )
            if self.closed:
                gap = part(self.points[-1:] - self.points[:1])
                equations.add(gap, CLOSING_NOISE, (first + last, 1), (first, -1))
        j = np.flatnonzero(linked[:-2] & linked[1:-1] & linked[2:])
        slopes = second_difference(self._angle + j)
        equations.add(np.diff(self.angles, 2)[j], BEND_NOISE, *slopes, robust=noise in FINE)
        if noise == ROUGH[0]:  # At first, the straighter of two lines is the likelier.
            j = np.flatnonzero(linked[:-1] & linked[1:])
            allowed = TURN_NOISE * np.sqrt(np.diff(self.lap.to_waypoint)[j] + SHORTEST_SEGMENT)
            turns = np.diff(self.angles)[j]
            equations.add(turns, allowed, (self._angle + j + 1, 1), (self._angle + j, -1))

    def _progress(self, equations: Equations, noise: float) -> None:
        """The foot of the perpendicular from the car lies as far along as its progress says."""
        along, point = self.lap.along, self.logged.point
        j = self._segment(along)
        settled = noise in FINE
        if settled:
            j = self._nearest(point, j)
        local = self._local(point, j)
        reach, size = local.real, np.diff(self.lap.to_waypoint)[j]
        # Outside a bend there is a wedge in which the nearest point is the waypoint itself.
        beside = ((reach > 0) & (reach < size)) | (not settled)
        waypoint = j + (~beside & (reach > 0))
        angle = self.angles[j]
        equations.add(
            self.lap.to_waypoint[waypoint] + reach * beside - along,
            noise,
            (waypoint, 1),
            (self.lap.start_unknown, -1),
            (self._x + j, -np.cos(angle) * beside),
            (self._y + j, -np.sin(angle) * beside),
            (self._angle + j, local.imag * beside),
            robust=True,
        )
        # Failing all else, the car is near the line.
        equations.add(local.imag, OFFSET_NOISE * _crowding(j), *self._sideways(local, j))

    def _starts(self, equations: Equations, noise: float) -> None:
        """A car is put down on the centre line, unless it starts in a lane."""
        logged = self.logged
        rows = np.flatnonzero(
            (np.diff(logged.episode, prepend=-1) > 0) & (logged.travelled < JUST_STARTED)
        )
        origin = logged.point[rows] - NOSE * logged.facing[rows]
        j = self._segment(self.lap.along[rows] - NOSE)
        local = self._local(origin, j)
        equations.add(
            local.imag,
            START_NOISE * _crowding(j),
            *self._sideways(local, j),
            robust=noise < ROUGH[0],
        )
        askew = np.angle(np.exp(1j * self.angles[j]) / logged.facing[rows])
        equations.add(
            askew, START_HEADING_NOISE * _crowding(j), (self._angle + j, 1), robust=noise in FINE
        )

    def _borders(self, equations: Equations, noise: float) -> None:
        """`on_track` flips when the outermost wheel is half the width from the line."""
        logged = self.logged
        rows = np.flatnonzero(logged.follows & np.diff(logged.on_track))
        before, after = (wheels(logged.point[r], logged.facing[r]) for r in (rows, rows + 1))
        wheel_points = (before + after) / 2
        j = self._under(wheel_points, self.lap.along[rows])
        local = self._local(wheel_points, j)
        # The line may still be far out, so the way the wheels drift says which border it is.
        drift = (self._local(after, j) - self._local(before, j)).imag.mean(axis=0)
        outward = np.where(logged.on_track[rows], drift, -drift)
        side = np.sign(np.where(np.abs(drift) > CLEAR_DRIFT, outward, local.imag.mean(axis=0)))
        outermost = (side * local.imag).argmax(axis=0), np.arange(len(rows))
        local, j = local[outermost], j[outermost]
        slopes = *self._sideways(local, j), (self._width, -side)
        equations.add(
            local.imag - side * self.half_width, BORDER_NOISE + noise, *slopes, robust=True
        )


def _crowding(place: np.ndarray) -> np.ndarray:
    """A factor on the noise by which many steps in one place say no more than one."""
    return np.sqrt(np.bincount(place, minlength=1)[place])
