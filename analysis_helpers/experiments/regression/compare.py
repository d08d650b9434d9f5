"""Compare one trace with its baseline: columns, length and values, each reported apart."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import some_of
from analysis_helpers.experiments.formats.cells import to_numbers
from analysis_helpers.experiments.formats.settings import matches

ROUNDING = 1e-12  # Coach passes its traces through pandas, which changes the last digits.
# The columns that may number a trace's rows, and what a row is then called.
_COUNTERS = {
    "Episode #": "episode",
    "Epoch": "epoch",
    "Episode Steps": "step",
    "training_iteration": "iteration",
}


class Tolerance(NamedTuple):
    absolute: float = 0.0
    relative: float = ROUNDING


def parse_tolerances(given: Mapping[str, float | str] | None) -> dict[str, Tolerance]:
    """From column patterns with 0.01 (absolute) or "1%" (of the baseline's value)."""
    tolerances = {}
    for pattern, amount in (given or {}).items():
        text = str(amount).strip()
        try:
            size = float(text.removesuffix("%"))
        except ValueError:
            size = math.nan
        if not 0 <= size < math.inf:
            raise PitwallError(f"The tolerance of {pattern!r} is {text!r}. Write 0.01 or 1%.")
        if text.endswith("%"):
            tolerances[pattern] = Tolerance(relative=size / 100)
        else:
            tolerances[pattern] = Tolerance(absolute=size)
    return tolerances


@dataclass
class TraceCheck:
    """How a new trace differs from its baseline. Rows are compared by position."""

    name: str
    fault: str = ""  # Why the two could not be compared at all.
    notes: list[str] = field(default_factory=list)
    baseline: pa.Table = field(default_factory=lambda: pa.table({}), repr=False)
    new: pa.Table = field(default_factory=lambda: pa.table({}), repr=False)
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    # For each shared column that differs, the positions of the rows in which it does.
    changed: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def passed(self) -> bool:
        same_length = self.baseline.num_rows == self.new.num_rows
        return same_length and not (self.fault or self.removed or self.added or self.changed)

    @property
    def _counter(self) -> str | None:
        """The column that numbers the rows. Coach has several, and puts that one first."""
        return next((name for name in self.baseline.column_names if name in _COUNTERS), None)

    @property
    def unit(self) -> str:
        """What a row is called."""
        return _COUNTERS[self._counter] if self._counter else "row"

    def numbering(self, trace: pa.Table) -> np.ndarray:
        """The episode, or other number, of each row of the baseline or of the new trace."""
        if (column := self._counter) in trace.column_names:
            numbers = to_numbers(trace[column])[0]
            if np.isfinite(numbers).all():
                return numbers
        return np.arange(1.0, trace.num_rows + 1)

    @property
    def first_row(self) -> int | None:
        return min((int(rows[0]) for rows in self.changed.values()), default=None)

    @property
    def first_episode(self) -> int | None:
        """The number of the first row in which a value differs."""
        row = self.first_row
        return None if row is None else int(self.numbering(self.baseline)[row])

    @property
    def first_values(self) -> pd.DataFrame:
        """`column`, `baseline` and `new` for each value that differs in that row, as written."""
        row = self.first_row
        names = [name for name, rows in self.changed.items() if rows[0] == row]
        cells = [(n, self.baseline[n][row].as_py(), self.new[n][row].as_py()) for n in names]
        return pd.DataFrame(cells, columns=["column", "baseline", "new"])

    def findings(self) -> list[str]:
        """A sentence for each kind of difference, and then the notes."""
        return self.differences() + self.notes

    def differences(self) -> list[str]:
        lines = [self.fault] if self.fault else []
        if self.removed:
            lines.append(f"Columns removed: {some_of(self.removed)}.")
        if self.added:
            lines.append(f"Columns added: {some_of(self.added)}.")
        before, after = self.baseline.num_rows, self.new.num_rows
        if before != after:
            lines.append(f"Length: {before:,} rows in the baseline, {after:,} now.")
        if self.changed:
            differs = np.zeros(min(before, after), bool)
            for rows in self.changed.values():
                differs[rows] = True
            lines.append(
                f"Values: {differs.sum():,} of {len(differs):,} shared rows differ, first at"
                f" {self.unit} {self.first_episode}, in {self.first_values['column'][0]}."
            )
        return lines


def compare_traces(
    name: str,
    baseline: pa.Table,
    new: pa.Table,
    tolerances: Mapping[str, Tolerance],
    ignore: Iterable[str],
) -> TraceCheck:
    """Where several patterns fit a column, the last one's tolerance holds."""
    before, after = (
        [column for column in trace.column_names if not matches(column, ignore)]
        for trace in (baseline, new)
    )
    result = TraceCheck(name, baseline=baseline, new=new)
    result.removed = [column for column in before if column not in after]
    result.added = [column for column in after if column not in before]
    if not before:
        result.fault = "Every column is ignored, so nothing was compared."
    rows = min(baseline.num_rows, new.num_rows)
    for column in (column for column in before if column in after):
        fitting = [own for pattern, own in tolerances.items() if matches(column, [pattern])]
        tolerance = fitting[-1] if fitting else Tolerance()
        changed = _changed_rows(baseline[column][:rows], new[column][:rows], tolerance)
        if len(changed):
            result.changed[column] = changed
    return result


def _changed_rows(before: pa.ChunkedArray, after: pa.ChunkedArray, within: Tolerance) -> np.ndarray:
    rows = np.flatnonzero(pc.not_equal(before, after).to_numpy())
    if not len(rows):
        return rows
    (old, old_text), (new, new_text) = to_numbers(before.take(rows)), to_numbers(after.take(rows))
    with np.errstate(all="ignore"):
        close = np.isclose(new, old, rtol=within.relative, atol=within.absolute, equal_nan=True)
    return rows[~close | old_text | new_text]
