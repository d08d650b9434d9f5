"""What is true of every logged step: its length, its clock and its statuses."""

from typing import Any

STEP_SECONDS = 1 / 15  # The camera's frame rate paces the simulator.
# Progress that jumps by half a lap in one step, in percent, has wrapped round the start line.
LEAP = 50
# Steps are stamped with Unix time until 2020, and later with the seconds since the simulator
# started. Unix time passed this in 2001, and a simulator would need 31 years to reach it.
EARLIEST_UNIX_TIME = 1e9

STATUSES = [
    *("in_progress", "prepare", "pause", "park", "lap_complete"),
    *("off_track", "crashed", "reversed", "immobilized", "time_up"),
]
CODE = {status: code for code, status in enumerate(STATUSES)}
INCIDENTS = ("off_track", "crashed", "reversed", "immobilized")
INCIDENT_CODES = [CODE[status] for status in INCIDENTS]


def is_unix_time(seconds: Any) -> Any:
    """Whether a time, or each of many, is from the wall clock and not the simulator's."""
    return seconds > EARLIEST_UNIX_TIME
