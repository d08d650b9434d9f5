"""An action space that can drive a racing line."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans, vq

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.topics.line.racing_line import RacingLine
from analysis_helpers.topics.line.speed_profile import MAX_STEERING, STRAIGHT

SPEEDS = (0.1, 4.0)  # m/s. The simulator clamps commands to this range.
COUNTS = range(3, 101)  # The two slow turns and at least one more.
CORRECTION = 4.0  # Degrees: the spread of the steering that brings a car back to the line.
COVERED = 0.15  # The reach of an action, as a share of full lock and of top speed.
SAMPLES = 3000  # Moments of the ideal lap: 30 for each action of the longest list.
CORRECTION_ROOM = 2.5 * CORRECTION  # In a continuous space: enough for 99% of corrections.
SPEED_STEP = 0.1  # m/s, to which the ends of a continuous range are rounded outwards.
RESTARTS = 5  # Of k-means, which finds only a local optimum.


def propose_actions(line: RacingLine, count: int = 12, *, seed: int = 0) -> pd.DataFrame:
    """A row per action: `steering_angle`, `speed` and the `share` of the ideal lap nearest to it.

    Two are slow turns at full lock, which get the car out of trouble even where the line only
    turns one way. The others are k-means centres of the line's steering and speed, with
    corrections added. None asks for more grip than the car has.
    """
    if not (isinstance(count, Integral) and count in COUNTS):
        raise PitwallError(f"Ask for {COUNTS[0]} to {COUNTS[-1]} actions, not {count!r}.")
    random = np.random.default_rng(seed)
    moments = np.linspace(0, line.lap_time, SAMPLES, endpoint=False)
    wanted = np.column_stack(
        [np.interp(moments, line.points["time"], line.points[key]) for key in ("steering", "speed")]
    )
    # Distances between actions count full lock as much as top speed.
    scale = np.array([MAX_STEERING, line.limits.top_speed])

    def distance_to(actions: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        return vq(pairs / scale, actions / scale)[1]

    corrected = _drivable(line, wanted + random.normal(0, [CORRECTION, 0], wanted.shape))
    slowest = wanted[:, 1].min()
    slow_turns = _drivable(line, np.array([[-MAX_STEERING, slowest], [MAX_STEERING, slowest]]))
    # Spend no centre on what the slow turns cover, unless that is most of the lap.
    is_uncovered = distance_to(slow_turns, corrected) > COVERED
    to_cover = corrected[is_uncovered] if is_uncovered.mean() > 0.5 else corrected
    centres, _ = kmeans(to_cover / scale, count - len(slow_turns), iter=RESTARTS, seed=random)
    actions = np.unique(np.vstack([slow_turns, _drivable(line, centres * scale)]), axis=0)
    # k-means can lose a cluster, and rounding can merge two. Farthest-first traversal adds more.
    while len(actions) < count:
        farthest = corrected[distance_to(actions, corrected).argmax()]
        actions = np.unique(np.vstack([actions, farthest]), axis=0)

    nearest, _ = vq(wanted / scale, actions / scale)
    share = np.bincount(nearest, minlength=count) / SAMPLES
    table = pd.DataFrame({"steering_angle": actions[:, 0], "speed": actions[:, 1], "share": share})
    return table.rename_axis("action")


def propose_ranges(line: RacingLine) -> dict[str, dict[str, float]]:
    """A continuous action space: the line's own ranges, with room to correct either way."""
    steering, speed = line.points["steering"], line.points["speed"].clip(*SPEEDS)
    rightmost = max(math.floor(min(steering.min(), 0) - CORRECTION_ROOM), -MAX_STEERING)
    leftmost = min(math.ceil(max(steering.max(), 0) + CORRECTION_ROOM), MAX_STEERING)
    in_steps = (speed / SPEED_STEP).round(6)  # Or 0.3 would be 2.9999999999999996 steps.
    fastest = max(math.ceil(in_steps.max()) * SPEED_STEP, SPEEDS[0] + SPEED_STEP)
    slowest = min(math.floor(in_steps.min()) * SPEED_STEP, fastest - SPEED_STEP)
    return {
        "steering_angle": {"low": float(rightmost), "high": float(leftmost)},
        "speed": {"low": round(slowest, 1), "high": round(fastest, 1)},
    }


def model_metadata(line: RacingLine, actions: int | None = 12, *, seed: int = 0) -> dict[str, Any]:
    """The content of a model_metadata.json with that many actions, or continuous for None.

    Sensors, network and algorithm are the run's, except that SAC cannot have a list of actions.
    """
    settings = line.settings
    space: Any
    if actions is None:
        space, kind, algorithm = propose_ranges(line), "continuous", settings.algorithm
    else:
        kind, algorithm = "discrete", None
        table = propose_actions(line, actions, seed=seed).drop(columns="share")
        space = [action | {"index": at} for at, action in enumerate(table.to_dict("records"))]
    return {
        "action_space": space,
        "sensor": settings.sensors or ["FRONT_FACING_CAMERA"],
        "neural_network": settings.network or "DEEP_CONVOLUTIONAL_NETWORK_SHALLOW",
        "training_algorithm": algorithm or "clipped_ppo",
        "action_space_type": kind,
        "version": "5",
    }


def _drivable(line: RacingLine, actions: np.ndarray) -> np.ndarray:
    """Rounded (steering, speed) pairs within the simulator's ranges and the car's grip."""
    steering = actions[:, 0].clip(-MAX_STEERING, MAX_STEERING).round(1) + 0.0  # No "-0.0".
    bend = np.abs(np.tan(np.radians(steering))) / line.limits.wheelbase
    speed = np.minimum(actions[:, 1], np.sqrt(line.limits.grip / np.maximum(bend, STRAIGHT)))
    speed = np.floor(100 * speed + 1e-6) / 100  # Down, so as to stay within the grip.
    return np.column_stack([steering, speed.clip(*SPEEDS)])
