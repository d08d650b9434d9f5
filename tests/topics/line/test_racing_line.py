import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.line.actions import propose_ranges
from analysis_helpers.topics.line.car_limits import measure_limits
from analysis_helpers.topics.line.racing_line import describe_line
from analysis_helpers.topics.line.speed_profile import Limits
from tests.circuit import circuit, drive, write_run

RING = circuit(wobble=0, waypoints=360)  # A circle of radius 3 m.


def surging(metres):
    """Up from 1 to 3 m/s at 2 m/s² over 2 m, and down again at 1 m/s² over 4 m."""
    metres %= 6
    return np.sqrt(min(1 + 4 * metres, 9 - 2 * (metres - 2)))


def test_limits_are_those_planted(tmp_path):
    laps = [drive(RING, number, speed=surging, weave=0) for number in range(3)]
    limits = measure_limits(write_run(tmp_path, RING, [laps]))
    assert limits.acceleration == pytest.approx(2, rel=0.1)
    assert limits.braking == pytest.approx(1, rel=0.1)
    assert limits.top_speed == pytest.approx(3, rel=0.07)
    assert limits.grip == pytest.approx(3**2 / 3, rel=0.12)


def test_the_last_second_before_an_exit_is_not_measured(tmp_path):
    def bolting(metres):
        return 1.5 if metres < 7.5 else 4

    episodes = [drive(RING, number, speed=bolting, share=0.5, weave=0) for number in range(3)]
    limits = measure_limits(write_run(tmp_path, RING, [episodes]))
    assert (limits.top_speed, limits.grip) == pytest.approx((1.5, 1.5**2 / 3), abs=0.02)


def test_given_limits_replace_measured_ones(tmp_path):
    run = write_run(tmp_path, RING, [[drive(RING, 0, share=0.05)]])
    with pytest.raises(ah.NoDataError, match="too few to measure"):
        ah.racing_line(run, grip=3)
    given = {"grip": 3, "acceleration": 2, "braking": 1, "top_speed": 4, "turn_radius": 0.6}
    line = ah.racing_line(run, **given, margin=0.09)
    assert line.limits == Limits(**given)
    # The smallest circle has a radius of 2.7 m.
    assert line.lap_time == pytest.approx(2 * np.pi * np.sqrt(2.7 / 3), rel=0.003)
    assert line.points["steering"].mean() == pytest.approx(7.31, abs=0.03)
    assert "no clean, finished lap" in describe_line(run, line)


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
    assert after["best"].sum() == pytest.approx(slow.episodes["time"][0])
    assert after["ideal"].sum() == pytest.approx(line.lap_time, abs=0.002)
    assert after["standing_start"].sum() == 1
    total = slow.episodes["time"][0] - line.lap_time
    assert after["gap"].sum() == pytest.approx(total, abs=0.002)


@pytest.mark.parametrize(("clockwise", "sign"), [(False, 1), (True, -1)])
def test_left_is_positive_in_the_line_and_in_its_actions(clockwise, sign):
    line = ah.racing_line(circuit(0, clockwise, waypoints=360), grip=1.5, top_speed=2)
    assert (np.sign(line.points["steering"]) == sign).all()
    actions = ah.propose_actions(line)
    assert actions["steering_angle"] @ actions["share"] == pytest.approx(sign * 6.1, abs=1)
    # 6.1° for the turn, and 10° to correct either way.
    steering = propose_ranges(line)["steering_angle"]
    assert steering == ({"low": -17, "high": 10} if clockwise else {"low": -10, "high": 17})
    assert propose_ranges(line)["speed"] == {"low": 1.9, "high": 2}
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


def test_the_turn_radius_is_scaled_to_full_lock(tmp_path):
    laps = [drive(RING, number, weave=0) for number in range(2)]
    for row in laps[0] + laps[1]:
        row[5] = -6.6  # The logged steering, on a circle of 3 m: tan(6.6°) / tan(30°) is 0.2.
    assert measure_limits(write_run(tmp_path, RING, [laps])).turn_radius == pytest.approx(
        0.6, abs=0.02
    )


def test_no_real_lap_beats_the_ideal_one(samples):
    compared = 0
    for source in sorted((samples / "deepracer").iterdir()):
        for run in ah.load_runs(source):
            laps = run.episodes[run.episodes["complete"]]
            if len(laps) and run.track is not None and not run.track.partial:
                assert ah.racing_line(run).lap_time < laps["time"].min(), run
                compared += 1
    assert compared >= 30
