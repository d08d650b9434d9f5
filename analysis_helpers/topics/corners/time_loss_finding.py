"""Whether one corner stands out for the time it loses."""

import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.common.wording import between, counted, listed
from analysis_helpers.run.obstacles import traffic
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
    if obstacle := traffic(run):
        raise NoDataError(f"Time lost at a corner cannot be told from time lost to {obstacle}.")
    table = time_loss_table(run)
    ranked = rankable(table)
    of_that_kind = table[table["kind"].isin(ranked["kind"])] if len(ranked) else table
    if len(ranked) < len(of_that_kind) / 2:
        passes = counted(of_that_kind["passes"].median(), "clean pass")
        raise NoDataError(
            f"It has too few clean passes to rank its corners. A typical section has {passes} in "
            f"{when(run, recent(run))}, and it takes {MIN_PASSES}."
        )
    return judge_losses(table)


def costly_corner(table: pd.DataFrame) -> tuple[pd.Series, bool]:
    """The row of a `time_loss_table` to name, and whether it stands out."""
    ranked = rankable(table).sort_values("loss", ascending=False)
    # A long corner can lead on its length alone, so one that may lose as much can be named.
    may_lead = ranked["high"] >= ranked["loss"].max()
    culprits = ranked[ranked["stands_out"] & may_lead & (ranked["loss"] >= WORTH_SECONDS)]
    return (culprits if len(culprits) else ranked).iloc[0], bool(len(culprits))


def by_line(losses: pd.Series) -> bool:
    """Whether more of the loss is from a longer path than from less speed."""
    return bool(losses["from_path"] > losses["from_speed"])


def judge_losses(table: pd.DataFrame) -> Finding:
    """The finding for a `time_loss_table` that has sections to rank."""
    ranked = rankable(table).sort_values("loss", ascending=False)
    timed = table[table["low"].notna()].sort_values("loss", ascending=False)
    worst, stands_out = costly_corner(table)
    loss = Interval(*worst[["loss", "low", "high"]])
    cost = f"{loss.estimate:.2f} s a lap ({between(loss.low, loss.high, 2)})"

    if ranked["high"].max() < WORTH_SECONDS:
        text = (
            f"It takes every corner much the same each time. None costs over "
            f"{WORTH_SECONDS} s a lap against the car's own good passes."
        )
        return Finding("even", text, loss)
    if stands_out:
        text = (
            f"{place(worst)} loses the most time for its length. It costs {cost} "
            f"against the car's own good passes, which {_habit(worst)}."
            f"{_rivals(worst, timed.drop(worst.name))}"
        )
        return Finding("found", text, loss)

    total = timed[["loss", "from_path", "from_speed"]].sum()
    cause, way = ("from_path", "a longer line") if by_line(total) else ("from_speed", "less speed")
    text = (
        f"It loses time all round the lap, mostly by {way}. Good passes everywhere "
        f"would save {total['loss']:.1f} s a lap, {total[cause]:.1f} s of it that way. Of the "
        f"{worst['kind']}s, {place(worst)} leads with {cost}"
    )
    if (costliest := timed.iloc[0])["loss"] > loss.estimate:
        text += f"; the straight {place(costliest)} loses {costliest['loss']:.2f} s"
    return Finding("spread", f"{text}.", loss)


def _habit(section: pd.Series) -> str:
    """How the fast passes differ."""
    habit = "take a shorter line" if by_line(section) else "carry more speed"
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
    return f"{habit} and enter it {listed(ways)}" if ways else habit


def _rivals(worst: pd.Series, others: pd.DataFrame) -> str:
    """A word on any section that costs as much, since the chart will show it."""
    clearly_worse = others[others["low"] > worst["high"]]
    if len(clearly_worse):
        longer = clearly_worse.iloc[0]
        return f" The longer {place(longer)} costs {longer['loss']:.2f} s."
    alike = others.loc[others["loss"] > ABOUT_AS_MUCH * worst["loss"], "section"]
    if len(alike):
        return f" {listed(alike, 3)} {'costs' if len(alike) == 1 else 'cost'} about as much."
    return ""
