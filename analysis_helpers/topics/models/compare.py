"""Two models against each other: pace, exits, and the chance of winning a race.

Pace and exits are compared by Welch's interval, with blocks of late iterations as the independent
samples. The race is compared by each model's forecast.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import (
    Estimate,
    Interval,
    chance_lower,
    jackknife_ratio,
    percentile_interval,
    welch_interval,
)
from analysis_helpers.common.wording import between
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.forecast import race_forecast
from analysis_helpers.topics.advice.race_format import LAPS, check_format, race_format
from analysis_helpers.topics.finding import Finding, ask, percent_words
from analysis_helpers.topics.models.courses import check_comparable
from analysis_helpers.topics.models.lineage import model_names
from analysis_helpers.topics.models.ranking import common_race, entered_in
from analysis_helpers.topics.training.performance import (
    BLOCK_EPISODES,
    blocks_of,
    iterations_holding,
    performance_of,
)
from analysis_helpers.topics.training.trends import (
    CHANGING,
    Trend,
    exits_trend,
    lap_time_trend,
    verdict_of,
)

MIN_BLOCKS = 4  # With fewer, a t interval is too wide to be of use.
# Blocks' worth of late training to compare: enough for an interval, and still recent.
FEWEST_LATE = 6
MOST_LATE_FACTOR = 7  # Times the fewest.
SURE = 0.975  # That one model's expected race time is the lower: a two-sided 5% test.
STRATA = 10  # Of each model's races, for the interval on the chance of winning.
LUCK = (
    "One run each cannot separate a change from luck: two runs with the same settings also "
    "differ. These figures compare the models, not the settings that made them."
)


def compare_models(
    a: Run, b: Run, *, laps: int = LAPS, penalty: float | None = None
) -> pd.DataFrame:
    """`topic`, `verdict`, `estimate`, `low`, `high` and `text`, as in `findings`.

    The verdict is "a", "b" or "unclear". `pace` (seconds a lap) and `exits` (per lap) are a minus
    b over each one's later training, with 95% intervals. `race` is the chance that a's
    advised checkpoint beats b's in one race, with an 80% interval for the uncertainty about both.
    """
    check_format(laps, penalty)
    race = partial(_race, laps=laps, penalty=penalty)
    return ask({"race": race, "pace": _pace, "exits": _exits}, a, b)


def _late_blocks(run: Run, trend_of: Callable[[Run], Trend]) -> pd.DataFrame:
    """Blocks from the later half of the run, or from its last third if it is still changing."""
    performance = performance_of(run)
    late = len(performance) // (3 if verdict_of(trend_of, run) in CHANGING else 2)
    fewest = max(FEWEST_LATE, iterations_holding(performance, FEWEST_LATE * BLOCK_EPISODES))
    blocks = blocks_of(performance.tail(np.clip(late, fewest, MOST_LATE_FACTOR * fewest)))
    if len(blocks) < MIN_BLOCKS:
        raise NoDataError(
            f"{run.model} has too few iterations to tell a real gap from chance. "
            f"Compare training runs of at least {MIN_BLOCKS} iterations."
        )
    return blocks


def _lap_time(run: Run) -> Estimate:
    """A weighted mean of the blocks. Its jackknife error is never under the sampling error."""
    blocks = _late_blocks(run, lap_time_trend).dropna(subset="lap_time")
    if len(blocks) < MIN_BLOCKS:
        raise NoDataError(
            f"{run.model} has not driven enough of the lap at speed. Train it further."
        )
    times, variance = blocks["lap_time"].to_numpy(), blocks["variance"].to_numpy()
    weight = 1 / (variance + np.log(times).var(ddof=1))  # Blocks also differ among themselves.
    lap, error = jackknife_ratio(weight * times, weight)
    sampling_error = lap / np.sqrt((1 / variance).sum())
    return Estimate(lap, max(error, sampling_error), len(blocks))


def _exit_rate(run: Run) -> Estimate:
    """Exits per lap. The jackknife error is never under Poisson's, even with no exits."""
    exits, driven = _late_blocks(run, exits_trend)[["exits", "driven"]].to_numpy().T
    rate, error = jackknife_ratio(exits, driven)
    poisson_error = np.sqrt(exits.sum() + 1) / driven.sum()
    return Estimate(rate, max(error, poisson_error), len(exits))


class _Gap(NamedTuple):
    """Between two models, in a figure for which lower is better."""

    number: Interval  # A minus B.
    verdict: str
    leader: str
    lower: float
    higher: float

    def words(self, unit: str) -> str:
        size = self.number.magnitude
        return f"{size.estimate:.2f} {unit} ({between(size.low, size.high, 2)}) while exploring"


def _gap(a: Run, b: Run, measure: Callable[[Run], Estimate]) -> _Gap:
    check_comparable(a, b)
    of_a, of_b = measure(a), measure(b)
    number, (name_a, name_b) = welch_interval(of_a, of_b), model_names([a, b])
    verdict = {-1: "a", 0: "unclear", 1: "b"}[number.sign]
    if of_a.value <= of_b.value:
        return _Gap(number, verdict, name_a, of_a.value, of_b.value)
    return _Gap(number, verdict, name_b, of_b.value, of_a.value)


def _pace(a: Run, b: Run) -> Finding:
    gap = _gap(a, b, _lap_time)
    size = f"{gap.words('s a lap')}: {gap.lower:.2f} s against {gap.higher:.2f} s"
    if gap.verdict == "unclear":
        text = f"Neither is clearly faster. {gap.leader} leads by {size}."
    else:
        text = f"{gap.leader} is faster by {size}."
    return Finding(gap.verdict, text, gap.number)


def _exits(a: Run, b: Run) -> Finding:
    gap = _gap(a, b, _exit_rate)
    size = f"{gap.words('fewer exits a lap')}: {gap.lower:.2f} against {gap.higher:.2f}"
    if gap.verdict == "unclear":
        text = f"Neither is clearly safer. {gap.leader} has {size}."
    else:
        text = f"{gap.leader} is safer, with {size}."
    return Finding(gap.verdict, text, gap.number)


def _race(a: Run, b: Run, laps: int, penalty: float | None) -> Finding:
    check_comparable(a, b)
    race = common_race([race_format(run, laps, penalty) for run in (a, b)])
    races_a, races_b = (
        race_forecast(entered_in(race, run), laps=laps, penalty=penalty) for run in (a, b)
    )
    chances = np.array(
        [chance_lower(*pair) for pair in product(_strata(races_a), _strata(races_b))]
    )
    wins = percentile_interval(chances.mean(), chances, 0.8)
    name_a, name_b = model_names([a, b])
    text = (
        f"With the advised checkpoints, {name_a} beats {name_b} in {percent_words(wins.estimate)} "
        f"of races ({100 * wins.low:.0f}-{100 * wins.high:.0f}) over {race}. "
    )
    # A verdict needs a model that is surely quicker on average, and that also wins more often.
    a_is_quicker = chance_lower(races_a["expected"].to_numpy(), races_b["expected"].to_numpy())
    if a_is_quicker >= SURE and wins.estimate > 0.5:
        return Finding("a", f"{text}Race {name_a}.", wins)
    if 1 - a_is_quicker >= SURE and wins.estimate < 0.5:
        return Finding("b", f"{text}Race {name_b}.", wins)
    return Finding("unclear", f"{text}Either could be the better: evaluate both for 20 laps.", wins)


def _strata(races: pd.DataFrame) -> list[np.ndarray]:
    """Race times in groups of like `expected` time, each one possible truth about the model."""
    return np.array_split(races.sort_values("expected")["time"].to_numpy(), STRATA)
