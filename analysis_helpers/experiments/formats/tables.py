"""A trainer's CSV file as named columns of text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.spreadsheet import Header, find_header, read_sheet
from analysis_helpers.common.text import to_utf8
from analysis_helpers.experiments.formats.cells import ESCAPED, numeric_columns, unescaped
from analysis_helpers.experiments.formats.headers import Layout, recognise, respelled

UNFLUSHED_BLOCK = 4096  # Ray's 2018 writer left files that end at a multiple of this.
ROWS_TO_COMPARE = 20  # Enough to show how short a column's cells get.
CUT_ROW = "The last row is cut off, and was dropped."


@dataclass
class Table:
    """A CSV file's cells as text. Rows of another width than the header's are kept apart."""

    layout: str | None  # The name of the one that its header fits.
    preamble: str  # The lines above the header.
    cells: pa.Table
    ragged: list[tuple[int, list[str]]]  # With the number of whole rows before each.
    notes: list[str] = field(default_factory=list)


def read_table(data: bytes, layouts: Sequence[Layout], *, verbatim: bool = False) -> Table:
    """Parse a CSV file, whose header may be of one of the `layouts`. A last row cut off is dropped.

    What spreadsheets and people add is undone, but not with `verbatim`, which is for our own files.
    """
    header = find_header(data, lambda names: recognise(names, layouts))
    header = header or find_header(data, _is_not_a_comment)
    if header is None:
        raise UnreadableError("It is empty.")
    sheet = read_sheet(data, header, verbatim=verbatim)
    layout, cells = recognise(header.names, layouts), _named(header, sheet.columns)
    if layout and not verbatim:
        cells = cells.rename_columns(respelled(cells.column_names, layout))
    places = sheet.lines.searchsorted(list(sheet.ragged)).tolist()
    ragged = list(zip(places, sheet.ragged.values(), strict=True))
    table = Table(layout.name if layout else None, header.title, cells, ragged)
    text = to_utf8(data).rstrip(b"\0")
    in_quotes = text.count(b'"') % 2 != header.title.count('"') % 2
    if in_quotes or not text.endswith((b"\n", b"\r")):
        _drop_cut_row(table, certain=in_quotes or len(data) % UNFLUSHED_BLOCK == 0)
    if re.search(ESCAPED.encode(), text):
        columns = [unescaped(column) for column in table.cells.columns]
        table.cells = pa.table(columns, unescaped(pa.array(table.cells.column_names)).to_pylist())
    return table


def _is_not_a_comment(cells: list[str]) -> bool:
    return any(cells) and not cells[0].startswith("#")


def _named(header: Header, columns: list[pa.ChunkedArray]) -> pa.Table:
    """A nameless or repeated column is called by its place, or dropped if nameless and empty."""
    named: dict[str, pa.ChunkedArray] = {}
    for place, (name, column) in enumerate(zip(header.names, columns, strict=True), 1):
        if name or pc.any(pc.not_equal(column, "")).as_py():
            named[name if name and name not in named else f"{name} (column {place})"] = column
    return pa.table(named)


def _drop_cut_row(table: Table, certain: bool) -> None:
    rows = table.cells.num_rows
    if table.ragged and table.ragged[-1][0] == rows:
        table.ragged.pop()
    elif rows and (certain or _last_cell_looks_cut(table.cells)):
        table.cells = table.cells.slice(0, rows - 1)
    else:
        return  # An editor merely left out the last line ending.
    table.notes.append(CUT_ROW)


def _last_cell_looks_cut(cells: pa.Table) -> bool:
    *above, last = map(len, cells.columns[-1][-ROWS_TO_COMPARE:].to_pylist())
    return last < min(above, default=0)


def read_numbers(table: Table) -> dict[str, np.ndarray]:
    """The numeric columns of a table whose rows should all be as wide as its header."""
    if table.ragged:
        table.notes.append(ragged_note(table))
    cells = table.cells
    return numeric_columns(zip(cells.column_names, cells.columns, strict=True), table.notes)


def ragged_note(table: Table) -> str:
    at, row = table.ragged[0]
    return (
        f"{len(table.ragged):,} rows do not fit the header and were skipped: the first, after row"
        f" {at}, has {len(row)} cells for {table.cells.num_columns} columns."
    )
