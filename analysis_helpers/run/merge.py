"""Choose each episode's rows from the files that hold them, and put them in order."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from analysis_helpers.errors import Problem
from analysis_helpers.readers import trace
from analysis_helpers.run import boundaries, tidy
from analysis_helpers.run.jobs import Job
from analysis_helpers.run.pieces import Piece
from analysis_helpers.run.streams import Stream
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.threads import in_threads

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
    logs: dict[int | None, Stream] = {}  # One worker's log can come in overlapping parts.
    for stream in job.streams:
        if stream.type == "log":
            logs.setdefault(stream.worker, Stream([], stream.worker)).pieces += stream.pieces
    for stream in [*(stream for stream in job.streams if stream.type == "csv"), *logs.values()]:
        pieces = [p for p in stream.pieces if "rows" in p.facts and p not in skipped]
        found += _spans(stream, pieces, tables, used, problems)
    spans = dict(zip(_SPAN, np.concatenate(found).T, strict=True))
    keys = spans["from_log"], -spans["steps"], spans["logged_episode"], spans["worker"]
    spans = trace.take(spans, np.lexsort(keys))
    starts = trace.run_starts(spans["worker"] << 32 | spans["logged_episode"])
    # The first file that holds an episode gives its iteration. Unsigned, -1 is the last choice.
    named = np.minimum.reduceat(spans["iteration"].astype("u8"), starts) if len(starts) else starts
    spans = trace.take(spans, starts) | {"iteration": named.astype(int)}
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
    spans_files = any(
        is_log or (a["episode"][-1] == b["episode"][0] and not a["ended"][-1])
        for a, b in pairwise(piece.facts["outline"] for piece in pieces)
    )
    for piece in pieces:
        key, start, stop = piece.facts["rows"]
        if key not in known:
            used.append(tables[key])
            known[key] = len(used) - 1, tidy.disorder(tables[key])
        table, disorder = known[key]
        named = piece.clues.iteration if not is_log and piece.clues.iteration is not None else -1
        in_order = not len(disorder) or not ((disorder > start) & (disorder < stop)).any()
        if not in_order or spans_files:
            untidy.append((piece, trace.take(tables[key], slice(start, stop)), named))
            continue
        plain.append((table, start, named, piece.facts["outline"]))
    if plain:
        *per_piece, outlines = zip(*plain, strict=True)
        counts = [len(outline["steps"]) for outline in outlines]
        homes, starts, numbers = (np.repeat(values, counts) for values in per_piece)
        steps, episode = (
            np.concatenate([o[name] for o in outlines]) for name in ("steps", "episode")
        )
        before = np.cumsum(steps) - steps
        first = starts + before - np.repeat(before[np.cumsum(counts) - counts], counts)
        yield _stack(homes, first, steps, worker, episode, numbers, is_log)
    if untidy and (is_log or spans_files):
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
            episode = car["episode"][first]
            yield _stack(len(used) - 1, first, steps, worker + number, episode, named, is_log)


def _stack(*columns: Any) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(*columns))


def _gather(tables: list[Columns], spans: Columns) -> Columns:
    """Copy the spans' rows end to end, neighbours in one slice. Empties the tables."""
    if not len(spans["table"]):
        return trace.no_rows()
    table, first, stop = spans["table"], spans["first"], spans["first"] + spans["steps"]
    opens = np.flatnonzero(np.r_[True, (table[1:] != table[:-1]) | (first[1:] != stop[:-1])])
    stops = stop[np.r_[opens[1:], len(table)] - 1]
    parts = list(zip(table[opens].tolist(), map(slice, first[opens], stops), strict=True))
    names = set.intersection(*(set(tables[at]) for at in np.unique(table))) - {"episode"}

    def column(name: str) -> tuple[str, np.ndarray]:
        slices = [tables[at][name][rows] for at, rows in parts]
        whole = tables[parts[0][0]][name]
        for table in tables:  # So that a large run is never held twice.
            table.pop(name, None)
        if len(slices) == 1 and len(slices[0]) == len(whole) and whole.flags.writeable:
            return name, whole  # A long log needs no second copy.
        return name, np.concatenate(slices)

    return dict(in_threads(column, names))
