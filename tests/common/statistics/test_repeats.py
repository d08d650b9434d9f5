import numpy as np
import pytest
from scipy import stats

from analysis_helpers.common.statistics.repeats import (
    bootstrap_band,
    chance_higher,
    interquartile_mean,
)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 10])
def test_interquartile_mean_is_scipys(count):
    values = np.random.default_rng(count).normal(size=(count, 5))
    np.testing.assert_allclose(interquartile_mean(values), stats.trim_mean(values, 0.25))


def test_band_is_the_plain_percentile_bootstrap():
    random = np.random.default_rng(1)
    values = random.exponential(size=12)
    means = stats.trim_mean(random.choice(values, (20_000, 12)), 0.25, axis=1)
    expected = np.quantile(means, [0.025, 0.975])
    np.testing.assert_allclose(bootstrap_band(values[:, None])[:, 0], expected, rtol=0.08)


def test_chance_is_mann_whitneys_u():
    ours, theirs = np.array([1.0, 3, 3, 8]), np.array([0.0, 3, 5])
    expected = stats.mannwhitneyu(ours, theirs).statistic / 12
    assert chance_higher(ours, theirs)[0] == pytest.approx(expected)


@pytest.mark.parametrize("count", [4, 5, 10])
@pytest.mark.parametrize("shift", [0, 1])
def test_interval_covers_the_true_chance(count, shift):
    truth = stats.norm.cdf(shift / 2**0.5)
    pairs = np.random.default_rng(0).normal(size=(1000, 2, count))
    intervals = [chance_higher(ours + shift, theirs)[1:] for ours, theirs in pairs]
    assert np.mean([low <= truth <= high for low, high in intervals]) > 0.93
