"""One episode, step by step, on the official clock."""

import numpy as np
import pandas as pd

from analysis_helpers.run.laps import Lap
from analysis_helpers.run.motion import motion
from analysis_helpers.run.selection import steps_of
from analysis_helpers.run.steps import STEP_SECONDS


def lap_steps(lap: Lap) -> pd.DataFrame:
    """The lap's steps with their `motion`, but for a `prepare` row, whose position can be stale.

    `elapsed` is seconds on the official clock, and `along` is metres from the lap's own start.
    """
    row = lap.row
    steps = steps_of(lap.run, lap.run.episodes.loc[[row.name]])
    steps = pd.concat([steps, motion(lap.run, lap.episode)], axis=1)
    time = steps["time"].to_numpy(float)
    total = row["time"] if pd.notna(row["time"]) else time[-1] - time[0] + STEP_SECONDS
    elapsed = time - time[-1] + total
    if elapsed[0] < 0:  # In 2020 the trace's clock is real time, and slower than the official one.
        elapsed = (time - time[0] + STEP_SECONDS) * total / (time[-1] - time[0] + STEP_SECONDS)
    steps["elapsed"] = np.maximum.accumulate(elapsed)
    if len(steps) > 1 and steps["status"].iloc[0] == "prepare":
        steps = steps.iloc[1:]
    along = np.maximum.accumulate(steps["progress"].to_numpy(float)) / 100 * row["track_length"]
    return steps.assign(along=along)


def start_distance(lap: Lap, steps: pd.DataFrame) -> float:
    """Metres from the start line to where the lap began. NaN if its track is unknown."""
    length = lap.row["track_length"]
    behind = (steps["distance"] - steps["progress"] / 100 * length).dropna().to_numpy(float)
    if not len(behind):
        return np.nan
    turn = np.angle(np.exp(2j * np.pi * behind / length).mean())  # A mean that can wrap.
    return float(turn / (2 * np.pi) * length % length)
