import ast
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analysis_helpers as ah
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.run.platform_limits import beyond_limits
from analysis_helpers.run.settings import Settings
from analysis_helpers.topics.line.export import describe_export, model_metadata, reward_source
from analysis_helpers.topics.reward.acceptance import text_faults
from analysis_helpers.topics.reward.params import Params, called
from benchmarks.racing_line import measure_export
from tests.circuit import circuit, drive, write_run


@pytest.fixture(scope="module")
def line():
    return ah.racing_line(circuit(), grip=3)


@pytest.fixture(scope="module")
def lap(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("lap"), circuit(), [[drive(circuit(), 0)]])


@pytest.fixture(scope="module")
def child_of(line, lap):
    """The line, as if its run had these settings."""
    return lambda **settings: replace(line, run=replace(lap, settings=Settings(**settings)))


def listed(pairs):
    return [{"steering_angle": steering, "speed": speed} for steering, speed in pairs]


@pytest.mark.parametrize("count", [3, 4, 12, 30])
@pytest.mark.parametrize("wobble", [0, 0.25])
def test_new_actions_are_distinct_and_legal_and_steer_both_ways(count, wobble):
    line = ah.racing_line(circuit(wobble), grip=3)
    actions = ah.propose_actions(line, count)
    steering, speed = actions["steering_angle"], actions["speed"]
    assert len(actions[["steering_angle", "speed"]].drop_duplicates()) == len(actions) == count
    assert (steering.min(), steering.max()) == (-30, 30)
    assert speed.between(0.1, 4).all()
    assert actions["share"].sum() == pytest.approx(1)


@given(st.lists(st.tuples(st.floats(-30, 30), st.floats(0.1, 4)), min_size=2, max_size=30))
def test_each_of_a_parents_actions_keeps_its_index_and_moves_little(child_of, pairs):
    child = child_of(action_space=listed(pairs))
    space = model_metadata(child)["action_space"]
    assert [action["index"] for action in space] == list(range(len(pairs)))
    for action, (steering, speed) in zip(space, pairs, strict=True):
        assert abs(action["steering_angle"] - steering) <= 10 + 1e-6
        assert abs(action["speed"] / speed - 1) <= 0.2 + 1e-6
    assert not beyond_limits(ActionSpace.from_metadata(space), {})


def test_a_parents_actions_move_towards_the_line_but_for_its_slow_sharp_turns(child_of):
    pairs = [(30, 1), (0, 2), (-30, 1), (15, 1.6), (-15, 1.6)]
    child = child_of(action_space=listed(pairs))
    actions = ah.propose_actions(child)
    assert actions.equals(ah.propose_actions(child, 5))  # The same count is a clone's too.
    assert actions.loc[[0, 2], ["steering_angle", "speed"]].to_numpy().tolist() == [
        [30, 1],
        [-30, 1],
    ]
    assert (actions["speed"][[1, 3, 4]] > [2, 1.6, 1.6]).all()
    assert "so you can clone it" in describe_export(child)
    assert "not for a clone: this model's is 5 discrete" in describe_export(child, 6)


@pytest.mark.parametrize(
    ("speed", "expected"), [((1, 2), (1.2, 2.4)), ((0.1, 0.3), (0.5, 0.6)), ((3.5, 6), (2.8, 4))]
)
def test_a_continuous_parent_stays_continuous_and_within_the_limits(child_of, speed, expected):
    ranges = {
        "steering_angle": {"low": -15, "high": 25},
        "speed": dict(zip(("low", "high"), speed, strict=True)),
    }
    space = model_metadata(child_of(action_space=ranges))["action_space"]
    assert space["steering_angle"] == {"low": -25, "high": 30}
    assert tuple(space["speed"].values()) == expected


def test_a_parent_with_no_metadata_is_known_by_its_steps(child_of):
    actions = ah.propose_actions(child_of())
    assert actions["parent_steering"].tolist() == [12.35, -30]


def test_actions_follow_the_seed_and_the_line(line):
    first, again, other = (ah.propose_actions(line, 12, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    mean_speed = np.hypot(*np.diff(line.points[["x", "y"]], axis=0).T).sum() / line.lap_time
    assert first["speed"] @ first["share"] == pytest.approx(mean_speed, rel=0.08)


@pytest.mark.parametrize("count", [0, 2, 31, 4.5, "12"])
def test_an_impossible_count_is_refused(line, count):
    with pytest.raises(ah.PitwallError, match="3 to 30 actions"):
        ah.propose_actions(line, count)


def test_metadata_keeps_all_but_the_actions(child_of):
    own = {"sensor": ["LIDAR"], "lidar_config": {"num_sectors": 8}, "version": "6"}
    assert model_metadata(child_of(model_metadata=own)).items() >= own.items()


def test_metadata_keeps_the_sensors_and_gives_sac_only_ranges(child_of):
    line = child_of(sensors=["STEREO_CAMERAS"], algorithm="sac")
    discrete, continuous = model_metadata(line, 5), model_metadata(line, None)
    assert discrete["sensor"] == continuous["sensor"] == ["STEREO_CAMERAS"]
    assert [m["training_algorithm"] for m in (discrete, continuous)] == ["clipped_ppo", "sac"]
    assert [action["index"] for action in discrete["action_space"]] == [0, 1, 2, 3, 4]


def test_new_ranges_cover_the_line(line):
    steering, speed = model_metadata(line, None)["action_space"].values()
    assert line.points["steering"].between(steering["low"], steering["high"]).all()
    assert line.limits.throttle_for(line.points["speed"]).between(speed["low"], speed["high"]).all()


@pytest.mark.parametrize("actions", [7, None])
def test_the_files_read_back(line, tmp_path, actions):
    folder = tmp_path / "model"
    ah.export_line(line, folder, actions=actions)
    written = json.loads((folder / "model_metadata.json").read_text())
    assert written["action_space_type"] == ("discrete" if actions else "continuous")
    assert pd.read_csv(folder / "racing_line.csv").to_numpy() == pytest.approx(
        line.points.to_numpy(), abs=1e-4
    )


def test_nothing_is_overwritten_unasked(line, tmp_path):
    mine = tmp_path / "reward_function.py"
    mine.write_text("mine")
    with pytest.raises(ah.PitwallError, match=r"already has reward_function\.py"):
        ah.export_line(line, tmp_path)
    assert list(tmp_path.iterdir()) == [mine]
    assert mine.read_text() == "mine"
    assert sorted(ah.export_line(line, tmp_path, overwrite=True)) == sorted(tmp_path.iterdir())
    with pytest.raises(ah.PitwallError, match=r"reward_function\.py"):
        ah.export_line(line, mine)


def test_the_reward_keeps_the_rules_of_deepracer_on_aws_whatever_the_track_is_called(line):
    name = "'''\"\"\"\nimport os # é {{ 1 }} download"
    source = reward_source(replace(line, track=replace(line.track, name=name)))
    ast.parse(source, feature_version=(3, 6))
    assert text_faults(source) == []
    exec(source, module := {})
    assert module["TRACK"].lower() == name


def test_an_address_is_no_folder(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ah.PitwallError, match="Cannot write to s3://b/x"):
        ah.export_line(line, "s3://b/x")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("line_backwards", [False, True])
def test_the_direction_comes_from_the_waypoints_as_the_platforms_set_is_reversed_differently(
    tmp_path, line_backwards
):
    track = circuit().reversed()
    run = write_run(tmp_path, circuit(), [[drive(track, 0)]])
    source = reward_source(ah.racing_line(track if line_backwards else circuit(), top_speed=1.5))
    for is_reversed in (True, False):
        exec(source, module := {})
        steps = Params(run).each(np.flatnonzero(called(run)))
        paid = [module["reward_function"](step | {"is_reversed": is_reversed}) for step in steps]
        assert np.median(paid) > 3


@pytest.mark.parametrize("backwards", [False, True])
def test_the_reward_pays_more_for_speed_and_for_the_line(tmp_path, backwards):
    ring = circuit(wobble=0)
    reward = ah.export_line(ah.racing_line(ring, margin=0.35), tmp_path / "files")[-1]
    driven = ring.reversed() if backwards else ring
    styles = [(1, 0), (2, 0.35), (2, 0), (3, 0)]
    laps = [drive(driven, e, speed=speed, weave=weave) for e, (speed, weave) in enumerate(styles)]
    run = write_run(tmp_path / "run", ring, [laps])
    assert ah.replay_reward(run, reward).groupby(run.steps["episode"]).sum().is_monotonic_increasing


@pytest.mark.parametrize("source", ["2021-export-with-leaderboard", "2022-drfc-1-worker"])
def test_the_reward_passes_the_checks_and_prefers_the_faster_real_laps(samples, tmp_path, source):
    run = ah.load_run(samples / "deepracer" / source)
    reward = ah.export_line(ah.racing_line(run), tmp_path)[-1]
    assert set(ah.check_reward(run, reward)["result"]) == {"pass"}
    laps = run.episodes[run.episodes["complete"]].set_index("episode")
    earned = ah.replay_reward(run, reward).groupby(run.steps["episode"]).sum()[laps.index]
    assert earned.corr(laps["time"], method="spearman") < -0.7


def test_the_default_export_finishes_its_previewed_laps_and_beats_the_centre_line(samples):
    """A quick part of benchmarks/racing_line.py."""
    found = measure_export(ah.load_run(samples / "deepracer/2022-drfc-1-worker"), effort=0.2)
    assert found["export_finished"] >= 0.9
    assert found["ideal_s"] < found["export_s"] < found["centre_s"]
    assert found["accepted"] and not found["failed"]
