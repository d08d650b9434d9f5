"""Start-up milestones and fatal errors in a log."""

import re
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.screen_lines import COLOUR
from analysis_helpers.run.steps import is_unix_time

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
        "Drove the first step": (b"\0",),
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
_FATAL = re.compile(rb'\{"simapp_exception"[^\n]*')
_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.)*)')
_RAISED = re.compile(rb"(?<![\w.])[\w.]{0,80}(?:Error|Exception)\b(?:: [^\n]*)?$", re.M)
_ADDRESS = re.compile(
    r"\b(s3|https?)://[^\s\"']+|arn:aws\S+|\b\d{12}\b|(?<=[Bb]ucket[ :=_])(?:name)?[ :='\"]*[\w.-]+"
)


def launch_start(text: bytes, earliest: int, first_row: int) -> int | None:
    """Where the launch that leads to `first_row` begins, if its start-up lines are there."""
    opening = _OPENINGS.search(text, earliest, first_row)
    return text.rfind(b"\n", 0, opening.start()) + 1 if opening else None


def read_events(text: bytes, secrets: list[str], first_time: np.ndarray) -> list[dict[str, Any]]:
    """Events as dicts. In `text` a zero byte stands for each trace row.

    A milestone has `side` None where this text does not show whose log it is, as happens in
    one file of many.
    """
    sides = [side for side, words in _OWN_WORDS.items() if any(word in text for word in words)]
    if len(first_time) and "simulator" not in sides:
        sides.insert(0, "simulator")
    found = []
    for side in sides or MILESTONES:
        for name, phrases in MILESTONES[side].items():
            places = [at for phrase in phrases if (at := text.find(phrase)) >= 0]
            if places and (phrases != (b"\0",) or len(first_time)):
                event = _event(text, min(places), side, name) | {"sure": bool(sides)}
                if phrases == (b"\0",) and is_unix_time(first_time[0]):
                    event["time"] = float(first_time[0])
                found.append(event)
    stamps = set()
    for event in sorted(found, key=lambda event: event["line"]):  # A stamp dates one event only.
        if not event.pop("own_stamp") and event["time"] in stamps:
            event["time"] = None
        stamps.add(event["time"])
    side = sides[0] if sides else "simulator"
    for name, at, message in _errors(text):
        event = _event(text, at, side, name) | {"sure": bool(sides)}
        found.append(event | {"message": _without_addresses(message, secrets)})
    return found


def _errors(text: bytes) -> list[tuple[str, int, str]]:
    """The simulator's own report of a fatal error, or else the last Python traceback."""
    if fatal := _FATAL.search(text):
        line = fatal[0][:5000].decode(errors="replace")
        message = match[1].replace('\\"', '"') if (match := _MESSAGE.search(line)) else line
        code = re.search(rb"FAULT_CODE: (\d{1,4})", text[fatal.end() : fatal.end() + 5000])
        known = f" (fault code {int(code[1])})" if code and int(code[1]) else ""
        return [("fatal", fatal.start(), message[:500] + known)]
    at = text.rfind(b"Traceback (most recent call last)")
    if at >= 0 and (raised := _RAISED.search(text[at : at + 20_000].replace(b"\r", b""))):
        return [("traceback", at, COLOUR.sub("", raised[0][:500].decode(errors="replace")))]
    return []


def _without_addresses(message: str, secrets: list[str]) -> str:
    for secret in secrets:
        message = message.replace(secret, "…")
    return _ADDRESS.sub("…", message)


def _event(text: bytes, at: int, side: str, name: str) -> dict[str, Any]:
    line = text.count(b"\n", 0, at) + 1
    time, own_stamp = _time(text, at)
    event = {"side": side, "event": name, "line": line, "message": ""}
    return event | {"time": time, "own_stamp": own_stamp}


def _time(text: bytes, at: int) -> tuple[float | None, bool]:
    """Unix time from the line's own stamp, or else from the last stamp that ROS printed."""
    start = text.rfind(b"\n", 0, at) + 1
    if stamp := re.match(rb"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)?", text[start : at + 1]):
        moment = pd.to_datetime(stamp[0].decode(), utc=True, errors="coerce")
        return None if pd.isna(moment) else moment.timestamp(), True
    stamps = re.findall(rb"\] \[(\d{10}\.\d+)", text[max(at - 20_000, 0) : at])
    return float(stamps[-1]) if stamps else None, False
