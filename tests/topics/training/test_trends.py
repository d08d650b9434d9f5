"""Every direction and threshold in the two trends, on runs whose figures are set exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis_helpers as ah
from analysis_helpers.topics.training.trend_findings import completion_finding, pace_finding
from analysis_helpers.topics.training.trends import exits_trend, lap_time_trend
from tests.steady import LENGTH, Drive, steady_run

# Over the last ten of twenty iterations, which are the ones judged.
HALVING = 4 * 0.5 ** (np.arange(-10, 10) / 9)
DOUBLING = 2 * 2 ** (np.arange(-10, 10) / 9)
FASTER = 10 * 0.9 ** (np.arange(-10, 10) / 9)
SLOWER = 10 * 1.1 ** (np.arange(-10, 10) / 9)
ZIGZAG = np.tile([1, -1, -1, 1], 5)


@pytest.mark.parametrize(
    ("exits", "verdict", "change", "words"),
    [
        (HALVING, "improving", -50, "fell from 4.0 to 2.0 over iterations 10-19 (a change of -50%"),
        (DOUBLING, "worsening", 99, "rose from 2.0 to 4.0 over iterations 10-19 (a change of +99%"),
        (3.0, "flat", 0, "averaged 3.0 a lap over iterations 10-19"),
    ],
)
def test_exits_move_the_way_that_the_words_say(scored, exits, verdict, change, words):
    found = completion_finding(scored(exits))
    assert found.verdict == verdict and words in found.text
    assert found.number.estimate == pytest.approx(change, abs=1)
    assert found.number.low < found.number.estimate < found.number.high


@pytest.mark.parametrize(
    ("lap", "verdict", "change", "words"),
    [
        (FASTER, "improving", -1, "went from 10.0 to 9.0 s over iterations 10-19 (a change of -1"),
        (SLOWER, "worsening", 1, "went from 10.0 to 11.0 s over iterations 10-19 (a change of +1"),
        (10.0, "flat", 0, "took about 10.0 s"),
    ],
)
def test_pace_moves_the_way_that_the_words_say(scored, lap, verdict, change, words):
    found = pace_finding(scored(1, lap, episodes=40))
    assert found.verdict == verdict and f"A flying lap {words}" in found.text
    assert found.number.estimate == pytest.approx(change, abs=0.01)


def test_a_late_step_is_dated(scored):
    found = completion_finding(scored(np.r_[HALVING[:-2], 12, 12]))
    assert found.verdict == "worsening" and "to 12.0 from iteration 18 on" in found.text


def test_a_gain_that_has_stopped_is_not_called_improving(scored):
    lap = np.r_[np.full(24, 14), np.linspace(14, 10, 12), np.linspace(10, 10.05, 12)]
    run = scored(lap**3 / 1000, lap)
    exits, pace = completion_finding(run), pace_finding(run)
    assert exits.verdict == pace.verdict == "unclear"
    assert exits.text.startswith("It got safer, but not lately.")
    assert pace.text.startswith("It got faster, but not lately.")


def test_a_short_window_is_not_split_to_see_whether_it_has_levelled(scored):
    assert (
        exits_trend(scored(np.r_[16, 8, 4, 2, 1, 1, 1.05, 1.1], episodes=400)).verdict
        == "improving"
    )


def test_a_late_doubling_is_seen_through_earlier_learning(scored):
    trend = exits_trend(scored(np.r_[np.geomspace(9, 0.5, 19), [0.5] * 8, [1.6] * 3]))
    assert (trend.verdict, trend.since) == ("worsening", 27)


def test_a_change_too_small_to_act_on_is_flat(scored):
    found = completion_finding(scored(np.linspace(3.3, 3, 20), episodes=1000))
    assert found.verdict == "flat" and found.number.high < 0


@pytest.mark.parametrize(
    ("exits", "episodes", "words"),
    [
        (9.0, 20, "not learning to get round. Exits averaged 9.0 a lap over iterations 0-19"),
        (9.0, 10, "hardly changing"),  # Too soon to give up.
        (np.r_[np.geomspace(60, 9, 10), np.full(10, 9)], 20, "learnt at first"),  # It did learn,
        (
            np.r_[np.geomspace(14, 9, 10), np.full(10, 9)],
            20,
            "learnt at first",
        ),  # or a little.
        (2 + 1.5 * ZIGZAG, 20, "no clear trend"),
        (0.0, 20, "It is reliable. It had 0 exits in 200 laps over iterations 10-19."),
        (0.035, 20, "no clear trend"),  # Seven exits could be a rate of over 0.05.
    ],
)
def test_when_it_never_learnt_and_when_it_is_reliable(scored, exits, episodes, words):
    assert words in completion_finding(scored(exits, episodes=episodes)).text


def test_the_table_has_the_trainers_figures(scored):
    updates = pd.DataFrame({"iteration": range(20), "kl_divergence": 0.1, "entropy": HALVING})
    assert ah.trend_table(scored(3.0, updates=updates))["entropy"].tolist() == HALVING.tolist()


@pytest.mark.parametrize(("iterations", "first"), [(8, 0), (30, 15), (60, 36), (90, 60)])
def test_the_window_is_the_later_part(scored, iterations, first):
    points = exits_trend(scored(1, iterations=iterations)).points
    assert (points["first"].min(), points["last"].max()) == (first, iterations - 1)


def test_too_short_a_run_is_told_how_much_more_to_train(scored):
    with pytest.raises(ah.NoDataError, match="takes 4 more iterations"):
        completion_finding(scored(1, iterations=6, episodes=4))


def test_the_chart_draws_each_iteration_and_the_fitted_line(scored):
    exits, pace = ah.plot_trends(scored(HALVING, SLOWER)).axes
    assert (exits.get_title("left"), pace.get_title("left")) == (
        "Exits: improving",
        "Pace: worsening",
    )
    for ax, truth in (exits, HALVING), (pace, SLOWER):
        dots, line = ax.lines
        assert dots.get_xydata() == pytest.approx(np.c_[range(20), truth])
        assert line.get_xydata() == pytest.approx(np.c_[range(20), truth][10:], rel=0.02)
        assert ax.get_xlim()[0] < 0 and ax.get_xlim()[1] > 19
        assert ax.get_ylim()[0] < truth.min() and ax.get_ylim()[1] > truth.max()
        assert ax.get_xlabel() == "iteration"
    steep = ah.plot_trends(scored(HALVING**2 / 4)).axes[0]
    assert steep.get_yscale() == "symlog" and {2, 5, 10} <= set(steep.get_yticks())


def test_steady_figures_get_axes_that_do_not_magnify_noise(scored):
    exits, pace = ah.plot_trends(scored(2.0, np.linspace(9.99, 10.01, 20), episodes=4)).axes
    assert exits.get_yscale() == "linear" and exits.get_ylim()[0] < 0
    assert pace.get_ylim() == pytest.approx((9.7, 10.3))
    assert pace.get_xlim() == pytest.approx((-0.76, 19.76))
    assert pace.get_xlabel() == "iteration (pooled)"


def test_steady_exits_have_the_interval_of_their_counts(scored):
    trend = exits_trend(scored(0.2))  # Four exits in each of ten blocks.
    error = np.sqrt(0.5 / (4.05 + 1) / (10 * np.linspace(0, 1, 10).var()))
    assert trend.change.high == pytest.approx(stats.t.ppf(0.985, 8) * error)
    assert trend.ends == pytest.approx((4.5 / 20, 4.5 / 20))


def test_pace_comes_from_the_metrics_once_they_are_well_past_the_traces(tmp_path, scored):
    run = steady_run(tmp_path, *[[Drive()] * 8] * 5)
    for iterations, judged in (9, [0, 1, 2, 3, 4]), (10, [5, 6, 7, 8, 9]):
        longer = replace(run, metrics=scored(0, iterations=iterations, episodes=8).metrics)
        assert lap_time_trend(longer).points["first"].tolist() == judged


def test_the_pace_of_a_car_that_cannot_finish_is_said_to_be_pieced(tmp_path):
    starts = np.arange(8) * LENGTH / 8
    drives = [[Drive(3 - 0.1 * n, start, 0.8) for start in starts] for n in range(5)]
    text = pace_finding(steady_run(tmp_path, *drives)).text
    assert text.startswith("It is getting slower. A lap pieced from part laps")
