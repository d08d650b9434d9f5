"""Start-up milestones and fatal errors in a log."""

import re

import numpy as np
import pandas as pd

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.loading.formats.failures import find_failure
from analysis_helpers.loading.records import Event
from analysis_helpers.run.steps import is_unix_time

ROW = b"\0"  # Stands for each trace row in a log's text, once the rows have been taken out.
# In the order of a healthy launch, each with the words that different releases print for it.
MILESTONES = {
    "simulator": {
        "Read the job's parameters": (b"Successfully downloaded yaml file",),
        "Started ROS": (b"started roslaunch server", b"ros2 launch"),
        "Fetched the reward function": (b"downloaded reward function",),
        "Read the action space": (b"ction space from file",),
        "Found the trainer": (b"downloaded ip config", b"Received IP from SageMaker"),
        "Read the hyperparameters": (b"downloaded hyperparameters", b"Received Sagemaker hyperp"),
        "Loaded a checkpoint": (b"Restoring from path", b"Loading checkpoint"),
        "Placed the car": (b"Reset agent finished",),
        "Drove the first step": (ROW,),
    },
    "trainer": {
        "Published the hyperparameters": (b"uploaded hyperparameters", b"Uploaded hyperparameters"),
        "Published its address": (b"uploaded ip address",),
        "Built the network": (b"## Creating graph",),
        "Saved the first checkpoint": (b"Saving in path",),
        "Froze the model": (b"saved intermediate frozen graph",),
        "Signalled that it is ready": (b"uploaded .ready",),
        "Received the first episode": (b"Training>", b"Training\x1b[0m - "),
        "Updated the policy": (b"Policy training",),
    },
}
# Lines that only one of the two prints.
_OWN_WORDS = {
    "simulator": (
        *(b"roslaunch", b"ros2 launch", b"downloaded yaml file", b"Reset agent", b"rollout_worker"),
        *(b"Starting as worker", b"simulation_worker.exceptions", b"downloaded reward function"),
    ),
    "trainer": (
        *(
            b"ploaded hyperparameters",
            b"uploaded ip address",
            b"Saving in path",
            b"Policy training",
        ),
        *(b"training_worker", b"sagemaker-containers", b"sagemaker-training-toolkit"),
    ),
}
_OPENINGS = re.compile(
    rb"RoboMaker Log Recorder|Starting as worker|\[launch\]: All log files|logging to /"
    rb"|Successfully downloaded yaml file|started roslaunch server|Sensor list|'WORLD_NAME'"
)
# What a container that is at work prints again and again.
_WORK = (ROW, b"Training>", b"Training\x1b[0m - ", b"Policy training", b"Testing>")
_LINE_STAMP = re.compile(rb"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)?")
_ROS_STAMP = re.compile(rb"\] \[(\d{10}\.\d+)")
_STAMP_REACH = 20_000  # Bytes. A stamp further back says little about a line's time.
_LONGEST_MESSAGE = 500


def launch_start(text: bytes, earliest: int, first_row: int) -> int | None:
    """Where the launch that leads to `first_row` begins, if its start-up lines are there."""
    opening = _OPENINGS.search(text, earliest, first_row)
    return text.rfind(b"\n", 0, opening.start()) + 1 if opening else None


def read_events(text: bytes, private_names: list[str], first_time: np.ndarray) -> list[Event]:
    """The milestones of a log's text, then the error that ended it.

    `first_time` holds the first trace row's clock, if there is a row. An event is not `sure` of
    its side where the text does not show whose log it is, as happens in one file of many.
    """
    has_rows = len(first_time) > 0
    sides = [
        side
        for side, words in _OWN_WORDS.items()
        if (side == "simulator" and has_rows) or any(word in text for word in words)
    ]
    milestones = _milestones(text, sides or list(MILESTONES), has_rows)
    times = _times(text, [at for at, _, _ in milestones])
    if has_rows and is_unix_time(first_time[0]):
        times[text.find(ROW)] = float(first_time[0])

    def event(at: int, side: str, name: str, time: float | None, message: str = "") -> Event:
        return Event(side, name, text.count(b"\n", 0, at) + 1, time, message, sure=bool(sides))

    events = [event(at, side, name, times[at]) for at, side, name in milestones]
    failure = find_failure(text, _last_work(text, max(times, default=0)))
    # Any text can quote a traceback, so one counts only beside other signs of a job.
    if failure and (sides or milestones or failure.name == "fatal"):
        message = _shortened(Cleaner(private_names).text(failure.message))
        time = _times(text, [failure.at])[failure.at]
        events.append(event(failure.at, (sides or ["simulator"])[0], failure.name, time, message))
    return events


def _milestones(text: bytes, sides: list[str], has_rows: bool) -> list[tuple[int, str, str]]:
    """The first place, the side and the name of each milestone in the text."""
    found = []
    for side in sides:
        for name, phrases in MILESTONES[side].items():
            places = [at for phrase in phrases if (at := text.find(phrase)) >= 0]
            if places and (has_rows or ROW not in phrases):
                found.append((min(places), side, name))
    return found


def _last_work(text: bytes, last_milestone: int) -> int:
    last = last_milestone
    for phrase in _WORK:
        last = max(last, text.rfind(phrase, last))
    return last


def _times(text: bytes, places: list[int]) -> dict[int, float | None]:
    """Unix time at each place: its line's own stamp, or else the last that ROS printed before it.

    One stamp of ROS dates only the first place after it.
    """
    times: dict[int, float | None] = {}
    for at in sorted(places):
        if stamp := _LINE_STAMP.match(text, text.rfind(b"\n", 0, at) + 1, at + 1):
            moment = pd.to_datetime(stamp[0].decode(), utc=True, errors="coerce")
            times[at] = None if pd.isna(moment) else moment.timestamp()
        else:
            earlier = _ROS_STAMP.findall(text, max(at - _STAMP_REACH, 0), at)
            is_new = earlier and float(earlier[-1]) not in times.values()
            times[at] = float(earlier[-1]) if is_new else None
    return times


def _shortened(message: str) -> str:
    """Cut from the middle, since the end may hold a fault code."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}…{message[-half:]}"
