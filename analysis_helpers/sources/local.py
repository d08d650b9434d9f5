"""Folders and files on this machine."""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.common.wording import some_of
from analysis_helpers.sources.files import File, Listing, Source, is_clutter

MAX_FILES = 1_000_000
# What marks a Python environment, and the folders that it fills. A racer's own may lie beside them.
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_ENVIRONMENT_FOLDERS = {"bin", "etc", "include", "lib", "lib64", "library", "pkgs", "scripts"}
_ENVIRONMENT_FOLDERS |= {"share", "man", "ssl", "dlls", "envs"}


def list_local(source: Source, without: Collection[str] = ()) -> Listing:
    """List a folder's files at any depth, or the one file named."""
    root = Path(source).expanduser().resolve()
    listing = Listing(root.name, str(root))
    if root.is_file():
        listing.files.append(_file(listing, root.name, str(root), root.stat()))
    elif root.is_dir():
        _walk(listing, root, set(without))
    else:
        raise PitwallError(_not_found(root))
    if any(file.name == "xl.meta" for file in listing.files):
        raise PitwallError(
            f"{root} is MinIO's own data folder, where objects are not plain files. Read it through"
            " MinIO: use s3://BUCKET/PREFIX with the endpoint http://localhost:9000"
            " (http://minio:9000 inside a container) and the profile 'minio'."
        )
    return listing


def _walk(listing: Listing, root: Path, without: set[str]) -> None:
    folders, seen = [("", str(root))], {str(root)}
    while folders:
        prefix, folder = folders.pop()
        try:
            entries = _entries(folder)
        except OSError as error:
            listing.problems.append(Problem(prefix or root.name, f"Skipped: {error.strerror}."))
            continue
        for entry in entries:
            if prefix + entry.name in without:
                continue
            try:
                if entry.is_file():
                    file = _file(listing, prefix + entry.name, entry.path, entry.stat())
                    listing.files.append(file)
                elif entry.is_dir() and (real := os.path.realpath(entry.path)) not in seen:
                    seen.add(real)  # Links may form a loop.
                    folders.append((f"{prefix}{entry.name}/", entry.path))
            except OSError as error:
                listing.problems.append(Problem(prefix + entry.name, f"Skipped: {error.strerror}."))
        if len(listing.files) > MAX_FILES:
            raise PitwallError(f"{root} holds over {MAX_FILES:,} files. Name a folder inside it.")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds of the user's own, with links last so that real names win."""
    entries = [entry for entry in os.scandir(folder) if not is_clutter(entry.name)]
    if any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
        tools = _ENVIRONMENT_MARKS | _ENVIRONMENT_FOLDERS
        entries = [entry for entry in entries if entry.name.lower() not in tools]
    return sorted(entries, key=os.DirEntry.is_symlink)


def _file(listing: Listing, path: str, full: str, stat: os.stat_result) -> File:
    version = _version(stat)
    read = partial(_read, listing.changed, path, full, version)
    # A name that is not valid Unicode could be neither cached nor shown.
    shown = path.encode(errors="replace").decode()
    return File(shown, stat.st_size, version, read, full, modified=stat.st_mtime, read_start=read)


def _version(stat: os.stat_result) -> str:
    # ctime gives away an edit that kept the size and restored the modification time.
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def _read(changed: set[str], path: str, full: str, version: str, size: int = -1) -> bytes:
    try:
        with open(full, "rb", buffering=0) as stream:  # noqa: PTH123 (a Path costs more than a small read)
            data = stream.read(size)
            if _version(os.fstat(stream.fileno())) != version:
                changed.add(path)
    except OSError as error:
        raise UnreadableError(f"Cannot be read: {error.strerror}.") from error
    return data


def _not_found(path: Path) -> str:
    parent = next(folder for folder in path.parents if folder.is_dir())
    names = sorted(entry.name for entry in parent.iterdir() if not is_clutter(entry.name))
    return f"There is no file or folder {path}. {parent} holds {some_of(names, near=path.name)}."
