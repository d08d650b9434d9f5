"""Read a new archive back, the way that anyone would load it later."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from analysis_helpers.errors import PitwallError
from analysis_helpers.experiments.model import Columns
from analysis_helpers.experiments.ray import metrics
from analysis_helpers.experiments.ray_files import read_progress
from analysis_helpers.experiments.settings import read_document
from analysis_helpers.experiments.thinning import Cells, Packed


def verify(
    folder: Path,
    files: dict[str, bytes],
    cells: Cells,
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
        records = read_progress(archive.read("progress.csv"), from_tune=False).records
    rows = packed.rows.tolist()
    require(len(records) == len(rows), "number of rows")
    numbers = metrics(records, [])
    for name in packed.columns:
        if name in logged:
            back = numbers.get(name.strip(), np.full(len(rows), np.nan))
            require(np.array_equal(back, logged[name][rows], equal_nan=True), name)
        else:
            column = cells[name]
            require([r.get(name.strip()) for r in records] == [column[r] for r in rows], name)
