"""The checkpoint advice and the forecast, on runs whose figures are set exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.advice.checkpoints import checkpoint_finding
from analysis_helpers.topics.advice.forecast import forecast_finding
from analysis_helpers.topics.advice.posterior import power_law_factor
from analysis_helpers.topics.advice.simulator_choice import simulator_choice
from tests.steady import LENGTH, Drive, steady_run

LAP = np.array([13.0, 12, 10, 11, 14])  # Checkpoint 2 is the quickest, then 3, then 1.


def files(on_disk, best=2, last=4):
    numbers = np.arange(5)
    return pd.DataFrame({
        "checkpoint": numbers, "on_disk": np.isin(numbers, on_disk),
        "best": numbers == best, "last": numbers == last, "restored": False,
    })  # fmt: skip


def advice(run):
    return checkpoint_finding(run, 3, 3.0)


def test_the_race_time_is_the_start_the_laps_and_the_exits(scored):
    table = ah.checkpoint_table(scored(2.0, racing=(1.0, 9.0)), laps=2, penalty=5)
    assert table["lap_time"].to_numpy() == pytest.approx(9, rel=0.01)
    assert table["exits_per_lap"].to_numpy() == pytest.approx(1, rel=0.1)
    by_hand = 0.5 + 2 * (table["lap_time"] + table["exits_per_lap"] * (5 + 0.5))
    assert table["race_time"].tolist() == pytest.approx(by_hand.tolist())
    assert table["race_time"].between(table["low"], table["high"]).all()


def test_with_no_evaluations_racing_is_safer_and_a_little_slower(scored):
    table = ah.checkpoint_table(scored(2.0))
    # The means of the log-normal priors.
    assert table["exits_per_lap"].mean() == pytest.approx(2 * 0.45 * np.exp(0.7**2 / 2), rel=0.1)
    assert table["lap_time"].mean() == pytest.approx(10 * np.exp(0.02 + 0.07**2 / 2), rel=0.007)


def test_the_quickest_is_advised_and_of_equals_the_safest(scored):
    found = advice(scored(0, LAP, checkpoints=files(range(5))))
    assert (found.verdict, found.number) == ("clear", (2, 2, 2))
    assert found.text.startswith("Checkpoint 2 is the best that still exists. It is over 99%")
    for lap in 10.0, np.nan:
        table = ah.checkpoint_table(scored(np.array([8, 1, 8, 8]), lap))
        assert table["quickest"].argmax() == table["chance_best"].argmax() == 1


def test_a_close_call_says_so(scored):
    found = advice(scored(0, np.array([13, 10.5, 10, 10, 14]), checkpoints=files(range(5))))
    assert found.verdict == "close" and found.number[1:] == (2, 3) and "narrowly" in found.text


@pytest.mark.parametrize(
    ("checkpoints", "advised", "words"),
    [
        (files([2, 4]), 2, "of 2 and 4, and the simulator chose it too."),
        (files([2, 4], best=4), 2, "; the simulator chose 4, about 1"),
        (files([1, 3, 4], best=1), 3, "quickest of 1, 3 and 4;"),
        (files([0], best=0), 0, "the only one"),
    ],
)
def test_the_advice_follows_the_files(scored, checkpoints, advised, words):
    found = advice(scored(0, LAP, checkpoints=checkpoints))
    assert found.number.estimate == advised and words in found.text


def test_none_is_advised_if_all_are_gone(scored):
    run = scored(0, LAP, checkpoints=files([]))
    with pytest.raises(ah.NoDataError, match="still exists"):
        advice(run)
    assert not ah.checkpoint_table(run)["advised"].any()


def test_without_a_word_on_the_files_the_simulators_best_and_newest_are_kept(scored):
    run = scored(0, LAP, racing=(0, LAP))
    run.metrics.loc[run.metrics["iteration"] > 0, "progress"] = 99.0
    table = ah.checkpoint_table(run)
    assert table["kept"].tolist() == [True, False, False, True, True]
    assert table["on_disk"].isna().all()
    assert (table["advised"].argmax(), table["quickest"].argmax()) == (3, 2)


def test_no_checkpoint_is_advised_before_a_clean_lap(scored):
    with pytest.raises(ah.NoDataError, match="No checkpoint has driven a clean lap"):
        advice(scored(9, np.nan))
    some_clean = scored(9, LAP, episodes=10, racing=(9, LAP))
    assert advice(some_clean).verdict in ("clear", "close")


@pytest.mark.parametrize(("metric", "choice"), [("progress", 4), ("lapTime", 2), ("reward", 0)])
def test_the_simulators_rule_follows_its_metric(scored, demo, metric, choice):
    settings = replace(demo.settings, parameters={"BEST_MODEL_METRIC": metric}, first_checkpoint=7)
    run = scored(0, LAP, racing=(0, LAP), settings=settings)
    run.metrics["reward"] = -run.metrics["iteration"]
    assert simulator_choice(run) == 7 + choice  # In progress all tie, and the last wins.


@pytest.mark.parametrize(
    ("named", "gone", "platform", "choice"),
    [
        (3, None, "drfc", 4),  # The log's line lags, and this platform restores any it is told to.
        (3, None, "console", 1),  # What a later job restored is the truth.
        (3, 4, None, 3),
        (9, None, None, 9),  # The metrics stop early.
    ],
)
def test_the_simulators_best_is_its_rule_unless_the_source_knows_better(
    scored, demo, named, gone, platform, choice
):
    numbers = np.arange(10)
    checkpoints = pd.DataFrame({
        "checkpoint": numbers, "on_disk": numbers != gone, "best": numbers == named,
        "last": False, "restored": numbers == 1,
    })  # fmt: skip
    settings = replace(demo.settings, platform=platform)
    run = scored(0, LAP, racing=(0, LAP), checkpoints=checkpoints, settings=settings)
    assert simulator_choice(run) == choice


def test_the_chart_marks_each_choice_at_its_time(scored):
    run = scored(0, LAP, checkpoints=files([1, 4], best=4))
    table, ax = ah.checkpoint_table(run), ah.plot_checkpoints(run)
    points = table[["checkpoint", "race_time"]].to_numpy()
    assert {line.get_label(): line.get_xydata().tolist() for line in ax.lines} == {
        "expected": points.tolist(),
        "still exists": points[[1, 4]].tolist(),
        "simulator's choice (4)": points[[4]].tolist(),
        "advised (1)": points[[1]].tolist(),
    }
    low, high = table["low"].min(), table["high"].max()
    assert low - 3 < ax.get_ylim()[0] < low and high < ax.get_ylim()[1] < high + 2
    assert ax.lines[0].get_marker() == "."
    assert ax.get_ylabel() == "seconds"
    assert "cut off" in ah.plot_checkpoints(scored(0, np.array([30.0, 10, 10]))).get_ylabel()


def test_each_exit_adds_its_penalty_and_a_restart(scored):
    races = ah.race_forecast(scored(1.0, racing=(0.5, 9.0)), laps=4, penalty=5)
    assert np.polyfit(races["exits"], races["time"], 1) == pytest.approx([5.5, 36.5], rel=0.01)
    assert races["exits"].mean() == pytest.approx(4 * 0.5, rel=0.15)


def test_the_forecast_is_for_the_advised_checkpoint_unless_told(scored):
    run = scored(0, LAP, checkpoints=files([3, 4], best=4))
    assert forecast_finding(run, 3, 3.0).text.startswith("Checkpoint 3 should take about 3")
    medians = [ah.race_forecast(run, checkpoint=n)["time"].median() for n in (None, 3, 4)]
    assert medians[0] == medians[1] < medians[2] - 6


@pytest.mark.parametrize(
    ("settings", "penalty", "seconds"),
    [
        ({}, None, (2, 5)),
        ({"off_track_penalty": 1.0, "collision_penalty": 8.0}, None, (1, 8)),
        ({"off_track_penalty": 0.0}, None, (0, 5)),
        ({"off_track_penalty": 1.0}, 4, (4, 4)),
    ],
)
def test_crashes_and_going_off_have_their_own_penalties(scored, demo, settings, penalty, seconds):
    settings = {"off_track_penalty": None, "race_type": "OBJECT_AVOIDANCE"} | settings
    run = scored(1.0, racing=(0.5, 9.0), settings=replace(demo.settings, **settings))
    run.metrics["crashes"] = run.metrics["resets"] / 4
    races = ah.race_forecast(run, penalty=penalty)
    assert races["crashes"].sum() / races["exits"].sum() == pytest.approx(1 / 4, abs=0.02)
    counts = np.c_[races["exits"] - races["crashes"], races["crashes"], np.ones(len(races))]
    costs = np.linalg.lstsq(counts, races["time"], rcond=None)[0][:2]
    assert costs == pytest.approx(np.add(seconds, 0.5), abs=0.06)
    assert races["expected"].mean() == pytest.approx(races["time"].mean(), rel=0.01)
    words = "{} s for going off and {} s for a crash".format(*seconds)
    assert words in forecast_finding(run, 3, penalty).text


def test_clean_evaluations_are_set_against_a_forecast_of_exits(scored):
    run = scored(8, LAP, racing=(np.array([4, 4, 0, 0, 4]), LAP), checkpoints=files([2, 3]))
    assert "Yet 20 evaluation laps in a row were clean" in forecast_finding(run, 3, 3.0).text


@pytest.mark.parametrize(
    ("laps", "exits", "verdict", "words"),
    [
        (1, 0, "unclear", "under two laps"),
        (3, 0, "estimated", "So few laps say little about exits"),
        (3, 2, "estimated", "are clean"),
        (20, 0, "estimated", "are clean"),
    ],
)
def test_an_evaluation_is_forecast_from_its_own_laps(scored, laps, exits, verdict, words):
    run = scored(exits, iterations=1, episodes=laps, kind="evaluation")
    run.metrics["phase"] = "evaluation"
    found = forecast_finding(run, 3, 0.0 if exits == 0 else 3.0)
    assert found.verdict == verdict and words in found.text
    # Jeffreys' prior adds half an exit.
    assert ah.race_forecast(run)["exits"].mean() == pytest.approx(
        3 * (exits + 0.5 / laps), rel=0.15
    )
    assert found.number.low < 30.5 + 3 * exits * 3.5 < found.number.high


def test_the_forecast_chart_stacks_races_by_their_exits(scored):
    run = scored(0.6, racing=(0.3, 10.0))
    races, ax = ah.race_forecast(run), ah.plot_forecast(run)
    for exits, name in enumerate(["clean", "1 exit", "2 exits"]):
        share, bars = (races["exits"] == exits).mean(), ax.patches[exits]
        tops, edges, below = bars.get_data()
        assert bars.get_label() == f"{name} ({share:.0%})"
        assert (tops - below).sum() == pytest.approx(100 * share, abs=0.3)
        assert edges[(tops - below).argmax()] == pytest.approx(30.5 + 3.5 * exits, abs=0.6)
    assert ax.lines[0].get_xdata()[0] == races["time"].median()


def test_with_hardly_an_evaluation_the_power_is_its_priors():
    factor = power_law_factor(np.array([0.01, 0.01]), np.ones(2), np.array([1.0, 2.0]))
    assert factor[1] / factor[0] == pytest.approx(2**0.4)


def test_exits_widen_the_spread_of_a_race(scored):
    races = ah.race_forecast(scored(4.0, racing=(2.0, 10.0)))
    luck = races["time"] - 3.5 * races["exits"]
    assert luck.var() == pytest.approx(0.0135 * 30 + 0.25**2 * 6, rel=0.2)


def test_a_forecast_with_no_finished_lap_is_called_a_guess(tmp_path):
    starts = np.arange(10) * LENGTH / 10
    run = steady_run(tmp_path, *[[Drive(2.0, start, 0.3) for start in starts]] * 4)
    found = forecast_finding(run, 3, 3.0)
    assert found.verdict == "unclear" and found.text.startswith("No lap was finished")


def test_a_part_keeps_only_the_checkpoints_that_the_whole_job_kept(demo):
    run = replace(demo, checkpoints=demo.checkpoints.iloc[:0])
    whole = ah.checkpoint_table(run).set_index("checkpoint")[["kept", "simulator_choice"]]
    part = ah.checkpoint_table(run.select(iteration=(0, 9))).set_index("checkpoint")
    assert part[whole.columns].equals(whole.loc[part.index])
