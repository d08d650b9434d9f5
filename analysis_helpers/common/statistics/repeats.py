"""Statistics over a handful of repeats of one experiment, taken to be independent."""

import numpy as np

from analysis_helpers.common.statistics.intervals import chance_lower

RESAMPLES = 2000  # Puts 50 beyond each end of a 95% interval.
Z_95 = 1.96


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The 25% trimmed mean of each column: scipy's `trim_mean`, without its 0.5 s import."""
    cut = len(values) // 4
    return np.sort(values, axis=0)[cut : len(values) - cut].mean(axis=0)


def bootstrap_band(values: np.ndarray) -> np.ndarray:
    """The ends of a 95% percentile bootstrap interval for each column's interquartile mean.

    Rows are repeats. The band is pointwise. Drawing ranks rather than rows gives each column the
    same distribution, and makes all the resampling one matrix product.
    """
    count, cut = len(values), len(values) // 4
    ranks = np.sort(np.random.default_rng(0).integers(count, size=(RESAMPLES, count)))
    middle_ranks = ranks[:, cut : count - cut]
    times_drawn = np.zeros((RESAMPLES, count))
    np.add.at(times_drawn, (np.arange(RESAMPLES)[:, None], middle_ranks), 1)
    means = times_drawn @ np.sort(values, axis=0) / middle_ranks.shape[1]
    return np.quantile(means, [0.025, 0.975], axis=0)


def chance_higher(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float, float]:
    """The probability of superiority (one of ours beats one of theirs), and its 95% interval.

    The interval is Newcombe's score interval, with Hanley and McNeil's variance: it holds each
    candidate that is within 1.96 of its own standard errors from the estimate. Unlike a
    bootstrap, it stays wide when a few repeats do not overlap.
    """
    chance = chance_lower(theirs, ours)
    p = np.append(np.linspace(0, 1, 1001), chance)
    mean_size = (len(ours) + len(theirs)) / 2
    inflation = 1 + (mean_size - 1) * ((1 - p) / (2 - p) + p / (1 + p))
    variance = p * (1 - p) * inflation / (len(ours) * len(theirs))
    plausible = p[(p - chance) ** 2 <= Z_95**2 * variance]
    return chance, float(plausible.min()), float(plausible.max())
