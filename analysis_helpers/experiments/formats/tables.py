"""CSV files as trainers leave them and as spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.text import to_utf8
from analysis_helpers.experiments.formats.cells import ESCAPED, numeric_columns, unescaped
from analysis_helpers.experiments.formats.headers import recognise, respelled

MAX_ROW_BYTES = 16 * 2**20
MAX_COLUMNS = 20_000
HEADER_BYTES = 2**18
UNFLUSHED_BLOCK = 4096  # Ray's 2018 writer left files that end at a multiple of this.


@dataclass
class Table:
    """A CSV file's cells as text. Rows of another width than the header's are kept apart."""

    layout: str | None
    preamble: str  # The lines above the header.
    cells: pa.Table
    ragged: list[tuple[int, list[str]]]  # With the number of whole rows before each.
    notes: list[str] = field(default_factory=list)


def layout_of(head: bytes) -> str | None:
    """Which trainer's header the start of a file holds, if any."""
    return _find_header(to_utf8(head[:HEADER_BYTES]))[0]


def _find_header(data: bytes) -> tuple[str | None, int, str]:
    start, first = 0, None
    for line in data[:HEADER_BYTES].splitlines(keepends=True)[:20]:
        text = line.decode(errors="replace")
        delimiter = max(",;\t|", key=text.count)
        names = {name.strip().strip('"').strip() for name in text.split(delimiter)}
        if layout := recognise(names):
            return layout, start, delimiter
        if first is None and any(names) and not text.startswith("#"):
            first = None, start, delimiter
        start += len(line)
    return first or (None, len(data), ",")


def read_table(raw: bytes, *, verbatim: bool = False) -> Table:
    """Parse a CSV file. A last row that was cut off is dropped.

    What spreadsheets and people add is undone, but not with `verbatim`, which is for our own files.
    """
    data = to_utf8(raw).rstrip(b"\0")
    if not data.isascii():
        data = data.decode(errors="replace").encode()
    layout, start, delimiter = _find_header(data)
    preamble, data = data[:start].decode(), data[start:]
    if not data:
        raise UnreadableError("It is empty.")
    try:
        cells, ragged = _parse(data, delimiter)
    except (pa.ArrowInvalid, csv.Error) as error:
        raise UnreadableError(f"Not a CSV table: {str(error)[:100]}.") from None
    table = Table(layout, preamble, cells, ragged)
    if not data.endswith((b"\n", b"\r")) or data.count(b'"') % 2:
        _drop_cut_row(table, certain=len(raw) % UNFLUSHED_BLOCK == 0 or data.count(b'"') % 2 == 1)
    if not verbatim:
        _drop_filler(table)
        if layout:
            table.cells = table.cells.rename_columns(respelled(table.cells.column_names, layout))
        if delimiter != "," or re.search(rb'"-?[\d.]+,\d', data):
            table.cells = _plain_numbers(table.cells)
    if re.search(ESCAPED.encode(), data):
        columns = [unescaped(column) for column in table.cells.columns]
        table.cells = pa.table(columns, unescaped(pa.array(table.cells.column_names)).to_pylist())
    return table


def _parse(data: bytes, delimiter: str) -> tuple[pa.Table, list[tuple[int, list[str]]]]:
    def split(text: str) -> list[str]:
        return next(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), [])

    header = [name.strip() for name in split(data[:HEADER_BYTES].decode(errors="ignore"))]
    if not 0 < len(header) <= MAX_COLUMNS:
        raise UnreadableError(f"Refused: its header must have 1 to {MAX_COLUMNS:,} columns.")
    odd: list[tuple[int, str]] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd.append((row.number - 2 - len(odd), row.text))
        return "skip"

    slots = [str(slot) for slot in range(len(header))]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(data + b"\n"),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=MAX_ROW_BYTES, column_names=slots),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
    ).slice(1)
    columns: dict[str, pa.ChunkedArray] = {}
    for slot, (name, column) in enumerate(zip(header, cells.columns, strict=True), 1):
        if name or pc.any(pc.not_equal(column, "")).as_py():
            columns[name if name and name not in columns else f"{name} (column {slot})"] = column
    if not columns:
        raise UnreadableError("It is empty.")
    # The csv module refuses very long cells, and no caller needs those of a ragged row.
    return pa.table(columns), [(at, split(text[:100_000])) for at, text in odd]


def _drop_cut_row(table: Table, certain: bool) -> None:
    rows = table.cells.num_rows
    if table.ragged and table.ragged[-1][0] == rows:
        table.ragged.pop()
    else:
        # An editor may merely have left out the line ending; then the last cell looks whole.
        lengths = [len(cell) for cell in table.cells.columns[-1][-20:].to_pylist()]
        if not lengths or not (certain or lengths[-1] < min(lengths[:-1], default=0)):
            return
        table.cells = table.cells.slice(0, rows - 1)
    table.notes.append("The last row is cut off, and was dropped.")


def _drop_filler(table: Table) -> None:
    """Drop rows without a digit, such as blank ones and units, and repeats of the header."""
    content = "[0-9]" if table.layout else r"\S"
    table.ragged = [(at, row) for at, row in table.ragged if re.search(content, "".join(row))]
    empty = repeated = np.ones(table.cells.num_rows, bool)
    for name, column in zip(table.cells.column_names, table.cells.columns, strict=True):
        empty = empty & ~pc.match_substring_regex(column, content).to_numpy()
        repeated = repeated & pc.ends_with(column, name).to_numpy()
        if not (empty | repeated).any():
            return
    keep = ~(empty | repeated)
    before = np.r_[0, np.cumsum(keep)]
    table.cells = table.cells.filter(keep)
    table.ragged = [(int(before[at]), row) for at, row in table.ragged]


def _plain_numbers(cells: pa.Table) -> pa.Table:
    """Undo decimal commas and grouped thousands, when the cells show which mark is which."""

    def uses_as_decimal(mark: str, other: str) -> int:
        count = 0
        for column in cells.columns:
            fits = pc.match_substring_regex(column, rf"^-?[0-9{other}]+[{mark}][0-9]+$")
            grouped = pc.match_substring_regex(column, rf"^-?[1-9][0-9]?[0-9]?[{mark}][0-9]{{3}}$")
            count += pc.sum(pc.and_not(fits, grouped), min_count=0).as_py()
        return count

    commas, points = uses_as_decimal(",", "."), uses_as_decimal(".", ",")
    if commas == points:
        return cells
    decimal, group = (",", ".") if commas > points else (".", ",")
    groups = f"[{group} '\xa0\u202f]"
    whole = f"([0-9]+|[1-9][0-9]?[0-9]?({groups}[0-9]{{3}})+)"
    pattern = f"^[-+]?{whole}([{decimal}][0-9]+)?([eE][-+]?[0-9]+)?$"
    columns = []
    for column in cells.columns:
        plain = pc.replace_substring(pc.replace_substring_regex(column, groups, ""), decimal, ".")
        columns.append(pc.if_else(pc.match_substring_regex(column, pattern), plain, column))
    return pa.table(columns, cells.column_names)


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
