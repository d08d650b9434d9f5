"""The recent trends in exits per lap and in pace. trend_findings.py puts them into words.

Each is a random-effects regression of a logarithm on blocks of iterations, which are assumed to
be independent about the trend. Three shapes are tested: a steady slope, and a step at either of
two late points, since a slope alone is slow to see a late decline. A collapse that the run
recovered from is left out, or the recovery would pass for learning.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, random_effects_slope
from analysis_helpers.common.statistics.levels import PSEUDO_COUNT
from analysis_helpers.common.wording import counted, numbered
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.training.collapses import collapses, last_collapse
from analysis_helpers.topics.training.performance import (
    BLOCK_EPISODES,
    TOO_LITTLE,
    blocks_of,
    iterations_holding,
    performance_of,
)

CHANGING = ("improving", "worsening")  # The other verdicts are "flat" and "unclear".
TABLE_ROWS = 120  # As many as a chart can show apart.
MIN_BLOCKS = 5  # Leaves a line three degrees of freedom.
# The window is the later half of the run, but holds enough to show a trend,
MIN_WINDOW_ITERATIONS, MIN_WINDOW_EPISODES = 10, 80
HALF_WINDOW_LIMIT = 24  # and past so many iterations is only a third, so that it stays recent.
# Before a plateau is called, a slope over this longer share of the run must fail a laxer test,
# since stopping too soon costs more than training too long.
LONGER_WINDOW, LONGER_LEVEL = 0.6, 0.95

# A Bonferroni split of a 5% chance of a false alarm: 3% + 0.5% + 1.5%.
SLOPE_LEVEL = 0.97
STEP_LEVELS = {0.15: 0.995, 0.4: 0.985}  # By the share of the window that follows the step.
# A run that was still learning early in the window hides a late rise in exits from those tests.
# So its last few blocks are also held against the ones just before, where only a doubling counts.
RELAPSE_BLOCKS, BEFORE_RELAPSE, RELAPSE_LEVEL = (5, 4, 3, 2), 8, 0.99
LEVELLED_LEVEL = 0.9  # Laxer, since this test can only withdraw a verdict.

# Of Poisson's variance, as a car that goes off at the same places is more regular than chance.
UNDERDISPERSION = 0.5
# A model that learns at all has clearly cut its exits by a fifth, or may have halved them,
LEARNT_CLEARLY, LEARNT_PERHAPS = np.log(0.8), np.log(0.5)
LEARNT_BY_EPISODES, LEARNT_BY_ITERATIONS = 400, 15  # within so many of both,
MANY_EXITS = 4  # and at more than this a lap, under 2% of its laps are clean.


class Margins(NamedTuple):
    """Changes in a logarithm, so 0.1 is about 10%."""

    least: float  # The smallest change that is worth acting on.
    flat: float  # The equivalence margin: an interval within it shows that nothing changed.


EXITS_MARGINS = Margins(least=0.1, flat=0.35)
PACE_MARGINS = Margins(least=0.007, flat=0.02)  # About 0.1 s and 0.3 s of a 15 s lap.
RELAPSE_MARGINS = Margins(least=np.log(2), flat=0)
LEARNING_MARGINS = Margins(least=-LEARNT_CLEARLY, flat=np.inf)  # Any less is "flat".


class Trend(NamedTuple):
    """A change in the logarithm of exits per lap or of lap time. Below zero is better."""

    verdict: str
    change: Interval
    points: pd.DataFrame  # The blocks that were judged, each with its `fitted` value.
    since: int | None = None  # The iteration of the step, if it is a step and not a slope.
    levelled: bool = False  # It improved, but not lately.
    stuck: bool = False  # It never learnt to get round.

    @property
    def ends(self) -> tuple[float, float]:
        return self.points["fitted"].iloc[0], self.points["fitted"].iloc[-1]

    @property
    def iterations(self) -> int:
        return int(self.points["last"].max() - self.points["first"].min() + 1)

    @property
    def period(self) -> str:
        if self.since is not None:
            return f"from iteration {self.since} on"
        first, last = self.points["first"].min(), self.points["last"].max()
        return f"over {numbered('iteration', first, last)}"


def trend_table(run: Run) -> pd.DataFrame:
    """A row per iteration, or per few in a long run, from the exploring episodes.

    `exits_per_lap` counts every way of leaving the track, per lap of distance driven. `lap_time`
    is a flying lap in seconds, measured on unfinished laps too. `entropy` and `kl_divergence`
    are the trainer's means.
    """
    table = blocks_of(_training_performance(run), TABLE_ROWS)
    table["exits_per_lap"] = table["exits"] / table["driven"]
    block = np.searchsorted(table["last"], run.updates["iteration"])
    updates = run.updates[["entropy", "kl_divergence"]].astype(float).groupby(block).mean()
    columns = ["iteration", "first", "last", "episodes", "driven", "exits", "exits_per_lap"]
    return table[[*columns, "lap_time"]].join(updates)


@per_run
def exits_trend(run: Run) -> Trend:
    performance, collapse = _without_collapses(run), last_collapse(run)
    if collapse and not collapse.recovered:
        return _fall(performance, collapse.first)
    points = _window(performance)
    _check_enough(performance, points, "training")
    trend = _test_shapes(_with_log_exits(points), EXITS_MARGINS)
    if trend.verdict != "worsening" or trend.since is not None:  # It also dates a step better.
        trend = _relapse(points) or trend
    many_exits = points["exits"].sum() > MANY_EXITS * points["driven"].sum()
    if trend.verdict != "improving" and many_exits and had_time_to_learn(performance):
        whole_run = _test_shapes(_with_log_exits(blocks_of(performance)), LEARNING_MARGINS)
        if whole_run.verdict in ("flat", "worsening") and whole_run.change.low > LEARNT_PERHAPS:
            return whole_run._replace(stuck=True)
    return trend


def _fall(performance: pd.DataFrame, first: int) -> Trend:
    """The step in exits at iteration `first`, against the few blocks before it."""
    after = performance["iteration"] >= first
    before = performance[~after].tail(MIN_BLOCKS * iterations_holding(performance, BLOCK_EPISODES))
    points = pd.concat([blocks_of(before), blocks_of(performance[after])], ignore_index=True)
    _check_enough(performance, points, "training")
    return _step(points, first, SLOPE_LEVEL, EXITS_MARGINS)._replace(verdict="worsening")


def _relapse(points: pd.DataFrame) -> Trend | None:
    """The clearest late doubling of exits, if there is one."""
    steps = [
        _step(
            points.tail(count + BEFORE_RELAPSE),
            points["first"].iloc[-count],
            RELAPSE_LEVEL,
            RELAPSE_MARGINS,
        )
        for count in RELAPSE_BLOCKS
        if len(points) >= count + MIN_BLOCKS
    ]
    rises = [step for step in steps if step.verdict == "worsening"]
    return max(rises, key=lambda step: step.change.low, default=None)


def _step(points: pd.DataFrame, first: int, level: float, margins: Margins) -> Trend:
    shape = (points["first"] >= first).to_numpy(float)
    return _fit(_with_log_exits(points), shape, level, margins)._replace(since=int(first))


@per_run
def lap_time_trend(run: Run) -> Trend:
    return _test_shapes(_timed_window(run), PACE_MARGINS)


def _timed_window(run: Run, share: float = 0.5) -> pd.DataFrame:
    performance, collapse = _without_collapses(run), last_collapse(run)
    if collapse and not collapse.recovered:
        raise NoDataError(
            f"Its pace cannot be compared across its collapse at iteration {collapse.first}."
        )
    # Traces and metrics measure pace differently, so a trend uses one or the other.
    traced, later = performance[performance["traced"]], performance[~performance["traced"]]
    performance = later if traced.empty or later["lap_time"].count() >= MIN_BLOCKS else traced
    if performance["lap_time"].isna().all():
        raise NoDataError(TOO_LITTLE)
    points = _window(performance, share).dropna(subset="lap_time")
    _check_enough(performance, points, "driving at speed")
    return points.assign(log_value=np.log(points["lap_time"]))


def trend_or_none(trend_of: Callable[[Run], Trend], run: Run) -> Trend | None:
    """`exits_trend` or `lap_time_trend`, for any run."""
    try:
        return trend_of(run)
    except NoDataError:
        return None


def verdict_of(trend_of: Callable[[Run], Trend], run: Run) -> str:
    trend = trend_or_none(trend_of, run)
    return trend.verdict if trend else "unclear"


def gained_lately(run: Run, *, with_pace: bool) -> bool:
    """Whether a trend that is unclear in its own window is a gain over a longer one."""

    def is_open(trend_of: Callable[[Run], Trend]) -> bool:
        trend = trend_or_none(trend_of, run)
        return trend is not None and trend.verdict == "unclear" and not trend.levelled

    def gains(points: pd.DataFrame, margins: Margins) -> bool:
        return _fit(points, _ramp(points), LONGER_LEVEL, margins).verdict == "improving"

    points = _with_log_exits(_window(_without_collapses(run), LONGER_WINDOW))
    if is_open(exits_trend) and gains(points, EXITS_MARGINS):
        return True
    is_timed = with_pace and is_open(lap_time_trend)
    return is_timed and gains(_timed_window(run, LONGER_WINDOW), PACE_MARGINS)


def had_time_to_learn(performance: pd.DataFrame) -> bool:
    episodes = performance["episodes"].sum()
    return bool(episodes >= LEARNT_BY_EPISODES and len(performance) >= LEARNT_BY_ITERATIONS)


@per_run
def _without_collapses(run: Run) -> pd.DataFrame:
    performance = _training_performance(run)
    spells = [range(each.first, each.last + 1) for each in collapses(run) if each.recovered]
    return performance[~performance["iteration"].isin(list(chain(*spells)))]


def _training_performance(run: Run) -> pd.DataFrame:
    if run.kind != "training":
        raise NoDataError(
            "One checkpoint drove this job, so it has no trend. Open its training run."
        )
    return performance_of(run)


def _window(performance: pd.DataFrame, share: float = 0.5) -> pd.DataFrame:
    """Blocks from this later share of the run: more of a short one, and a third of a long one."""
    least = max(MIN_WINDOW_ITERATIONS, iterations_holding(performance, MIN_WINDOW_EPISODES))
    half = min(int(np.ceil(share * len(performance))), HALF_WINDOW_LIMIT)
    return blocks_of(performance.tail(max(least, half, len(performance) // 3)))


def _check_enough(performance: pd.DataFrame, points: pd.DataFrame, what: str) -> None:
    if len(points) < MIN_BLOCKS:
        missing = (MIN_BLOCKS - len(points)) * iterations_holding(performance, BLOCK_EPISODES)
        more = counted(missing, "more iteration")
        raise NoDataError(f"There is too little {what} to show a trend. That takes {more}.")


def _with_log_exits(points: pd.DataFrame) -> pd.DataFrame:
    """The blocks, with log exits per lap as `log_value`, and its delta-method `variance`."""
    episodes, exits = points["episodes"], points["exits"]
    continuity_correction = PSEUDO_COUNT * episodes / episodes.max()
    # The variance comes from the block's size, since its own count would bias the slope.
    expected = (exits.sum() + PSEUDO_COUNT) * episodes / episodes.sum()
    return points.assign(
        log_value=np.log((exits + continuity_correction) / points["driven"]),
        variance=UNDERDISPERSION / (expected + 1),
    )


def _test_shapes(points: pd.DataFrame, margins: Margins) -> Trend:
    """The slope of the blocks' `log_value`, unless a late step shows a change that it does not."""
    at, ramp = points["iteration"].to_numpy(), _ramp(points)
    steady = _fit(points, ramp, SLOPE_LEVEL, margins)
    for share, level in STEP_LEVELS.items():
        after = max(round(share * len(points)), 1)
        step = _fit(points, (at >= at[-after]).astype(float), level, margins)
        if step.verdict in CHANGING and step.verdict != steady.verdict:
            return step._replace(since=int(points["first"].iloc[-after]))
    if steady.verdict == "improving" and _has_levelled(points, ramp, steady.change.estimate):
        return steady._replace(verdict="unclear", levelled=True)
    return steady


def _ramp(points: pd.DataFrame) -> np.ndarray:
    at = points["iteration"].to_numpy()
    return (at - at[0]) / (at[-1] - at[0])


def _fit(points: pd.DataFrame, shape: np.ndarray, level: float, margins: Margins) -> Trend:
    """Regress on a `shape` that runs from 0 to 1, so that the slope is the whole change."""
    values, variance = points["log_value"].to_numpy(), points["variance"].to_numpy()
    change = random_effects_slope(shape, values, variance, level)
    if change.sign and abs(change.estimate) >= margins.least:
        verdict = "worsening" if change.sign > 0 else "improving"
    else:
        verdict = "flat" if change.within(margins.flat) else "unclear"
    rise = change.estimate * shape
    intercept = np.average(values - rise, weights=1 / (variance + values.var()))
    return Trend(verdict, change, points.assign(fitted=np.exp(intercept + rise)))


def _has_levelled(points: pd.DataFrame, ramp: np.ndarray, whole_slope: float) -> bool:
    """Whether the later half of the window has no gain, and clearly less than the whole."""
    half = len(points) // 2
    if len(points) - half < MIN_BLOCKS:
        return False
    values, variance = points["log_value"].to_numpy(), points["variance"].to_numpy()
    lately = random_effects_slope(ramp[half:], values[half:], variance[half:], LEVELLED_LEVEL)
    return lately.estimate > 0 and lately.low > whole_slope
