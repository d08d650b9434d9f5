"""Continue, stop or clone? The trends in exits and pace, in words."""

import numpy as np

from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.common.wording import between, counted
from analysis_helpers.run.run import Run
from analysis_helpers.topics.finding import Finding
from analysis_helpers.topics.training.trends import (
    CHANGING,
    MANY_EXITS,
    Trend,
    exits_trend,
    lap_time_trend,
    verdict_of,
)

RARE_EXITS = 0.05  # Per lap. Six three-lap races in seven are clean, so little is left to gain.
LATE_UPDATES = 5  # Iterations over which the trainer's figures are averaged.
HIGH_KL = 0.1  # Nats an update: ten times PPO's usual target.
LOW_ENTROPY = 0.25  # Of the first iteration's. The policy has all but stopped exploring.


def completion_finding(run: Run) -> Finding:
    """The estimate is the percentage change in exits per lap."""
    trend = exits_trend(run)
    change = Interval(*(100 * np.expm1(trend.change)))
    exits, driven = trend.points[["exits", "driven"]].sum()
    # About a Poisson count's upper 95% limit: two standard errors, and the rule of three.
    most_exits = exits + 2 * np.sqrt(exits) + 3
    if most_exits / driven < RARE_EXITS and trend.verdict != "worsening":
        text = f"It had {counted(exits, 'exit')} in {driven:.0f} laps {trend.period}."
        return Finding("flat", f"{text} It is reliable: clone it with higher speeds.", change)
    rate = exits / driven
    text = f"{_exits_did(trend, change, rate)} {_exits_advice(run, trend, rate)}"
    return Finding(trend.verdict, text, change)


def _exits_did(trend: Trend, change: Interval, rate: float) -> str:
    before, after = trend.ends
    period = f"{trend.period} ({change.estimate:+.0f}%, {change.low:+.0f} to {change.high:+.0f})"
    moved = f"from {_rate(before)} to {_rate(after)} {period}"
    if trend.stuck:
        return f"It is not learning: exits stayed near {_rate(rate)} a lap {period}."
    if trend.levelled:
        return f"Exits per lap fell {moved}, but not in the later half of those."
    return {
        "improving": f"Exits per lap fell {moved}.",
        "worsening": f"Exits per lap rose {moved}.",
        "flat": f"Exits held at {_rate(rate)} a lap {period}.",
        "unclear": f"Exits, at {_rate(rate)} a lap, show no clear trend {period}.",
    }[trend.verdict]


def _exits_advice(run: Run, trend: Trend, rate: float) -> str:
    if trend.stuck:
        return "Stop, check the reward function, and start again with lower speeds."
    if trend.verdict == "improving":
        if verdict_of(lap_time_trend, run) == "worsening":
            return "Keep training for reliability, which it is buying with pace."
        return "Keep training."
    if trend.verdict == "worsening":
        if verdict_of(lap_time_trend, run) == "improving":
            cure = "train on only if the gain in pace is worth it, and race the checkpoint advised"
        else:
            setting = _setting_to_change(run) or "a lower learning rate"
            cure = f"clone a checkpoint from before the rise with {setting}"
        return f"Do not race the last checkpoint unchecked: {cure}."
    if trend.verdict == "flat":
        setting = _setting_to_change(run) or "a reward that targets its exits"
        return f"More of the same will not make it safer: clone it with {setting}."
    if rate > MANY_EXITS and not trend.levelled:
        return _train_more(trend, "stop if they have not fallen")
    return _train_more(trend)


def pace_finding(run: Run) -> Finding:
    """The estimate is the change in seconds per flying lap."""
    trend = lap_time_trend(run)
    before, _ = trend.ends
    change = Interval(*(before * np.expm1(trend.change)))
    text = f"{_pace_did(trend, change)} {_pace_advice(run, trend)}"
    return Finding(trend.verdict, text, change)


def _pace_did(trend: Trend, change: Interval) -> str:
    before, after = trend.ends
    finishes = trend.points["finished"].any()
    lap = "A flying lap" if finishes else "A lap pieced from part laps"
    digits = 2 if change.within(1) else 1
    estimate, low, high = (f"{seconds:+.{digits}f}" for seconds in change)
    period = f"{trend.period} ({estimate} s, {low} to {high})"
    moved = f"{lap} went from {before:.1f} to {after:.1f} s {period}"
    takes = f"{lap} takes about {np.sqrt(before * after):.1f} s"
    if trend.verdict in CHANGING:
        return f"{moved}."
    if not finishes:
        return f"{takes}, with no clear trend {trend.period}."
    if trend.verdict == "flat":
        return f"{takes}, unchanged {period}."
    if trend.levelled:
        return f"{moved}, but gained nothing in the later half of those."
    span = between(change.low, change.high, 2, " s")
    return f"{takes}, with no clear trend {trend.period} ({span})."


def _pace_advice(run: Run, trend: Trend) -> str:
    finishes = trend.points["finished"].any()
    if trend.verdict == "improving":
        caution = ", but watch its exits" if verdict_of(exits_trend, run) == "worsening" else ""
        return f"It is still getting faster: keep training{caution}."
    if trend.verdict == "worsening":
        if finishes:
            return "Check that the reward pays for speed, and race the checkpoint advised."
        return "That is no fault before it can finish a lap: judge it by its exits for now."
    if not finishes:
        return "Get it round before you judge its pace."
    if trend.verdict == "flat":
        return (
            "More of the same will not make it faster: clone it with higher speeds or a reward "
            "that pays more for speed."
        )
    return _train_more(trend)


def _rate(rate: float) -> str:
    return f"{rate:.2f}" if rate < 1 else f"{rate:.1f}"


def _train_more(trend: Trend, then: str = "look again") -> str:
    """A window half as long again nearly halves the standard error of its slope."""
    window = trend.points["last"].max() - trend.points["first"].min() + 1
    in_fives = 5 * np.ceil(window / 2 / 5)
    return f"Train about {in_fives:.0f} more iterations, and {then}."


def _setting_to_change(run: Run) -> str | None:
    """The hyperparameter that the trainer's own figures point to, if any."""
    updates = run.updates.groupby("iteration")[["entropy", "kl_divergence"]].mean()
    if len(updates) < LATE_UPDATES:
        return None
    first_entropy = updates["entropy"].iloc[0]
    entropy, kl_divergence = updates.tail(LATE_UPDATES).mean()
    if kl_divergence > HIGH_KL:
        return f"a lower learning rate (KL divergence is {kl_divergence:.2f} an update)"
    if first_entropy > 0 and entropy < LOW_ENTROPY * first_entropy:
        return f"more beta_entropy (entropy fell from {first_entropy:.2f} to {entropy:.2f})"
    return None
