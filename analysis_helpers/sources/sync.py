"""Keep a local copy of an S3 prefix."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.common.writing import Output
from analysis_helpers.sources import s3
from analysis_helpers.sources.files import File
from analysis_helpers.sources.listing import list_files, read_all
from analysis_helpers.sources.sync_record import SyncRecord, local_name

REPLACED = ".pitwall-replaced"  # Hidden, so that the copy still loads as the bucket does.
_BATCH = 100  # Files between two saves of the record. An interrupted sync goes on from the last.
_LONGEST_NAME = 255  # Bytes, on the usual file systems.
_STATE_FILE = "deepracer_checkpoints.json"  # A job rewrites it at every checkpoint.

_INVALID = "Skipped: its key is no valid path inside the folder."
_SHARED_NAME = "Skipped: a file and a folder share a name."
_IN_THE_WAY = "Skipped: a file or folder of your own, or one that you changed, is in its place."


@dataclass
class Synced:
    fetched: int = 0
    unchanged: int = 0
    problems: list[Problem] = field(default_factory=list)
    set_aside: list[Path] = field(default_factory=list)  # Earlier versions of rewritten files.


def sync_folder(
    url: str,
    folder: Path,
    wanted: Callable[[str], bool],
    *,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> Synced:
    """Fetch the wanted objects that are new or changed. Nothing local is ever lost."""
    if not s3.is_s3(url):
        raise PitwallError(f"{url} is not an S3 address. It should look like s3://bucket/prefix.")
    listing = list_files(url, profile=profile, endpoint_url=endpoint_url)
    record = SyncRecord(folder.expanduser().resolve())
    record.claim(url, listing)
    copy = _Copy(record, listing.changed)
    copy.update([file for file in listing.files if wanted(file.path)])
    return copy.result


class _Copy:
    def __init__(self, record: SyncRecord, changed: set[str]) -> None:
        self.record, self.folder, self.changed = record, record.folder, changed
        self.output = Output(self.folder, "sync", record.is_untouched)
        self.aside = Output(self.folder / REPLACED / f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}")
        self.result = Synced()

    def update(self, files: list[File]) -> None:
        current: list[File] = []
        free: list[File] = []
        taken: list[File] = []
        for file in files:
            name = local_name(file.path)
            if not self._is_valid(name):
                self.result.problems.append(Problem(file.path, _INVALID))
            elif self.record.is_current(file):
                current.append(file)
            else:
                (free if self.output.may_write(name) else taken).append(file)
        current += self._identical(taken)
        self.result.unchanged = len(current)
        self._finish(current)
        downloads = read_all(free)
        while batch := list(islice(downloads, _BATCH)):
            self._store(batch)

    def _is_valid(self, name: str) -> bool:
        parts = re.split(r"[/\\]", name)
        if {"", ".", ".."} & set(parts) or "\0" in name:
            return False
        if any(len(part.encode()) > _LONGEST_NAME for part in parts):
            return False
        return (self.folder / name).resolve().is_relative_to(self.folder)  # A link may lead out.

    def _identical(self, taken: list[File]) -> list[File]:
        """Those whose place is taken by the very same bytes. The others are the user's."""
        same: list[File] = []
        different: list[File] = []
        for file, data in read_all(taken):
            path = self.folder / local_name(file.path)
            (same if path.is_file() and path.read_bytes() == data else different).append(file)
        if self.record.is_empty:  # The folder may hold another model, so add nothing to it.
            self.output.check(local_name(file.path) for file in different)
        self.result.problems += [Problem(file.path, _IN_THE_WAY) for file in different]
        return same

    def _store(self, batch: list[tuple[File, bytes | PitwallError]]) -> None:
        fetched: dict[str, bytes] = {}
        stored = []
        for file, data in batch:
            name = local_name(file.path)
            # In S3, "a" and "a/b" can both be objects.
            is_below_a_file = any(parent.as_posix() in fetched for parent in Path(name).parents)
            if isinstance(data, PitwallError):
                self.result.problems.append(Problem(file.path, str(data)))
            elif is_below_a_file or not self.output.may_write(name):
                self.result.problems.append(Problem(file.path, _SHARED_NAME))
            else:
                fetched[name] = data
                stored.append(file)
        self.result.set_aside += self.aside.write(
            {
                name: partial(shutil.copy2, self.folder / name)
                for name, data in fetched.items()
                if _would_lose(self.folder / name, data)
            }
        )
        self.output.write(fetched)
        self.result.fetched += len(fetched)
        self._finish(stored)

    def _finish(self, files: list[File]) -> None:
        """Give each its object's time, by which a restarted job is told from the one before."""
        for file in files:
            path = self.folder / local_name(file.path)
            if path.stat().st_mtime != file.modified:  # Touching it would void the cache.
                os.utime(path, (file.modified, file.modified))
            self.record.note(file, version_is_known=file.path not in self.changed)
        if files:
            self.record.save()


def _would_lose(path: Path, new: bytes) -> bool:
    """Whether the object was written afresh, as by a new job. A log or metrics file only grows."""
    if not path.is_file() or path.name == _STATE_FILE:
        return False
    old = path.read_bytes()
    # Not all of it: a JSON file's closing brackets move as it grows.
    return len(new) < len(old) or not new.startswith(old[: len(old) // 2])
