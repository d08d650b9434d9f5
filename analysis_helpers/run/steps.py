"""What is true of every logged step: its length, its clock and its statuses."""

from typing import Any

import numpy as np

STEP_SECONDS = 1 / 15  # The camera's frame rate paces the simulator.
FIRST_STEP = 1  # An episode opens with this step, or in 2019 with step 0.
# Progress that jumps by half a lap in one step, in percent, has wrapped round the start line.
LEAP = 50
# Steps are stamped with Unix time until 2020, and later with the seconds since the simulator
# started. Unix time passed this in 2001, and a simulator would need 31 years to reach it.
EARLIEST_UNIX_TIME = 1e9
# A stall is a wait for the next step of over this many usual intervals: 0.2 s, if the simulator
# keeps time. One or two late frames are common in healthy runs.
STALL_STEPS = 3
_SAMPLED_INTERVALS = 5000  # Enough to fix the median to a millisecond.

STATUSES = [
    *("in_progress", "prepare", "pause", "park", "lap_complete"),
    *("off_track", "crashed", "reversed", "immobilized", "time_up"),
]
CODE = {status: code for code, status in enumerate(STATUSES)}
HELD = ("prepare", "pause", "park")  # The car is not being driven.
INCIDENTS = ("off_track", "crashed", "reversed", "immobilized")
INCIDENT_CODES = [CODE[status] for status in INCIDENTS]


def is_unix_time(seconds: Any) -> Any:
    """Whether a time, or each of many, is from the wall clock and not the simulator's."""
    return seconds > EARLIEST_UNIX_TIME


def usual_interval(time: np.ndarray) -> float:
    """The median seconds between steps, given a run's `time` column. Never below STEP_SECONDS."""
    sample = np.arange(1, len(time), len(time) // _SAMPLED_INTERVALS + 1)
    intervals = time[sample] - time[sample - 1]
    intervals = intervals[np.isfinite(intervals)]
    median = np.median(intervals) if len(intervals) else 0
    return max(float(median), STEP_SECONDS)


def stall_seconds(time: np.ndarray) -> float:
    """The seconds between two steps above which the simulator stalled, given the `time` column."""
    return STALL_STEPS * usual_interval(time)
