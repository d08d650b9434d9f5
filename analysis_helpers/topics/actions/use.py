"""Which actions the car takes, when and where."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.run import selection
from analysis_helpers.run.actions_taken import (
    action_list,
    action_rows,
)
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections, step_sections
from analysis_helpers.topics.maps.tables import Grid, grid_for
from analysis_helpers.topics.training.learning import fifths
from analysis_helpers.track.corners import Sectors

IDLE = 0.2  # An action is idle below this part of an even share.
MIN_EVEN = 15  # Steps per action, below which one can look idle by chance.


def action_table(
    run: Run, *, iteration: selection.Iterations = None, episodes: selection.Filter = "all"
) -> pd.DataFrame:
    """`action_space` with each action's `steps`, `share` (%), mean `reward` and measured `speed`.

    `early` and `late` are its share in the first and last fifth of the run. It is `idle` if its
    late share, or else its whole share, is under a fifth of an even one and the steps are enough.
    """
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    table = action_list(run).copy()
    size = len(table)
    counts, totals = np.zeros((5, size)), np.zeros((2, size))
    part = pd.Series(fifths(run, chosen), chosen.index)
    for batch in selection.batches(chosen):
        steps = selection.steps_of(run, batch)
        rows = action_rows(run, steps)
        taken = rows >= 0
        fifth = np.repeat(part[batch.index].to_numpy(), batch["steps"])
        counts += np.bincount((fifth * size + rows)[taken], minlength=5 * size).reshape(5, size)
        for total, name in zip(totals, ("reward", "speed"), strict=True):
            total += np.bincount(rows[taken], np.nan_to_num(steps[name].to_numpy()[taken]), size)
    if not counts.any():
        raise NoDataError("The car took no action in these episodes.")
    table["steps"] = counts.sum(axis=0).astype(int)
    table["share"] = 100 * table["steps"] / counts.sum()
    table["reward"], table["speed"] = (
        total / table["steps"].replace(0, np.nan) for total in totals
    )
    for name, count in (("early", counts[0]), ("late", counts[4])):
        known = len(run.iterations) > 1 and count.any()
        table[name] = 100 * count / count.sum() if known else np.nan
    judged = counts[4] if table["late"].notna().all() else counts.sum(axis=0)
    even = judged.sum() / size
    table["idle"] = (judged < IDLE * even) & (even >= MIN_EVEN)
    return table


def action_cells(run: Run, chosen: pd.DataFrame, most: int) -> tuple[Grid, np.ndarray]:
    """A grid of at most `most` cells a side, and the steps by action, row and column."""
    chosen = selection.on_main_track(run, chosen)
    grid = grid_for(run, chosen["steps"].sum() / 6, most)
    size, area = len(action_list(run)), int(np.prod(grid.shape))
    counts = np.zeros(size * area, np.int64)
    for batch in selection.batches(chosen):
        steps = selection.steps_of(run, batch)
        rows, cells = action_rows(run, steps), grid.cells(steps)
        counts += np.bincount(
            (rows * area + cells)[(rows >= 0) & (cells >= 0)], minlength=len(counts)
        )
    return grid, counts.reshape(size, *grid.shape)


def action_by_waypoint(run: Run, action: int, chosen: pd.DataFrame) -> pd.Series:
    """The percentage of steps near each waypoint that take `action`."""
    row = row_of(run, action)
    if run.track is not None:  # Waypoints are numbered the other way in the other direction.
        chosen = chosen[run.placement.track_of[chosen.index] == 0]
    parts = []
    for batch in selection.batches(chosen):
        steps = selection.steps_of(run, batch)
        rows = pd.Series(action_rows(run, steps), steps["waypoint"].to_numpy())
        parts.append((rows[rows >= 0] == row).groupby(level=0).agg(["sum", "size"]))
    if not parts:
        raise NoDataError("These episodes were driven on another track or the other way round.")
    totals = pd.concat(parts).groupby(level=0).sum()
    return (100 * totals["sum"] / totals["size"]).rename_axis("waypoint")


def row_of(run: Run, action: int) -> int:
    """The row of `action_space` for an action's number."""
    numbers = action_list(run)["action"].tolist()
    if action not in numbers:
        raise PitwallError(
            f"No action {action!r} in {run.name!r}; it has {numbers[0]}-{numbers[-1]}."
        )
    return numbers.index(action)


def corner_actions(
    run: Run,
    *,
    iteration: selection.Iterations = None,
    episodes: selection.Filter = "all",
    sectors: Sectors | None = None,
) -> pd.DataFrame:
    """A row per corner and straight, a column per action: the percentage of the section's steps."""
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    chosen = selection.sampled(chosen)
    names, space = sections(run, sectors)["section"], action_list(run)
    where = step_sections(run, sectors, chosen["episode"]).cat.codes.to_numpy(np.int64)
    rows = action_rows(run, selection.steps_of(run, chosen))
    cells = (where * len(space) + rows)[(where >= 0) & (rows >= 0)]
    counts = np.bincount(cells, minlength=len(names) * len(space)).reshape(len(names), -1)
    table = pd.DataFrame(counts, index=names, columns=space["action"])
    return 100 * table.div(table.sum(axis=1), axis=0)
