"""Where the car loses time: the gap between its usual and its good passes of each section."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import percentile_interval, weighted_quantiles
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.corners.passes import section_passes
from analysis_helpers.topics.finding import groups_of, recent

# Quantiles whose mean is a good pass and a usual one. The very best passes owe too much to luck.
GOOD, USUAL = [0.05, 0.1, 0.15], [0.4, 0.5, 0.6]
MIN_PASSES = 20
RESAMPLES = 200
_NUMBERS = ["passes", "usual", "good", "loss", "low", "high"]
_CAUSES = ["from_path", "from_speed", "entry_offset", "entry_speed"]


def time_loss_table(run: Run) -> pd.DataFrame:
    """A row per corner and straight, from the recent passes that survived the next corner.

    `loss` is the `usual` (median) time less a `good` one (the fastest tenth) in seconds, with a
    95% interval. It splits into `from_path` and `from_speed`. `entry_offset` (m, left is positive)
    and `entry_speed` (m/s) say how the fast passes differ on entry, and are missing unless they
    clearly do. A corner `stands_out` if it clearly loses more than the others for the time spent
    in it. A section with under 20 passes has no interval.
    """
    return _table(run).copy()


@per_run
def _table(run: Run) -> pd.DataFrame:
    recent(run)  # A job with no steps should say so, and not ask for a track.
    table, passes = sections(run), section_passes(run)
    passes = passes[passes["survived"]]
    if passes.empty:
        raise NoDataError(
            "The car has not passed a corner at speed and stayed on, so nothing can be timed. "
            "Look again once it gets further round."
        )
    # A quicker checkpoint is quicker everywhere, which says nothing of any one corner.
    relative = passes["time"] / passes.groupby("section", observed=True)["time"].transform("median")
    by_iteration = relative.groupby(passes["iteration"])
    form = by_iteration.transform("median").where(by_iteration.transform("size") >= 30, 1)
    passes = passes.assign(time=passes["time"] / form, group=groups_of(passes))
    groups = passes["group"].max() + 1
    weights = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)

    rows, draws = {}, np.full((len(table), RESAMPLES), np.nan)
    for number, own in passes.groupby(passes["section"].cat.codes):
        time = own["time"].to_numpy()
        good, usual = np.quantile(time, [GOOD, USUAL]).mean(axis=1)
        rows[number] = {"passes": len(own), "usual": usual, "good": good, "loss": usual - good}
        if len(own) >= MIN_PASSES and own["group"].nunique() >= 5:
            found = np.array(weighted_quantiles(time, weights[:, own["group"]], GOOD + USUAL))
            draws[number] = found[len(GOOD) :].mean(axis=0) - found[: len(GOOD)].mean(axis=0)
            _, low, high = percentile_interval(usual - good, draws[number])
            rows[number] |= {"low": low, "high": high} | _causes(own, usual - good)
    numbers = pd.DataFrame.from_dict(rows, orient="index").reindex(
        table.index, columns=_NUMBERS + _CAUSES
    )
    numbers["passes"] = numbers["passes"].fillna(0).astype(int)
    table = table[["section", "kind", "direction", "first_waypoint", "last_waypoint"]].join(numbers)
    return (
        table.assign(stands_out=_stand_out(_rivals(table), draws))
        .fillna({"stands_out": 0})
        .astype({"stands_out": bool})
    )


def _stand_out(rivals: pd.DataFrame, draws: np.ndarray) -> pd.Series:
    """1 for those that clearly lose more, for the time spent in them, than the others do."""
    if len(rivals) < 2:
        return pd.Series(0.0, rivals.index)
    losses = np.c_[rivals["loss"], draws[rivals.index]] + 0.002  # The clock's resolution.
    usual = rivals[["usual"]].to_numpy()
    excess = np.log(losses / usual * (usual.sum() - usual) / (losses.sum(axis=0) - losses))
    clear = excess[:, 0] > np.maximum(2.1 * excess[:, 1:].std(axis=1), np.log(1.3))
    return pd.Series(1.0 * clear, rivals.index)


def _rivals(table: pd.DataFrame) -> pd.DataFrame:
    """The corners that have enough passes to rank, or any sections if no corner has."""
    known = table[table["low"].notna()]
    corners = known[known["kind"] == "corner"]
    return corners if len(corners) else known


def _causes(passes: pd.DataFrame, loss: float) -> dict[str, float]:
    """Compare the fastest fifth with the middle of the field."""
    values = passes[["time", "path", "entry_offset", "entry_speed"]].to_numpy(float)
    values = values[np.argsort(values[:, 0])]
    fifth = len(values) // 5
    fast, usual = values[:fifth], values[int(1.5 * fifth) : -fifth]
    gap = fast.mean(axis=0) - usual.mean(axis=0)
    error = np.sqrt(fast.var(axis=0, ddof=1) / len(fast) + usual.var(axis=0, ddof=1) / len(usual))
    clear = np.where(np.abs(gap) > 3 * error, gap, np.nan)
    relative = gap / usual.mean(axis=0)
    from_path = loss * float(np.clip(relative[1] / min(relative[0], -1e-9), 0, 1))
    return {"from_path": from_path, "from_speed": loss - from_path} | {
        "entry_offset": clear[2],
        "entry_speed": clear[3],
    }
