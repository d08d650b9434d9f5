"""Recognise each file by its content and read it into pieces."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.common.text import to_utf8
from analysis_helpers.loading.formats import (
    documents,
    joined,
    log,
    tidy,
    trace,
    trace_csv,
    wrappers,
)
from analysis_helpers.loading.grouping.layout import Clues
from analysis_helpers.run.steps import CODE, is_unix_time
from analysis_helpers.sources.cache import Columns

_ABOUT_THE_JOB = ("events", "parameters", "hyperparameters", "action_space", "screen")


@dataclass(eq=False, slots=True)
class Piece:
    """A trace CSV, one launch in a log, or a document: the unit that is sorted into jobs.

    `type` is "csv", "log", "metrics" or "settings". With rows, `facts` has their `outline` and
    their place in a batch: `rows`, as [batch, start, stop]. The parts of a joined CSV have a `car`.
    """

    path: str
    type: str
    facts: dict[str, Any]
    clues: Clues = field(default_factory=Clues)
    modified: float = 0


@dataclass
class Batch:
    """Several files, read together."""

    pieces: list[Piece] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    tables: list[Columns] = field(default_factory=list)  # `rows` refers to these by position.

    def add(self, pieces: list[Piece], rows: Columns, counts: list[int]) -> None:
        stops = list(accumulate(counts))
        for piece, count, stop, outline in zip(
            pieces, counts, stops, _outlines(rows, stops), strict=True
        ):
            if count:
                piece.facts |= {"rows": [len(self.tables), stop - count, stop], "outline": outline}
        odd = np.flatnonzero(rows.pop("odd_reward", []))
        for path, own in groupby(odd, lambda at: pieces[bisect_right(stops, at)].path):
            first, *others = own
            more = f" and {len(others):,} more" if others else ""
            reason = (
                f"The reward is no finite number at step {rows['step'][first]} of its episode"
                f" {rows['episode'][first]}{more}. True counts as 1 and False as 0. Any other is"
                " missing, and left out of sums."
            )
            self.problems.append(Problem(path, reason))
        self.pieces += pieces
        self.tables.append(rows)

    def skip_lines(self, path: str, lines: list[int]) -> None:
        if lines:
            more = f", and {len(lines) - 1:,} more after it" if len(lines) > 1 else ""
            self.problems.append(Problem(path, f"Skipped a cut or garbled line{more}.", lines[0]))


def read_batch(files: list[tuple[str, bytes | PitwallError]]) -> Batch:
    """Read files, parsing untouched CSVs of one layout in a single call."""
    batch = Batch()
    plain: dict[trace.Layout, list[tuple[str, bytes, memoryview]]] = {}
    for path, data in files:
        if isinstance(data, PitwallError):
            batch.problems.append(Problem(path, str(data)))
        elif body := trace_csv.plain_body(data):
            plain.setdefault(body.layout, []).append((path, data, body.rows))
        else:
            _read_one(batch, path, data)
    for layout, group in plain.items():
        _read_plain(batch, layout, group)
    return batch


def _read_plain(batch: Batch, layout: trace.Layout, group: list[Any]) -> None:
    rows = trace.parse_block(b"".join(body for _, _, body in group), layout)
    counts = [int(np.count_nonzero(np.frombuffer(body, "u1") == 10)) for _, _, body in group]
    whole = rows is not None and len(rows["step"]) == sum(counts)
    if rows and whole and set(tidy.disorder(rows).tolist()) <= set(accumulate(counts)):
        batch.add([Piece(path, "csv", {}) for path, _, _ in group], rows, counts)
    elif len(group) > 1:  # Only the faulty file should pay for being read line by line.
        _read_plain(batch, layout, group[: len(group) // 2])
        _read_plain(batch, layout, group[len(group) // 2 :])
    else:
        _read_one(batch, *group[0][:2])


def _read_one(batch: Batch, path: str, data: bytes) -> None:
    try:
        _recognise(batch, path, to_utf8(data))
    except UnreadableError as error:
        line = re.search(r"\bline (\d+)", str(error), re.IGNORECASE)
        batch.problems.append(Problem(path, f"Skipped. {error}", int(line[1]) if line else None))


def _recognise(batch: Batch, path: str, data: bytes) -> None:
    if not data or data.isspace():
        raise UnreadableError("It is empty.")
    if log.MARKER not in data[:100_000] and trace_csv.is_trace_csv(data):
        _read_csv(batch, path, data)
        return
    streams, bad_lines = wrappers.unwrap(data)
    wrapped = not streams or streams[0].numbers is not None
    if not wrapped and (document := documents.read_document(data)):
        batch.pieces.append(Piece(path, *document))
        return
    known = wrapped and any(stream.container for stream in streams)
    for facts, rows, garbled in (launch for stream in streams for launch in log.read_log(stream)):
        if _is_digest(rows):
            raise UnreadableError("It quotes single steps from a log, and is not a log itself.")
        bad_lines += garbled
        if len(rows["step"]) or any(facts.get(key) for key in _ABOUT_THE_JOB):
            batch.add([Piece(path, "log", facts)], rows, [len(rows["step"])])
            known = True
    batch.skip_lines(path, sorted(bad_lines))
    if not known and not bad_lines:
        raise UnreadableError("It is not a DeepRacer trace, log, metrics or settings file.")


def _read_csv(batch: Batch, path: str, data: bytes) -> None:
    (rows, bad), numbers, headers = trace_csv.read_trace_csv(data)
    if len(bad) > max(2, len(numbers) / 10):  # What is left would be a biased sample.
        line = data.splitlines()[numbers[bad[0]] - 1][:300].decode(errors="replace")
        raise UnreadableError(
            f"{len(bad):,} of its {len(numbers):,} rows have a cell that is empty or not a"
            f" plain number. The first is line {numbers[bad[0]]}: {line}"
        )
    batch.skip_lines(path, [numbers[at] for at in bad])
    if not len(rows["step"]):
        raise UnreadableError("It has a header but no steps.")
    firsts = np.searchsorted(np.delete(numbers, bad), headers)
    if parts := joined.take_apart(rows, firsts[firsts < len(rows["step"])].tolist()):
        rows = trace.take(rows, np.concatenate([part for _, part in parts]))
        pieces = [Piece(path, "csv", {"car": car}) for car, _ in parts]
        batch.add(pieces, rows, [len(part) for _, part in parts])
    else:
        batch.add([Piece(path, "csv", {})], rows, [len(rows["step"])])


def _is_digest(rows: Columns) -> bool:
    """A status script's output, such as the last row of each recent episode."""
    step = rows["step"]
    return 2 < len(step) < 1000 and step.min() > 2 and len(set(rows["episode"])) > len(step) / 2


def _outlines(rows: Columns, stops: list[int]) -> Iterator[dict[str, Any]]:
    """Per piece, a few numbers for each episode: enough to tell which pieces belong together."""
    if not len(rows["step"]):
        yield from ({} for _ in stops)
        return
    first = np.union1d(trace.run_starts(rows["episode"]), [0, *stops])[:-1].astype(int)
    last = np.r_[first[1:], len(rows["step"])] - 1
    columns = {
        "episode": rows["episode"][first].tolist(),
        "steps": (last - first + 1).tolist(),
        "start": rows["time"][first].round(3).tolist(),
        "end": rows["time"][last].round(3).tolist(),
        "progress": rows["progress"][last].round(3).tolist(),
        "ended": (rows["done"][last] | (rows["progress"][last] >= 100)).tolist(),
        "x": rows["x"][last].round(4).tolist(),
    }
    racing = (rows["status"] == CODE["pause"]) | ((rows["progress"] >= 100) & ~rows["done"])
    raced = np.logical_or.reduceat(racing, first).tolist()
    starts = rows["waypoint"][np.minimum(first + 1, last)].tolist()
    lengths = rows["track_length"][first].tolist()
    wall = np.nan_to_num(rows.get("wall_clock", rows["time"])[first]).tolist()
    edges = np.searchsorted(first, [0, *stops]).tolist()
    for a, b in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        if a == b:
            yield {}
            continue
        # An evaluation is a few laps, all from the start line, and only it has penalties.
        few_laps = columns["episode"][a] == 0 and 1 < b - a < 10 and max(starts[a:b]) <= 2
        looks = "evaluation" if any(raced[a:b]) or few_laps else "training"
        surely = any(raced[a:b]) or (b - a >= 10 and len(set(starts[a:b])) > 4)
        outline = {name: values[a:b] for name, values in columns.items()}
        outline["wall"] = wall[a] if is_unix_time(wall[a]) else None
        yield outline | {"length": round(lengths[a], 2), "looks": looks, "surely": surely}
