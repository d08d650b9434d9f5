"""An action space that can drive a racing line."""

import math
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans, vq

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.topics.line.racing_line import RacingLine
from analysis_helpers.topics.line.speed_profile import MAX_STEERING

SPEEDS = (0.1, 4.0)  # m/s. The simulator clamps commands to this range.
COUNTS = range(3, 101)
CORRECTION = 4.0  # Degrees: the spread of the steering that brings a car back to the line.
COVERED = 0.15  # The reach of an action, as a share of full lock and of top speed.
SAMPLES = 3000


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
    scale = np.array([MAX_STEERING, line.limits.top_speed])
    corrected = _drivable(line, wanted + random.normal(0, [CORRECTION, 0], wanted.shape))
    slowest = wanted[:, 1].min()
    actions = _drivable(line, np.array([[-MAX_STEERING, slowest], [MAX_STEERING, slowest]]))
    apart = vq(corrected / scale, actions / scale)[1] > COVERED
    uncovered = corrected[apart] if apart.mean() > 0.5 else corrected
    centres = kmeans(uncovered / scale, count - 2, iter=5, seed=random)[0] * scale
    # k-means can lose a cluster, and rounding can merge two.
    actions = np.unique(np.vstack([actions, _drivable(line, centres)]), axis=0)
    while len(actions) < count:
        worst = vq(corrected / scale, actions / scale)[1].argmax()
        actions = np.vstack([actions, corrected[worst]])

    actions = np.unique(actions, axis=0)
    share = np.bincount(vq(wanted / scale, actions / scale)[0], minlength=count) / SAMPLES
    table = pd.DataFrame({"steering_angle": actions[:, 0], "speed": actions[:, 1], "share": share})
    return table.rename_axis("action")


def propose_ranges(line: RacingLine) -> dict[str, dict[str, float]]:
    """A continuous action space: the line's own ranges, with room to correct either way."""
    steering, speed = line.points["steering"], line.points["speed"].clip(*SPEEDS)
    room = 2.5 * CORRECTION
    fastest = max(math.ceil(round(10 * speed.max(), 6)) / 10, SPEEDS[0] + 0.1)
    slowest = min(math.floor(round(10 * speed.min(), 6)) / 10, round(fastest - 0.1, 1))
    return {
        "steering_angle": {
            "low": float(max(math.floor(min(steering.min(), 0) - room), -MAX_STEERING)),
            "high": float(min(math.ceil(max(steering.max(), 0) + room), MAX_STEERING)),
        },
        "speed": {"low": slowest, "high": fastest},
    }


def model_metadata(line: RacingLine, actions: int | None = 12, *, seed: int = 0) -> dict[str, Any]:
    """The content of a model_metadata.json with that many actions, or continuous for None.

    Sensors, network and algorithm are the run's, except that SAC cannot have a list of actions.
    """
    settings = line.settings
    space: Any = propose_ranges(line)
    if actions is not None:
        table = propose_actions(line, actions, seed=seed).drop(columns="share")
        space = [action | {"index": at} for at, action in enumerate(table.to_dict("records"))]
    return {
        "action_space": space,
        "sensor": settings.sensors or ["FRONT_FACING_CAMERA"],
        "neural_network": settings.network or "DEEP_CONVOLUTIONAL_NETWORK_SHALLOW",
        "training_algorithm": (actions is None and settings.algorithm) or "clipped_ppo",
        "action_space_type": "continuous" if actions is None else "discrete",
        "version": "5",
    }


def _drivable(line: RacingLine, actions: np.ndarray) -> np.ndarray:
    """Rounded (steering, speed) pairs within the simulator's ranges and the car's grip."""
    steering = actions[:, 0].clip(-MAX_STEERING, MAX_STEERING).round(1) + 0.0  # No "-0.0".
    bend = np.abs(np.tan(np.radians(steering))) / line.limits.wheelbase
    speed = np.minimum(actions[:, 1], np.sqrt(line.limits.grip / np.maximum(bend, 1e-9)))
    return np.column_stack([steering, (np.floor(100 * speed + 1e-6) / 100).clip(*SPEEDS)])
