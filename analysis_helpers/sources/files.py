"""What every kind of source hands out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from analysis_helpers.common.errors import Problem, UnreadableError

Source = str | PathLike[str]

HEAD_BYTES = 2**16  # Enough to tell what a file is, and as cheap to fetch as one byte.
_TOOL_FOLDERS = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "dist-packages"}


class UnrelatedError(UnreadableError):
    """A file's first bytes show that it is of no use, so there is no point in trying it again."""


@dataclass(frozen=True, slots=True)
class File:
    """One file of a source. `read` raises PitwallError if the bytes cannot be had."""

    path: str  # Relative, with "/". A member follows its archive: "a/logs.zip/x.csv".
    size: int
    version: str  # Changes whenever the bytes may have.
    read: Callable[[], bytes]
    on_disk: Path | str | None = None  # Lets a large archive be streamed.
    remote: bool = False
    modified: float = 0  # Unix time, where the source keeps it.
    read_start: Callable[[int], bytes] | None = None  # Fetches only that many bytes.

    def head(self) -> bytes:
        """The first HEAD_BYTES, without fetching the rest where the source allows it."""
        return self.read_start(HEAD_BYTES) if self.read_start else self.read()[:HEAD_BYTES]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


@dataclass
class Listing:
    """The files of one source, sorted by path."""

    name: str  # The last part of the source, never a bucket's name.
    location: str  # Absolute path or URL. Private: keep it out of reports.
    files: list[File] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Paths that were newer when read than when listed. Their `version` must not key a cache.
    changed: set[str] = field(default_factory=set)


def is_clutter(name: str) -> bool:
    """Hidden files, macOS sidecars and tool folders, which never hold logs."""
    return (name[:1] == "." and name not in (".", "..")) or name in _TOOL_FOLDERS
