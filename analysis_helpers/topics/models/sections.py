"""Two models against each other in each corner and straight."""

from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Estimate, jackknife_ratio, welch_interval
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import require_track, sections
from analysis_helpers.topics.corners.passes import passes_of
from analysis_helpers.topics.corners.stints import recent_stints
from analysis_helpers.topics.finding import groups_of
from analysis_helpers.topics.models.courses import check_comparable
from analysis_helpers.topics.reward.alignment import SPIN, clean_passes

# Metres. A section's start that is further from the other model's centre line is not on its road.
MAX_OFFSET = 0.3
MIN_PASSES, MIN_EPISODES = 5, 3  # Fewer give no usable standard error.


def section_gaps(a: Run, b: Run, *, sectors: Any = None) -> pd.DataFrame:
    """A row per corner and straight of a's track, or per sector: the recent mean seconds in it.

    `gap` is `a` minus `b`, with Welch's 95% interval from `low` to `high`. It is missing where
    either has under 5 passes at speed.
    """
    check_comparable(a, b)
    a = with_options(a, sectors)
    table, rows = sections(a), []
    # Two files of one track can put the start line in different places.
    starts = require_track(a).point_at(table["start"].to_numpy())
    passes_a, passes_b = (_passes_from(run, starts, table["length"]) for run in (a, b))
    for number in range(len(table)):
        time_a = _mean_time(passes_a[passes_a["stretch"] == number])
        time_b = _mean_time(passes_b[passes_b["stretch"] == number])
        rows.append((time_a.value, time_b.value, *welch_interval(time_a, time_b)))
    numbers = pd.DataFrame(rows, columns=["a", "b", "gap", "low", "high"])
    if numbers["gap"].isna().all():
        raise NoDataError("There is no section that both have driven often enough at speed.")
    return table[["section", "first_waypoint", "last_waypoint"]].join(numbers)


def _passes_from(run: Run, starts: np.ndarray, lengths: pd.Series) -> pd.DataFrame:
    """The run's recent clean passes of the stretches that begin at these x and y."""
    found = require_track(run).project(starts[:, 0], starts[:, 1])
    passes = clean_passes(passes_of(recent_stints(run), np.nan_to_num(found.distance), lengths))
    on_road = np.abs(found.offset) < MAX_OFFSET
    return passes[on_road[passes["stretch"]]]


def _mean_time(passes: pd.DataFrame) -> Estimate:
    """With a jackknife error over iterations, since passes of one iteration are alike."""
    passes = passes[passes["time"] < SPIN * passes["time"].median()]
    if len(passes) < MIN_PASSES or passes["episode"].nunique() < MIN_EPISODES:
        return Estimate(np.nan, np.nan, groups=2)
    groups = passes["time"].groupby(groups_of(passes))
    mean, error = jackknife_ratio(groups.sum().to_numpy(), groups.size().to_numpy())
    return Estimate(mean, error, groups.ngroups)
