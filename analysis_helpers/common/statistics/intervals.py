"""Estimates with intervals, for data that comes in a few noisy groups."""

from typing import NamedTuple

import numpy as np


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, else 0."""
        return int(self.low > 0) - int(self.high < 0)


def t_interval(estimate: float, error: float, freedom: float, level: float = 0.95) -> Interval:
    """Student's interval for a standard error with this many degrees of freedom."""
    from scipy.special import stdtrit

    reach = float(stdtrit(freedom, (1 + level) / 2) * error)
    return Interval(float(estimate), estimate - reach, estimate + reach)


def percentile_interval(estimate: float, draws: np.ndarray, level: float = 0.95) -> Interval:
    """The middle of the draws, widened if need be to hold the estimate."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return Interval(float(estimate), float(min(low, estimate)), float(max(high, estimate)))


def random_effects_slope(
    x: np.ndarray, y: np.ndarray, variance: np.ndarray, level: float
) -> Interval:
    """The slope of `y` on `x`, where each `y` has a known sampling `variance` and scatter besides.

    The scatter is measured from the residuals, and the error is never less than sampling alone
    would give.
    """
    freedom, scatter = len(y) - 2, 0.0
    for _ in range(3):
        weight = 1 / (variance + scatter)
        dx, dy = (values - np.average(values, weights=weight) for values in (x, y))
        spread = weight @ dx**2
        estimate = weight @ (dx * dy) / spread
        misfit = weight @ (dy - estimate * dx) ** 2 / freedom
        scatter = max(scatter + (misfit - 1) / weight.mean(), 0)
    return t_interval(estimate, np.sqrt(max(misfit, 1) / spread), freedom, level)


def jackknife_ratio(top: np.ndarray, bottom: np.ndarray) -> tuple[float, float]:
    """The ratio of two sums and its standard error, from each independent group's parts."""
    estimate, total = top.sum() / bottom.sum(), bottom.sum()
    # The jackknife stays honest when a few groups hold most of the data.
    without = (top.sum() - top) / np.where(total - bottom > 0, total - bottom, np.nan)
    variance = (len(top) - 1) * np.mean((without - without.mean()) ** 2)
    return float(estimate), float(np.sqrt(variance)) if np.isfinite(variance) else np.inf


def welch_interval(
    first: tuple[float, float, int], second: tuple[float, float, int], level: float = 0.95
) -> Interval:
    """Welch's interval for first minus second. Each is (estimate, standard error, groups)."""
    parts = np.array([first[1], second[1]]) ** 2 + 1e-18
    freedom = parts.sum() ** 2 / (parts**2 / [first[2] - 1, second[2] - 1]).sum()
    return t_interval(first[0] - second[0], np.sqrt(parts.sum()), freedom, level)


def wilson_interval(
    hits: np.ndarray, trials: np.ndarray, z: float = 1.96
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for a share, from 0 to 1."""
    middle = hits + z**2 / 2
    reach = z * np.sqrt(hits * (1 - hits / np.maximum(trials, 1e-9)) + z**2 / 4)
    return np.maximum(middle - reach, 0) / (trials + z**2), (middle + reach) / (trials + z**2)


def weighted_quantiles(
    values: np.ndarray, weights: np.ndarray, shares: list[float]
) -> list[np.ndarray]:
    """For each share, that quantile of `values` under each row of `weights`."""
    order = np.argsort(values)
    running = weights[:, order].cumsum(axis=1)
    return [values[order][(running < share * running[:, -1:]).sum(axis=1)] for share in shares]
