"""Sparse nonlinear least squares, one damped Gauss-Newton (Levenberg) step at a time.

Robust equations get a Cauchy loss, by iteratively reweighted least squares. The method assumes
independent errors, and a start near enough to the answer.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

Slope = tuple[np.ndarray | int, np.ndarray | float]

CAUCHY_SCALE = 2  # Standard errors at which a robust equation has lost half of its weight.
FREE = 100  # Metres of `trust`: more than any unknown needs, yet the equations stay solvable.


def second_difference(first: np.ndarray) -> list[Slope]:
    """The slopes of `a - 2b + c`, for three unknowns in a row from each of `first`."""
    return [(first, 1), (first + 1, -2), (first + 2, 1)]


class Equations:
    """Residuals that should be zero, with their slopes in the unknowns."""

    def __init__(self, unknowns: int) -> None:
        self.unknowns = unknowns
        self._residuals: list[np.ndarray] = []
        self._entries: list[list[np.ndarray]] = []

    def add(
        self, residual: np.ndarray, noise: np.ndarray | float, *slopes: Slope, robust: bool = False
    ) -> None:
        """Add an equation per residual. Each slope is (index of an unknown, derivative).

        A `robust` equation counts for less as its residual grows beyond the noise.
        """
        weight = 1 / np.hypot(noise, residual / CAUCHY_SCALE if robust else 0)
        rows = sum(map(len, self._residuals)) + np.arange(len(residual))
        self._residuals.append(residual * weight)
        for unknown, slope in slopes:
            self._entries.append(list(np.broadcast_arrays(rows, unknown, slope * weight)))

    def step(self, trust: float) -> np.ndarray:
        """The change in the unknowns. Those that nothing decides move by less than `trust`."""
        residuals = np.concatenate(self._residuals)
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        slopes = sparse.csr_array((values, (rows, columns)), shape=(len(residuals), self.unknowns))
        normal = slopes.T @ slopes + sparse.identity(self.unknowns) / trust**2
        factors = splu(sparse.csc_matrix(normal), diag_pivot_thresh=0)
        return -factors.solve(slopes.T @ residuals)
