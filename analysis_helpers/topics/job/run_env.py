"""The lines of DeepRacer-for-Cloud's run.env, which it splits at white space and passes to eval."""

import re
from typing import Any, NamedTuple

from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.race_format import Race

HEADER = """\
# Each line replaces the one of the same name in your run.env. README.md has a command for that.
# Do not add them at its end, or the new job's metrics will overwrite the old job's.
"""
# No shell reads anything into these, and no command takes them for an option or a parent folder.
_PLAIN = re.compile(r"(?!.*\.\.)[A-Za-z0-9_][A-Za-z0-9._/-]{0,255}")

# The simulator's parameters, and the variables that DeepRacer-for-Cloud makes them from.
_ALWAYS = {
    "RACE_TYPE": "DR_RACE_TYPE",
    "ENABLE_DOMAIN_RANDOMIZATION": "DR_ENABLE_DOMAIN_RANDOMIZATION",
    "PENALTY_SECONDS": "DR_H2B_BOT_CAR_PENALTY",
    **{
        name: f"DR_OA_{name}"
        for name in (
            *("NUMBER_OF_OBSTACLES", "MIN_DISTANCE_BETWEEN_OBSTACLES", "OBSTACLE_TYPE"),
            *("RANDOMIZE_OBSTACLE_LOCATIONS", "IS_OBSTACLE_BOT_CAR"),
        )
    },
    **{
        name: f"DR_H2B_{name}"
        for name in (
            *("NUMBER_OF_BOT_CARS", "MIN_DISTANCE_BETWEEN_BOT_CARS", "BOT_CAR_SPEED"),
            *("RANDOMIZE_BOT_CAR_LOCATIONS", "IS_LANE_CHANGE", "LANE_CHANGE_DISTANCE"),
            *("LOWER_LANE_CHANGE_TIME", "UPPER_LANE_CHANGE_TIME"),
        )
    },
}
_IN_TRAINING = {
    name: f"DR_TRAIN_{name}"
    for name in (
        *("CHANGE_START_POSITION", "START_POSITION_OFFSET", "ROUND_ROBIN_ADVANCE_DIST"),
        *("ALTERNATE_DRIVING_DIRECTION", "MIN_EVAL_TRIALS", "BEST_MODEL_METRIC"),
    )
}


class World(NamedTuple):
    """A track file, and whether it is driven backwards. None where the source does not tell."""

    name: str | None
    backwards: bool | None

    @property
    def undirected_name(self) -> str:
        """As DeepRacer on AWS lists it, with the direction a setting of its own. It may be ""."""
        return re.sub("_c?cw$", "", self.name or "")


def is_plain(value: Any) -> bool:
    """Whether a value can stand unquoted in run.env or a command."""
    return bool(_PLAIN.fullmatch(str(value)))


def world_of(run: Run) -> World:
    """The track that fits the driving has the direction, which the stated name may leave out."""
    stated, track = run.settings.world_name, run.track
    if track is not None and not track.rebuilt and track.name.startswith(stated or ""):
        return World(track.name, bool(track.is_reversed))
    return World(stated, run.settings.parameters.get("REVERSE_DIR"))


def training_variables(
    parameters: dict[str, Any], world: World, prefix: str, pretrained: dict[str, Any]
) -> dict[str, Any]:
    """`pretrained` holds the DR_LOCAL_S3_PRETRAINED variables."""
    return {
        "DR_LOCAL_S3_MODEL_PREFIX": prefix,
        **pretrained,
        "DR_WORLD_NAME": world.name,
        "DR_TRAIN_REVERSE_DIRECTION": world.backwards,
        **{variable: parameters.get(name) for name, variable in (_ALWAYS | _IN_TRAINING).items()},
    }


def evaluation_variables(
    parameters: dict[str, Any], world: World, prefix: str, alias: str | None, race: Race
) -> dict[str, Any]:
    return {
        "DR_LOCAL_S3_MODEL_PREFIX": prefix,
        "DR_EVAL_CHECKPOINT": alias,
        "DR_EVAL_NUMBER_OF_TRIALS": race.laps,
        "DR_EVAL_OFF_TRACK_PENALTY": race.off_track,
        "DR_EVAL_COLLISION_PENALTY": race.crash if race.has_crashes else None,
        "DR_WORLD_NAME": world.name,
        "DR_EVAL_REVERSE_DIRECTION": world.backwards,
        **{variable: parameters.get(name) for name, variable in _ALWAYS.items()},
    }


def run_env(variables: dict[str, Any]) -> str:
    """A line for each variable that is known and plain."""
    known = {name: value for name, value in variables.items() if value is not None}
    return HEADER + "".join(f"{name}={value}\n" for name, value in known.items() if is_plain(value))
