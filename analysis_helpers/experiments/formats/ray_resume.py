"""Rows that Tune appended to progress.csv after a resume.

It writes no new header, and takes the order of the columns from the first new result. So a later
row may hold other columns, or the same ones in another order.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

ROWS_TO_COMPARE = 50  # Enough to show what each column's cells look like.
MIN_OWN_COLUMNS = 3  # Fewer of Tune's own columns could be in place by chance.
MIN_MISFITS = 2  # One cell may change kind in an ordinary run, as from 0 to 0.5. A swap moves two.
ROUNDING = 1e-6  # A mean of equal values may lie this share outside them.

# What each of Tune's own columns looks like.
_OWN_COLUMNS = {
    "done": r"(?i)true|false",
    "training_iteration": r"\d{1,8}(\.0)?",
    "iterations_since_restore": r"\d{1,8}(\.0)?",
    "timestamp": r"\d{10}(\.\d*)?",
    "date": r"\d{4}-\d\d-\d\d_.*",
}
Row = Sequence[str]


@dataclass
class Aligned:
    rows: list[Row] = field(default_factory=list)
    resumed_in_order: bool = False
    partial: int = 0  # Rows that keep only their top-level values.
    skipped: int = 0


def align(names: list[str], rows: list[Row]) -> Aligned:
    """The rows, less those cells that a resume may have put under the wrong name."""
    own = {names.index(name): shape for name, shape in _OWN_COLUMNS.items() if name in names}
    counter = "iterations_since_restore"
    since = names.index(counter) if counter in names else None
    aligned, shuffled = Aligned(), False
    trusted: list[Row] = []
    for row in rows:
        fits = len(row) == len(names)
        if fits and trusted and since is not None and _falls(aligned.rows[-1][since], row[since]):
            shuffled = _looks_shuffled(names, trusted[-ROWS_TO_COMPARE:], row)
            aligned.resumed_in_order |= not shuffled
        if fits and not shuffled:
            aligned.rows.append(row)
            trusted.append(row)
        elif _own_columns_in_place(row, own):
            # Tune writes top-level values first, so those up to its last own column are in place.
            top = zip(names, row[: max(own) + 1], strict=False)
            aligned.rows.append(["" if "/" in name else cell for name, cell in top])
            aligned.partial += 1
        else:
            aligned.skipped += 1
    return aligned


def _own_columns_in_place(row: Row, own: dict[int, str]) -> bool:
    return len(own) >= MIN_OWN_COLUMNS and all(
        at < len(row) and re.fullmatch(shape, row[at]) for at, shape in own.items()
    )


def _falls(before: str, after: str) -> bool:
    """Whether a count failed to rise."""
    try:
        return float(after) <= float(before)
    except ValueError:
        return after != before


def _looks_shuffled(names: list[str], earlier: list[Row], row: Row) -> bool:
    misfits = 0
    for at, cell in enumerate(row):
        kinds = {_kind(other[at]) for other in earlier} - {""}
        misfits += bool(kinds and _kind(cell) and _kind(cell) not in kinds)
    return misfits >= MIN_MISFITS or _has_impossible_mean(dict(zip(names, row, strict=True)))


def _has_impossible_mean(cells: dict[str, str]) -> bool:
    """Whether a mean return lies outside its own minimum and maximum."""
    for name in cells:
        if name.endswith(("_reward_mean", "_return_mean")):
            three = [cells.get(name.removesuffix("mean") + e, "") for e in ("min", "mean", "max")]
            if set(map(_kind, three)) == {"float"}:
                low, mean, high = map(float, three)
                if not low - ROUNDING * abs(low) <= mean <= high + ROUNDING * abs(high):
                    return True
    return False


def _kind(cell: str) -> str:
    if cell in ("", "nan", "None"):
        return ""
    if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", cell):
        return "integer" if cell.lstrip("-").isdecimal() else "float"
    if cell[0] in "[{":
        return "list"
    return "flag" if cell in ("True", "False") else "text"
