"""Two models against each other in each corner and straight."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import jackknife_ratio, welch_interval
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections, track_of
from analysis_helpers.topics.corners.passes import passes_of
from analysis_helpers.topics.corners.stints import recent_stints
from analysis_helpers.topics.finding import groups_of
from analysis_helpers.topics.models.compare import check_comparable


def section_gaps(a: Run, b: Run) -> pd.DataFrame:
    """A row per corner and straight of a's track: the recent mean time through it, in seconds.

    `gap` is `a` minus `b`, with a 95% interval from `low` to `high`. It is missing where either
    has under 5 passes at speed.
    """
    check_comparable(a, b)
    table, rows = sections(a), []
    # Two files of one track can put the start line in different places.
    gates = track_of(a).point_at(table["start"].to_numpy())
    times = []
    for run in a, b:
        found = track_of(run).project(gates[:, 0], gates[:, 1])
        passes = passes_of(recent_stints(run), np.nan_to_num(found.distance), table["length"])
        known = (np.abs(found.offset) < 0.3)[passes["stretch"]]
        times.append(passes[passes["timed"] & (passes["clear"] > 0.5) & known])
    for number in range(len(table)):
        both = [_mean_time(passes[passes["stretch"] == number]) for passes in times]
        rows.append((both[0][0], both[1][0], *welch_interval(both[0], both[1])))
    numbers = pd.DataFrame(rows, columns=["a", "b", "gap", "low", "high"])
    if numbers["gap"].isna().all():
        raise NoDataError("There is no section that both have driven often enough at speed.")
    return table[["section", "first_waypoint", "last_waypoint"]].join(numbers)


def _mean_time(passes: pd.DataFrame) -> tuple[float, float, int]:
    passes = passes[passes["time"] < 2 * passes["time"].median()]  # Not spins.
    if len(passes) < 5 or passes["episode"].nunique() < 3:
        return np.nan, np.nan, 2
    group = groups_of(passes)
    return *jackknife_ratio(np.bincount(group, passes["time"]), np.bincount(group)), group.max() + 1
