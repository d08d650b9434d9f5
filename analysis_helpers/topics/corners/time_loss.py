"""Where the car loses time: the gap between its usual and its good passes of each section."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, of_draws, resampled_quantiles
from analysis_helpers.common.wording import between, counted, listed
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.corners.passes import section_passes
from analysis_helpers.topics.finding import Finding, groups_of, place, recent, when
from analysis_helpers.topics.training.performance import check_traced

# Quantiles whose mean is a good pass and a usual one. The very best passes owe too much to luck.
GOOD, USUAL = [0.05, 0.1, 0.15], [0.4, 0.5, 0.6]
MIN_PASSES = 20
RESAMPLES = 200
WORTH = 0.05  # Seconds a lap.
_NUMBERS = ["passes", "usual", "good", "loss", "low", "high"]
_CAUSES = ["from_path", "from_speed", "entry_offset", "entry_speed"]


def time_loss_table(run: Run) -> pd.DataFrame:
    """A row per corner and straight, from the recent passes that survived the next corner.

    `loss` is the `usual` (median) time less a `good` one (the fastest tenth) in seconds, with a
    95% interval. It splits into `from_path` and `from_speed`. `entry_offset` (m, left is positive)
    and `entry_speed` (m/s) say how the fast passes differ on entry, and are missing unless they
    clearly do. A corner `stands_out` if it clearly loses more than the others for the time spent
    in it. A section with under 20 passes has no interval.
    """
    return _table(run).copy()


@per_run
def _table(run: Run) -> pd.DataFrame:
    recent(run)  # A job with no steps should say so, and not ask for a track.
    table, passes = sections(run), section_passes(run)
    passes = passes[passes["survived"]]
    if passes.empty:
        raise NoDataError(
            "The car has not passed a corner at speed and stayed on, so nothing can be timed. "
            "Look again once it gets further round."
        )
    # A quicker checkpoint is quicker everywhere, which says nothing of any one corner.
    relative = passes["time"] / passes.groupby("section", observed=True)["time"].transform("median")
    by_iteration = relative.groupby(passes["iteration"])
    form = by_iteration.transform("median").where(by_iteration.transform("size") >= 30, 1)
    passes = passes.assign(time=passes["time"] / form, group=groups_of(passes))
    groups = passes["group"].max() + 1
    weights = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), RESAMPLES)

    rows, draws = {}, np.full((len(table), RESAMPLES), np.nan)
    for number, own in passes.groupby(passes["section"].cat.codes):
        time = own["time"].to_numpy()
        good, usual = np.quantile(time, [GOOD, USUAL]).mean(axis=1)
        rows[number] = {"passes": len(own), "usual": usual, "good": good, "loss": usual - good}
        if len(own) >= MIN_PASSES and own["group"].nunique() >= 5:
            found = np.array(resampled_quantiles(time, weights[:, own["group"]], GOOD + USUAL))
            draws[number] = found[len(GOOD) :].mean(axis=0) - found[: len(GOOD)].mean(axis=0)
            _, low, high = of_draws(usual - good, draws[number])
            rows[number] |= {"low": low, "high": high} | _causes(own, usual - good)
    numbers = pd.DataFrame.from_dict(rows, orient="index").reindex(
        table.index, columns=_NUMBERS + _CAUSES
    )
    numbers["passes"] = numbers["passes"].fillna(0).astype(int)
    table = table[["section", "kind", "direction", "first_waypoint", "last_waypoint"]].join(numbers)
    return (
        table.assign(stands_out=_stand_out(_rivals(table), draws))
        .fillna({"stands_out": 0})
        .astype({"stands_out": bool})
    )


def _stand_out(rivals: pd.DataFrame, draws: np.ndarray) -> pd.Series:
    """1 for those that clearly lose more, for the time spent in them, than the others do."""
    if len(rivals) < 2:
        return pd.Series(0.0, rivals.index)
    losses = np.c_[rivals["loss"], draws[rivals.index]] + 0.002  # The clock's resolution.
    usual = rivals[["usual"]].to_numpy()
    excess = np.log(losses / usual * (usual.sum() - usual) / (losses.sum(axis=0) - losses))
    clear = excess[:, 0] > np.maximum(2.1 * excess[:, 1:].std(axis=1), np.log(1.3))
    return pd.Series(1.0 * clear, rivals.index)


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
    near = near[near["loss"] >= WORTH]
    worst = (near if len(near) else rivals).iloc[0]
    loss = Interval(*worst[["loss", "low", "high"]])
    cost = f"{loss.estimate:.2f} s a lap ({between(loss.low, loss.high, 2)})"
    if rivals["high"].max() < WORTH:
        text = f"No corner costs over {WORTH} s a lap against the car's own good passes. "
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
