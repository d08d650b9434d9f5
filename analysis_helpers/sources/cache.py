"""A disposable store of columns: atomic, checksummed, bounded, and safe to share."""

import math
import os
import time
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import platformdirs
import xxhash

from analysis_helpers.common.writing import replacing
from analysis_helpers.sources.threads import in_threads

MAX_BYTES = 4 * 2**30
# Pruning looks at every entry. Doing so after each small one would take the square of their number.
_PRUNE_AFTER_SHARE = 0.02
_unpruned_bytes = math.inf  # Written since the last pruning, and unknown in a new process.
_LONGEST_WRITE = 3600  # Seconds. An older scratch file has lost its writer.
_THREADED_BYTES = 2**24  # Below this, threads cost more than they save.
_DIGEST_LENGTH = 16

Columns = dict[str, np.ndarray]


def cache_folder() -> Path:
    """PITWALL_CACHE, or the user's cache folder."""
    folder = os.environ.get("PITWALL_CACHE") or platformdirs.user_cache_dir("pitwall")
    return Path(folder).expanduser()


def code_version(*layers: str) -> str:
    """A hash of these layers' code, so that nobody has to remember to raise a version number.

    Call it at import: a `git pull` under a running kernel must not lend its version to old code.
    """
    package = Path(__file__).parents[1]
    files = sorted(file for layer in layers for file in package.glob(f"{layer}/**/*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


_READERS = code_version("common", "sources", "run", "loading", "experiments")


def make_key(*parts: str) -> str:
    """A key for these parts and this version of the readers."""
    return xxhash.xxh3_128_hexdigest("\0".join([_READERS, *parts]).encode(errors="replace"))


def _path(key: str) -> Path:
    return cache_folder() / "tables" / f"{key}.pitwall"


def store(key: str, facts: Any, columns: Columns | None = None) -> None:
    """Keep JSON facts (NaN comes back as None) and columns. A failure to write is harmless."""
    global _unpruned_bytes
    columns = {name: np.ascontiguousarray(column) for name, column in (columns or {}).items()}
    shapes = [(name, c.dtype.str, len(c), _digest(c)) for name, c in columns.items()]
    with (
        suppress(OSError, orjson.JSONEncodeError),
        replacing(_path(key)) as scratch,
        scratch.open("wb") as stream,
    ):
        header = orjson.dumps([facts, shapes], default=list)
        stream.write(b"%s%s\n" % (_digest(header).encode(), header))
        for column in columns.values():
            stream.write(column.data)
        _unpruned_bytes += stream.tell()


def load(key: str) -> tuple[Any, Columns] | None:
    """What `store` kept, or None if it is missing or damaged."""
    try:
        entry = _read(_path(key))
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        os.utime(_path(key))  # Marks it as recently used.
    return entry


def _read(path: Path) -> tuple[Any, Columns]:
    with path.open("rb") as stream:
        line = stream.readline()
    digest, header = line[:_DIGEST_LENGTH], line[_DIGEST_LENGTH:-1]
    if digest != _digest(header).encode():
        raise ValueError("damaged header")
    facts, shapes = orjson.loads(header)
    sizes = [np.dtype(dtype).itemsize * length for _, dtype, length, _ in shapes]
    offsets = list(accumulate(sizes, initial=len(line)))

    def column(at: int) -> tuple[str, np.ndarray]:
        name, dtype, length, expected = shapes[at]
        values = np.fromfile(path, dtype, length, offset=offsets[at])
        if _digest(values) != expected:  # Also if another process has just replaced the file.
            raise ValueError("damaged column")
        return name, values

    each = in_threads if sum(sizes) > _THREADED_BYTES else map
    return facts, dict(each(column, range(len(shapes))))


def _digest(data: bytes | np.ndarray) -> str:
    return xxhash.xxh3_64_hexdigest(data if isinstance(data, bytes) else data.data)


def discard(key: str) -> None:
    with suppress(OSError):
        _path(key).unlink()


def prune() -> None:
    """Drop the least recently used entries beyond MAX_BYTES, and what killed writers left."""
    global _unpruned_bytes
    if _unpruned_bytes < _PRUNE_AFTER_SHARE * MAX_BYTES:
        return
    _unpruned_bytes = 0
    entries = []
    for path in (cache_folder() / "tables").glob("*.pitwall"):
        with suppress(OSError):  # Another process may be pruning too.
            stat = path.stat()
            entries.append((stat.st_mtime, stat.st_size, path))
    total = 0
    for used, size, path in sorted(entries, reverse=True):
        total += size
        abandoned = path.name.startswith(".") and used < time.time() - _LONGEST_WRITE
        if total > MAX_BYTES or abandoned:
            total -= size
            with suppress(OSError):
                path.unlink()
