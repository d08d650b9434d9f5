"""Statistics over a handful of repeats of one experiment."""

import numpy as np

RESAMPLES = 2000


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean of each column without its lowest and highest quarter, rounded down."""
    cut = len(values) // 4
    return np.sort(values, axis=0)[cut : len(values) - cut].mean(axis=0)


def bootstrap_band(values: np.ndarray) -> np.ndarray:
    """The low and high ends of a 95% percentile interval for each column's interquartile mean.

    Rows are repeats. Drawing ranks rather than rows gives each column the same distribution, and
    makes all the resampling one matrix product.
    """
    count, cut = len(values), len(values) // 4
    ranks = np.sort(np.random.default_rng(0).integers(count, size=(RESAMPLES, count)))
    weights = np.zeros((RESAMPLES, count))
    np.add.at(weights, (np.arange(RESAMPLES)[:, None], ranks[:, cut : count - cut]), 1)
    means = weights @ np.sort(values, axis=0) / (count - 2 * cut)
    return np.quantile(means, [0.025, 0.975], axis=0)


def chance_higher(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float, float]:
    """The chance that one of ours beats one of theirs (a tie counts half), and its 95% interval.

    The interval holds every chance within 1.96 of its own standard errors (Hanley and McNeil's)
    from the estimate. Unlike a bootstrap, it stays wide when a few repeats do not overlap.
    """
    chance = float(np.mean(np.sign(ours[:, None] - theirs)) + 1) / 2
    p = np.append(np.linspace(0, 1, 1001), chance)
    spread = ((len(ours) + len(theirs)) / 2 - 1) * ((1 - p) / (2 - p) + p / (1 + p))
    variance = p * (1 - p) * (1 + spread) / (len(ours) * len(theirs))
    plausible = p[(p - chance) ** 2 <= 1.96**2 * variance]
    return chance, float(plausible.min()), float(plausible.max())
