"""Does the reward pay for driving fast, or for driving slowly?

Passes of one section by one checkpoint are compared by their discounted return from its entry.
What happens later is luck, and far noisier than the pass itself, so it is held equal. What the
pass does to later rewards, as in `progress / steps`, is kept.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, jackknife_ratio, t_interval
from analysis_helpers.common.wording import between, counted
from analysis_helpers.run.measures import discount_for, discounted, run_discount
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.corners.passes import passes_of
from analysis_helpers.topics.corners.stints import Stints, recent_stints
from analysis_helpers.topics.finding import Finding, groups_of
from analysis_helpers.topics.training.performance import check_traced

SHORTEST = 1.0  # Metres. The time through anything shorter is mostly the clock's jitter.
MIN_PASSES = 30
LEAST_GAIN = 1.5  # Percent of a section's reward, for a pass that is 10% quicker.
LOW_DISCOUNT = 0.9


class Alignment(NamedTuple):
    verdict: str  # pays_fast, pays_slow or unclear.
    gain: Interval  # Percent of a section's reward that a pass 10% quicker earns on top.
    discount: float
    # `section`, `episode`, `iteration`, `quicker` and `earns` in percent, and `weight` in the fit.
    passes: pd.DataFrame
    # A row per independent group. The gain is the sum of `top` over the sum of `bottom`, and
    # `bottom` is the same for any reward, so two rewards can be compared group by group.
    groups: pd.DataFrame


@per_run
def _passes(run: Run) -> pd.DataFrame:
    """Recent passes that have another in the same section and iteration to be compared with."""
    table = sections(run)
    table = table[table["length"] >= min(SHORTEST, table["length"].max())]
    passes = passes_of(recent_stints(run), table["start"], table["length"])
    passes = passes[passes["timed"] & (passes["clear"] > 0.5)]
    usual = passes.groupby("stretch")["time"].transform("median")
    passes = passes[passes["time"].between(usual / 2, usual * 2)]  # Not spins.
    # With a few episodes an iteration, as in SAC, neighbouring iterations are pooled.
    pool = max(
        round(10 * passes["iteration"].nunique() / max(passes["episode"].nunique(), 1)) - 2, 1
    )
    passes = passes.assign(iteration=passes["iteration"] // pool * pool)
    cell = passes.groupby(["stretch", "iteration"])
    passes = passes.assign(cell=cell.ngroup())[cell["time"].transform("size") > 1]
    if len(passes) < MIN_PASSES or passes["episode"].nunique() < 8:
        raise NoDataError(
            f"Too few passes at speed can be compared: {len(passes)} from "
            f"{counted(passes['episode'].nunique(), 'episode')}, and it takes {MIN_PASSES} from 8. "
            "Look again once the car gets further round."
        )
    names = table["section"].to_numpy()[passes["stretch"]]
    return passes.assign(section=names, cell=pd.factorize(passes["cell"])[0]).reset_index(drop=True)


def reward_alignment(
    run: Run, rewards: pd.Series | None = None, *, discount: float | None = None
) -> Alignment:
    """Whether quicker passes earn more: `.verdict`, `.gain` and the table of `.passes`.

    `rewards` is any Series aligned with `run.steps`, such as a replay's, and defaults to the
    logged ones. `discount` defaults to the run's own, or 0.999. Raises NoDataError if the run has
    too few passes, or if these rewards are all zero.
    """
    if rewards is None and run.kind != "training":
        raise NoDataError("This job was paid a built-in reward, not yours. Open its training run.")
    factor = discount_for(run, discount)
    stints, passes = recent_stints(run), _passes(run)
    paid = (run.steps["reward"] if rewards is None else rewards).reindex(stints.steps["row"])
    paid = np.nan_to_num(paid.to_numpy(float), posinf=0, neginf=0)
    cell = passes["cell"].to_numpy()

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(cell, values) / np.bincount(cell))[cell]

    stint = np.repeat(np.arange(len(stints.first)), stints.last - stints.first + 1)
    decay = factor ** (passes["leave"] - passes["enter"]).to_numpy()

    def split(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The discounted sum within each pass, and the one from its end on."""
        ahead = np.r_[discounted(values, stint, factor)[1:], 0]
        ahead[stints.last] = 0
        after = stints.at(passes["leave"], ahead)
        return stints.at(passes["enter"], ahead) - decay * after, after

    within, after = split(paid)
    size = passes.assign(size=split(np.abs(paid))[0]).groupby("stretch")[["size", "time"]]
    worth, usual = size.transform("mean").to_numpy().T
    if not worth.any():
        raise NoDataError("Every reward in these passes is zero. Check the reward function.")
    saved = -centred(passes["time"].to_numpy())
    luck = np.column_stack([split(values)[1] for values in _fortunes(run, stints)])
    luck = np.apply_along_axis(centred, 0, luck)
    effects = np.linalg.lstsq(np.c_[luck, saved], centred(after), rcond=1e-9)[0]
    earned = centred(within + decay * (after - luck @ effects[:-1]))

    # Long sections are timed more exactly, so they weigh more.
    rate = np.average(worth / usual, weights=saved**2 + 1e-12)
    parts = pd.DataFrame({"top": 10 * saved * earned / rate, "bottom": saved**2})
    groups = parts.groupby(groups_of(passes)).sum()
    if not groups["bottom"].sum() > 1e-6:
        raise NoDataError("Every pass takes the same time, so none is quicker. Train it further.")
    gain = t_interval(
        *jackknife_ratio(groups["top"].to_numpy(), groups["bottom"].to_numpy()), len(groups) - 1
    )
    sign = gain.sign * (abs(gain.estimate) >= LEAST_GAIN and min(map(abs, gain)) >= LEAST_GAIN / 3)
    table = passes[["section", "episode", "iteration"]].assign(
        quicker=100 * saved / usual, earns=100 * earned / (rate * usual), weight=usual**2
    )
    return Alignment(("unclear", "pays_fast", "pays_slow")[sign], gain, factor, table, groups)


def _fortunes(run: Run, stints: Stints) -> list[np.ndarray]:
    """Per step, what later reward mostly depends on: lasting, moving, and how the stint ends."""
    moved, finish, exit_ = np.diff(stints.along, prepend=0), *np.zeros((2, len(stints.along)))
    moved[stints.first] = 0
    ends = stints.steps["row"].to_numpy()[stints.last]
    finish[stints.last] = run.steps["progress"].to_numpy()[ends] >= 100
    exit_[stints.last] = stints.exits
    return [np.ones(len(moved)), moved, finish, exit_]


def alignment_finding(run: Run) -> Finding:
    """The estimate is the percent of a section's reward gained by a pass that is 10% quicker."""
    try:
        found = reward_alignment(run)
    except NoDataError:
        check_traced(run)  # Early traces will do, as the reward is the same, if they are enough.
        raise
    gain, factor = found.gain, f"at discount {found.discount:g}"
    span = between(*sorted(np.array(gain[1:]) * (np.sign(gain.estimate) or 1)))
    size = f"{abs(gain.estimate):.1f}% {'more' if gain.estimate > 0 else 'less'} ({span})"
    text = f"A pass that is 10% quicker earns {size} {factor}"
    if run_discount(run) is None and found.verdict != "unclear":
        if reward_alignment(run, discount=LOW_DISCOUNT).verdict != found.verdict:
            text += f", but not at {LOW_DISCOUNT}, and the source does not give the run's own. "
            return Finding("unclear", text + "Add its hyperparameters.json to the source.", gain)
        text += f" (assumed; {LOW_DISCOUNT} agrees)"
    if found.verdict == "pays_fast":
        text += ", so the reward favours speed. Keep that in any rewrite."
    elif found.verdict == "pays_slow":
        text += ", so the reward pays for slow driving. Pay for progress per step, not for each "
        text += "step survived, and try it in the reward_lab notebook."
    elif max(-gain.low, gain.high) < 2 * LEAST_GAIN:
        text += ", so the reward hardly cares about speed. To go faster, add a term that does."
    elif gain.sign:
        text += f", so the reward leans to {'speed' if gain.sign > 0 else 'slow driving'}, perhaps "
        text += "by too little to matter. Look again after twice the training."
    else:
        text += ", which does not settle what it favours. Look again after twice the training."
    return Finding(found.verdict, text, gain)
