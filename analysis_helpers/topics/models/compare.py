"""Two models against each other: pace, exits, each corner, and the chance of winning a race."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, jackknife_ratio, welch_interval
from analysis_helpers.common.wording import between
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.forecast import race_forecast
from analysis_helpers.topics.advice.race_format import LAPS, PENALTY, check_format
from analysis_helpers.topics.finding import Finding, ask, race_words
from analysis_helpers.topics.training.performance import blocks_of, performance_of
from analysis_helpers.topics.training.trends import Trend, exits_trend, lap_time_trend, verdict_of

MIN_BLOCKS = 4
LUCK = (
    "One run each cannot separate a change from luck: two runs with the same settings also "
    "differ. These figures compare the models, not the settings that made them."
)


def model_names(runs: list[Run]) -> list[str]:
    """The runs' model names, or their own where that does not tell them apart."""
    for names in [run.model for run in runs], [run.name for run in runs]:
        if len(set(names)) == len(runs):
            return names
    return [f"{run.model} ({number})" for number, run in enumerate(runs, 1)]


def check_comparable(a: Run, b: Run) -> None:
    """Raise NoDataError if the two drove different tracks or directions."""
    if a.track is None or b.track is None:
        worlds = {run.settings.world_name for run in (a, b)}
        lengths = [run.episodes["track_length"].median() for run in (a, b)]
        same = len(worlds - {None}) < 2 and (None not in worlds or np.ptp(lengths) < 0.02)
    else:
        same = a.track.direction_on(b.track) > 0
    if not same:
        raise NoDataError(
            "These two did not drive the same track the same way round, as far as their logs "
            "show, so their times cannot be compared. Evaluate both on one track."
        )


def compare_models(a: Run, b: Run, *, laps: int = LAPS, penalty: float = PENALTY) -> pd.DataFrame:
    """`topic`, `verdict`, `estimate`, `low`, `high` and `text`, as in `findings`.

    The verdict is "a", "b" or "unclear". `pace` (seconds a lap) and `exits` (per lap) are a minus
    b over each one's later training, with 95% intervals. `race` is the chance that a's
    advised checkpoint beats b's in one race, with an 80% interval for the doubt about both.
    """
    check_format(laps, penalty)
    race = partial(_race, laps=laps, penalty=penalty)
    return ask({"race": race, "pace": _pace, "exits": _exits}, a, b)


def _late(run: Run, judge: Callable[[Run], Trend]) -> pd.DataFrame:
    """Independent blocks from the later half of the run, or its last third if it is changing."""
    form, part = (
        performance_of(run),
        3 if verdict_of(judge, run) in ("improving", "worsening") else 2,
    )
    least = max(6, np.ceil(48 / form["episodes"].median()))
    blocks = blocks_of(form.tail(int(max(least, min(len(form) // part, 7 * least)))))
    if len(blocks) < MIN_BLOCKS:
        raise NoDataError(
            f"{run.model} has too few iterations to tell a real gap from chance. "
            f"Compare training runs of at least {MIN_BLOCKS} iterations."
        )
    return blocks


def _lap(run: Run) -> tuple[float, float, int]:
    blocks = _late(run, lap_time_trend).dropna(subset="lap_time")
    if len(blocks) < MIN_BLOCKS:
        raise NoDataError(
            f"{run.model} has not driven enough of the lap at speed. Train it further."
        )
    weight = (1 / (blocks["variance"] + np.log(blocks["lap_time"]).var())).to_numpy()
    lap, error = jackknife_ratio(weight * blocks["lap_time"].to_numpy(), weight)
    return lap, max(error, lap / np.sqrt((1 / blocks["variance"]).sum())), len(blocks)


def _rate(run: Run) -> tuple[float, float, int]:
    exits, driven = _late(run, exits_trend)[["exits", "driven"]].to_numpy().T
    rate, error = jackknife_ratio(exits, driven)
    return rate, max(error, np.sqrt(exits.sum() + 1) / driven.sum()), len(exits)


def _lower(gap: Interval, a: Run, b: Run) -> tuple[str, str]:
    """The verdict, and the name of the model with the lower figure."""
    return ("unclear", "b", "a")[gap.sign], model_names([a, b])[gap.estimate > 0]


def _size(gap: Interval, unit: str) -> str:
    low, high = sorted(np.array(gap[1:]) * (np.sign(gap.estimate) or 1))
    return f"{abs(gap.estimate):.2f} {unit} ({between(low, high, 2)})"


def _pace(a: Run, b: Run) -> Finding:
    check_comparable(a, b)
    laps = _lap(a), _lap(b)
    gap = welch_interval(*laps)
    (verdict, name), (fast, slow) = _lower(gap, a, b), sorted(lap[0] for lap in laps)
    size = f"{_size(gap, 's a lap')} while exploring: {fast:.2f} s against {slow:.2f} s"
    if verdict == "unclear":
        return Finding(verdict, f"Neither is clearly faster. {name} leads by {size}.", gap)
    return Finding(verdict, f"{name} is faster by {size}.", gap)


def _exits(a: Run, b: Run) -> Finding:
    check_comparable(a, b)
    rates = _rate(a), _rate(b)
    gap = welch_interval(*rates)
    (verdict, name), (safe, wild) = _lower(gap, a, b), sorted(rate[0] for rate in rates)
    size = f"{_size(gap, 'fewer exits a lap')} while exploring: {safe:.2f} against {wild:.2f}"
    if verdict == "unclear":
        return Finding(verdict, f"Neither is clearly safer. {name} has {size}.", gap)
    return Finding(verdict, f"{name} is safer, with {size}.", gap)


def _race(a: Run, b: Run, laps: int, penalty: float) -> Finding:
    check_comparable(a, b)
    ours, theirs = (race_forecast(run, laps=laps, penalty=penalty) for run in (a, b))
    # Races with a like `expected` time stand for one possible truth about the model.
    tenths = [
        np.array_split(r.sort_values("expected")["time"].to_numpy(), 10) for r in (ours, theirs)
    ]
    chances = [_beats(mine, other) for mine in tenths[0] for other in tenths[1]]
    chance = float(np.mean(chances))
    low, high = np.quantile(chances, [0.1, 0.9])
    number, names = Interval(chance, min(low, chance), max(high, chance)), model_names([a, b])
    text = (
        f"With the advised checkpoints, {names[0]} beats {names[1]} in {_percent(chance)} of races "
        f"({100 * number.low:.0f}-{100 * number.high:.0f}) over {race_words(laps, penalty)}. "
    )
    sure = _beats(ours["expected"].to_numpy(), theirs["expected"].to_numpy())
    if abs(sure - 0.5) < 0.475 or (sure > 0.5) != (chance > 0.5):
        advice = "Either could be the better: evaluate both for 20 laps."
        return Finding("unclear", text + advice, number)
    return Finding("ab"[chance < 0.5], f"{text}Race {names[chance < 0.5]}.", number)


def _beats(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The share of all pairs in which ours is the lower. A tie counts half."""
    ours = np.sort(ours)
    below = np.searchsorted(ours, theirs, "left") + np.searchsorted(ours, theirs, "right")
    return float(below.mean() / 2 / len(ours))


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"
