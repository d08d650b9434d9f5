"""The track files within reach: beside the logs, in PITWALL_TRACKS, or published."""

import csv
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.track.geometry import MAX_BYTES, Track, parse_track
from analysis_helpers.track.lookup.download import download

INDEX = Path(__file__).with_name("index.csv")
GITHUB = "https://raw.githubusercontent.com"
SAME_LENGTH = 0.011  # Metres. Logs round the length to two decimals.


class Entry(NamedTuple):
    length: float
    waypoints: int
    checksum: str
    github_path: str  # Where it is published. A retextured copy has its original's file.


@cache
def index() -> dict[str, Entry]:
    """Facts about the simulator's tracks, by world name."""
    rows = list(csv.reader(INDEX.read_text(encoding="utf-8").splitlines()))[1:]
    return {
        name: Entry(float(length), int(count), sha, path) for name, length, count, sha, path in rows
    }


def has_length(length: np.ndarray | float, logged: float) -> np.ndarray:
    """Whether a track can be the one whose length was logged. A missing length rules out none."""
    return ~(np.abs(length - logged) > SAME_LENGTH)


class TrackLibrary:
    """Track files by name, each parsed at most once. What goes wrong is kept in `problems`."""

    def __init__(self, files: Mapping[str, Callable[[], bytes | None]]) -> None:
        self.files = files
        self.problems: list[Problem] = []
        self._read: dict[str, Track | PitwallError | None] = {}

    def named(self, name: str) -> Iterator[Track]:
        """The tracks that a world name can stand for: itself, then its `_ccw` and `_cw` files."""
        for suffix in "", "_ccw", "_cw":
            wanted = name.lower() + suffix
            yield from self.get(known for known in self.files if known.lower() == wanted)

    def of_length(self, length: float, waypoints: int) -> list[Track]:
        """The tracks of this length that have at least so many waypoints."""
        # Parsing a folder of all the published tracks would take longer than loading most runs.
        others = {e.checksum for e in index().values() if not has_length(e.length, length)}
        names = (name for name in sorted(self.files) if self._checksum(name) not in others)
        tracks = self.get(names, quietly=True)  # Racing lines and the like may lie among them.
        return [t for t in tracks if has_length(t.length, length) and len(t.center) >= waypoints]

    def get(self, names: Iterable[str], quietly: bool = False) -> list[Track]:
        """Those of these tracks that can be had."""
        tracks = []
        for name in names:
            if name not in self._read:
                try:
                    data = self.files[name]()
                    self._read[name] = None if data is None else parse_track(data, name)
                except PitwallError as error:
                    self._read[name] = error
            found = self._read[name]
            if isinstance(found, Track):
                tracks.append(found)
            elif found and not quietly and all(str(found) != p.reason for p in self.problems):
                self.problems.append(Problem(f"{name}.npy", str(found)))
        return tracks

    def _checksum(self, name: str) -> str:
        try:
            return hashlib.sha256(self.files[name]() or b"").hexdigest()
        except PitwallError:
            return ""


class Server(TrackLibrary):
    """The user's own server, or with no `base_url` GitHub. The index says what to ask it for."""

    def __init__(self, base_url: str | None = None) -> None:
        self.base_url = base_url
        super().__init__({name: partial(self._fetch, name) for name in index()})

    def named(self, name: str) -> Iterator[Track]:
        # A name from a log must not steer the request, and a private one stays off the public site.
        if name not in index() and self.base_url and re.fullmatch(r"\w[\w .-]*", name):
            self.files = {**self.files, name: partial(self._fetch, name)}
        return super().named(name)

    def of_length(self, length: float, waypoints: int) -> list[Track]:
        return self.get(
            name
            for name, entry in index().items()
            if abs(entry.length - length) <= SAME_LENGTH and entry.waypoints >= waypoints
        )

    def _fetch(self, name: str) -> bytes | None:
        checksum = index()[name].checksum if name in index() else None
        for url in self._urls(name):
            if (data := download(url, checksum)) is not None:
                return data
        return None

    def _urls(self, name: str) -> list[str]:
        if self.base_url is None:
            return [f"{GITHUB}/{index()[name].github_path}"]
        # A server of the user's may hold the same bytes under another track's name.
        entry = index().get(name)
        same = [k for k, other in index().items() if entry and other.checksum == entry.checksum]
        names = dict.fromkeys([name, *same])
        return [f"{self.base_url.rstrip('/')}/{quote(each, safe='')}.npy" for each in names]


def default_library() -> TrackLibrary:
    """PITWALL_TRACKS, a folder or a base URL, or else the published files."""
    place = os.environ.get("PITWALL_TRACKS", "").strip()
    if not place:
        return Server()
    if place.lower().startswith(("http://", "https://")):
        return Server(place)
    try:
        paths = [p for p in Path(place).expanduser().iterdir() if p.suffix.lower() == ".npy"]
    except OSError as error:
        library = TrackLibrary({})
        reason = f"PITWALL_TRACKS is not a readable folder or an http(s) address: {error.strerror}."
        library.problems.append(Problem("", reason))
        return library
    return TrackLibrary({path.stem: partial(_read_file, path) for path in paths})


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise PitwallError(f"Cannot read the track file {path}: {error.strerror}.") from error
