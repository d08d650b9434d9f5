"""A track's shape, and its .npy file."""

import io
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import Output, local_path
from analysis_helpers.track.polyline import Polyline, Projection

MAX_WAYPOINTS = 20_000  # Published tracks have hundreds.
MAX_BYTES = MAX_WAYPOINTS * 6 * 8 + 4096  # Six float64 a row, and the header.
MAX_METRES = 2000  # From the origin. Published laps are under 100 m long.
SAME_ROAD = 0.15  # Metres by which two files of one track may differ, in length or in place.
NOSE = 0.14  # Metres from the car's origin to the logged position.
SAME_POINT = 1e-3  # Metres between the ends of a track that is closed.
TANGENT_REACH = 0.05  # Metres each way over which the centre line's direction is taken.
# Enough waypoints for a median: of the width, and of the direction on another track.
WIDTH_SAMPLES, DIRECTION_SAMPLES = 500, 100


@dataclass(frozen=True, eq=False, repr=False)
class Track:
    """Centre line and borders, each N by 2 in metres, in driving order.

    A closed track repeats its first row as its last. In a rebuilt track, the rows of waypoints
    that were never driven are NaN.
    """

    name: str
    center: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    rebuilt: bool = False
    is_reversed: bool = False  # The track's file is driven backwards.
    logged_length: float | None = None  # Tells how long the undriven parts are.
    width_guessed: bool = False  # It is rebuilt from a car that hardly touched a border.

    @cached_property
    def line(self) -> Polyline:
        """The centre line."""
        return Polyline(self.center, self.logged_length)

    @property
    def distances(self) -> np.ndarray:
        """Metres along the lap to each waypoint. Never NaN."""
        return self.line.distances

    @property
    def length(self) -> float:
        """Metres along the centre line."""
        return float(self.distances[-1])

    @cached_property
    def width(self) -> float:
        """Median metres straight across. In some files a row's border points lie askew."""
        center = self.center[~np.isnan(self.center[:, 0])]
        x, y = center[:: len(center) // WIDTH_SAMPLES + 1].T
        inner, outer = (Polyline(border).project(x, y) for border in (self.inner, self.outer))
        return float(np.median(np.hypot(outer.x - inner.x, outer.y - inner.y)))

    @property
    def partial(self) -> bool:
        """Some waypoints are unknown."""
        return bool(np.isnan(self.center).any())

    @property
    def closed(self) -> bool:
        """The lap ends where it starts. One whose ends are unknown is taken to."""
        return not np.hypot(*(self.center[0] - self.center[-1])) > SAME_POINT

    @property
    def clockwise(self) -> bool:
        """The direction of travel, from the sign of the loop's area (the shoelace formula)."""
        x, y = self.center[~np.isnan(self.center[:, 0])].T
        return bool(x @ np.roll(y, -1) < y @ np.roll(x, -1))

    def project(self, x: np.ndarray, y: np.ndarray) -> Projection:
        """Distance along the lap, signed offset (left is positive) and segment of each point."""
        return self.line.project(x, y)

    def direction_on(self, other: "Track") -> int:
        """1 if both are one road driven one way, -1 if opposite ways, and 0 if different roads."""
        if other is self:
            return 1
        if abs(self.length - other.length) > SAME_ROAD:
            return 0
        patchy, full = sorted((self, other), key=lambda t: -np.isnan(t.center).mean())
        points = patchy.center[~np.isnan(patchy.center[:, 0])]
        found = full.project(*points[:: len(points) // DIRECTION_SAMPLES + 1].T)
        near = np.abs(found.offset) < SAME_ROAD
        if near.mean() < 0.5:
            return 0
        moves = np.diff(found.distance[near]) % full.length
        return 1 if np.median(moves) < full.length / 2 else -1

    def point_at(self, distance: np.ndarray | float, offset: float = 0.0) -> np.ndarray:
        """The (x, y) that lies `distance` along the lap and `offset` to the left of the centre."""

        def on_line(along: np.ndarray) -> np.ndarray:
            along = along % self.length if self.closed else along
            return np.stack([np.interp(along, self.distances, c) for c in self.center.T], axis=-1)

        distance = np.asarray(distance, float)
        if not offset:
            return on_line(distance)
        ahead = on_line(distance + TANGENT_REACH) - on_line(distance - TANGENT_REACH)
        left = ahead[..., ::-1] * [-1, 1] / np.linalg.norm(ahead, axis=-1, keepdims=True)
        return on_line(distance) + offset * left

    def take(self, rows: np.ndarray | slice) -> "Track":
        """The track through these waypoints only."""
        return replace(
            self, center=self.center[rows], inner=self.inner[rows], outer=self.outer[rows]
        )

    def reversed(self) -> "Track":
        """The same track, driven the other way."""
        return replace(self.take(slice(None, None, -1)), is_reversed=not self.is_reversed)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a .npy file in the simulator's layout, which `track=` accepts."""
        path = local_path(path)
        np.save(data := io.BytesIO(), np.hstack([self.center, self.inner, self.outer]))
        Output(path.parent, "track").write({path.name: data.getvalue()})
        return path

    def __repr__(self) -> str:
        notes = ", rebuilt" * self.rebuilt + ", reversed" * self.is_reversed
        return f"<Track {self.name!r}: {self.length:.2f} m by {self.width:.2f} m{notes}>"


def read_track(path: str | PathLike[str]) -> Track:
    """Load a track's .npy file. It takes the file's name."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as stream:
            return parse_track(stream.read(MAX_BYTES + 1), path.stem)
    except OSError as error:
        raise PitwallError(f"Cannot read the track file {path}: {error.strerror}.") from error


def parse_track(data: bytes, name: str) -> Track:
    """The track in the bytes of a .npy file. Raises PitwallError if they hold anything else."""
    try:
        table = _table(data)
    except ValueError as error:
        raise PitwallError(f"{name}.npy is not a track file: {error}.") from error
    center, inner, outer = (part.copy() for part in np.hsplit(table, 3))
    return Track(name, center, inner, outer, rebuilt=bool(np.isnan(table).any()))


def _table(data: bytes) -> np.ndarray:
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than a track of {MAX_WAYPOINTS:,} waypoints")
    try:
        table = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # A damaged header fails in NumPy, the tokenizer or the allocator.
        raise ValueError("it is not a whole NumPy array of numbers") from error
    if table.ndim != 2 or table.shape[1] != 6 or table.dtype.kind not in "fiu":
        raise ValueError(
            f"it holds {table.dtype} of shape {table.shape}, and a track has six numbers a row "
            "(x and y of the centre, inner border and outer border)"
        )
    table = table.astype(float)
    table[np.isnan(table).any(axis=1)] = np.nan
    if (np.abs(table) > MAX_METRES).any():
        raise ValueError(f"it has coordinates beyond {MAX_METRES:,} m")
    if not all((np.abs(np.diff(line, axis=0)) > 1e-6).any() for line in np.hsplit(table, 3)):
        raise ValueError("its centre line or a border has no length")
    return table
