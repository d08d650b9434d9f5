"""Whether one place stands out for its exits, and what to do about it."""

from contextlib import suppress

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, wilson_interval
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.run import Run
from analysis_helpers.topics.corners.exits import exit_rates, exit_signs, exits_in
from analysis_helpers.topics.corners.stints import recent_stints
from analysis_helpers.topics.finding import Finding, place, recent, when
from analysis_helpers.topics.training.performance import check_traced, tally
from analysis_helpers.topics.training.trends import MANY_EXITS, exits_trend, verdict_of

SAFE_LAPS = 10  # Fewer laps with no exit leave room for one in every third lap.
SPREAD_EXITS = 20  # Fewer cannot show that they are spread.
MIN_PASSES = 10  # The rate of fewer is not worth quoting, or comparing with.
MOSTLY = 0.75  # The share of a section's passes or exits that is called most of them.

# A section stands out if all these hold.
MIN_EXITS = 4  # Fewer can be one checkpoint's bad luck.
FALSE_ALARMS = 0.05  # The test's level, over all sections together.
MIN_RATE_RATIO = 1.5  # With thousands of passes, differences too small to act on pass the test.
# Or if it has every exit, this many, and ends most passes. Then few get by to be compared with.
BLOCKING_EXITS = 3

# In m/s, metres and degrees. A reward function could not aim at a smaller difference.
NOTABLE_SPEED, NOTABLE_OFFSET, NOTABLE_SLIP = 0.03, 0.02, 1.0


def exits_finding(run: Run) -> Finding:
    """The estimate is the exits per 100 passes of the most dangerous section."""
    check_traced(run)
    period = when(run, recent(run))
    exits, laps = tally(recent(run))[["exits", "driven"]].sum()
    if not exits:
        return _no_exits(laps, period)
    table = exit_rates(run)
    # By the interval's lower end, so that one exit in two passes does not come first.
    ranked = table[table["exits"] > 0].sort_values("low", ascending=False, kind="stable")
    if ranked.empty:
        raise NoDataError("Its exits were on another track or off the known road. Pass track=.")
    worst = ranked.iloc[0]
    if stands_out(table, worst):
        return Finding("found", _one_place(run, ranked, period), _rate(worst))
    if table["exits"].sum() < SPREAD_EXITS:
        return Finding("unclear", _too_few(run, ranked, round(exits), period), _rate(worst))
    if exits / laps > MANY_EXITS:
        return Finding("spread", _everywhere(run, worst, period), _rate(worst))
    top = ranked.head(3).sort_values("rate", ascending=False, kind="stable")
    text = _spread(run, top, f"{exits:,.0f} exits in {period}")
    return Finding("spread", text, _rate(top.iloc[0]))


def stands_out(table: pd.DataFrame, section: pd.Series) -> bool:
    """Whether this row of `exit_rates` clearly fails more often than the other corners.

    It is the conditional binomial test of two Poisson rates: if they are equal, each exit falls
    here with this section's share of the passes. Counts are divided by the design effect, and the
    level by the number of sections (Bonferroni), since the worst was picked.
    """
    from scipy.special import betainc

    others = table.drop(section.name)
    here = section["exits"]
    if here >= BLOCKING_EXITS and not others["exits"].any() and section["rate"] >= 100 * MOSTLY:
        return True
    corners = others[others["kind"] == "corner"]
    if corners["passes"].sum() >= MIN_PASSES:
        others = corners
    if here < MIN_EXITS or others["passes"].sum() < MIN_PASSES:
        return False
    exposure = section["passes"]
    if section["kind"] != "corner":  # A long straight has more room to fail in.
        exposure *= max(section["length"] / others["length"].mean(), 1)
    elsewhere, other_exposure = others["exits"].sum(), others["passes"].sum()
    share, effect = exposure / (exposure + other_exposure), section["design_effect"]
    # The binomial's upper tail, in the form that takes fractional counts.
    p_value = betainc(here / effect, elsewhere / effect + 1, share)
    much_worse = here / exposure >= MIN_RATE_RATIO * elsewhere / other_exposure
    return bool(p_value < FALSE_ALARMS / len(table) and much_worse)


def _rate(section: pd.Series) -> Interval:
    return Interval(*section[["rate", "low", "high"]])


def _share(section: pd.Series) -> str:
    """Such as "11 of 49 passes (22%, 13-36)"."""
    interval = f"{section['rate']:.0f}%, {section['low']:.0f}-{section['high']:.0f}"
    return f"{section['exits']} of {counted(section['passes'], 'pass')} ({interval})"


def _with_rates(sections: pd.DataFrame) -> str:
    """Such as "T1 (12%) and S2 (9%)"."""
    return listed(f"{row.section} ({row.rate:.0f}%)" for row in sections.itertuples())


def _no_exits(laps: float, period: str) -> Finding:
    text = f"The car never left the track in {period}"
    if laps < SAFE_LAPS:
        raise NoDataError(f"{text}, which is too few to call it safe. Drive 20 laps.")
    _, high = wilson_interval(np.zeros(1), np.array([laps]))
    text += f" ({laps:.0f} laps). Spend that margin on speed."
    return Finding("none", text, Interval(0, 0, 100 * high.item()))


def _too_few(run: Run, ranked: pd.DataFrame, exits: int, period: str) -> str:
    where = listed((place(row) for _, row in ranked.iterrows()), 3)
    unplaced = exits - ranked["exits"].sum()  # On another track, or off the known road.
    if unplaced > 0:
        where += f", and {counted(unplaced, 'time')} where the track is unknown"
    more = "Train on" if run.kind == "training" else "Drive 20 laps, or open the training run,"
    return (
        f"The car left the track {counted(exits, 'time')} in {period}, at {where}. "
        f"{more} to tell a weak spot from chance."
    )


def _everywhere(run: Run, worst: pd.Series, period: str) -> str:
    exits, reach = exit_rates(run)["exits"], recent(run)["progress"].mean()
    text = f"It went off in {(exits > 0).sum()} of the lap's {len(exits)} sections in {period}"
    if run.kind == "training":  # A race goes on after an exit.
        text += f", after {reach:.0f}% of a lap on average"
    if worst["passes"] >= MIN_PASSES:
        text += f"; {place(worst)} ended {_share(worst)}"
    return f"{text}. Get it round before you tune a corner."


def _spread(run: Run, top: pd.DataFrame, exits: str) -> str:
    worst, rest = top.iloc[0], top.iloc[1:]
    text = f"No one place stands out among its {exits}: {place(worst)} ends {_share(worst)}"
    if len(rest):
        text += f", then come {_with_rates(rest)}"
    if verdict_of(exits_trend, run) == "improving":
        return f"{text}. They are still falling, so train on before you tune a corner."
    return f"{text}. Lower its speeds, or reward staying on the track all round the lap."


def _one_place(run: Run, ranked: pd.DataFrame, period: str) -> str:
    table, worst, runners_up = exit_rates(run), ranked.iloc[0], ranked.iloc[1:3]
    rest, (manner, cure) = table.drop(worst.name), _manner(run, worst)
    elsewhere = rest["exits"].sum() / max(rest["passes"].sum(), 1)
    text = f"{place(worst)} ends {_share(worst)} in {period}{manner}"
    text += f", against {elsewhere:.0%} elsewhere"
    also = runners_up.loc[[stands_out(table, row) for _, row in runners_up.iterrows()]]
    if len(also):
        text += f"; next {'comes' if len(also) == 1 else 'come'} {_with_rates(also)}"
    with suppress(NoDataError):  # With few passes, the manner of the exits is all that is known.
        cure = advice_from_signs(exit_signs(run, worst["section"])) or cure
    return f"{text}. {cure}"


def _manner(run: Run, section: pd.Series) -> tuple[str, str]:
    """How most of the section's exits happen, and what to do about that."""
    stints = recent_stints(run)
    exits = stints.steps.iloc[exits_in(stints, section["start"], section["length"])]
    status = run.steps["status"].iloc[exits["row"]].to_numpy()
    inward = exits["offset"] * {"left": 1, "right": -1}.get(section["direction"], 0)
    practise = "and start more episodes just before it."
    if (status == "crashed").mean() >= MOSTLY:
        return ", mostly in a crash", f"Reward keeping clear of what it hits there, {practise}"
    if ((status == "off_track") & (inward < 0)).mean() >= MOSTLY:
        return ", mostly by running wide", f"Reward an earlier or slower turn, {practise}"
    if ((status == "off_track") & (inward > 0)).mean() >= MOSTLY:
        return ", mostly by cutting inside", f"Reward keeping off the inside edge, {practise}"
    return "", f"Check what the reward pays there, {practise}"


def advice_from_signs(signs: pd.DataFrame) -> str:
    """What `exit_signs` suggest, or nothing if no difference is both clear and notable."""
    signs = signs.set_index("sign")
    clear = signs["difference"].where((signs["low"] > 0) | (signs["high"] < 0))
    speed, offset, slip = clear[["speed", "offset", "slip"]]
    ways, cures = [], []
    if speed >= NOTABLE_SPEED:
        ways.append(f"{speed:.2f} m/s faster")
        cures.append("a slower entry")
    elif speed <= -NOTABLE_SPEED:
        ways.append(f"{-speed:.2f} m/s slower")
    if abs(offset) >= NOTABLE_OFFSET:
        side, other_side = ("left", "right") if offset > 0 else ("right", "left")
        ways.append(f"{100 * abs(offset):.0f} cm further {side}")
        cures.append(f"a line further {other_side}")
    if slip >= NOTABLE_SLIP:
        ways.append(f"sliding {slip:.0f}° more")
    if not ways:
        return ""
    cure = f"rewarding {listed(cures)}" if cures else "starting more episodes just before it"
    return f"A metre earlier, passes that fail tend to be {listed(ways)}: try {cure}."
