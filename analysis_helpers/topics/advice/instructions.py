"""How to carry a decision out on the racing platforms, and its footnotes."""

from collections.abc import Iterator

import pandas as pd

from analysis_helpers.common.wording import listed
from analysis_helpers.run.obstacles import traffic
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.race_format import Race
from analysis_helpers.topics.advice.simulator_choice import alias_of
from analysis_helpers.topics.advice.step import Change, Decision
from analysis_helpers.topics.finding import answer_and_figures
from analysis_helpers.topics.health.trust import failure
from analysis_helpers.topics.training.collapses import last_collapse

NOTABLE_GAP = 0.1  # Seconds a race. A checkpoint that is quicker by less is not worth a footnote.
ALL_KEPT = 4  # Checkpoints. Of so few, none is early.
ON_CLOUD, ON_AWS = "DeepRacer-for-Cloud", "DeepRacer on AWS"
# Where each kind of change goes in DeepRacer on AWS's form. It has no field for the others.
IN_THE_FORM = {
    "actions": "the values under Action space",
    "hyperparameters": "the settings under Hyperparameters",
    "reward": "the reward in the code editor",
}


def how(
    run: Run, action: Decision, number: int | None, alias: str | None, changes: tuple[Change, ...]
) -> Iterator[str]:
    if failed := failure(run):
        yield failed.cure if action == "repair" else f"First, the failure. {' '.join(failed)}"
    if run.kind != "training":
        yield "Open the model's training run to see what more training or a clone could gain."
        return
    if action == "continue":
        yield "If the job has ended, clone its last checkpoint with no changes."
    if action == "repair" and number is not None:
        yield "To train it further after that, clone it."
    if action == "restart":
        yield from _on_platforms(
            run,
            "set DR_LOCAL_S3_PRETRAINED=False and a new DR_LOCAL_S3_MODEL_PREFIX.",
            f"create a new model, and not a clone.{_in_the_form(changes)}",
        )
    if number is None:
        return
    if action == "clone":
        yield from _to_clone(run, number, alias, changes)
    meanwhile = "" if action == "race" else " meanwhile"
    yield from _to_race(run, number, alias, f"To race checkpoint {number}{meanwhile}")
    has_name = alias == "best" or (alias and run.settings.platform == "drfc")
    if run.settings.first_checkpoint is None and not has_name:  # Then the number must be typed.
        yield (
            f"If this model is itself a clone, do not type {number}: type {number + 1} plus the "
            "number of the checkpoint that it was cloned from."
        )


def _in_the_form(changes: tuple[Change, ...]) -> str:
    fields = listed(IN_THE_FORM[change.kind] for change in changes if change.kind in IN_THE_FORM)
    words = f" In the form that opens, change {fields}." if fields else ""
    if any(change.kind not in IN_THE_FORM for change in changes):
        words += " Start points and workers cannot be set there."
    return words


def _on_platforms(run: Run, on_cloud: str, on_aws: str, purpose: str = "") -> Iterator[str]:
    """The console has closed, so its models and those of unknown origin get both ways."""
    ways = {"drfc": (ON_CLOUD, on_cloud), "droa": (ON_AWS, on_aws)}
    own = [ways[run.settings.platform]] if run.settings.platform in ways else ways.values()
    for platform, way in own:
        yield f"{purpose} in {platform}, {way}" if purpose else f"In {platform}, {way}"


def _copy(number: int) -> str:
    return f"run `dr-upload-model -c {number} -L`, which copies it to DR_UPLOAD_S3_PREFIX"


def _import(number: int) -> str:
    return (
        "first import it as a model of its own: in DeepRacer-for-Cloud, run "
        f"`droa-import-model --model-prefix PREFIX --checkpoint {number}`, where PREFIX is the "
        "model's folder in the bucket."
    )


def _to_race(run: Run, number: int, alias: str | None, purpose: str) -> Iterator[str]:
    on_cloud = f"set DR_EVAL_CHECKPOINT={alias}."
    if alias is None:
        on_cloud = f"{_copy(number)}, and evaluate that model."
    on_aws = "submit the model as it is." if alias == "best" else _import(number)
    return _on_platforms(run, on_cloud, on_aws, purpose)


def _to_clone(
    run: Run, number: int, alias: str | None, changes: tuple[Change, ...]
) -> Iterator[str]:
    parent = f"this model's folder in the bucket, DR_LOCAL_S3_PRETRAINED_CHECKPOINT={alias}"
    copy_first = ""
    if alias is None:
        copy_first, parent = f"{_copy(number)}. Then ", "that prefix"
    on_cloud = (
        f"{copy_first}set DR_LOCAL_S3_PRETRAINED=True, DR_LOCAL_S3_PRETRAINED_PREFIX to {parent}, "
        "and a new DR_LOCAL_S3_MODEL_PREFIX."
    )
    on_aws = "clone the model." if alias == "best" else f"{_import(number)} Clone that."
    return _on_platforms(
        run, on_cloud, on_aws + _in_the_form(changes), f"To clone checkpoint {number}"
    )


def notes(
    run: Run,
    action: Decision,
    number: int | None,
    race: Race,
    found: pd.DataFrame,
    checkpoints: pd.DataFrame | None,
) -> Iterator[str]:
    """`found` is the findings by topic, and `checkpoints` a training run's `checkpoint_table`."""
    if action == "continue" and found["verdict"]["reward_alignment"] == "pays_slow":
        yield "Its reward pays for slow driving. That can wait until it gets slower or levels off."
    if action == "continue" and found["verdict"].get("tracks") == "weak":
        answer, _ = answer_and_figures(found["text"]["tracks"])
        yield f"{answer} If that lasts once it levels off, give that track one more worker."
    if obstacle := traffic(run):
        yield (
            f"It drove among {obstacle}, and the logs do not say where those were. So no corner "
            "is blamed for a crash or for lost time, and a race time holds only for such a field."
        )
    if checkpoints is None or number is None:
        return
    table = checkpoints.set_index("checkpoint")
    saves = table["race_time"][number] - table["race_time"]
    quickest = table["quickest"].idxmax()
    if saves[quickest] >= NOTABLE_GAP:
        gone = "has been deleted"
        if pd.isna(table["on_disk"][quickest]):
            gone = "has most likely been deleted: the simulator keeps only its best and last few"
        yield f"Checkpoint {quickest} looks {saves[quickest]:.1f} s a race quicker, but {gone}."
    if table.index.get_loc(number) < (len(table) - 1) / 2 and len(table) > ALL_KEPT:
        yield f"Checkpoint {number} is an early one, but no later one that is left looks as good."
    for theirs in table.index[table["simulator_choice"] & table["kept"]]:
        if saves[theirs] < 0 and not alias_of(run, number) and alias_of(run, theirs):
            yield (
                f"The simulator's own best, checkpoint {theirs}, needs no copy. It looks "
                f"{-saves[theirs]:.1f} s a race slower."
            )
    collapse = last_collapse(run)
    if collapse and not collapse.recovered and table["iteration"][number] >= collapse.first:
        yield "No checkpoint from before the collapse is left. Use a copy of one, if you have any."
    if action == "continue":
        yield "A running job deletes checkpoints, so run `pitwall advise` again before you race."
    yield f"The advice is for a race of {race}."
