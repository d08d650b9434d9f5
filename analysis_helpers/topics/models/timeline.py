"""Models' learning on one axis, with each clone carrying on where its parent left off."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run
from analysis_helpers.topics.models.compare import model_names
from analysis_helpers.topics.training.performance import blocks_of, performance_of

POINTS = 60  # Per model.


def learning_timeline(runs: list[Run]) -> pd.DataFrame:
    """A row per model and iteration, or per few iterations of a long run.

    `steps` and `hours` (on the first worker's clock) run on from the checkpoint of the `parent`
    that a clone began with, if that is among `runs`. `chain` names the first model of the line.
    The rest is `completion` (percent of episodes), `exits_per_lap` and the flying `lap_time`.
    """
    names = dict(zip(runs, model_names(runs), strict=True))
    driven = [run for run in runs if len(run.episodes)]
    if not driven:
        raise NoDataError("None of these models has any steps in the source.")
    tables: dict[Run, pd.DataFrame] = {}
    clocks: dict[Run, pd.DataFrame] = {}

    def add(run: Run, descendants: tuple[Run, ...] = ()) -> None:
        others = [other for other in driven if other is not run and other not in descendants]
        parent = next((other for other in others if other.model == run.settings.parent), None)
        clock, chain = _clock(run), names[run]
        if parent is not None:
            add(parent, (*descendants, run))
            # A clone numbers its first checkpoint one above the one that it was given.
            first = run.settings.first_checkpoint
            given = first - 1 - (parent.settings.first_checkpoint or 0) if first else np.inf
            before = clocks[parent][clocks[parent].index < given]
            clock += (before if len(before) else clocks[parent].head(1)).iloc[-1]
            chain = tables[parent]["chain"].iloc[0]
        form = performance_of(run)
        blocks = blocks_of(form[form["traced"]], POINTS)
        clocks[run] = clock
        tables[run] = pd.DataFrame(
            {
                "model": names[run],
                "parent": None if parent is None else names[parent],
                "chain": chain,
                "iteration": blocks["last"],
                **{name: clock.loc[blocks["last"], name].to_numpy() for name in clock},
                "completion": 100 * blocks["finished"] / blocks["episodes"],
                "exits_per_lap": blocks["exits"] / blocks["driven"],
                "lap_time": blocks["lap_time"],
            }
        )

    for run in driven:
        add(run)
    return pd.concat([tables[run] for run in driven], ignore_index=True)


def _clock(run: Run) -> pd.DataFrame:
    """Steps and hours by the end of each iteration."""
    episodes = run.episodes
    steps = episodes.groupby("iteration")["steps"].sum().cumsum()
    own = episodes[episodes["worker"] == episodes["worker"].min()]
    # A restarted simulator sets its clock back.
    taken = np.maximum(np.diff(own["end"], prepend=own["start"].iloc[0]), own["end"] - own["start"])
    hours = taken.groupby(own["iteration"]).sum().reindex(steps.index, fill_value=0).cumsum() / 3600
    return pd.DataFrame({"steps": steps.astype(float), "hours": hours})
