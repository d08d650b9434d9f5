"""Slide the points of a loop sideways until its lap time is least.

This is minimum-lap-time optimal control by direct transcription. The unknowns are each point's
offset and squared speed, and the car is a point mass whose limits do not reduce one another.

It is solved by a primal-dual interior-point method with slack variables (Nocedal and Wright,
Numerical Optimization, chapter 19), with a Gauss-Newton Hessian. The problem is not convex, so the
result is a local optimum. Every term involves only three neighbouring points, so each Newton step
is one banded Cholesky solve.
"""

import numpy as np
from scipy.linalg import solveh_banded

from analysis_helpers.topics.line.speed_profile import (
    Limits,
    as_complex,
    bend,
    chords,
    speed_profile,
)

# Penalties on curvature, in seconds per metre and (1/m)².
BEYOND_LOCK_COST = 30.0  # A cost and not a constraint, since some tracks force a tighter turn.
SMOOTHING = 2e-4  # On all curvature: it picks the calmer of two equally fast lines.
DAMPING = 0.01  # On its change in one step (Levenberg-Marquardt), where the problem is not convex.

# The start must be strictly inside the bounds.
START_INSET = 0.02  # As a share of the room between a point's bounds.
START_SQUARED_SPEED = 0.8  # As a share of the highest that the first line allows.
START_SLACK = 0.05  # The least for the other constraints, which the start need not meet.
START_BARRIER = 0.02  # As a share of the seconds from one point to the next.

NEWTON_STEPS = 60  # The barrier can reach its least in about 15. The others let the line settle.
BARRIER_CUT = 0.5  # The share by which a full step lowers the barrier parameter.
LEAST_BARRIER = 1e-7  # Seconds. It leaves the lap under a millisecond from the optimum.
TO_BOUNDARY = 0.98  # The fraction-to-the-boundary rule: how much of a slack one step may use.
LONGEST_MOVE = 0.15  # Metres in one step: a trust region, as curvature is far from linear.
DIFFERENCE = 1e-7  # The step of the finite differences, about the root of a float's precision.

# Rows of a window, which holds the unknowns that one point's terms depend on.
OFFSET_BEFORE, OFFSET, OFFSET_AFTER, SQUARED_SPEED, SQUARED_SPEED_AFTER = range(5)
WINDOW = 5
BAND = 10  # Diagonals in the lower half of the Hessian, with the unknowns numbered as below.
# Rows of a point's terms.
TIME, LENGTH, CURVATURE, CONSTRAINTS = 0, 1, 2, slice(3, None)
BOUNDS = 4  # The first constraints, which are plain bounds on an unknown.


def fastest_offsets(
    points: np.ndarray, normals: np.ndarray, low: np.ndarray, high: np.ndarray, limits: Limits
) -> np.ndarray:
    """Metres to move each point along its unit normal, between `low` and `high`."""
    problem = _Problem(points, normals, low, high, limits)
    is_offset, is_speed = problem.windows[OFFSET], problem.windows[SQUARED_SPEED]
    inset = START_INSET * (high - low)
    offsets = np.clip(0, low + inset, high - inset)
    speeds = speed_profile(points + offsets[:, None] * normals, limits)
    unknowns = np.empty(2 * len(points))
    unknowns[is_offset], unknowns[is_speed] = offsets, START_SQUARED_SPEED * speeds**2

    slack = problem.terms(unknowns[problem.windows])[CONSTRAINTS]
    slack[BOUNDS:] = np.maximum(slack[BOUNDS:], START_SLACK)
    barrier = START_BARRIER * chords(points).mean() / np.sqrt(unknowns[is_speed].mean())
    multipliers = barrier / slack
    for _ in range(NEWTON_STEPS):
        move, slack_move = problem.newton_step(unknowns, slack, multipliers, barrier)
        multiplier_move = (barrier - multipliers * slack_move) / slack - multipliers
        trusted = LONGEST_MOVE / max(np.abs(move[is_offset]).max(), LONGEST_MOVE)
        step_length = min(_step_to_boundary(slack, slack_move), trusted)
        unknowns += step_length * move
        slack += step_length * slack_move
        multipliers += _step_to_boundary(multipliers, multiplier_move) * multiplier_move
        barrier = max(barrier * (1 - BARRIER_CUT * step_length), LEAST_BARRIER)
    return unknowns[is_offset]


def _step_to_boundary(values: np.ndarray, move: np.ndarray) -> float:
    """The share of `move`, at most 1, that keeps all `values` above 0."""
    return TO_BOUNDARY / max(TO_BOUNDARY, float((-move / values).max()))


class _Problem:
    """Lap time and constraints. In every array, the last axis runs over the points."""

    def __init__(
        self,
        points: np.ndarray,
        normals: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
        limits: Limits,
    ) -> None:
        count = len(points)
        index = np.arange(count)
        neighbours = np.stack([np.roll(index, 1), index, np.roll(index, -1)])
        self.points, self.normals = as_complex(points)[neighbours], as_complex(normals)[neighbours]
        self.low, self.high, self.limits = low, high, limits
        # Numbering from both ends in turn keeps the loop's join inside the band.
        before, here, after = 2 * np.minimum(2 * index, 2 * (count - index) - 1)[neighbours]
        self.windows = np.stack([before, here, after, here + 1, after + 1])  # Indices of unknowns.
        # Where each point's block of the Hessian goes in LAPACK's lower banded storage.
        row, column = self.windows.T[:, :, None], self.windows.T[:, None, :]
        self.is_lower = row >= column
        self.band_cells = ((row - column) * 2 * count + column)[self.is_lower]

    def terms(self, window: np.ndarray) -> np.ndarray:
        """Per point: chord time, chord length, curvature, then constraints that must be >= 0."""
        limits = self.limits
        before, here, after = (
            self.points[row] + window[row] * self.normals[row]
            for row in (OFFSET_BEFORE, OFFSET, OFFSET_AFTER)
        )
        length, curvature = np.abs(after - here), bend(before, here, after)
        squared, squared_after = window[SQUARED_SPEED], window[SQUARED_SPEED_AFTER]
        time = 2 * length / (np.sqrt(squared) + np.sqrt(squared_after))
        turn_used = curvature / limits.tightest(squared)
        acceleration = (squared_after - squared) / (2 * length)
        constraints = [
            window[OFFSET] - self.low,
            self.high - window[OFFSET],
            squared,
            limits.top_speed**2 - squared,
            1 - turn_used,
            1 + turn_used,
            1 - acceleration / limits.acceleration,
            1 + acceleration / limits.braking,
        ]
        return np.stack([time, length, curvature, *constraints])

    def newton_step(
        self, unknowns: np.ndarray, slack: np.ndarray, multipliers: np.ndarray, barrier: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The moves of the unknowns and of the slack, with the multipliers eliminated."""
        window = unknowns[self.windows]
        terms, jacobian = self._linearised(window)
        time, length, curvature = terms[TIME], terms[LENGTH], terms[CURVATURE]
        violation = terms[CONSTRAINTS] - slack
        full_lock = 1 / self.limits.turn_radius
        beyond_lock = curvature - curvature.clip(-full_lock, full_lock)

        # The first and second derivative of the barrier problem's cost in each term.
        first, second = np.zeros_like(terms), np.zeros_like(terms)
        first[TIME] = 1
        first[CURVATURE] = 2 * length * (SMOOTHING * curvature + BEYOND_LOCK_COST * beyond_lock)
        lock_cost = np.where(beyond_lock != 0, BEYOND_LOCK_COST, 0)
        second[CURVATURE] = 2 * length * (SMOOTHING + DAMPING + lock_cost)
        first[CONSTRAINTS] = (multipliers * violation - barrier) / slack
        second[CONSTRAINTS] = multipliers / slack

        # The chain rule, point by point (n), from terms (t) to the window's unknowns (w).
        gradient = np.einsum("tn,twn->wn", first, jacobian)
        by_point = jacobian.transpose(2, 1, 0)
        hessians = (by_point * second.T[:, None]) @ by_point.transpose(0, 2, 1)
        # Gauss-Newton leaves out time's own second derivatives. These are their convex part.
        ends = slice(OFFSET, OFFSET_AFTER + 1)
        hessians[:, ends, ends] += (time / length**2)[:, None, None] * [[1, -1], [-1, 1]]
        hessians[:, SQUARED_SPEED, SQUARED_SPEED] += 3 / 4 * time / window[SQUARED_SPEED] ** 2

        move = self._solve(hessians, -gradient)
        slack_move = np.einsum("twn,wn->tn", jacobian[CONSTRAINTS], move[self.windows]) + violation
        return move, slack_move

    def _linearised(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The terms, and by forward differences their derivative in each row of the window."""
        nudges = DIFFERENCE * np.eye(WINDOW, WINDOW + 1, k=1)  # None, then each row in turn.
        nudged = self.terms(window[:, None] + nudges[:, :, None])
        return nudged[:, 0], (nudged[:, 1:] - nudged[:, :1]) / DIFFERENCE

    def _solve(self, hessians: np.ndarray, downhill: np.ndarray) -> np.ndarray:
        """Add up the points' blocks into one banded system, and solve it."""
        total = np.bincount(self.windows.ravel(), downhill.ravel())
        band = np.bincount(self.band_cells, hessians[self.is_lower], BAND * len(total))
        band = band.reshape(BAND, len(total))
        band[0] *= 1 + 1e-12  # Rounding must not cost the matrix its definiteness.
        return solveh_banded(band, total, lower=True)
