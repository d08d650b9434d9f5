"""The checkpoint that the simulator itself calls the best."""

import numpy as np
import pandas as pd

from analysis_helpers.run.run import Run

LOG_LAG = 2  # Iterations by which a whole log's last checkpoint may trail the metrics.
UNFINISHED_LAP = 999.999  # The seconds that the simulator counts for one.


def simulator_choice(run: Run) -> float:
    """Its number, as the source names it or else by the simulator's rule. NaN if neither tells."""
    checkpoints, first = run.checkpoints, run.settings.first_checkpoint or 0
    named = checkpoints["checkpoint"][checkpoints["best"].astype(bool)]
    last = checkpoints["checkpoint"][checkpoints["last"].astype(bool)].max()
    evaluations = run.metrics[run.metrics["phase"] == "evaluation"]
    # A log that stops early names only the best up to then.
    if len(named) and (
        evaluations.empty or last >= first + evaluations["iteration"].max() - LOG_LAG
    ):
        return named.iloc[-1]
    means = _scores(run, evaluations).groupby(evaluations["iteration"]).mean().dropna()
    latest_first = means[::-1]  # A tie goes to the later checkpoint.
    return first + latest_first.idxmax() if len(means) else np.nan


def _scores(run: Run, evaluations: pd.DataFrame) -> pd.Series:
    """Each evaluation episode by the job's BEST_MODEL_METRIC. Higher is better."""
    metric = str(run.settings.parameters.get("BEST_MODEL_METRIC")).lower()
    if metric == "laptime":
        return -evaluations["time"].where(evaluations["complete"], UNFINISHED_LAP)
    return evaluations["reward" if metric == "reward" else "progress"]
