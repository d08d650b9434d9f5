"""The bad habits that a previewed race can show."""

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from analysis_helpers.run.motion import launching, position
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.sections import require_track
from analysis_helpers.topics.car.model import Car
from analysis_helpers.topics.reward.preview.fleet import SPEEDS
from analysis_helpers.track.geometry import Track

BEND_REACH = 0.6  # Metres each way over which a bend is measured: a car cuts anything shorter.
SECOND = 15  # Steps.
# The share of the way from the slowest that the actions can drive to what the track allows.
CRAWL = 0.45  # A driver that is indifferent to its speed is at about a half.
LEAST_CHOICE = 1.2  # A track that allows less than this times the slowest offers no choice.
LEAVING = 0.25  # The share of attempts that end off the track.
# Each sign of weaving lies beyond what a driver does that is indifferent to its steering.
SAWING = 0.5  # The steering undone within a second, as a share of the most that can be.
FLIPPING, LEAST_CHANGE = -0.4, 8  # The correlation from step to step, and the change in degrees.
SLALOM, LEAST_SWING = 1.75, 20  # Turning over the track's: as a ratio, and in degrees a second.
ZIGZAG, CROSSINGS = 1.3, 2.4  # A lower ratio, with this many crossings of the centre a second.
RIDING = 0.8  # The share of steps in the road's outer half. A racing line spends up to 2/3 there.
WHEEL_OFF = 0.3  # Or the share with a wheel off, as a fast car cannot hold an edge all the way.


def find_habits(run: Run, car: Car, commands: np.ndarray) -> dict[str, str]:
    """A sentence with its figures for each habit that shows."""
    steps, episodes, track = run.steps, run.episodes, require_track(run)
    judged = driving(steps) & ~launching(run, steps)
    if judged.mean() < 0.5:  # The attempts are little more than their standing starts.
        judged = driving(steps)
    steps = steps.join(position(run))[judged]
    left = (episodes["outcome"] == "off_track").mean()
    sentences = {
        "crawls": _crawling(steps, track, car, commands),
        "leaves": f"It leaves the track, in {left:.0%} of its attempts." * bool(left > LEAVING),
        "weaves": _sawing(steps, commands[:, 0]) or _flipping(steps) or _slalom(steps, track),
        "edge": _riding(steps, track),
        "never finishes": "" if episodes["complete"].any() else "It never finishes a lap.",
    }
    return {habit: sentence for habit, sentence in sentences.items() if sentence}


def _crawling(steps: pd.DataFrame, track: Track, car: Car, commands: np.ndarray) -> str:
    angles, speeds = commands[:, 0], commands[:, 1].clip(*SPEEDS)
    throttle = steps["throttle"].clip(*SPEEDS).mean()
    # The slowest mix of actions that steers as much, since a racer's slow ones may all be turns.
    steering = np.clip(steps["steering"].mean(), angles.min(), angles.max())
    slowest = linprog(speeds, A_eq=[angles, np.ones_like(angles)], b_eq=[steering, 1]).fun
    allowed = _allowed_throttle(track, car, speeds)
    if allowed < LEAST_CHOICE * slowest or throttle - slowest > CRAWL * (allowed - slowest):
        return ""
    return (
        f"It crawls: it asks for {throttle:.1f} m/s on average, where the track and the actions "
        f"allow about {allowed:.1f}."
    )


def _sawing(steps: pd.DataFrame, angles: np.ndarray) -> str:
    """Hard steering each way, which cancels out."""
    left, right = angles.max(), -angles.min()
    if min(left, right) <= 0:
        return ""
    net, gross = (
        values.groupby(steps["episode"]).rolling(SECOND).mean()
        for values in (steps["steering"], steps["steering"].abs())
    )
    undone, most = (gross - net.abs()).mean(), 2 * left * right / (left + right)
    if not undone > SAWING * most:
        return ""
    return f"It weaves: on average {undone:.0f}° of its steering is undone within a second."


def _flipping(steps: pd.DataFrame) -> str:
    """Steering that goes to and fro on alternate steps, however gently."""
    steering, before = steps["steering"], steps.groupby("episode")["steering"].shift()
    change = (steering - before).abs().mean()
    if not (change > LEAST_CHANGE and steering.corr(before) < FLIPPING):
        return ""
    return f"It weaves: its steering swings to and fro by {change:.0f}° from step to step."


def _slalom(steps: pd.DataFrame, track: Track) -> str:
    """Swings that turn the car far more than the track does."""
    ends = (track.point_at(steps["distance"] + k * BEND_REACH / 2) @ [1, 1j] for k in (1, -1))
    headings = steps[["heading"]].assign(track=np.angle(np.subtract(*ends), deg=True))
    turns = (headings.groupby(steps["episode"]).diff() + 180) % 360 - 180
    turned, needed = turns.abs().mean() * SECOND
    # Turning off the road is no swing, as the car never turns back.
    one_way = (turns["heading"] - turns["track"]).groupby(steps["episode"]).sum().abs().sum()
    swung = turned - one_way / max(turns["track"].count(), 1) * SECOND
    crossings = np.sign(steps["offset"]).groupby(steps["episode"]).diff().abs().mean() / 2 * SECOND
    zigzags = crossings > CROSSINGS and turned > ZIGZAG * needed
    if not (zigzags or swung > max(SLALOM * needed, needed + LEAST_SWING)):
        return ""
    return f"It weaves: it turns by {turned:.0f}° a second, where the track turns by {needed:.0f}°."


def _riding(steps: pd.DataFrame, track: Track) -> str:
    outer = (steps["offset"].abs() > track.width / 4).mean()
    wheel_off = 1 - steps["on_track"].mean()
    if outer <= RIDING and wheel_off <= WHEEL_OFF:
        return ""
    return (
        f"It rides the edge: it is nearer to one than to the centre on {outer:.0%} of its steps, "
        f"and has a wheel off on {wheel_off:.0%}."
    )


def _allowed_throttle(track: Track, car: Car, speeds: np.ndarray) -> float:
    """The mean over time, for a car that takes each bend of the centre line at its limit."""
    along = np.arange(BEND_REACH, track.length - BEND_REACH, BEND_REACH / 4)
    before, here, after = (track.point_at(along + BEND_REACH * k) @ [1, 1j] for k in (-1, 0, 1))
    curvature = np.angle((after - here) / (here - before)) / BEND_REACH
    throttle = np.clip(car.throttle_for(car.corner_speed(curvature)), speeds.min(), speeds.max())
    return float(1 / np.mean(1 / throttle))
