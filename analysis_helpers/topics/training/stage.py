"""Where a training run stands: the one reading of its trends that the advice rests on."""

from typing import Literal

import numpy as np
import pandas as pd

from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.training.collapses import last_collapse
from analysis_helpers.topics.training.performance import (
    FIRST_ITERATIONS,
    late_tally,
    performance_of,
)
from analysis_helpers.topics.training.trends import (
    CHANGING,
    LEARNT_CLEARLY,
    MANY_EXITS,
    exits_trend,
    gained_lately,
    had_time_to_learn,
    lap_time_trend,
    trend_or_none,
    verdict_of,
)

Stage = Literal["collapsed", "stuck", "safer", "faster", "early", "wilder", "slower", "plateau"]

FEW_EXITS = 0.3  # Per lap while exploring. With fewer, pace matters more to a race than exits do.
# Real runs that went on to improve stood still for up to 8 iterations of 20 episodes.
PLATEAU_ITERATIONS, PLATEAU_EPISODES = 12, 240


def late_exit_rate(run: Run) -> float:
    """Exits per lap in the last episodes."""
    late = late_tally(run)
    return late["exits"] / late["driven"]


def gets_round(run: Run) -> bool:
    """Whether it goes far enough between exits for its pace to mean something."""
    return late_exit_rate(run) <= MANY_EXITS


def early_gain(run: Run) -> pd.Series | None:
    """The `tally` of its first iterations, if it has since cut its exits by a fifth."""
    first = performance_of(run).head(FIRST_ITERATIONS)[["episodes", "exits", "driven"]].sum()
    was = first["exits"] / first["driven"]
    return first if late_exit_rate(run) < np.exp(LEARNT_CLEARLY) * was else None


@per_run
def stage_of(run: Run) -> Stage:
    """It is "stuck" if it never learnt, and "early" if it may still be learning."""
    collapse, exits = last_collapse(run), trend_or_none(exits_trend, run)
    if collapse and not collapse.recovered:
        return "collapsed"
    if exits is None:
        return "early"
    if exits.stuck:
        return "stuck"

    performance = performance_of(run)
    pace = verdict_of(lap_time_trend, run) if gets_round(run) else "unclear"
    # A model often buys one with the other. Then the one that matters more decides.
    if {exits.verdict, pace} == set(CHANGING) and late_exit_rate(run) < FEW_EXITS:
        return "faster" if pace == "improving" else "slower"
    if exits.verdict == "improving":
        return "safer"
    if exits.verdict == "worsening" and (gets_round(run) or had_time_to_learn(performance)):
        return "wilder"
    if pace == "improving":
        return "faster"

    long_enough = had_time_to_learn(performance)
    if gets_round(run):
        episodes = performance["episodes"].sum()
        long_enough = len(performance) >= PLATEAU_ITERATIONS and episodes >= PLATEAU_EPISODES
    if not long_enough or gained_lately(run, with_pace=gets_round(run)):
        return "early"
    return "slower" if pace == "worsening" else "plateau"
