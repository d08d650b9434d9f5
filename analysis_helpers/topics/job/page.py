"""The page of an exported job: what it does, the commands, and what the source did not tell."""

import re
import shlex
from collections.abc import Collection, Iterator
from importlib.resources import files
from typing import Any

import jinja2

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.wording import listed
from analysis_helpers.run.platform_limits import beyond_limits
from analysis_helpers.run.prefixes import copy_name, next_name
from analysis_helpers.topics.health.trust import failure
from analysis_helpers.topics.job.custom_files import IN_A_MODEL, NAMES
from analysis_helpers.topics.job.plan import UNKNOWN_PREFIX, Plan
from analysis_helpers.topics.job.run_env import is_plain, world_of
from analysis_helpers.topics.reward.acceptance import text_faults

# The hyperparameters that DeepRacer on AWS asks for, as its form words them.
FORM = {
    "batch_size": "Gradient descent batch size",
    "num_epochs": "Number of epochs",
    "lr": "Learning rate",
    "sac_alpha": "SAC alpha",
    "beta_entropy": "Entropy",
    "discount_factor": "Discount factor",
    "loss_type": "Loss type",
    "num_episodes_between_training": "Number of experience episodes",
}
MOST_FAULTS = 5  # Of the reward's. The reward_lab notebook lists them all.
_POSITION = re.compile(r"[\d.]+,-?[\d.]+")


def page(plan: Plan, written: Collection[str], later_clone: bool) -> str:
    """Markdown. `written` names the custom files that the source gave."""
    pages = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    pages.filters |= {"text": as_text, "quoted": shlex.quote}
    template = pages.from_string(files(__package__).joinpath("README.md.j2").read_text("utf-8"))
    missing = {name: IN_A_MODEL[name] for name in NAMES if name not in written}
    return template.render(
        plan=plan,
        step=plan.step,
        failed=failure(plan.run),
        written=written,
        later_clone=later_clone,
        missing={} if plan.races else missing,
        unknown_prefix=UNKNOWN_PREFIX if plan.prefix == UNKNOWN_PREFIX else None,
        by_hand=list(_by_hand(plan)),
        copy_name=copy_name(plan.name, plan.step.checkpoint or 0),
        rows=list(_form(plan)),
        refused=list(_refused(plan)),
    )


def as_text(value: Any) -> str:
    """One line in which Markdown finds no link, tag, table or formula."""
    printable = "".join(c if c.isprintable() else " " for c in str(value))
    return re.sub(r"([\\*<>\[\]|$&])", r"\\\1", printable).replace("://", r":\//")


def _by_hand(plan: Plan) -> Iterator[str]:
    """What run.env does not hold, and the racer has to see to."""
    settings, variables = plan.run.settings, plan.variables
    cleaner = Cleaner(settings.private_names)
    if unsafe := [n for n, v in variables.items() if not is_plain(cleaner.text(str(v)))]:
        yield f"Set {listed(unsafe, 20)} yourself: what the logs hold is not safe to write there."
    if "DR_WORLD_NAME" not in variables:
        yield "The source does not name the track, so DR_WORLD_NAME stays as you have it."
    elif not settings.world_name:
        yield "The logs do not name the track. Check DR_WORLD_NAME: it is the one that fits them."
    if world_of(plan.run).backwards is None:
        yield "The source does not tell the direction, which stays as you have it."
    if not plan.races and "DR_LOCAL_S3_PRETRAINED" not in variables:
        yield "The DR_LOCAL_S3_PRETRAINED lines stay as you have them. Check them."
    if plan.races and plan.alias is None:
        yield "The source does not say which checkpoint drove. Check DR_EVAL_CHECKPOINT."
    if plan.copies and settings.first_checkpoint is None:
        yield "The source does not number the checkpoints. For a clone, check the number."
    positions = settings.parameters.get("OBJECT_POSITIONS")
    if positions and all(_POSITION.fullmatch(str(each)) for each in positions):
        yield f'For the same obstacles, set DR_OA_OBJECT_POSITIONS="{";".join(positions)}".'
    if not plan.races and (workers := plan.run.episodes["worker"].nunique()) > 1:
        yield f"This job had {workers} workers, which is DR_WORKERS in system.env."
    if not plan.races and settings.worker_parameters:
        yield "Its workers had settings of their own. Keep your worker-N.env files."
    cleaner = Cleaner(settings.private_names)
    if cleaner.text(settings.reward_code or "") and cleaner.hidden:
        yield (
            f"The reward is copied unchanged, and may hold {cleaner.summary()}. "
            "Read it before you share this folder."
        )


def _form(plan: Plan) -> Iterator[tuple[str, Any, bool]]:
    """Each field of DeepRacer on AWS's form, its value, and whether that is a change."""
    old, new, track = plan.run.settings, plan.settings, plan.run.track
    if not plan.races:
        yield "Model name", next_name(plan.name), False
    if name := world_of(plan.run).undirected_name:
        yield "Track", name, False
    if track is not None and not track.partial:
        yield "Track direction", "Clockwise" if track.clockwise else "Counterclockwise", False
    if new.race_type:
        yield "Race type", str(new.race_type).replace("_", " ").capitalize(), False
    if plan.races:
        yield "Laps", plan.race.laps, False
        return
    if not plan.uses_model:  # A clone keeps these.
        if new.sensors:
            yield "Sensors", listed(new.sensors).replace("_", " ").capitalize(), False
        if new.algorithm:
            yield "Algorithm", "SAC" if new.algorithm == "sac" else "PPO", False
    for key, field in FORM.items():
        if key in new.hyperparameters:
            yield (
                field,
                new.hyperparameters[key],
                new.hyperparameters[key] != old.hyperparameters[key],
            )
    before, after = old.space, new.space
    for index, (was, now) in enumerate(zip(before.actions, after.actions, strict=True)):
        yield f"Action {index}", "{:g}°, {:g} m/s".format(*now), str(was) != str(now)
    if after.steering and after.speed:
        steering = "{:g}° to {:g}°".format(*after.steering)
        yield "Steering, right to left", steering, before.steering != after.steering
        yield "Speed", "{:g} to {:g} m/s".format(*after.speed), before.speed != after.speed


def _refused(plan: Plan) -> Iterator[str]:
    """What DeepRacer on AWS would not take. It is the racer's own, so it is not altered."""
    yield from beyond_limits(plan.settings.space, plan.settings.hyperparameters)
    if code := plan.settings.reward_code:
        yield from (f"the reward, {fault}" for fault in text_faults(code)[:MOST_FAULTS])
    if plan.settings.race_type not in (None, "TIME_TRIAL", "OBJECT_AVOIDANCE"):
        yield "it trains only for time trials and object avoidance"
