"""Put a new archive in place only once it has been read back."""

import json
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import Output
from analysis_helpers.experiments.archive.contents import CONFIG, Contents
from analysis_helpers.experiments.archive.thinning import unpack
from analysis_helpers.experiments.formats.cells import to_numbers
from analysis_helpers.experiments.formats.ray import ARCHIVE_MANIFEST
from analysis_helpers.experiments.formats.settings import read_document


def install(contents: Contents, folder: Path, *, over_its_own: bool) -> None:
    """Write the archive whole or not at all. Other files in the folder stay."""
    _verify(contents)
    manifest = json.dumps(contents.manifest, indent=2).encode() + b"\n"
    files = {ARCHIVE_MANIFEST: manifest} | contents.files
    try:
        output = Output(folder, recognise=lambda _: over_its_own)
        output.write({name: partial(_store, name, data) for name, data in files.items()})
    finally:
        with suppress(OSError):
            folder.rmdir()  # Only a failure leaves it empty.


def _store(name: str, data: bytes, scratch: Path) -> None:
    with scratch.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())  # The user may delete the source next.
    _require(scratch.read_bytes() == data, name)


def _verify(contents: Contents) -> None:
    """Raise unless the files, parsed again, give the source's cells, numbers and settings."""
    packed, results = contents.packed, contents.results
    # As text, since NaN does not equal itself.
    params = read_document(contents.files[CONFIG], CONFIG)
    _require(repr(params) == repr(contents.params), "settings")
    back = unpack(packed.data)
    _require(back.layout == "ray", "no training_iteration or timesteps_total")
    _require(back.cells.num_columns == len(packed.columns), "number of columns")
    for name, cells in zip(packed.columns, back.cells.columns, strict=True):
        _require(cells.equals(results.cells[name].take(packed.rows)), name)
        if name in results.numbers:
            numbers = results.numbers[name][packed.rows]
            _require(np.array_equal(to_numbers(cells)[0], numbers, equal_nan=True), name)


def _require(same: bool, what: str) -> None:
    if not same:
        raise PitwallError(f"The archive did not read back the same ({what}); it was not kept.")
