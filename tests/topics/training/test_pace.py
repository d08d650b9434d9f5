from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.finding import groups_of, percent_words, recent
from analysis_helpers.topics.training.pace import _noise, _start_costs, _swerving
from analysis_helpers.topics.training.performance import (
    blocks_of,
    check_traced,
    performance_of,
    tally,
)
from tests.steady import LENGTH, Drive, steady_run


def test_each_iteration_gets_its_own_lap_time_from_part_laps(tmp_path):
    starts = np.arange(4) * LENGTH / 4
    slow, fast = ([Drive(speed, start, 0.8) for start in starts] for speed in (1.5, 2.0))
    run = steady_run(tmp_path, slow, fast)
    table = performance_of(run)
    assert table["lap_time"].tolist() == pytest.approx([LENGTH / 1.5, LENGTH / 2], rel=0.01)
    assert (table["exits"] / table["driven"]).tolist() == pytest.approx([1.25, 1.25])
    pace = ah.pace_estimate(run)
    assert pace["low"] < LENGTH / 1.9 < pace["flying_lap"] < LENGTH / 1.6 < pace["high"]
    # Two iterations of equal ground, each 1/7 from their mean: two standard errors are 20%.
    assert pace["high"] / pace["flying_lap"] == pytest.approx(1 + 2 / 7 / np.sqrt(2), abs=0.02)
    # This car is at speed at once, so a start costs only the step of its first row.
    assert pace["start_cost"] == pytest.approx(1 / 15, abs=0.02)
    assert pace["standing_lap"] == pace["flying_lap"] + pace["start_cost"]


def test_half_a_lap_gives_no_pace(tmp_path):
    with pytest.raises(ah.NoDataError, match="no pace to measure"):
        ah.pace_estimate(steady_run(tmp_path, [Drive(share=0.5)] * 6))


def test_the_swerve_is_the_six_steps_up_to_an_exit_of_the_same_episode():
    episode, exit_ = np.repeat([0, 1, 2], [9, 3, 2]), np.isin(np.arange(14), [7, 11])
    assert np.flatnonzero(_swerving(exit_, episode)).tolist() == [2, 3, 4, 5, 6, 7, 9, 10, 11]


def test_a_lap_with_a_reset_is_an_exit_and_no_clean_lap():
    rows = {
        "iteration": 0,
        "resets": [0, 2, 1],
        "crashes": [0, 1, 0],
        "outcome": ["lap_complete", "lap_complete", "crashed"],
        "progress": [100, 100, 50],
        "complete": [True, True, False],
        "time": [10, 16, 7],
    }
    expected = {"episodes": 3, "exits": 4, "crashes": 2, "driven": 2.5, "finished": 1, "time": 10}
    assert tally(pd.DataFrame(rows)).iloc[0].to_dict() == expected


def test_blocks_are_counted_from_the_end_and_take_in_a_short_last_iteration(scored):
    run = scored(1, iterations=6, episodes=4)
    blocks = blocks_of(performance_of(replace(run, metrics=run.metrics.iloc[:-3])))
    assert blocks[["first", "last", "iteration", "episodes"]].to_numpy().tolist() == [
        [0, 0, 0, 4],
        [1, 2, 1.5, 8],
        [3, 5, 4, 9],
    ]


def test_metrics_supply_the_iterations_after_the_traces(tmp_path, scored):
    run = steady_run(tmp_path, [Drive()], [Drive()])
    ahead, far_ahead = (replace(run, metrics=scored(0, iterations=n).metrics) for n in (4, 5))
    assert performance_of(ahead)["iteration"].tolist() == [0, 1]
    assert performance_of(far_ahead)["traced"].tolist() == [True, True, False, False, False]
    check_traced(ahead)
    with pytest.raises(ah.NoDataError, match="stop at iteration 1 of 4"):
        check_traced(far_ahead)


def test_a_trainers_log_alone_is_not_called_empty(scored, demo):
    run = scored(0, metrics=demo.metrics.iloc[:0], trainer_episodes=demo.trainer_episodes[:80])
    with pytest.raises(ah.NoDataError, match="The trainer received 80 episodes"):
        performance_of(run)


def test_recent_episodes_are_the_later_half_grouped_by_iteration(demo):
    late = recent(demo)
    assert late["iteration"].unique().tolist() == list(range(15, 30))
    assert groups_of(late).max() == 14
    assert groups_of(late.head(60)).max() == 59  # Three iterations are too few.


def test_a_chance_is_never_called_certain():
    words = [percent_words(share) for share in (0.001, 0.3, 0.999)]
    assert words == ["under 1%", "30%", "over 99%"]


def test_noise_is_the_spread_within_iterations_shrunk_to_the_usual():
    times = {"iteration": [0, 0, 1, 1], "seconds": [9, 11, 18, 22], "slowness": [1, 1, 2, 2]}
    # Four residuals of 1 s in 10 s, with two degrees of freedom, and two more for the prior.
    assert _noise(pd.DataFrame(times).assign(usual=10)) == pytest.approx((0.4 + 0.027) / 4)


def test_a_start_at_the_line_has_its_own_cost_once_there_are_three():
    times = pd.DataFrame({"launch_usual": [0.5] * 3 + [0.3] * 4, "slowness": 2})
    times["launch_seconds"] = 1.5 - 1 / 15
    episodes = pd.DataFrame({"start_waypoint": [0] * 3 + [40] * 4, "resets": 0})
    episodes["standing_start"] = True
    assert _start_costs(times, episodes) == pytest.approx((0.9, 0.5))
    assert _start_costs(times[1:], episodes[1:]) == pytest.approx((0.9, 0.9))


def test_a_car_that_never_gets_far_needs_more_passes_of_each_place(tmp_path):
    pieces = [Drive(2.0, start, 0.6) for start in np.arange(4) * LENGTH / 4]
    with pytest.raises(ah.NoDataError, match="no pace to measure"):
        ah.pace_estimate(steady_run(tmp_path / "once", pieces))
    pace = ah.pace_estimate(steady_run(tmp_path / "often", pieces * 5))
    assert pace["flying_lap"] == pytest.approx(LENGTH / 2, rel=0.01)


def test_part_laps_give_the_time_of_whole_ones(simulated):
    whole, parts = (simulated(learns=False, exits=exits) for exits in (0, 9))
    assert not parts.episodes["complete"].any()
    pace = ah.pace_estimate(parts)
    # The wilder car weaves more, so it really is a little slower.
    assert 1 < pace["standing_lap"] / whole.episodes["time"].mean() < 1.045
    naive = 100 * parts.episodes["time"] / parts.episodes["progress"]
    assert naive.mean() > 1.25 * pace["standing_lap"]


@pytest.mark.parametrize("name", ["2022-drfc-1-worker", "2021-export-with-leaderboard"])
def test_real_pace_matches_the_official_laps(samples, name):
    run = ah.load_run(samples / "deepracer" / name)
    laps = recent(run).query("complete")["time"]
    assert ah.pace_estimate(run)["standing_lap"] == pytest.approx(laps.mean(), rel=0.015)
