"""A racing line that is written into a reward function fits one track. Is it this one?"""

import ast
from collections.abc import Iterator

import numpy as np

from analysis_helpers.topics.reward.teaching import Check
from analysis_helpers.track.geometry import Track

NAME = "fits the track"
# A table is a lap if it has this many rows, this many metres, and no long jump, even to close it.
FEWEST_POINTS, SHORTEST_LAP, LONGEST_JUMP = 20, 8.0, 0.15  # The last as a share of the lap.
THINNEST = 0.002  # The least area that a lap encloses, over its length squared. A zigzag has less.
BEYOND_BORDER = 0.2  # Metres. A line may cut a corner with two wheels off.
FITS = 0.95  # The share of its points that must be on the track.


def track_check(source: str, track: Track) -> Check | None:
    """Whether a lap of (x, y) points in the text lies on the track. None if the text has none.

    A function may hold the lines of several tracks, so the one that fits best counts.
    """
    fits = []
    for number, points in _laps(source):
        place = track.project(*points.T)
        on_track = np.abs(place.offset) < track.width / 2 + BEYOND_BORDER
        forwards = np.median(np.diff(place.distance) % track.length) < track.length / 2
        fits.append((on_track.mean(), forwards, number))
    if not fits:
        return None
    share, forwards, number = max(fits)
    detail = f"{share:.0%} of the points listed from line {number} lie on {track.name}."
    if share < FITS:
        return Check(NAME, "fail", f"{detail} They were made for another track.")
    if not forwards:
        return Check(NAME, "unclear", f"{detail} They run the other way round than this run drove.")
    return Check(NAME, "pass", detail)


def _laps(source: str) -> Iterator[tuple[int, np.ndarray]]:
    """Each literal table whose first two columns go round a loop, with its first line."""
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.List | ast.Tuple) or len(node.elts) < FEWEST_POINTS:
            continue
        try:
            points = np.array(ast.literal_eval(node), float)[:, [0, 1]]
        except (ValueError, TypeError, IndexError):  # It is no table of numbers.
            continue
        if points.ndim == 2 and np.isfinite(points).all() and _is_lap(points):
            yield node.lineno, points


def _is_lap(points: np.ndarray) -> bool:
    (x, y), (next_x, next_y) = points.T, np.roll(points, -1, axis=0).T
    jumps = np.hypot(next_x - x, next_y - y)
    area = abs(x @ next_y - y @ next_x) / 2  # The shoelace formula.
    return bool(
        jumps.sum() > SHORTEST_LAP
        and jumps.max() < LONGEST_JUMP * jumps.sum()
        and area > THINNEST * jumps.sum() ** 2
    )
