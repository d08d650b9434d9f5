"""Whether one place stands out for its exits, and what to do about it."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, wilson_interval
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.run import Run
from analysis_helpers.topics.corners.exits import _exits_in, _table, exit_signs
from analysis_helpers.topics.corners.stints import recent_stints
from analysis_helpers.topics.finding import Finding, place, recent, when
from analysis_helpers.topics.training.performance import check_traced, tally
from analysis_helpers.topics.training.trends import MANY_EXITS, exits_trend, verdict_of

MIN_EXITS = 20  # Fewer cannot show that they are spread.
MOSTLY = 0.75


def exits_finding(run: Run) -> Finding:
    """The estimate is the exits per 100 passes of the most dangerous section."""
    check_traced(run)
    period, (count, driven) = when(run, recent(run)), tally(recent(run))[["exits", "driven"]].sum()
    if not count:
        text = f"The car never left the track in {period}"
        if driven < 10:
            raise NoDataError(f"{text}, which is too few to call it safe. Drive 20 laps.")
        bound = 100 * float(wilson_interval(np.zeros(1), np.array([driven]))[1][0])
        return Finding(
            "none",
            f"{text} ({driven:.0f} laps). Spend that margin on speed.",
            Interval(0, 0, bound),
        )
    table = _table(run)
    ranked = table[table["exits"] > 0].sort_values("low", ascending=False, kind="stable")
    if ranked.empty:
        raise NoDataError("Its exits were on another track or off the known road. Pass track=.")
    worst = ranked.iloc[0]
    rate = Interval(*worst[["rate", "low", "high"]])
    if _stands_out(table, worst):
        return Finding("found", _danger(run, ranked, period), rate)
    if table["exits"].sum() >= MIN_EXITS:
        if count > MANY_EXITS * driven:
            return Finding("spread", _everywhere(run, worst, period), rate)
        top = ranked.head(3).sort_values("rate", ascending=False, kind="stable")
        rate = Interval(*top.iloc[0][["rate", "low", "high"]])
        return Finding("spread", _spread(run, top, f"{count:,.0f} exits in {period}"), rate)
    where = listed((place(row) for _, row in ranked.iterrows()), 3)
    more = "Train on" if run.kind == "training" else "Drive 20 laps, or open the training run,"
    unplaced = round(count) - table["exits"].sum()  # On another track, or off the known road.
    where += f", and {counted(unplaced, 'time')} where the track is unknown" * int(unplaced > 0)
    text = f"The car left the track {counted(round(count), 'time')} in {period}, at {where}. "
    return Finding("unclear", f"{text}{more} to tell a weak spot from chance.", rate)


def _share(section: pd.Series) -> str:
    """Such as "11 of 49 passes (22%, 13-36)"."""
    interval = f"{section['rate']:.0f}%, {section['low']:.0f}-{section['high']:.0f}"
    return f"{section['exits']} of {counted(section['passes'], 'pass')} ({interval})"


def _everywhere(run: Run, worst: pd.Series, period: str) -> str:
    exits, reach = _table(run)["exits"], recent(run)["progress"].mean()
    text = f"It went off in {(exits > 0).sum()} of the lap's {len(exits)} sections in {period}"
    if run.kind == "training":  # A race goes on after an exit.
        text += f", after {reach:.0f}% of a lap on average"
    if worst["passes"] >= 10:
        text += f"; {place(worst)} ended {_share(worst)}"
    return f"{text}. Get it round before you tune a corner."


def _spread(run: Run, top: pd.DataFrame, exits: str) -> str:
    rest = listed(f"{row.section} ({row.rate:.0f}%)" for row in top.iloc[1:].itertuples())
    cure = "Lower its speeds, or reward staying on the track all round the lap."
    if verdict_of(exits_trend, run) == "improving":
        cure = "They are still falling, so train on before you tune a corner."
    return (
        f"No one place stands out among its {exits}: {place(top.iloc[0])} ends "
        f"{_share(top.iloc[0])}{f', then come {rest}' if rest else ''}. {cure}"
    )


def _danger(run: Run, ranked: pd.DataFrame, period: str) -> str:
    table, worst = _table(run), ranked.iloc[0]
    rest, (manner, cure) = table.drop(worst.name), _manner(run, worst)
    text = f"{place(worst)} ends {_share(worst)} in {period}{manner}, against "
    text += f"{rest['exits'].sum() / max(rest['passes'].sum(), 1):.0%} elsewhere"
    also = [
        f"{row['section']} ({row['rate']:.0f}%)"
        for _, row in ranked.iloc[1:3].iterrows()
        if _stands_out(table, row)
    ]
    text += f"; next come{'s' * (len(also) == 1)} {listed(also)}. " if also else ". "
    return text + (_warning_signs(run, worst) or cure)


def _stands_out(table: pd.DataFrame, row: pd.Series) -> bool:
    """It fails half as often again as the other corners, allowing for being picked as the worst."""
    from scipy.special import betainc

    others = table.drop(row.name)
    # A long section has more room to fail in, so it is held to the higher of two yardsticks.
    corners = others[others["kind"] == "corner"]
    others = corners if corners["passes"].sum() >= 10 else others
    if row["exits"] >= 3 and row["exits"] == table["exits"].sum() and row["rate"] >= 100 * MOSTLY:
        return True  # A wall, beyond which there may be no passes to compare with.
    if row["exits"] < 4 or others["passes"].sum() < 10:
        return False
    longer = 1 if row["kind"] == "corner" else max(row["length"] / others["length"].mean(), 1)
    share = longer * row["passes"] / (longer * row["passes"] + others["passes"].sum())
    here, elsewhere = row["exits"], others["exits"].sum()
    chance = betainc(here / row["dispersion"], elsewhere / row["dispersion"] + 1, share)
    return bool(chance < 0.05 / len(table) and here / share >= 1.5 * elsewhere / (1 - share))


def _manner(run: Run, section: pd.Series) -> tuple[str, str]:
    """How most of the section's exits happen, and what to do about that."""
    stints = recent_stints(run)
    steps = stints.steps.iloc[_exits_in(stints, section["start"], section["length"])]
    practise = "and start more episodes just before it."
    status = run.steps["status"].iloc[steps["row"]].to_numpy()
    if (status == "crashed").mean() >= MOSTLY:
        return ", mostly in a crash", f"Reward keeping clear of what it hits there, {practise}"
    inward = steps["offset"] * {"left": 1, "right": -1}.get(section["direction"], 0)
    if ((status == "off_track") & (inward < 0)).mean() >= MOSTLY:
        return ", mostly by running wide", f"Reward an earlier or slower turn, {practise}"
    if ((status == "off_track") & (inward > 0)).mean() >= MOSTLY:
        return ", mostly by cutting inside", f"Reward keeping off the inside edge, {practise}"
    return "", f"Check what the reward pays there, {practise}"


def _warning_signs(run: Run, section: pd.Series) -> str:
    """Advice from `exit_signs`, if they show anything."""
    try:
        signs = exit_signs(run, section["section"]).set_index("sign")
    except NoDataError:
        return ""
    speed, offset, slip = signs["difference"].where((signs["low"] > 0) | (signs["high"] < 0))
    side, ways = "left" if offset > 0 else "right", []
    if abs(speed) >= 0.03:
        ways.append(f"{abs(speed):.2f} m/s {'faster' if speed > 0 else 'slower'}")
    if abs(offset) >= 0.02:
        ways.append(f"{100 * abs(offset):.0f} cm further {side}")
    if slip >= 1:
        ways.append(f"sliding {slip:.0f}° more")
    if not ways:
        return ""
    cures = ["a slower entry"] * bool(speed >= 0.03)
    cures += [f"a line further {'right' if offset > 0 else 'left'}"] * bool(abs(offset) >= 0.02)
    cure = f"rewarding {listed(cures)}" if cures else "starting more episodes just before it"
    return f"A metre earlier, passes that fail tend to be {listed(ways)}: try {cure}."
