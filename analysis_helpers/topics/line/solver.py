"""Slide the points of a loop sideways until its lap time is least.

A primal-dual interior-point method. The unknowns are each point's offset and squared speed.
Every term involves only three neighbouring points, so a step is one banded solve.
"""

import numpy as np
from scipy.linalg import solveh_banded

from analysis_helpers.topics.line.speed_profile import Limits, bend, chords, speed_profile

STEPS = 60
NUDGE = 1e-7  # For derivatives by finite differences.
OVERSTEER_COST = 30.0  # Seconds per metre and (1/m)² beyond full lock. Some tracks force it.
SMOOTHING = 2e-4  # The same for all curvature: it picks the calmer of two equally fast lines.
DAMPING = 0.01  # Resists a change of curvature within one step, where the problem is not convex.
LONGEST_MOVE = 0.15  # Metres in one step.


def fastest_offsets(
    points: np.ndarray, normals: np.ndarray, low: np.ndarray, high: np.ndarray, limits: Limits
) -> np.ndarray:
    """Metres to move each point along its unit normal, between `low` and `high`."""
    count = len(points)
    problem = _Problem(points, normals, low, high, limits)
    offsets = np.clip(0, low + 0.02 * (high - low), high - 0.02 * (high - low))
    squared_speeds = 0.8 * speed_profile(points + offsets[:, None] * normals, limits) ** 2
    unknowns = np.empty(2 * count)
    unknowns[problem.columns[1]], unknowns[problem.columns[3]] = offsets, squared_speeds

    slack = problem.terms(unknowns[problem.columns])[3:]
    slack[4:] = np.maximum(slack[4:], 0.05)  # Only the first four rules, the bounds, start true.
    barrier = 0.02 * chords(points).mean() / np.sqrt(squared_speeds.mean())
    prices = barrier / slack
    for _ in range(STEPS):
        move, slack_move = problem.newton_step(unknowns, slack, prices, barrier)
        price_move = (barrier - prices * slack_move) / slack - prices
        furthest = np.abs(move[problem.columns[1]]).max()
        share = min(_share_allowed(slack, slack_move), LONGEST_MOVE / max(furthest, 1e-9))
        unknowns += share * move
        slack += share * slack_move
        prices += _share_allowed(prices, price_move) * price_move
        barrier = max(barrier * (1 - 0.5 * share), 1e-7)
    return unknowns[problem.columns[1]]


def _share_allowed(values: np.ndarray, move: np.ndarray) -> float:
    """How much of `move` keeps all `values` above 0."""
    return 0.98 / max(0.98, float((-move / values).max()))


class _Problem:
    """A window holds, per point: the offsets before, at and after it, then two squared speeds."""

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
        trio = np.stack([np.roll(index, 1), index, np.roll(index, -1)])
        self.points, self.normals = (points @ [1, 1j])[trio], (normals @ [1, 1j])[trio]
        self.low, self.high, self.limits = low, high, limits
        # Numbering from both ends in turn keeps the loop's join inside the band.
        rank = np.minimum(2 * index, 2 * (count - index) - 1)
        self.columns = np.vstack([2 * rank[trio], 2 * rank[trio[1:]] + 1])
        row, column = self.columns.T[:, :, None], self.columns.T[:, None, :]
        self.lower = row >= column
        self.band_cells = ((row - column) * 2 * count + column)[self.lower]

    def terms(self, window: np.ndarray) -> np.ndarray:
        """Per point: chord time, chord length, curvature, then eight rules that must be >= 0."""
        limits = self.limits
        before, here, after = (self.points[k] + window[k] * self.normals[k] for k in range(3))
        length, curve = np.abs(after - here), bend(before, here, after)
        offset, squared, next_squared = window[1], window[3], window[4]
        sideways = squared * curve / limits.grip
        forwards = (next_squared - squared) / (2 * length)
        return np.stack([
            2 * length / (np.sqrt(squared) + np.sqrt(next_squared)), length, curve,
            offset - self.low, self.high - offset, squared, limits.top_speed**2 - squared,
            1 - sideways, 1 + sideways,
            1 - forwards / limits.acceleration, 1 + forwards / limits.braking,
        ])  # fmt: skip

    def newton_step(
        self, unknowns: np.ndarray, slack: np.ndarray, prices: np.ndarray, barrier: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The moves of the unknowns and of the slack, from the convex part of the Hessian."""
        window = unknowns[self.columns]
        nudged = self.terms(window[:, None] + NUDGE * np.eye(5, 6, 1)[:, :, None])
        values, slopes = nudged[:, 0], (nudged[:, 1:] - nudged[:, :1]) / NUDGE
        time, length, curve, rules = values[0], values[1], values[2], values[3:]

        excess = np.sign(curve) * np.maximum(np.abs(curve) - 1 / self.limits.turn_radius, 0)
        pull, stiffness = np.zeros_like(values), np.zeros_like(values)
        pull[0] = 1
        pull[2] = 2 * length * (SMOOTHING * curve + OVERSTEER_COST * excess)
        stiffness[2] = 2 * length * (SMOOTHING + DAMPING + OVERSTEER_COST * (excess != 0))
        pull[3:] = (prices * (rules - slack) - barrier) / slack
        stiffness[3:] = prices / slack

        gradient = np.einsum("tn,twn->wn", pull, slopes)
        by_point = slopes.transpose(2, 1, 0)
        blocks = (by_point * stiffness.T[:, None]) @ by_point.transpose(0, 2, 1)
        blocks[:, 1:3, 1:3] += (time / length**2)[:, None, None] * [[1, -1], [-1, 1]]
        blocks[:, 3, 3] += 0.75 * time / window[3] ** 2

        size = len(unknowns)
        band = np.bincount(self.band_cells, blocks[self.lower], 10 * size).reshape(10, size)
        band[0] *= 1 + 1e-12  # Rounding must not cost the matrix its definiteness.
        downhill = -np.bincount(self.columns.ravel(), gradient.ravel())
        move = solveh_banded(band, downhill, lower=True)
        return move, np.einsum("twn,wn->tn", slopes[3:], move[self.columns]) + rules - slack
