import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.advice.changes import for_pace
from analysis_helpers.topics.finding import ask
from analysis_helpers.topics.steering.finding import steering_finding
from analysis_helpers.topics.steering.passes import REGULAR, straight_passes
from analysis_helpers.topics.steering.plots import plot_steering
from analysis_helpers.topics.steering.weaving import steering_table
from benchmarks.steering import Driver, write_driver
from tests.boxes import with_settings
from tests.planted import Plan, between, planted_run

SMALL = Driver(speed=2, iterations=3, episodes_per_iteration=8)
S2 = 5.4, 7.5  # Metres along the lap, from just before the straight to its end.


def finding(run):
    return ask({"steering": steering_finding}, run).iloc[0]


def driven(folder, **fields):
    return ah.load_run(write_driver(replace(SMALL, **fields), folder), cache=False)


def passes_with(steering):
    """Each row of `steering` as a pass."""
    count, size = steering.shape
    along = np.tile(np.arange(size), count)
    columns = {"pass": np.arange(count).repeat(size), "steering": steering.ravel(), "x": along}
    same = {"y": 0.0, "time": along, "section": "S1", "episode": 0, "iteration": 0}
    return straight_passes(pd.DataFrame(columns | same))


@pytest.mark.parametrize("size", [8, 40])
def test_noise_has_no_regular_part_however_short_the_passes(size):
    noise = np.random.default_rng(0).normal(0, 20, (80_000 // size, size))
    variances = passes_with(noise)[["swing", *REGULAR]].mean() / size
    assert variances.tolist() == pytest.approx([400, 0, 0, 0], abs=8)


def test_a_steady_turn_and_one_change_of_side_are_no_swing():
    passes = passes_with(np.array([np.full(10, 15.0), np.linspace(-20, 20, 10)]))
    assert passes["swing"].tolist() == pytest.approx([0, 0], abs=1e-9)
    assert passes["flips"].tolist() == [0, 1]


@pytest.fixture(scope="module")
def zigzag(tmp_path_factory):
    """On S2 alone, a sine 4 cm high and 70 cm long at 1 m/s, and steering of 25° at its peaks."""

    def wave(along):
        return between(*S2, 1, 0)(along) * np.sin(2 * np.pi * along / 0.7)

    plan = Plan(speed=1.0, offset=lambda at: 0.04 * wave(at), steering=lambda at: -25 * wave(at))
    return replace(planted_run(tmp_path_factory.mktemp("zigzag"), [plan] * 3), kind="evaluation")


def test_size_place_and_cost_match_a_hand_calculation(zigzag):
    table = steering_table(zigzag).set_index("section")
    assert table["weave"]["S2"] == pytest.approx(25 / np.sqrt(2), rel=0.05)
    assert (table["weave"].drop("S2") == 0).all()
    longer = (2 * np.pi * 0.04 / 0.7) ** 2 / 4  # A shallow sine's length over its chord's, less 1.
    assert table["extra_path"]["S2"] == pytest.approx(longer * table["length"]["S2"], rel=0.15)
    assert table["extra_time"]["S2"] == pytest.approx(table["extra_path"]["S2"], rel=0.05)


def test_weaving_on_one_straight_is_found(zigzag):
    assert finding(zigzag)["text"].startswith("It weaves on S2 (waypoints")


def test_steering_round_a_box_or_a_bot_is_not_weaving(zigzag):
    boxed = with_settings(zigzag, OBJECT_POSITIONS=[f"{6.9 / zigzag.track.length},1"])
    assert finding(boxed)["verdict"] == "none"
    among_bots = finding(with_settings(zigzag, RACE_TYPE="HEAD_TO_BOT"))
    assert among_bots["text"] == "Weaving cannot be told from steering round other cars."


@pytest.mark.parametrize("period", [2, 4, 6, 16])
def test_weaving_of_any_period_is_found_through_exploration(tmp_path, period):
    found = finding(driven(tmp_path, weave=(22, 22), period=period, noise=10, angles=5))
    assert found["verdict"] == "found"
    assert "the exploring episodes of iterations 0-2" in found["text"]


@pytest.mark.parametrize(("noise", "verdict"), [(5, "none"), (18, "unclear")])
def test_exploration_is_not_weaving(tmp_path, noise, verdict):
    assert finding(driven(tmp_path, noise=noise, angles=5))["verdict"] == verdict


def test_an_evaluation_is_preferred_but_a_part_of_a_run_stands_alone(tmp_path):
    run = driven(tmp_path, weave=(30, 0), noise=5, evaluation_laps=3)
    found, early = finding(run), finding(run.select(iteration=0))
    assert (found["verdict"], early["verdict"]) == ("none", "found")
    assert "In 3 evaluation laps," in found["text"]
    assert "is falling" in found["text"]
    assert "exploring episodes of iteration 0" in early["text"]


def test_a_source_that_has_gone_leaves_the_training_to_judge_by(tmp_path):
    run = driven(tmp_path / "model", evaluation_laps=3)
    assert run.track is not None
    shutil.rmtree(tmp_path / "model")
    assert "exploring episodes" in finding(run)["text"]


def test_the_chart_shows_the_findings_figures(tmp_path):
    run = driven(tmp_path, weave=(10, 28), evaluation_laps=3)
    passes, each, trend = plot_steering(run).axes
    text = finding(run)["text"]
    assert f"on {passes.get_title('left').split()[-1]} (" in text
    assert [bar.get_height() for bar in each.patches] == steering_table(run)["weave"].tolist()
    assert "is rising" in text
    assert f"and {trend.patches[-1].get_height():.1f}° in iteration 2" in text


@pytest.mark.parametrize(
    ("source", "verdict", "used"),
    [
        ("deepracer/2022-console", "found", "12 evaluation laps of checkpoint 27"),
        ("deepracer/2026-on-aws-spain.tar.gz", "none", "3 evaluation laps of checkpoint 27"),
        ("deepracer/2026-on-aws-continuous.tar.gz", "unclear", "exploring episodes"),
    ],
)
def test_real_runs(samples, source, verdict, used):
    found = finding(ah.load_run(samples / source))
    assert found["verdict"] == verdict
    assert used in found["text"]


@pytest.mark.parametrize(("degrees", "cured"), [(20, False), (30, True)])
def test_a_weave_is_offered_a_cure_if_it_costs_time(tmp_path, degrees, cured):
    run = driven(tmp_path, weave=(degrees, degrees), period=12 if cured else 6, evaluation_laps=3)
    assert finding(run)["verdict"] == "found"
    assert (steering_table(run)["extra_time"].sum() >= 0.1) == cured
    changes = for_pace(run, reliable=False)
    assert [change.name for change in changes] == ["a reward for smooth steering"] * cured
    assert all("S1 (from waypoint" in change.text for change in changes)
