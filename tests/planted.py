"""Simulated runs on the demo circuit, with a planted speed, line and ending for each episode.

The circuit is 22.6 m long. T2 (7.5-9.2 m) turns left, and T4 (12.3-14.2 m) turns right.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

import analysis_helpers as ah
from tests.steady import LENGTH, TRACK, write_trace

STEP = 1 / 15


class Plan(NamedTuple):
    """`speed`, `offset`, `steering` and `throttle` are numbers, or functions of metres."""

    speed: object = 3.0
    offset: object = 0.0  # Left is positive.
    end: float = LENGTH  # Metres. Short of a lap, it ends as `outcome`.
    outcome: str = "off_track"
    steering: object = 0.0
    throttle: object = 2.0
    action: object = 0
    reset_at: float | None = None  # Metres at which it goes off and is put back.


def between(low, high, inside, outside):
    """A function of metres that is `inside` from `low` to `high`."""
    return lambda along: np.where((low <= along) & (along < high), inside, outside)


def planted_run(folder, plans, per_iteration=10):
    write_trace(folder, [])
    rows = pd.concat(_rows(plan, episode) for episode, plan in enumerate(plans))
    for iteration, own in rows.groupby(rows["episode"] // per_iteration):
        own.to_csv(folder / "training-simtrace" / f"{iteration}-iteration.csv", index=False)
    return ah.load_run(folder, cache=False)


def _at(value, along):
    return value(along) if callable(value) else np.full(np.shape(along), value)


def _rows(plan, episode):
    fine = np.linspace(0, plan.end, 2000)
    seconds = np.append(0, np.cumsum(np.diff(fine) / _at(plan.speed, fine[1:])))
    time = np.linspace(0, seconds[-1], round(seconds[-1] / STEP) + 1)
    along = np.interp(time, seconds, fine)
    centre = TRACK.point_at(along)
    left = TRACK.point_at(along, 1) - centre
    x, y = (centre + _at(plan.offset, along)[:, None] * left).T
    status = np.full(len(x), "in_progress", object)
    if plan.reset_at:
        status[np.searchsorted(along, plan.reset_at)] = "off_track"
    status[0], status[-1] = "prepare", "lap_complete" if plan.end == LENGTH else plan.outcome
    return pd.DataFrame({
        "episode": episode, "steps": np.arange(len(x)) + 1.0, "X": x, "Y": y,
        "yaw": np.degrees(np.arctan2(-left[:, 0], left[:, 1])),
        "steer": _at(plan.steering, along), "throttle": _at(plan.throttle, along),
        "action": _at(plan.action, along), "reward": along, "done": time == time[-1],
        "all_wheels_on_track": True, "progress": 100 * along / LENGTH,
        "closest_waypoint": TRACK.project(x, y).waypoint, "track_len": LENGTH,
        "tstamp": 10 + 30 * episode + time, "episode_status": status, "pause_duration": 0.0,
    })  # fmt: skip


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def drawn(ax, label):
    """The line or collection whose legend entry begins with `label`."""
    return next(one for one in (*ax.lines, *ax.collections) if one.get_label().startswith(label))
