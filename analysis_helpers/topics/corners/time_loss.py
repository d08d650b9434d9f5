"""Where the car loses time: the gap between its usual and its good passes of each section."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import percentile_interval, weighted_quantiles
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.corners.passes import section_passes
from analysis_helpers.topics.finding import groups_of, recent
from analysis_helpers.track.corners import Sectors

# A good time and a usual one are each the mean of three quantiles, which is steadier than one.
# The very best passes owe too much to luck.
GOOD, USUAL = [0.05, 0.1, 0.15], [0.4, 0.5, 0.6]
MIN_PASSES = 20  # So that the fastest tenth is more than one pass.
MIN_GROUPS = 5  # A bootstrap of fewer has too few different samples.
RESAMPLES = 200
MIN_ITERATION_PASSES = 30  # The median of fewer would add more noise than it removes.
CLOCK_RESOLUTION = 0.002  # Seconds. Added to each loss, so that none has a logarithm of zero.
# A corner stands out if its log odds ratio is this many standard errors above zero. That is a
# one-sided test at 2%, stricter than 5% because the worst of several corners is picked.
STANDS_OUT_ERRORS = 2.1
# And if the ratio is this large: with thousands of passes, differences too small to act on pass.
STANDS_OUT_RATIO = 1.3
HABIT_ERRORS = 3  # Standard errors. Strict, since two habits of every section are tested.

_PLACE = ["section", "kind", "direction", "first_waypoint", "last_waypoint"]
_TIMES = ["passes", "usual", "good", "loss", "low", "high"]
_CAUSES = ["from_path", "from_speed", "entry_offset", "entry_speed"]


def time_loss_table(run: Run, *, sectors: Sectors | None = None) -> pd.DataFrame:
    """A row per corner and straight, from the recent passes that survived the next corner.

    `loss` is the `usual` (median) time less a `good` one (the fastest tenth) in seconds, with a
    95% interval. It splits into `from_path` and `from_speed`. `entry_offset` (m, left is positive)
    and `entry_speed` (m/s) say how the fast passes differ on entry, and are missing unless they
    clearly do. A corner `stands_out` if it clearly loses more than the others for the time spent
    in it. A section with under 20 passes has no interval.
    """
    return _table(with_options(run, sectors))


@per_run
def _table(run: Run) -> pd.DataFrame:
    recent(run)  # A job with no steps should say so, and not ask for a track.
    passes = section_passes(run).query("survived")
    if passes.empty:
        raise NoDataError(
            "The car has not passed a corner at speed and stayed on, so nothing can be timed."
        )
    return losses(sections(run)[_PLACE], passes)


def losses(table: pd.DataFrame, passes: pd.DataFrame) -> pd.DataFrame:
    """`time_loss_table`, from a table of sections and these rows of `section_passes`.

    The intervals are a percentile cluster bootstrap. It assumes that iterations (or episodes, if
    those are few) are independent, though the passes within one need not be.
    """
    passes = passes.assign(time=passes["time"] / _iteration_pace(passes), group=groups_of(passes))
    groups = passes["group"].nunique()
    # One set of resamples serves all sections, so that their losses can be compared draw by draw.
    drawn = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)

    rows, draws = {}, np.full((len(table), RESAMPLES), np.nan)
    for number, own in passes.groupby(passes["section"].cat.codes):
        time = own["time"].to_numpy()
        good, usual = np.quantile(time, [GOOD, USUAL]).mean(axis=1)
        loss = usual - good
        rows[number] = {"passes": len(own), "usual": usual, "good": good, "loss": loss}
        if len(own) >= MIN_PASSES and own["group"].nunique() >= MIN_GROUPS:
            quantiles = weighted_quantiles(time, drawn[:, own["group"]], GOOD + USUAL)
            good_draws, usual_draws = np.split(np.array(quantiles), [len(GOOD)])
            draws[number] = usual_draws.mean(axis=0) - good_draws.mean(axis=0)
            _, low, high = percentile_interval(loss, draws[number])
            rows[number] |= {"low": low, "high": high, **_causes(own, loss)}
    table = table.join(pd.DataFrame.from_dict(rows, "index").reindex(columns=_TIMES + _CAUSES))
    table["passes"] = table["passes"].fillna(0).astype(int)
    return table.assign(stands_out=table.index.isin(_standing_out(rankable(table), draws)))


def _iteration_pace(passes: pd.DataFrame) -> pd.Series:
    """For each pass, how long its iteration's passes took, as a multiple of the usual.

    A quicker checkpoint is quicker everywhere, which says nothing of any one corner.
    """
    usual = passes.groupby("section", observed=True)["time"].transform("median")
    by_iteration = (passes["time"] / usual).groupby(passes["iteration"])
    enough = by_iteration.transform("size") >= MIN_ITERATION_PASSES
    return by_iteration.transform("median").where(enough, 1)


def rankable(table: pd.DataFrame) -> pd.DataFrame:
    """The corners that have enough passes to rank, or any sections if no corner has."""
    known = table[table["low"].notna()]
    corners = known[known["kind"] == "corner"]
    return corners if len(corners) else known


def _standing_out(table: pd.DataFrame, draws: np.ndarray) -> pd.Index:
    """Those sections that clearly lose more, for the time spent in them, than the others do.

    It is a Wald test of a log odds ratio, with a bootstrap standard error: the odds that a second
    lost is lost here, over the odds that a second driven is driven here. It assumes that, if no
    section is special, each loses in proportion to its time.
    """
    if len(table) < 2:
        return pd.Index([])

    def log_odds(seconds: np.ndarray) -> np.ndarray:
        return np.log(seconds / (seconds.sum(axis=0) - seconds))

    lost, driven = table["loss"].to_numpy() + CLOCK_RESOLUTION, table["usual"].to_numpy()
    log_odds_ratio = log_odds(lost) - log_odds(driven)
    error = log_odds(draws[table.index] + CLOCK_RESOLUTION).std(axis=1)
    clear = log_odds_ratio > STANDS_OUT_ERRORS * error
    return table.index[clear & (log_odds_ratio > np.log(STANDS_OUT_RATIO))]


def _causes(passes: pd.DataFrame, loss: float) -> dict[str, float]:
    """How the fastest fifth of the passes differ from the middle half, by Welch's t-test.

    It takes the passes as independent. Time is path over speed, so the share of the time saved
    that a shorter path explains is the path's relative change over the time's.
    """
    measures = ["time", "path", "entry_offset", "entry_speed"]
    ranked = passes[measures].to_numpy(float)[passes["time"].to_numpy().argsort()]
    fifth = len(ranked) // 5
    fast, usual = ranked[:fifth], ranked[int(1.5 * fifth) : -fifth]
    gap = fast.mean(axis=0) - usual.mean(axis=0)
    error = np.sqrt(sum(each.var(axis=0, ddof=1) / len(each) for each in (fast, usual)))
    offset, speed = np.where(np.abs(gap) > HABIT_ERRORS * error, gap, np.nan)[2:]
    time_saved, path_saved = -gap[:2] / usual[:, :2].mean(axis=0)
    path_share = np.clip(path_saved / time_saved, 0, 1) if time_saved > 0 else 0.0
    return {
        "from_path": loss * path_share,
        "from_speed": loss * (1 - path_share),
        "entry_offset": offset,
        "entry_speed": speed,
    }
