"""Choose each episode's rows from the files that hold them, and put them in order."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.assembly import boundaries
from analysis_helpers.loading.formats import tidy, trace
from analysis_helpers.loading.grouping.outputs import Job, Output
from analysis_helpers.loading.records import Record
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.threads import in_threads

_SPAN = ["table", "first", "steps", "worker", "logged_episode", "iteration", "from_log"]


class Merged(NamedTuple):
    rows: Columns
    episodes: Columns  # worker, logged_episode, iteration, steps and from_log, in the rows' order.
    problems: list[Problem]


def merge(job: Job, tables: dict[str, Columns], skipped: set[Record]) -> Merged:
    """Each episode once, from the file with most of its rows, and from a CSV on a tie."""
    used = list(tables.values())
    known = {key: (at, tidy.disorder(tables[key])) for at, key in enumerate(tables)}
    problems: list[Problem] = []
    found = [np.empty((0, len(_SPAN)), int)]
    logs: dict[int | None, Output] = {}  # One worker's log can come in overlapping parts.
    for output in job.outputs:
        if output.type == "log":
            logs.setdefault(output.worker, Output([], output.worker)).records += output.records
    for output in [*(output for output in job.outputs if output.type == "csv"), *logs.values()]:
        records = [r for r in output.records if r.rows and r not in skipped]
        found += _spans(output, records, known, used, problems)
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
    output: Output,
    records: list[Record],
    known: dict[str, tuple[int, np.ndarray]],
    used: list[Columns],
    problems: list[Problem],
) -> Iterator[np.ndarray]:
    """Rows of `_SPAN` for each episode of an output.

    `known` has each table's place in `used` and its rows out of order. Tidied rows are added there.
    """
    worker, is_log = output.worker or 0, output.type == "log"
    plain, untidy = [], []
    spans_files = any(
        is_log or (a.episode[-1] == b.episode[0] and not a.ended[-1])
        for a, b in pairwise(record.trace for record in records if record.trace)
    )
    for record in records:
        assert record.rows
        assert record.trace
        key, start, stop = record.rows
        table, disorder = known[key]
        named = record.clues.iteration if not is_log and record.clues.iteration is not None else -1
        in_order = not len(disorder) or not ((disorder > start) & (disorder < stop)).any()
        if not in_order or spans_files:
            untidy.append((record, trace.take(used[table], slice(start, stop)), named))
            continue
        plain.append((table, start, named, record.trace))
    if plain:
        *per_record, summaries = zip(*plain, strict=True)
        counts = [len(summary.steps) for summary in summaries]
        homes, starts, numbers = (np.repeat(values, counts) for values in per_record)
        steps = np.concatenate([summary.steps for summary in summaries])
        episode = np.concatenate([summary.episode for summary in summaries])
        before = np.cumsum(steps) - steps
        first = starts + before - np.repeat(before[np.cumsum(counts) - counts], counts)
        yield _stack(homes, first, steps, worker, episode, numbers, is_log)
    if untidy and (is_log or spans_files):
        untidy = [(records[0], trace.join([rows for _, rows, _ in untidy]), -1)]
    for record, rows, named in untidy:
        cars = tidy.put_in_order(rows)
        if len(cars) > 1:
            reason = f"Holds {len(cars)} cars, which were told apart by position as workers."
            problems.append(Problem(record.path, reason))
        for number, car in enumerate(cars):
            used.append(car)
            first = trace.run_starts(car["episode"])
            steps = np.diff(first, append=len(car["episode"]))
            episode = car["episode"][first]
            yield _stack(len(used) - 1, first, steps, worker + number, episode, named, is_log)


def _stack(*columns: Any) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(*columns))


def _gather(tables: list[Columns], spans: Columns) -> Columns:
    """Copy the spans' rows end to end, emptying each table so that no run is held twice."""
    if not len(spans["table"]):
        return trace.no_rows()
    table, first, steps = spans["table"], spans["first"], spans["steps"]
    opens = np.flatnonzero(np.r_[True, (np.diff(table) != 0) | (np.diff(first) != steps[:-1])])
    places, sizes = (np.cumsum(steps) - steps)[opens], np.add.reduceat(steps, opens)
    moves = defaultdict(list)  # Neighbours go in one slice.
    for at, start, place, size in np.column_stack(
        [table[opens], first[opens], places, sizes]
    ).tolist():
        moves[at].append((slice(start, start + size), slice(place, place + size)))
    names = set.intersection(*(set(tables[at]) for at in moves)) - {"episode"}
    sample, total = tables[table[0]], steps.sum()
    if len(opens) == 1 and total == len(sample["step"]):  # One long log needs no second copy.
        return {name: np.require(sample[name], requirements="W") for name in names}
    rows = {name: np.empty(total, sample[name].dtype) for name in names}

    def copy(at: int) -> None:
        for name in names:
            for source, target in moves[at]:
                rows[name][target] = tables[at][name][source]
        tables[at].clear()

    for done, _ in enumerate(in_threads(copy, moves), 1):
        if done % 64 == 0:  # Arrow would otherwise keep the freed memory for a while.
            pa.default_memory_pool().release_unused()
    return rows
