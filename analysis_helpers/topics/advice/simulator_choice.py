"""What the simulator does with checkpoints: which it calls best and last, and which it keeps."""

import pandas as pd

from analysis_helpers.run.parts import job_metrics
from analysis_helpers.run.run import Run, per_run

UNFINISHED_LAP = 999.999  # The seconds that the simulator counts for one.
# It keeps its best and the three newest. The very newest has seldom driven, which leaves two.
NEWEST_KEPT = 2


@per_run
def simulator_choice(run: Run) -> float:
    """The number of its best checkpoint, or NaN if the source does not tell.

    The log's own line lags by an evaluation or two, so the simulator's rule goes before it.
    """
    restored = _flagged(run, "restored")
    # DeepRacer-for-Cloud restores the last unless told otherwise. The others restore the best.
    if run.settings.on_aws and pd.notna(restored):
        return restored
    named, evaluations = _flagged(run, "best"), _evaluations(run)
    means = _scores(run, evaluations).groupby(evaluations["checkpoint"]).mean().dropna()
    # Metrics that stop early know only the best up to then.
    if means.empty or named > means.index.max():
        return named
    by_rule = means[::-1].idxmax()  # A tie goes to the later checkpoint.
    return named if _deleted(run, by_rule) and pd.notna(named) else by_rule


def alias_of(run: Run, number: int | None) -> str | None:
    """The name, "best" or "last", if the simulator surely calls this checkpoint so.

    Its last is the latest to be evaluated. Without the evaluations there may be only the log's
    lagging word for either, and a wrong name would silently race another checkpoint.
    """
    evaluated = _evaluations(run)["checkpoint"]
    if run.kind != "training" or evaluated.empty or _flagged(run, "last") > evaluated.max():
        return None
    return {evaluated.max(): "last", simulator_choice(run): "best"}.get(number)


def evaluated_checkpoint(run: Run) -> int | None:
    """The one that drove an evaluation or race, if the source tells it and it is not deleted."""
    number = run.settings.first_checkpoint
    return None if number is None or _deleted(run, number) else number


def _deleted(run: Run, number: int) -> bool:
    return not _on_disk(run, pd.Series([number])).fillna(True).item()


def existence(run: Run, numbers: pd.Series) -> pd.DataFrame:
    """For these checkpoints, `on_disk` as the source says, and `kept`, which is never missing."""
    on_disk = _on_disk(run, numbers)
    is_recent = numbers > _last_driven(run, numbers) - NEWEST_KEPT
    by_rule = is_recent | (numbers == simulator_choice(run))
    return pd.DataFrame({"on_disk": on_disk, "kept": on_disk.fillna(by_rule).astype(bool)})


def _last_driven(run: Run, numbers: pd.Series) -> int:
    """The last checkpoint to drive in the whole job, of which `numbers` may be an early part."""
    first = run.settings.first_checkpoint or 0
    left_out = [first + iteration for _, iteration in run.left_out]
    # The newest that was saved, or that the metrics name, may not have driven yet.
    saved, in_metrics = run.checkpoints["checkpoint"], first + job_metrics(run)["iteration"]
    before_newest = [known.max() - 1 for known in (saved, in_metrics) if len(known)]
    return max([numbers.max(), *left_out, *before_newest])


def _on_disk(run: Run, numbers: pd.Series) -> pd.Series:
    """A source that shows any checkpoint to exist shows all that do: one that it omits is gone."""
    files = run.checkpoints.set_index("checkpoint")["on_disk"].astype("boolean")
    if_omitted = False if files.any() else pd.NA
    return files.reindex(numbers, fill_value=if_omitted).set_axis(numbers.index)


def _flagged(run: Run, column: str) -> float:
    return run.checkpoints["checkpoint"][run.checkpoints[column].astype(bool)].max()


def _evaluations(run: Run) -> pd.DataFrame:
    rows = job_metrics(run).query("phase == 'evaluation'")
    return rows.assign(checkpoint=rows["iteration"] + (run.settings.first_checkpoint or 0))


def _scores(run: Run, evaluations: pd.DataFrame) -> pd.Series:
    """Each evaluation episode by the job's BEST_MODEL_METRIC. Higher is better."""
    metric = str(run.settings.parameters.get("BEST_MODEL_METRIC")).lower()
    if metric == "laptime":
        return -evaluations["time"].where(evaluations["complete"], UNFINISHED_LAP)
    return evaluations["reward" if metric == "reward" else "progress"]
