"""One episode, step by step, on the official clock."""

import numpy as np
import pandas as pd

from analysis_helpers.run.laps import Lap
from analysis_helpers.run.motion import position
from analysis_helpers.run.selection import steps_of
from analysis_helpers.run.steps import STEP_SECONDS


def lap_steps(lap: Lap) -> pd.DataFrame:
    """The lap's steps with their `position`, but for a stale first row.

    `elapsed` is seconds on the official clock, and `along` is metres from the lap's own start.
    """
    row = lap.row
    steps = steps_of(lap.run, lap.rows)
    steps = pd.concat([steps, position(lap.run, lap.episode)], axis=1)
    steps["elapsed"] = _official_clock(steps["time"].to_numpy(float), row["time"])
    steps = without_stale_row(steps)
    along = np.maximum.accumulate(steps["progress"].to_numpy(float)) / 100 * row["track_length"]
    return steps.assign(along=along)


def without_stale_row(steps: pd.DataFrame) -> pd.DataFrame:
    """One episode's steps but for its `prepare` row, which can show the car's previous place."""
    return steps.iloc[1:] if len(steps) > 1 and steps["status"].iloc[0] == "prepare" else steps


def _official_clock(time: np.ndarray, official: float) -> np.ndarray:
    """Seconds since the start at each step, ending on the `official` time if that is known."""
    traced = time - time[0] + STEP_SECONDS
    total = official if pd.notna(official) else traced[-1]
    elapsed = total - (traced[-1] - traced)
    if elapsed[0] < 0:  # In 2020 the trace's clock is real time, and slower than the official one.
        elapsed = traced * total / traced[-1]
    return np.maximum.accumulate(elapsed)


def start_distance(lap: Lap, steps: pd.DataFrame) -> float:
    """Metres from the start line to where the lap began. NaN if its track is unknown."""
    length = lap.row["track_length"]
    starts = (steps["distance"] - steps["progress"] / 100 * length).dropna().to_numpy(float)
    if not len(starts):
        return np.nan
    # Each step gives an estimate. Their circular mean is right across the start line too.
    angle = np.angle(np.exp(2j * np.pi * starts / length).mean())
    return float(angle / (2 * np.pi) * length % length)
