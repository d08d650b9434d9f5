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
        "best": numbers == best, "last": numbers == last,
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
    found = advice(scored(0, LAP))
    assert (found.verdict, found.number) == ("clear", (2, 2, 2))
    assert found.text.startswith("Checkpoint 2 is the best bet for 3 laps at 3 s a penalty")
    assert found.text.endswith("likely to be the best. Race it if it is still on disk.")
    for lap in 10.0, np.nan:
        table = ah.checkpoint_table(scored(np.array([8, 1, 8, 8]), lap))
        assert table["advised"].argmax() == table["chance_best"].argmax() == 1


def test_a_close_call_names_the_next_two(scored):
    found = advice(scored(0, np.array([13, 10.5, 10, 10, 14])))
    best = int(found.number.estimate)
    assert found.verdict == "close" and found.number[1:] == (2, 3)
    assert found.text.endswith(f"or evaluate it against {5 - best} and 1 first.")


@pytest.mark.parametrize(
    ("checkpoints", "words"),
    [
        (files([2, 4]), "; the simulator chose it too. It is on disk: race it."),
        (files([2, 4], best=4), "; the simulator chose 4 (4"),
        (files([1, 3, 4]), "no longer on disk: of 1, 3 and 4, which are, race 3 (3"),
        (files([]), "nor is any other that drove"),
    ],
)
def test_the_advice_follows_the_files(scored, checkpoints, words):
    assert words in advice(scored(0, LAP, checkpoints=checkpoints)).text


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


@pytest.mark.parametrize(("last", "choice"), [(2, 1), (1, 4)])
def test_the_named_best_counts_unless_its_log_stopped_early(scored, demo, last, choice):
    named = files([], best=1, last=last)
    named.loc[0, "best"] = True  # An earlier best.
    named["checkpoint"] += 7
    settings = replace(demo.settings, first_checkpoint=7)
    run = scored(0, LAP, racing=(0, LAP), checkpoints=named, settings=settings)
    assert simulator_choice(run) == 7 + choice
    assert ah.checkpoint_table(run).query("simulator_choice")["iteration"].item() == choice


def test_the_chart_marks_each_choice_at_its_time(scored):
    run = scored(0, LAP, checkpoints=files([1, 4], best=4))
    table, ax = ah.checkpoint_table(run), ah.plot_checkpoints(run)
    points = table[["checkpoint", "race_time"]].to_numpy()
    assert {line.get_label(): line.get_xydata().tolist() for line in ax.lines} == {
        "expected": points.tolist(),
        "on disk": points[[1, 4]].tolist(),
        "simulator's choice (4)": points[[4]].tolist(),
        "advised (2)": points[[2]].tolist(),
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
    run = scored(0, LAP)
    assert forecast_finding(run, 3, 3.0).text.startswith("Checkpoint 2 should take a median 3")
    medians = [ah.race_forecast(run, checkpoint=n)["time"].median() for n in (None, 2, 4)]
    assert medians[0] == medians[1] < medians[2] - 8


@pytest.mark.parametrize(
    ("exits", "racing", "ending"),
    [
        (0, 0, "over 99% of the time. Exits cost under 0.1 s a race: look for pace."),
        (0.6, 0.3, "cut those first, and enter more than once."),
        (6, 3, "cut those first."),
    ],
)
def test_the_forecast_says_what_to_work_on(scored, exits, racing, ending):
    found = forecast_finding(scored(exits, racing=(racing, 10.0)), 3, 3.0)
    assert found.verdict == "estimated" and found.text.endswith(ending)


def test_clean_evaluations_are_set_against_a_forecast_of_exits(scored):
    run = scored(8, LAP, racing=(np.array([4, 4, 0, 0, 4]), LAP))
    assert "yet 20 evaluation laps in a row were clean" in forecast_finding(run, 3, 3.0).text


@pytest.mark.parametrize(
    ("laps", "exits", "verdict", "words"),
    [
        (1, 0, "unclear", "under two laps"),
        (3, 0, "estimated", "So few laps say little about exits"),
        (3, 2, "estimated", "cut those first"),
        (20, 0, "estimated", "look for pace"),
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
