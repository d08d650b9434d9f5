"""Rebuild a track from logged steps, when no file of it can be had."""

import numpy as np
import pandas as pd

from analysis_helpers.track.car import pose, wheels
from analysis_helpers.track.geometry import MAX_METRES, Track
from analysis_helpers.track.polyline import Polyline
from analysis_helpers.track.rebuild.center_line import fit_line
from analysis_helpers.track.rebuild.distances import Drive, measure_lap

MIN_STEPS = 200
MIN_METRES = 3
MAX_WAYPOINTS = 2000
STRETCHES = 48
MIN_FLIPS = 3  # Times that a wheel must cross a border for the width to count as measured.
USUAL_WIDTHS = [0.61, 0.76, 1.07]


def rebuild(steps: pd.DataFrame, length: float, name: str) -> tuple[Track, bool] | None:
    """The track under some episodes of `run.steps`, and whether its width could be measured.

    `length` is the logged one. If the episodes go both ways, the commoner direction is used.
    Returns None when the steps are too few.
    """
    drive = _drive(steps, length)
    if drive is None:
        return None
    line = fit_line(measure_lap(drive))
    known = np.pad(line.known, 1)
    known = known[1:-1] & (known[:-2] | known[2:])  # One waypoint alone is no road.
    points = np.where(known, line.points, complex(np.nan, np.nan))
    if not np.nansum(np.abs(np.diff(points))) >= MIN_METRES:
        return None
    if not line.lap.whole:
        # The rest of the lap, at the same spacing.
        spacing = line.lap.marks[-1] / (len(points) - 1)
        rest = np.clip(round((length - line.lap.marks[-1]) / spacing), 0, MAX_WAYPOINTS)
        points = np.r_[points, np.full(rest, complex(np.nan, np.nan))]
    center = _pairs(points)
    measured = (drive.follows & np.diff(drive.on_track)).sum() >= MIN_FLIPS
    needed = _room_needed(Polyline(center), drive)
    sound = known[drive.waypoint]
    if measured:
        width = _measured_width(needed, drive, sound)
    else:
        # The narrowest tracks were retired at about the time that the clock left Unix time.
        usual = USUAL_WIDTHS if steps["time"].max() > 1e9 else USUAL_WIDTHS[1:]
        least = float(np.quantile(np.r_[0, needed[drive.on_track & sound]], 0.98))
        width = next((width for width in usual if width >= least - 0.05), least)
    left = _left(points, line.closed) * width / 2
    inward = -left if Track(name, center, center, center).clockwise else left
    inner, outer = (_pairs(_unfolded(points + side * inward, points)) for side in (1, -1))
    return Track(name, center, inner, outer, rebuilt=True, logged_length=length), bool(measured)


def _pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def _drive(steps: pd.DataFrame, length: float) -> Drive | None:
    """The steps whose position and progress can be trusted, in one direction."""
    waypoint = steps["waypoint"].astype(int)
    steps = steps[
        (steps["step"] > 1)
        & ~steps["status"].isin(["prepare", "pause", "park"])
        & (steps["progress"].abs() < 100)  # Capped from there on.
        & (steps["x"].diff() != 0)  # A position that has not been refreshed since a reset.
        & waypoint.between(0, MAX_WAYPOINTS)
        & ~((waypoint.diff() > 20) & (waypoint.diff(-1) > 20))  # A garbled line.
        & (steps[["x", "y", "heading"]].abs() < MAX_METRES).all(axis=1)
    ]
    if len(steps) < MIN_STEPS or not MIN_METRES <= length <= MAX_METRES:
        return None
    steps = steps[_one_way(steps, length)]
    drive = Drive(
        pd.factorize(steps["episode"])[0],
        *pose(steps["x"], steps["y"], steps["heading"]),
        steps["progress"].to_numpy(float) * length / 100,
        steps["waypoint"].to_numpy(int),
        steps["on_track"].to_numpy(bool),
        length,
    )
    advance = np.sign(np.diff(drive.waypoint)) * np.sign(np.diff(drive.travelled)) * drive.follows
    if drive.follows.sum() < MIN_STEPS or np.abs(advance).sum() < 10:
        return None
    if np.median(np.abs(np.diff(drive.waypoint))) > 10:  # These are not waypoint numbers.
        return None
    if advance.sum() < 0:  # Until 2020, a reversed track kept its numbers.
        drive.waypoint = drive.waypoint.max() - drive.waypoint
    return drive


def _one_way(steps: pd.DataFrame, length: float) -> np.ndarray:
    """Mask of the steps of the episodes that go round in the commoner direction."""
    episode, numbers = pd.factorize(steps["episode"])
    point, facing = pose(steps["x"], steps["y"], steps["heading"])
    # Two episodes agree where the same waypoints find them in the same place, facing one way.
    stretch = steps["waypoint"].to_numpy(int) * STRETCHES // (int(steps["waypoint"].max()) + 1)
    sums = np.zeros((3, STRETCHES, len(numbers)), complex)
    for total, values in zip(sums, (1, point, facing), strict=True):
        np.add.at(total, (stretch, episode), values * steps["on_track"].to_numpy(bool))
    agreement = np.zeros((len(numbers), len(numbers)))
    for count, places, facings in sums.swapaxes(0, 1):
        there = np.flatnonzero(count)
        place, way = places[there] / count[there], facings[there] / count[there]
        near = np.abs(place[:, None] - place) < 1.5 + length / STRETCHES
        alike = near & ((way[:, None] * way.conj()).real > -0.3)
        agreement[np.ix_(there, there)] += np.where(alike, 1, -1)
    np.fill_diagonal(agreement, 0)
    if -agreement[agreement < 0].sum() <= 0.1 * agreement[agreement > 0].sum():
        return np.ones(len(steps), bool)
    # Starting from the longest, each episode takes the side of those that it overlaps.
    side, votes = np.zeros(len(numbers)), np.zeros(len(numbers))
    parity = np.where(numbers % 2, 1, -1)
    votes[np.bincount(episode).argmax()] = 1
    for _ in numbers:
        next_ = np.where(side == 0, np.abs(votes), -1).argmax()
        side[next_] = np.sign(votes[next_]) if abs(votes[next_]) >= 1 else 0
        if not side[next_]:  # It overlaps none. Directions alternate if any have so far.
            alternating = (side < 0).sum() > 0.25 * (side != 0).sum()
            side[next_] = parity[next_] * (np.sign(side @ parity) or 1) if alternating else 1
        votes += side[next_] * agreement[next_]
    return side[episode] == (np.sign(side[episode].sum()) or 1)


def _room_needed(line: Polyline, drive: Drive) -> np.ndarray:
    """For each step: the narrowest track that has all four wheels on it."""
    four = wheels(drive.point, drive.facing).ravel()
    return 2 * np.abs(line.project(four.real, four.imag).offset).reshape(4, -1).max(axis=0)


def _measured_width(needed: np.ndarray, drive: Drive, sound: np.ndarray) -> float:
    """The width that best separates the steps on the track from those with a wheel off it."""
    drift = np.r_[0, np.diff(needed) * drive.follows][sound]
    votes = np.where(drive.on_track, 1, -1)[sound]
    options = []
    # Until 2020 the wheels could be read up to a step later than the position.
    for lag in 0, 0.25, 0.5, 0.75, 1:
        room = needed[sound] + lag * drift
        order = room.argsort()
        score = votes[order].cumsum()
        options.append((score.max(), -lag, room[order[score.argmax() :][:2]].mean()))
    return float(max(options)[2])


def _unfolded(border: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Inside a tight bend the border would run backwards. It comes to a point instead."""
    folded = np.full(len(points) - 1, False)
    for _ in range(3):
        folded |= (np.diff(border) * np.diff(points).conj()).real < 0
        group = np.r_[0, (~folded).cumsum()]
        total = np.bincount(group, border.real) + 1j * np.bincount(group, border.imag)
        border = (total * (1 / np.bincount(group)))[group]
    return border


def _left(points: np.ndarray, closed: bool) -> np.ndarray:
    """The unit normal at each waypoint."""
    ahead = np.nan_to_num(np.diff(points))
    # Very short segments have no direction to speak of.
    ahead = ahead / np.maximum(np.abs(ahead), 0.05)
    before, after = (ahead[-1], ahead[0]) if closed else (0, 0)
    return 1j * np.exp(1j * np.angle(np.r_[before, ahead] + np.r_[ahead, after]))
