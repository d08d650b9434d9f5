"""Whether one corner stands out for the time it loses, and what to do about it."""

import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.common.wording import between, counted, listed
from analysis_helpers.run.run import Run
from analysis_helpers.topics.corners.time_loss import MIN_PASSES, rankable, time_loss_table
from analysis_helpers.topics.finding import Finding, place, recent, when
from analysis_helpers.topics.training.performance import check_traced

WORTH_SECONDS = 0.05  # A lap. Less is under one step of the simulator, and not worth a clone.
ABOUT_AS_MUCH = 0.9  # A bar this share of another's height looks as tall in the chart.
# Metres and m/s. A reward function could not aim at a smaller difference on entry.
NOTABLE_OFFSET, NOTABLE_SPEED = 0.03, 0.05


def time_loss_finding(run: Run) -> Finding:
    """The estimate is the seconds a lap lost in the costliest corner."""
    check_traced(run)
    table = time_loss_table(run)
    ranked = rankable(table)
    of_that_kind = table[table["kind"].isin(ranked["kind"])] if len(ranked) else table
    if len(ranked) < len(of_that_kind) / 2:
        passes = counted(of_that_kind["passes"].median(), "clean pass")
        advice = "Evaluate about 25 laps, or open the training run."
        if run.kind == "training":
            advice = "Look again once it gets round more often."
        raise NoDataError(
            f"A typical section has {passes} in {when(run, recent(run))}, "
            f"and ranking them takes {MIN_PASSES} each. {advice}"
        )
    return judge_losses(table)


def judge_losses(table: pd.DataFrame) -> Finding:
    """The finding for a `time_loss_table` that has sections to rank."""
    ranked = rankable(table).sort_values("loss", ascending=False)
    timed = table[table["low"].notna()].sort_values("loss", ascending=False)
    # A long corner can lead on its length alone, so one that may lose as much can be named.
    may_lead = ranked["high"] >= ranked["loss"].max()
    culprits = ranked[ranked["stands_out"] & may_lead & (ranked["loss"] >= WORTH_SECONDS)]
    worst = (culprits if len(culprits) else ranked).iloc[0]
    loss = Interval(*worst[["loss", "low", "high"]])
    cost = f"{loss.estimate:.2f} s a lap ({between(loss.low, loss.high, 2)})"

    if ranked["high"].max() < WORTH_SECONDS:
        text = (
            f"No corner costs over {WORTH_SECONDS} s a lap against the car's own good passes. "
            "To gain time, raise its speeds or change its line."
        )
        return Finding("even", text, loss)
    if len(culprits):
        habit, cure = _habit(worst)
        text = f"{place(worst)} costs {cost} against the car's own good passes, which {habit}. "
        return Finding("found", text + _advice(worst, timed.drop(worst.name), cure), loss)

    rest = f", then {listed(ranked['section'].iloc[1:3])}" if len(ranked) > 1 else ""
    costliest = timed.iloc[0]
    if costliest["loss"] > loss.estimate:
        rest += f"; the straight {place(costliest)} loses {costliest['loss']:.2f} s"
    text = (
        f"No costly corner stands out for its length: {place(worst)} leads with {cost}{rest}. "
        f"Good passes everywhere would save {timed['loss'].sum():.1f} s a lap, "
        "so reward speed over the whole lap."
    )
    return Finding("spread", text, loss)


def _habit(section: pd.Series) -> tuple[str, str]:
    """How the fast passes differ, and what to do about it."""
    habit, cure = "carry more speed", "reward speed"
    if section["from_path"] > section["from_speed"]:
        habit, cure = "take a shorter line", "reward that line"
    ways, offset, speed = [], section["entry_offset"], section["entry_speed"]
    if abs(offset) >= NOTABLE_OFFSET:
        side = "left" if offset > 0 else "right"
        if not section["direction"]:
            way = f"further {side}"
        else:
            way = "tighter" if side == section["direction"] else "wider"
        ways.append(f"{100 * abs(offset):.0f} cm {way}")
    if abs(speed) >= NOTABLE_SPEED:
        ways.append(f"{abs(speed):.2f} m/s {'faster' if speed > 0 else 'slower'}")
    if ways:
        habit += f" and enter it {listed(ways)}"
    return habit, cure


def _advice(worst: pd.Series, others: pd.DataFrame, cure: str) -> str:
    """With a word on any section that costs as much, since the chart will show it."""
    first = f"but first {cure} at {worst['section']}."
    clearly_worse = others[others["low"] > worst["high"]]
    if len(clearly_worse):
        longer = clearly_worse.iloc[0]
        return f"The longer {place(longer)} costs {longer['loss']:.2f} s, {first}"
    alike = others.loc[others["loss"] > ABOUT_AS_MUCH * worst["loss"], "section"]
    if len(alike):
        return f"{listed(alike, 3)} {'costs' if len(alike) == 1 else 'cost'} about as much, {first}"
    return f"In a clone, {cure} there."
