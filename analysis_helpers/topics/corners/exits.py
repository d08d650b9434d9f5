"""Where the car leaves the track, per pass, and how it was driving just before."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.intervals import t_interval, wilson_interval
from analysis_helpers.run.motion import dynamics
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.corners.passes import passes_of
from analysis_helpers.topics.corners.stints import RUN_OUT, Stints, recent_stints
from analysis_helpers.topics.finding import groups_of

WARNING = 1.0  # Metres before the usual exit point at which passes are compared.


def exit_table(run: Run) -> pd.DataFrame:
    """A row per corner and straight: recent `passes` and `exits`, crashes included.

    `rate` is exits per 100 passes, with a 95% interval from `low` to `high`. An exit within 0.6 m
    after a corner counts as the corner's, and a part pass counts in part.
    """
    return _table(run).drop(columns=["start", "length", "dispersion"])


@per_run
def _table(run: Run) -> pd.DataFrame:
    table, stints = sections(run), recent_stints(run)
    unknown = (table["start"] - np.roll(table["end"], 1) + 1) % stints.length - 1  # Road before it.
    lends = (unknown < 0.01) & (table["kind"] == "straight")
    lent = np.minimum(RUN_OUT, table["length"] / 2) * lends
    table["start"] += lent
    table["length"] += np.roll(lent + np.minimum(unknown, RUN_OUT).round(2), -1) - lent
    passes = passes_of(stints, table["start"], table["length"])
    group = groups_of(passes)
    cell, size = group * len(table) + passes["stretch"], (group.max(initial=0) + 1) * len(table)
    exits, tries = (
        np.bincount(cell, weights, size).reshape(-1, len(table))
        for weights in (passes["exit"], passes["covered"].mask(passes["exit"], 1))
    )
    count, total = exits.sum(axis=0), tries.sum(axis=0).round()
    rate = count / np.maximum(total, 1)
    # Exits come in bunches, by checkpoint, so the passes are worth fewer independent ones.
    bunching = ((exits - rate * tries) ** 2).sum(axis=0) * len(exits) / max(len(exits) - 1, 1)
    dispersion = np.maximum(bunching / np.maximum(count * (1 - rate), 0.5), 1)
    low, high = wilson_interval(count / dispersion, total / dispersion)
    columns = ["section", "kind", "direction", "first_waypoint", "last_waypoint", "start", "length"]
    return table[columns].assign(
        passes=total.astype(int),
        exits=count.astype(int),
        rate=np.where(total > 0, 100 * rate, np.nan),
        low=100 * np.minimum(low, rate),
        high=100 * np.maximum(high, rate),
        dispersion=dispersion,
    )


def exit_signs(run: Run, section: str) -> pd.DataFrame:
    """How passes that left the track in `section` differed 1 m earlier from those that did not.

    A row each for `speed` (m/s), `offset` (m, left is positive) and `slip` (degrees either way):
    the means of the `failed` and the `survived`, and their `difference` with a 99% interval.
    This is association: it does not show the cause.
    """
    table, stints = _table(run).set_index("section"), recent_stints(run)
    if section not in table.index:
        raise PitwallError(f"No section {section!r}. Choose from {', '.join(table.index)}.")
    start, length = table.loc[section, ["start", "length"]]
    ends = _exits_in(stints, start, length)
    too_few = NoDataError(
        f"Too few passes at speed have failed and survived in {section} to compare."
    )
    if not len(ends):
        raise too_few
    gate = np.median((stints.along[ends] - start) % stints.length) - WARNING
    passes = passes_of(
        stints, np.array([(start + gate) % stints.length]), np.array([length - gate])
    )
    # A car that is off within half that distance was already leaving.
    at_risk = ~passes["exit"] | (passes["covered"] * (length - gate) > max(WARNING / 2, -gate))
    passes = passes[passes["flying"] & at_risk & (passes["exit"] | (passes["clear"] >= 0))]
    failed = passes["exit"].to_numpy()
    if min(failed.sum(), (~failed).sum()) < 5:
        raise too_few
    rows = stints.steps["row"].to_numpy()[passes["enter"].round().astype(int)]
    slip = dynamics(run, run.steps["episode"].to_numpy()[rows])["slip"].loc[rows].abs()
    signs = {"speed": passes["entry_speed"], "offset": passes["entry_offset"], "slip": slip}
    found = [(name, *_contrast(values.to_numpy(float), failed)) for name, values in signs.items()]
    return pd.DataFrame(found, columns=["sign", "failed", "survived", "difference", "low", "high"])


def _exits_in(stints: Stints, start: float, length: float) -> np.ndarray:
    """The positions in `stints.steps` of the exits in this stretch of the lap."""
    ends = stints.last[stints.exits]
    return ends[(stints.along[ends] - start) % stints.length < length]


def _contrast(values: np.ndarray, failed: np.ndarray) -> tuple[float, ...]:
    a, b = (pd.Series(values[side]).dropna() for side in (failed, ~failed))
    error, freedom = np.hypot(a.sem(), b.sem()), min(len(a), len(b)) - 1
    return a.mean(), b.mean(), *t_interval(a.mean() - b.mean(), error, freedom, 0.99)
