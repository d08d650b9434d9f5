"""The track and the actions of a preview, from whatever names them."""

import json
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.writing import local_path
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.run.actions_taken import action_list, continuous_range, is_binned
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.sections import require_track
from analysis_helpers.track.geometry import Track
from analysis_helpers.track.lookup.catalog import default_library
from analysis_helpers.track.lookup.identify import given_tracks

Metadata = list[dict[str, float]] | dict[str, dict[str, float]]  # As `Settings.action_space`.

# Wide enough that a reward can show whether it prefers crawling, racing or flying off.
DEFAULT_ACTIONS = [(angle, speed) for angle in (-30, -15, 0, 15, 30) for speed in (1, 2, 3)]
MOST_ACTIONS = 200  # DeepRacer on AWS allows 30.
MAX_BYTES = 1_000_000  # Of a model_metadata.json.
GRID = 13, 7  # Steering angles and speeds that stand for a continuous space: at most 5° apart.
KEYS = "steering_angle", "speed"


def track_for(run_or_track: Any) -> Track:
    """The whole track of a run, or the one that a Track, a world name or a .npy file means."""
    if isinstance(run_or_track, Run):
        track = require_track(run_or_track)
    elif isinstance(run_or_track, Track | str | PathLike):
        track = given_tracks(run_or_track, [default_library()])[0]
    else:
        raise PitwallError(f"Give a run, a track's name or its file, not {run_or_track!r:.80}.")
    if track.partial:
        raise NoDataError(
            "Part of this rebuilt track was never driven, so no lap can be previewed on it. "
            "Pass track= with the track's .npy file when you load the run."
        )
    return track


def actions_for(run: Run | None, given: Any) -> Metadata:
    """The `given` actions, or else the run's, or else the default ones."""
    if given is None:
        given = _own_actions(run) if run else DEFAULT_ACTIONS
    try:
        return _as_metadata(given)
    except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise PitwallError(
            f"Cannot take {given!r:.80} as actions ({error}). Give a model_metadata.json, its "
            "action_space, or a list of (steering, speed) pairs."
        ) from error


class Commands:
    """What the driver chooses from: a list of actions, or a grid over a continuous space."""

    def __init__(self, metadata: Metadata) -> None:
        space = ActionSpace.from_metadata(metadata)
        self.continuous = space.continuous
        if space.steering and space.speed:
            places = np.indices(GRID).reshape(2, -1).T
            low, high = np.transpose([space.steering, space.speed])
            self.table = low + (high - low) * places / np.subtract(GRID, 1)
            self.neighbours = (np.abs(places[:, None] - places) <= 1).all(axis=2)
        else:
            self.table = np.array(space.actions, float)
            self.neighbours = np.eye(len(self.table), dtype=bool)

    def around(self, chosen: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The chosen commands. In a continuous space their neighbours pull them off the grid."""
        weights = (probabilities * self.neighbours[chosen]).astype(float)
        mean = weights / weights.sum(axis=1, keepdims=True) @ self.table
        return mean.clip(self.table.min(axis=0), self.table.max(axis=0))


def _own_actions(run: Run) -> Any:
    """By its settings, or else as its steps show them."""
    if run.settings.action_space:
        return run.settings.action_space
    if not is_binned(run):
        return action_list(run)[["steering", "throttle"]]
    steps = run.steps[driving(run.steps)]
    ranges = (continuous_range(run, steps, column)._asdict() for column in ("steering", "throttle"))
    return dict(zip(KEYS, ranges, strict=True))


def _as_metadata(given: Any) -> Metadata:
    if isinstance(given, str | PathLike):
        with local_path(given).open("rb") as stream:
            given = json.loads(stream.read(MAX_BYTES))
    if isinstance(given, pd.DataFrame):
        renamed = given.rename(columns={"steering": KEYS[0], "throttle": KEYS[1]})
        given = renamed[list(KEYS)].to_numpy()
    if isinstance(given, dict):
        given = given.get("action_space", given)
    if isinstance(given, dict):
        ends = _checked([[given[key][end] for key in KEYS] for end in ("low", "high")])
        if (ends[0] > ends[1]).any():
            raise ValueError("a range's low is above its high")
        ranges = [{"low": low, "high": high} for low, high in ends.T.tolist()]
        return dict(zip(KEYS, ranges, strict=True))
    pairs = [[one[key] for key in KEYS] if isinstance(one, dict) else one for one in given]
    return [dict(zip(KEYS, pair, strict=True)) for pair in _checked(pairs).tolist()]


def _checked(pairs: list[Any]) -> np.ndarray:
    table = np.array(pairs, float)
    if not 1 <= len(table) <= MOST_ACTIONS:
        raise ValueError(f"there must be 1 to {MOST_ACTIONS}")
    if table.shape[1:] != (2,) or not np.isfinite(table).all() or (table[:, 1] < 0).any():
        raise ValueError("each needs a steering angle, and a speed that is not negative")
    return table
