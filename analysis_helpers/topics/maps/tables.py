"""The numbers behind the maps: a measure's mean in each cell, and the exit points."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run import motion, selection
from analysis_helpers.run.measures import DYNAMIC, Value, measure_of, step_values
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.steps import INCIDENTS

MAX_CELLS = 250  # Along the longer side of a map: about three pixels each.
MIN_CELL, MAX_CELL = 0.04, 0.15  # Metres. Less is under one step, and more hides the line.
STEPS_PER_CELL = 9  # On average over the road, so that few cells on the car's line are empty.
MARGIN = 0.5  # Metres round the track, where a car that leaves it still is.
ROAD_SHARE = 1 / 3  # Of a map's area, if the track is unknown.
SAMPLED_STEPS = 50_000  # Enough to find the edges of a map with no track.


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

    def cells(self, steps: pd.DataFrame) -> pd.Categorical:
        """Each step's cell, numbered row by row and missing outside. Every cell is a category."""
        rows, columns = self.shape
        column = self._places(steps["x"], self.left, columns)
        row = self._places(steps["y"], self.bottom, rows)
        number = np.where((row >= 0) & (column >= 0), row * columns + column, -1)
        return pd.Categorical.from_codes(number, pd.RangeIndex(rows * columns))

    def _places(self, metres: pd.Series, edge: float, count: int) -> np.ndarray:
        """Which of `count` cells from the edge each coordinate falls in, or -1."""
        places = (metres.to_numpy() - edge) / self.cell
        places[~((places >= 0) & (places < count))] = -1
        return places.astype(np.int32)


@per_run
def bounds(run: Run) -> np.ndarray:
    """The lowest and the highest (x, y) of the track, and of the paths where it is unknown."""
    parts = [] if run.track is None else [run.track.inner, run.track.outer]
    if run.track is None or run.track.partial:
        parts.append(
            run.steps.iloc[:: len(run.steps) // SAMPLED_STEPS + 1][["x", "y"]].to_numpy(float)
        )
    points = np.vstack(parts)
    return np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])


def grid_for(run: Run, steps: float, most: int = MAX_CELLS) -> Grid:
    """Cells of 4 to 15 cm, as small as that many steps can fill, and at most `most` to a side."""
    low, high = bounds(run)
    low, high = low - MARGIN, high + MARGIN
    if run.track is None:
        road_area = ROAD_SHARE * np.prod(high - low)
    else:
        road_area = run.track.length * run.track.width
    cell = np.clip(np.sqrt(STEPS_PER_CELL * road_area / steps), MIN_CELL, MAX_CELL)
    cell = max(cell, (high - low).max() / most)
    cell = float(np.ceil(round(100 * cell, 6)) / 100)  # Whole centimetres, for the label.
    columns, rows = np.ceil((high - low) / cell).astype(int)
    return Grid(float(low[0]), float(low[1]), cell, (int(rows), int(columns)))


def cell_means(
    run: Run, value: Value, chosen: pd.DataFrame, discount: float | None = None
) -> tuple[Grid, np.ndarray, pd.DataFrame]:
    """The grid, each cell's mean (for visits, its count; NaN if empty), and the episodes used.

    Measures of the car's motion leave out standing starts, which would show as dots.
    """
    named = value if isinstance(value, str) else ""
    chosen, measure = selection.episodes_on_map(run, chosen), measure_of(value)
    its_way = run.placement.track_of[chosen.index] == 0
    if measure.signed and its_way.any():  # The two directions of a track would cancel out.
        chosen = chosen[its_way]
    if named in (*DYNAMIC, "offset"):  # These are slow to derive.
        chosen = selection.sampled(chosen)
    grid = grid_for(run, chosen["steps"].sum())
    steps, values = step_values(run, value, chosen, discount)
    if measure.at_speed:
        values[motion.launching(run, steps)] = np.nan
    cells = grid.cells(steps)

    def by_cell(values: np.ndarray) -> "pd.api.typing.SeriesGroupBy":
        return pd.Series(values, copy=False).groupby(cells, observed=False)

    if named == "heading":  # A circular mean, since 179° and -179° are nearly the same.
        cos, sin = (by_cell(part(np.radians(values))).mean() for part in (np.cos, np.sin))
        means = np.degrees(np.arctan2(sin, cos))
    else:
        means = by_cell(values).sum(min_count=1) if named == "visits" else by_cell(values).mean()
    if means.isna().all():
        if measure.at_speed:
            raise NoDataError("These episodes ended before the car was up to speed.")
        raise NoDataError(f"{measure.name} is not known for any of these steps.")
    return grid, means.to_numpy().reshape(grid.shape), chosen


def cell_modes(
    run: Run, column: pd.Series, chosen: pd.DataFrame
) -> tuple[Grid, np.ndarray, pd.DataFrame, pd.Index]:
    """Like `cell_means`, for values that have no mean: each cell's commonest, and their names.

    The cells hold places among the names.
    """
    chosen = selection.episodes_on_map(run, chosen)
    grid, steps = grid_for(run, chosen["steps"].sum()), selection.steps_of(run, chosen)
    seen = pd.DataFrame({"cell": grid.cells(steps).codes, "value": column.reindex(steps.index)})
    counts = seen[driving(steps) & (seen["cell"] >= 0)].value_counts()
    commonest = counts[counts > 0].reset_index().drop_duplicates("cell")
    if commonest.empty:
        raise NoDataError(f"{measure_of(column).name} is not known for any of these steps.")
    codes, names = pd.factorize(commonest["value"], sort=True)
    cells = np.full(grid.shape, np.nan)
    cells.flat[commonest["cell"].to_numpy()] = codes
    return grid, cells, chosen, names


def exit_points(run: Run, chosen: pd.DataFrame) -> pd.DataFrame:
    """A row per incident in these episodes, resets included: episode, x, y, waypoint, outcome."""
    incidents = _incidents(run)
    return incidents[incidents["episode"].isin(chosen["episode"])]


@per_run
def _incidents(run: Run) -> pd.DataFrame:
    rows = np.flatnonzero(run.steps["status"].isin(INCIDENTS))
    steps = run.steps.iloc[rows]
    return steps[["episode", "x", "y", "waypoint"]].assign(outcome=steps["status"].astype(str))
