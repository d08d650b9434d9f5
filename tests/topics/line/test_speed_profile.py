import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.topics.line.speed_profile import (
    Limits,
    chords,
    curvature,
    lap_time,
    speed_profile,
)

ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False)
NIMBLE = {"turn_radius": 0.05, "understeer": 0}  # Only its grip limits it.


def test_a_circle_is_driven_at_the_speed_that_grip_allows():
    circle = 2 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    assert curvature(circle) == pytest.approx(0.5, rel=1e-4)
    assert curvature(circle[::-1]) == pytest.approx(-0.5, rel=1e-4)
    assert lap_time(circle, Limits(grip=4.5, **NIMBLE)) == pytest.approx(4 * np.pi / 3, rel=1e-4)
    assert lap_time(circle, Limits(grip=4.5, top_speed=1)) == pytest.approx(4 * np.pi, rel=1e-4)


def test_understeer_slows_a_turn_that_grip_would_allow():
    # Full lock turns on 0.5 m * (1 + 0.75 * speed²), which is 2 m at 2 m/s.
    circle = 2 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    limits = Limits(grip=100, turn_radius=0.5, understeer=0.75)
    assert speed_profile(circle, limits) == pytest.approx(2, rel=1e-3)
    assert lap_time(circle / 10, limits) < np.inf  # Tighter than full lock: it crawls.


def test_a_stadium_takes_the_time_worked_out_by_hand():
    turn = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 314, endpoint=False)) + 4.5
    half = np.r_[turn, np.linspace(4.5, -4.5, 900, endpoint=False) + 1j]
    stadium = np.r_[half, -half]
    # Turns at 2 m/s. A straight: 2 s and 6 m up to 4 m/s, 1 s and 3 m back down.
    limits = Limits(grip=4, acceleration=1, braking=2, top_speed=4, **NIMBLE)
    points = np.column_stack([stadium.real, stadium.imag])
    assert lap_time(points, limits) == pytest.approx(np.pi + 6, rel=2e-3)


@given(st.tuples(*[st.floats(0.5, 8)] * 4), st.floats(0, 0.4), st.integers(0, 399))
def test_speeds_keep_within_the_limits_wherever_the_lap_starts(numbers, wobble, start):
    limits = Limits(*numbers[:3], top_speed=numbers[3])
    radius = 3 * (1 + wobble * np.sin(3 * ANGLES))
    loop = np.column_stack([radius * np.cos(ANGLES), radius * np.sin(ANGLES)])
    speed = speed_profile(loop, limits)
    change = (np.roll(speed, -1) ** 2 - speed**2) / (2 * chords(loop))
    assert speed.max() <= limits.top_speed + 1e-9
    assert (speed**2 * np.abs(curvature(loop))).max() <= limits.grip * 1.0001
    assert -limits.braking - 1e-9 <= change.min() <= change.max() <= limits.acceleration + 1e-9
    assert speed_profile(np.roll(loop, start, 0), limits) == pytest.approx(np.roll(speed, start))


@pytest.mark.parametrize("value", [0, -1, float("nan")])
def test_an_impossible_limit_is_named(value):
    with pytest.raises(PitwallError, match="braking"):
        Limits(braking=value)
