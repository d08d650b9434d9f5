"""Fit a trial's table into a zip file of a given size, losing as little as can be."""

import io
import math
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.experiments.archive.importance import (
    ESSENTIAL_COLUMNS,
    column_worth,
    rows_by_importance,
)
from analysis_helpers.experiments.formats.cells import csv_bytes
from analysis_helpers.experiments.formats.ray import live_rows
from analysis_helpers.experiments.formats.tables import Table, read_table
from analysis_helpers.experiments.formats.trainers import LAYOUTS
from analysis_helpers.experiments.trials import Columns

MEMBER = "progress.csv"
ENOUGH_ROWS = 200  # A curve keeps its shape with these. Below it, columns go before more rows do.
# Deflate's levels. The quick one takes under half the time, for files 2 to 5% larger.
QUICK, TIGHT = 4, 6
_FIRST_STRIDE = 16  # Of the searches. Packing few rows or columns costs little, so they start low.


@dataclass
class Packed:
    """results.zip, and the rows and columns of the table that are in it."""

    data: bytes
    rows: np.ndarray
    columns: list[str]


def pack_whole(cells: pa.Table) -> Packed:
    return Packed(_zipped(cells, QUICK), np.arange(cells.num_rows), cells.column_names)


def _pack(cells: pa.Table, rows: np.ndarray, columns: list[str]) -> Packed:
    return Packed(_zipped(cells.select(columns).take(rows), TIGHT), rows, columns)


def _zipped(cells: pa.Table, level: int) -> bytes:
    """The same table gives the same bytes."""
    stream = io.BytesIO()
    member = zipfile.ZipInfo(MEMBER)
    member.external_attr = 0o644 << 16  # Its Unix permissions.
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(member, csv_bytes(cells), zipfile.ZIP_DEFLATED, level)
    return stream.getvalue()


def unpack(data: bytes) -> Table:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return read_table(archive.read(MEMBER), LAYOUTS, verbatim=True)


def pack_within(cells: pa.Table, numbers: Columns, limit: int) -> Packed:
    """Give up arrays first, then rows, then other columns. Ends and extremes always stay."""
    columns = cells.column_names
    if packed := _all_rows_within(cells, columns, limit):
        return packed
    if arrays := {name for name in columns if name not in numbers and _has_arrays(cells[name])}:
        columns = [name for name in columns if name not in arrays]
        if packed := _all_rows_within(cells, columns, limit):
            return packed
    return _thinned(cells.select(columns), numbers, limit)


def _has_arrays(cells: pa.ChunkedArray) -> bool:
    return pc.any(pc.starts_with(cells, "[")).as_py()


def _all_rows_within(cells: pa.Table, columns: list[str], limit: int) -> Packed | None:
    """Try a growing part, since the first rows alone are often too large."""
    count = _FIRST_STRIDE
    while True:
        count = 4 * count if 8 * count < cells.num_rows else cells.num_rows
        packed = _pack(cells, np.arange(count), columns)
        if len(packed.data) > limit:
            return None
        if count == cells.num_rows:
            return packed


def _thinned(cells: pa.Table, numbers: Columns, limit: int) -> Packed:
    """As many columns as fit with ENOUGH_ROWS, and then as many rows as fit with those."""
    live = live_rows(numbers, cells.num_rows)
    # No row takes less than a byte, so no more than `limit` of them need ranking.
    ranked, required = rows_by_importance({n: values[live] for n, values in numbers.items()}, limit)
    optional = [name for name in cells.column_names if name not in ESSENTIAL_COLUMNS]
    optional.sort(key=lambda name: (-column_worth(name, numbers), pc.unique(cells[name]).nbytes))

    @cache
    def best(rows: int, optional_columns: int) -> Packed:
        gone = set(optional[optional_columns:])
        columns = [name for name in cells.column_names if name not in gone]
        return _pack(cells, np.sort(live[ranked[:rows]]), columns)

    enough = max(required, min(ENOUGH_ROWS, len(ranked)))
    fewest = 1 if len(optional) == cells.num_columns else 0  # A table needs a column.
    columns = _most(lambda count: len(best(enough, count).data), limit, fewest, len(optional))
    rows = _most(lambda count: len(best(count, columns).data), limit, required, len(ranked))
    packed = best(rows, columns)
    if len(packed.data) > limit:
        need = math.ceil(len(packed.data) / 100) / 10
        raise PitwallError(f"Its first, last, best and worst rows alone need {need:g} KB.")
    return packed


def _most(size: Callable[[int], int], limit: int, least: int, most: int) -> int:
    """The largest count whose size is within the limit, or `least`.

    Interpolation search: sizes grow about linearly, so a few packings find the count.
    """
    low, stride = least, _FIRST_STRIDE
    if size(low) > limit:
        return low
    while size(high := min(low + stride, most)) <= limit:
        if high == most:
            return most
        low, stride = high, stride * 4
    while high - low > 1:
        share = (limit - size(low)) / (size(high) - size(low))
        margin = max(1, (high - low) // 16)  # So that uneven sizes cannot stall the search.
        guess = min(max(low + int(share * (high - low)), low + margin), high - margin)
        low, high = (guess, high) if size(guess) <= limit else (low, guess)
    return low


def ranges(rows: np.ndarray) -> str:
    """Sorted positions as a manifest lists them: from 1, as in "2-3,8"."""
    runs = np.split(rows + 1, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def from_ranges(text: str) -> list[int]:
    ends = [part.split("-") for part in text.split(",") if part]
    return [row for run in ends for row in range(int(run[0]) - 1, int(run[-1]))]
