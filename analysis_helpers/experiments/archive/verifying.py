"""Put a new archive in place only once it has been read back."""

import io
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import filling
from analysis_helpers.experiments.archive.thinning import Packed
from analysis_helpers.experiments.formats.cells import to_numbers
from analysis_helpers.experiments.formats.settings import read_document
from analysis_helpers.experiments.formats.tables import read_table
from analysis_helpers.experiments.formats.trainers import LAYOUTS
from analysis_helpers.experiments.trials import Columns


def install(files: dict[str, bytes], target: Path, check: Callable[[Path], None]) -> None:
    """Write beside the target and check it there, so that a failure spoils nothing."""
    with filling(target) as scratch:
        for name, data in files.items():
            with (scratch / name).open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())  # The user may delete the source next.
        check(scratch)


def verify(
    folder: Path,
    files: dict[str, bytes],
    cells: pa.Table,
    logged: Columns,
    packed: Packed,
    params: dict[str, Any],
) -> None:
    """Raise unless the files on disk hold the source's cells, numbers and settings."""

    def require(same: bool, what: str) -> None:
        if not same:
            raise PitwallError(f"The archive did not read back the same ({what}); it was not kept.")

    for name, data in files.items():
        require((folder / name).read_bytes() == data, name)
    require(repr(read_document(files["config.yaml"], "config.yaml")) == repr(params), "settings")
    with zipfile.ZipFile(io.BytesIO(packed.data)) as archive:
        back = read_table(archive.read("progress.csv"), LAYOUTS, verbatim=True)
    require(back.layout == "ray", "no training_iteration or timesteps_total")
    require(back.cells.num_columns == len(packed.columns), "number of columns")
    for name, column in zip(packed.columns, back.cells.columns, strict=True):
        require(column.equals(cells[name].take(packed.rows)), name)
        if name in logged:
            numbers = to_numbers(column)[0]
            require(np.array_equal(numbers, logged[name][packed.rows], equal_nan=True), name)
