"""Which model was cloned from which, and at what checkpoint."""

from analysis_helpers.run.prefixes import original_name
from analysis_helpers.run.run import Run


def model_names(runs: list[Run]) -> list[str]:
    """The runs' model names, or their own where that does not tell them apart."""
    for names in [run.model for run in runs], [run.name for run in runs]:
        if len(set(names)) == len(runs):
            return names
    return [f"{run.model} ({number})" for number, run in enumerate(runs, 1)]


def main_runs(runs: list[Run]) -> dict[Run, str]:
    """The runs that stand for the models, with their names.

    Those are the training jobs, and for a model with none, its evaluation with the most laps.
    """
    trained = {run.model for run in runs if run.kind == "training"}
    by_size = sorted(runs, key=lambda run: max(len(run.episodes), len(run.metrics)))
    largest = {run.model: run for run in by_size if run.model not in trained}
    chosen = [run for run in runs if run.kind == "training" or largest.get(run.model) is run]
    return dict(zip(chosen, model_names(chosen), strict=True))


def cloned_checkpoint(run: Run) -> int | None:
    """The parent's checkpoint that a clone began with. It numbers its own first one above that."""
    first = run.settings.first_checkpoint
    return first - 1 if first and run.kind == "training" and run.settings.parent else None


def parents_of(runs: list[Run]) -> dict[Run, Run]:
    """Each clone's parent, where that is among `runs`."""
    parents: dict[Run, Run] = {}
    for run in runs:
        # Reused names can make two models each other's parent.
        fitting = [r for r in runs if _may_be_parent(r, run) and run not in ancestry(r, parents)]
        if fitting:
            parents[run] = max(fitting, key=lambda other: _closeness(other, run))
    return parents


def ancestry(run: Run, parents: dict[Run, Run]) -> list[Run]:
    """The run, its parent, that one's parent and so on."""
    line = [run]
    while line[-1] in parents:
        line.append(parents[line[-1]])
    return line


def _may_be_parent(other: Run, clone: Run) -> bool:
    if not (named := clone.settings.parent):
        return False
    given, own_first = cloned_checkpoint(clone), other.settings.first_checkpoint
    # A prefix gets used again. A job that began after the checkpoint did not make it.
    began_later = other.kind == "training" and given is not None and (own_first or 0) > given
    names = {other.settings.model_id, other.model.rpartition("/")[2]}
    return bool(names & {named, original_name(named)}) and not began_later


def _closeness(other: Run, clone: Run) -> tuple[bool, bool, bool]:
    """Of several by one name: the one with that checkpoint, with that id, in the same folder."""
    given, driven = cloned_checkpoint(clone), other.iterations["checkpoint"]
    return (
        given is not None and given <= driven.max() + 1,  # Its newest checkpoint has not driven.
        other.settings.model_id == clone.settings.parent,
        other.model.rpartition("/")[0] == clone.model.rpartition("/")[0],
    )
