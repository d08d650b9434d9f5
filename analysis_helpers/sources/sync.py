"""Keep a local copy of an S3 prefix."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.common.writing import write_files
from analysis_helpers.sources import s3
from analysis_helpers.sources.listing import list_files, read_all

RECORD = ".pitwall-sync.json"


class Synced(NamedTuple):
    fetched: int
    unchanged: int
    problems: list[Problem]


def sync_folder(
    url: str,
    folder: Path,
    wanted: Callable[[str], bool],
    *,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> Synced:
    """Fetch the wanted objects that are new or changed. Nothing local is ever deleted."""
    if not s3.is_s3(url):
        raise PitwallError(f"{url} is not an S3 address. It should look like s3://bucket/prefix.")
    listing = list_files(url, profile=profile, endpoint_url=endpoint_url)
    folder = folder.expanduser().resolve()
    record = _read_record(folder)
    problems, targets, stale = [], {}, []
    for file in (file for file in listing.files if wanted(file.path)):
        if (target := _target(folder, file.path)) is None:
            problems.append(
                Problem(file.path, "Skipped: its key is no valid path inside the folder.")
            )
            continue
        targets[file.path] = target
        if not target.is_file() or record.get(file.path) != _stamp(file.version, target):
            stale.append(file)
    fetched = 0
    try:
        for file, data in read_all(stale):
            target = targets[file.path]
            if isinstance(data, PitwallError):
                problems.append(Problem(file.path, str(data)))
            elif target.is_dir() or any(parent.is_file() for parent in target.parents):
                problems.append(Problem(file.path, "Skipped: a file and a folder share a name."))
            else:
                write_files({target: data})
                version = "" if file.path in listing.changed else file.version
                record[file.path] = _stamp(version, target)
                fetched += 1
    finally:  # An interrupted sync goes on where it stopped.
        write_files({folder / RECORD: json.dumps(record).encode()})
    return Synced(fetched, len(targets) - len(stale), problems)


def _read_record(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _stamp(version: str, target: Path) -> str:
    stat = target.stat()
    return f"{version} {stat.st_size} {stat.st_mtime_ns}"


def _target(folder: Path, key: str) -> Path | None:
    if os.name == "nt":  # DeepRacer on AWS puts colons in its names.
        key = re.sub(r'[:*?"<>|]', "_", key)
    parts = re.split(r"[/\\]", key)
    if {"", ".", ".."} & set(parts) or "\0" in key or max(len(p.encode()) for p in parts) > 255:
        return None
    target = folder.joinpath(*parts)
    return target if target.resolve().is_relative_to(folder) else None
