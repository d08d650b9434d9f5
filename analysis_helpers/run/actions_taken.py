"""The action that each step took. A continuous space is cut into bins."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import action_label
from analysis_helpers.run import selection
from analysis_helpers.run.run import Run, driving, per_run

STEERING_BINS, SPEED_BINS = 7, 4
MAX_ACTIONS = 1000  # An index beyond this is a damaged line.


@per_run
def action_list(run: Run) -> pd.DataFrame:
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
        rows = pd.Index(action_list(run)["action"]).get_indexer(taken)
    return np.where(driving(steps), rows, -1)
