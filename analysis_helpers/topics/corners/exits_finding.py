"""Whether one place stands out for its exits, and how the car fails there."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, wilson_interval
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.obstacles import traffic
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.corners.exits import exit_rates, exit_signs, exits_in
from analysis_helpers.topics.corners.stints import recent_stints
from analysis_helpers.topics.finding import FALSE_ALARMS, Finding, exits_words, place, recent, when
from analysis_helpers.topics.training.performance import check_traced, tally
from analysis_helpers.topics.training.trends import MANY_EXITS

SAFE_LAPS = 10  # Fewer laps with no exit leave room for one in every third lap.
SPREAD_EXITS = 20  # Fewer cannot show that they are spread.
MIN_PASSES = 10  # The rate of fewer is not worth quoting, or comparing with.
MOSTLY = 0.75  # The share of a section's passes or exits that is called most of them.

# A section stands out if it passes a test at the level FALSE_ALARMS, and these hold.
MIN_EXITS = 4  # Fewer can be one checkpoint's bad luck.
MIN_RATE_RATIO = 1.5  # With thousands of passes, differences too small to act on pass the test.
# Or if it has every exit, this many, and ends most passes. Then few get by to be compared with.
BLOCKING_EXITS = 3

# In m/s, metres and degrees. A reward function could not aim at a smaller difference.
NOTABLE_SPEED, NOTABLE_OFFSET, NOTABLE_SLIP = 0.03, 0.02, 1.0


class WeakSpot(NamedTuple):
    section: pd.Series  # Its row of `exit_rates`.
    manner: str  # Of most of its exits: "in a crash", "by running wide", "by cutting inside" or "".
    signs: dict[str, float]  # As `notable_signs`.


def exits_finding(run: Run) -> Finding:
    """The estimate is the exits per 100 passes of the most dangerous section."""
    check_traced(run)
    period = when(run, recent(run))
    exits, crashes, laps = tally(recent(run))[["exits", "crashes", "driven"]].sum()
    if not exits:
        return _no_exits(laps, period)
    did = f"In {period} it {exits_words(exits, crashes)}"
    at_boxes = exit_rates(run).query("kind == 'box'")["crashes"].sum()
    if traffic(run) and crashes - at_boxes > exits / 2:
        text = f"It mostly crashes into {traffic(run)}, so no place is to blame. {did}."
        return Finding("spread", text + _by_box(run), _rate(_ranked(run).iloc[0]))
    finding = _by_place(run, period, did, round(exits), laps)
    said = weak_spot(run).section["section"] if finding.verdict == "found" else None
    return finding._replace(text=finding.text + _by_box(run, said))


def _by_place(run: Run, period: str, did: str, exits: int, laps: float) -> Finding:
    table, ranked = exit_rates(run), _ranked(run)
    worst = ranked.iloc[0]
    if stands_out(table, worst) and not _hit_by_chance(run, worst):
        return Finding("found", _one_place(run, ranked, period), _rate(worst))
    if table["exits"].sum() < SPREAD_EXITS:
        return Finding("unclear", _too_few(ranked, exits, did), _rate(worst))
    if exits / laps > MANY_EXITS:
        return Finding("spread", _everywhere(run, worst, did), _rate(worst))
    worst = ranked.head(3).sort_values("rate", ascending=False, kind="stable").iloc[0]
    text = f"No one place stands out. {did}, most often at {place(worst)}: {_share(worst)}."
    return Finding("spread", text, _rate(worst))


def _hit_by_chance(run: Run, section: pd.Series) -> bool:
    """Its exits are mostly crashes into things that could as well have been elsewhere."""
    mostly = section["crashes"] > section["exits"] / 2
    return bool(mostly and section["kind"] != "box" and traffic(run))


def _by_box(run: Run, said: str | None = None) -> str:
    """A sentence on the crashes into each fixed box but the one already `said`, or nothing."""
    boxes = exit_rates(run).query("kind == 'box' and crashes > 0 and section != @said")
    boxes = boxes.sort_values("crashes", ascending=False, kind="stable")
    each = [
        f"{b.section} in {b.crashes} of {counted(b.passes, 'pass')}" for b in boxes.itertuples()
    ]
    return f" It {'also hit' if said else 'hit'} {listed(each)}." if each else ""


def _ranked(run: Run) -> pd.DataFrame:
    """By the interval's lower end, so that one exit in two passes does not come first."""
    table = exit_rates(run)
    if not table["exits"].any():
        raise NoDataError("Its exits were on another track or off the known road. Pass track=.")
    return table[table["exits"] > 0].sort_values("low", ascending=False, kind="stable")


@per_run
def weak_spot(run: Run) -> WeakSpot:
    """The most dangerous section, whether or not it stands out."""
    section, signs = _ranked(run).iloc[0], {}
    with suppress(NoDataError):  # With few passes, the manner of the exits is all that is known.
        signs = notable_signs(exit_signs(run, section["section"]))
    return WeakSpot(section, _manner(run, section), signs)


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


def _no_exits(laps: float, period: str) -> Finding:
    if laps < SAFE_LAPS:
        raise NoDataError(f"It had no exit in {period}, which is too little to call it safe.")
    _, high = wilson_interval(np.zeros(1), np.array([laps]))
    text = f"It stays on the track. It had no exit in {period} ({laps:.0f} laps)."
    return Finding("none", text, Interval(0, 0, 100 * high.item()))


def _too_few(ranked: pd.DataFrame, exits: int, did: str) -> str:
    where = listed((place(row) for _, row in ranked.iterrows()), 3)
    elsewhere = exits - ranked["exits"].sum()  # On another track, or off the known road.
    if elsewhere > 0:
        where += f", and {counted(elsewhere, 'time')} where the track is unknown"
    return f"It has too few exits to tell a weak spot from chance. {did}, at {where}."


def _everywhere(run: Run, worst: pd.Series, did: str) -> str:
    text = f"It fails too often for one place to stand out. {did}"
    if run.kind == "training":  # A race goes on after an exit.
        text += f", after {recent(run)['progress'].mean():.0f}% of a lap on average"
    if worst["passes"] >= MIN_PASSES:
        exits, passes = exit_rates(run).drop(worst.name)[["exits", "passes"]].sum()
        text += f"; {place(worst)} ended {_share(worst)}, against {exits} of {passes} elsewhere"
    return f"{text}."


def _one_place(run: Run, ranked: pd.DataFrame, period: str) -> str:
    table, spot, runners_up = exit_rates(run), weak_spot(run), ranked.iloc[1:3]
    rest = table.drop(spot.section.name)
    elsewhere = rest["exits"].sum() / max(rest["passes"].sum(), 1)
    name = place(spot.section)
    manner = f", where it fails mostly {spot.manner}" if spot.manner else ""
    if spot.section["kind"] == "box":
        crashes = f"{spot.section['crashes']} of its {table['crashes'].sum()} crashes"
        name, manner = name.capitalize(), f", with {crashes}"
    text = (
        f"{name} is its worst place{manner}. That ends {_share(spot.section)} in {period}, "
        f"against {elsewhere:.0%} elsewhere"
    )
    also = [row["section"] for _, row in runners_up.iterrows() if stands_out(table, row)]
    if also:
        text += f"; next {'comes' if len(also) == 1 else 'come'} {listed(also)}"
    if spot.signs:
        text += f". A metre earlier, passes that fail tend to be {signs_words(spot.signs)}"
    return f"{text}."


def _manner(run: Run, section: pd.Series) -> str:
    stints = recent_stints(run)
    exits = stints.steps.iloc[exits_in(run, section["section"])]
    status = run.steps["status"].iloc[exits["row"]].to_numpy()
    inward = exits["offset"] * {"left": 1, "right": -1}.get(section["direction"], 0)
    manners = {
        "in a crash": status == "crashed",
        "by running wide": (status == "off_track") & (inward < 0),
        "by cutting inside": (status == "off_track") & (inward > 0),
    }
    return next((manner for manner, fits in manners.items() if fits.mean() >= MOSTLY), "")


def notable_signs(signs: pd.DataFrame) -> dict[str, float]:
    """The differences in `exit_signs` that are both clear and notable, by sign."""
    signs = signs.set_index("sign")
    clear = signs["difference"].where((signs["low"] > 0) | (signs["high"] < 0))
    notable = {
        "speed": abs(clear["speed"]) >= NOTABLE_SPEED,
        "offset": abs(clear["offset"]) >= NOTABLE_OFFSET,
        "slip": clear["slip"] >= NOTABLE_SLIP,
    }
    return {sign: float(clear[sign]) for sign in notable if notable[sign]}


def signs_words(signs: dict[str, float]) -> str:
    speed, offset, slip = (signs.get(sign, 0) for sign in ("speed", "offset", "slip"))
    words = {
        "speed": f"{abs(speed):.2f} m/s {'faster' if speed > 0 else 'slower'}",
        "offset": f"{100 * abs(offset):.0f} cm further {'left' if offset > 0 else 'right'}",
        "slip": f"sliding {slip:.0f}° more",
    }
    return listed(words[sign] for sign in signs)
