import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.car.fit import fit_car
from analysis_helpers.topics.line.actions import propose_ranges
from analysis_helpers.topics.line.racing_line import describe_line
from analysis_helpers.topics.line.speed_profile import Limits, curvature
from tests.circuit import circuit, drive, write_run

RING = circuit(wobble=0, waypoints=360)  # A circle of radius 3 m.


def test_the_line_is_that_of_the_fitted_car_at_the_speed_of_its_fastest_action(demo):
    car = fit_car(demo)
    car.corner_speed(1)  # As a preview does. The car then keeps a table.
    limits = ah.racing_line(demo, braking=1.5).limits
    assert (limits.grip, limits.understeer, limits.braking) == (car.grip, car.understeer, 1.5)
    fastest = max(action.speed for action in demo.settings.space.actions)
    assert car.throttle_for(limits.top_speed) == pytest.approx(fastest)


def test_given_limits_replace_those_of_the_car(tmp_path):
    run = write_run(tmp_path, RING, [[drive(RING, 0, share=0.05)]])  # Too short to fit one to.
    given = {"grip": 3, "acceleration": 2, "braking": 1, "top_speed": 4, "turn_radius": 0.6}
    line = ah.racing_line(run, **given, margin=0.09)
    assert line.limits == Limits(**given)
    # The smallest circle has a radius of 2.7 m.
    assert line.lap_time == pytest.approx(2 * np.pi * np.sqrt(2.7 / 3), rel=0.003)
    # At the limit of its grip it needs full lock, where a slow car would need 6°.
    assert line.points["steering"].min() > 29
    assert "no clean, finished lap" in describe_line(run, line)


def test_the_steering_holds_the_line_in_the_cars_own_model():
    line = ah.racing_line(circuit(), top_speed=2.5)
    held = line.limits.curvature(line.points["steering"], line.points["speed"])
    assert held.to_numpy() == pytest.approx(curvature(line.points[["x", "y"]].to_numpy()), abs=0.01)


def test_the_gap_is_found_in_the_corner_where_time_was_lost(tmp_path):
    track = circuit()
    steady = write_run(tmp_path / "steady", track, [[drive(track, 0, speed=2)]])
    corner = ah.sections(steady).query("kind == 'corner' and length > 1.5").iloc[-1]

    def dawdling(metres):  # Over 1 m, which costs 1.5 s.
        return 0.5 if 0.2 < (metres + 0.37 - corner.start) % track.length < 1.2 else 2

    slow = write_run(tmp_path / "slow", track, [[drive(track, 0, speed=dawdling)]])
    line = ah.racing_line(track)
    before, after = (ah.ideal_gaps(run, line).set_index("section") for run in (steady, slow))
    lost = after["gap"] - before["gap"]
    assert lost.pop(corner.section) == pytest.approx(1.5, abs=0.2)
    assert lost.abs().max() < 0.07
    assert after["best"].sum() == pytest.approx(slow.episodes["time"][0], abs=0.001)
    assert after["ideal"].sum() == pytest.approx(line.lap_time, abs=0.002)
    assert after["standing_start"].sum() == 1
    one = ah.ideal_gaps(slow, line, sectors={"mine": (corner.first_waypoint, corner.last_waypoint)})
    assert one["gap"].item() == pytest.approx(after["gap"][corner.section], abs=0.15)
    total = slow.episodes["time"][0] - line.lap_time
    assert after["gap"].sum() == pytest.approx(total, abs=0.002)


@pytest.mark.parametrize(("clockwise", "sign"), [(False, 1), (True, -1)])
def test_left_is_positive_in_the_line_and_in_its_actions(clockwise, sign):
    line = ah.racing_line(circuit(0, clockwise, waypoints=360), top_speed=1)
    needed = float(line.limits.steering_for(1 / 2.71, 1))
    assert line.points["steering"].to_numpy() == pytest.approx(sign * needed, abs=0.2)
    actions = ah.propose_actions(line)
    assert actions["steering_angle"] @ actions["share"] == pytest.approx(sign * needed, abs=1)
    steering, most = propose_ranges(line)["steering_angle"], np.ceil(needed + 10)
    assert steering == ({"low": -most, "high": 10} if clockwise else {"low": -10, "high": most})
    assert propose_ranges(line)["speed"] == {"low": 0.9, "high": 1}
    assert line.points["time"][0] == 0 and line.points["time"].is_monotonic_increasing


def test_the_text_says_which_lap_is_slower_and_by_how_much(tmp_path):
    laps = [drive(RING, number, speed=speed, weave=0) for number, speed in enumerate([1, 2, 1.5])]
    run = write_run(tmp_path, RING, [laps])
    best = run.episodes["time"][1]
    quick, slow = (ah.racing_line(RING, top_speed=speed) for speed in (3, 1))
    assert quick.center_lap_time == pytest.approx(2 * np.pi, abs=0.02)
    assert quick.lap_time == pytest.approx(2 * np.pi * 2.71 / 3, abs=0.02)
    text = describe_line(run, quick)
    assert f"this line in {quick.lap_time:.2f} s" in text
    assert f"centre line in {quick.center_lap_time:.2f} s" in text
    assert f"episode 1, took {best:.2f} s from a standing start" in text
    assert text.endswith(f"which is {best - quick.lap_time:.2f} s more.")
    assert describe_line(run, slow).endswith("than these limits allow.")
    assert "rebuilt" not in text


@pytest.mark.parametrize("source", ["2021-export-with-leaderboard", "2022-drfc-1-worker"])
def test_no_real_lap_beats_the_ideal_one(samples, source):
    """benchmarks/racing_line.py tries every real run."""
    run = ah.load_run(samples / "deepracer" / source)
    assert ah.racing_line(run).lap_time < run.episodes.query("complete")["time"].min()
