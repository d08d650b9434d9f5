"""CSV files as trainers leave them and as spreadsheets save them, and their cells as numbers."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from analysis_helpers.readers.text import to_utf8
from analysis_helpers.sources.files import UnreadableError

MAX_ROW_BYTES = 16 * 2**20
MAX_COLUMNS = 20_000
HEADER_BYTES = 2**18
UNFLUSHED_BLOCK = 4096  # Ray's 2018 writer left files that end at a multiple of this.

# A header is recognised by holding all the names of one of these.
_LAYOUTS = (
    ("coach", {"Episode #"}),
    ("dump", {"Episode Steps"}),
    ("ray", {"training_iteration"}),
    ("ray", {"timesteps_total"}),
    ("monitor", {"r", "l", "t"}),
    ("sb3", {"time/total_timesteps"}),
)
_NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)$"
_MISSING = pa.array(["", "none", "null", "na", "n/a", "#n/a", "-"])
_FORMULA = re.compile(r"'*[-=+@\t\r]")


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
        for layout, needed in _LAYOUTS:
            if needed <= names:
                return layout, start, delimiter
        if first is None and any(names) and not text.startswith("#"):
            first = None, start, delimiter
        start += len(line)
    return first or (None, len(data), ",")


def read_table(raw: bytes) -> Table:
    """Parse a CSV file. A last row that was cut off is dropped, as are empty and header rows."""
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
    _drop_filler(table)
    if delimiter != "," or re.search(rb'"-?[\d.]+,\d', data):
        table.cells = _plain_numbers(table.cells)
    if re.search(rb"'[-=+@\t\r]", data):
        columns = [_unescaped(column) for column in table.cells.columns]
        table.cells = pa.table(columns, _unescaped(pa.array(table.cells.column_names)).to_pylist())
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
    table.ragged = [(at, row) for at, row in table.ragged if "".join(row).strip()]
    empty = repeated = np.ones(table.cells.num_rows, bool)
    for name, column in zip(table.cells.column_names, table.cells.columns, strict=True):
        empty = empty & pc.equal(column, "").to_numpy()
        repeated = repeated & pc.ends_with(column, name).to_numpy()
        if not (empty | repeated).any():
            return
    keep = ~(empty | repeated)
    before = np.r_[0, np.cumsum(keep)]
    table.cells = table.cells.filter(keep)
    table.ragged = [(int(before[at]), row) for at, row in table.ragged]


def _plain_numbers(cells: pa.Table) -> pa.Table:
    """Undo decimal commas and grouped thousands, when some cell shows which mark is which."""

    def shows_decimal(mark: str, other: str) -> bool:
        for column in cells.columns:
            fits = pc.match_substring_regex(column, rf"^-?[0-9{other}]+[{mark}][0-9]+$")
            grouped = pc.match_substring_regex(column, rf"^-?[1-9][0-9]?[0-9]?[{mark}][0-9]{{3}}$")
            if pc.any(pc.and_not(fits, grouped)).as_py():
                return True
        return False

    comma, point = shows_decimal(",", "."), shows_decimal(".", ",")
    if not (comma or point):
        return cells
    decimal, group = (",", ".") if comma else (".", ",")
    # With both marks in use as decimals, neither can be taken for grouping.
    whole = "[0-9]+" if comma and point else f"([0-9]+|[1-9][0-9]?[0-9]?([{group}][0-9]{{3}})+)"
    pattern = f"^[-+]?{whole}([{decimal}][0-9]+)?([eE][-+]?[0-9]+)?$"
    columns = []
    for column in cells.columns:
        plain = pc.replace_substring(pc.replace_substring(column, group, ""), decimal, ".")
        columns.append(pc.if_else(pc.match_substring_regex(column, pattern), plain, column))
    return pa.table(columns, cells.column_names)


def to_numbers(cells: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Floats, with NaN for missing cells; and which cells hold text that is not a number."""
    try:
        values = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64())
        return values.to_numpy(zero_copy_only=False), np.zeros(len(cells), bool)
    except pa.ArrowInvalid:
        pass
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.if_else(pc.equal(text, "true"), "1", pc.if_else(pc.equal(text, "false"), "0", text))
    # RLlib logs some scalars as arrays of one.
    text = pc.replace_substring_regex(text, r"^\[ *([^ ,\]]{1,40}) *\]$", r"\1")
    numeric = pc.match_substring_regex(text, _NUMBER)
    values = pc.if_else(numeric, text, None).cast(pa.float64())
    other = pc.invert(pc.or_(numeric, pc.is_in(text, _MISSING)))
    return values.to_numpy(zero_copy_only=False), other.to_numpy(zero_copy_only=False)


def numeric_columns(
    columns: Iterable[tuple[str, pa.Array | pa.ChunkedArray]], notes: list[str]
) -> dict[str, np.ndarray]:
    """The columns that hold numbers. Stray text among numbers is noted and left missing."""
    numbers = {}
    for name, cells in columns:
        values, other = to_numbers(cells)
        count = np.count_nonzero(~np.isnan(values))
        if count:
            numbers[name] = values
        if other.any():
            row = int(other.argmax())
            cell = cells[row].as_py()[:40]
            if count or re.fullmatch(r"\W?[\d\s.,'\u2019]*\d\s?%?", cell):
                notes.append(
                    f"{other.sum():,} cells of {name!r} are not plain numbers and count as missing,"
                    f" first {cell!r} in row {row + 1}."
                )
    return numbers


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


def csv_line(cells: Iterable[str]) -> str:
    """One row. Text that a spreadsheet would run gains an apostrophe, which `read_table` drops."""
    return (",".join(map(_written, cells)) or '""') + "\n"


def _written(cell: str) -> str:
    if _FORMULA.match(cell) and not re.match(_NUMBER, cell):
        cell = "'" + cell
    if "," in cell or '"' in cell or "\n" in cell or "\r" in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _unescaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(cells, r"^'('*[-=+@\t\r])", r"\1")


def csv_bytes(cells: pa.Table) -> bytes:
    """A whole table of text as `csv_line` would write it, many times faster."""
    columns = []
    for column in cells.columns:
        if not pc.all(pc.match_substring_regex(column, f"{_NUMBER}|^$")).as_py():
            column = pa.array(map(_written, column.to_pylist()), pa.string())
        columns.append(column)
    lines = pc.binary_join_element_wise(*columns, ",").to_pylist()
    return "\n".join([csv_line(cells.column_names)[:-1], *lines, ""]).encode()
