"""The numbers behind the maps: a measure's mean in each cell, and the exit points."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run import selection
from analysis_helpers.run.measures import DYNAMIC, Value, measure_of, step_values
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.steps import INCIDENTS

MAX_CELLS = 250  # Along the longer side of a map.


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
    chosen = selection.on_main_track(run, chosen)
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
    rows = np.flatnonzero(run.steps["status"].isin(INCIDENTS))
    steps = run.steps.iloc[rows]
    return steps[["episode", "x", "y", "waypoint"]].assign(outcome=steps["status"].astype(str))
