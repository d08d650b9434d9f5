"""The tracks that a run drove, and which episode drove which."""

from dataclasses import dataclass

import numpy as np

from analysis_helpers.common.errors import Problem
from analysis_helpers.track.geometry import Track


@dataclass(frozen=True, eq=False)
class DrivenTracks:
    """The tracks that a run drove on, each in driving order, the most driven first."""

    tracks: list[Track]
    track_of: np.ndarray  # Per row of `episodes`: an index into `tracks`, or -1 for none.
    problems: list[Problem]

    @property
    def track(self) -> Track | None:
        return self.tracks[0] if self.tracks else None

    @property
    def names(self) -> list[str]:
        """A different name for each track, which says so if its file is driven backwards."""
        names = [f"{t.name} reversed" if t.is_reversed else t.name for t in self.tracks]
        # Rebuilt tracks may have no name of their own.
        return [
            f"{name} ({names[:at].count(name) + 1})" if names.count(name) > 1 else name
            for at, name in enumerate(names)
        ]

    def on_road(self, track: Track, *, same_way: bool = False) -> np.ndarray:
        """Per row of `episodes`: it drove this track's road, whichever way unless `same_way`."""
        ways = (1,) if same_way else (1, -1)
        alike = [n for n, own in enumerate(self.tracks) if own.direction_on(track) in ways]
        return np.isin(self.track_of, alike)

    def with_first(self, number: int) -> "DrivenTracks":
        """The same, but with this track in front."""
        order = np.argsort(np.arange(len(self.tracks)) != number, kind="stable")
        renumbered = np.where(self.track_of >= 0, order.argsort()[self.track_of], -1)
        return DrivenTracks([self.tracks[n] for n in order], renumbered, self.problems)

    def of_rows(self, rows: np.ndarray) -> "DrivenTracks":
        """For these rows of `episodes` alone. The tracks that they drove keep their order."""
        track_of = self.track_of[rows]
        driven = np.unique(track_of[track_of >= 0])
        renumbered = np.where(track_of >= 0, driven.searchsorted(track_of), -1)
        return DrivenTracks([self.tracks[n] for n in driven], renumbered, self.problems)
