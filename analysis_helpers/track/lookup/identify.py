"""Choose the track file that some episodes were driven on."""

from functools import cached_property
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.track.geometry import Track, read_track
from analysis_helpers.track.lookup.catalog import TrackLibrary, has_length, index
from analysis_helpers.track.lookup.fit import MIN_EPISODE_STEPS, Fit, Sample, fit

# Shares of steps that may disagree. In real logs the right file misses at most 0.2% of
# waypoints, and the most similar wrong one over 20%.
TOLERANCE = 0.04
REBUILT_TOLERANCE = 0.3  # A rebuilt track's waypoints are only estimates.
BORDER_TOLERANCE = 0.1  # Of steps logged on the track that lie off the user's own file.
# Of steps logged off the track that lie on it. They are few, and most are barely off.
OFF_TRACK_TOLERANCE = 0.5
MIN_WAYPOINTS = 4  # Seen in the logs, before a track is recognised without its name.
LAST_WAYPOINT = 0.99  # The quantile that counts as the highest number, as a line may be garbled.
EPISODES_PER_WORKER = 12  # At least, in a sample, since each worker is judged on its own.


class Evidence:
    """Episodes that may share a track, and seeded samples of their steps."""

    def __init__(self, steps: pd.DataFrame, episodes: pd.DataFrame, world: str | None) -> None:
        self.steps, self.episodes, self.world = steps, episodes, world
        self.length = float(episodes["track_length"].iloc[episodes["steps"].argmax()])

    @cached_property
    def small(self) -> Sample:
        """Enough to confirm a track."""
        return self._sample(episodes=60, steps=400)

    @cached_property
    def large(self) -> Sample:
        """Enough to tell similar tracks apart."""
        return self._sample(episodes=300, steps=4000)

    def _sample(self, episodes: int, steps: int) -> Sample:
        usable = np.flatnonzero(self.episodes["steps"].to_numpy() >= MIN_EPISODE_STEPS)
        shuffled = np.random.default_rng(0).permutation(usable)
        worker = self.episodes["worker"].to_numpy()[shuffled]
        workers = np.unique(worker)
        each = max(episodes // len(workers), EPISODES_PER_WORKER)
        rows = np.concatenate([shuffled[worker == w][:each] for w in workers])
        return Sample(self.steps, self.episodes.iloc[rows], steps)


def given_tracks(given: Any, libraries: list[TrackLibrary]) -> list[Track]:
    """The tracks that `track=` can mean: a Track, a file or a world name."""
    if isinstance(given, Track):
        return [given]
    if not isinstance(given, str | PathLike):
        raise PitwallError(f"track= takes a world name or a .npy file, not {type(given).__name__}.")
    text = str(given).strip()
    try:
        is_file = Path(text).expanduser().is_file()
    except (OSError, RuntimeError):  # A name too long for a path, or an unknown ~user.
        is_file = False
    if is_file:
        return [read_track(text)]
    name = text.removesuffix(".npy")
    if tracks := [track for library in libraries for track in library.named(name)]:
        return tracks

    from difflib import get_close_matches

    known = {*index(), *(known for library in libraries for known in library.files)}
    close = [] if name in known else get_close_matches(name, known)
    hints = [problem.reason for library in libraries for problem in library.problems]
    hints += [f"Did you mean {' or '.join(close)}?"] if close else []
    raise PitwallError(
        " ".join([f"No track {text!r}: there is no such file or track within reach.", *hints])
    )


def accept_given(tracks: list[Track], evidence: Evidence) -> Fit | None:
    """The user's own choice needs only to lie under the car, however it is numbered."""
    for option in sorted(
        (fit(track, evidence.small) for track in tracks), key=attrgetter("misses")
    ):
        if option.wrong_borders().outside <= BORDER_TOLERANCE:
            return option
    return None


def identify(evidence: Evidence, libraries: list[TrackLibrary]) -> tuple[Fit | None, list[Problem]]:
    """The first library's file that fits, by name or else by length, and any doubt about it."""
    for library in libraries:
        # The name's other files (`_cw`, `_ccw`) have the same length, and are weighed below.
        track = next(library.named(evidence.world), None) if evidence.world else None
        if track and (has_length(track.length, evidence.length) or track.partial):
            option = fit(track, evidence.small)
            if option.wrong_waypoints <= tolerance(track):
                return option, []
        if options := _recognise(evidence, library):
            best = options[0]
            rivals = [o.track.name for o in options if not _same_shape(o.track, best.track)]
            doubt = (
                f"The logs fit {' and '.join(rivals)} as well as {best.track.name}, which is "
                "shown. Pass track= to choose."
            )
            return best, [Problem("", doubt)] if rivals else []
    return None, []


def tolerance(track: Track) -> float:
    """The share of logged waypoints that a track may miss and still be the right one."""
    return REBUILT_TOLERANCE if track.rebuilt else TOLERANCE


def _recognise(evidence: Evidence, library: TrackLibrary) -> list[Fit]:
    """The files that fit best, if any fits well."""
    if not library.files:
        return []
    sample = evidence.large
    if len(np.unique(sample.waypoint)) < MIN_WAYPOINTS:
        return []
    scored = []
    for track in library.of_length(
        evidence.length, int(np.quantile(sample.waypoint, LAST_WAYPOINT))
    ):
        option = fit(track, sample)
        if option.wrong_waypoints <= tolerance(track):
            # Some tracks share a centre line and differ only in width.
            outside, inside = option.wrong_borders()
            if outside <= TOLERANCE and inside <= OFF_TRACK_TOLERANCE:
                scored.append(((option.misses, outside + inside), option))
    best = min((score for score, _ in scored), default=None)
    options = [option for score, option in scored if score == best]
    world = (evidence.world or "").lower()
    # Of equals, first those that bear the world's name, then those driven in the file's order.
    return sorted(
        options, key=lambda o: (not o.track.name.lower().startswith(world), o.votes.sum() < 0)
    )


def _same_shape(one: Track, other: Track) -> bool:
    return any(np.array_equal(one.inner, other.inner[::way], equal_nan=True) for way in (1, -1))
