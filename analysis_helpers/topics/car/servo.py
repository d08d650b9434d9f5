"""The derivative kick of the steering servo, in the simulators before 2026.

The servo is a PD controller. Its proportional term is weak, and takes half a second to close a gap.
But a new command sets off its derivative term, which throws the wheels part of the way at once. The
torque is limited, so that part is no fixed share: it rises in stairs with the size of the change.
"""

import math
from functools import cache
from typing import Any

import numpy as np

# From the simulator's robot description and controller settings, in SI units.
TICK = 0.001
DERIVATIVE_GAIN = 0.5
MOST_TORQUE = 10.0
INERTIA = 0.000264  # Of a front wheel and its hinge.
# How fast the servo's target moves to a new command: at once, or at the joint's top speed.
STEPPED, RAMPED = math.inf, 100.0
NO_KICK = 0.0  # Logs of 2026 show none.

KICK_TICKS = 40  # By then the wheels are at rest again.
CHANGES = np.linspace(0, 60, 601)  # Degrees, up to one lock to the other.


def kick(change: Any, slew: float) -> Any:
    """The degrees that the wheels turn at once when the command changes by this many."""
    return np.sign(change) * np.interp(np.abs(change), CHANGES, _kicks(slew))


@cache
def _kicks(slew: float) -> np.ndarray:
    angle, spin, last_error = np.zeros((3, len(CHANGES)))
    for tick in range(1, KICK_TICKS + 1):
        error = np.minimum(np.radians(CHANGES), slew * tick * TICK) - angle
        torque = np.clip(DERIVATIVE_GAIN * (error - last_error) / TICK, -MOST_TORQUE, MOST_TORQUE)
        spin += torque / INERTIA * TICK
        angle += spin * TICK
        last_error = error
    return np.degrees(angle)
