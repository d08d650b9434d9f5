"""Put a run on its track."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.errors import Problem
from analysis_helpers.run.settings import Settings
from analysis_helpers.track.geometry import Track, parse_track, read_track


@dataclass(frozen=True, eq=False)
class Placement:
    """The tracks that a run drove on, each in driving order, the most driven first."""

    tracks: list[Track]
    track_of: np.ndarray  # Per row of `episodes`: an index into `tracks`, or -1 for none.
    problems: list[Problem]

    @property
    def track(self) -> Track | None:
        return self.tracks[0] if self.tracks else None


def place(
    steps: pd.DataFrame,
    episodes: pd.DataFrame,
    settings: Settings,
    given: Any,
    beside: Mapping[str, Callable[[], bytes]],
) -> Placement:
    """Find the track of every episode. `beside` maps world names to the source's .npy files."""
    name = settings.world_name
    if given is not None:
        found = given if isinstance(given, Track) else read_track(given)
    elif name in beside:
        found = parse_track(beside[name](), name)
    elif (path := Path(os.environ.get("PITWALL_TRACKS", ""), f"{name}.npy")).is_file():
        found = read_track(path)
    else:
        return Placement([], np.full(len(episodes), -1), [])
    sample = steps.iloc[:: len(steps) // 500 + 1]
    for track in found, found.reversed():
        if (track.project(sample["x"], sample["y"]).waypoint == sample["waypoint"]).mean() > 0.9:
            return Placement([track], np.zeros(len(episodes), int), [])
    return Placement([], np.full(len(episodes), -1), [])
