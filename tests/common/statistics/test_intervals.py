import numpy as np
import pytest
from scipy import stats

from analysis_helpers.common.statistics import intervals, levels
from analysis_helpers.common.statistics.levels import Normal, level_draws, rate_draws


def test_slope_is_least_squares_when_sampling_noise_is_small():
    rng = np.random.default_rng(0)
    x = np.arange(12.0)
    y = 0.3 * x + rng.normal(size=12)
    fit = stats.linregress(x, y)
    reach = stats.t.ppf(0.975, 10) * fit.stderr
    found = intervals.random_effects_slope(x, y, np.full(12, 1e-6), 0.95)
    assert found == pytest.approx((fit.slope, fit.slope - reach, fit.slope + reach))


def test_a_perfect_line_is_no_surer_than_its_sampling_noise():
    assert (
        intervals.random_effects_slope(np.arange(5.0), 0.1 * np.arange(5), np.ones(5), 0.95).sign
        == 0
    )


def test_difference_is_welchs_interval():
    a, b = np.array([1.0, 2, 4, 7]), np.array([3.0, 3.5, 5, 4, 9, 8])
    parts = [
        intervals.Estimate(*intervals.jackknife_ratio(v, np.ones(len(v))), len(v)) for v in (a, b)
    ]
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert intervals.welch_interval(*parts)[1:] == pytest.approx(expected)


def test_two_finishes_of_two_could_be_a_third():
    low, high = intervals.wilson_interval(np.array([2.0]), np.array([2.0]))
    assert (low[0], high[0]) == pytest.approx((0.342, 1), abs=1e-3)


def test_resampled_quantiles_count_each_value_by_its_weight():
    weights = np.array([[1, 1, 1], [0, 0, 3], [3, 0, 1]])
    (median,) = intervals.weighted_quantiles(np.array([30.0, 10, 20]), weights, [0.5])
    assert median.tolist() == [20, 20, 30]


@pytest.mark.parametrize("size", [60, 900])
def test_pooling_beats_the_raw_values_and_knows_its_error(size):
    rng = np.random.default_rng(size)
    truth = np.linspace(2, 0, size) + rng.normal(0, 0.1, size)
    seen = truth + rng.normal(0, 0.4, size)
    seen[5] = np.nan
    draws = level_draws(seen, np.full(size, 0.16), Normal(2, 1), 0.3, rng, 300)
    low, high = np.quantile(draws, [0.1, 0.9], axis=1)
    assert np.std(draws.mean(axis=1) - truth) < 0.2
    assert 0.65 < np.mean((low < truth) & (truth < high)) < 0.97


def test_rates_are_found_from_sparse_counts_and_from_none():
    rng = np.random.default_rng(1)
    exposure = np.full(50, 4.0)
    counts = rng.poisson(0.3 * exposure)
    rates = np.exp(rate_draws(counts, exposure, Normal(0, 1.5), 0.35, rng, 300))
    assert rates.mean() == pytest.approx(counts.sum() / 200, rel=0.15)
    assert np.exp(rate_draws(0 * counts, exposure, Normal(0, 1.5), 0.35, rng, 300)).mean() < 0.05


def test_wilsons_interval_is_scipys():
    expected = stats.binomtest(3, 10).proportion_ci(0.8, method="wilson")
    assert intervals.wilson_interval(np.array(3), np.array(10), 0.8) == pytest.approx(expected)


def test_the_chance_of_being_lower_is_mann_and_whitneys():
    ours, theirs = np.array([3.0, 1, 2]), np.array([2.0, 4, 5, 0.5])
    expected = stats.mannwhitneyu(theirs, ours).statistic / 12
    assert intervals.chance_lower(ours, theirs) == pytest.approx(expected)


def test_the_draws_match_the_exact_posterior_of_one_pair_of_variances(monkeypatch):
    monkeypatch.setattr(levels, "STEP_GRID", np.array([0.5]))
    monkeypatch.setattr(levels, "DEPARTURE_GRID", np.array([0.3]))
    values, variance, t = np.array([1.0, 3, 2, 5]), np.array([0.2, 1, 0.5, 0.4]), np.arange(4)
    prior = 2**2 + 0.5**2 * np.minimum.outer(t, t) + 0.3**2 * np.eye(4)
    gain = prior @ np.linalg.inv(prior + np.diag(variance))
    draws = level_draws(values, variance, Normal(1, 2), 1, np.random.default_rng(0), 20_000)
    assert draws.mean(axis=1) == pytest.approx(1 + gain @ (values - 1), abs=0.02)
    assert np.cov(draws) == pytest.approx(prior - gain @ prior, abs=0.01)
