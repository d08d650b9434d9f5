"""A trial's results as one table of text, with nothing private in it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.wording import counted
from analysis_helpers.experiments.formats import ray
from analysis_helpers.experiments.formats.ray_files import (
    Record,
    cell_text,
    read_progress,
)
from analysis_helpers.experiments.formats.settings import matches, valid_text
from analysis_helpers.experiments.formats.tables import read_table
from analysis_helpers.experiments.formats.trainers import LAYOUTS
from analysis_helpers.experiments.trials import Columns

# Cells that the cleaner, which is slow, need not see: numbers, flags, dates and arrays of numbers.
_WORD = "(?i:nan|inf|infinity|true|false|none|null)"
_NOT_TEXT = (
    rf"^([-+]?(\d*\.?\d*([eE][-+]?\d+)?|{_WORD})|\d{{4}}-\d\d-\d\d_[\d-]{{8}}"
    rf"|\[([-+\d.e,\s\[\]]|{_WORD})*)$"
)


@dataclass
class Results:
    """The table that an archive holds, before any thinning."""

    cells: pa.Table
    numbers: Columns  # The numeric columns among them.
    identifiers: list[str]  # The names of the columns left out, here and below.
    filtered: list[str]


def results_table(records: list[Record], dropped: list[str], cleaner: Cleaner) -> Results:
    """The records without machine identifiers, and without the columns that fit `dropped`."""
    logged = {valid_text(key): values for key, values in ray.columns_of(records).items()}
    numbers = ray.metrics_among(logged, [])
    results = Results(pa.table({}), {}, [], [])
    columns = {}
    for place, (name, values) in enumerate(logged.items(), 1):
        shown = name if name.isdecimal() else cleaner.text(name)
        if ray.is_identifier(name):
            results.identifiers.append(shown)
        elif matches(name, dropped):
            results.filtered.append(shown)
        else:
            if shown in columns:  # Two names that differed only in what was hidden.
                shown = f"{shown} (column {place})"
            columns[shown] = _as_text(values)
            if name in numbers:
                results.numbers[shown] = numbers[name]
            if name not in numbers or str in set(map(type, values)):
                columns[shown] = cleaned_cells(name, columns[shown], cleaner)
    if not results.numbers:
        raise PitwallError("It has no numeric column left to archive.")
    results.cells = pa.table(columns)
    return results


def _as_text(values: Sequence[Any]) -> pa.Array:
    """`cell_text` of each value. Whole columns of text or numbers take a quicker way."""
    kinds = set(map(type, values))
    if kinds == {str}:
        with suppress(UnicodeEncodeError):
            return pa.array(values, pa.string())
    if kinds <= {float, int}:
        with suppress(orjson.JSONEncodeError):  # An integer of over 64 bits.
            text = orjson.dumps(values).decode()
            if "null" not in text:  # Which NaN and infinity would have become.
                return pc.split_pattern([text[1:-1]], ",").flatten()
    return pa.array(map(cell_text, values), pa.string())


def cleaned_cells(name: str, cells: pa.Array, cleaner: Cleaner) -> pa.Array:
    texts = pc.unique(cells.filter(pc.invert(pc.match_substring_regex(cells, _NOT_TEXT))))
    cleaned = {text: cleaner.settings(text, name) for text in texts.to_pylist()}
    if all(text == shown for text, shown in cleaned.items()):
        return cells
    return pa.array([cleaned.get(cell, cell) for cell in cells.to_pylist()], pa.string())


def add_csv_columns(records: list[Record], progress_csv: bytes) -> list[str]:
    """Give result.json's records the columns that only progress.csv has. Returns what was lost."""
    # Rows that result.json lacked have come from progress.csv, and hold only text.
    from_json = [row for row in records if not isinstance(row.get("training_iteration"), str)]
    known = set(ray.column_names(from_json or records))

    def is_new(name: str) -> bool:
        return name not in known and name.partition("/")[0] != "config"

    if not any(map(is_new, read_table(progress_csv, LAYOUTS).cells.column_names)):
        return []
    progress = read_progress(progress_csv, from_tune=True)
    new = list(filter(is_new, ray.column_names(progress.records)))
    # A resume repeats iterations, in both files alike.
    by_iteration: dict[str, deque[Record]] = defaultdict(deque)
    for record in records:
        by_iteration[_iteration(record)].append(record)
    unmatched = 0
    for row in progress.records:
        values = {name: row[name] for name in new if row.get(name, "") != ""}
        if waiting := by_iteration[_iteration(row)]:
            record = waiting.popleft()
            record |= {name: value for name, value in values.items() if name not in record}
        elif values:
            unmatched += 1
    losses = progress.losses if new else []
    if unmatched:
        losses.append(f"{counted(unmatched, 'row')} of its own columns match none in result.json.")
    return losses


def _iteration(record: Record) -> str:
    return cell_text(record.get("training_iteration")).removesuffix(".0")
