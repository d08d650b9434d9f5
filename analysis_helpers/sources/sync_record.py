"""What a folder is a copy of, and which version of each object it holds."""

import json
import os
import re
from pathlib import Path

from analysis_helpers.common.writing import RefusedError, replacing
from analysis_helpers.sources import s3
from analysis_helpers.sources.files import File, Listing

RECORD = ".pitwall-sync.json"


class SyncRecord:
    """A JSON object that gives each file a stamp: "VERSION SIZE MTIME", the last two on disk.

    Two more keys say where the files came from. Version 0.1.0 did not write those.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            saved = dict(json.loads((folder / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            saved = {}
        # No file's name starts with a slash.
        self._url, self._location = saved.pop("/url", None), saved.pop("/location", None)
        stamps = {local_name(key): str(stamp) for key, stamp in saved.items()}
        self._stamps = {name: stamp for name, stamp in stamps.items() if (folder / name).is_file()}

    @property
    def is_empty(self) -> bool:
        return not self._stamps

    def claim(self, url: str, listing: Listing) -> None:
        """Make it the record of this prefix, or raise if the folder is a copy of another."""
        url = "s3://{}/{}".format(*s3.split_url(url))
        # One server can have two addresses, and two servers the same bucket and prefix.
        is_same = self._location == listing.location or self._shares_a_trace(listing)
        if self._stamps and not (is_same and self._url in (url, None)):
            other = "another prefix or server" if self._url in (url, None) else self._url
            raise RefusedError(
                f"{self.folder} is a copy of {other}, so nothing was written. "
                f"Give {url} a folder of its own."
            )
        self._url, self._location = url, listing.location

    def is_untouched(self, path: Path) -> bool:
        """Whether a file has the size and time that the last sync left it with."""
        stamp = self._stamps.get(path.relative_to(self.folder).as_posix(), "")
        return stamp.endswith(_size_and_time(path))

    def is_current(self, file: File) -> bool:
        return self._has_version(file) and self.is_untouched(self.folder / local_name(file.path))

    def note(self, file: File, *, version_is_known: bool) -> None:
        name, version = local_name(file.path), file.version if version_is_known else ""
        self._stamps[name] = version + _size_and_time(self.folder / name)

    def save(self) -> None:
        origin = {"/url": self._url, "/location": self._location}
        with replacing(self.folder / RECORD) as scratch:
            scratch.write_text(json.dumps(origin | self._stamps), "utf-8")

    def _has_version(self, file: File) -> bool:
        return self._stamps.get(local_name(file.path), "").startswith(f"{file.version} ")

    def _shares_a_trace(self, listing: Listing) -> bool:
        """Two jobs can have the same settings, but never the same trace."""
        suffix = ".csv" if any(name.endswith(".csv") for name in self._stamps) else ""
        return any(self._has_version(file) for file in listing.files if file.path.endswith(suffix))


def local_name(key: str) -> str:
    """Windows forbids some characters, such as the colons in DeepRacer on AWS's names."""
    return re.sub(r'[:*?"<>|]', "_", key) if os.name == "nt" else key


def _size_and_time(path: Path) -> str:
    stat = path.stat()
    return f" {stat.st_size} {stat.st_mtime_ns}"
