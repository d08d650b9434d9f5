"""CSV files as programs write them and as spreadsheets save them again.

`find_header` looks at the first bytes, and `read_sheet` gives the cells under that header.
"""

import codecs
import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.text import to_text, to_utf8

SEPARATORS = ",;\t|"
HEADER_BYTES = 2**18  # RLlib's header alone can take 100 KB.
MAX_TITLE_LINES = 20
MAX_LINES = 10_000_000  # A day of DeepRacer on one worker is 1.3 million steps.
MAX_RAGGED_ROWS = 2_000_000  # These are split in Python, at some 30 times the cost.
MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 16 * 2**20

_MINUS = "\N{MINUS SIGN}"
_QUOTED_NUMBER = re.compile(rb'"-?[\d.]+,\d')


class Header(NamedTuple):
    names: list[str]
    separator: str
    line: int  # Counted from 1.
    title: str  # The lines above it.


@dataclass
class Sheet:
    """The rows under a header, as text. Rows of another width than the header's are kept apart.

    Line numbers count from 1, and take a cell with line breaks in it as one line.
    """

    columns: list[pa.ChunkedArray]  # One for each name in the header.
    lines: np.ndarray  # The line of each row of `columns`.
    ragged: dict[int, list[str]]  # By line.
    repeated_headers: list[int]  # Their lines. Files that were joined each bring one.

    def rows(self) -> dict[int, list[str]]:
        """Every row, ragged or not, by line and in order."""
        cells = zip(*(column.to_pylist() for column in self.columns), strict=True)
        rows = dict(zip(self.lines.tolist(), map(list, cells), strict=True)) | self.ragged
        return dict(sorted(rows.items()))


def find_header(data: bytes, is_header: Callable[[list[str]], object]) -> Header | None:
    """The first of a file's opening lines whose cells `is_header` accepts."""
    lines = io.StringIO(to_text(data[:HEADER_BYTES]), newline="").readlines()
    for at, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        separator = max(SEPARATORS, key=line.count)
        names = [name.strip() for name in _first_row(lines[at:], separator)]
        if is_header(names):
            return Header(names, separator, at + 1, "".join(lines[:at]))
    return None


def require_few_lines(data: bytes) -> None:
    """Refuse a file whose lines, however short, would fill the memory once they are split."""
    if len(data) > MAX_LINES and max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise UnreadableError(f"Refused: it has over {MAX_LINES:,} lines.")


def read_sheet(data: bytes, header: Header, *, verbatim: bool = False) -> Sheet:
    """The rows under the header, without empty ones, and with numbers spelled as in Python.

    With `verbatim`, which is for files that Pitwall wrote, every row and cell stays as it is.
    """
    require_few_lines(data)
    if len(header.names) > MAX_COLUMNS:
        raise UnreadableError(f"Refused: it has over {MAX_COLUMNS:,} columns.")
    data = to_utf8(data).rstrip(b"\0")  # A crash can leave zeros at the end.
    if not data.isascii():  # Arrow needs valid text, and each joined file may bring its mark.
        data = to_text(data.replace(b"\n" + codecs.BOM_UTF8, b"\n")).encode()
    data = data[len(header.title.encode()) :] + b"\n"
    sheet = _parse(data, header)
    if verbatim:
        return sheet
    if header.separator != "," or _QUOTED_NUMBER.search(data) or _MINUS.encode() in data:
        sheet = _with_plain_numbers(sheet)
    return _without_filler(sheet, header)


def _first_row(lines: list[str], separator: str) -> list[str]:
    """The cells of the first line, and of those that a quoted cell runs on into."""
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # Such as a cell too long for the csv module.
        return lines[:1]


def _parse(data: bytes, header: Header) -> Sheet:
    lines = _filled_lines(data) + header.line
    ragged: dict[int, str] = {}  # By place among the rows, where the header is 0.

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text[: csv.field_size_limit()]
        return "skip" if len(ragged) <= MAX_RAGGED_ROWS else "error"

    slots = [str(slot) for slot in range(len(header.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=MAX_ROW_BYTES, column_names=slots
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if len(ragged) > MAX_RAGGED_ROWS:
            reason = f"Refused: over {MAX_RAGGED_ROWS:,} rows do not fit its header."
            raise UnreadableError(reason) from None
        raise UnreadableError(f"Not a CSV table: {str(error)[:100]}.") from None
    if 0 in ragged:
        raise UnreadableError("Not a CSV table: the quotes in its header do not pair up.")
    return Sheet(
        table.slice(1).columns,
        np.delete(lines, list(ragged))[1 : table.num_rows],
        {int(lines[at]): _first_row([row], header.separator) for at, row in ragged.items()},
        [],
    )


def _filled_lines(data: bytes) -> np.ndarray:
    """Which lines, counted from 0, are not blank. Arrow passes over the others uncounted."""
    text, (newline, carriage) = np.frombuffer(data, np.uint8), b"\n\r"
    ends = np.flatnonzero((text[:-1] == newline) | (text[:-1] == carriage))
    ends = ends[(text[ends] == newline) | (text[ends + 1] != newline)]
    first_bytes = text[np.r_[0, ends + 1]]
    return np.flatnonzero((first_bytes != newline) & (first_bytes != carriage))


def _without_filler(sheet: Sheet, header: Header) -> Sheet:
    """Drop empty rows and repeats of the header."""
    empty = repeated = np.ones(len(sheet.lines), bool)
    for name, column in zip(header.names, sheet.columns, strict=True):
        if not (empty | repeated).any():  # As a rule, the first column settles it.
            break
        cells = pc.utf8_trim_whitespace(column)
        empty = empty & pc.equal(cells, "").to_numpy()
        repeated = repeated & pc.equal(cells, name).to_numpy()
    keep = ~(empty | repeated)
    return Sheet(
        sheet.columns if keep.all() else [column.filter(keep) for column in sheet.columns],
        sheet.lines[keep],
        {line: row for line, row in sheet.ragged.items() if "".join(row).strip()},
        sheet.lines[repeated].tolist(),
    )


def _with_plain_numbers(sheet: Sheet) -> Sheet:
    ragged = pa.chunked_array([[cell for row in sheet.ragged.values() for cell in row]], "string")
    columns = [
        pc.replace_substring_regex(pc.utf8_trim_whitespace(column), f"^{_MINUS}", "-")
        for column in (*sheet.columns, ragged)
    ]
    commas, points = (sum(_count_decimals(c, mark) for c in columns) for mark in ",.")
    if commas != points:  # Else "1,234" could be either, and stays text for the caller to name.
        columns = [_plain_numbers(column, "," if commas > points else ".") for column in columns]
    cells = iter(columns.pop().to_pylist())
    rows = {line: [next(cells) for _ in row] for line, row in sheet.ragged.items()}
    return replace(sheet, columns=columns, ragged=rows)


def _count_decimals(cells: pa.ChunkedArray, mark: str) -> int:
    """The number of cells in which `mark` can only be the decimal mark."""
    other = _other_mark(mark)
    decimal = pc.match_substring_regex(cells, rf"^-?[0-9{other}]+[{mark}][0-9]+([eE][-+]?\d+)?$")
    thousands = pc.match_substring_regex(cells, rf"^-?[1-9][0-9]?[0-9]?[{mark}][0-9]{{3}}$")
    return pc.sum(pc.and_not(decimal, thousands), min_count=0).as_py()


def _plain_numbers(cells: pa.ChunkedArray, decimal_mark: str) -> pa.ChunkedArray:
    """Numbers lose the marks between their thousands and get a decimal point. Text stays."""
    grouping = f"[{_other_mark(decimal_mark)} '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
    whole = f"([0-9]+|[1-9][0-9]?[0-9]?({grouping}[0-9]{{3}})+)"
    number = f"^[-+]?{whole}([{decimal_mark}][0-9]+)?([eE][-+]?[0-9]+)?$"
    plain = pc.replace_substring(pc.replace_substring_regex(cells, grouping, ""), decimal_mark, ".")
    return pc.if_else(pc.match_substring_regex(cells, number), plain, cells)


def _other_mark(mark: str) -> str:
    return "." if mark == "," else ","
