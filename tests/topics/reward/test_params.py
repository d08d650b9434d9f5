"""Every key against a plain, slow version that follows the simulator's use of shapely."""

import ast
import bisect
import copy
import itertools
import math
import re

import numpy as np
import pytest
from shapely import LinearRing, LineString, Point

import analysis_helpers as ah
from analysis_helpers.topics.reward.params import Params, reward_params
from analysis_helpers.track.geometry import Track
from tests.circuit import ACTIONS, HEADER, circuit, drive, load, write_run


def received(run):
    """The params of each call, by row."""
    seen = []

    def spy(params):
        seen.append(params)
        return next(numbers)

    numbers = iter(range(len(run.steps)))
    calls = ah.replay_reward(run, spy).dropna()
    return {row: seen[int(call)] for row, call in calls.items()}


class Simulator:
    def __init__(self, table, backwards):
        center, inner, outer = np.hsplit(table[::-1] if backwards else table, 3)
        self.center, self.inner, self.outer = map(LineString, (center, inner, outer))
        self.backwards, self.clockwise = backwards, not LinearRing(center).is_ccw
        self.along = [self.center.project(Point(p)) for p in center[:-1]] + [self.center.length]

    def params(self, step):
        car = Point(step.x, step.y)
        along = self.center.project(car)
        nearest = self.center.interpolate(along)
        inner, outer = (
            side.interpolate(side.project(nearest)) for side in (self.inner, self.outer)
        )
        following = bisect.bisect_right(self.along, along + 1e-12)
        empty = (
            "location",
            "distance",
            "distance_from_center",
            "left_of_center",
            "heading",
            "speed",
        )
        return {
            "x": step.x, "y": step.y, "heading": step.heading, "steps": float(step.step),
            "progress": step.progress, "speed": step.throttle, "steering_angle": step.steering,
            "all_wheels_on_track": step.on_track,
            "distance_from_center": car.distance(nearest),
            "track_width": inner.distance(outer),
            "closest_waypoints": [following - 1, following],
            "is_left_of_center": (car.distance(inner) < car.distance(outer)) != self.clockwise,
            "waypoints": list(self.center.coords),
            "track_length": self.center.length,
            "projection_distance": along,
            "is_reversed": self.backwards,
            "is_offtrack": step.status == "off_track",
            "is_crashed": step.status == "crashed",
            "closest_objects": [0, 0], "object_in_camera": False,
            **{f"objects_{name}": [] for name in empty},
        }  # fmt: skip


def assert_same(given, expected):
    assert type(given) is dict
    assert given.keys() == expected.keys()
    for key, value in expected.items():
        assert type(given[key]) is type(value), key
        assert abs(given[key] - value) < 1e-9 if type(value) is float else given[key] == value, key
    assert {type(index) for index in given["closest_waypoints"]} == {int}
    assert [type(given["waypoints"][0]), type(given["waypoints"][0][0])] == [tuple, float]


def as_table(track):
    return np.hstack([track.center, track.inner, track.outer])


@pytest.mark.parametrize("clockwise", [False, True])
@pytest.mark.parametrize("directions", [[False], [True], [False, True]])
def test_every_key_in_either_direction(tmp_path, clockwise, directions):
    track = circuit(clockwise=clockwise)
    backwards = (directions * 2)[:2]
    episodes = [
        drive(track.reversed() if back else track, number, share=1 - number / 2)
        for number, back in enumerate(backwards)
    ]
    run = write_run(tmp_path, track, [episodes])
    simulators = [Simulator(as_table(track), back) for back in backwards]
    calls = received(run)
    assert len(calls) == len(run.steps) - 2
    for step in run.steps.loc[list(calls)].itertuples():
        assert_same(calls[step.Index], simulators[step.episode].params(step))


@pytest.mark.parametrize(
    ("source", "kind", "track", "backwards"),
    [
        ("2023-drfc-6-workers-reversed", "training", "2022_september_pro", True),
        ("2022-drfc-3-workers", "evaluation", "reinvent_base", False),
        ("2022-drfc-4-worker-logs", "training", "2022_reinvent_champ", False),
        ("2021-export-with-leaderboard", "leaderboard", "AmericasGeneratedInclStart", False),
        ("2026-on-aws-continuous.tar.gz", "training", "reInvent2019_wide_cw", False),
    ],
)
def test_every_key_on_real_runs(samples, source, kind, track, backwards):
    run = ah.load_runs(samples / "deepracer" / source, kind)[0]
    simulator = Simulator(np.load(samples / "tracks" / f"{track}.npy"), backwards)
    calls = received(run)
    assert list(calls) == run.steps.query("status not in ['prepare', 'pause']").index.tolist()
    for step in run.steps.loc[list(calls)[:: len(calls) // 300]].itertuples():
        clock = {"sim_time": step.time} if source.startswith("2026") else {}
        assert_same(calls[step.Index], simulator.params(step) | clock)


def test_a_reversed_run_agrees_with_the_params_that_its_function_printed(samples):
    source = samples / "deepracer" / "2023-drfc-6-workers-reversed"
    log = next(source.glob("logs/*robomaker.6.*")).read_text()
    pattern = (
        r"^closest_waypoints=(.*?\]), .*?=(\[.*?\]).*is_reversed= (.*)\nsteering_angle=(.*), "
        r"heading=(.*), dirPista.*distance_from_center=(.*), steps=(.*), progress=(.*)"
    )
    waypoints = ast.literal_eval(re.search(r"^waypoints= (.*)", log, re.MULTILINE)[1])
    # The untraced evaluation episodes print too, so take the last print before each trace line.
    parts = log.split("SIM_TRACE_LOG:")
    printed = [
        re.findall(pattern, before, re.MULTILINE)[-1:]
        for before, after in itertools.pairwise(parts)
        if ",prepare," not in after.partition("\n")[0]
    ]
    run = ah.load_run(source)
    calls = [params for row, params in received(run).items() if run.steps["worker"][row] == 5]
    both = [(given, found[0]) for given, found in zip(calls, printed, strict=False) if found]
    assert len(both) > 1000
    for given, texts in both:
        values = map(ast.literal_eval, texts)
        pair, (x, y, speed), backwards, steering, heading, distance, steps, progress = values
        assert given["waypoints"] == waypoints
        assert (given["closest_waypoints"], given["is_reversed"]) == (pair, backwards)
        assert (given["speed"], given["steering_angle"], given["steps"]) == (speed, steering, steps)
        # The last episodes are only in the log, which keeps four decimals.
        error = 1e-4 if given["x"] == round(given["x"], 4) else 1e-12
        rebuilt = [given[key] for key in ("x", "y", "heading", "progress", "distance_from_center")]
        assert rebuilt == pytest.approx([x, y, heading, progress, distance], abs=error)


def test_the_width_agrees_with_the_one_that_a_function_printed(samples):
    source = samples / "deepracer" / "2021-export-with-leaderboard"
    log = next(source.glob("logs/training/*robomaker.log")).read_text()
    width = float(re.search(r"track_width = (\S+)", log)[1])
    replayed = ah.replay_reward(ah.load_run(source), lambda params: params["track_width"])
    assert replayed[1] == pytest.approx(width, abs=1e-12)


def test_a_2019_log_agrees_with_the_params_that_its_function_printed(samples):
    source = samples / "deepracer" / "2019-cloudwatch-export"
    lines = [line.split()[1:] for path in source.iterdir() for line in path.read_text().split("\n")]
    printed = {
        (round(float(line[3]), 4), round(float(line[4]), 4), int(line[9])): line
        for line in lines
        if line[:1] == ["TRACE_STATUS"]
    }
    points = next(line[1:] for line in lines if line[:1] == ["TRACE_WAYPOINTS"])
    center = np.array(points, float).reshape(-1, 3)[:, 1:]
    sides = [LinearRing(center).offset_curve(side * 0.3) for side in (1, -1)]
    borders = [[s.interpolate(s.project(Point(p))).coords[0] for p in center] for s in sides]
    run = ah.load_run(source, track=Track("printed", center, *map(np.array, borders)))
    calls = received(run).values()
    assert len(calls) > 250
    for given in calls:
        line = printed[given["x"], given["y"], given["steps"]]
        assert type(given["steps"]) is int
        assert given["waypoints"] == [*map(tuple, center)]
        assert given["distance_from_center"] == pytest.approx(float(line[5]), abs=1e-4)
        assert given["heading"] == pytest.approx(float(line[7]), abs=0.003)
        assert [given["speed"], given["steering_angle"]] == [float(line[10]), float(line[11])]
        if given["distance_from_center"] > 0.01:  # The borders here are only estimates.
            assert given["is_left_of_center"] == (line[6] == "true")


def write_log(folder, episodes, pattern):
    lines = [f"SIM_TRACE_LOG:{pattern.format(*row)}\n" for rows in episodes for row in rows]
    (folder / "robomaker.log").write_text("".join(lines))


def test_a_log_gets_its_commands_back_from_the_action_space(tmp_path):
    track = circuit()
    pattern = "{},{:.0f},{:.4f},{:.4f},{:.4f},{:.2f},{:.2f},{},{},{},{},{:.4f},{},{:.2f},{},{},{}"
    write_log(tmp_path, [drive(track, 0)], pattern)
    commands = {(p["steering_angle"], p["speed"]) for p in received(load(tmp_path, track)).values()}
    assert commands == {tuple(action.values()) for action in ACTIONS}
    # The settings of some other model must not replace what was logged.
    run = load(tmp_path, track, [{"steering_angle": 0, "speed": 3}])
    assert {params["speed"] for params in received(run).values()} == {1.33, 2.0}


def test_in_2019_a_reversed_track_kept_its_order_and_off_track_steps_were_skipped(tmp_path):
    track = circuit()
    rows = drive(track.reversed(), 0, share=0.9, numbered=track)
    for row in rows:
        row[1], row[14], row[10] = row[1] - 1, row[14] + 1.56e9, not row[9]
        row[4:6] = map(math.radians, row[4:6])
    write_log(tmp_path, [rows], "{},{:.0f},{},{},{:.4f},{:.2f},{:.2f},{},{},{},{},{},{},{:.2f},{}")
    calls = received(load(tmp_path, track))
    assert list(calls) == list(range(len(rows) - 1))
    for row, given in calls.items():
        before, following = given["closest_waypoints"]
        assert given["is_reversed"]
        assert given["waypoints"] == [*map(tuple, track.center)]
        assert following == before - 1
        assert track.center[rows[row][12]].tolist() in track.center[[before, following]].tolist()


def test_sim_time_is_given_only_where_the_simulator_had_it(tmp_path):
    track = circuit()
    rows = drive(track, 0)
    old = write_run(tmp_path / "old", track, [[rows]])
    with pytest.raises(ah.NoDataError, match=r"sim_time.*version 6"):
        ah.replay_reward(old, lambda params: params["sim_time"])
    later = [[*row, 0, 1.77e9 + row[14]] for row in rows]
    header = f"{HEADER},obstacle_crash_counter,wall_clock"
    new = write_run(tmp_path / "new", track, [[later]], header=header)
    paid = ah.replay_reward(new, lambda params: params["sim_time"])
    assert paid[1:].tolist() == [row[14] for row in rows[1:]]


def test_what_a_function_does_to_its_params_is_gone_on_the_next_step(tmp_path):
    track = circuit()
    run = write_run(tmp_path, track, [[drive(track, 0)]])
    seen = []

    def vandal(params):
        seen.append(copy.deepcopy(params))
        for value in params.values():
            if isinstance(value, list):
                value.reverse()
                value.append(None)
        params.clear()
        return 1

    ah.replay_reward(run, vandal)
    assert seen == list(received(run).values())


@pytest.mark.parametrize(
    "use",
    [
        lambda params: len(params["objects_location"]),
        lambda params: 1 if params.get("objects_location", []) else 2,
        lambda params: np.array(params["objects_location"]).size,
        lambda params: params["objects_location"].index(0),
    ],
)
def test_obstacles_are_named_and_not_invented(tmp_path, use):
    track = circuit()
    run = write_run(tmp_path, track, [[drive(track, 0)]], race_type="OBJECT_AVOIDANCE")

    def careless(params):
        try:
            return use(params)
        except Exception:
            return 0

    with pytest.raises(ah.NoDataError, match=r"objects_location.*where the boxes"):
        ah.replay_reward(run, careless)
    assert ah.replay_reward(run, lambda params: [params["objects_speed"], 2][1]).max() == 2


def test_a_crash_shows_that_there_were_obstacles_unless_the_settings_say_otherwise(tmp_path):
    track = circuit()
    rows = drive(track, 0, share=0.5)
    rows[-1][15] = "crashed"
    unsaid = write_run(tmp_path / "unsaid", track, [[rows]])
    assert ah.replay_reward(unsaid, lambda params: params["is_crashed"]).tolist()[-2:] == [0, 1]
    with pytest.raises(ah.NoDataError, match="closest_objects"):
        ah.replay_reward(unsaid, lambda params: params["closest_objects"][0])
    trial = write_run(tmp_path / "trial", track, [[rows]], race_type="TIME_TRIAL")
    assert ah.replay_reward(trial, lambda params: params["closest_objects"] == [0, 0]).min() == 1


def test_without_a_track_only_the_trace_can_be_used(tmp_path):
    run = write_run(tmp_path, None, [[drive(circuit(), 0, share=0.02)]])
    assert run.track is None
    assert ah.replay_reward(run, lambda params: params["speed"])[1] == 2
    with pytest.raises(ah.NoDataError, match=r"track_width.*track="):
        ah.replay_reward(run, lambda params: 0.5 * params["track_width"])


def test_a_changed_step_is_measured_where_it_now_is(tmp_path):
    track = circuit()
    run = write_run(tmp_path, track, [[drive(track, 0)]])
    here, there = run.steps.iloc[10], run.steps.iloc[40]
    places = {name: [here[name], there[name]] for name in "xy"}
    same, moved = Params(run).each(np.array([10, 10]), **places, speed=9, sim_time=1)
    assert same == received(run)[10] | {"speed": 9.0}
    for key in "distance_from_center", "closest_waypoints", "track_width":
        assert moved[key] == received(run)[40][key]
    assert moved["steps"] == here["step"]


def test_the_params_of_one_step(tmp_path):
    track = circuit()
    run = write_run(tmp_path, track, [[drive(track, 0), drive(track, 1, speed=2)]])
    row = run.steps.query("episode == 1 and step == 7").index[0]
    assert reward_params(run, 1, 7) == received(run)[row]
    with pytest.raises(ah.PitwallError, match=r"not called on step 1 of episode 1.* steps 2-\d+"):
        reward_params(run, 1, 1)
    with pytest.raises(ah.PitwallError, match="No episode 5"):
        reward_params(run, 5, 7)
