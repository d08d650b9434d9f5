"""Write files whole or not at all, and never over a file that is the user's."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import listed

# A file's bytes, or a function that writes them to the path it is given.
Content = bytes | Callable[[Path], object]
# Such as "s3:" or "https:", or a Windows path where there are no drives.
_SCHEME_OR_DRIVE = re.compile(r"[a-z][a-z0-9+]*:$|[a-z]:\\", re.IGNORECASE)


class RefusedError(PitwallError):
    """Writing would have replaced a file that is the user's."""


def local_path(place: str | os.PathLike[str]) -> Path:
    """Where to write, from a path as people type or paste it: with `~`, quotes or `file://`.

    An address is refused: as a Path, s3://bucket/x would make a local folder called "s3:".
    """
    text = os.fspath(place)
    if isinstance(place, str):
        text = text.strip().strip("\"'")
    if text.startswith("file:/"):
        text = unquote(urlsplit(text).path)
    path = Path(text).expanduser()
    for part in path.relative_to(path.anchor).parts:
        if _SCHEME_OR_DRIVE.match(part):
            raise PitwallError(
                f"Cannot write to {text}: {part.partition(':')[0]}: is not a place on this "
                "computer. Give a local path, and copy the files from there."
            )
    return path


@dataclass
class Output:
    """A folder that Pitwall writes into. Files are named by their path inside it, with "/".

    A file is Pitwall's own if its checksum is in the hidden record that `writer` keeps in the
    folder. One that the record does not name, as from version 0.1.0, is put to `recognise`.
    """

    folder: Path
    writer: str | None = None  # Such as "report". With None, no record is kept.
    recognise: Callable[[Path], bool] = lambda path: False
    replace: Literal["nothing", "own", "anything"] = "own"
    advice: str = "Move or delete what is in the way, or choose another place."

    def __post_init__(self) -> None:
        local_path(self.folder)  # For callers that made a Path of an address.

    def owns(self, name: str) -> bool:
        """Whether Pitwall wrote this file, and nobody has changed it since."""
        path = self.folder / name
        if path.is_symlink() or not path.is_file():
            return False
        if name in self._record:
            return _checksum(path) in self._record[name]
        return self.recognise(path)

    def may_write(self, name: str) -> bool:
        path = self.folder / name
        if path.is_dir() or any(parent.is_file() for parent in path.parents):
            return False
        if self.replace == "anything" or not os.path.lexists(path):
            return True
        return self.replace == "own" and self.owns(name)

    def check(self, names: Iterable[str]) -> None:
        """Raise RefusedError unless all may be written. Call it before long work, too."""
        for path in (self.folder, *self.folder.parents):
            if path.is_file():
                raise RefusedError(f"{path} is a file and not a folder, so nothing was written.")
        if taken := [name for name in names if not self.may_write(name)]:
            why = ", which Pitwall did not write or you have changed" * (self.replace == "own")
            raise RefusedError(
                f"{self.folder} already has {listed(taken)}{why}, so nothing was written. "
                + self.advice
            )

    def write(self, files: Mapping[str, Content]) -> list[Path]:
        """Write all of the files or none, and return their paths.

        The first is moved into place last, so let it be the index or manifest. A file that already
        holds the same bytes is not touched.
        """
        changed = {name: data for name, data in files.items() if not self._holds(name, data)}
        self.check(changed)
        # An older version's files join the record too, so that later edits to them are seen.
        noted = {
            name: self.folder / name
            for name in files.keys() - changed.keys() - self._record.keys()
            if self.writer and self.recognise(self.folder / name)
        }
        place = self.folder
        try:
            with ExitStack() as moves:
                for name, content in changed.items():
                    place = self.folder / name
                    scratch = moves.enter_context(replacing(place))
                    if isinstance(content, bytes):
                        scratch.write_bytes(content)
                    else:
                        content(scratch)
                    noted[name] = scratch
                self._note(noted)
        except OSError as error:
            raise PitwallError(f"Cannot write {place}: {error.strerror}.") from error
        return [self.folder / name for name in files]

    def remove_stale(self, keep: Iterable[str], also: Iterable[str] = ()) -> list[str]:
        """Delete Pitwall's own files but for `keep`, and return their names.

        It looks at those in the record, and at `also`, where an older version may have left some.
        """
        root = self.folder.resolve()
        stale = [
            name
            for name in sorted({*self._record, *also} - set(keep))
            if (root / name).resolve().is_relative_to(root) and self.owns(name)
        ]
        for name in stale:
            (root / name).unlink()
            self._record.pop(name, None)
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # It still holds something.
                    (root / folder).rmdir()
        if stale:
            self._save_record()
        return stale

    def _holds(self, name: str, content: Content) -> bool:
        path = self.folder / name
        if self.replace == "nothing" or not isinstance(content, bytes) or not path.is_file():
            return False
        return path.stat().st_size == len(content) and path.read_bytes() == content

    @property
    def _record_path(self) -> Path:
        return self.folder / f".pitwall-{self.writer}-checksums.json"

    @cached_property
    def _record(self) -> dict[str, list[str]]:
        try:
            saved = json.loads(self._record_path.read_bytes())
            return {name: list(checksums) for name, checksums in saved.items()}
        except (OSError, ValueError, TypeError, AttributeError):
            return {}

    def _note(self, scratches: Mapping[str, Path]) -> None:
        """Record the old checksum beside the new, as a kill may come before the file is moved."""
        if self.writer and scratches:
            for name, scratch in scratches.items():
                versions = [self.folder / name, scratch]
                self._record[name] = [_checksum(path) for path in versions if path.is_file()]
            self._save_record()

    def _save_record(self) -> None:
        if self.writer:
            with replacing(self._record_path) as scratch:
                scratch.write_text(json.dumps(self._record, indent=0, sort_keys=True), "utf-8")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path. The file or folder made there becomes `path` if the block succeeds.

    It asks no questions, so use it alone only where no file is the user's, as in the cache.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
