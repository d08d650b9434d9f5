"""Faults in a reward function that would waste a training job."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run import selection
from analysis_helpers.run.measures import discount_for
from analysis_helpers.run.run import Run
from analysis_helpers.topics.reward.function import LIMIT, Reward, RewardError
from analysis_helpers.topics.reward.params import Params
from analysis_helpers.topics.reward.replay import fault_at, replay
from analysis_helpers.topics.reward.teaching import Check, safety_check, speed_check

# A reward is nearly constant if nearly all steps are nearly equal to its median. The last 3% leave
# room for one that differs only at exits, which are about one step in fifty.
NEARLY_ALL = 0.97
NEARLY_EQUAL = 0.02


def check_reward(run: Run, function: Reward, *, discount: float | None = None) -> pd.DataFrame:
    """A row per check of a function on the run's steps: `check`, `result` and `detail`.

    `result` is pass, fail or unclear. `discount` defaults to the run's own factor. A function
    that fails to run gets that one row. Raises NoDataError if it uses a key that logs lack.
    """
    selection.select_episodes(run)
    discount = discount_for(run, discount)
    try:
        rewards = replay(run, function).rewards
    except RewardError as error:
        return pd.DataFrame([Check("runs", "fail", str(error))])
    return pd.DataFrame(checks(run, rewards, discount))


def checks(run: Run, rewards: pd.Series, discount: float) -> list[Check]:
    """The checks of a function that gave these rewards."""
    if not rewards.count():
        raise NoDataError("The car never drove in this run, so the function was never called.")
    runs = Check("runs", "pass", f"It returned a number on all {rewards.count():,} steps.")
    if (limit := _within_limit(run, rewards)).result == "fail":
        return [runs, limit]
    taught = [check(run, rewards, discount) for check in (speed_check, safety_check)]
    return [runs, limit, _varies(rewards), *taught]


def _within_limit(run: Run, rewards: pd.Series) -> Check:
    name = "within the limit"
    if len(rows := np.flatnonzero(rewards.abs() > LIMIT)):
        fault = (
            f"it returned {rewards.iat[rows[0]]:g}, and the simulator stops at a value beyond "
            f"±{LIMIT:,.0f}. That happens on {len(rows):,} steps."
        )
        return Check(name, "fail", str(fault_at(Params(run), rows[0], fault)))
    return Check(name, "pass", f"It pays from {rewards.min():.4g} to {rewards.max():.4g}.")


def _varies(rewards: pd.Series) -> Check:
    median = rewards.median()
    share = ((rewards - median).abs() <= NEARLY_EQUAL * abs(median)).sum() / rewards.count()
    detail = f"{share:.1%} of steps earn within {NEARLY_EQUAL:.0%} of its median, {median:.4g}."
    if share >= NEARLY_ALL:
        return Check("varies", "fail", f"{detail} It says little about which action was better.")
    return Check("varies", "pass", detail)
