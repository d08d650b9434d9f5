"""Traces of a car that follows the demo circuit's centre line at a steady speed.

Everything about them can be worked out by hand.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

import analysis_helpers as ah
from analysis_helpers.demo.circuit import circuit

TRACK = circuit()
LENGTH = TRACK.length
ACTIONS = [(-20.0, 1.0), (0.0, 2.0), (20.0, 1.0)]


class Drive(NamedTuple):
    speed: float = 2.0
    start: float = 0.0  # Metres along the lap.
    share: float = 1.0  # Of a lap. Less than 1 ends off the track.
    reward: float = 1.0
    action: int = 1

    @property
    def steps(self):
        return round(self.share * LENGTH / self.speed * 15)

    @property
    def time(self):
        """With one step for the prepare row."""
        return (self.steps + 1) / 15


def write_trace(folder, iterations, track=True):
    """Write a model with these lists of Drives, one list to an iteration."""
    episode, clock = 0, 10.0
    (folder / "training-simtrace").mkdir(parents=True, exist_ok=True)
    if track:
        TRACK.save(folder / "Ring.npy")
        (folder / "training_params.yaml").write_text("WORLD_NAME: Ring\n")
    for number, drives in enumerate(iterations):
        tables = []
        for drive in drives:
            tables.append(_rows(drive, episode, clock))
            episode, clock = episode + 1, clock + drive.time + 1
        if tables:
            path = folder / "training-simtrace" / f"{number}-iteration.csv"
            pd.concat(tables).to_csv(path, index=False)
    return folder


def steady_run(folder, *iterations, track=True):
    return ah.load_run(write_trace(folder, iterations, track))


def _rows(drive, episode, clock):
    step = np.arange(drive.steps + 1)
    share = drive.share * step / drive.steps
    along = drive.start + share * LENGTH
    x, y = TRACK.point_at(along).T
    ahead = TRACK.point_at(along + 0.01) - TRACK.point_at(along)
    last = "lap_complete" if drive.share == 1 else "off_track"
    return pd.DataFrame({
        "episode": episode, "steps": step + 1.0, "X": x, "Y": y,
        "yaw": np.degrees(np.arctan2(ahead[:, 1], ahead[:, 0])),
        "steer": ACTIONS[drive.action][0], "throttle": ACTIONS[drive.action][1],
        "action": drive.action, "reward": drive.reward * (step > 0),
        "done": step == drive.steps, "all_wheels_on_track": True, "progress": 100 * share,
        "closest_waypoint": TRACK.project(x, y).waypoint, "track_len": LENGTH,
        "tstamp": clock + step / 15,
        "episode_status": ["prepare", *["in_progress"] * (drive.steps - 1), last],
        "pause_duration": 0.0,
    })  # fmt: skip
