import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.common.errors import PitwallError
from analysis_helpers.run import motion as module
from analysis_helpers.run.motion import dynamics, motion, position
from analysis_helpers.track.car import REAR_AXLE
from tests.track.driving import bean, circuit, drive, make_run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RING = circuit((2, 360))
TIME = np.arange(60) / 15


def circling(speed=2.0, gain=0.0, slip=0.0):
    """The rear axle goes left round a circle of 2 m, with the nose turned `slip` to its right."""
    course = (speed * TIME + gain * TIME**2 / 2) / 2
    heading = course - np.radians(slip)
    point = 2j - 2j * np.exp(1j * course) + REAR_AXLE * np.exp(1j * heading)
    degrees = np.degrees(np.angle(np.exp(1j * heading)))
    steps = drive(RING, 1, 60)
    return steps.assign(x=point.real, y=point.imag, heading=degrees, speed=speed + gain * TIME)


def test_a_steady_slide():
    table = dynamics(make_run(circling(slip=-12)))[1:]
    assert table["slip"].tolist() == pytest.approx([-12] * 59, abs=0.05)
    assert table["lateral_acceleration"].tolist() == pytest.approx([2] * 59, abs=0.01)
    assert (table["forward_acceleration"] == 0).all()


def test_speeding_up_with_grip():
    table = dynamics(make_run(circling(speed=1, gain=0.5)))
    assert table["slip"].abs().max() < 0.05
    assert table["forward_acceleration"][1:].tolist() == pytest.approx([0.5] * 59, abs=0.01)
    assert table["lateral_acceleration"][30] == pytest.approx(2**2 / 2, abs=0.01)


def test_stalls_and_resets_leave_no_spike():
    steps = circling()
    steps.loc[20:, "time"] += 1.5
    steps.loc[40:, "x"] += 0.5
    steps.loc[40:44, ["status", "speed"]] = "pause", 0.0
    table = dynamics(make_run(steps))
    assert table[40:45].isna().all(axis=None)
    assert table.dropna().to_numpy() == pytest.approx(np.tile([0, 2, 0], (54, 1)), abs=0.05)


def test_each_episode_is_measured_in_its_own_direction():
    run = make_run(drive(RING, 1), drive(RING.reversed(), 1), track=RING)
    table, steps = position(run), run.steps
    outward = np.hypot(steps["x"], steps["y"] - 2) - 2
    left = np.where(steps["episode"] == 0, -outward, outward)
    assert table["offset"].to_numpy() == pytest.approx(left, abs=0.002)
    assert table["distance"].to_numpy() == pytest.approx(steps["progress"] / 100 * RING.length)


@pytest.mark.parametrize("rows", [[0], [0, 1]])
def test_stale_rows_have_no_position(rows):
    steps = drive(RING, 2)
    steps.loc[rows, ["x", "y"]] = 2.0, 2.0
    table = position(make_run(steps, track=RING))
    assert np.flatnonzero(table["distance"].isna()).tolist() == rows


def test_some_episodes_equal_their_part_of_the_whole(monkeypatch):
    run = make_run(drive(bean(), 9), track=bean())
    some = motion(run, [7, 2])
    monkeypatch.setattr(module, "CHUNK", 200)
    whole = motion(run)
    assert whole.index.equals(run.steps.index) and (whole.dtypes == np.float32).all()
    pd.testing.assert_frame_equal(some, whole[run.steps["episode"].isin([2, 7])], atol=1e-4)
    assert motion(run, 2).equals(whole[run.steps["episode"] == 2])
    assert motion(run, []).empty
    with pytest.raises(PitwallError, match=r"No episode 9 .* 0-8"):
        motion(run, 9)


def test_without_a_track_or_steps():
    table = motion(make_run(circling()))
    assert table["distance"].isna().all() and table["slip"].notna().any()
    assert motion(make_run(circling()[:0])).shape == (0, 5)


def test_a_real_run_agrees_with_its_reward_function(samples):
    run = ah.load_run(samples / "deepracer" / "2022-drfc-1-worker")
    table = motion(run)[run.steps["status"] == "in_progress"]
    paid_most = run.steps["reward"][table.index] == 1
    assert (paid_most == (table["offset"].abs() <= 0.0762)).mean() > 0.998
    # At up to 2 m/s the tyres grip.
    assert table["slip"].abs().quantile(0.95) < 2
    assert table[["lateral_acceleration", "forward_acceleration"]].abs().max(axis=None) < 6
