from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analysis_helpers as ah
from analysis_helpers.topics.car.model import Car, at_rest

CAR = Car(grip=3, acceleration=2, speed_ratio=1, drift=1e-9)


def held(steering, throttle, steps, car=CAR):
    """The states of one car that is given the same command from a standstill."""
    states = [at_rest(np.zeros(1, complex), np.zeros(1))]
    for _ in range(steps):
        states.append(car.advance(states[-1], np.array([steering]), np.array([throttle]), 1 / 15))
    return states


def straight_past(speed=1.5, heading=90.0):
    along = np.arange(7) * speed / 15 * np.exp(1j * np.radians(heading))
    commands = {"heading": heading, "steering": 0.0, "throttle": speed}
    return pd.DataFrame({"x": 2 + along.real, "y": along.imag, **commands})


def test_a_command_waits_a_step_and_acceleration_is_limited():
    speeds = [state.speed[0] for state in held(0, 4, 16)]
    assert speeds[1] == 0
    assert speeds[16] == pytest.approx(2.0)  # 2 m/s² for 15 steps.


@pytest.mark.parametrize(
    ("speed", "radius"),
    [(0.2, 0.55), (3.5, 3.5**2 / 3)],  # The turning circle, and then all that the grip allows.
)
def test_the_circle_at_full_lock(speed, radius):
    axle = np.array([state.axle[0] for state in held(30, speed, 600)[200:]])
    assert np.ptp(axle.real) / 2 == pytest.approx(radius, rel=0.01)
    assert 1 / CAR.curvature(30, speed) == pytest.approx(radius, rel=0.01)


@given(st.floats(-29, 29), st.floats(0.2, 3))
def test_steering_for_a_turn_is_the_steering_that_gives_it(steering, speed):
    turn = CAR.curvature(steering, speed)
    assert CAR.steering_for(turn, speed) == pytest.approx(steering, abs=0.02)


def test_a_fast_car_that_loses_grip_at_full_lock_turns_tightest_before_it():
    car = replace(CAR, lock_loss=0.4)
    best = car.steering_for(10, 3)
    assert 5 < best < 20
    assert car.curvature(best, 3) == pytest.approx(car.tightest_turn(3), rel=1e-3)
    assert car.curvature(30, 3) == pytest.approx(3 * np.exp(-0.4) / 3**2, rel=0.01)
    assert car.corner_speed(car.tightest_turn(3)) == pytest.approx(3, rel=1e-3)


def test_a_turn_takes_more_steering_at_speed_and_has_a_top_speed():
    top = CAR.corner_speed(0.5)
    assert top == pytest.approx((3 / 0.5) ** 0.5, rel=0.02)
    slow, fast, too_fast = CAR.steering_for(0.5, np.array([0.5, 0.95 * top, 1.1 * top]))
    assert 1.3 * slow < fast < too_fast == pytest.approx(30)
    assert CAR.corner_speed(1 / 0.4) == 0


def test_drive_carries_on_from_the_past():
    actions = pd.DataFrame({"throttle": 1.5, "steering": 0.0}, index=range(7, 22))
    driven = CAR.drive(straight_past(), actions)
    assert driven.index.equals(actions.index)
    assert driven.iloc[-1].to_dict() == pytest.approx({"x": 2, "y": 0.6 + 1.5, "heading": 90})


def test_left_is_positive_and_the_heading_wraps():
    driven = CAR.drive(straight_past(heading=170), [(20, 1.5)] * 15)
    assert -170 < driven["heading"].iloc[-1] < -60
    assert CAR.drive(straight_past(), np.empty((0, 2))).empty


@pytest.mark.parametrize(
    ("past", "actions", "message"),
    [
        (straight_past()[:6], [(0, 1)], "7 or more"),
        (straight_past().drop(columns="heading"), [(0, 1)], "7 or more"),
        (straight_past().assign(step=range(7, 0, -1)), [(0, 1)], "driving order"),
        (straight_past(), [{"speed": 2, "steering_angle": -30}], "a steering and a throttle"),
        (straight_past(), [1, 2, 3], "a steering and a throttle"),
        (straight_past(), {"steering": [0]}, "a steering and a throttle"),
    ],
)
def test_drive_names_what_it_lacks(past, actions, message):
    with pytest.raises(ah.PitwallError, match=message):
        CAR.drive(past, actions)


@pytest.mark.parametrize("grip", [0, np.inf, np.nan])
def test_a_limit_must_be_positive(grip):
    with pytest.raises(ah.PitwallError, match="grip must be a number above 0"):
        replace(CAR, grip=grip)
