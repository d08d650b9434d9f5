"""One model's pieces, kept in the cache so that each file is fetched and parsed once."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.loading.grouping import layout
from analysis_helpers.loading.pieces import Batch, Piece, read_batch
from analysis_helpers.sources import cache
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.files import Listing
from analysis_helpers.sources.listing import read_all
from analysis_helpers.sources.threads import in_threads

BATCH_BYTES = 4 * 2**20


class Shelf:
    """An index from each file's version to its pieces, and the tables that hold their rows."""

    def __init__(self, listing: Listing, model: layout.Model, cached: bool) -> None:
        self.listing, self.model, self.cached = listing, model, cached
        self.key = cache.make_key("index", listing.location, model.name)
        self.tables: dict[str, Columns] = {}
        self.unreadable: set[str] = set()  # Worth another try next time.
        index = entry[0] if cached and (entry := cache.load(self.key)) else {}
        self.index: dict[str, dict[str, Any]] = {
            path: known
            for path, known in index.items()
            if path in model.files and known["version"] == model.files[path][0].version
        }
        for table in _tables(index.values()) - _tables(self.index.values()):
            cache.discard(table)  # A growing log would otherwise leave a copy at each refresh.

    def pieces(self, paths: Iterable[str]) -> list[Piece]:
        """The pieces of these files, which are read now if they never were."""
        paths = list(paths)
        if new := [path for path in paths if path not in self.index]:
            # In the order of the run, so that assembling it can free them as it goes.
            self._read(
                sorted(new, key=lambda p: layout.clues(self.model.files[p][1]).iteration or 0)
            )
        return [
            Piece(path, kind, facts, layout.clues(inner_path), file.modified)
            for path in paths
            for file, inner_path in [self.model.files[path]]
            for kind, facts in self.index[path]["pieces"]
        ]

    def problems(self) -> list[Problem]:
        return [Problem(*found) for known in self.index.values() for found in known["problems"]]

    def has_rows(self, pieces: Iterable[Piece]) -> bool:
        """Load the pieces' tables. False if the cache lost one: ask for the pieces again."""
        wanted = _keys(pieces)
        for key in wanted - set(self.tables):
            if entry := cache.load(key):
                self.tables[key] = entry[1]
        if lost := wanted - set(self.tables):
            self.index = {
                p: known for p, known in self.index.items() if not _tables([known]) & lost
            }
        return not lost

    def hand_over(self, pieces: list[Piece]) -> dict[str, Columns]:
        """The pieces' tables, for the caller to use up. Those that others need stay here too."""
        done = {piece.path for piece in pieces if piece.type == "csv" and "car" not in piece.facts}
        needed = _tables(known for path, known in self.index.items() if path not in done)
        handed = {key: dict(self.tables[key]) for key in _keys(pieces)}
        self.tables = {key: table for key, table in self.tables.items() if key in needed}
        return handed

    def can_keep(self) -> bool:
        """Whether results may be cached under the files' versions."""
        return self.cached and not self.listing.changed and not self.unreadable

    def _read(self, paths: list[str]) -> None:
        threads = in_threads(self._parse, self._batches(paths))
        for read, batch, tables in threads:
            self.tables |= tables
            found: dict[str, dict[str, Any]] = defaultdict(lambda: {"pieces": [], "problems": []})
            for piece in batch.pieces:
                found[piece.path]["pieces"].append([piece.type, piece.facts])
            for problem in batch.problems:
                found[problem.file]["problems"].append(problem)
            for path in read:
                self.index[path] = found[path] | {"version": self.model.files[path][0].version}
        if self.cached:
            unsure = self.listing.changed | self.unreadable
            cache.store(self.key, {p: known for p, known in self.index.items() if p not in unsure})
            cache.prune()

    def _batches(self, paths: list[str]) -> Iterator[list[tuple[str, bytes | PitwallError]]]:
        batch: list[tuple[str, bytes | PitwallError]] = []
        size = 0
        for file, data in read_all([self.model.files[path][0] for path in paths]):
            if isinstance(data, PitwallError):
                self.unreadable.add(file.path)
            batch.append((file.path, data))
            size += file.size
            if size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _parse(self, files: list[Any]) -> tuple[list[str], Batch, dict[str, Columns]]:
        batch = read_batch(files)
        keys = [uuid.uuid4().hex for _ in batch.tables]
        tables = {}
        for place in (piece.facts["rows"] for piece in batch.pieces if "rows" in piece.facts):
            tables[keys[place[0]]] = batch.tables[place[0]]
            place[0] = keys[place[0]]
        for key, table in tables.items() if self.cached else ():
            cache.store(key, None, table)
        return [path for path, _ in files], batch, tables


def _keys(pieces: Iterable[Piece]) -> set[str]:
    return {piece.facts["rows"][0] for piece in pieces if "rows" in piece.facts}


def _tables(entries: Iterable[dict[str, Any]]) -> set[str]:
    return {
        facts["rows"][0] for known in entries for _, facts in known["pieces"] if "rows" in facts
    }
