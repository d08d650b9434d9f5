"""Where the car loses time: the gap between its usual and its good passes of each section."""

import numpy as np
import pandas as pd

from analysis_helpers.analyses.answers.finding import (
    Finding,
    between,
    counted,
    groups_of,
    listed,
    place,
    recent,
    when,
)
from analysis_helpers.analyses.answers.passes import section_passes
from analysis_helpers.analyses.sections import sections
from analysis_helpers.errors import NoDataError
from analysis_helpers.run.model import Run, per_run
from analysis_helpers.stats.intervals import Interval, of_draws, resampled_quantiles

GOOD = 0.1  # A good pass is faster than all but this share. The very best owe too much to luck.
MIN_PASSES = 20
RESAMPLES = 200
WORTH = 0.05  # Seconds a lap.
_NUMBERS = (
    "passes usual good loss low high chance_worst from_path from_speed entry_offset entry_speed"
).split()


def time_loss_table(run: Run) -> pd.DataFrame:
    """A row per corner and straight, from the recent passes that survived the next corner.

    `loss` is the `usual` (median) time less a `good` one (the fastest tenth) in seconds, with a
    95% interval. It splits into `from_path` and `from_speed`. `entry_offset` (m, left is positive)
    and `entry_speed` (m/s) say how the fast passes differ on entry, and are missing unless they
    clearly do. `chance_worst` compares corners. A section with under 20 passes has no interval.
    """
    return _table(run).copy()


@per_run
def _table(run: Run) -> pd.DataFrame:
    table, passes = sections(run), section_passes(run)
    passes = passes[passes["survived"]]
    if passes.empty:
        raise NoDataError(
            "The car has not yet passed a corner at speed and stayed on, so nothing can be timed. "
            "Look again once it gets further round."
        )
    # A quicker checkpoint is quicker everywhere, which says nothing of any one corner.
    relative = passes["time"] / passes.groupby("section", observed=True)["time"].transform("median")
    by_iteration = relative.groupby(passes["iteration"])
    form = by_iteration.transform("median").where(by_iteration.transform("size") >= 30, 1)
    passes = passes.assign(time=passes["time"] / form, group=groups_of(passes))
    groups = passes["group"].max() + 1
    weights = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)

    rows, draws = {}, np.full((len(table), RESAMPLES), -np.inf)
    for number, own in passes.groupby(passes["section"].cat.codes):
        time = own["time"].to_numpy()
        good, usual = np.quantile(time, [GOOD, 0.5])
        rows[number] = {"passes": len(own), "usual": usual, "good": good, "loss": usual - good}
        if len(own) >= MIN_PASSES and own["group"].nunique() >= 5:
            fast, middle = resampled_quantiles(time, weights[:, own["group"]], [GOOD, 0.5])
            _, low, high = of_draws(usual - good, middle - fast)
            rows[number] |= {"low": low, "high": high} | _causes(own, usual - good)
            draws[number] = middle - fast
    numbers = pd.DataFrame.from_dict(rows, orient="index").reindex(table.index, columns=_NUMBERS)
    rivals = _rivals(table.join(numbers)).index
    if len(rivals):
        worst = np.bincount(draws[rivals].argmax(axis=0), minlength=len(rivals))
        numbers.loc[rivals, "chance_worst"] = worst / RESAMPLES
    numbers["passes"] = numbers["passes"].fillna(0).astype(int)
    return table[["section", "kind", "direction", "first_waypoint", "last_waypoint"]].join(numbers)


def _rivals(table: pd.DataFrame) -> pd.DataFrame:
    """The corners that have enough passes to rank, or any sections if no corner has."""
    known = table[table["low"].notna()]
    corners = known[known["kind"] == "corner"]
    return corners if len(corners) else known


def _causes(passes: pd.DataFrame, loss: float) -> dict[str, float]:
    """Compare the fastest fifth with the middle of the field."""
    values = passes[["time", "path", "entry_offset", "entry_speed"]].to_numpy(float)
    values = values[np.argsort(values[:, 0])]
    fifth = len(values) // 5
    fast, usual = values[:fifth], values[int(1.5 * fifth) : -fifth]
    gap = fast.mean(axis=0) - usual.mean(axis=0)
    error = np.sqrt(fast.var(axis=0, ddof=1) / len(fast) + usual.var(axis=0, ddof=1) / len(usual))
    clear = np.where(np.abs(gap) > 3 * error, gap, np.nan)
    relative = gap / usual.mean(axis=0)
    from_path = loss * float(np.clip(relative[1] / min(relative[0], -1e-9), 0, 1))
    return {"from_path": from_path, "from_speed": loss - from_path} | {
        "entry_offset": clear[2],
        "entry_speed": clear[3],
    }


def time_loss_finding(run: Run) -> Finding:
    """The estimate is the seconds a lap lost in the costliest corner."""
    table = _table(run)
    rivals = _rivals(table).sort_values("loss", ascending=False)
    corners = table[table["kind"] == rivals["kind"].iloc[0]] if len(rivals) else table
    if 2 * len(rivals) < len(corners) or rivals.empty:
        has = corners["passes"].median()
        more = "Evaluate about 25 laps, or open the training run."
        raise NoDataError(
            f"Most sections have {counted(has, 'clean pass')} or fewer in {when(run, recent(run))}, "
            f"and ranking them takes {MIN_PASSES}. "
            + ("Train until it gets round more often." if run.kind == "training" else more)
        )
    worst, others = rivals.iloc[0], rivals.iloc[1:]
    loss = Interval(*worst[["loss", "low", "high"]])
    cost = f"{loss.estimate:.2f} s a lap ({between(loss.low, loss.high, 2)})"
    if rivals["high"].max() < WORTH:
        text = f"No corner costs over {WORTH} s a lap against the car's own good passes. "
        return Finding("even", text + "To gain time, raise its speeds or change its line.", loss)
    stands_out = worst["chance_worst"] >= 0.85 and loss.estimate >= 1.3 * others["loss"].median()
    if stands_out and loss.estimate >= WORTH:
        habit, cure = _habit(worst)
        text = f"{place(worst)} costs {cost} against the car's own good passes{habit}. "
        return Finding("found", f"{text}{_straight(table, worst)}{cure}", loss)
    rest = f", then {listed(others['section'].head(2))}" if len(others) else ""
    text = (
        f"No one corner clearly costs the most: {place(worst)} leads with {cost}{rest}. "
        f"Good passes everywhere would save {table['loss'][table['low'].notna()].sum():.1f} s a lap, "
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
    return habit, f"reward {'that line' if by_line else 'speed'} there."


def _straight(table: pd.DataFrame, worst: pd.Series) -> str:
    """Open the advice, with a word on a straight that clearly costs more than any corner."""
    worse = table[table["low"] > worst["high"]].sort_values("loss")
    if worse.empty:
        return "Next time, "
    return f"The straight {place(worse.iloc[-1])} costs {worse['loss'].iloc[-1]:.2f} s too; first "
