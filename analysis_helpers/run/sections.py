"""A run's corners, straights and sectors, and which of them each step is in."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.motion import CHUNK, Episodes, episode_rows, position
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.track.corners import Sectors, find_sections, section_at
from analysis_helpers.track.geometry import Track


def require_track(run: Run) -> Track:
    """`run.track`, or NoDataError if there is none."""
    if run.track is None:
        raise NoDataError(
            "This run has no track: no file fits it and it has too few steps to rebuild one. "
            "Pass track= with the track's .npy file."
        )
    return run.track


def waypoint_at(track: Track, distance: np.ndarray | float) -> np.ndarray:
    """The last waypoint at or before each distance, which may lie beyond either end of the lap."""
    return track.distances.searchsorted(np.mod(distance, track.length), "right") - 1


def which_track(run: Run) -> str:
    """Such as " on Monaco reversed", for a text about `run.track`. Empty if it has no other."""
    return f" on {run.placement.names[0]}" if len(run.placement.tracks) > 1 else ""


def sections(run: Run, sectors: Sectors | None = None) -> pd.DataFrame:
    """A row per corner (T1, T2, ...) and straight (S1, S2, ...) of `run.track`, in driving order.

    `sectors` replaces them: a number of equal parts, or {name: (first waypoint, last waypoint)}.
    Distances are metres and `angle` is degrees. Raises NoDataError if the run has no track.
    """
    return _own_sections(run) if sectors is None else find_sections(require_track(run), sectors)


def step_sections(run: Run, sectors: Sectors | None = None, episodes: Episodes = None) -> pd.Series:
    """The section of each step, as an ordered categorical with the index of `run.steps`.

    It is missing outside every sector, on stale rows, and in episodes on another track or in
    the other direction than `run.track`.
    """
    if sectors is None and episodes is None:
        return _own_labels(run)
    return _label(run, sections(run, sectors), episodes)


@per_run
def _own_sections(run: Run) -> pd.DataFrame:
    return find_sections(require_track(run), run.sectors)


@per_run
def _own_labels(run: Run) -> pd.Series:
    return _label(run, _own_sections(run), None)


def _label(run: Run, table: pd.DataFrame, episodes: Episodes) -> pd.Series:
    distance = position(run, episodes)["distance"]
    parts = np.array_split(distance.to_numpy(), len(distance) // CHUNK + 1)
    codes = np.concatenate([section_at(table, part) for part in parts])
    chosen = episode_rows(run, episodes)
    on_other_track = run.placement.track_of[chosen] != 0
    codes[np.repeat(on_other_track, run.episodes["steps"].iloc[chosen])] = -1
    names = pd.Categorical.from_codes(codes, table["section"].tolist(), ordered=True)
    return pd.Series(names, index=distance.index, name="section")
