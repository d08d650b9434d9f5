"""The decision owns up to what the settings and the findings plainly show."""

import json
from dataclasses import replace

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.advice.speeds import scaled
from tests.steady import Drive, steady_run
from tests.topics.training.test_trends import DOUBLING, FASTER, HALVING, SLOWER


def with_actions(run, angles, speed=2.0):
    space = angles
    if isinstance(angles, list):
        space = [{"steering_angle": angle, "speed": speed} for angle in angles]
    return replace(run, settings=replace(run.settings, action_space=space))


@pytest.fixture(scope="module")
def never_round(tmp_path_factory):
    """It steers 0° or 20° to the right, on a circuit whose sharp corners go left."""
    drives = [Drive(share=0.1, action=action) for action in (0, 1)]
    return steady_run(tmp_path_factory.mktemp("m"), drives, drives)


def test_a_car_that_cannot_turn_left_starts_again_with_both_ways(never_round, tmp_path):
    run = with_actions(never_round, [-20.0, 0.0])
    run.steps["throttle"] = 2.0
    step = ah.next_step(run)
    assert step.action == "restart" and "turns sharply left" in step.text
    ah.export_job(run, tmp_path)
    written = json.loads((tmp_path / "custom_files/model_metadata.json").read_text())
    assert [action["steering_angle"] for action in written["action_space"]] == [-20, 20]


def test_a_continuous_range_on_one_side_is_widened(never_round):
    space = {"steering_angle": {"low": -25, "high": 0}, "speed": {"low": 1, "high": 2}}
    (change,) = ah.next_step(with_actions(never_round, space)).changes
    assert change.values == {"steering_angle": {"low": -25, "high": 25}}


@pytest.mark.parametrize("angles", [[-20.0, 0.0, 20.0], [0.0, 20.0]])
def test_a_car_that_is_listed_or_seen_to_steer_both_ways_goes_on(never_round, angles):
    assert ah.next_step(with_actions(never_round, angles)).action == "continue"


@pytest.mark.parametrize(
    ("exits", "lap", "cost"),
    [(HALVING, SLOWER, "pace"), (DOUBLING / 16, FASTER, "safety"), (HALVING, 10.0, "")],
)
def test_learning_one_thing_names_what_it_costs(scored, exits, lap, cost):
    text = ah.next_step(scored(exits, lap, episodes=400)).text
    assert text.partition("at some cost in ")[2].partition(":")[0] == cost


@pytest.mark.parametrize(("slowest", "words"), [(1.0, "by 30%"), (0.6, "by up to 30%")])
def test_speeds_that_stop_at_the_limit_do_not_claim_the_whole_cut(never_round, slowest, words):
    space = {"steering_angle": {"low": -30, "high": 30}, "speed": {"low": slowest, "high": 2}}
    assert words in scaled(with_actions(never_round, space), 0.7, "").text
