"""Faults in a reward function that would waste a training job."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import listed
from analysis_helpers.run import selection
from analysis_helpers.run.measures import discount_for
from analysis_helpers.run.run import Run
from analysis_helpers.topics.reward.acceptance import text_faults, trial_faults
from analysis_helpers.topics.reward.function import (
    Function,
    Reward,
    RewardError,
    code_of,
    fresh_copies,
)
from analysis_helpers.topics.reward.params import Params
from analysis_helpers.topics.reward.probes import probe_checks, some_episodes
from analysis_helpers.topics.reward.replay import Steps, check_limit, pay, replay
from analysis_helpers.topics.reward.teaching import Check, safety_check, speed_check
from analysis_helpers.topics.reward.track_fit import track_check
from analysis_helpers.topics.reward.unrun_lines import LineTracer
from analysis_helpers.topics.reward.watchdog import guarded

ACCEPTED = "accepted by DeepRacer on AWS"
TRACED_STEPS = 20_000  # Tracing makes a call several times slower.
MOST_SHOWN = 8  # Faults or lines in one check's detail.
# A reward is nearly constant if nearly all steps are nearly equal to its median. The last 3% leave
# room for one that differs only at exits, which are about one step in fifty.
NEARLY_ALL = 0.97
NEARLY_EQUAL = 0.02


def check_reward(run: Run, function: Reward, *, discount: float | None = None) -> pd.DataFrame:
    """A row per check of a function on the run's steps: `check`, `result` and `detail`.

    `result` is pass, fail or unclear. `discount` defaults to the run's own factor. A function
    that fails to run gets that one row. Only a file is held to the rules of DeepRacer on AWS.
    Raises NoDataError if it uses a key that logs lack.
    """
    selection.select_episodes(run)
    discount_for(run, discount)
    try:
        rewards = replay(run, function).rewards
    except RewardError as error:
        return pd.DataFrame([Check("runs", "fail", str(error))])
    replayed = replay_checks(run, rewards, discount)
    return pd.DataFrame([*replayed, *trials(run, function, is_file=not callable(function))])


def replay_checks(run: Run, rewards: pd.Series, discount: float | None) -> list[Check]:
    """The checks of what a function paid on the logged steps."""
    if not rewards.count():
        raise NoDataError("The car never drove in this run, so the function was never called.")
    runs = Check("runs", "pass", f"It returned a number on all {rewards.count():,} steps.")
    if (limit := _within_limit(run, rewards)).result == "fail":
        return [runs, limit]
    taught = [check(run, rewards, discount) for check in (speed_check, safety_check)]
    return [runs, limit, _varies(rewards), *taught]


def trials(run: Run, function: Reward, *, is_file: bool) -> list[Check]:
    """The checks that call a function anew, or read it. It must have run on the logged steps.

    `is_file` says that its file or cell is all of the reward_function.py that will be trained on.
    """
    params, fresh_copy = Params(run), fresh_copies(function)
    filename, source = code_of(function)
    tracer = LineTracer(filename)

    def paid(steps: Steps) -> np.ndarray:
        copy = guarded(partial(tracer.call, fresh_copy))
        rewards = pay(partial(tracer.call, copy), params, steps)
        check_limit(params, steps, rewards)
        return rewards

    found = list(probe_checks(run, paid))
    if tracer.unrun:
        with suppress(PitwallError):  # The replay has reported any fault on these steps.
            paid(Steps(some_episodes(run, TRACED_STEPS)))
    if filename:
        found.append(_every_line(tracer.unrun, source))
    if run.track is not None and (fit := track_check(source, run.track)):
        found.append(fit)
    if is_file:
        found.append(_accepted(run, source, fresh_copy))
    return found


def describe_checks(checks: list[Check]) -> str:
    """The checks in a sentence or two, which claim no more than was tested."""
    failed, unclear = (
        listed(f'"{check.check}"' for check in checks if check.result == result)
        for result in ("fail", "unclear")
    )
    text = f"It fails {failed}." if failed else "No check failed."
    if unclear:
        text += f" Not settled: {unclear}."
    if ACCEPTED not in (check.check for check in checks):
        text += " For the rules of DeepRacer on AWS, name it reward_function or give its file."
    return text


def _every_line(unrun: list[int], source: str) -> Check:
    name, lines = "every line ran", source.split("\n")
    if not unrun:
        return Check(name, "pass", "The logged steps, probes and faster laps reached them all.")
    quoted = [f"line {number}: {lines[number - 1].strip():.80}" for number in unrun]
    return Check(name, "unclear", _itemised("Never ran, and so not tested:", quoted))


def _accepted(run: Run, source: str, fresh_copy: Callable[[], Function]) -> Check:
    faults = text_faults(source)
    if run.track is not None:
        faults = trial_faults(fresh_copy, run.track) + faults
    if faults:
        lead = "It would refuse this file. DeepRacer-for-Cloud has no such rules."
        return Check(ACCEPTED, "fail", _itemised(lead, faults))
    if run.track is None:
        return Check(ACCEPTED, "unclear", "The text keeps its rules. Its trial calls need a track.")
    return Check(ACCEPTED, "pass", "The text keeps its rules, and its trial calls return a float.")


def _itemised(lead: str, items: list[str]) -> str:
    if len(items) > MOST_SHOWN:
        items = [*items[:MOST_SHOWN], f"and {len(items) - MOST_SHOWN} more"]
    return "\n".join([lead, *items])


def _within_limit(run: Run, rewards: pd.Series) -> Check:
    name = "within the limit"
    try:
        check_limit(Params(run), Steps(np.arange(len(rewards))), rewards.to_numpy())
    except RewardError as error:
        return Check(name, "fail", str(error))
    return Check(name, "pass", f"It pays from {rewards.min():.4g} to {rewards.max():.4g}.")


def _varies(rewards: pd.Series) -> Check:
    median = rewards.median()
    share = ((rewards - median).abs() <= NEARLY_EQUAL * abs(median)).sum() / rewards.count()
    detail = f"{share:.1%} of steps earn within {NEARLY_EQUAL:.0%} of its median, {median:.4g}."
    if share >= NEARLY_ALL:
        return Check("varies", "fail", f"{detail} It says little about which action was better.")
    return Check("varies", "pass", detail)
