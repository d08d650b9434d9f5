"""Continue, stop or clone? The recent trends in exits per lap and in pace."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, random_effects_slope
from analysis_helpers.common.wording import between, counted, numbered
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.finding import Finding
from analysis_helpers.topics.training.performance import TOO_LITTLE, blocks_of, performance_of

MIN_BLOCKS = 5
# Three looks share a 5% chance of a false alarm: a slope, and a shift in the last 15% or 40%.
SLOPE_LEVEL, SHIFTS = 0.97, ((0.15, 0.995), (0.4, 0.985))
# As changes in the logarithm: the least worth acting on, and the most that is still flat.
EXITS_WORTH, EXITS_FLAT = 0.1, 0.35
PACE_WORTH, PACE_FLAT = 0.007, 0.02
RARE = 0.05  # Exits per lap that leave nothing to gain.
MANY_EXITS, PATIENCE = 4, 400  # So many exits per lap after so many episodes is a failure to learn.


class Trend(NamedTuple):
    """A change in the logarithm of exits per lap or of lap time. Below zero is better."""

    verdict: str
    change: Interval
    points: pd.DataFrame  # The blocks that were judged, each with its `fitted` value.
    since: int | None  # The iteration at which it shifted, if it is a shift and not a slope.
    levelled: bool = False  # It improved, but not lately.
    stuck: bool = False  # It never learnt to get round.

    @property
    def ends(self) -> tuple[float, float]:
        return self.points["fitted"].iloc[0], self.points["fitted"].iloc[-1]

    @property
    def period(self) -> str:
        if self.since is not None:
            return f"from iteration {self.since} on"
        return "over " + numbered(
            "iteration", self.points["first"].min(), self.points["last"].max()
        )


def trend_table(run: Run) -> pd.DataFrame:
    """A row per iteration, or per few in a long run, from the exploring episodes.

    `exits_per_lap` counts every way of leaving the track, per lap of distance driven. `lap_time`
    is a flying lap in seconds, measured on unfinished laps too. `entropy` and `kl_divergence`
    are the trainer's means.
    """
    table = blocks_of(_training_form(run), 120)
    table["exits_per_lap"] = table["exits"] / table["driven"]
    block = np.searchsorted(table["last"], run.updates["iteration"])
    table = table.join(
        run.updates[["entropy", "kl_divergence"]].astype(float).groupby(block).mean()
    )
    columns = "iteration first last episodes driven exits exits_per_lap lap_time"
    return table[[*columns.split(), "entropy", "kl_divergence"]]


def _training_form(run: Run) -> pd.DataFrame:
    if run.kind != "training":
        raise NoDataError(
            "One checkpoint drove this job, so it has no trend. Open its training run."
        )
    return performance_of(run)


def _window(form: pd.DataFrame) -> pd.DataFrame:
    """The later half of the run: more of a short one, and a third of a long one."""
    least = max(10, np.ceil(80 / form["episodes"].median()))
    return blocks_of(form.tail(int(max(least, min(np.ceil(len(form) / 2), 24), len(form) // 3))))


def _judge(
    points: pd.DataFrame, y: pd.Series, variance: pd.Series, worth: float, flat: float
) -> Trend:
    values, noise, at = y.to_numpy(), variance.to_numpy(), points["iteration"].to_numpy()

    def trend(x: np.ndarray, level: float, since: int | None = None) -> Trend:
        change = random_effects_slope(x, values, noise, level)
        weight = 1 / (noise + values.var())
        fitted = np.average(values - change.estimate * x, weights=weight) + change.estimate * x
        sign = change.sign * (abs(change.estimate) >= worth)
        level_off = "flat" if -flat < change.low and change.high < flat else "unclear"
        verdict = {1: "worsening", -1: "improving", 0: level_off}[sign]
        return Trend(verdict, change, points.assign(fitted=np.exp(fitted)), since)

    x = (at - at[0]) / (at[-1] - at[0])
    steady = trend(x, SLOPE_LEVEL)
    for share, level in SHIFTS:
        count = max(round(share * len(x)), 1)
        shift = trend(1.0 * (x >= x[-count]), level, int(points["first"].iloc[-count]))
        if shift.verdict in ("improving", "worsening") and shift.verdict != steady.verdict:
            return shift
    half = len(x) // 2
    if steady.verdict == "improving" and len(x) - half >= MIN_BLOCKS:
        lately = random_effects_slope(x[half:], values[half:], noise[half:], 0.9)
        if lately.estimate > 0 and lately.low > steady.change.estimate:
            return steady._replace(verdict="unclear", levelled=True)
    return steady


def _require(form: pd.DataFrame, points: pd.DataFrame, what: str) -> None:
    if len(points) < MIN_BLOCKS:
        each = np.ceil(8 / form["episodes"].median())
        more = counted((MIN_BLOCKS - len(points)) * each, "more iteration")
        raise NoDataError(f"There is too little {what} to show a trend. Train at least {more}.")


def _exit_rates(points: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The logarithm of each block's exits per lap, and the least variance that it can have."""
    share = 0.5 * points["episodes"] / points["episodes"].max()
    # The variance comes from the block's size, since its own count would bias the slope. It is
    # half of Poisson's, as a car that goes off at the same places is more regular than chance.
    expected = (points["exits"].sum() + 0.5) * points["episodes"] / points["episodes"].sum()
    return np.log((points["exits"] + share) / points["driven"]), 0.5 / (expected + 1)


@per_run
def exits_trend(run: Run) -> Trend:
    form = _training_form(run)
    points = _window(form)
    _require(form, points, "training")
    trend = _judge(points, *_exit_rates(points), EXITS_WORTH, EXITS_FLAT)
    wild = points["exits"].sum() > MANY_EXITS * points["driven"].sum()
    if trend.verdict in ("unclear", "flat") and wild and form["episodes"].sum() >= PATIENCE:
        # A model that learns at all has halved its exits by now.
        points = blocks_of(form)
        whole = _judge(points, *_exit_rates(points), np.inf, np.inf)
        if len(points) >= MIN_BLOCKS and whole.change.low > np.log(0.5):
            return whole._replace(stuck=True)
    return trend


@per_run
def lap_time_trend(run: Run) -> Trend:
    form = _training_form(run)
    # Traces and metrics measure pace differently, so a trend uses one or the other.
    untraced = form["lap_time"][~form["traced"]].count() >= MIN_BLOCKS or not form["traced"].any()
    form = form[form["traced"] != untraced]
    if form["lap_time"].isna().all():
        raise NoDataError(TOO_LITTLE)
    points = _window(form).dropna(subset="lap_time")
    _require(form, points, "driving at speed")
    return _judge(points, np.log(points["lap_time"]), points["variance"], PACE_WORTH, PACE_FLAT)


def completion_finding(run: Run) -> Finding:
    """The estimate is the percentage change in exits per lap."""
    trend = exits_trend(run)
    change = Interval(*(100 * np.expm1(trend.change)))
    exits, driven = trend.points[["exits", "driven"]].sum()
    rate, (before, after) = exits / driven, trend.ends
    size = f"{change.estimate:+.0f}%, {change.low:+.0f} to {change.high:+.0f}"
    moved = f"from {_rate(before)} to {_rate(after)} {trend.period} ({size})"
    if (exits + 2 * np.sqrt(exits) + 3) / driven < RARE and trend.verdict != "worsening":
        text = f"It had {counted(exits, 'exit')} in {driven:.0f} laps {trend.period}."
        return Finding("flat", f"{text} It is reliable: clone it with higher speeds.", change)
    if trend.stuck:
        text = (
            f"It is not learning: exits stayed near {_rate(rate)} a lap {trend.period} ({size}). "
        )
        text += "Stop, check the reward function, and start again with lower speeds."
    elif trend.verdict == "improving":
        text = f"Exits per lap fell {moved}. Keep training"
        slower = verdict_of(lap_time_trend, run) == "worsening"
        text += " for reliability, which it is buying with pace." if slower else "."
    elif trend.verdict == "worsening":
        cure = f"clone a checkpoint from before the rise with {_cure(run, 'a lower learning rate')}"
        if verdict_of(lap_time_trend, run) == "improving":
            cure = "train on only if the gain in pace is worth it, and race the checkpoint advised"
        text = f"Exits per lap rose {moved}. Do not race the last checkpoint unchecked: {cure}."
    elif trend.verdict == "flat":
        text = f"Exits held at {_rate(rate)} a lap {trend.period} ({size}). More of the same will "
        text += f"not make it safer: clone it with {_cure(run, 'a reward that targets its exits')}."
    elif trend.levelled:
        text = f"Exits per lap fell {moved}, but not in the later half of those. {_more(trend)}"
    else:
        text = f"Exits, at {_rate(rate)} a lap, show no clear trend {trend.period} ({size}). "
        text += _more(trend, "stop if they have not fallen" if rate > MANY_EXITS else "look again")
    return Finding(trend.verdict, text, change)


def pace_finding(run: Run) -> Finding:
    """The estimate is the change in seconds per flying lap."""
    trend = lap_time_trend(run)
    before, after = trend.ends
    change = Interval(*(before * np.expm1(trend.change)))
    size = f"{change.estimate:+.1f} s, {change.low:+.1f} to {change.high:+.1f}"
    if max(-change.low, change.high) < 1:
        size = f"{change.estimate:+.2f} s, {change.low:+.2f} to {change.high:+.2f}"
    lap = "A flying lap" if trend.points["finished"].any() else "A lap pieced from part laps"
    moved = f"{lap} went from {before:.1f} to {after:.1f} s {trend.period} ({size})"
    middle = f"{lap} takes about {np.sqrt(before * after):.1f} s"
    if trend.verdict in ("flat", "unclear") and not trend.points["finished"].any():
        text = (
            f"{middle}, with no clear trend {trend.period}. Get it round before you judge its pace."
        )
    elif trend.verdict == "improving":
        text = f"{moved}. It is still getting faster: keep training"
        text += ", but watch its exits." if verdict_of(exits_trend, run) == "worsening" else "."
    elif trend.verdict == "worsening":
        cure = "Check that the reward pays for speed, and race the checkpoint advised."
        if not trend.points["finished"].any():
            cure = "That is no fault before it can finish a lap: judge it by its exits for now."
        text = f"{moved}. {cure}"
    elif trend.verdict == "flat":
        text = f"{middle}, unchanged {trend.period} ({size}). More of the same will not make it "
        text += "faster: clone it with higher speeds or a reward that pays more for speed."
    elif trend.levelled:
        text = f"{moved}, but gained nothing in the later half of those. {_more(trend)}"
    else:
        text = f"{middle}, with no clear trend {trend.period} ({between(*change[1:], 2, ' s')}). "
        text += _more(trend)
    return Finding(trend.verdict, text, change)


def verdict_of(judge: Callable[[Run], Trend], run: Run) -> str:
    """The verdict of `exits_trend` or `lap_time_trend`, for any run."""
    try:
        return judge(run).verdict
    except NoDataError:
        return "unclear"


def _rate(rate: float) -> str:
    return f"{rate:.2f}" if rate < 1 else f"{rate:.1f}"


def _more(trend: Trend, then: str = "look again") -> str:
    """A window half as long again nearly halves the doubt about its slope."""
    span = trend.points["last"].max() - trend.points["first"].min() + 1
    return f"Train about {5 * np.ceil(span / 10):.0f} more iterations, and {then}."


def _cure(run: Run, otherwise: str) -> str:
    """What the trainer's own figures suggest changing."""
    updates = run.updates.groupby("iteration")[["entropy", "kl_divergence"]].mean()
    if len(updates) >= MIN_BLOCKS:
        first, late = updates["entropy"].iloc[0], updates.tail(MIN_BLOCKS).mean()
        if late["kl_divergence"] > 0.1:
            return f"a lower learning rate (KL divergence is {late['kl_divergence']:.2f} an update)"
        if first > 0 and late["entropy"] < 0.25 * first:
            return f"more beta_entropy (entropy fell from {first:.2f} to {late['entropy']:.2f})"
    return otherwise
