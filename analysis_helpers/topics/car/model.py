"""The car: a bicycle model with lags, understeer and a limit to its grip."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.car import servo
from analysis_helpers.track.car import REAR_AXLE

MAX_STEERING = 30.0  # Degrees. The simulator clamps commands to this.
STEERINGS = np.linspace(0, MAX_STEERING, 61)  # Between these, a steady turn is interpolated.
TURN_SPEEDS = np.geomspace(0.01, 100, 2000)  # And between these, the tightest one.
PAST = 7  # Rows from which the car's speed and steering are estimated.
FULL_SLIP = 1.0  # m/s between the wheels and the road, beyond which more slip changes nothing.
ROLLING = 0.1  # m/s: the least speed that is divided by.
# An observer's gains: the share of the gap to a logged move by which an estimate is corrected.
# A move's length is mostly the clock's jitter, so it counts for less than its turn.
SPEED_GAIN, YAW_GAIN, WHEEL_GAIN = 0.15, 0.7, 0.35
STRETCHES = 0.2, 2.0  # The shortest and longest that jitter makes a move, against the usual.
STEERING_SPEED = 0.5  # m/s. Slower than this, a turn says little about the front wheels.
MAY_BE_ZERO = ("trim", "throttle_grip", "lock_loss", "slew", "error", "understeer")


class State(NamedTuple):
    """Some cars at one moment: an array each, in metres, seconds and radians."""

    axle: np.ndarray  # The middle of the rear axle, as x + iy.
    heading: np.ndarray
    speed: np.ndarray
    yaw_rate: np.ndarray
    wheels: np.ndarray  # The angle that the steering has reached, in degrees.
    # Commands that have not acted yet.
    throttle: np.ndarray
    steering: np.ndarray
    earlier_steering: np.ndarray

    @property
    def point(self) -> np.ndarray:
        """The position that the simulator logs."""
        return self.axle + REAR_AXLE * np.exp(1j * self.heading)

    @property
    def degrees(self) -> np.ndarray:
        """The heading as the simulator logs it."""
        return (np.degrees(self.heading) + 180) % 360 - 180


class Trace(NamedTuple):
    """Logged rows, as arrays of steps by cars. `heading` is in radians, and does not wrap."""

    point: np.ndarray
    heading: np.ndarray
    steering: np.ndarray
    throttle: np.ndarray

    @classmethod
    def of(cls, steps: pd.DataFrame, rows: np.ndarray) -> "Trace":
        names = "x", "y", "heading", "steering", "throttle"
        x, y, heading, *commands = (steps[name].to_numpy()[rows].astype(float) for name in names)
        return cls(x + 1j * y, np.unwrap(np.radians(heading), axis=0), *commands)


@dataclass(frozen=True)
class Car:
    """How the simulated car moves. The defaults are rounded from fits to logs of 2026."""

    grip: float = 7.0  # The most sideways acceleration, m/s².
    acceleration: float = 5.0  # m/s².
    braking: float = 5.0  # m/s².
    turn_radius: float = 0.55  # Metres, at full lock and walking pace.
    understeer: float = 0.02  # The radius grows by the factor 1 + understeer * speed².
    speed_ratio: float = 1.02  # Measured speed over commanded speed.
    # Every command waits one step. Then the car follows with these time constants, in seconds.
    speed_lag: float = 0.06
    steering_lag: float = 0.15
    yaw_lag: float = 0.02
    late_share: float = 0.45  # Of a steering command, which waits a second step.
    slew: float = servo.NO_KICK  # Sets how far the wheels jump at a new command.
    steering_range: float = 45.0  # Degrees, beyond which more steering adds little.
    trim: float = 0.0  # Degrees by which it pulls to the left.
    swing: float = 0.25  # Metres that it takes to start or stop turning, at the limit of grip.
    lock_loss: float = 0.0  # Full lock costs about this share of the grip.
    drift: float = 0.01  # Radians that the rear slides outwards, per m/s² sideways.
    # Wheels that turn faster or slower than the road resist a turn less, and braking costs grip.
    # Both are shares, per m/s of that difference.
    throttle_turn: float = 0.4
    throttle_grip: float = 0.2
    interval: float = STEP_SECONDS  # Mean seconds between the logged steps.
    error: float | None = None  # Median miss in metres after 1 s, on steps that the fit left out.

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.name not in MAY_BE_ZERO):
            if not 0 < (value := getattr(self, name)) < math.inf:
                raise PitwallError(f"The car's {name} must be a number above 0, not {value}.")

    def __str__(self) -> str:
        text = (
            f"speeds up at {self.acceleration:.1f} m/s², brakes at {self.braking:.1f} m/s² and "
            f"corners at up to {self.grip:.1f} m/s². Its steering lags by {self.lag:.2f} s."
        )
        if self.error is None:
            return f"The default car {text}"
        return (
            f"The fitted car {text} Driven for 1 s on steps that it was not fitted to, it "
            f"typically ends {100 * self.error:.0f} cm from the logged place."
        )

    @property
    def lag(self) -> float:
        """Seconds from a steering command until most of the turn is there."""
        wheels = (1 - self._prompt_share) * self.steering_lag
        return (1 + self.late_share) * self.interval + wheels + self.yaw_lag

    def curvature(self, steering: Any, speed: Any) -> Any:
        """1/m of a steady turn at this steering (degrees) and measured speed. Left is positive."""
        most = self._grip_at(steering) / np.maximum(speed, ROLLING) ** 2
        return _saturate(self._rolling_curvature(steering, speed), most)

    def tightest_turn(self, speed: Any) -> Any:
        """The most curvature at this speed. A fast car reaches it before full lock."""
        return np.interp(speed, TURN_SPEEDS, self._tightest_turns)

    def steering_for(self, curvature: Any, speed: Any) -> Any:
        """The least degrees that hold this curvature at this speed, or else that come nearest."""
        turns = self._turns(speed)
        gains, lacking = np.diff(turns), np.abs(np.asarray(curvature))[..., None] - turns[..., :-1]
        # Each further notch of steering is needed in whole, in part or not at all.
        needed = np.clip(lacking, 0, gains) / np.where(gains > 0, gains, 1)
        return np.sign(curvature) * (needed @ np.diff(STEERINGS))

    def corner_speed(self, curvature: Any) -> Any:
        """The highest speed at which the car holds this curvature. 0 if none does."""
        return np.interp(np.abs(curvature), self._tightest_turns[::-1], TURN_SPEEDS[::-1], right=0)

    def throttle_for(self, speed: Any) -> Any:
        """The command that holds this measured speed."""
        return speed / self.speed_ratio

    def drive(self, past: pd.DataFrame, actions: Any) -> pd.DataFrame:
        """The `x`, `y` and `heading` that follow `past`: seven or more consecutive rows of steps.

        `actions` has the `steering` and `throttle` of the rows that follow, or is a list of pairs.
        """
        needed = ["x", "y", "heading", "steering", "throttle"]
        if not isinstance(past, pd.DataFrame) or len(past) < PAST or set(needed) - set(past):
            raise PitwallError(f"past must be {PAST} or more consecutive rows of run.steps.")
        order = past.filter(["episode", "step"])
        if not order.equals(order.sort_values(list(order), kind="stable")):
            raise PitwallError("past must be in driving order. Try past.sort_index().")
        try:
            table = pd.DataFrame(actions)
            named = any(isinstance(name, str) for name in table)
            steering, throttle = (table[needed[3:]] if named else table).to_numpy(float).T
        except (KeyError, ValueError, TypeError) as error:
            raise PitwallError(
                "actions must have a steering and a throttle in each row."
            ) from error
        state = self.estimate(Trace.of(past, np.arange(-PAST, 0)[:, None]))
        rows = []
        for command in zip(steering[:, None], throttle[:, None], strict=True):
            state = self.advance(state, *command, self.interval)
            rows.append((state.point.real[0], state.point.imag[0], state.degrees[0]))
        return pd.DataFrame(rows, table.index, ["x", "y", "heading"], float)

    def advance(self, state: State, steering: np.ndarray, throttle: np.ndarray, dt: Any) -> State:
        """The state `dt` seconds later, in the row that logs these commands."""
        slip = self.speed_ratio * state.throttle - state.speed
        change = slip * _settled(dt, self.speed_lag)
        speed = state.speed + np.clip(change, -self.braking * dt, self.acceleration * dt)
        slip = np.clip(slip, -FULL_SLIP, FULL_SLIP)

        aim = state.steering + self.late_share * (state.earlier_steering - state.steering)
        wheels = state.wheels + servo.kick(state.steering - state.earlier_steering, self.slew)
        wheels += (aim - wheels) * _settled(dt, self.steering_lag)
        wanted = speed * self._rolling_curvature(wheels + self.trim, speed)
        wanted *= 1 + self.throttle_turn * np.abs(slip)
        # The front tyres both hold the turn and change it, and share their grip between the two.
        rolling = np.maximum(speed, ROLLING)
        most = self._grip_at(wheels) * np.exp(self.throttle_grip * slip) / rolling
        reach = _settled(dt * rolling, self.swing)
        change = (_saturate(wanted, most) - state.yaw_rate) * _settled(dt, self.yaw_lag)
        limits = (-most - state.yaw_rate) * reach, (most - state.yaw_rate) * reach
        yaw_rate = state.yaw_rate + np.clip(change, *limits)

        turn = (state.yaw_rate + yaw_rate) / 2 * dt
        course = state.heading + turn / 2 - self.drift * speed * yaw_rate
        return State(
            state.axle + speed * dt * np.exp(1j * course),
            state.heading + turn,
            speed,
            yaw_rate,
            wheels,
            throttle,
            np.clip(steering, -MAX_STEERING, MAX_STEERING),
            state.steering,
        )

    def estimate(self, past: Trace) -> State:
        """The state in the last of these rows, by a Luenberger observer."""
        axle = past.point - REAR_AXLE * np.exp(1j * past.heading)
        midway = (past.heading[1:] + past.heading[:-1]) / 2
        speeds = (np.diff(axle, axis=0) * np.exp(-1j * midway)).real / self.interval
        yaw_rates = np.diff(past.heading, axis=0) / self.interval

        def degrees_for(yaw_rate: np.ndarray, speed: np.ndarray) -> np.ndarray:
            per_degree = np.maximum(speed, STEERING_SPEED) * self._rolling_curvature(1, speed)
            return np.clip(yaw_rate / per_degree, -MAX_STEERING, MAX_STEERING)

        speed = np.median(speeds[:3], axis=0)
        waiting = past.throttle[1], past.steering[1], past.steering[0]
        wheels = degrees_for(yaw_rates[0], speed)
        wheels += self._prompt_share * (past.steering[0] - wheels)
        state = State(axle[1], past.heading[1], speed, yaw_rates[0], wheels, *waiting)
        for row in range(2, len(axle)):
            before = state.heading
            state = self.advance(state, past.steering[row], past.throttle[row], self.interval)
            # A move that the clock made longer or shorter turns more or less in proportion.
            stretch = np.clip(speeds[row - 1] / np.maximum(state.speed, STEERING_SPEED), *STRETCHES)
            gap = yaw_rates[row - 1] - stretch * (state.heading - before) / self.interval
            state = state._replace(
                speed=state.speed + SPEED_GAIN * (speeds[row - 1] - state.speed),
                yaw_rate=state.yaw_rate + YAW_GAIN * gap,
                wheels=state.wheels + WHEEL_GAIN * degrees_for(gap, state.speed),
            )
        return state._replace(axle=axle[-1], heading=past.heading[-1])

    def _turns(self, speed: Any) -> np.ndarray:
        """Along a last axis, the tightest steady turn with up to each of STEERINGS."""
        turns = self.curvature(STEERINGS, np.asarray(speed)[..., None])
        return np.maximum.accumulate(turns, axis=-1)

    @cached_property
    def _tightest_turns(self) -> np.ndarray:
        return self._turns(TURN_SPEEDS)[:, -1]

    def _rolling_curvature(self, steering: Any, speed: Any) -> Any:
        """The turn that the front wheels ask for, if the tyres hold."""
        lock = np.tanh(steering / self.steering_range) / np.tanh(MAX_STEERING / self.steering_range)
        return lock / (self.turn_radius * (1 + self.understeer * np.square(speed)))

    def _grip_at(self, steering: Any) -> Any:
        return self.grip * np.exp(-self.lock_loss * np.square(steering / MAX_STEERING))

    @property
    def _prompt_share(self) -> float:
        """How much of a turn to full lock the wheels make at once."""
        return min(float(servo.kick(MAX_STEERING, self.slew)) / MAX_STEERING, 1.0)


def at_rest(point: np.ndarray, heading: np.ndarray) -> State:
    """Cars that stand at these logged positions, with headings in radians."""
    return State(point - REAR_AXLE * np.exp(1j * heading), heading, *np.zeros((6, len(point))))


def _settled(elapsed: Any, constant: float) -> Any:
    """The share of a gap that a first-order lag closes."""
    return 1 - np.exp(-elapsed / constant)


def _saturate(value: Any, limit: Any) -> Any:
    """Nearly `value` while that is well within ±`limit`, which it approaches smoothly."""
    return value / np.sqrt(np.sqrt(1 + np.square(np.square(value / limit))))
