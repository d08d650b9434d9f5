"""Models' learning on one axis, with each clone carrying on where its parent left off."""

from itertools import pairwise

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run, as_runs, per_run
from analysis_helpers.topics.models.lineage import (
    ancestry,
    cloned_checkpoint,
    model_names,
    parents_of,
)
from analysis_helpers.topics.training.performance import blocks_of, performance_of

POINTS = 60  # Per model: few enough that several curves can be told apart.


def learning_timeline(runs: Run | list[Run]) -> pd.DataFrame:
    """A row per model and iteration, or per few iterations of a long run.

    `steps` and `hours` (on the first worker's clock) run on from the checkpoint of the `parent`
    that a clone began with, if that is among `runs`. `chain` names the first model of the line.
    The rest is `completion` (percent of episodes), `exits_per_lap` and the flying `lap_time`.
    """
    runs = as_runs(runs)
    names = dict(zip(runs, model_names(runs), strict=True))
    driven = [run for run in runs if len(run.episodes)]
    if not driven:
        raise NoDataError("None of these models has any steps in the source.")
    tables, parents = [], parents_of(driven)
    for run in driven:
        line = ancestry(run, parents)
        clock = _clock(run) + sum(_inherited(child, parent) for child, parent in pairwise(line))
        performance = performance_of(run)
        blocks = blocks_of(performance[performance["traced"]], POINTS)
        columns = {
            "model": names[run],
            "parent": names[line[1]] if len(line) > 1 else None,
            "chain": names[line[-1]],
            "iteration": blocks["last"],
            "steps": clock.loc[blocks["last"], "steps"].to_numpy(),
            "hours": clock.loc[blocks["last"], "hours"].to_numpy(),
            "completion": 100 * blocks["finished"] / blocks["episodes"],
            "exits_per_lap": blocks["exits"] / blocks["driven"],
            "lap_time": blocks["lap_time"],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _inherited(child: Run, parent: Run) -> pd.Series:
    """The parent's own steps and hours up to the checkpoint that was cloned, or else all."""
    clock, given = _clock(parent), cloned_checkpoint(child)
    if given is None:
        return clock.iloc[-1]
    before = clock[clock.index < given - (parent.settings.first_checkpoint or 0)]
    return before.iloc[-1] if len(before) else clock.iloc[0]


@per_run
def _clock(run: Run) -> pd.DataFrame:
    """Steps and hours by the end of each iteration."""
    episodes = run.episodes
    steps = episodes.groupby("iteration")["steps"].sum().cumsum()
    own = episodes[episodes["worker"] == episodes["worker"].min()]
    # A restarted simulator sets its clock back.
    taken = np.maximum(np.diff(own["end"], prepend=own["start"].iloc[0]), own["end"] - own["start"])
    hours = taken.groupby(own["iteration"]).sum().reindex(steps.index, fill_value=0).cumsum() / 3600
    return pd.DataFrame({"steps": steps.astype(float), "hours": hours})
