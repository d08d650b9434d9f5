"""One model's records, kept in the cache so that each file is fetched and parsed once."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
import numpy as np

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.loading.formats.screen import is_related, refuse_binary
from analysis_helpers.loading.grouping import layout
from analysis_helpers.loading.grouping.folders import Folder
from analysis_helpers.loading.readers import Batch, read_batch
from analysis_helpers.loading.records import Record
from analysis_helpers.sources import cache
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.files import File, Listing, UnrelatedError
from analysis_helpers.sources.listing import read_all
from analysis_helpers.sources.threads import in_threads

BATCH_BYTES = 4 * 2**20

_Fetched = list[tuple[str, bytes | PitwallError]]


class _Entry(msgspec.Struct):
    """What one version of a file holds. With no version, it must be read again next time."""

    version: str | None
    records: list[Record] = []
    problems: list[Problem] = []


class ParsedFiles:
    """An index from each file to its records, and the tables that hold their rows."""

    def __init__(self, listing: Listing, folder: Folder, cached: bool) -> None:
        self.listing, self.folder, self.cached = listing, folder, cached
        self.key = cache.make_key("index", listing.location, folder.label)
        self._tables: dict[str, Columns] = {}
        self._index: dict[str, _Entry] = {}
        self._joined: dict[str, _Entry] = {}  # Of other folders that joined this one's model.
        stored = _load_index(self.key) if cached else {}
        for path, entry in stored.items():
            file = folder.files[path].file if path in folder.files else _find(listing, path)
            if file and file.version == entry.version:
                (self._index if path in folder.files else self._joined)[path] = entry
        if len(self._index) + len(self._joined) < len(stored):
            current = [*self._index.values(), *self._joined.values()]
            for table in _tables_of(stored.values()) - _tables_of(current):
                cache.discard(table)  # A growing log would otherwise leave a copy at each refresh.

    def records(self, paths: Iterable[str]) -> list[Record]:
        """The records of these files, which are read now if they never were."""
        files = {path: self.folder.files[path] for path in paths}
        clues = {path: layout.clues(member.inner_path) for path, member in files.items()}
        if new := [path for path in files if path not in self._index]:
            # In the order of the run, so that assembling it can free them as it goes.
            self._read(sorted(new, key=lambda path: clues[path].iteration or 0))
        return [
            msgspec.structs.replace(record, clues=clues[path], modified=member.file.modified)
            for path, member in files.items()
            for record in self._index[path].records
        ]

    def problems(self) -> list[Problem]:
        return [problem for entry in self._index.values() for problem in entry.problems]

    def private_names(self) -> frozenset[str]:
        """The buckets, accounts and racers that any of the files mentions."""
        records = (record for entry in self._index.values() for record in entry.records)
        return frozenset(name for record in records for name in record.facts.private_names or ())

    def load_rows(self, records: Iterable[Record]) -> bool:
        """Load the records' tables. False if the cache lost one: ask for the records again."""
        wanted = _tables(records)
        for key in wanted - self._tables.keys():
            if stored := cache.load(key):
                self._tables[key] = stored[1]
        if lost := wanted - self._tables.keys():
            self._index = {
                path: entry
                for path, entry in self._index.items()
                if not _tables(entry.records) & lost
            }
        return not lost

    def take_rows(self, records: list[Record]) -> dict[str, Columns]:
        """The records' tables, for the caller to use up. Those that others need stay here too."""
        done = {record.path for record in records if record.type == "csv" and record.car is None}
        needed = _tables_of(entry for path, entry in self._index.items() if path not in done)
        taken = {key: dict(self._tables[key]) for key in _tables(records)}
        self._tables = {key: table for key, table in self._tables.items() if key in needed}
        return taken

    def can_keep(self) -> bool:
        """Whether results may be cached under the files' versions."""
        return self.cached and all(entry.version is not None for entry in self._index.values())

    def _read(self, paths: list[str]) -> None:
        for batch in in_threads(self._parse, self._batches(paths)):
            self._tables |= batch.tables
            for record in batch.records:
                self._index[record.path].records.append(record)
            for problem in batch.problems:
                self._index[problem.file].problems.append(problem)
        if self.cached and any(entry.records for entry in self._index.values()):
            _store_index(self.key, self._joined | self._index)
            cache.prune()

    def _batches(self, paths: list[str]) -> Iterator[_Fetched]:
        batch: _Fetched = []
        size = 0
        files = [self.folder.files[path].file for path in paths]
        related = is_related if len(self.listing.files) > 1 else None  # A named file is wanted.
        for file, data in read_all(files, screen=refuse_binary, is_related=related):
            failed = isinstance(data, PitwallError) and not isinstance(data, UnrelatedError)
            may_differ = failed or file.path in self.listing.changed
            self._index[file.path] = _Entry(None if may_differ else file.version)
            batch.append((file.path, data))
            size += file.size
            if size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _parse(self, files: _Fetched) -> Batch:
        batch = read_batch(files)
        if self.cached:
            for key, table in batch.tables.items():
                cache.store(key, None, table)
        return batch


def _find(listing: Listing, path: str) -> File | None:
    at = bisect_left(listing.files, path, key=lambda file: file.path)
    return next((file for file in listing.files[at : at + 1] if file.path == path), None)


def _load_index(key: str) -> dict[str, _Entry]:
    stored = cache.load(key)
    return msgspec.msgpack.decode(stored[1]["index"].data, type=dict[str, _Entry]) if stored else {}


def _store_index(key: str, index: dict[str, _Entry]) -> None:
    # A file can spell half a character, or nest without end. It is then read anew each time.
    with suppress(UnicodeEncodeError, RecursionError):
        cache.store(key, None, {"index": np.frombuffer(msgspec.msgpack.encode(index), "u1")})


def _tables(records: Iterable[Record]) -> set[str]:
    return {record.rows.table for record in records if record.rows}


def _tables_of(entries: Iterable[_Entry]) -> set[str]:
    return _tables(record for entry in entries for record in entry.records)
