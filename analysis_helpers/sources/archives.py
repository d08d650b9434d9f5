"""Read tar, zip and gzip files in place. Member names never reach the file system."""

import bz2
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.sources import cache
from analysis_helpers.sources.files import HEAD_BYTES, File, Listing, UnrelatedError, is_clutter

MAX_BYTES = 16 * 2**30
MAX_RATIO = 200  # Logs compress about 10 to 1.
ANY_RATIO_BYTES = 32 * 2**20  # So little is quick to unpack and read, however well it compressed.
MAX_MEMBERS = 100_000
MAX_NESTING = 3
# A larger archive is unpacked only if its first files look related. A smaller takes under a second.
LARGE_BYTES = 32 * 2**20
_FIRST_FILES = 200
_FIRST_BYTES = 32 * 2**20  # Unpacked.
_FIRST_DOWNLOAD = 4 * 2**20

SUFFIX = re.compile(r"(\.tar( ?\(\d+\))?)?\.(zip|tar|tgz|gz|bz2|xz)$", re.IGNORECASE)
_GZIP, _ZIP = b"\x1f\x8b", b"PK"
_COMPRESSIONS: dict[bytes, Any] = {_GZIP: gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_DAMAGE = (
    *(OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, tarfile.TarError),
    *(zipfile.BadZipFile, RuntimeError),  # zipfile's word for an encrypted member.
)

# Whether a file may be of use, given its path and its first bytes.
IsRelated = Callable[[str, bytes], bool]
_Reader = Callable[[int], bytes]  # Gives that many bytes from the start, or all for -1.


class TooLargeError(UnreadableError):
    """An archive is past a limit of size or nesting."""


@dataclass
class _Allowance:
    """What is left to unpack, shared by an archive and the archives in it."""

    size: int
    members: int = MAX_MEMBERS

    def spend(self, size: int, members: int = 0) -> None:
        self.size -= size
        self.members -= members
        if self.members < 0:
            raise TooLargeError(f"Refused: it holds over {MAX_MEMBERS:,} files.")
        if self.size < 0:
            raise TooLargeError(
                f"Refused: it unpacks to over {MAX_BYTES >> 30} GiB, or to over {MAX_RATIO} times"
                " its size. Unpack it yourself if you trust it."
            )


def looks_packed(head: bytes) -> bool:
    """Whether a file's first 512 bytes are those of an archive."""
    return head.startswith((_GZIP, _ZIP + b"\x03\x04")) or head[257:262] == b"ustar"


def members(
    archive: File, listing: Listing, *, cached: bool = True, is_related: IsRelated | None = None
) -> list[File]:
    """The files in an archive and in those inside it. Damage is added to `listing.problems`."""
    unpacked = _Unpacked(archive)
    key = cache.make_key("members", listing.location, archive.path)
    if cached and (entry := cache.load(key)) and entry[0]["version"] == archive.version:
        sizes, damage = entry[0]["sizes"], entry[0]["damage"]
    else:
        if is_related and archive.size > LARGE_BYTES:
            _require_related(archive, is_related)
        unpacked.unpack()
        sizes, damage = unpacked.sizes, unpacked.damage
        if cached and archive.path not in listing.changed:
            cache.store(key, {"version": archive.version, "sizes": sizes, "damage": damage})
    listing.problems += [Problem(*problem) for problem in damage]
    files = []
    for path, size in sizes.items():
        read = partial(unpacked.read, path, listing.changed)
        files.append(File(path, size, archive.version, read, read_start=read))
    return files


def _require_related(archive: File, is_related: IsRelated) -> None:
    if is_related(archive.name, b""):
        return
    # The start of a download is cut short, and real damage is reported when it is unpacked.
    verdicts = []
    with suppress(*_DAMAGE), _start_of(archive) as stream:
        for path, head in _first_files(stream):
            verdicts.append(is_related(path, head))
            if verdicts[-1]:
                break
    if verdicts and not any(verdicts):
        raise UnrelatedError(
            "Skipped: it is a large archive whose first files are unrelated. To read all of it,"
            " name it as the source."
        )


def _start_of(archive: File) -> IO[bytes]:
    if archive.on_disk:
        return Path(archive.on_disk).open("rb")
    return io.BytesIO(archive.read_start(_FIRST_DOWNLOAD) if archive.read_start else b"")


def _first_files(stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """The paths and first bytes of the files that are quick to reach."""
    magic = _magic(stream)
    if magic == _ZIP:
        archive = zipfile.ZipFile(stream)
        yield from ((name, b"") for name in archive.namelist())
        for entry in archive.infolist()[:_FIRST_FILES]:
            yield entry.filename, _read_zipped(archive, entry, HEAD_BYTES)
    elif (unpack := _COMPRESSIONS.get(magic)) and not _holds_tar(stream, unpack):
        yield "", unpack(stream).read(HEAD_BYTES)
    else:
        with tarfile.open(fileobj=stream) as tar:
            for member in islice(tar, _FIRST_FILES):
                content = tar.extractfile(member) if member.isfile() else None
                yield member.name, content.read(HEAD_BYTES) if content else b""
                if member.offset_data + member.size > _FIRST_BYTES:
                    return


class _Unpacked:
    """Opens the archive when a member is first read, which a cached run never does."""

    def __init__(self, archive: File) -> None:
        self.archive = archive
        self.sizes: dict[str, int] = {}
        self.readers: dict[str, _Reader] = {}
        self.damage: list[Problem] = []
        self.lock = threading.Lock()
        self.spool: IO[bytes] | None = None
        self.allowance = _Allowance(min(MAX_BYTES, max(ANY_RATIO_BYTES, MAX_RATIO * archive.size)))

    def read(self, path: str, changed: set[str], size: int = -1) -> bytes:
        with self.lock:
            if self.spool is None:
                self.unpack()
            if self.archive.path in changed:
                changed.add(path)
            try:
                return self.readers[path](size)
            except (KeyError, *_DAMAGE) as error:
                raise UnreadableError(f"Cannot be unpacked: {error}.") from error

    def unpack(self) -> None:
        # Compressed tars cannot seek, so their members go through one nameless scratch file.
        self.spool = self._own(SpooledTemporaryFile(64 * 2**20))  # noqa: SIM115
        on_disk = self.archive.on_disk
        try:
            stream = Path(on_disk).open("rb") if on_disk else io.BytesIO(self.archive.read())  # noqa: SIM115
        except OSError as error:
            raise UnreadableError(f"Cannot be read: {error.strerror}.") from error
        self._open(self.archive.path, self._own(stream), 1)

    def _own(self, stream: IO[bytes]) -> IO[bytes]:
        weakref.finalize(self, stream.close)
        return stream

    def _open(self, path: str, stream: IO[bytes], depth: int) -> None:
        if depth > MAX_NESTING:
            raise TooLargeError(f"Refused: it nests archives more than {MAX_NESTING} deep.")
        try:
            magic = _magic(stream)
            if magic == _ZIP:
                self._open_zip(path, stream, depth)
            elif (unpack := _COMPRESSIONS.get(magic)) and not _holds_tar(stream, unpack):
                plain = re.sub(r"\.(gz|bz2|xz)$", "", path, flags=re.IGNORECASE)
                self._add(plain, *self._spooled(path, unpack(stream)), depth)
            else:
                self._open_tar(path, stream, depth)
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise PitwallError(f"Could not unpack {path}: {error.strerror}.") from error
            why = str(error).partition("\n")[0].rstrip(":")
            self.damage.append(Problem(path, f"The archive is cut or damaged ({why})."))

    def _open_zip(self, path: str, stream: IO[bytes], depth: int) -> None:
        archive = zipfile.ZipFile(stream)
        entries = archive.infolist()
        self.allowance.spend(sum(entry.file_size for entry in entries), len(entries))
        for entry in entries:
            if not entry.is_dir() and (name := _clean(entry.filename)):
                read = partial(_read_zipped, archive, entry)
                self._add(f"{path}/{name}", entry.file_size, read, depth)

    def _open_tar(self, path: str, stream: IO[bytes], depth: int) -> None:
        with tarfile.open(fileobj=stream) as archive:
            for entry in archive:
                self.allowance.spend(entry.size, 1)  # Refuse before unpacking it.
                member = archive.extractfile(entry) if entry.isfile() else None
                if member and (name := _clean(entry.name)):
                    self._add(
                        f"{path}/{name}", *self._spooled(f"{path}/{name}", member, paid=True), depth
                    )

    def _spooled(self, path: str, stream: Any, paid: bool = False) -> tuple[int, _Reader]:
        spool = self.spool
        assert spool is not None
        start = spool.seek(0, io.SEEK_END)
        try:
            while block := stream.read1(2**20):
                self.allowance.spend(0 if paid else len(block))
                spool.write(block)
        except EOFError:
            if paid:  # A tar has whole files before this one.
                raise
            self.damage.append(Problem(path, "It is cut short. What it holds was read."))
        size = spool.tell() - start

        def read(wanted: int) -> bytes:
            spool.seek(start)
            return spool.read(size if wanted < 0 else min(size, wanted))

        return size, read

    def _add(self, path: str, size: int, read: _Reader, depth: int) -> None:
        if SUFFIX.search(path):
            self._open(path, io.BytesIO(read(-1)), depth + 1)
        else:
            self.sizes[path], self.readers[path] = size, read


def _read_zipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, size: int) -> bytes:
    with archive.open(entry) as stream:
        return stream.read(size)


def _magic(stream: IO[bytes]) -> bytes:
    magic = stream.read(2)
    stream.seek(0)
    return magic


def _holds_tar(stream: IO[bytes], unpack: Callable[[IO[bytes]], IO[bytes]]) -> bool:
    head = unpack(stream).read(512)
    stream.seek(0)
    return head[257:262] == b"ustar"


def _clean(name: str) -> str:
    """A member's name as a relative path, or "" for clutter."""
    path = posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")
    return "" if any(map(is_clutter, path.split("/"))) else path.encode(errors="replace").decode()
