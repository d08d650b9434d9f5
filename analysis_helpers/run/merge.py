"""Choose each episode's rows from the files that hold them, and put them in order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from analysis_helpers.errors import Problem
from analysis_helpers.readers import trace
from analysis_helpers.run import boundaries, tidy
from analysis_helpers.run.jobs import Job
from analysis_helpers.run.pieces import Piece
from analysis_helpers.run.streams import Stream
from analysis_helpers.sources.cache import Columns

_SPAN = ["table", "first", "steps", "worker", "logged_episode", "iteration", "from_log"]


class Merged(NamedTuple):
    rows: Columns
    episodes: Columns  # worker, logged_episode, iteration, steps and from_log, in the rows' order.
    problems: list[Problem]


def merge(job: Job, tables: dict[str, Columns], skipped: set[Piece]) -> Merged:
    """Each episode once, from the file with most of its rows, and from a CSV on a tie."""
    used: list[Columns] = []
    problems: list[Problem] = []
    found = [np.empty((0, len(_SPAN)), int)]
    for stream in job.streams:
        pieces = [p for p in stream.pieces if "rows" in p.facts and p not in skipped]
        found += _spans(stream, pieces, tables, used, problems)
    spans = dict(zip(_SPAN, np.concatenate(found).T, strict=True))
    keys = spans["from_log"], -spans["steps"], spans["logged_episode"], spans["worker"]
    spans = trace.take(spans, np.lexsort(keys))
    starts = trace.run_starts(spans["worker"] << 32 | spans["logged_episode"])
    named = np.maximum.reduceat(spans["iteration"], starts) if len(starts) else starts
    spans = trace.take(spans, starts) | {"iteration": named}
    spans["iteration"] = boundaries.iterations(job, spans, problems)
    order = spans["logged_episode"], spans["worker"], spans["iteration"]
    spans = trace.take(spans, np.lexsort(order))
    return Merged(_gather(used, spans), spans, problems)


def _spans(
    stream: Stream,
    pieces: list[Piece],
    tables: dict[str, Columns],
    used: list[Columns],
    problems: list[Problem],
) -> Iterator[np.ndarray]:
    """Rows of `_SPAN` for each episode of a stream. Adds the tables they point into to `used`."""
    worker, is_log = stream.worker or 0, stream.type == "log"
    known: dict[str, tuple[int, np.ndarray]] = {}
    plain, untidy = [], []
    for piece in pieces:
        key, start, stop = piece.facts["rows"]
        if key not in known:
            used.append(tables[key])
            known[key] = len(used) - 1, tidy.disorder(tables[key])
        table, disorder = known[key]
        named = piece.clues.iteration if not is_log and piece.clues.iteration is not None else -1
        in_order = not len(disorder) or not ((disorder > start) & (disorder < stop)).any()
        if not in_order or (is_log and len(pieces) > 1):  # An episode can span a log's files.
            untidy.append((piece, trace.take(tables[key], slice(start, stop)), named))
            continue
        outline = piece.facts["outline"]
        for episode, steps in zip(outline["episode"], outline["steps"], strict=True):
            plain.append((table, start, steps, worker, episode, named, is_log))
            start += steps
    yield np.array(plain, int).reshape(-1, len(_SPAN))
    if is_log and untidy:
        untidy = [(pieces[0], trace.join([rows for _, rows, _ in untidy]), -1)]
    for piece, rows, named in untidy:
        cars = tidy.put_in_order(rows)
        if len(cars) > 1:
            reason = f"Holds {len(cars)} cars, which were told apart by position as workers."
            problems.append(Problem(piece.path, reason))
        for number, car in enumerate(cars):
            used.append(car)
            first = trace.run_starts(car["episode"])
            steps = np.diff(first, append=len(car["episode"]))
            span = (
                len(used) - 1,
                first,
                steps,
                worker + number,
                car["episode"][first],
                named,
                is_log,
            )
            yield np.column_stack(np.broadcast_arrays(*span))


def _gather(tables: list[Columns], spans: Columns) -> Columns:
    """Copy the spans' rows end to end, neighbours in one slice."""
    if not len(spans["table"]):
        return trace.no_rows()
    table, first, stop = spans["table"], spans["first"], spans["first"] + spans["steps"]
    opens = np.flatnonzero(np.r_[True, (table[1:] != table[:-1]) | (first[1:] != stop[:-1])])
    stops = stop[np.r_[opens[1:], len(table)] - 1]
    parts = list(zip(table[opens].tolist(), map(slice, first[opens], stops), strict=True))
    names = set.intersection(*(set(tables[at]) for at in np.unique(table))) - {"episode"}
    return {name: np.concatenate([tables[at][name][rows] for at, rows in parts]) for name in names}
