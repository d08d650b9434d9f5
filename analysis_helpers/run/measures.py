"""The measures of a step that a map can show."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.run import motion, selection
from analysis_helpers.run.run import Run, driving

Value: TypeAlias = str | pd.Series  # One of MEASURES, or numbers with the index of `run.steps`.


class Measure(NamedTuple):
    name: str
    unit: str
    signed: bool = False  # Zero is the natural middle of its colours.
    at_speed: bool = False  # A standing start distorts it, so heatmaps leave those out.


MEASURES = {
    "reward": Measure("Reward", "per step"),
    "discounted_reward": Measure("Discounted reward", "to the end of the episode"),
    "visits": Measure("Visits", "steps per cell"),
    "speed": Measure("Measured speed", "m/s", at_speed=True),
    "throttle": Measure("Commanded speed", "m/s"),
    "steering": Measure("Steering", "degrees, left is positive", signed=True),
    "slip": Measure("Slip angle", "degrees, left is positive", signed=True, at_speed=True),
    "forward_acceleration": Measure("Forward acceleration", "m/s²", signed=True, at_speed=True),
    "lateral_acceleration": Measure(
        "Lateral acceleration", "m/s², left is positive", signed=True, at_speed=True
    ),
    "offset": Measure("Offset from the centre", "m, left is positive", signed=True),
}
DYNAMIC = ("slip", "forward_acceleration", "lateral_acceleration")  # From `motion.dynamics`.
DEFAULT_DISCOUNT = 0.999  # The simulator's.


def measure_of(value: Value) -> Measure:
    """The name and unit of a value."""
    if isinstance(value, pd.Series):
        return Measure(str(value.name or "value").replace("_", " ").capitalize(), "per step")
    if value not in MEASURES:
        raise PitwallError(f"No measure called {value!r}. Choose from {', '.join(MEASURES)}.")
    return MEASURES[value]


def step_values(
    run: Run, value: Value, chosen: pd.DataFrame, discount: float | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The steps of these episodes, and the value at each: NaN while the car is held."""
    measure_of(value)  # Refuses an unknown name.
    steps = selection.steps_of(run, chosen)
    if isinstance(value, pd.Series):
        values = value.reindex(steps.index)
    elif value == "visits":
        values = np.ones(len(steps))
    elif value == "discounted_reward":
        factor = discount_for(run, discount)
        values = discounted(steps["reward"].to_numpy(), steps["episode"].to_numpy(), factor)
    elif value in DYNAMIC:
        values = motion.dynamics(run, chosen["episode"])[value]
    elif value == "offset":
        values = motion.position(run, chosen["episode"])[value]
    else:
        values = steps[value]
    values = np.asarray(values, float)
    return steps, np.where(driving(steps) & np.isfinite(values), values, np.nan)


def run_discount(run: Run) -> float | None:
    """The run's own discount factor, if the source tells it."""
    factor: Any = run.settings.hyperparameters.get("discount_factor")
    return float(factor) if _is_discount(factor) else None


def discount_for(run: Run, given: float | None) -> float:
    """`given`, or else the run's own factor, or else the simulator's default."""
    if given is None:
        return run_discount(run) or DEFAULT_DISCOUNT
    if not _is_discount(given):
        raise PitwallError(f"The discount must be a number above 0 and at most 1, not {given!r}.")
    return given


def _is_discount(factor: Any) -> bool:
    return isinstance(factor, int | float | np.number) and bool(0 < factor <= 1)


def discounted(reward: np.ndarray, episode: np.ndarray, factor: float) -> np.ndarray:
    """Each step's reward plus the rest of its episode's, shrunk by `factor` at every step."""
    total, reach = np.nan_to_num(reward.astype(float)), 1
    # A Hillis-Steele scan: each round doubles the number of steps that every total covers.
    while (same := episode[reach:] == episode[:-reach]).any():
        total[:-reach] += factor**reach * total[reach:] * same
        reach *= 2
    return total
