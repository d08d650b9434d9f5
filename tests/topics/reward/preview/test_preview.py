"""A seeded part of benchmarks/preview.py, with less training, and the preview's contract."""

import itertools
import json
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.car.model import Car
from analysis_helpers.topics.reward import watchdog
from analysis_helpers.topics.reward.preview import payer
from analysis_helpers.topics.reward.preview.inputs import actions_for
from analysis_helpers.track.car import on_road, pose, wheels
from tests.circuit import circuit, drive, write_run

TRACK = circuit(wobble=0.15)
RANGES = {"steering_angle": {"low": -30, "high": 30}, "speed": {"low": 1.5, "high": 3}}
ONE_BATCH = 0.01


def on(params):
    return 1.0 if params["all_wheels_on_track"] else 1e-3


def speed_squared(params):
    return params["speed"] ** 2 * on(params)


@pytest.fixture(scope="module")
def sound():
    return ah.preview_reward(TRACK, speed_squared, RANGES, effort=0.11)


@pytest.fixture(scope="module")
def real_run(tmp_path_factory):
    """Too short to fit a car to."""
    return write_run(tmp_path_factory.mktemp("run"), TRACK, [[drive(TRACK, 0, share=0.2)]])


def with_parameters(run, **parameters):
    settings = replace(run.settings, parameters=parameters, race_type=parameters["RACE_TYPE"])
    return replace(run, settings=settings)


def test_a_sound_reward_gives_fast_laps_and_no_habit(sound):
    assert sound.habits == ()
    assert sound.completion_rate >= 0.9
    assert 0.8 * TRACK.length / 3 < sound.lap_time < TRACK.length / 2.4
    assert f"{sound.lap_time:.1f} s" in sound.text
    assert "no forecast" in sound.text


@pytest.mark.parametrize(
    ("habits", "reward"),
    [
        (("crawls",), lambda p: on(p) / p["speed"]),
        (("leaves", "never finishes"), lambda p: -1),
        (("weaves",), lambda p: speed_squared(p) * abs(p["steering_angle"])),
        (("crawls", "edge"), lambda p: min(p["distance_from_center"], 0.35) / p["speed"]),
    ],
)
def test_a_planted_habit_is_found(habits, reward):
    preview = ah.preview_reward(TRACK, reward, discount=0.98, effort=0.15)
    assert preview.habits == habits
    assert np.isnan(preview.lap_time) == ("never finishes" in habits)


def test_the_race_is_a_run_that_replays_to_its_own_rewards(sound):
    run, steps = sound.run, sound.run.steps
    assert run.label == "speed_squared, preview (simulated)"
    assert run.track is TRACK
    assert run.problems.empty
    assert steps["throttle"].between(1.5, 3).all()
    assert steps["steering"].nunique() > 100
    assert np.allclose(ah.replay_reward(run, speed_squared).fillna(0), steps["reward"])
    assert ah.findings(run).set_index("topic").loc["health", "verdict"] == "ok"


def test_episodes_follow_the_simulators_rules():
    run = ah.preview_reward(TRACK, speed_squared, effort=ONE_BATCH).run
    steps = run.steps
    on_it = on_road(TRACK, wheels(*pose(steps["x"], steps["y"], steps["heading"]))).sum(axis=0)
    assert (steps["status"] == "off_track").sum() > 20
    assert ((on_it == 4) == steps["on_track"]).mean() > 0.98
    assert ((on_it == 0) == (steps["status"] == "off_track")).mean() > 0.99
    distance = pd.Series(TRACK.project(steps["x"], steps["y"]).distance)
    moved = (distance.diff() + 1) % TRACK.length - 1
    gained = steps["progress"].diff() / 100 * TRACK.length
    # Inside a bend, the nearest point jumps, and the raster may place the jump a step apart.
    assert np.isclose(moved, gained, atol=0.02)[steps["step"] > 1].mean() > 0.95


def test_a_seed_fixes_the_result_and_progress_is_told():
    shares = []
    first, again, other = (
        ah.preview_reward(TRACK, on, seed=seed, effort=ONE_BATCH, progress=shares.append).run.steps
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)
    assert (shares[0], shares[-1]) == (0, 1)


def test_each_car_has_its_own_copy_of_a_function_that_keeps_state(tmp_path, capsys):
    (path := tmp_path / "stateful.py").write_text(
        "expected = 2\n"
        "def reward_function(params):\n"
        "    global expected\n"
        "    assert params['steps'] == expected\n"
        "    print('chatter')\n"
        "    expected = 2 if params['is_offtrack'] or params['progress'] == 100 else expected + 1\n"
        "    return expected\n"
    )
    run = ah.preview_reward(TRACK, path, effort=3 * ONE_BATCH).run
    assert run.model == "stateful"
    assert run.steps.query("step == 3")["reward"].eq(4).all()
    assert capsys.readouterr().out == ""


def test_a_run_lends_its_actions_and_boxes(real_run):
    boxes = {"RACE_TYPE": "OBJECT_AVOIDANCE", "OBJECT_POSITIONS": ["0.2,1", "0.5,-1", "0.8,1"]}
    run = with_parameters(real_run, **boxes)

    def reward(params):
        assert len(params["objects_location"]) == 3
        return on(params)

    actions = [(angle, 1.5) for angle in (-30, 0, 30)]
    blind = ah.preview_reward(run, reward, effort=ONE_BATCH)
    assert blind.run.settings.action_space == run.settings.action_space
    taught = ah.preview_reward(run, reward, actions, 0.97, effort=0.5)  # At 0.2, luck decides.
    assert np.allclose(taught.run.obstacles, run.obstacles, atol=0.02)
    assert taught.completion_rate >= 0.8


def test_a_run_lends_its_discount_and_penalties(real_run, sound):
    own = {"hyperparameters": {"discount_factor": 0.9}, "off_track_penalty": 3.0}
    run = replace(real_run, settings=replace(real_run.settings, **own))
    preview = ah.preview_reward(run, on, effort=ONE_BATCH)
    assert preview.run.settings.penalties == (3, 5)
    assert "discount 0.9," in preview.text and "discount 0.99," in sound.text


def test_what_no_log_places_is_drawn_or_left_out(real_run):
    at_random = {"NUMBER_OF_OBSTACLES": 4, "RANDOMIZE_OBSTACLE_LOCATIONS": True}
    run = with_parameters(real_run, RACE_TYPE="OBJECT_AVOIDANCE", **at_random)
    preview = ah.preview_reward(run, on, effort=ONE_BATCH)
    assert len(preview.run.obstacles) == 4
    assert f"into a box in {(preview.run.steps['status'] == 'crashed').sum()}." in preview.text
    assert "placed at random just once" in preview.text
    run = with_parameters(real_run, RACE_TYPE="HEAD_TO_BOT")
    assert "without the run's other cars" in ah.preview_reward(run, on, effort=ONE_BATCH).text
    with pytest.raises(ah.NoDataError, match="where the other cars were"):
        ah.preview_reward(run, lambda params: params["objects_distance"][0])


def test_an_open_track_is_driven_to_its_end(tmp_path):
    x = np.linspace(0, 6, 13)
    np.save(tmp_path / "strip.npy", np.column_stack([x, 0 * x, x, 0 * x + 0.4, x, 0 * x - 0.4]))
    car = Car(speed_ratio=1, acceleration=100, speed_lag=1e-3)
    preview = ah.preview_reward(tmp_path / "strip.npy", on, [(0, 2)], car=car, effort=ONE_BATCH)
    assert preview.habits == ()
    # The car's nose starts 0.14 m on, and it stands for two steps.
    assert preview.lap_time == pytest.approx((6 - 0.14) / 2 + 2 / 15, abs=0.1)


def late_typo(params):
    if params["steps"] > 10:
        return bonus  # noqa: F821
    return 1.0


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (late_typo, r"NameError.*line \d+ of test_preview.py: return bonus"),
        (lambda params: None, "returned None"),
        (lambda params: float("nan"), "returned NaN"),
        (lambda params: float("inf"), "beyond ±100,000"),
    ],
)
def test_a_failing_function_is_named(reward, message):
    with pytest.raises(ah.PitwallError, match=message):
        ah.preview_reward(TRACK, reward)


@pytest.mark.parametrize(
    "source",
    [
        "def reward_function(params):\n    while True: pass",
        "import time\nwhile True: time.sleep(0.01)",
    ],
)
def test_a_function_that_hangs_is_stopped(tmp_path, monkeypatch, source):
    monkeypatch.setattr(watchdog, "PATIENCE", 0.3)
    (path := tmp_path / "stuck.py").write_text(source)
    before = set(threading.enumerate())
    with pytest.raises(ah.PitwallError, match=r"hangs.*line 2 of stuck\.py: while True"):
        ah.preview_reward(TRACK, path)
    for thread in set(threading.enumerate()) - before:
        if thread.name != "tqdm_monitor":  # The first progress bar starts it, for good.
            thread.join(60)
            assert not thread.is_alive()


def test_a_slow_function_is_stopped_by_the_user_or_with_a_message(monkeypatch):
    def slow(params):
        time.sleep(0.03)
        return 1

    def stop_at_third(share):
        if next(told) == 3:
            raise KeyboardInterrupt

    told = itertools.count(1)
    with pytest.raises(KeyboardInterrupt):
        ah.preview_reward(TRACK, slow, progress=stop_at_third)
    monkeypatch.setattr(payer, "PATIENCE", 0.1)
    with pytest.raises(ah.PitwallError, match="too slow to preview"):
        ah.preview_reward(TRACK, slow)


def test_actions_may_be_given_in_any_usual_form(tmp_path):
    listed = [{"steering_angle": -10.0, "speed": 1.0}, {"steering_angle": 20.0, "speed": 2.5}]
    metadata = {"action_space": [one | {"index": 0} for one in listed]}
    (path := tmp_path / "model_metadata.json").write_text(json.dumps(metadata), "utf-16")
    frame = pd.DataFrame({"throttle": [1, 2.5], "steering": [-10, 20]})
    for given in listed, metadata, path, str(path), [(-10, 1), (20, 2.5)], frame:
        assert actions_for(None, given) == listed
    assert actions_for(None, {"action_space": RANGES}) == RANGES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"run_or_track": "no_such_track"}, "No track 'no_such_track'"),
        ({"run_or_track": 3}, "Give a run"),
        ({"reward": 3}, "Give a reward function"),
        ({"actions": []}, "1 to 200"),
        ({"actions": [(0, 1, 2)]}, "as actions"),
        ({"actions": [(0, -1)]}, "not negative"),
        ({"actions": 12}, "as actions"),
        ({"actions": "absent.json"}, "absent.json"),
        ({"actions": RANGES | {"speed": {"low": 3, "high": 1}}}, "low is above"),
        ({"discount": 2}, "at most 1"),
        ({"seed": -1}, "seed"),
        ({"effort": 0}, "effort"),
    ],
)
def test_bad_input_gets_a_message(arguments, message):
    with pytest.raises(ah.PitwallError, match=message):
        ah.preview_reward(**{"run_or_track": TRACK, "reward": on} | arguments)
