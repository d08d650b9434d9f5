"""Which actions the car takes, when and where."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.run import selection
from analysis_helpers.run.actions_taken import action_list, action_rows
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections, step_sections
from analysis_helpers.topics.maps.tables import Grid, grid_for
from analysis_helpers.topics.training.learning import fifths
from analysis_helpers.track.corners import Sectors

IDLE = 0.2  # An action is idle below this part of an even share.
MIN_EVEN = 15  # Steps per action, below which one can look idle by chance.
FIRST_FIFTH, LAST_FIFTH = 0, 4
STEPS_PER_SHARE = 6  # A share needs this many times the steps of a mean, so its cells are larger.


def action_table(
    run: Run, *, iteration: selection.Iterations = None, episodes: selection.Filter = "all"
) -> pd.DataFrame:
    """`action_list` with each action's `steps`, `share` (%), mean `reward` and measured `speed`.

    `early` and `late` are its share in the first and last fifth of the run. It is `idle` if its
    late share, or else its whole share, is under a fifth of an even one and the steps are enough.
    """
    chosen = selection.select_episodes(run, episodes, iteration=iteration).sort_index()
    table, steps = action_list(run), selection.steps_of(run, chosen)
    taken = steps[["reward", "speed"]].assign(
        action=_actions(run, steps),
        fifth=np.repeat(fifths(run, chosen).astype(np.int8), chosen["steps"]),
    )
    by_action = taken.groupby("action", observed=False)
    table["steps"] = by_action.size().to_numpy()
    if not table["steps"].any():
        raise NoDataError("The car took no action in these episodes.")
    table["share"] = _percent(table["steps"])
    table[["reward", "speed"]] = by_action[["reward", "speed"]].mean().to_numpy(float)

    def steps_in(fifth: int) -> pd.Series:
        counts = taken["action"][taken["fifth"] == fifth].value_counts(sort=False)
        return counts.set_axis(table.index)

    early, late = steps_in(FIRST_FIFTH), steps_in(LAST_FIFTH)
    has_learned = len(run.iterations) > 1
    table["early"] = _percent(early) if has_learned else np.nan
    table["late"] = _percent(late) if has_learned else np.nan
    judged = late if table["late"].notna().all() else table["steps"]
    even = judged.mean()
    table["idle"] = (judged < IDLE * even) & (even >= MIN_EVEN)
    return table


def _percent(counts: pd.Series) -> pd.Series:
    return 100 * counts / counts.sum()


def _actions(run: Run, steps: pd.DataFrame) -> pd.Categorical:
    """Each step's action, missing while the car is held. Unused actions are categories too."""
    return pd.Categorical.from_codes(action_rows(run, steps), action_list(run)["action"])


def action_cells(run: Run, chosen: pd.DataFrame, most: int) -> tuple[Grid, np.ndarray]:
    """A grid of at most `most` cells a side, and the steps by action, row and column."""
    steps = selection.steps_of(run, selection.episodes_on_map(run, chosen))
    grid = grid_for(run, len(steps) / STEPS_PER_SHARE, most)
    taken = pd.DataFrame({"action": _actions(run, steps), "cell": grid.cells(steps)})
    counts = taken.groupby(["action", "cell"], observed=False).size()
    return grid, counts.to_numpy().reshape(-1, *grid.shape)


def action_by_waypoint(run: Run, action: int, chosen: pd.DataFrame) -> pd.Series:
    """The percentage of steps near each waypoint that take `action`."""
    row = row_of(run, action)
    if run.track is not None:  # Waypoints are numbered the other way in the other direction.
        chosen = chosen[run.placement.track_of[chosen.index] == 0]
    if chosen.empty:
        raise NoDataError("These episodes were driven on another track or the other way round.")
    steps = selection.steps_of(run, chosen)
    rows = pd.Series(action_rows(run, steps), pd.Index(steps["waypoint"]))
    return 100 * (rows[rows >= 0] == row).groupby("waypoint").mean()


def row_of(run: Run, action: int) -> int:
    """The row of `action_list` for an action's number."""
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
    run, chosen = selection.on_track_of(run, chosen), selection.sampled(chosen)
    section = step_sections(run, sectors, chosen["episode"])
    taken = section.to_frame().assign(action=_actions(run, selection.steps_of(run, chosen)))
    counts = taken.groupby(["section", "action"], observed=False).size().unstack()
    counts = counts.set_axis(sections(run, sectors)["section"])
    counts = counts.set_axis(action_list(run)["action"], axis="columns")
    return 100 * counts.div(counts.sum(axis=1), axis=0)
