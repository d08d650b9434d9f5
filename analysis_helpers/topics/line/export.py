"""The files with which to train on a racing line."""

import json
import re
import tempfile
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from analysis_helpers.common.writing import Output, local_path
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.run.platform_limits import beyond_limits
from analysis_helpers.topics.line.actions import (
    MOST_SPEED_SHARE,
    MOST_TURN,
    Actions,
    action_count,
    keeps_parent,
    propose_actions,
    propose_ranges,
)
from analysis_helpers.topics.line.racing_line import RacingLine
from analysis_helpers.topics.reward.acceptance import WORDS
from analysis_helpers.topics.reward.preview.preview import Preview, preview_reward

NEW_MODEL = {
    "sensor": ["FRONT_FACING_CAMERA"],
    "neural_network": "DEEP_CONVOLUTIONAL_NETWORK_SHALLOW",
    "training_algorithm": "clipped_ppo",
}
USUAL_VERSION = "5"  # Where the run's own file is missing. Both platforms train it.


def reward_source(line: RacingLine) -> str:
    """The text of a reward_function.py that pays for fast progress along the line."""
    template = files(__package__).joinpath("reward.py.j2").read_text("utf-8")
    rows = line.points[["x", "y", "speed", "time"]].round(4)
    return jinja2.Template(template, keep_trailing_newline=True).render(
        # DeepRacer on AWS would refuse the file for a track called "download".
        track=ascii(re.sub("|".join(WORDS), lambda word: word[0].upper(), line.track.name)),
        clockwise=line.track.clockwise,
        lap_time=round(line.lap_time, 4),
        rows=map(tuple, rows.to_numpy().tolist()),
    )


def model_metadata(line: RacingLine, actions: Actions = "parent") -> dict[str, Any]:
    """The run's model_metadata.json with other actions. SAC becomes PPO for a list of them."""
    settings = line.settings
    logged = settings.sensors, settings.network, settings.algorithm
    metadata = {
        key: own or usual for (key, usual), own in zip(NEW_MODEL.items(), logged, strict=True)
    }
    metadata |= settings.model_metadata or {"version": USUAL_VERSION}
    if action_count(line, actions) is None:
        return metadata | {"action_space_type": "continuous", "action_space": propose_ranges(line)}
    table = propose_actions(line, actions)[["steering_angle", "speed"]]
    return metadata | {
        "training_algorithm": "clipped_ppo",
        "action_space_type": "discrete",
        "action_space": [
            action | {"index": at} for at, action in enumerate(table.to_dict("records"))
        ],
    }


def describe_export(line: RacingLine, actions: Actions = "parent") -> str:
    """What can be trained with these actions, in a sentence or two."""
    space = ActionSpace.from_metadata(model_metadata(line, actions)["action_space"])
    if keeps_parent(line, actions):
        text = (
            f"The action space ({space}) keeps the kind, size and order of this model's, and moves "
            f"by at most {MOST_TURN:g}° and {MOST_SPEED_SHARE:.0%} of a speed, so you can clone it."
        )
        if beyond_limits(line.parent, {}):
            text += " A value that DeepRacer on AWS would refuse may have moved further."
    else:
        own = f"this model's is {line.parent}" if str(line.parent) else "this model's is not known"
        text = f"The action space ({space}) is for a new model, and not for a clone: {own}."
    refused = beyond_limits(space, {})
    return f"{text} DeepRacer on AWS would refuse it: {refused[0]}." if refused else text


def preview_export(line: RacingLine, actions: Actions = "parent", **options: Any) -> Preview:
    """Where the exported reward and actions lead a quick learner. See `preview_reward`."""
    with tempfile.TemporaryDirectory() as folder:
        _, metadata, reward = export_line(line, folder, actions=actions)
        place = line.run or line.track
        return preview_reward(
            place, reward, metadata, car=line.limits, name="the export", **options
        )


def export_line(
    line: RacingLine,
    folder: str | PathLike[str],
    *,
    actions: Actions = "parent",
    overwrite: bool = False,
) -> list[Path]:
    """Write racing_line.csv, model_metadata.json and reward_function.py, and return their paths.

    `actions` is "parent" for the kind and number that the run's model has, a number, or None for a
    continuous space. If any of the files exists and `overwrite` is not set, raises PitwallError and
    writes none.
    """
    metadata = model_metadata(line, actions)
    texts = {
        "racing_line.csv": line.points.round(4).to_csv(index=False, lineterminator="\n"),
        "model_metadata.json": json.dumps(metadata, indent=2) + "\n",
        "reward_function.py": reward_source(line),
    }
    output = Output(
        local_path(folder),
        replace="anything" if overwrite else "nothing",
        advice="Choose another folder, or ask to overwrite.",
    )
    return output.write({name: text.encode() for name, text in texts.items()})
