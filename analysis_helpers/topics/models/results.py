"""The few figures by which a model is known at a glance."""

from typing import NamedTuple

import pandas as pd

from analysis_helpers.run.run import Run
from analysis_helpers.topics.training.performance import performance_of

RECENT_EPISODES = 100  # Five iterations at the usual size: the model as it ended, not as it began.


class Results(NamedTuple):
    best_lap: float  # Seconds.
    completion_rate: float  # This and `progress`, in percent, are over the recent episodes.
    progress: float
    episodes: int


def results(run: Run) -> Results:
    """From the traces, and the metrics where those outlast them. Raises NoDataError if neither."""
    untraced = performance_of(run).query("not traced")["iteration"]
    phase = "training" if run.kind == "training" else "evaluation"
    later = run.metrics[(run.metrics["phase"] == phase) & run.metrics["iteration"].isin(untraced)]
    parts = [run.episodes, later.sort_values("iteration", kind="stable")]
    driven = pd.concat([part[["time", "complete", "progress"]] for part in parts if len(part)])
    recent = driven.tail(RECENT_EPISODES)
    return Results(
        float(driven["time"][driven["complete"]].min()),
        float(recent["complete"].mean()),
        float(recent["progress"].mean()),
        len(driven),
    )
