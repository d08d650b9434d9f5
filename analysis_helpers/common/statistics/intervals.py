"""Estimates with intervals, for data that comes in a few noisy groups.

The methods that scipy.stats also has are written out here, and tested against it: importing it
takes about 0.5 s, which is longer than all the findings of a usual run.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

MOMENT_ROUNDS = 3  # Fits of `random_effects_slope`, each weighted by the residuals of the last.


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, else 0."""
        return int(self.low > 0) - int(self.high < 0)

    @property
    def magnitude(self) -> "Interval":
        """Mirrored if the estimate is negative, for words such as "less by 2 (1-3)"."""
        return Interval(-self.estimate, -self.high, -self.low) if self.estimate < 0 else self

    def within(self, margin: float) -> bool:
        """The equivalence test: whether the whole interval is nearer to zero than `margin`."""
        return bool(-margin < self.low and self.high < margin)


class Estimate(NamedTuple):
    value: float
    error: float  # The standard error.
    groups: int  # How many independent groups it rests on.


def t_interval(estimate: float, error: float, freedom: float, level: float = 0.95) -> Interval:
    """Student's t interval, from a standard error and its degrees of freedom.

    Assumes that the estimate is roughly normal.
    """
    from scipy.special import stdtrit

    margin = float(stdtrit(freedom, (1 + level) / 2) * error)
    return Interval(float(estimate), estimate - margin, estimate + margin)


def percentile_interval(estimate: float, draws: np.ndarray, level: float = 0.95) -> Interval:
    """The equal-tailed interval of bootstrap or posterior draws, widened to hold the estimate."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return Interval(float(estimate), float(min(low, estimate)), float(max(high, estimate)))


def random_effects_slope(
    x: np.ndarray, y: np.ndarray, variance: np.ndarray, level: float
) -> Interval:
    """The slope of `y` on `x`, by random-effects meta-regression.

    Assumes independent points, each with a known sampling `variance`, plus one variance between
    points that is estimated by the method of moments. The interval is Knapp and Hartung's,
    truncated so that it is never narrower than the weights alone would make it.
    """
    freedom, between_variance = len(y) - 2, 0.0
    for _ in range(MOMENT_ROUNDS):
        weight = 1 / (variance + between_variance)
        dx = x - np.average(x, weights=weight)
        dy = y - np.average(y, weights=weight)
        x_squares = weight @ dx**2
        slope = weight @ (dx * dy) / x_squares
        # This is 1 when the two variances explain the residuals.
        mean_square = weight @ (dy - slope * dx) ** 2 / freedom
        between_variance = max(between_variance + (mean_square - 1) / weight.mean(), 0)
    return t_interval(slope, np.sqrt(max(mean_square, 1) / x_squares), freedom, level)


def jackknife_ratio(top: np.ndarray, bottom: np.ndarray) -> tuple[float, float]:
    """The ratio of two sums, and its standard error by the delete-one-group jackknife.

    Assumes that the groups, one to an element, are independent. Unlike the delta method, it does
    not understate the error when a few groups hold most of the data.
    """
    other_tops, other_bottoms = top.sum() - top, bottom.sum() - bottom
    without_each = other_tops / np.where(other_bottoms > 0, other_bottoms, np.nan)
    variance = (len(top) - 1) * without_each.var()
    error = float(np.sqrt(variance)) if np.isfinite(variance) else np.inf
    return float(top.sum() / bottom.sum()), error


def welch_interval(first: Estimate, second: Estimate) -> Interval:
    """Welch's 95% t interval for first minus second, with Satterthwaite's degrees of freedom.

    Assumes independent, roughly normal estimates. Their variances may differ.
    """
    variances = np.array([first.error, second.error]) ** 2 + 1e-18  # Both errors can be zero.
    freedoms = np.array([first.groups, second.groups]) - 1
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return t_interval(first.value - second.value, np.sqrt(variances.sum()), freedom)


def wilson_interval(
    hits: np.ndarray, trials: np.ndarray, level: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval for a share, from 0 to 1. Assumes independent trials."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    share = hits / np.maximum(trials, 1e-9)
    middle = (hits + z**2 / 2) / (trials + z**2)
    margin = z * np.sqrt(hits * (1 - share) + z**2 / 4) / (trials + z**2)
    return np.maximum(middle - margin, 0), middle + margin


def weighted_quantiles(
    values: np.ndarray, weights: np.ndarray, shares: list[float]
) -> list[np.ndarray]:
    """For each share, that quantile of `values` under each row of `weights`, by the inverted CDF.

    A row is one bootstrap resample. All of them share one sort, which `np.quantile` cannot do.
    """
    order = np.argsort(values)
    cumulative = weights[:, order].cumsum(axis=1)
    total = cumulative[:, -1:]
    return [values[order][(cumulative < share * total).sum(axis=1)] for share in shares]


def chance_lower(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Mann and Whitney's U as a share: of all pairs, those in which ours is lower, ties as half."""
    ours = np.sort(ours)
    lower = np.searchsorted(ours, theirs, "left")
    lower_or_tied = np.searchsorted(ours, theirs, "right")
    return float((lower + lower_or_tied).mean() / 2 / len(ours))
