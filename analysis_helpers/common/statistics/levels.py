"""Pool noisy measurements of a quantity that wanders, such as a policy's pace by iteration.

The truth is a random walk plus each point's own departure from it. How large those two are is
learnt from the data, and the doubt about that is carried into the draws.
"""

import numpy as np

MAX_STAGES = 100  # In a longer series, neighbours share a stage of the walk.
UNKNOWN = 1e4  # The variance of a missing value.
# Candidate sizes of the walk's steps and of the departures, as multiples of `scale`.
DRIFT, SCATTER = (
    grid.ravel()
    for grid in np.meshgrid([0.03, 0.08, 0.2, 0.4, 0.8, 1.6], [0.02, 0.2, 0.4, 0.8, 1.5])
)


def level_draws(
    values: np.ndarray,
    variance: np.ndarray,
    prior: tuple[float, float],
    scale: float,
    rng: np.random.Generator,
    count: int,
) -> np.ndarray:
    """Posterior draws of the truth behind each value, points by draws. Values may be NaN.

    `prior` is the mean and standard deviation of the first level.
    """
    known = np.isfinite(values + variance)
    if not known.any():  # A walk would only make the later points look more doubtful.
        level = rng.normal(*prior, count)
        return level + scale * rng.choice(SCATTER, count) * rng.normal(size=(len(known), count))
    y = np.where(known, values - prior[0], 0)[:, None]
    variance = np.where(known, variance, UNKNOWN)[:, None]
    drift, scatter = (scale * DRIFT) ** 2, (scale * SCATTER) ** 2
    stage = np.arange(len(y)) * min(MAX_STAGES, len(y)) // len(y)
    firsts = np.flatnonzero(np.diff(stage, prepend=-1))

    weight = 1 / (variance + scatter)
    precision = np.add.reduceat(weight, firsts)
    seen = np.add.reduceat(weight * y, firsts) / precision
    misfit = (weight * (y - seen[stage]) ** 2 - np.log(weight)).sum(axis=0)
    means, doubts = np.empty((2, *seen.shape))
    mean, doubt = np.zeros(len(drift)), np.full(len(drift), prior[1] ** 2)
    for at in range(len(firsts)):  # A Kalman filter for every candidate at once.
        total, surprise = doubt + 1 / precision[at], seen[at] - mean
        misfit += surprise**2 / total + np.log(total * precision[at])
        means[at] = mean = mean + doubt / total * surprise
        doubts[at] = doubt / total / precision[at]
        doubt = doubts[at] + drift

    odds = np.exp((misfit.min() - misfit) / 2)
    pick = rng.choice(len(odds), count, p=odds / odds.sum())
    means, doubts, drift, scatter = means[:, pick], doubts[:, pick], drift[pick], scatter[pick]
    walk, pull = rng.standard_normal(means.shape), doubts / (doubts + drift)
    pull[-1] = 0
    walk = means * (1 - pull) + np.sqrt(doubts * (1 - pull)) * walk
    for at in range(len(firsts) - 2, -1, -1):
        walk[at] += pull[at] * walk[at + 1]
    own = scatter / (scatter + variance)
    noise = np.sqrt(own * variance) * rng.standard_normal(own.shape, np.float32)
    return prior[0] + walk[stage] + own * (y - walk[stage]) + noise


def rate_draws(
    events: np.ndarray,
    exposure: np.ndarray,
    prior: tuple[float, float],
    scale: float,
    rng: np.random.Generator,
    count: int,
) -> np.ndarray:
    """`level_draws` for the logarithm of a Poisson rate. An exposure of 0 is a missing value."""

    def nearby(values: np.ndarray) -> np.ndarray:
        return np.convolve(values, np.ones(5))[2:-2]

    level = np.log((nearby(events) + 0.5) / (nearby(exposure) + 0.5 / np.exp(prior[0])))
    # The counts are treated as normal about the last answer, which settles in a few rounds.
    for size in 100, 100, count:
        expected = np.where(exposure > 0, exposure * np.exp(level), np.nan)
        draws = level_draws(level + events / expected - 1, 1 / expected, prior, scale, rng, size)
        level += np.clip(draws.mean(axis=1) + draws.var(axis=1) / 2 - level, -1.5, 1.5)
    return draws - draws.var(axis=1, keepdims=True) / 2 * (exposure > 0)[:, None]
