"""Find or rebuild the track of each of a run's episodes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.run.driven_track import DrivenTracks
from analysis_helpers.run.settings import Settings
from analysis_helpers.run.steps import is_unix_time
from analysis_helpers.track.geometry import Track
from analysis_helpers.track.lookup.catalog import TrackLibrary, default_library, has_length
from analysis_helpers.track.lookup.fit import (
    MIN_EPISODE_STEPS,
    Fit,
    Sample,
    direction_votes,
    fit,
    follows,
)
from analysis_helpers.track.lookup.identify import (
    Evidence,
    accept_given,
    given_tracks,
    identify,
    tolerance,
)

# A rebuild from this many is right to a millimetre or two, and takes under a second.
REBUILD_EPISODES = 300
REBUILD_STEPS = 20_000
FURTHEST_EPISODES = 5  # Always among them, as they cover the most of the lap.
MAX_GROUPS = 32  # More lengths than this are damaged values, not tracks.
SPARE_REBUILDS = 2  # Failed attempts before giving up, which bounds the wait on damaged logs.
REBUILT = "the track is rebuilt from them"  # As `run.problems` puts it.


def find_tracks(
    steps: pd.DataFrame,
    episodes: pd.DataFrame,
    settings: Settings,
    given: Any,
    beside: Mapping[str, Callable[[], bytes]],
) -> DrivenTracks:
    """Find the track of every episode. `beside` maps world names to the source's .npy files.

    Raises PitwallError if `given`, the caller's `track=`, is missing or fits none of the run.
    """
    search = _Search(steps, episodes, settings, beside)
    groups = search.groups()
    if given is not None:
        groups = search.use_given(given, groups)
    for rows in groups:
        if len(left := search.by_worker(rows, search.use_file)):
            search.by_worker(left, search.use_rebuilt)
    return search.result()


class _Search:
    """Gives tracks to groups of episodes, which are arrays of rows of `episodes`."""

    def __init__(
        self,
        steps: pd.DataFrame,
        episodes: pd.DataFrame,
        settings: Settings,
        beside: Mapping[str, Callable[[], bytes]],
    ) -> None:
        self.steps, self.settings = steps, settings
        columns = "worker", "first_row", "steps", "track_length", "progress"
        self.episodes = pd.DataFrame({name: episodes[name].to_numpy() for name in columns})
        self.worker, self.size = episodes["worker"].to_numpy(), episodes["steps"].to_numpy()
        self.in_source = TrackLibrary(beside)
        self.libraries = [self.in_source, default_library()]
        self.tracks: list[Track] = []
        self.track_of = np.full(len(episodes), -1)
        self.rebuilds: list[Track] = []
        self.notes: list[Problem] = []

    def world(self, worker: int) -> str | None:
        return self.settings.parameters_of(worker).get("WORLD_NAME") or self.settings.world_name

    def note(self, reason: str) -> None:
        self.notes.append(Problem("", reason))

    def moved(self, rows: np.ndarray | slice) -> bool:
        """Whether any of these episodes is long enough to hold a track against."""
        return bool((self.size[rows] >= MIN_EPISODE_STEPS).any())

    def groups(self) -> list[np.ndarray]:
        """Episodes with the same world name and track length."""
        lengths = self.episodes["track_length"].to_numpy(float)
        worlds = {worker: self.world(worker) for worker in np.unique(self.worker)}
        left = np.full(len(lengths), True)
        groups: list[np.ndarray] = []
        while left.any() and len(groups) < MAX_GROUPS:
            row = np.where(left, self.size, -1).argmax()
            alike = [w for w, world in worlds.items() if world == worlds[self.worker[row]]]
            rows = left & np.isin(self.worker, alike) & has_length(lengths, lengths[row])
            groups.append(np.flatnonzero(rows))
            left &= ~rows
        return groups

    def evidence(self, rows: np.ndarray) -> Evidence:
        return Evidence(self.steps, self.episodes.iloc[rows], self.world(self.worker[rows[0]]))

    def by_worker(self, rows: np.ndarray, attempt: Callable[[np.ndarray], bool]) -> np.ndarray:
        """Try all the episodes together, then each worker's. Returns those that are left."""
        workers = np.unique(self.worker[rows])
        if self.moved(rows) and not attempt(rows) and len(workers) > 1:
            for own in (rows[self.worker[rows] == worker] for worker in workers):
                if self.moved(own):
                    attempt(own)
        return rows[self.track_of[rows] < 0]

    def use_given(self, given: Any, groups: list[np.ndarray]) -> list[np.ndarray]:
        """Returns the groups that are left, as workers can be on different tracks."""
        tracks = given_tracks(given, self.libraries)
        if not self.moved(slice(None)):
            self.tracks, self.track_of[:] = tracks[:1], 0
            return []

        def attempt(rows: np.ndarray) -> bool:
            found = accept_given(tracks, self.evidence(rows))
            if found and found.wrong_waypoints > tolerance(found.track):
                self.note(
                    f"The car drove on {found.track.name}, but that file's waypoints are not the "
                    "logged ones. Waypoint numbers and reward replays will not match the logs."
                )
            return self.assign(rows, found)

        groups = [self.by_worker(rows, attempt) for rows in groups]
        if not self.tracks:
            world = f" on {self.settings.world_name}" if self.settings.world_name else ""
            raise PitwallError(
                f"The track {tracks[0].name!r} ({tracks[0].length:.2f} m) does not fit the logged "
                f"positions, which are from a lap of {self.episodes['track_length'].median():.2f} m"
                f"{world}. Leave out track= to have the track found or rebuilt."
            )
        return [rows for rows in groups if len(rows)]

    def use_file(self, rows: np.ndarray) -> bool:
        evidence = self.evidence(rows)
        found, doubts = identify(evidence, self.libraries)
        self.notes += doubts
        if found and evidence.world and not found.track.name.startswith(evidence.world):
            self.note(
                f"The settings name the track {evidence.world}, but the steps fit "
                f"{found.track.name}, which is shown."
            )
        return self.assign(rows, found)

    def use_rebuilt(self, rows: np.ndarray) -> bool:
        if self.use_one_rebuilt(rows):
            return True
        if not self.rebuilds:
            return False
        # A track rebuilt in one direction may not serve the other: each then gets its own.
        on_it = follows(self.rebuilds[-1], self.sample_of_each(rows))
        halves = rows[on_it], rows[~on_it]
        if not all(self.moved(half) for half in halves):
            return False
        placed = [self.use_one_rebuilt(half) for half in halves]
        return any(placed)

    def use_one_rebuilt(self, rows: np.ndarray) -> bool:
        evidence = self.evidence(rows)
        for track in self.rebuilt_for(evidence, rows):
            found = fit(track, evidence.large)
            if found.wrong_waypoints <= tolerance(track):
                of = f" of {evidence.world}" if evidence.world else ""
                text = f"No track file{of} fits the steps, so {REBUILT}."
                if track.partial:
                    text += " Parts that were driven too little are left out."
                if track.width_guessed:
                    text += " Its width is a guess: the car hardly touched a border."
                self.note(text)
                return self.assign(rows, found)
        return False

    def rebuilt_for(self, evidence: Evidence, rows: np.ndarray) -> Iterator[Track]:
        """The tracks of this length that were rebuilt already, and then a new one."""
        from analysis_helpers.track.rebuild.from_steps import rebuild

        yield from (track for track in self.rebuilds if track.logged_length == evidence.length)
        unused = len(self.rebuilds) - sum(track.rebuilt for track in self.tracks)
        if unused >= SPARE_REBUILDS:
            return
        name, steps = evidence.world or "unknown track", self.rebuild_sample(rows)
        before_2021 = is_unix_time(steps["time"].max())
        if track := rebuild(steps, evidence.length, name, before_2021=before_2021):
            is_reversed = (
                self.settings.parameters_of(self.worker[rows[0]]).get("REVERSE_DIR") is True
            )
            self.rebuilds.append(replace(track, is_reversed=is_reversed))
            yield self.rebuilds[-1]

    def rebuild_sample(self, rows: np.ndarray) -> pd.DataFrame:
        """A bounded, seeded choice of episodes."""
        order = np.random.default_rng(0).permutation(rows)
        furthest = order[np.argsort(-self.episodes["progress"].to_numpy()[order], kind="stable")]
        order = pd.unique(np.r_[furthest[:FURTHEST_EPISODES], order])[:REBUILD_EPISODES]
        chosen = self.episodes.iloc[order]
        # No endless episode may crowd out all the others.
        chosen = chosen.assign(steps=chosen["steps"].clip(upper=REBUILD_STEPS // 2))
        chosen = chosen[chosen["steps"].cumsum() <= REBUILD_STEPS].sort_values("first_row")
        spans = map(np.arange, chosen["first_row"], chosen["first_row"] + chosen["steps"])
        return self.steps.iloc[np.concatenate(list(spans))]

    def sample_of_each(self, rows: np.ndarray) -> Sample:
        """A few steps of every episode."""
        return Sample(self.steps, self.episodes.iloc[rows], size=0)

    def assign(self, rows: np.ndarray, found: Fit | None) -> bool:
        """Give each episode the track in its own direction."""
        if found is None:
            return False
        backwards = np.full(len(rows), found.votes.sum() < 0)
        if found.votes.min() < 0 < found.votes.max():
            backwards = direction_votes(found.track, self.sample_of_each(rows)) < 0
        if backwards.any() and not found.numbering.renumbers_reversed:
            self.note(
                "This simulator kept the file's waypoint numbers when driving it backwards, so "
                "the logged numbers count down where those on the charts count up."
            )
        for direction in np.unique(backwards):
            self.track_of[rows[backwards == direction]] = self.number(found.as_driven(direction))
        return True

    def number(self, track: Track) -> int:
        for number, known in enumerate(self.tracks):
            if np.array_equal(known.inner, track.inner, equal_nan=True):
                return number
        self.tracks.append(track)
        return len(self.tracks) - 1

    def result(self) -> DrivenTracks:
        placed = self.track_of >= 0
        driven = np.bincount(self.track_of[placed], self.size[placed], len(self.tracks))
        order = np.argsort(-driven, kind="stable")
        tracks = [self.tracks[number] for number in order]
        track_of = self.track_of.copy()
        track_of[placed] = order.argsort()[self.track_of[placed]]
        if not placed.all():
            which = f"{(~placed).sum():,} of the episodes" if tracks else "the steps"
            self.note(
                f"No track file fits {which}, and no track can be rebuilt from so little, so "
                "paths are drawn alone. Pass track= with the track's .npy file."
            )
        # Trouble with files matters only if it cost the run its track.
        lacking = not placed.all() or any(track.rebuilt for track in tracks)
        libraries = self.libraries if lacking else [self.in_source]
        problems = [problem for library in libraries for problem in library.problems] + self.notes
        return DrivenTracks(tracks, track_of, list(dict.fromkeys(problems)))
