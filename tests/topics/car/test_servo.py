import math

import numpy as np
import pytest

from analysis_helpers.topics.car.servo import NO_KICK, RAMPED, STEPPED, kick

# One millisecond at the most torque, and one of braking: 10 N m over 0.000264 kg m².
ONE_TICK = math.degrees(10 / 0.000264 * 0.001**2)


def test_a_stepped_target_throws_the_wheels_equally_far_whatever_the_change():
    changes = np.array([-60, -5, 0, 5, 15, 60])
    assert kick(changes, STEPPED) == pytest.approx(np.sign(changes) * ONE_TICK, rel=0.01)


@pytest.mark.parametrize(("change", "ticks"), [(3, 1), (6, 1), (10, 2), (14, 2), (20, 3)])
def test_a_ramped_target_throws_them_by_the_square_of_the_ticks_that_it_leads(change, ticks):
    assert kick(change, RAMPED) == pytest.approx(ticks**2 * ONE_TICK, rel=0.01)


def test_a_servo_with_no_kick():
    assert not kick(np.arange(-60, 61), NO_KICK).any()
