"""Which actions the car takes, when and where. A continuous space is cut into bins."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import action_label
from analysis_helpers.run import measures, selection
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.sections import sections, step_sections
from analysis_helpers.topics.training.learning import fifths
from analysis_helpers.track.corners import Sectors

STEERING_BINS, SPEED_BINS = 7, 4
IDLE = 0.2  # An action is idle below this part of an even share.
MIN_EVEN = 15  # Steps per action, below which one can look idle by chance.
MAX_ACTIONS = 1000  # An index beyond this is a damaged line.


@per_run
def action_space(run: Run) -> pd.DataFrame:
    """A row per action or bin, unused ones too: `action`, `steering`, `throttle` and `label`."""
    selection.select_episodes(run)
    if is_binned(run):
        steering, throttle = ((edges[1:] + edges[:-1]) / 2 for edges in _edges(run))
        pairs = pd.MultiIndex.from_product([steering, throttle], names=["steering", "throttle"])
        space = pairs.to_frame(index=False)
    else:
        listed = run.settings.action_space if isinstance(run.settings.action_space, list) else []
        rows = [(action.get("steering_angle"), action.get("speed")) for action in listed]
        space = pd.DataFrame(rows, columns=["steering", "throttle"], dtype=float)
        # The log wins over the list, which may be another model's.
        for batch in selection.batches(run.episodes):
            steps = selection.steps_of(run, batch)
            taken = steps["action"].to_numpy(float, na_value=-1)
            found = np.flatnonzero(driving(steps) & (taken >= 0) & (taken < MAX_ACTIONS))
            seen = pd.Series(found, taken[found].astype(int))
            seen = seen[~seen.index.duplicated(keep="last")]
            logged = steps[["steering", "throttle"]].iloc[seen].astype(float).set_axis(seen.index)
            space = logged.combine_first(space) if len(space) else logged.sort_index()
        if space.empty:
            raise NoDataError("The car took no action in this run.")
    space = space.round(2) + 0.0  # Also turns -0 into 0.
    labels = list(map(action_label, space["steering"], space["throttle"]))
    return space.assign(label=labels).rename_axis("action").reset_index()


@per_run
def is_binned(run: Run) -> bool:
    """The steps name no action, as in a continuous action space."""
    return bool(run.steps["action"].isna().all())


@per_run
def _edges(run: Run) -> list[np.ndarray]:
    space = run.settings.action_space if isinstance(run.settings.action_space, dict) else {}
    sample = run.steps.iloc[:: len(run.steps) // 200_000 + 1]
    sample = sample[driving(sample)] if driving(sample).any() else sample
    edges = []
    for key, column, bins in (
        ("steering_angle", "steering", STEERING_BINS),
        ("speed", "throttle", SPEED_BINS),
    ):
        low = space.get(key, {}).get("low", sample[column].min())
        high = space.get(key, {}).get("high", sample[column].max())
        edges.append(np.linspace(float(low), float(high), (bins if high > low else 1) + 1))
    return edges


def action_rows(run: Run, steps: pd.DataFrame) -> np.ndarray:
    """For each step, its row of `action_space`, or -1 while the car is held."""
    if is_binned(run):
        steering, throttle = _edges(run)
        rows = np.digitize(steps["steering"], steering[1:-1]) * (len(throttle) - 1)
        rows += np.digitize(steps["throttle"], throttle[1:-1])
    else:
        taken = steps["action"].to_numpy(np.int64, na_value=-1)
        rows = pd.Index(action_space(run)["action"]).get_indexer(taken)
    return np.where(driving(steps), rows, -1)


def action_table(
    run: Run, *, iteration: selection.Iterations = None, episodes: selection.Filter = "all"
) -> pd.DataFrame:
    """`action_space` with each action's `steps`, `share` (%), mean `reward` and measured `speed`.

    `early` and `late` are its share in the first and last fifth of the run. It is `idle` if its
    late share, or else its whole share, is under a fifth of an even one and the steps are enough.
    """
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    table = action_space(run).copy()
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


def action_cells(run: Run, chosen: pd.DataFrame, most: int) -> tuple[measures.Grid, np.ndarray]:
    """A grid of at most `most` cells a side, and the steps by action, row and column."""
    chosen = selection.on_main_road(run, chosen)
    grid = measures.grid_for(run, chosen["steps"].sum() / 6, most)
    size, area = len(action_space(run)), int(np.prod(grid.shape))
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
    numbers = action_space(run)["action"].tolist()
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
    names, space = sections(run, sectors)["section"], action_space(run)
    where = step_sections(run, sectors, chosen["episode"]).cat.codes.to_numpy(np.int64)
    rows = action_rows(run, selection.steps_of(run, chosen))
    cells = (where * len(space) + rows)[(where >= 0) & (rows >= 0)]
    counts = np.bincount(cells, minlength=len(names) * len(space)).reshape(len(names), -1)
    table = pd.DataFrame(counts, index=names, columns=space["action"])
    return 100 * table.div(table.sum(axis=1), axis=0)
