"""Write files whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from analysis_helpers.common.errors import PitwallError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    scratch = _beside(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_files(files: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then move them in, the first one last."""
    try:
        with ExitStack() as moves:
            for path, data in files.items():
                moves.enter_context(replacing(path)).write_bytes(data)
    except OSError as error:
        raise PitwallError(f"Cannot write {error.filename2 or path}: {error.strerror}.") from error


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder`, or whose files replace those in it."""
    scratch = _beside(folder)
    scratch.mkdir()
    try:
        yield scratch
        if folder.exists():
            for path in list(scratch.iterdir()):
                path.replace(folder / path.name)
        else:
            scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
