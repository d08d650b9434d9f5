"""Rebuild a track from logged steps, when no file of it can be had."""

import numpy as np
import pandas as pd

from analysis_helpers.track.car import pose, wheels
from analysis_helpers.track.geometry import MAX_METRES, Track
from analysis_helpers.track.polyline import Polyline
from analysis_helpers.track.rebuild.center_line import fit_line
from analysis_helpers.track.rebuild.directions import commoner_direction
from analysis_helpers.track.rebuild.distances import LoggedSteps, fit_distances

MIN_STEPS = 200  # About a lap of a short track.
MIN_METRES = 3  # Less shows no shape.
MIN_WAYPOINT_CHANGES = 10  # Fewer cannot tell which way the numbers run.
MAX_WAYPOINTS = 2000  # Bounds the time. Published tracks have hundreds.
# Waypoints in one step. A lone jump beyond the first is a garbled line, and if the usual one is
# beyond the second, these are not waypoint numbers at all.
GARBLED_JUMP, IMPOSSIBLE_PACE = 20, 10
SHORTEST_SEGMENT = 0.05  # Metres. A shorter one has no direction to speak of.
UNFOLDINGS = 3  # Mending a fold in a border can make a smaller one beside it.

MIN_FLIPS = 3  # Times that a wheel must cross a border for the width to count as measured.
WHEEL_LAGS = (0, 0.25, 0.5, 0.75, 1)  # Steps. Until 2020 wheels could be read after the position.
# Metres. The narrow tracks were retired in 2020.
USUAL_WIDTHS, NARROW_WIDTH = (0.76, 1.07), 0.61
# A guessed width must hold this share of the steps on the track, give or take these metres.
HELD, WIDTH_ERROR = 0.98, 0.05


def rebuild(steps: pd.DataFrame, length: float, name: str, *, before_2021: bool) -> Track | None:
    """The track under some episodes of `run.steps`, or None if the steps are too few.

    `length` is the logged one. If the episodes go both ways, the commoner direction is used.
    """
    logged = _trusted(steps, length)
    if logged is None:
        return None
    line = fit_line(fit_distances(logged))
    known = np.pad(line.known, 1)
    known = known[1:-1] & (known[:-2] | known[2:])  # One waypoint alone is no road.
    points = np.where(known, line.points, complex(np.nan, np.nan))
    if not np.nansum(np.abs(np.diff(points))) >= MIN_METRES:
        return None
    if not line.lap.whole:
        # The rest of the lap, at the same spacing.
        spacing = line.lap.to_waypoint[-1] / (len(points) - 1)
        rest = np.clip(round((length - line.lap.to_waypoint[-1]) / spacing), 0, MAX_WAYPOINTS)
        points = np.r_[points, np.full(rest, complex(np.nan, np.nan))]
    center = _pairs(points)
    measured = (logged.follows & np.diff(logged.on_track)).sum() >= MIN_FLIPS
    needed = _room_needed(Polyline(center), logged)
    on_known_road = known[logged.waypoint]
    if measured:
        width = _measured_width(needed, logged, on_known_road)
    else:
        usual = (NARROW_WIDTH, *USUAL_WIDTHS) if before_2021 else USUAL_WIDTHS
        least = float(np.quantile(np.r_[0, needed[logged.on_track & on_known_road]], HELD))
        width = next((width for width in usual if width >= least - WIDTH_ERROR), least)
    left = _left(points, line.closed) * width / 2
    inward = -left if Track(name, center, center, center).clockwise else left
    inner, outer = (_pairs(_unfolded(points + side * inward, points)) for side in (1, -1))
    return Track(
        name, center, inner, outer, rebuilt=True, logged_length=length, width_guessed=not measured
    )


def _pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def _trusted(steps: pd.DataFrame, length: float) -> LoggedSteps | None:
    """The steps whose position and progress can be trusted, in one direction."""
    waypoint = steps["waypoint"].astype(int)
    steps = steps[
        (steps["step"] > 1)
        & ~steps["status"].isin(["prepare", "pause", "park"])
        & (steps["progress"].abs() < 100)  # Capped from there on.
        & (steps["x"].diff() != 0)  # A position that has not been refreshed since a reset.
        & waypoint.between(0, MAX_WAYPOINTS)
        & ~((waypoint.diff() > GARBLED_JUMP) & (waypoint.diff(-1) > GARBLED_JUMP))
        & (steps[["x", "y", "heading"]].abs() < MAX_METRES).all(axis=1)
    ]
    if len(steps) < MIN_STEPS or not MIN_METRES <= length <= MAX_METRES:
        return None
    steps = steps[commoner_direction(steps, length)]
    logged = LoggedSteps(
        pd.factorize(steps["episode"])[0],
        *pose(steps["x"], steps["y"], steps["heading"]),
        steps["progress"].to_numpy(float) * length / 100,
        steps["waypoint"].to_numpy(int),
        steps["on_track"].to_numpy(bool),
        length,
    )
    advance = (
        np.sign(np.diff(logged.waypoint)) * np.sign(np.diff(logged.travelled)) * logged.follows
    )
    if logged.follows.sum() < MIN_STEPS or np.abs(advance).sum() < MIN_WAYPOINT_CHANGES:
        return None
    if np.median(np.abs(np.diff(logged.waypoint))) > IMPOSSIBLE_PACE:
        return None
    if advance.sum() < 0:  # Until 2020, a reversed track kept its numbers.
        logged.waypoint = logged.waypoint.max() - logged.waypoint
    return logged


def _room_needed(line: Polyline, logged: LoggedSteps) -> np.ndarray:
    """For each step: the narrowest track that has all four wheels on it."""
    wheel_points = wheels(logged.point, logged.facing).ravel()
    offsets = line.project(wheel_points.real, wheel_points.imag).offset
    return 2 * np.abs(offsets).reshape(4, -1).max(axis=0)


def _measured_width(needed: np.ndarray, logged: LoggedSteps, on_known_road: np.ndarray) -> float:
    """The width that best separates the steps on the track from those with a wheel off it.

    A decision stump: the threshold with the fewest errors, at whichever lag has the fewest.
    """
    drift = np.r_[0, np.diff(needed) * logged.follows][on_known_road]
    votes = np.where(logged.on_track, 1, -1)[on_known_road]

    def best_threshold(lag: float) -> tuple[int, float]:
        room = needed[on_known_road] + lag * drift
        order = room.argsort()
        score = votes[order].cumsum()
        either_side = order[score.argmax() : score.argmax() + 2]
        return score.max(), float(room[either_side].mean())

    _, width = max(map(best_threshold, WHEEL_LAGS), key=lambda found: found[0])
    return width


def _unfolded(border: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Inside a tight bend the border would run backwards. It comes to a point instead."""
    folded = np.full(len(points) - 1, False)
    for _ in range(UNFOLDINGS):
        folded |= (np.diff(border) * np.diff(points).conj()).real < 0
        group = np.r_[0, (~folded).cumsum()]
        total = np.bincount(group, border.real) + 1j * np.bincount(group, border.imag)
        border = (total * (1 / np.bincount(group)))[group]
    return border


def _left(points: np.ndarray, closed: bool) -> np.ndarray:
    """The unit normal at each waypoint."""
    ahead = np.nan_to_num(np.diff(points))
    ahead = ahead / np.maximum(np.abs(ahead), SHORTEST_SEGMENT)
    before, after = (ahead[-1], ahead[0]) if closed else (0, 0)
    return 1j * np.exp(1j * np.angle(np.r_[before, ahead] + np.r_[ahead, after]))
