"""Call a reward function on the logged steps of a run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run
from analysis_helpers.topics.reward.function import (
    Function,
    Prints,
    Reward,
    RewardError,
    describe,
    fresh_copies,
)
from analysis_helpers.topics.reward.params import Params, UnknownUsed, called

CHUNK = 2**15  # Steps whose params are built at a time, which bounds the memory.
NOT_RETURNED: Any = object()


@dataclass(frozen=True, eq=False)
class Replay:
    """What a function paid, aligned with `run.steps`, and the start of what it printed."""

    rewards: pd.Series
    printed: str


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
    with prints.captured():
        for worker in run.episodes["worker"].unique():
            rows = np.flatnonzero(calls & (workers == worker))
            copy = fresh_copy()
            for start in range(0, len(rows), CHUNK):
                part = rows[start : start + CHUNK]
                rewards[part] = _call(copy, params, part)
    return Replay(pd.Series(rewards, run.steps.index, name="reward", copy=False), prints.text)


def _step_name(run: Run, row: int) -> str:
    """A row of `run.steps` in words."""
    return f"step {run.steps['step'].iat[row]} of episode {run.steps['episode'].iat[row]}"


def fault_at(params: Params, row: int, fault: str) -> RewardError:
    """An error that carries the step's params, as they were before the function got them."""
    given = next(params.each(np.array([row])))
    shown = ", ".join(f"{key}={value}" for key, value in _as_text(given).items())
    return RewardError(f"On {_step_name(params.run, row)}, {fault}\nparams: {shown}", given)


def _as_text(params: dict[str, Any]) -> dict[str, str]:
    """Params as text, without the long list of waypoints."""
    shown = {key: repr(value) for key, value in params.items()}
    if isinstance(params["waypoints"], list):
        shown["waypoints"] = f"[{len(params['waypoints'])} points]"
    return shown


def _call(function: Function, params: Params, rows: np.ndarray) -> np.ndarray:
    paid: list[float] = []
    for given in params.each(rows):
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
            raise fault_at(params, rows[len(paid)], f"the reward function {fault}") from error
    rewards = np.array(paid)
    if len(missing := rows[np.isnan(rewards)]):
        raise fault_at(params, missing[0], "the reward function returned NaN.")
    return rewards
