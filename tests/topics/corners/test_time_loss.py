import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.corners.best_lap import lap_words
from analysis_helpers.topics.corners.time_loss import losses
from analysis_helpers.topics.corners.time_loss_finding import judge_losses, time_loss_finding
from tests.planted import Plan, between, legend, planted_run
from tests.steady import LENGTH

T2 = 1.70  # Metres.


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Three laps in four take T2 at 2 m/s. The fourth takes it at 3 m/s, 10 cm to the right."""
    slow, fast = Plan(speed=between(7.1, 9.2, 2.0, 3.0)), Plan(offset=-0.1)
    return planted_run(tmp_path_factory.mktemp("m"), [slow, slow, fast, slow] * 7, 28)


def test_the_slow_corner_loses_what_was_planted(run):
    table = ah.time_loss_table(run).set_index("section")
    corner = table.loc["T2"]
    assert corner[["usual", "good"]].tolist() == pytest.approx([T2 / 2, T2 / 3], abs=0.02)
    assert corner["low"] <= corner["loss"] <= corner["high"]
    assert corner["entry_offset"] == pytest.approx(-0.1, abs=0.01)
    assert corner["entry_speed"] == pytest.approx(1, abs=0.3)
    assert corner["from_speed"] == pytest.approx(T2 / 2 - T2 / 3, abs=0.03)
    assert table.index[table["stands_out"]].tolist() == ["T2"]
    text = time_loss_finding(run).text
    assert text.startswith("T2 (waypoints 50-61) loses") and "costs 0.2" in text
    assert "carry more speed and enter it 10 cm wider and" in text and "m/s faster" in text


def test_the_chart_stacks_the_causes(run):
    table, ax = ah.time_loss_table(run).fillna(0), ah.plot_time_loss(run)
    speed, path = ax.containers
    assert (speed.get_label(), path.get_label()) == ("lower speed", "longer path")
    assert [bar.get_height() for bar in speed] == pytest.approx(table["from_speed"].tolist())
    assert [bar.get_height() for bar in path] == pytest.approx(table["from_path"].tolist())
    assert ax.get_xticklabels()[3].get_text() == "T2\n50-61"


def test_a_pass_is_timed_only_at_speed_and_survives_only_the_next_corner(tmp_path):
    run = planted_run(tmp_path, [Plan(), Plan(end=11)])
    passes = ah.section_passes(run).set_index(["episode", "section"])
    assert passes.loc[0].index[[0, -1]].tolist() == ["S2", "T6"]  # T1 begins after 1.2 s.
    assert passes.loc[(0, "T2"), ["time", "path"]].tolist() == pytest.approx([T2 / 3, T2], 0.02)
    assert passes.loc[1, "survived"].to_dict() == {"S2": True, "T2": False, "S3": False}


def test_a_pass_with_a_stall_is_not_timed(tmp_path):
    run = planted_run(tmp_path, [Plan()])
    run.steps.loc[run.steps["progress"] > 100 * 8.3 / LENGTH, "time"] += 1
    timed = ah.section_passes(run)["section"].tolist()
    assert "T2" not in timed and {"S2", "T3"} <= set(timed)


def test_too_few_passes_are_not_ranked(tmp_path):
    with pytest.raises(ah.NoDataError, match=r"has 3 clean passes.*it takes 20"):
        time_loss_finding(planted_run(tmp_path, [Plan()] * 3))


def test_the_best_lap_takes_each_half_from_the_laps_that_were_quick_there(tmp_path):
    halves = [Plan(speed=between(low, low + 3, 2.0, 3.0)) for low in (6, 16)]
    run = planted_run(tmp_path, halves * 3)
    lap = ah.best_lap(run)
    assert lap["time"].sum() == pytest.approx(LENGTH / 3, abs=0.1)
    assert lap["joins"].all()
    assert "join into a lap of 7." in lap_words(run)
    assert "from a standing start; its fastest recent lap took 8.1" in lap_words(run)
    ax = ah.plot_best_lap(run)
    assert f"{lap['time'].sum():.2f} s" in ax.get_title("left")
    assert "two passes join" in legend(ax) and "rough join" not in legend(ax)


def test_passes_on_different_lines_are_not_joined(tmp_path):
    plans = [Plan(between(6, 9, 2.0, 3.0), 0.2), Plan(between(16, 20, 2.0, 3.0), -0.2)]
    run = planted_run(tmp_path, plans)
    assert set(ah.best_lap(run)["episode"]) == {0}
    assert "No passes that join up beat its fastest recent lap, 8.1" in lap_words(run)


def test_a_gain_of_under_a_step_is_not_claimed_and_a_start_costs_time(tmp_path):
    def speed(slow_from):  # Each lap loses 0.03 s in its own place, and 0.5 s at the start.
        start, dip = between(0, 0.3, 0.5, 3.0), between(slow_from, slow_from + 1, 0.92, 1)
        return lambda along: start(along) * dip(along)

    words = lap_words(planted_run(tmp_path, [Plan(speed(6)), Plan(speed(16))]))
    assert "No passes that join up beat" in words
    assert "or 8.1" in words and "lap takes 7.5" in words


def test_half_a_lap_makes_no_best_lap(tmp_path):
    with pytest.raises(ah.NoDataError, match="Only 4 of the lap's 9 pieces"):
        ah.best_lap(planted_run(tmp_path, [Plan(end=12)]))


def passes_with(spreads, path_follows_time=False, pace=1.0):
    """200 passes of each corner, taking 1 s and up to its spread more."""
    rng, names = np.random.default_rng(0), [f"T{n + 1}" for n in range(len(spreads))]
    passes = pd.DataFrame({"section": pd.Categorical(np.repeat(names, 200), names)})
    passes["episode"] = passes.index % 200
    passes["iteration"] = passes["episode"] // 20
    time = 1 + np.repeat(spreads, 200) * rng.random(len(passes))
    passes["time"] = time * np.where(passes["iteration"] < 5, 1, pace)
    passes["path"] = time if path_follows_time else 2.0
    passes["entry_offset"], passes["entry_speed"] = rng.normal(size=len(passes)), 3 - time
    return losses(pd.DataFrame({"section": names, "kind": "corner"}), passes)


def test_only_a_corner_that_clearly_loses_more_stands_out():
    table = passes_with([0.1, 0.1, 0.3, 0.1, 0.03])
    assert table["stands_out"].tolist() == [False, False, True, False, False]
    assert table["loss"][2] == pytest.approx(0.4 * 0.3, rel=0.25)  # From 10% to 50% of the spread.
    assert 0.5 * table["loss"][2] < table["low"][2] < table["loss"][2] < table["high"][2]
    assert table["entry_offset"].isna().all() and (table["entry_speed"] > 0).all()
    assert passes_with([0.1, 0.2])["stands_out"].tolist() == [False, True]  # An odds ratio of 2.
    assert not passes_with([0.1] * 5)["stands_out"].any()


def test_a_slower_checkpoint_is_no_corners_fault():
    assert passes_with([0.01] * 4, pace=1.5)["loss"].max() < 0.01


def test_a_shorter_path_explains_the_time_that_it_saves():
    table = passes_with([0.2], path_follows_time=True)
    assert table["from_path"][0] == pytest.approx(table["loss"][0], rel=0.2)
    assert table["from_speed"][0] == pytest.approx(0, abs=0.02)


def judged(*changes):
    """The finding for three corners and a straight, with these changes to the first ones."""
    usual = {"kind": "corner", "direction": "left", "first_waypoint": 1, "last_waypoint": 2}
    usual |= {"loss": 0.1, "stands_out": False, "from_path": 0.0, "from_speed": 0.1}
    usual |= {"entry_offset": np.nan, "entry_speed": np.nan}
    table = pd.DataFrame([usual | change for change in [*changes, {}, {}, {}, {}][:4]])
    table.loc[3, "kind"] = "straight"
    names = ["T1", "T2", "T3", "S1"]
    return judge_losses(table.assign(section=names, low=table.loss - 0.02, high=table.loss + 0.02))


WORST = {"loss": 0.3, "stands_out": True}


@pytest.mark.parametrize(
    ("habit", "words"),
    [
        ({"entry_offset": 0.1}, "enter it 10 cm tighter."),
        ({"entry_offset": -0.1}, "enter it 10 cm wider."),
        ({"entry_offset": 0.1, "direction": "right"}, "enter it 10 cm wider."),
        ({"entry_offset": -0.1, "direction": "right"}, "enter it 10 cm tighter."),
        ({"entry_offset": 0.1, "direction": ""}, "enter it 10 cm further left."),
        ({"entry_offset": -0.1, "direction": ""}, "enter it 10 cm further right."),
        ({"entry_speed": 0.2}, "enter it 0.20 m/s faster."),
        ({"entry_speed": -0.2}, "enter it 0.20 m/s slower."),
        ({"entry_speed": 0.01, "entry_offset": 0.01}, "carry more speed."),
        ({"from_path": 0.2}, "take a shorter line."),
    ],
)
def test_the_habit_of_the_fast_passes_points_the_right_way(habit, words):
    assert words in judged(WORST | habit).text


@pytest.mark.parametrize(
    ("changes", "verdict", "words"),
    [
        ([{}, WORST], "found", "T2 (waypoints 1-2) loses the most time for its length"),
        ([WORST, {"loss": 0.31}], "found", "T2 costs about as much."),
        ([WORST, {"loss": 0.29}, {"loss": 0.28}], "found", "T2 and T3 cost about as much"),
        ([WORST, {}, {}, {"loss": 0.5}], "found", "The longer S1 (waypoints 1-2) costs 0.50 s"),
        ([WORST, {"loss": 0.5}], "spread", "T2 (waypoints 1-2) leads with 0.50 s"),
        ([{"loss": 0.2}, {}, {"loss": 0.15}], "spread", "mostly by less speed"),
        ([{"from_path": 0.3, "from_speed": 0}] * 2, "spread", "mostly by a longer line"),
        ([{}, {}, {}, {"loss": 0.5}], "spread", "the straight S1 (waypoints 1-2) loses 0.50 s"),
        ([{}], "spread", "would save 0.4 s a lap"),
        ([{"loss": 0.02}] * 3, "even", "None costs over 0.05 s"),
    ],
)
def test_the_verdict_follows_the_table(changes, verdict, words):
    finding = judged(*changes)
    assert finding.verdict == verdict and words in finding.text
