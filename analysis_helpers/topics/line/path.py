"""The fastest line round a track for a car with given limits.

The solver moves points only along their normals, so it runs in rounds from coarse to fine. Each
round draws a new spline through the last one's line, and finds how far its points may move.
"""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.topics.line.solver import fastest_offsets
from analysis_helpers.topics.line.speed_profile import Limits, as_complex, chords, curvature
from analysis_helpers.track.boxes import BOX, BUFFER, CAR, NO_BOXES
from analysis_helpers.track.car import pose
from analysis_helpers.track.geometry import Track

SPACING = 0.1  # Metres between the line's points.
ROUNDS = (0.25, 0.15, SPACING)  # Each starts from the last one's line, at this spacing.
REACH = 0.6  # Metres that a point may move in one round: from the centre to a wide track's edge.
# Normals meet at the centre of a bend, and points that passed it would change order.
TO_BEND_CENTRE = 0.7  # The share of the way there that a point may move.
LEAST_ROOM = 1e-3  # Metres each way. An interior-point method needs some, even where none is left.
BORDER_SPACING = 0.03  # Metres. Points this close stand for a border to about a millimetre.
CENTER_BLUR = 3  # Samples, so 0.15 m: about the spacing of waypoints, whose kinks it removes.
BOX_CLEARANCE = (BOX[1] + CAR[1]) / 2 + BUFFER  # Metres from a box's middle at which a car hits it.
BOX_REACH = BOX[0] / 2 + CAR[0]  # Metres before and after its middle for which that holds.
BOX_MARGINS = 2  # A crash comes at a touch, where an exit takes all four wheels.
FEWEST_POINTS = 12  # So that even a tiny loop is round.


def solve_line(
    track: Track, limits: Limits, margin: float, boxes: pd.DataFrame = NO_BOXES
) -> np.ndarray:
    """A loop of points (N by 2, the first not repeated) at least `margin` metres from the borders.

    It starts beside the start line and runs in the track's direction. It keeps twice as far from
    touching the `boxes`, where the road has room.
    """
    if track.partial:
        raise NoDataError(
            "Part of this rebuilt track was never driven, so it has no racing line. "
            "Pass track= with the track's .npy file."
        )
    if not track.closed:
        raise NoDataError(f"{track.name} is not a closed loop, so it has no racing line.")
    if not margin >= 0:
        raise PitwallError(f"The margin must be 0 or more metres, not {margin}.")
    borders = KDTree(np.vstack([_border_points(track.inner), _border_points(track.outer)]))
    spines = KDTree(_spines(boxes))
    line = smooth_center(track)
    for spacing in ROUNDS:
        line = _respaced(line, spacing)
        sag = spacing**2  # Metres by which a chord or the next spline may stray from the points.
        normals, low, high = _room(line, borders, margin + sag)
        if len(boxes):
            _, right, left = _room(line, spines, BOX_CLEARANCE + BOX_MARGINS * margin)
            low, high = right.clip(low, high - LEAST_ROOM), left.clip(low + LEAST_ROOM, high)
        line = line + fastest_offsets(line, normals, low, high, limits)[:, None] * normals
    if borders.query(line)[0].min() < margin:
        raise PitwallError(
            f"A margin of {margin:g} m leaves no room on {track.name}. Choose a smaller one."
        )
    start = np.linalg.norm(line - track.center[0], axis=1).argmin()
    return np.roll(line, -start, axis=0)


def smooth_center(track: Track) -> np.ndarray:
    """The centre line as a loop, with the corners of its polygon rounded off."""
    return gaussian_filter1d(resampled(track.center, SPACING / 2), CENTER_BLUR, axis=0, mode="wrap")


def resampled(ring: np.ndarray, spacing: float) -> np.ndarray:
    """Evenly spaced points on a closed polygon whose last point repeats its first."""
    along = np.r_[0, np.cumsum(chords(ring)[:-1])]
    wanted = np.linspace(0, along[-1], round(along[-1] / spacing), endpoint=False)
    return np.column_stack([np.interp(wanted, along, axis) for axis in ring.T])


def _border_points(border: np.ndarray) -> np.ndarray:
    return np.vstack([border, resampled(np.vstack([border, border[:1]]), BORDER_SPACING)])


def _spines(boxes: pd.DataFrame) -> np.ndarray:
    """Points along the middle of each box, for as far as the car is beside it."""
    middles, ahead = pose(boxes["x"], boxes["y"], boxes["heading"])
    points = (middles + np.arange(-BOX_REACH, BOX_REACH, BORDER_SPACING)[:, None] * ahead).ravel()
    return np.column_stack([points.real, points.imag])


def _respaced(line: np.ndarray, spacing: float) -> np.ndarray:
    along = np.r_[0, np.cumsum(chords(line))]
    spline = CubicSpline(along, np.vstack([line, line[:1]]), bc_type="periodic")
    count = max(round(along[-1] / spacing), FEWEST_POINTS)
    return spline(np.linspace(0, along[-1], count, endpoint=False))


def _room(
    line: np.ndarray, borders: KDTree, margin: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's left normal, and the least and most that it may move along it."""
    ahead = as_complex(np.roll(line, -1, axis=0) - np.roll(line, 1, axis=0))
    ahead /= np.abs(ahead)
    half_chord = chords(line).max() / 2
    # A row for each pair of a point of the line and a border point near it.
    pairs = KDTree(line).sparse_distance_matrix(
        borders, REACH + margin + half_chord, output_type="ndarray"
    )
    point = pairs["i"]
    relative = as_complex(borders.data[pairs["j"]] - line[point]) / ahead[point]
    forwards, leftwards = relative.real, relative.imag
    # A point answers for half a chord each way, so that the chords keep the margin too.
    beyond_chord = np.maximum(np.abs(forwards) - half_chord, 0)
    clearance = np.abs(leftwards) - np.sqrt(np.maximum(margin**2 - beyond_chord**2, 0))

    def room(side: int) -> np.ndarray:
        """Metres to the left for 1, and to the right for -1."""
        most = TO_BEND_CENTRE / np.maximum(side * curvature(line), TO_BEND_CENTRE / REACH)
        in_the_way = (beyond_chord <= margin) & (side * leftwards > 0)
        np.minimum.at(most, point[in_the_way], clearance[in_the_way])
        return most

    low, high = -room(-1), room(1)
    middle = (low + high) / 2
    normals = np.column_stack([-ahead.imag, ahead.real])
    return normals, np.minimum(low, middle - LEAST_ROOM), np.maximum(high, middle + LEAST_ROOM)
