"""The measures of a step that a map can show."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import some_of
from analysis_helpers.run import motion, selection
from analysis_helpers.run.run import Run, as_sorted, driving

# One of MEASURES, a column of `run.steps`, or numbers that line up with its rows.
Value: TypeAlias = str | pd.Series | np.ndarray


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
OTHER_COLUMNS = {  # Of `run.steps`. No picker offers them.
    "time": Measure("Clock", "s"),
    "x": Measure("x", "m"),
    "y": Measure("y", "m"),
    "heading": Measure("Heading", "degrees", signed=True),
    "progress": Measure("Progress", "% of a lap"),
    "on_track": Measure("All wheels on the track", "share of steps"),
    **{
        name: Measure(name.capitalize(), "number")
        for name in ("episode", "iteration", "worker", "step", "action", "waypoint")
    },
}
DYNAMIC = ("slip", "forward_acceleration", "lateral_acceleration")  # From `motion.dynamics`.
DEFAULT_DISCOUNT = 0.999  # The simulator's.


def measure_of(value: Value) -> Measure:
    """The name and unit of a value."""
    name = value if isinstance(value, str) else str(getattr(value, "name", None) or "value")
    known = MEASURES | OTHER_COLUMNS if isinstance(value, str) else {}
    return known.get(name) or Measure(name.replace("_", " ").capitalize(), "per step")


def step_values(
    run: Run, value: Value, chosen: pd.DataFrame, discount: float | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The steps of these episodes, and the value at each: NaN while the car is held."""
    steps = selection.steps_of(run, chosen)
    column = column_of(run, value)
    if column is not None:
        if not is_numeric_dtype(column):
            raise PitwallError(
                f"{measure_of(value).name} is not a number. Compare it with something, as in "
                'run.steps["status"] == "off_track".'
            )
        values = column.reindex(steps.index).to_numpy(float, na_value=np.nan)
    elif value == "visits":
        values = np.ones(len(steps))
    elif value == "discounted_reward":
        factor = discount_for(run, discount)
        values = discounted(steps["reward"].to_numpy(), steps["episode"].to_numpy(), factor)
    else:
        derive = motion.dynamics if value in DYNAMIC else motion.position
        values = derive(run, chosen["episode"])[value].to_numpy(float)
    return steps, np.where(driving(steps) & np.isfinite(values), values, np.nan)


def column_of(run: Run, value: Value) -> pd.Series | None:
    """The value, indexed like `run.steps`. None for a measure that has to be derived."""
    steps = run.steps
    if isinstance(value, str):
        if value not in steps and value not in MEASURES:
            names = some_of([*MEASURES, *map(str, steps.columns)], near=value, most=30)
            raise PitwallError(f"No measure or column called {value!r}. Choose from {names}.")
        return steps[value].infer_objects() if value in steps else None
    if not isinstance(value, pd.Series) and np.shape(value) == (len(steps),):
        return pd.Series(value, as_sorted(run, "steps").index)
    if isinstance(value, pd.Series) and _is_by_step(run, value.index):
        return value.infer_objects()
    raise PitwallError(
        f"These values do not line up with the run's {len(steps):,} steps. Make them from this "
        "run's own `steps`, or add them to it as a column before you select or filter."
    )


def _is_by_step(run: Run, index: pd.Index) -> bool:
    """It labels all the steps or some, and is not that of a table by episode or iteration."""
    if index.equals(run.steps.index):
        return True
    by_episode = index.sort_values().equals(run.episodes.index)
    of_other_table = by_episode or index.name in ("episode", "iteration")
    return index.is_unique and not of_other_table and bool(index.isin(run.steps.index).all())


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
