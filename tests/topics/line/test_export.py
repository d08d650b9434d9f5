import ast
import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.run.settings import Settings
from analysis_helpers.topics.line.actions import model_metadata
from analysis_helpers.topics.line.export import reward_source
from tests.circuit import circuit, drive, write_run


@pytest.fixture(scope="module")
def line():
    return ah.racing_line(circuit(), grip=3)


@pytest.mark.parametrize("count", [3, 4, 12, 30, 100])
@pytest.mark.parametrize("wobble", [0, 0.25])
def test_actions_are_distinct_legal_within_grip_and_steer_both_ways(count, wobble):
    line = ah.racing_line(circuit(wobble), grip=3)
    actions = ah.propose_actions(line, count)
    steering, speed = actions["steering_angle"], actions["speed"]
    assert len(actions[["steering_angle", "speed"]].drop_duplicates()) == len(actions) == count
    assert (steering.min(), steering.max()) == (-30, 30)
    assert speed.between(0.1, 4).all()
    radius = 0.5 * np.tan(np.radians(30)) / np.tan(np.radians(steering.abs()))
    assert (speed**2 / radius).max() <= 3
    assert actions["share"].sum() == pytest.approx(1)


def test_actions_follow_the_seed_and_the_line(line):
    first, again, other = (ah.propose_actions(line, 12, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    mean_speed = np.hypot(*np.diff(line.points[["x", "y"]], axis=0).T).sum() / line.lap_time
    assert first["speed"] @ first["share"] == pytest.approx(mean_speed, rel=0.08)


@pytest.mark.parametrize("count", [0, 2, 101, 4.5, "12"])
def test_an_impossible_count_is_refused(line, count):
    with pytest.raises(ah.PitwallError, match="3 to 100 actions"):
        ah.propose_actions(line, count)


def test_metadata_keeps_the_sensors_and_gives_sac_only_ranges(line):
    line = replace(line, settings=Settings(sensors=["STEREO_CAMERAS"], algorithm="sac"))
    discrete, continuous = model_metadata(line, 5), model_metadata(line, None)
    assert discrete["sensor"] == continuous["sensor"] == ["STEREO_CAMERAS"]
    assert [m["training_algorithm"] for m in (discrete, continuous)] == ["clipped_ppo", "sac"]
    assert [action["index"] for action in discrete["action_space"]] == [0, 1, 2, 3, 4]
    for key, column in (("steering_angle", "steering"), ("speed", "speed")):
        span = continuous["action_space"][key]
        assert line.points[column].between(span["low"], span["high"]).all()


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


def test_the_reward_needs_only_an_old_standard_library_whatever_the_track_is_called(line):
    name = "'''\"\"\"\nimport numpy # é {{ 1 }}"
    source = reward_source(replace(line, track=replace(line.track, name=name)))
    tree = ast.parse(source, feature_version=(3, 6))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {alias.name for node in imports for alias in node.names} <= sys.stdlib_module_names
    module = {}
    exec(source, module)
    assert module["TRACK"] == name


@pytest.mark.parametrize("backwards", [False, True])
def test_the_reward_pays_more_for_speed_and_for_the_line(tmp_path, backwards):
    ring = circuit(wobble=0)
    reward = ah.export_line(ah.racing_line(ring, margin=0.35), tmp_path / "files")[-1]
    driven = ring.reversed() if backwards else ring
    styles = [(1, 0), (2, 0.35), (2, 0), (3, 0)]
    laps = [drive(driven, e, speed=speed, weave=weave) for e, (speed, weave) in enumerate(styles)]
    run = write_run(tmp_path / "run", ring, [laps])
    assert ah.replay_reward(run, reward).groupby(run.steps["episode"]).sum().is_monotonic_increasing


@pytest.mark.parametrize(
    "source",
    ["2021-export-with-leaderboard", "2022-console", "2022-drfc-1-worker", "2022-drfc-3-workers"],
)
def test_the_reward_passes_the_checks_and_prefers_the_faster_real_laps(samples, tmp_path, source):
    run = ah.load_run(samples / "deepracer" / source)
    reward = ah.export_line(ah.racing_line(run), tmp_path)[-1]
    assert set(ah.check_reward(run, reward)["result"]) == {"pass"}
    laps = run.episodes[run.episodes["complete"]].set_index("episode")
    earned = ah.replay_reward(run, reward).groupby(run.steps["episode"]).sum()[laps.index]
    assert earned.corr(laps["time"], method="spearman") < -0.7
