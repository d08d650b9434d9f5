"""The bad habits that a previewed race can show."""

from typing import NamedTuple

import numpy as np

from analysis_helpers.run.motion import launching, position
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.sections import track_of
from analysis_helpers.topics.car.model import Car
from analysis_helpers.topics.reward.preview.fleet import SPEEDS
from analysis_helpers.track.geometry import Track

BEND_REACH = 0.6  # Metres each way over which a bend is measured: a car cuts anything shorter.
SECOND = 15  # Steps.
CRAWL = 0.4  # Of the way from the slowest action to the speed that the track allows.
LEAST_CHOICE = 1.2  # A track that allows less than this times the slowest action offers no choice.
LEAVING = 0.25  # The share of attempts that end off the track.
WEAVING = 0.5  # The share of full lock that is undone again within a second.
OUTER = 0.25  # Of the width, from the centre line. Beyond it the car is at an edge.
RIDING = 0.8  # The share of steps there. A racing line, which visits the edges, stays below it.


class Measures(NamedTuple):
    """What the habits are judged by."""

    throttle: float  # The mean command, m/s.
    slowest: float
    allowed: float  # The mean command that the track's bends and the actions allow.
    left: float  # The share of attempts that ended off the track.
    finished: float
    undone: float  # Mean degrees of steering that cancel out within a second.
    lock: float  # The most degrees that the actions have either way.
    outer: float  # The share of steps near an edge.
    wheel_off: float


def measure(run: Run, car: Car, commands: np.ndarray) -> Measures:
    """Over the steps after each standing start, unless the attempts are little else."""
    steps, track = run.steps, track_of(run)
    counts = driving(steps) & ~launching(run, steps)
    counts = counts if counts.mean() > 0.5 else driving(steps)
    steering = steps["steering"].astype(float)
    second = {"window": SECOND, "center": True, "min_periods": 1}
    net, gross = (
        values.groupby(steps["episode"]).rolling(**second).mean().to_numpy()
        for values in (steering, steering.abs())
    )
    speeds = commands[:, 1].clip(*SPEEDS)
    return Measures(
        throttle=float(steps["throttle"][counts].clip(*SPEEDS).mean()),
        slowest=speeds.min(),
        allowed=_allowed_throttle(track, car, speeds),
        left=float((run.episodes["outcome"] == "off_track").mean()),
        finished=float(run.episodes["complete"].mean()),
        undone=float((gross - np.abs(net))[counts].mean()),
        lock=np.abs(commands[:, 0]).max(),
        outer=float((position(run)["offset"][counts].abs() > OUTER * track.width).mean()),
        wheel_off=float(1 - steps["on_track"][counts].mean()),
    )


def habits(seen: Measures) -> dict[str, str]:
    """A sentence with its figures for each habit that shows."""
    found = {}
    has_choice = seen.allowed > LEAST_CHOICE * seen.slowest
    if has_choice and seen.throttle - seen.slowest < CRAWL * (seen.allowed - seen.slowest):
        found["crawls"] = (
            f"It crawls: it asks for {seen.throttle:.1f} m/s on average, where the track and the "
            f"actions allow about {seen.allowed:.1f}."
        )
    if seen.left > LEAVING:
        found["leaves"] = f"It leaves the track, in {seen.left:.0%} of its attempts."
    if seen.undone > WEAVING * seen.lock:
        found["weaves"] = (
            f"It weaves: on average {seen.undone:.0f}° of its steering is undone within a second."
        )
    if seen.outer > RIDING:
        found["edge"] = (
            f"It rides the edge: it is nearer to one than to the centre on {seen.outer:.0%} of its "
            f"steps, and has a wheel off on {seen.wheel_off:.0%}."
        )
    if not seen.finished:
        found["never finishes"] = "It never finishes a lap."
    return found


def _allowed_throttle(track: Track, car: Car, speeds: np.ndarray) -> float:
    """The mean over time, for a car that takes each bend of the centre line at its limit."""
    along = np.arange(BEND_REACH, track.length - BEND_REACH, BEND_REACH / 4)
    before, here, after = (track.point_at(along + BEND_REACH * k) @ [1, 1j] for k in (-1, 0, 1))
    curvature = np.angle((after - here) / (here - before)) / BEND_REACH
    throttle = np.clip(car.throttle_for(car.corner_speed(curvature)), speeds.min(), speeds.max())
    return float(1 / np.mean(1 / throttle))
