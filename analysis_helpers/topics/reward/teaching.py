"""What a reward teaches about speed and about staying on, and which of two teaches better."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import (
    Interval,
    jackknife_ratio,
    t_interval,
    wilson_interval,
)
from analysis_helpers.common.wording import listed
from analysis_helpers.run import measures, selection
from analysis_helpers.run.run import Run
from analysis_helpers.run.steps import INCIDENTS
from analysis_helpers.topics.reward.alignment import LEAST_GAIN, alignment_finding, reward_alignment
from analysis_helpers.topics.reward.compare import OldAndNew

SPEED, SAFETY = "prefers speed to crawling", "prefers driving on to leaving"
DRIVING_ON = 30  # Steps that must follow a step for it to count as driving on: two seconds.
FEWEST_EXITS = 5  # A share of fewer says nothing.
# Shares of the exits that paid better than driving on. Even a sound reward has a few, at places
# where the car earned little either way. Between the two, the check is unclear.
HARMLESS, TEMPTING = 0.1, 0.2
RESULTS = {"pays_fast": "pass", "pays_slow": "fail", "unclear": "unclear"}


class Check(NamedTuple):
    check: str
    result: str  # "pass", "fail" or "unclear".
    detail: str


def speed_check(run: Run, rewards: pd.Series, discount: float | None) -> Check:
    """The `reward_alignment` finding, for any reward, so that the two cannot disagree."""
    try:
        found = alignment_finding(run, rewards, discount=discount)
    except NoDataError as error:
        return Check(SPEED, "unclear", str(error))
    return Check(SPEED, RESULTS[found.verdict], found.text)


def safety_check(run: Run, rewards: pd.Series, discount: float | None) -> Check:
    """Whether leaving the track often paid more than driving on.

    It fails on Wilson's lower bound of that share, which takes the exits to be independent.
    """
    advantage = _advantage_of_leaving(run, rewards, measures.discount_for(run, discount))
    if len(advantage) < FEWEST_EXITS:
        detail = f"It takes {FEWEST_EXITS} exits at places where other episodes drove on."
        return Check(SAFETY, "unclear", f"{detail} This run has {len(advantage)}.")

    tempting, count = int((advantage > 0).sum()), len(advantage)
    detail = (
        f"Leaving paid more than driving on from the same place at {tempting:,} of {count:,} exits."
    )
    at_least, _ = wilson_interval(np.array(tempting), np.array(count))
    if at_least > TEMPTING:
        return Check(SAFETY, "fail", f"{detail} Keep rewards positive, and pay least for an exit.")
    return Check(SAFETY, "pass" if tempting < count * HARMLESS else "unclear", detail)


def _advantage_of_leaving(run: Run, rewards: pd.Series, discount: float) -> pd.Series:
    """Per exit: its reward, less the median discounted return of driving on from its waypoint."""
    chosen = selection.sampled(run.episodes)
    steps = selection.steps_of(run, chosen)
    paid, exits = rewards[steps.index], steps["status"].isin(INCIDENTS)
    stint = (exits.shift(fill_value=False) | (steps["episode"].diff() != 0)).cumsum()
    returns = pd.Series(
        measures.discounted(paid.to_numpy(), stint.to_numpy(), discount), paid.index
    )
    drives_on = (steps.groupby(stint).cumcount(ascending=False) >= DRIVING_ON) & paid.notna()
    track = np.repeat(run.placement.track_of[chosen.index], chosen["steps"])
    usual_return = returns.where(drives_on).groupby([track, steps["waypoint"]]).transform("median")
    return (paid - usual_return)[exits].dropna()


def preferred(
    comparison: OldAndNew, discount: float | None, failed: Sequence[str] = ()
) -> tuple[str, pd.DataFrame]:
    """Which reward is the better one to train on: a few sentences, and each one's checks.

    `failed` names checks that the new one has failed. The old one is known only by what it paid.
    """
    run, rewards = comparison.run, comparison.rewards
    speed = {name: speed_check(run, paid, discount) for name, paid in rewards.items()}
    safety = {name: safety_check(run, paid, discount) for name, paid in rewards.items()}
    unsafe = [name for name in rewards if safety[name].result == "fail"]
    faults = [f'"{check}"' for check in failed if check not in (SPEED, SAFETY)]
    faster, evidence = _faster(comparison, discount)
    if len(unsafe) == 2:
        text = "Neither is fit to train on: both pay for leaving the track."
    elif unsafe == ["new"]:
        text = "The old reward is the better one: the new one pays for leaving."
    elif faults:
        text, evidence = f"Do not train on the new reward yet: it fails {listed(faults)}.", ""
    elif unsafe:
        text = "The new reward is the better one: the old one pays for leaving."
    elif faster is None:
        text = "This run does not show which reward better prefers fast driving."
    elif all(check.result == "fail" for check in speed.values()):
        text = f"Both pay for slow driving, the {faster} reward less so."
    else:
        text = f"The {faster} reward better prefers fast driving."
    table = pd.DataFrame([*speed.values(), *safety.values()])
    table.insert(1, "reward", [*speed, *safety])
    return f"{text} {evidence}".strip(), table


def _faster(comparison: OldAndNew, discount: float | None) -> tuple[str | None, str]:
    """The reward that clearly pays more for speed, and the evidence.

    A paired comparison on the same passes, with a jackknife t interval. It assumes that the
    groups of passes are independent.
    """
    try:
        old, new = (
            reward_alignment(comparison.run, paid, discount=discount).groups
            for paid in comparison.rewards.values()
        )
    except NoDataError as error:
        return None, str(error)
    parts = (new["top"] - old["top"]).to_numpy(), new["bottom"].to_numpy()
    change = t_interval(*jackknife_ratio(*parts), len(new) - 1)
    evidence = (
        f"From old to new, the gain of a 10% quicker pass changes by {change.estimate:+.1f} "
        f"percentage points (95% interval {change.low:+.1f} to {change.high:+.1f})."
    )
    if not change.sign:
        return None, evidence
    if abs(change.estimate) < LEAST_GAIN:
        return None, f"{evidence} {_slight(change)}"
    return "new" if change.estimate > 0 else "old", evidence


def _slight(effect: Interval) -> str:
    """Why an interval that leaves out zero gives no verdict."""
    surely = max(map(abs, effect)) < LEAST_GAIN
    return f"That is more than chance, but {'is' if surely else 'may be'} too small to matter."
