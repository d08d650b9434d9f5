"""What a reward teaches about speed and about staying on, and which of two teaches better."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, around, ratio, share_bounds
from analysis_helpers.run import measures, selection
from analysis_helpers.run.run import Run
from analysis_helpers.run.steps import INCIDENTS
from analysis_helpers.topics.reward.alignment import WORTH, reward_alignment
from analysis_helpers.topics.reward.compare import OldAndNew

SPEED, SAFETY = "prefers speed to crawling", "prefers driving on to leaving"
DRIVING_ON = 30  # Steps that must follow a step for it to count as driving on.
FEWEST_EXITS = 5
TEMPTING = 0.2  # The share of exits that may pay better than driving on.


class Check(NamedTuple):
    check: str
    result: str  # "pass", "fail" or "unclear".
    detail: str


def speed_check(run: Run, rewards: pd.Series, discount: float) -> Check:
    """The `reward_alignment` finding, for any reward."""
    try:
        verdict, gain, *_ = reward_alignment(run, rewards, discount=discount)
    except NoDataError as error:
        return Check(SPEED, "unclear", str(error))
    detail = (
        f"A pass that is 10% quicker earns {gain.estimate:+.1f}% ({gain.low:+.1f} to "
        f"{gain.high:+.1f}) at discount {discount:g}."
    )
    if verdict == "unclear" and gain.sign:
        detail += f" {_slight(gain)}"
    return Check(SPEED, {"pays_fast": "pass", "pays_slow": "fail"}.get(verdict, verdict), detail)


def safety_check(run: Run, rewards: pd.Series, discount: float) -> Check:
    """Set the reward of each exit against the median return of driving on from its waypoint."""
    chosen = selection.sampled(run.episodes)
    steps = selection.steps_of(run, chosen)
    paid, exits = rewards[steps.index], steps["status"].isin(INCIDENTS)
    stint = (exits.shift(fill_value=False) | (steps["episode"].diff() != 0)).cumsum()
    returns = pd.Series(
        measures.discounted(paid.to_numpy(), stint.to_numpy(), discount), paid.index
    )
    lasting = steps.groupby(stint).cumcount(ascending=False) >= DRIVING_ON
    place = [np.repeat(run.placement.track_of[chosen.index], chosen["steps"]), steps["waypoint"]]
    driving_on = returns.where(lasting & paid.notna()).groupby(place).transform("median")
    advantage = (paid - driving_on)[exits].dropna()
    if len(advantage) < FEWEST_EXITS:
        detail = f"It takes {FEWEST_EXITS} exits at places where other episodes drove on."
        return Check(SAFETY, "unclear", f"{detail} This run has {len(advantage)}.")

    tempting, count = int((advantage > 0).sum()), len(advantage)
    detail = (
        f"Leaving paid more than driving on from the same place at {tempting:,} of {count:,} exits."
    )
    if share_bounds(np.array(tempting), np.array(count))[0] > TEMPTING:
        return Check(SAFETY, "fail", f"{detail} Keep rewards positive, and pay least for an exit.")
    return Check(SAFETY, "pass" if tempting < count * TEMPTING / 2 else "unclear", detail)


def preferred(comparison: OldAndNew, discount: float) -> tuple[str, pd.DataFrame]:
    """Which reward better prefers fast, safe driving: a few sentences, and each one's checks."""
    run, rewards = comparison.run, comparison.rewards
    found = {
        (name, check): check(run, paid, discount)
        for check in (speed_check, safety_check)
        for name, paid in rewards.items()
    }
    table = pd.DataFrame(found.values()).assign(reward=[name for name, _ in found])
    unsafe = [name for name in rewards if found[name, safety_check].result == "fail"]
    faster, evidence = _faster(comparison, discount)
    if len(unsafe) == 2:
        text = "Neither is fit to train on: both pay for leaving the track."
    elif unsafe:
        other = "old" if unsafe == ["new"] else "new"
        text = f"The {other} reward is the better one: the {unsafe[0]} one pays for leaving."
    elif faster:
        safe = ", safe" * (found[faster, safety_check].result == "pass")
        text = f"The {faster} reward better prefers fast{safe} driving."
        if found[faster, speed_check].result == "fail":
            text = f"Both pay for slow driving, the {faster} reward less so."
    else:
        text = "This run does not show which reward better prefers fast driving."
    return f"{text} {evidence}", table[["check", "reward", "result", "detail"]]


def _faster(comparison: OldAndNew, discount: float) -> tuple[str | None, str]:
    """The reward that clearly pays more for speed, from paired differences on the same passes."""
    try:
        old, new = (
            reward_alignment(comparison.run, paid, discount=discount).groups
            for paid in comparison.rewards.values()
        )
    except NoDataError as error:
        return None, str(error)
    parts = (new["top"] - old["top"]).to_numpy(), new["bottom"].to_numpy()
    change = around(*ratio(*parts), len(new) - 1)
    evidence = (
        f"From old to new, the gain of a 10% quicker pass changes by {change.estimate:+.1f} "
        f"percentage points (95% interval {change.low:+.1f} to {change.high:+.1f})."
    )
    if change.sign and abs(change.estimate) < WORTH:
        return None, f"{evidence} {_slight(change)}"
    return (None, "new", "old")[change.sign], evidence


def _slight(effect: Interval) -> str:
    """Why an interval that leaves out zero gives no verdict."""
    surely = max(map(abs, effect)) < WORTH
    return f"That is more than chance, but {'is' if surely else 'may be'} too small to matter."
