"""Any measure of a step, and its mean over the cells of a map."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.run import motion, selection
from analysis_helpers.run.run import Run, driving, per_run

Value: TypeAlias = str | pd.Series  # One of MEASURES, or numbers with the index of `run.steps`.


class Measure(NamedTuple):
    name: str
    unit: str
    signed: bool = False  # Zero is the natural middle of its colours.


MEASURES = {
    "reward": Measure("Reward", "per step"),
    "discounted_reward": Measure("Discounted reward", "to the end of the episode"),
    "visits": Measure("Visits", "steps per cell"),
    "speed": Measure("Measured speed", "m/s"),
    "throttle": Measure("Commanded speed", "m/s"),
    "steering": Measure("Steering", "degrees, left is positive", True),
    "slip": Measure("Slip angle", "degrees, left is positive", True),
    "forward_acceleration": Measure("Forward acceleration", "m/s²", True),
    "lateral_acceleration": Measure("Lateral acceleration", "m/s², left is positive", True),
    "offset": Measure("Offset from the centre", "m, left is positive", True),
}
DYNAMIC = ("slip", "forward_acceleration", "lateral_acceleration")
DEFAULT_DISCOUNT = 0.999
MAX_CELLS = 250  # Along the longer side of a map.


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
    measure_of(value)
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
    # Each pass doubles the number of steps that every total covers.
    while (same := episode[reach:] == episode[:-reach]).any():
        total[:-reach] += factor**reach * total[reach:] * same
        reach *= 2
    return total


class Grid(NamedTuple):
    """Square cells over a map. Arrays of cells have rows along y and columns along x."""

    left: float
    bottom: float
    cell: float  # Metres.
    shape: tuple[int, int]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        rows, columns = self.shape
        return (
            self.left,
            self.left + columns * self.cell,
            self.bottom,
            self.bottom + rows * self.cell,
        )

    def cells(self, steps: pd.DataFrame) -> np.ndarray:
        """The flat index of each step's cell, or -1 outside."""
        column = np.floor((steps["x"].to_numpy() - self.left) / self.cell)
        row = np.floor((steps["y"].to_numpy() - self.bottom) / self.cell)
        inside = (row >= 0) & (row < self.shape[0]) & (column >= 0) & (column < self.shape[1])
        return np.where(inside, row * self.shape[1] + column, -1).astype(np.intp)


@per_run
def bounds(run: Run) -> np.ndarray:
    """The lowest and the highest (x, y) of the track, and of the paths where it is unknown."""
    parts = [] if run.track is None else [run.track.inner, run.track.outer]
    if run.track is None or run.track.partial:
        parts.append(run.steps.iloc[:: len(run.steps) // 50_000 + 1][["x", "y"]].to_numpy(float))
    points = np.vstack(parts)
    return np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])


def grid_for(run: Run, steps: float, most: int = MAX_CELLS) -> Grid:
    """Cells of 4 to 15 cm, as small as that many steps can fill, and at most `most` to a side."""
    low, high = bounds(run) + np.array([[-0.5], [0.5]])
    road = run.track.length * run.track.width if run.track is not None else np.prod(high - low) / 3
    cell = max(np.clip(np.sqrt(9 * road / steps), 0.04, 0.15), (high - low).max() / most)
    cell = float(np.ceil(cell * 100 - 1e-9) / 100)
    columns, rows = np.ceil((high - low) / cell).astype(int)
    return Grid(float(low[0]), float(low[1]), cell, (int(rows), int(columns)))


def cell_means(
    run: Run, value: Value, chosen: pd.DataFrame, discount: float | None = None
) -> tuple[Grid, np.ndarray, pd.DataFrame]:
    """The grid, each cell's mean (for visits, its count; NaN if empty), and the episodes used."""
    named = value if isinstance(value, str) else ""
    chosen = selection.on_main_road(run, chosen)
    if named in (*DYNAMIC, "offset"):
        chosen = selection.sampled(chosen)
    grid = grid_for(run, chosen["steps"].sum())
    totals, counts = np.zeros((2, np.prod(grid.shape)))
    for batch in selection.batches(chosen):
        steps, values = step_values(run, value, batch, discount)
        cells = grid.cells(steps)
        known = (cells >= 0) & ~np.isnan(values)
        cells = cells[known]
        totals += np.bincount(cells, values[known], len(totals))
        counts += np.bincount(cells, minlength=len(counts))
    if not counts.any():
        raise NoDataError(f"{measure_of(value).name} is not known for any of these steps.")
    means = counts if named == "visits" else totals / np.maximum(counts, 1)
    return grid, np.where(counts > 0, means, np.nan).reshape(grid.shape), chosen


def exit_points(run: Run, chosen: pd.DataFrame) -> pd.DataFrame:
    """A row per incident in these episodes, resets included: episode, x, y, waypoint, outcome."""
    incidents = _incidents(run)
    return incidents[incidents["episode"].isin(chosen["episode"])]


@per_run
def _incidents(run: Run) -> pd.DataFrame:
    rows = np.flatnonzero(run.steps["status"].isin(selection.INCIDENTS))
    steps = run.steps.iloc[rows]
    return steps[["episode", "x", "y", "waypoint"]].assign(outcome=steps["status"].astype(str))
