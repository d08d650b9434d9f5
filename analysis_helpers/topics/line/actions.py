"""An action space that can drive a racing line.

A clone's policy knows an action only by its index. So a space of the parent's kind and size keeps
the parent's order, and each action moves only a little. Any other is for a new model.
"""

import math
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans, vq

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.run.action_space import Bounds
from analysis_helpers.run.platform_limits import (
    ACTION_COUNT,
    CONTINUOUS_SPEED,
    DISCRETE_SPEED,
    STEERING,
)
from analysis_helpers.topics.line.racing_line import RacingLine

Actions = int | Literal["parent", "continuous"] | None  # None is "continuous" too.

COUNTS = range(3, int(ACTION_COUNT.high) + 1)  # The two slow turns and at least one more.
USUAL_COUNT = 12  # Where there is no parent.
MOST_TURN, MOST_SPEED_SHARE = 10.0, 0.2  # How far a parent's action may move: degrees, and a share.
CORRECTION = 4.0  # Degrees: the spread of the steering that brings a car back to the line.
COVERED = 0.15  # The reach of an action, as a share of full lock and of top speed.
SAMPLES = 3000  # Moments of the ideal lap: 100 for each action of the longest list.
CORRECTION_ROOM = 2.5 * CORRECTION  # In a continuous space: enough for 99% of corrections.
SPEED_STEP = 0.1  # m/s, to which the ends of a continuous range are rounded outwards.
RESTARTS = 5  # Of k-means, which finds only a local optimum.
ROUNDS = 20  # Of Lloyd's algorithm from the parent's actions, which settles in about ten.
DECIMALS = np.array([10, 100])  # Steering is rounded to a tenth, and speed to a hundredth.
LOWEST, HIGHEST = np.array([STEERING, DISCRETE_SPEED]).T


def action_count(line: RacingLine, actions: Actions) -> int | None:
    """The number of actions that is meant, or None for a continuous space."""
    if actions == "parent":
        return None if line.parent.continuous else len(line.parent.actions) or USUAL_COUNT
    check_actions(actions)
    return None if actions in (None, "continuous") else int(actions)


def check_actions(actions: Any) -> None:
    if not (
        actions in (None, "parent", "continuous")
        or (isinstance(actions, Integral) and actions in COUNTS)
    ):
        raise PitwallError(
            f'Ask for "parent", "continuous" or {COUNTS[0]} to {COUNTS[-1]} actions, which is the '
            f"most that DeepRacer on AWS takes, and not for {actions!r}."
        )


def keeps_parent(line: RacingLine, actions: Actions) -> bool:
    """Whether a clone of the run's model can be trained with these actions."""
    count = action_count(line, actions)
    return line.parent.continuous if count is None else count == len(line.parent.actions)


def commands(line: RacingLine) -> np.ndarray:
    """The steering and commanded speed at each point of the line."""
    return np.column_stack(
        [line.points["steering"], line.limits.throttle_for(line.points["speed"])]
    )


def propose_actions(line: RacingLine, count: Actions = "parent", *, seed: int = 0) -> pd.DataFrame:
    """A row per action: `steering_angle`, `speed` and the `share` of the ideal lap nearest to it.

    They are k-means centres of the line's steering and speed, with corrections added. If there are
    as many as the run's model has, each stays within 10° and 20% of its `parent_steering` and
    `parent_speed`. Two slow, sharp turns get the car out of trouble.
    """
    size = action_count(line, count) or USUAL_COUNT
    random = np.random.default_rng(seed)
    moments = np.linspace(0, line.lap_time, SAMPLES, endpoint=False)
    wanted = np.column_stack([np.interp(moments, line.points["time"], c) for c in commands(line).T])
    corrected = _rounded(wanted + random.normal(0, [CORRECTION, 0], wanted.shape))
    # Distances between actions count full lock as much as top speed.
    scale = np.array([STEERING.high, wanted[:, 1].max()])
    parent = np.array(line.parent.actions)
    if len(parent) == size:
        actions = _moved(parent, corrected, scale)
    else:
        actions = _afresh(size, corrected, scale, random)
    nearest, _ = vq(wanted / scale, actions / scale)
    table = pd.DataFrame(actions, columns=["steering_angle", "speed"]).rename_axis("action")
    table["share"] = np.bincount(nearest, minlength=size) / SAMPLES
    if len(parent) == size:
        table[["parent_steering", "parent_speed"]] = parent
    return table


def _moved(parent: np.ndarray, wanted: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Lloyd's algorithm from the parent's actions, with each held in a box round its start."""
    low, high = _reach(parent)
    # The slowest of the sharpest turns each way may only become slower and sharper.
    for side, inner_end in ((1, low), (-1, high)):
        turn = np.lexsort([parent[:, 1], -side * parent[:, 0]])[0]
        inner_end[turn, 0], high[turn, 1] = parent[turn].clip(low[turn], high[turn])
    actions = parent.clip(low, high)
    for _ in range(ROUNDS):
        nearest, _ = vq(wanted / scale, actions / scale)
        means = pd.DataFrame(wanted).groupby(nearest).mean()
        actions[means.index] = _rounded(means.to_numpy())
        actions = actions.clip(low, high)
    return actions + 0.0  # No "-0.0".


def _reach(parent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and most that each (steering, speed) may become. The platform's limits win."""
    room = np.column_stack([np.full(len(parent), MOST_TURN), MOST_SPEED_SHARE * parent[:, 1]])
    low = np.ceil(((parent - room) * DECIMALS).round(6)) / DECIMALS
    high = np.floor(((parent + room) * DECIMALS).round(6)) / DECIMALS
    return low.clip(LOWEST, HIGHEST), high.clip(LOWEST, HIGHEST)


def _afresh(
    count: int, wanted: np.ndarray, scale: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    def distance_to(actions: np.ndarray) -> np.ndarray:
        return vq(wanted / scale, actions / scale)[1]

    slow_turns = np.array([[lock, wanted[:, 1].min()] for lock in STEERING])
    # Spend no centre on what the slow turns cover, unless that is most of the lap.
    is_uncovered = distance_to(slow_turns) > COVERED
    to_cover = wanted[is_uncovered] if is_uncovered.mean() > 0.5 else wanted
    centres, _ = kmeans(to_cover / scale, count - len(slow_turns), iter=RESTARTS, seed=random)
    actions = np.unique(np.vstack([slow_turns, _rounded(centres * scale)]), axis=0)
    # k-means can lose a cluster, and rounding can merge two. Farthest-first traversal adds more.
    while len(actions) < count:
        actions = np.unique(np.vstack([actions, wanted[distance_to(actions).argmax()]]), axis=0)
    return actions


def _rounded(actions: np.ndarray) -> np.ndarray:
    return ((actions * DECIMALS).round() / DECIMALS).clip(LOWEST, HIGHEST) + 0.0


def propose_ranges(line: RacingLine) -> dict[str, dict[str, float]]:
    """A continuous action space: the line's own ranges, with room to correct either way.

    Each end stays within 10° or 20% of a continuous parent's.
    """
    steering, speed = commands(line).T
    in_steps = (speed / SPEED_STEP).round(6)  # Or 0.3 would be 2.9999999999999996 steps.
    low = math.floor(min(steering.min(), 0) - CORRECTION_ROOM), math.floor(in_steps.min())
    high = math.ceil(max(steering.max(), 0) + CORRECTION_ROOM), math.ceil(in_steps.max())
    ends = np.array([low, high]) * [1, SPEED_STEP]
    if line.parent.continuous:
        ends = ends.clip(*_reach(np.array([line.parent.steering, line.parent.speed]).T))
    (rightmost, slowest), (leftmost, fastest) = _rounded(ends).tolist()
    fastest = max(fastest, CONTINUOUS_SPEED.low + SPEED_STEP)
    slowest = max(min(slowest, round(fastest - SPEED_STEP, 2)), CONTINUOUS_SPEED.low)
    return {
        "steering_angle": Bounds(min(rightmost, 0.0), max(leftmost, 0.0))._asdict(),
        "speed": Bounds(slowest, fastest)._asdict(),
    }
