"""Does the reward pay for driving fast, or for driving slowly?

The method is a fixed-effects regression of a pass's discounted return, from the section's entry,
on the time that it saved. Passes are compared only within one section and iteration. What happens
after a pass is far noisier than the pass itself, so it is held equal by regression adjustment.
What the pass does to later rewards, as in `progress / steps`, is kept. The interval is a jackknife
over iterations.

Assumes that return is linear in the time saved. Only passes that stay on the track count, so the
risk of going faster is not in it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, jackknife_ratio, t_interval
from analysis_helpers.common.wording import between, counted
from analysis_helpers.run.measures import discount_for, discounted, run_discount
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.corners.passes import passes_of
from analysis_helpers.topics.corners.stints import Stints, recent_stints
from analysis_helpers.topics.finding import MIN_GROUPS, Finding, groups_of
from analysis_helpers.topics.training.performance import check_traced
from analysis_helpers.track.corners import Sectors

SHORTEST = 1.0  # Metres. The time through anything shorter is mostly the clock's jitter.
CLEAR_AFTER = 0.5  # Metres. A pass with an exit sooner after it was already going off.
SPIN = 2  # A pass that is this factor from the median time is a spin or a fault in the log.
MIN_PASSES = 30  # Fewer give a slope that one odd pass can turn.
PASSES_TO_COMPARE = 10  # Episodes wanted in an iteration, or in a pool of small ones as in SAC.
POOL_SLACK = 2  # Iterations left out of a pool, so that none is made for 3 episodes each or more.
QUICKER = 10  # Percent. The gain is given for a pass that is this much quicker.
# Percent of a section's reward. A constant reward per step scores -10, so less than this is slight.
LEAST_GAIN = 1.5
LEAST_BOUND = LEAST_GAIN / 3  # The interval's nearer end must be this far from zero too.
NO_GAIN = 2 * LEAST_GAIN  # An interval within this shows a reward that hardly cares.
LOW_DISCOUNT = 0.9  # The low end of what racers use. An unknown discount is tried here too.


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
    """Recent passes that have another in their `stratum`, of one section and one iteration."""
    table = sections(run)
    table = table[table["length"] >= min(SHORTEST, table["length"].max())]
    passes = clean_passes(passes_of(recent_stints(run), table["start"], table["length"]))
    usual = passes.groupby("stretch")["time"].transform("median")
    passes = passes[passes["time"].between(usual / SPIN, usual * SPIN)]

    iterations_per_episode = passes["iteration"].nunique() / max(passes["episode"].nunique(), 1)
    pool = max(round(PASSES_TO_COMPARE * iterations_per_episode) - POOL_SLACK, 1)
    passes = passes.assign(iteration=passes["iteration"] // pool * pool)
    strata = passes.groupby(["stretch", "iteration"])
    passes = passes.assign(stratum=strata.ngroup())[strata["time"].transform("size") > 1]

    episodes = passes["episode"].nunique()
    if len(passes) < MIN_PASSES or episodes < MIN_GROUPS:
        raise NoDataError(
            f"Too few passes at speed can be compared: {len(passes)} from "
            f"{counted(episodes, 'episode')}, and it takes {MIN_PASSES} from {MIN_GROUPS}."
        )
    names = table["section"].to_numpy()[passes["stretch"]]
    return passes.assign(section=names).reset_index(drop=True)


def clean_passes(passes: pd.DataFrame) -> pd.DataFrame:
    """The rows of `passes_of` that were timed, and did not end in an exit just afterwards."""
    return passes[passes["timed"] & (passes["clear"] > CLEAR_AFTER)]


def reward_alignment(
    run: Run,
    rewards: pd.Series | None = None,
    *,
    discount: float | None = None,
    sectors: Sectors | None = None,
) -> Alignment:
    """Whether quicker passes earn more: `.verdict`, `.gain` and the table of `.passes`.

    `rewards` is any Series aligned with `run.steps`, such as a replay's, and defaults to the
    logged ones. `discount` defaults to the run's own, or 0.999. Raises NoDataError if the run has
    too few passes, or if these rewards are all zero.
    """
    if rewards is None and not run.own_reward:
        raise NoDataError("This job was paid a built-in reward, not yours. Open its training run.")
    run = with_options(run, sectors)
    factor = discount_for(run, discount)
    stints, passes = recent_stints(run), _passes(run)
    paid = (run.steps["reward"] if rewards is None else rewards).reindex(stints.steps["row"])
    paid = np.nan_to_num(paid.to_numpy(float), posinf=0, neginf=0)

    sizes = passes.assign(reward=_returns(np.abs(paid), stints, passes, factor).within)
    usual = sizes.groupby("stretch")[["reward", "time"]].transform("mean")
    if not usual["reward"].any():
        raise NoDataError("Every reward in these passes is zero. Check the reward function.")
    saved = -_centred(passes["time"].to_numpy(), passes)
    if (saved**2).sum() < 1e-6:
        raise NoDataError("Every pass takes the same time, so none is quicker.")
    earned = _adjusted_returns(run, paid, saved, factor)

    # The slope is reward per second saved. Over the usual reward per second, with the same
    # weights, it is an elasticity. Long sections are timed more exactly, so they weigh more.
    per_second = np.average(usual["reward"] / usual["time"], weights=saved**2 + 1e-12)
    parts = pd.DataFrame({"top": QUICKER * saved * earned / per_second, "bottom": saved**2})
    groups = parts.groupby(groups_of(passes)).sum()
    estimate, error = jackknife_ratio(groups["top"].to_numpy(), groups["bottom"].to_numpy())
    gain = t_interval(estimate, error, len(groups) - 1)
    table = passes[["section", "episode", "iteration"]].assign(
        quicker=100 * saved / usual["time"],
        earns=100 * earned / (per_second * usual["time"]),
        weight=usual["time"] ** 2,
    )
    return Alignment(_verdict(gain), gain, factor, table, groups)


def _verdict(gain: Interval) -> str:
    size = gain.magnitude
    if size.estimate >= LEAST_GAIN and size.low >= LEAST_BOUND:
        return "pays_fast" if gain.estimate > 0 else "pays_slow"
    return "unclear"


def _centred(values: np.ndarray, passes: pd.DataFrame) -> np.ndarray:
    """Per-pass values less their stratum's mean, which removes the fixed effects."""
    return values - pd.Series(values).groupby(passes["stratum"]).transform("mean").to_numpy()


class _Returns(NamedTuple):
    """Per pass. The return from its entry is `within + decay * after`."""

    within: np.ndarray
    after: np.ndarray  # Discounted from the end of the pass.
    decay: np.ndarray  # The discount over the pass.


def _returns(values: np.ndarray, stints: Stints, passes: pd.DataFrame, factor: float) -> _Returns:
    """Discounted sums of per-step `values`."""
    stint = np.repeat(np.arange(len(stints.first)), stints.last - stints.first + 1)
    ahead = np.r_[discounted(values, stint, factor)[1:], 0]
    ahead[stints.last] = 0
    decay = factor ** (passes["leave"] - passes["enter"]).to_numpy()
    after = stints.at(passes["leave"], ahead)
    return _Returns(stints.at(passes["enter"], ahead) - decay * after, after, decay)


def _adjusted_returns(run: Run, paid: np.ndarray, saved: np.ndarray, factor: float) -> np.ndarray:
    """Each pass's centred return, less the part that the rest of its episode explains."""
    stints, passes = recent_stints(run), _passes(run)
    within, after, decay = _returns(paid, stints, passes, factor)
    later = [_returns(values, stints, passes, factor).after for values in _covariates(run, stints)]
    covariates = np.column_stack([_centred(values, passes) for values in later])
    # The time saved is in the fit, so that the covariates do not take over its effect.
    design = np.column_stack([covariates, saved])
    coefficients = np.linalg.lstsq(design, _centred(after, passes), rcond=1e-9)[0]
    explained = covariates @ coefficients[:-1]
    return _centred(within + decay * (after - explained), passes)


def _covariates(run: Run, stints: Stints) -> list[np.ndarray]:
    """Per step, what later reward mostly depends on: lasting, moving, finishing and exiting."""
    lasted = np.ones(len(stints.along))
    moved = np.diff(stints.along, prepend=0)
    moved[stints.first] = 0
    finished, exited = np.zeros_like(lasted), np.zeros_like(lasted)
    last_rows = stints.steps["row"].to_numpy()[stints.last]
    finished[stints.last] = run.steps["progress"].to_numpy()[last_rows] >= 100
    exited[stints.last] = stints.exits
    return [lasted, moved, finished, exited]


def alignment_finding(
    run: Run, rewards: pd.Series | None = None, *, discount: float | None = None
) -> Finding:
    """The estimate is the percent of a section's reward gained by a pass that is 10% quicker."""
    try:
        found = reward_alignment(run, rewards, discount=discount)
    except NoDataError:
        if rewards is None:  # Early traces will do, as the reward is the same, if they are enough.
            check_traced(run)
        raise
    gain, size = found.gain, found.gain.magnitude
    figures = (
        f"A pass that is {QUICKER}% quicker earns {size.estimate:.1f}% "
        f"{'more' if gain.estimate > 0 else 'less'} ({between(size.low, size.high)}) "
        f"at discount {found.discount:g}"
    )
    if discount is None and run_discount(run) is None and found.verdict != "unclear":
        if reward_alignment(run, rewards, discount=LOW_DISCOUNT).verdict != found.verdict:
            text = (
                f"What the reward favours depends on the discount, which the source does not give. "
                f"{figures}, but not at {LOW_DISCOUNT}. Add its hyperparameters.json to the source."
            )
            return Finding("unclear", text, gain)
        figures += f" (assumed; {LOW_DISCOUNT} agrees)"
    return Finding(found.verdict, f"{_favours(found)}. {figures}.", gain)


def _favours(found: Alignment) -> str:
    way = "speed" if found.gain.estimate > 0 else "slow driving"
    if found.verdict != "unclear":
        return f"The reward pays for {way}"
    if found.gain.within(NO_GAIN):
        return "The reward hardly cares about speed"
    if found.gain.sign:
        return f"The reward leans to {way}, perhaps by too little to matter"
    return "The passes do not settle whether the reward favours speed"
