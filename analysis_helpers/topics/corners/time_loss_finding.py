"""Whether one corner stands out for the time it loses, and what to do about it."""

import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.common.wording import between, counted, listed
from analysis_helpers.run.run import Run
from analysis_helpers.topics.corners.time_loss import MIN_PASSES, _rivals, _table
from analysis_helpers.topics.finding import Finding, place, recent, when
from analysis_helpers.topics.training.performance import check_traced

LEAST_GAIN = 0.05  # Seconds a lap.


def time_loss_finding(run: Run) -> Finding:
    """The estimate is the seconds a lap lost in the costliest corner."""
    check_traced(run)
    table = _table(run)
    rivals = _rivals(table).sort_values("loss", ascending=False)
    corners = table[table["kind"] == rivals["kind"].iloc[0]] if len(rivals) else table
    if 2 * len(rivals) < len(corners) or rivals.empty:
        has = corners["passes"].median()
        more = "Evaluate about 25 laps, or open the training run."
        raise NoDataError(
            f"A typical section has {counted(has, 'clean pass')} in {when(run, recent(run))}, "
            f"and ranking them takes {MIN_PASSES} each. "
            + ("Look again once it gets round more often." if run.kind == "training" else more)
        )
    # A long corner can lead by a nose on its length alone.
    near = rivals[rivals["stands_out"] & (rivals["high"] >= rivals["loss"].max())]
    near = near[near["loss"] >= LEAST_GAIN]
    worst = (near if len(near) else rivals).iloc[0]
    loss = Interval(*worst[["loss", "low", "high"]])
    cost = f"{loss.estimate:.2f} s a lap ({between(loss.low, loss.high, 2)})"
    if rivals["high"].max() < LEAST_GAIN:
        text = f"No corner costs over {LEAST_GAIN} s a lap against the car's own good passes. "
        return Finding("even", text + "To gain time, raise its speeds or change its line.", loss)
    if len(near):
        habit, cure = _habit(worst)
        text = f"{place(worst)} costs {cost} against the car's own good passes{habit}. "
        return Finding("found", f"{text}{_advice(table, worst, cure)}", loss)
    known = table[table["low"].notna()]
    total, most = known["loss"].sum(), known.loc[known["loss"].idxmax()]
    rest = f", then {listed(rivals['section'].iloc[1:3])}" if len(rivals) > 1 else ""
    if most["loss"] > loss.estimate:
        rest += f"; the straight {place(most)} loses {most['loss']:.2f} s"
    text = (
        f"No costly corner stands out for its length: {place(worst)} leads with {cost}{rest}. "
        f"Good passes everywhere would save {total:.1f} s a lap, "
        "so reward speed over the whole lap."
    )
    return Finding("spread", text, loss)


def _habit(section: pd.Series) -> tuple[str, str]:
    """How the fast passes differ, and what to do about it."""
    ways, offset, speed = [], section["entry_offset"], section["entry_speed"]
    if abs(offset) >= 0.03:
        side = "left" if offset > 0 else "right"
        way = "tighter" if side == section["direction"] else "wider"
        ways.append(
            f"{100 * abs(offset):.0f} cm {way if section['direction'] else 'further ' + side}"
        )
    if abs(speed) >= 0.05:
        ways.append(f"{abs(speed):.2f} m/s {'faster' if speed > 0 else 'slower'}")
    by_line = section["from_path"] > section["from_speed"]
    habit = f", which {'take a shorter line' if by_line else 'carry more speed'}"
    habit += f" and enter it {listed(ways)}" if ways else ""
    return habit, f"reward {'that line' if by_line else 'speed'}"


def _advice(table: pd.DataFrame, worst: pd.Series, cure: str) -> str:
    """With a word on any section that costs as much, since the chart will show it."""
    others = table[table["low"].notna()].drop(worst.name).sort_values("loss", ascending=False)
    worse, alike = others[others["low"] > worst["high"]], others["loss"] > 0.9 * worst["loss"]
    first = f"but first {cure} at {worst['section']}."
    if len(worse):
        return f"The longer {place(worse.iloc[0])} costs {worse['loss'].iloc[0]:.2f} s, {first}"
    if alike.any():
        names = listed(others["section"][alike], 3)
        return f"{names} cost{'s' * int(alike.sum() == 1)} about as much, {first}"
    return f"In a clone, {cure} there."
