"""The trends in exits and pace, in words."""

import numpy as np

from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.common.wording import counted, mid_sentence
from analysis_helpers.run.run import Run
from analysis_helpers.topics.finding import Finding
from analysis_helpers.topics.training.collapses import last_collapse
from analysis_helpers.topics.training.stage import early_gain, gets_round, stage_of
from analysis_helpers.topics.training.trends import (
    CHANGING,
    Trend,
    exits_trend,
    lap_time_trend,
    trend_or_none,
)

RARE_EXITS = 0.05  # Per lap. Six three-lap races in seven are clean, so little is left to gain.


def completion_finding(run: Run) -> Finding:
    """The estimate is the percentage change in exits per lap."""
    collapse = last_collapse(run)
    if collapse and not trend_or_none(exits_trend, run):
        return Finding("unclear", f"{collapse} There is too little training to show a trend.")
    trend = exits_trend(run)
    change = Interval(*(100 * np.expm1(trend.change)))
    if collapse and not collapse.recovered:
        figures = f"Exits per lap went {_moved(trend, change)}."
        return Finding("worsening", f"{collapse} {figures}", change)
    exits, driven = trend.points[["exits", "driven"]].sum()
    # About a Poisson count's upper 95% limit: two standard errors, and the rule of three.
    most_exits = exits + 2 * np.sqrt(exits) + 3
    verdict, text = trend.verdict, _exits_words(trend, change, exits / driven)
    if most_exits / driven < RARE_EXITS and verdict not in CHANGING:
        verdict = "flat"
        text = (
            f"It is reliable. It had {counted(exits, 'exit')} in {driven:.0f} laps {trend.period}."
        )
    elif stage_of(run) == "plateau" and not gets_round(run):
        verdict, text = "flat", _stalled_words(run, trend, change, exits / driven)
    if collapse:
        text = f"{collapse} Leaving that out, {mid_sentence(text)}"
    return Finding(verdict, text, change)


def _period(trend: Trend, change: Interval) -> str:
    estimate, low, high = (f"{percent:+.0f}" for percent in change)
    return f"{trend.period} (a change of {estimate}%, {low} to {high})"


def _moved(trend: Trend, change: Interval) -> str:
    before, after = trend.ends
    return f"from {rate_words(before)} to {rate_words(after)} {_period(trend, change)}"


def _exits_words(trend: Trend, change: Interval, rate: float) -> str:
    moved, level = _moved(trend, change), f"{rate_words(rate)} a lap {_period(trend, change)}"
    if trend.stuck:
        return f"It is not learning to get round. Exits averaged {level}."
    if trend.levelled:
        return f"It got safer, but not lately. Exits per lap fell {moved}, all in the first half."
    return {
        "improving": f"It is getting safer. Exits per lap fell {moved}.",
        "worsening": f"It is getting less safe. Exits per lap rose {moved}.",
        "flat": f"Its safety is hardly changing. Exits averaged {level}.",
        "unclear": f"Its safety shows no clear trend. Exits averaged {level}.",
    }[trend.verdict]


def _stalled_words(run: Run, trend: Trend, change: Interval, rate: float) -> str:
    level = f"Exits averaged {rate_words(rate)} a lap {_period(trend, change)}"
    if (first := early_gain(run)) is None:
        return f"It has stopped getting further. {level}."
    was = rate_words(first["exits"] / first["driven"])
    return f"It learnt at first, but has stopped getting further. {level}, and {was} at the start."


def pace_finding(run: Run) -> Finding:
    """The estimate is the change in seconds per flying lap."""
    trend = lap_time_trend(run)
    before, after = trend.ends
    change = Interval(*(before * np.expm1(trend.change)))
    lap = "A flying lap" if trend.points["finished"].any() else "A lap pieced from part laps"
    digits = 2 if change.within(1) else 1
    estimate, low, high = (f"{seconds:+.{digits}f}" for seconds in change)
    period = f"{trend.period} (a change of {estimate} s, {low} to {high})"
    moved = f"{lap} went from {before:.{digits}f} to {after:.{digits}f} s {period}"
    level = f"{lap} took about {np.sqrt(before * after):.1f} s {period}"
    text = {
        "improving": f"It is getting faster. {moved}.",
        "worsening": f"It is getting slower. {moved}.",
        "flat": f"Its pace is hardly changing. {level}.",
        "unclear": f"Its pace shows no clear trend. {level}.",
    }[trend.verdict]
    if trend.levelled:
        text = f"It got faster, but not lately. {moved}, all in the first half."
    return Finding(trend.verdict, text, change)


def rate_words(rate: float) -> str:
    return f"{rate:.2f}" if rate < 1 else f"{rate:.1f}"
