"""The action that each step took. A continuous space is cut into bins."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import action_label
from analysis_helpers.run import selection
from analysis_helpers.run.action_space import Bounds
from analysis_helpers.run.run import Run, driving, per_run

STEERING_BINS, SPEED_BINS = 7, 4
MAX_ACTIONS = 1000  # An index beyond this is a damaged line.
SAMPLED_STEPS = 200_000  # Enough to find the ends of a range that the settings do not give.


@per_run
def action_list(run: Run) -> pd.DataFrame:
    """A row per action or bin, unused ones too: `action`, `steering`, `throttle` and `label`."""
    selection.select_episodes(run)  # Raises the sentence for a job that never drove.
    space = _bins(run) if is_binned(run) else _listed_and_logged(run)
    if space.empty:
        raise NoDataError("The car took no action in this run.")
    space = space.round(2) + 0.0  # Also turns -0 into 0.
    labels = list(map(action_label, space["steering"], space["throttle"]))
    return space.assign(label=labels).rename_axis("action").reset_index()


@per_run
def is_binned(run: Run) -> bool:
    """The steps name no action, as in a continuous action space."""
    return bool(run.steps["action"].isna().all())


def action_rows(run: Run, steps: pd.DataFrame) -> np.ndarray:
    """For each step, its row of `action_list`, or -1 while the car is held."""
    if is_binned(run):
        steering, throttle = _bin_edges(run)
        steering_bin = np.digitize(steps["steering"], steering[1:-1])
        throttle_bin = np.digitize(steps["throttle"], throttle[1:-1])
        rows = steering_bin * (len(throttle) - 1) + throttle_bin
    else:
        taken = steps["action"].to_numpy(np.int64, na_value=-1)
        rows = pd.Index(action_list(run)["action"]).get_indexer(taken)
    return np.where(driving(steps), rows, -1)


def continuous_range(run: Run, steps: pd.DataFrame, column: str) -> Bounds:
    """The range of "steering" or "throttle": by the settings, or else as these steps show it."""
    space = run.settings.space
    given = space.steering if column == "steering" else space.speed
    if given is not None and np.isfinite(given).all():
        return given
    return Bounds(float(steps[column].min()), float(steps[column].max()))


def _listed_and_logged(run: Run) -> pd.DataFrame:
    """A row per action's number. The log wins over the list, which may be another model's."""
    columns = ["steering", "throttle"]
    listed = pd.DataFrame(list(run.settings.space.actions), columns=columns, dtype=float)
    action = run.steps["action"].where(driving(run.steps))
    latest = action.drop_duplicates(keep="last").dropna().astype(int)
    latest = latest[latest.between(0, MAX_ACTIONS, inclusive="left")]
    logged = run.steps.loc[latest.index, columns].astype(float).set_axis(latest.to_numpy())
    return logged.combine_first(listed).sort_index()


def _bins(run: Run) -> pd.DataFrame:
    middles = [(edges[1:] + edges[:-1]) / 2 for edges in _bin_edges(run)]
    return pd.MultiIndex.from_product(middles, names=["steering", "throttle"]).to_frame(index=False)


@per_run
def _bin_edges(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """For steering and for throttle. A range of one value has one bin."""
    sample = run.steps.iloc[:: len(run.steps) // SAMPLED_STEPS + 1]
    if driving(sample).any():
        sample = sample[driving(sample)]

    def edges(column: str, bins: int) -> np.ndarray:
        low, high = continuous_range(run, sample, column)
        return np.linspace(low, high, bins + 1 if high > low else 2)

    return edges("steering", STEERING_BINS), edges("throttle", SPEED_BINS)
