"""Recognise each file by its content, and read it into records.

To add a format, write a reader and list it in READERS. A reader takes a file's bytes as UTF-8. It
yields nothing if the file is not of its format, and raises UnreadableError if it is but is broken.
"""

import re
import uuid
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.common.text import to_utf8
from analysis_helpers.loading.formats import documents, log, tidy, trace, trace_csv
from analysis_helpers.loading.formats.summary import summarise
from analysis_helpers.loading.records import Found, Record, RowRange
from analysis_helpers.sources.cache import Columns

# The first that yields anything has read the file.
READERS: list[Callable[[bytes], Iterator[Found]]] = [
    trace_csv.read_trace_csv,
    log.read_wrapped_log,
    documents.read_json,
    documents.read_yaml,
    log.read_plain_log,
    documents.read_reward_function,
]


@dataclass
class Batch:
    """What several files hold."""

    records: list[Record] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    tables: dict[str, Columns] = field(default_factory=dict)  # By the name in a record's `rows`.


class _PlainCsv(NamedTuple):
    path: str
    data: bytes
    body: memoryview


def read_batch(files: list[tuple[str, bytes | PitwallError]]) -> Batch:
    """Read files, parsing untouched CSVs of one layout in a single call."""
    batch = Batch()
    plain: dict[trace.Layout, list[_PlainCsv]] = {}
    for path, data in files:
        if isinstance(data, PitwallError):
            batch.problems.append(Problem(path, str(data)))
        elif body := trace_csv.plain_body(data):
            plain.setdefault(body.layout, []).append(_PlainCsv(path, data, body.rows))
        else:
            _read_one(batch, path, data)
    for layout, group in plain.items():
        _read_together(batch, layout, group)
    return batch


def _read_together(batch: Batch, layout: trace.Layout, files: list[_PlainCsv]) -> None:
    rows = trace.parse_block(b"".join(file.body for file in files), layout)
    counts = [int(np.count_nonzero(np.frombuffer(f.body, "u1") == ord("\n"))) for f in files]
    whole = rows is not None and len(rows["step"]) == sum(counts)
    if rows and whole and set(tidy.disorder(rows).tolist()) <= set(accumulate(counts)):
        _add(batch, [Record("csv", path=file.path) for file in files], rows, counts)
    elif len(files) > 1:  # Only the faulty file should pay for being read line by line.
        _read_together(batch, layout, files[: len(files) // 2])
        _read_together(batch, layout, files[len(files) // 2 :])
    else:
        _read_one(batch, files[0].path, files[0].data)


def _read_one(batch: Batch, path: str, data: bytes) -> None:
    bad_lines: list[int] = []
    try:
        for found in _recognise(to_utf8(data)):
            for record in found.records:
                record.path = path
            _add(batch, found.records, found.rows, found.counts)
            bad_lines += found.bad_lines
            batch.problems += [Problem(path, doubt) for doubt in found.doubts]
    except UnreadableError as error:
        line = re.search(r"\bline (\d+)", str(error), re.IGNORECASE)
        batch.problems.append(Problem(path, f"Skipped. {error}", int(line[1]) if line else None))
    if bad_lines:
        more = f", and {len(bad_lines) - 1:,} more after it" if len(bad_lines) > 1 else ""
        batch.problems.append(
            Problem(path, f"Skipped a cut or garbled line{more}.", min(bad_lines))
        )


def _recognise(data: bytes) -> Iterator[Found]:
    if not data or data.isspace():
        raise UnreadableError("It is empty.")
    for reader in READERS:
        parts = reader(data)
        if first := next(parts, None):
            yield first
            yield from parts
            return
    raise UnreadableError("It is not a DeepRacer trace, log, metrics or settings file.")


def _add(
    batch: Batch, records: Sequence[Record], rows: Columns | None, counts: Sequence[int]
) -> None:
    batch.records += records
    if rows is None or not sum(counts):
        return
    table, stops = uuid.uuid4().hex, list(accumulate(counts))
    for record, count, stop, summary in zip(
        records, counts, stops, summarise(rows, stops), strict=True
    ):
        if count:
            record.rows, record.trace = RowRange(table, stop - count, stop), summary
    odd = np.flatnonzero(rows.pop("odd_reward", []))
    for path, own in groupby(odd, lambda at: records[bisect_right(stops, at)].path):
        first, *others = own
        more = f" and {len(others):,} more" if others else ""
        reason = (
            f"The reward is no finite number at step {rows['step'][first]} of its episode"
            f" {rows['episode'][first]}{more}. True counts as 1 and False as 0. Any other is"
            " missing, and left out of sums."
        )
        batch.problems.append(Problem(path, reason))
    batch.tables[table] = rows
