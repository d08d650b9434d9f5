"""Call a reward function on the logged steps of a run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted
from analysis_helpers.run.run import Run
from analysis_helpers.topics.reward.function import (
    LIMIT,
    Function,
    Prints,
    Reward,
    RewardError,
    describe,
    fresh_copies,
)
from analysis_helpers.topics.reward.params import Params, UnknownUsed, called
from analysis_helpers.topics.reward.watchdog import guarded

CHUNK = 2**15  # Steps whose params are built at a time, which bounds the memory.
NOT_RETURNED: Any = object()


@dataclass(frozen=True, eq=False)
class Replay:
    """What a function paid, aligned with `run.steps`, and the start of what it printed."""

    rewards: pd.Series
    printed: str


@dataclass(frozen=True)
class Steps:
    """Rows of `run.steps`, with `changes` to their params, and what an error calls one of them."""

    rows: np.ndarray
    changes: dict[str, Any] = field(default_factory=dict)
    name: str = "step {step} of episode {episode}"


def replay_reward(run: Run, function: Reward) -> pd.Series:
    """What `function` pays on each of `run.steps`; NaN where the simulator makes no call.

    `function` is a callable or the path of a reward_function.py, which is run as your own code.
    Each worker's steps go in order to a fresh copy of it, and its prints are dropped.
    Raises PitwallError if it fails or returns no number, or uses a key that logs cannot supply.
    """
    return replay(run, function).rewards


def replay(run: Run, function: Reward) -> Replay:
    """`replay_reward`, with the prints."""
    rewards = np.full(len(run.steps), np.nan)
    params, prints = Params(run), Prints()
    calls, workers = called(run), run.steps["worker"].to_numpy()
    fresh_copy = fresh_copies(function)
    for worker in run.episodes["worker"].unique():
        rows = np.flatnonzero(calls & (workers == worker))
        copy = guarded(fresh_copy, prints=prints)
        for start in range(0, len(rows), CHUNK):
            part = rows[start : start + CHUNK]
            rewards[part] = pay(copy, params, Steps(part), prints=prints)
    return Replay(pd.Series(rewards, run.steps.index, name="reward", copy=False), prints.text)


def fault_at(params: Params, steps: Steps, index: int, fault: str) -> RewardError:
    """An error that carries the params of one of the steps, as the function got them."""
    changes = {
        key: np.broadcast_to(value, len(steps.rows))[index] for key, value in steps.changes.items()
    }
    given = next(params.each(steps.rows[[index]], **changes))
    logged = params.run.steps.iloc[steps.rows[index]]
    name = steps.name.format(step=logged["step"], episode=logged["episode"])
    shown = ", ".join(f"{key}={value}" for key, value in _as_text(given).items())
    return RewardError(f"On {name}, {fault}\nparams: {shown}", given)


def check_limit(params: Params, steps: Steps, paid: np.ndarray) -> None:
    """Raise RewardError if one of these rewards would stop the job."""
    if len(beyond := np.flatnonzero(np.abs(paid) > LIMIT)):
        fault = (
            f"it returned {paid[beyond[0]]:g}, and the simulator stops at a value beyond "
            f"±{LIMIT:,.0f}. That happens on {counted(len(beyond), 'step')}."
        )
        raise fault_at(params, steps, beyond[0], fault)


def _as_text(params: dict[str, Any]) -> dict[str, str]:
    """Params as text, without the long list of waypoints."""
    shown = {key: repr(value) for key, value in params.items()}
    if isinstance(params["waypoints"], list):
        shown["waypoints"] = f"[{len(params['waypoints'])} points]"
    return shown


def pay(
    function: Function,
    params: Params,
    steps: Steps,
    *,
    waiting: Callable[[int], None] = lambda calls: None,
    prints: Prints | None = None,
) -> np.ndarray:
    """What the function returns on each step. `waiting` is told the calls made, now and then.

    Raises RewardError unless all are numbers, or if a call hangs.
    """
    paid: list[float] = []
    job = partial(_call_each, function, params, steps, paid)
    guarded(job, paid.__len__, lambda: waiting(len(paid)), prints)
    rewards = np.array(paid)
    if len(missing := np.flatnonzero(np.isnan(rewards))):
        raise fault_at(params, steps, missing[0], "the reward function returned NaN.")
    return rewards


def _call_each(function: Function, params: Params, steps: Steps, paid: list[float]) -> None:
    """Appends to `paid`, by which another thread can tell how far it has got."""
    for given in params.each(steps.rows, **steps.changes):
        value = NOT_RETURNED
        try:
            value = function(given)
            paid.append(float(value))
        except UnknownUsed as error:
            raise NoDataError(f"The reward function uses {error}.") from None
        except (Exception, SystemExit) as error:
            if isinstance(error, KeyError) and error.args == ("sim_time",):
                raise NoDataError(
                    "The reward function uses params['sim_time'], which this run's simulator did "
                    "not have. Community images have it from version 6."
                ) from None
            fault = f"raised {describe(error)}"
            if value is not NOT_RETURNED:
                fault = f"returned {value!r:.80}, which is not a number."
            raise fault_at(params, steps, len(paid), f"the reward function {fault}") from error
