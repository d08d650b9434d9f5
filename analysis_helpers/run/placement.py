"""Put a run on its track."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.errors import Problem
from analysis_helpers.run.settings import Settings
from analysis_helpers.track.geometry import Track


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
    return Placement([], np.full(len(episodes), -1), [])
