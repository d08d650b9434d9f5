"""The cells of a CSV file: reading them as numbers, and writing them so that text stays text."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)$"
_MISSING = pa.array(["", "none", "null", "na", "n/a", "#n/a", "-"])
# Such as "1,234", "$5" or "12 ms": worth a note even in a column with no plain number.
_NEARLY_A_NUMBER = re.compile(r"[^\w\[{]?\d[\d\s.,']*[^\w\s]? ?\w{0,3}")
_FLAGS = ("^true$", "1"), ("^false$", "0")
_SIGN = r"(?: *[-=+@]|[\t\r])"  # What makes a spreadsheet run a cell.
_FORMULA = re.compile(f"'*{_SIGN}")
ESCAPED = f"'{_SIGN}"


def to_numbers(cells: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Floats, with NaN for missing cells; and which cells hold text that is not a number."""
    with suppress(pa.ArrowInvalid):
        return _cast(cells, pc.not_equal(cells, "")), np.zeros(len(cells), bool)
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    # RLlib logs some scalars as arrays of one.
    for old, new in (("\N{MINUS SIGN}", "-"), (r"^\[ *([^ ,\]]{1,40}) *\]$", r"\1"), *_FLAGS):
        text = pc.replace_substring_regex(text, old, new)
    numeric = pc.match_substring_regex(text, _NUMBER)
    other = pc.invert(pc.or_(numeric, pc.is_in(text, _MISSING)))
    return _cast(text, numeric), other.to_numpy(zero_copy_only=False)


def _cast(cells: pa.Array | pa.ChunkedArray, filled: pa.Array | pa.ChunkedArray) -> np.ndarray:
    # Not pc.if_else with a null: in pyarrow 16 that garbles the end of a sliced text column.
    values = np.full(len(cells), np.nan)
    values[filled.to_numpy(zero_copy_only=False)] = (
        cells.filter(filled).cast(pa.float64()).to_numpy()
    )
    return values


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
            if count or _NEARLY_A_NUMBER.fullmatch(cell):
                notes.append(
                    f"{other.sum():,} cells of {name!r} are not plain numbers and count as missing,"
                    f" first {cell!r} in row {row + 1}."
                )
    return numbers


def csv_line(cells: Iterable[str]) -> str:
    """One row, with each cell `escaped`."""
    return (",".join(map(_written, cells)) or '""') + "\n"


def escaped(cell: str) -> str:
    """Text that a spreadsheet would run gains an apostrophe, which `read_table` drops."""
    return f"'{cell}" if _FORMULA.match(cell) and not re.match(_NUMBER, cell) else cell


def _written(cell: str) -> str:
    cell = escaped(cell)
    if "," in cell or '"' in cell or "\n" in cell or "\r" in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell


def unescaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(cells, f"^'({_FORMULA.pattern})", r"\1")


def csv_bytes(cells: pa.Table) -> bytes:
    """A whole table of text as `csv_line` would write it, many times faster."""
    columns = []
    for column in cells.columns:
        if not pc.all(pc.match_substring_regex(column, f"{_NUMBER}|^$")).as_py():
            column = pa.array(map(_written, column.to_pylist()), pa.string())
        columns.append(column)
    lines = pc.binary_join_element_wise(*columns, ",").to_pylist()
    return "\n".join([csv_line(cells.column_names)[:-1], *lines, ""]).encode()
