"""Bayesian smoothing of a noisy series, such as a policy's pace by iteration.

The model is the local level model (a random walk plus noise), with the noise in two parts:

    level[t] = level[t - 1] + step     step      ~ Normal(0, step variance)
    truth[t] = level[t] + departure    departure ~ Normal(0, departure variance)
    value[t] = truth[t] + error        error     ~ Normal(0, variance[t]), which is known

All three are independent. The two unknown variances have a uniform prior on a grid. Each draw
picks a pair by its marginal likelihood, and then the levels by forward filtering, backward
sampling (Carter and Kohn), so the draws carry the uncertainty about the variances too.
"""

from typing import NamedTuple

import numpy as np

# The grid, as standard deviations in multiples of the caller's `scale`: from a series that
# hardly moves to one whose neighbours say little about each other.
STEP_SDS = [0.03, 0.08, 0.2, 0.4, 0.8, 1.6]
DEPARTURE_SDS = [0.02, 0.2, 0.4, 0.8, 1.5]
STEP_GRID, DEPARTURE_GRID = (grid.ravel() for grid in np.meshgrid(STEP_SDS, DEPARTURE_SDS))
MAX_LEVELS = 100  # In a longer series, neighbours share a level. This bounds the filter's loop.
MISSING_VARIANCE = 1e4  # So large that a missing value has no weight.

# For `rate_draws`.
START_WINDOW = 5  # Points pooled for the first guess, as one alone often has no event.
PSEUDO_COUNT = 0.5  # Keeps the logarithm of no events finite.
WARM_UP_ROUNDS, WARM_UP_DRAWS = 2, 100  # They need only a mean and a variance.
MAX_MOVE = 1.5  # Of the log rate in a round, since the linearisation holds only nearby.


class Normal(NamedTuple):
    mean: float
    sd: float


def level_draws(
    values: np.ndarray,
    variance: np.ndarray,
    prior: Normal,
    scale: float,
    rng: np.random.Generator,
    count: int,
) -> np.ndarray:
    """Posterior draws of the truth behind each value, points by draws. Values may be NaN.

    `prior` is for the first level, and `scale` is a typical change between neighbours.
    """
    known = np.isfinite(values + variance)
    if not known.any():  # No steps: they would only make the later points look less certain.
        level = rng.normal(prior.mean, prior.sd, count)
        departure_sd = scale * rng.choice(DEPARTURE_GRID, count)
        return level + departure_sd * rng.normal(size=(len(values), count))

    # Rows are points or levels. Columns are the pairs of the grid, and later the draws.
    centred = np.where(known, values - prior.mean, 0)[:, None]
    error_variance = np.where(known, variance, MISSING_VARIANCE)[:, None]
    step_variance, departure_variance = (scale * STEP_GRID) ** 2, (scale * DEPARTURE_GRID) ** 2
    level_of = np.arange(len(values)) * min(MAX_LEVELS, len(values)) // len(values)

    observed, observed_variance, within_deviance = _pool_by_level(
        centred, error_variance + departure_variance, level_of
    )
    means, variances, between_deviance = _kalman_filter(
        observed, observed_variance, step_variance, prior.sd**2
    )
    deviance = within_deviance + between_deviance
    likelihood = np.exp((deviance.min() - deviance) / 2)
    pair = rng.choice(len(likelihood), count, p=likelihood / likelihood.sum())
    levels = _sample_backward(means[:, pair], variances[:, pair], step_variance[pair], rng)

    # Given its level, a truth is normal: the value, shrunk towards the level.
    levels = levels[level_of]
    own_weight = departure_variance[pair] / (departure_variance[pair] + error_variance)
    noise = np.sqrt(own_weight * error_variance) * rng.standard_normal(levels.shape, np.float32)
    return prior.mean + levels + own_weight * (centred - levels) + noise


def _pool_by_level(
    values: np.ndarray, variance: np.ndarray, level_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each level's inverse-variance mean, its variance, and the deviance of the values about it.

    A deviance is -2 log likelihood, up to a constant.
    """
    starts = np.flatnonzero(np.diff(level_of, prepend=-1))
    precision = np.add.reduceat(1 / variance, starts)
    means = np.add.reduceat(values / variance, starts) / precision
    deviance = ((values - means[level_of]) ** 2 / variance + np.log(variance)).sum(axis=0)
    return means, 1 / precision, deviance + np.log(precision).sum(axis=0)


def _kalman_filter(
    observed: np.ndarray, noise: np.ndarray, step_variance: np.ndarray, first_variance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each level's mean and variance given the observations up to it, and their deviance."""
    means, variances = np.empty_like(observed), np.empty_like(observed)
    deviance = np.zeros_like(step_variance)
    predicted = np.zeros_like(step_variance)
    predicted_variance = np.full_like(step_variance, first_variance)
    for t in range(len(observed)):
        innovation = observed[t] - predicted
        innovation_variance = predicted_variance + noise[t]
        deviance += innovation**2 / innovation_variance + np.log(innovation_variance)
        gain = predicted_variance / innovation_variance
        means[t] = predicted + gain * innovation
        variances[t] = gain * noise[t]
        predicted, predicted_variance = means[t], variances[t] + step_variance
    return means, variances, deviance


def _sample_backward(
    means: np.ndarray, variances: np.ndarray, step_variance: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw the last level from the filter, and then each earlier one given the one after it."""
    noise = rng.standard_normal(means.shape)
    levels = np.empty_like(means)
    levels[-1] = means[-1] + np.sqrt(variances[-1]) * noise[-1]
    for t in reversed(range(len(means) - 1)):
        gain = variances[t] / (variances[t] + step_variance)
        mean = means[t] + gain * (levels[t + 1] - means[t])
        levels[t] = mean + np.sqrt(variances[t] * (1 - gain)) * noise[t]
    return levels


def rate_draws(
    events: np.ndarray,
    exposure: np.ndarray,
    prior: Normal,
    scale: float,
    rng: np.random.Generator,
    count: int,
) -> np.ndarray:
    """`level_draws` for the logarithm of a Poisson rate. An exposure of 0 is a missing value.

    The Poisson likelihood is replaced by a normal one about the current estimate, and that is
    repeated, as in iteratively reweighted least squares. So the posterior is approximate.
    """
    pseudo_exposure = PSEUDO_COUNT / np.exp(prior.mean)
    log_rate = np.log(
        (_moving_sum(events) + PSEUDO_COUNT) / (_moving_sum(exposure) + pseudo_exposure)
    )
    for size in [WARM_UP_DRAWS] * WARM_UP_ROUNDS + [count]:
        expected = np.where(exposure > 0, exposure * np.exp(log_rate), np.nan)
        working_response = log_rate + events / expected - 1
        draws = level_draws(working_response, 1 / expected, prior, scale, rng, size)
        log_mean_rate = draws.mean(axis=1) + draws.var(axis=1) / 2  # The mean of a log-normal.
        log_rate += np.clip(log_mean_rate - log_rate, -MAX_MOVE, MAX_MOVE)
    # Counts measure the mean rate, and exp() raises a mean by half the variance: take that off.
    correction = np.where(exposure > 0, draws.var(axis=1) / 2, 0)
    return draws - correction[:, None]


def _moving_sum(values: np.ndarray) -> np.ndarray:
    overhang = START_WINDOW // 2
    return np.convolve(values, np.ones(START_WINDOW))[overhang:-overhang]
