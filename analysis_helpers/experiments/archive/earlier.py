"""The archives already in the output folder: which is this trial's, and may it be replaced?"""

import json
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.common.writing import RefusedError
from analysis_helpers.experiments.archive.columns import cleaned_cells
from analysis_helpers.experiments.archive.contents import CONFIG, RESULTS, Contents
from analysis_helpers.experiments.archive.event_files import without_private_records
from analysis_helpers.experiments.archive.thinning import from_ranges, unpack
from analysis_helpers.experiments.formats import ray
from analysis_helpers.experiments.formats.cells import to_numbers
from analysis_helpers.experiments.formats.ray import ARCHIVE_MANIFEST, EVENTS
from analysis_helpers.experiments.formats.settings import read_document

# What reading a folder raises if it is not an archive, or no longer as Pitwall wrote it.
_NOT_OURS = (
    *(OSError, ValueError, LookupError, TypeError, AttributeError),
    *(UnreadableError, zipfile.BadZipFile, zlib.error),
)


@dataclass
class Earlier:
    """An archive that an earlier run wrote."""

    folder: Path
    source: str
    identity: str
    source_rows: int
    rows_for_size: str
    was_thinned: bool
    limit: int | None

    @cached_property
    def cells(self) -> pa.Table:
        return unpack((self.folder / RESULTS).read_bytes()).cells

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions, in the source, of the rows that it holds."""
        return np.setdiff1d(np.arange(self.source_rows), from_ranges(self.rows_for_size))

    def is_of(self, new: Contents) -> bool:
        """Whether it was made from the same trial, at the same length or a shorter one.

        Names and settings repeat between experiments, so every stored value must agree too.
        """
        shorter, longer = sorted([f"/{self.source}", f"/{new.manifest['source']}"], key=len)
        if not longer.endswith(shorter) or self.source_rows > new.results.cells.num_rows:
            return False
        try:
            params = read_document((self.folder / CONFIG).read_bytes(), CONFIG)
            return (
                self.identity == new.identity(params)
                and repr(new.cleaner.settings(params)) == repr(new.params)  # 0.1.0 hid less.
                and all(self._agrees(name, new) for name in self.cells.column_names)
            )
        except _NOT_OURS:
            return False

    def _agrees(self, name: str, new: Contents) -> bool:
        if name in new.results.numbers:
            numbers = to_numbers(self.cells[name])[0]
            return np.array_equal(numbers, new.results.numbers[name][self.rows], equal_nan=True)
        if name in new.results.cells.column_names:
            cells = cleaned_cells(name, self.cells[name].combine_chunks(), new.cleaner)
            return cells.equals(new.results.cells[name].take(self.rows).combine_chunks())
        return True  # It would be lost, which is for `lost_to` to say.

    def lost_to(self, new: Contents) -> list[str]:
        """What it holds and the new archive would not."""
        # Under the same bound, a trial that has grown must give up old rows for new ones.
        thinned_alike = self.was_thinned and (new.limit or 0) >= (self.limit or 0)
        kept = new.results.cells.column_names if thinned_alike else new.packed.columns
        lost = []
        if not thinned_alike and (rows := len(np.setdiff1d(self.rows, new.packed.rows))):
            lost.append(counted(rows, "row"))
        lost += [f"the column {name}" for name in self.cells.column_names if name not in kept]
        for name, data in new.files.items():
            if name.startswith(EVENTS) and (self.folder / name).is_file():
                old, _ = without_private_records((self.folder / name).read_bytes(), new.cleaner)
                if not data.startswith(old):
                    lost.append(f"events in {name}")
        return lost


class EarlierArchives:
    """Those in an output folder, but for any that the source lies in or leads to."""

    def __init__(self, output: Path, being_read: list[Path]) -> None:
        in_use = {folder for path in being_read for folder in (path, *path.parents)}
        self._by_name: dict[str, list[Earlier]] = defaultdict(list)
        cleaner = Cleaner()
        for path in sorted(output.glob(f"[0-9]*/{ARCHIVE_MANIFEST}")):
            if path.parent.resolve() not in in_use and (archive := _read(path, cleaner)):
                self._by_name[archive.source.rpartition("/")[2]].append(archive)

    def claim(self, new: Contents) -> Path | None:
        """The folder of this trial's own archive, if it has one. Raises if that holds more."""
        source = new.manifest["source"]
        namesakes = self._by_name[source.rpartition("/")[2]]
        for archive in sorted(namesakes, key=lambda archive: archive.source != source):
            if archive.is_of(new):
                namesakes.remove(archive)
                if lost := archive.lost_to(new):
                    raise RefusedError(
                        f"{archive.folder} was not replaced, as that would lose {listed(lost)}."
                        " Choose another --output-dir, or delete that folder first."
                    )
                return archive.folder
        return None


def _read(path: Path, cleaner: Cleaner) -> Earlier | None:
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != ray.ARCHIVE_FORMAT or manifest["version"] > ray.ARCHIVE_VERSION:
            return None
        left_out = manifest["left_out"]
        return Earlier(
            folder=path.parent,
            source=cleaner.text(manifest["source"]),
            identity=manifest["identity"],
            source_rows=int(manifest["rows"]["source"]),
            rows_for_size=left_out["rows_for_size"],
            was_thinned=bool(left_out["rows_for_size"] or left_out["columns_for_size"]),
            limit=manifest["max_bytes"],
        )
    except _NOT_OURS:
        return None
