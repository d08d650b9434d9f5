"""Whether the car weaves on the straights, in words."""

import pandas as pd

from analysis_helpers.common.statistics.intervals import Interval, welch_interval
from analysis_helpers.common.wording import between
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import which_track
from analysis_helpers.run.selection import iteration_span
from analysis_helpers.topics.finding import Finding, place
from analysis_helpers.topics.steering.weaving import (
    SteeringSample,
    degrees_of,
    periods_of,
    sample_of,
    steering_table,
    variance_of,
    worst_straight,
)

# Shares of the limit that the interval must stay above to be weaving, and below to be none.
SURELY_SOME, SURELY_LITTLE = 0.7, 1.25
NOISY = 12.0  # Degrees of random steering, which can hide a swing that a race would show.
NOTABLE_CHANGE = 1.5  # Degrees. Thousands of passes make smaller changes clear, but not of use.


def steering_finding(run: Run) -> Finding:
    """The estimate is the degrees by which the steering swings each way on the straights.

    If it weaves on just one, the estimate is that one's.
    """
    sample = sample_of(run)
    weave = degrees_of(sample.passes, sample.exploring)
    if weave.estimate >= sample.limit and weave.low >= SURELY_SOME * sample.limit:
        where = f"the straights{_where(run)}"
        return _found(run, where, sample, weave, steering_table(run))
    if len(steering_table(run)) and (worst := worst_straight(run))["low"] >= sample.limit:
        own = sample._replace(passes=sample.passes[sample.passes["section"] == worst["section"]])
        weave = Interval(*worst[["weave", "low", "high"]])
        return _found(run, place(worst), own, weave, steering_table(run).loc[[worst.name]])
    figures = f"{_figures(run, sample, weave)}; weaving begins at {sample.limit:.0f}°."
    if _is_noisy(sample):
        text = f"It explores too much to show whether it weaves on the straights. {figures}"
        return Finding("unclear", f"{text} An evaluation of the model would show it.", weave)
    if weave.estimate < sample.limit and weave.high < SURELY_LITTLE * sample.limit:
        text = f"It does not weave on the straights. {figures}"
        return Finding("none", text + _trend(run, only_change=True), weave)
    text = f"It is too close to call whether it weaves on the straights. {figures}"
    return Finding("unclear", text, weave)


def _found(
    run: Run, where: str, sample: SteeringSample, weave: Interval, rows: pd.DataFrame
) -> Finding:
    """`rows` are those of `steering_table` that the cost is summed over."""
    text = f"It weaves on {where}. {_figures(run, sample, weave)}."
    if len(rows):
        path, time = rows[["extra_path", "extra_time"]].sum()
        text += f" Against driving straight, that adds {path:.2f} m and {time:.2f} s a lap."
    return Finding("found", text + _trend(run), weave)


def _figures(run: Run, sample: SteeringSample, weave: Interval) -> str:
    flips = sample.passes["flips"].sum() / (sample.passes["steps"] - 1).sum()
    beyond = " beyond the random part" if sample.exploring else ""
    return (
        f"In {sample.source}{which_track(run)}, its steering there swings by "
        f"{weave.estimate:.1f}° each way ({between(weave.low, weave.high)})"
        f"{beyond}, and changes side on {flips:.0%} of steps"
    )


def _is_noisy(sample: SteeringSample) -> bool:
    total, regular = (variance_of(sample.passes, exploring).value for exploring in (False, True))
    return sample.exploring and total - regular > NOISY**2


def _where(run: Run) -> str:
    return f", most clearly on {place(worst_straight(run))}" if len(steering_table(run)) else ""


def _trend(run: Run, only_change: bool = False) -> str:
    """Whether the last third of training is clearly below an earlier one, or else above one."""
    if not (periods := periods_of(run)):
        return ""
    *earlier, last = periods
    earlier.sort(key=lambda passes: variance_of(passes, True).value)
    if _change(earlier[-1], last) < 0:
        way, before = "is falling", earlier[-1]
    elif _change(earlier[0], last) > 0:
        way, before = "is rising", earlier[0]
    elif only_change:
        return ""
    else:
        way, before = "shows no clear change", periods[0]
    then, now = (
        f"{degrees_of(passes, True).estimate:.1f}° in {iteration_span(passes)}"
        for passes in (before, last)
    )
    return f" While exploring, the swing {way}: {then}, and {now}."


def _change(before: pd.DataFrame, after: pd.DataFrame) -> int:
    """1 or -1 if the swing of these passes differs both clearly and notably, and else 0."""
    first, second = variance_of(before, True), variance_of(after, True)
    notable = abs(second.value**0.5 - first.value**0.5) >= NOTABLE_CHANGE
    return welch_interval(second, first).sign if notable else 0
