"""Test a track against logged steps: their waypoints, their direction and the borders."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.track.car import pose, wheels
from analysis_helpers.track.geometry import Track
from analysis_helpers.track.polyline import Polyline

SLACK = 0.1  # Metres by which a wheel must be on the wrong side of a border to count.
MIN_EPISODE_STEPS = 3  # The first step can be stale, and a move takes two more.
FEWEST_SAMPLED = 3  # Steps of an episode, so that one odd move cannot decide its direction.
LONGEST_MOVE = 1  # Metres in a step. More is a reset, or the jump in distance at the start line.
# A partly rebuilt track is judged on its known parts alone, but only if it is plausibly this one:
MOSTLY_KNOWN = 0.7  # The share of steps that must lie in those parts.
MOSTLY_WRONG = 0.5  # The share of wrong waypoints from which the logged ones cannot place a step.


class Sample:
    """About `size` steps, evenly spaced in each episode, each paired with the step after it."""

    def __init__(self, steps: pd.DataFrame, episodes: pd.DataFrame, size: int) -> None:
        first = episodes["first_row"].to_numpy() + 1
        usable = episodes["steps"].to_numpy() - (MIN_EPISODE_STEPS - 1)
        count = np.clip(usable, 0, max(size // len(episodes), FEWEST_SAMPLED))
        self.episodes = len(episodes)
        self.episode = episode = np.repeat(np.arange(len(episodes)), count)
        rank = np.arange(len(episode)) - (count.cumsum() - count)[episode]  # Within its episode.
        rows = first[episode] + ((rank + 0.5) * usable[episode] / count[episode]).astype(int)

        def column(name: str, ahead: int = 0) -> np.ndarray:
            return steps[name].to_numpy()[rows + ahead]

        self.worker = pd.factorize(column("worker"))[0]
        self.point, self.facing = pose(column("x"), column("y"), column("heading"))
        self.next_x, self.next_y = column("x", 1), column("y", 1)
        self.advance = column("progress", 1) - column("progress")
        self.waypoint, self.on_track = column("waypoint"), column("on_track")

    def worst_worker(self, wrong: np.ndarray, among: np.ndarray | None = None) -> float:
        """The share of wrong steps, for the worker that has most."""
        total = np.bincount(self.worker, among)
        misses = np.bincount(self.worker, wrong if among is None else wrong & among)
        forgiven = np.where(total > FEWEST_SAMPLED, 1, 0)  # One miss may be a garbled line.
        return float(((misses - forgiven).clip(0) / total.clip(1)).max(initial=0))


class Numbering(NamedTuple):
    """One of the ways in which simulators have numbered a file's waypoints."""

    drops_repeats: bool  # Community simulators from v6.0.2.
    renumbers_reversed: bool  # Since 2020.


# The commonest first, since it wins a tie.
NUMBERINGS = [Numbering(drops, renumbers) for drops in (False, True) for renumbers in (True, False)]


class WrongBorders(NamedTuple):
    """Shares of steps, for the worst worker."""

    outside: float  # Of those logged on the track, that lie off it.
    inside: float  # Of those logged off the track, that lie on it.


@dataclass
class Fit:
    """How well one track file explains a sample."""

    track: Track
    sample: Sample
    numbering: Numbering
    misses: int  # Steps whose logged waypoint is another.
    wrong_waypoints: float  # Their share, for the worst worker.
    votes: np.ndarray  # Per episode: positive if it runs in the file's order, negative if against.

    def as_driven(self, backwards: bool) -> Track:
        """The track with its waypoints numbered as in the logs, and in driving order."""
        track = self.track
        if self.numbering.drops_repeats:
            track = track.take(np.r_[True, ~_repeats(track)])
        return track.reversed() if backwards else track

    def wrong_borders(self) -> WrongBorders:
        """How often the logged `on_track` disagrees with where the wheels lie on this track."""
        sample, track = self.sample, self.track
        wheel_points = wheels(sample.point, sample.facing).ravel()
        found = track.project(wheel_points.real, wheel_points.imag)
        beyond = np.full(len(wheel_points), -np.inf)
        for border in track.inner, track.outer:
            # Files are not always symmetrical, so each border is measured for itself.
            edge = Polyline(border).project(found.x, found.y)
            towards = (edge.x - found.x) * (wheel_points.real - found.x)
            towards += (edge.y - found.y) * (wheel_points.imag - found.y)
            beyond = np.fmax(beyond, np.sign(towards) * np.abs(found.offset) - np.abs(edge.offset))
        beyond = beyond.reshape(4, -1).max(axis=0)
        judged = np.full(len(beyond), True)
        if track.partial:
            known = np.isfinite(track.center[:, 0]).take(sample.waypoint, mode="clip")
            judged = known if known.any() and self.wrong_waypoints < MOSTLY_WRONG else judged
        return WrongBorders(
            sample.worst_worker(beyond > SLACK, sample.on_track & judged),
            sample.worst_worker(beyond < -SLACK, ~sample.on_track & judged),
        )


def direction_votes(track: Track, sample: Sample) -> np.ndarray:
    """Per episode: positive if progress grows along the track's rows, negative if against them."""
    here = track.project(sample.point.real, sample.point.imag).distance
    return _votes(track, sample, here)


def follows(track: Track, sample: Sample) -> np.ndarray:
    """Mask of the episodes that drive this track in its own order and numbering."""
    found = track.project(sample.point.real, sample.point.imag)
    alike = (np.abs(found.waypoint - sample.waypoint) <= 1) & (np.abs(found.offset) < track.width)
    mostly = np.bincount(sample.episode, alike - 0.5, sample.episodes) > 0
    return mostly & (_votes(track, sample, found.distance) >= 0)


def _votes(track: Track, sample: Sample, here: np.ndarray) -> np.ndarray:
    moved = track.project(sample.next_x, sample.next_y).distance - here
    advance = sample.advance * track.length / 100
    drove = (np.abs(moved) < LONGEST_MOVE) & (np.abs(advance) < LONGEST_MOVE)
    agreement = np.where(drove, np.sign(moved) * advance, 0)
    return np.bincount(sample.episode, agreement, sample.episodes)


def _repeats(track: Track) -> np.ndarray:
    return (track.center[1:] == track.center[:-1]).all(axis=1)


def fit(track: Track, sample: Sample) -> Fit:
    """Recompute the sample's waypoints on this track, in the numbering that suits them best."""
    found = track.project(sample.point.real, sample.point.imag)
    votes = _votes(track, sample, found.distance)
    backwards = votes[sample.episode] < 0
    # A car that never moved may face either way, and a rebuilt track cannot place its gaps.
    judged = votes[sample.episode] != 0 if votes.any() else np.full(len(backwards), True)
    if track.partial:
        gap = np.isnan(track.center[:, 0])
        logged = np.where(backwards, len(gap) - 1 - sample.waypoint, sample.waypoint)
        judged &= ~gap.take(logged, mode="clip")
        judged |= judged.mean() < MOSTLY_KNOWN
    fits = []
    for numbering in NUMBERINGS:
        dropped = _repeats(track) & numbering.drops_repeats
        numbers = np.r_[0, (~dropped).cumsum()]
        last, expected = numbers[-1], numbers[found.waypoint]
        expected = np.where(backwards & numbering.renumbers_reversed, last - expected, expected)
        error = np.abs(expected - sample.waypoint)
        wrong = (error != 0) & ~(track.closed & (error == last))  # A loop's ends are one point.
        misses, share = int((wrong & judged).sum()), sample.worst_worker(wrong, judged)
        fits.append(Fit(track, sample, numbering, misses, share, votes))
    return min(fits, key=lambda option: option.misses)
