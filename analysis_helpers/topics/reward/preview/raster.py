"""A track as a raster, on which a few hundred cars are placed in microseconds.

The exact projection takes ten times as long for so few points. It still makes the params.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import distance_transform_edt

from analysis_helpers.track.car import on_road
from analysis_helpers.track.geometry import Track

CELL = 0.02  # Metres, so a border is right to about 1 cm.
MOST_CELLS = 4_000_000  # Larger cells keep a huge track within this.
RUN_OFF = 0.7  # Metres beyond a border, past which no car gets before its episode ends.
SPACING = 0.05  # Metres between the samples of the centre line.
SIGHT = 4.0  # Metres of centre line that are sampled past the end of the lap.


class Raster:
    """Positions are complex numbers, x + iy."""

    def __init__(self, track: Track) -> None:
        self.track, self.length, self.closed = track, track.length, track.closed
        waypoints = track.center @ [1, 1j]
        chords = np.diff(waypoints)
        self._starts, self._lengths = waypoints[:-1], np.abs(chords)
        self._backwards = np.exp(-1j * np.angle(chords))  # Turns a segment onto the x axis.

        along = np.arange(0, self.length + SIGHT + 2 * SPACING, SPACING)
        self._samples = track.point_at(along) @ [1, 1j]
        if not self.closed:
            final = chords[self._lengths > 0][-1]
            self._samples += np.maximum(along - self.length, 0) * final / abs(final)

        reach = np.hypot(*(track.outer - track.inner).T).max() / 2 + RUN_OFF
        low, high = track.center.min(axis=0) - reach, track.center.max(axis=0) + reach
        self._corner = complex(*low)
        self._cell = max(CELL, np.sqrt(np.prod(high - low) / MOST_CELLS))
        self._shape = ((high - low) / self._cell).astype(int) + 1
        empty = np.ones(self._shape, bool)
        empty.flat[self._cells(self._samples[along <= self.length])] = False
        near = np.flatnonzero(distance_transform_edt(empty) * self._cell < reach)
        column, row = np.divmod(near, self._shape[1])
        middles = self._corner + (column + 0.5 + 1j * (row + 0.5)) * self._cell
        self._segment, self._road = np.zeros(empty.size, np.int32), np.zeros(empty.size, bool)
        self._segment[near] = track.project(middles.real, middles.imag).segment
        self._road[near] = on_road(track, middles)

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Metres along the lap, and to the left of the centre line."""
        segment = self._segment[self._cells(points)]
        seen = (points - self._starts[segment]) * self._backwards[segment]
        return self.track.distances[segment] + seen.real.clip(0, self._lengths[segment]), seen.imag

    def ahead(self, distance: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Metres by which one distance is ahead of another, the short way round the lap."""
        return (distance - other + self.length / 2) % self.length - self.length / 2

    def on_road(self, points: np.ndarray) -> np.ndarray:
        return self._road[self._cells(points)]

    def center(self, distance: np.ndarray) -> np.ndarray:
        """The centre line's point at a distance of up to SIGHT past the end of the lap."""
        return self._samples[(distance / SPACING + 0.5).astype(int)]

    def _cells(self, points: np.ndarray) -> np.ndarray:
        place = (points - self._corner) / self._cell
        indices = place.real.astype(int), place.imag.astype(int)
        return np.ravel_multi_index(indices, self._shape, mode="clip")


@lru_cache(2)
def raster_of(track: Track) -> Raster:
    """Kept, since candidates and seeds are previewed one after another on one track."""
    return Raster(track)
