"""Choose each episode's rows from the files that hold them, and put them in order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.assembly import boundaries
from analysis_helpers.loading.formats import tidy, trace
from analysis_helpers.loading.grouping.outputs import Job, ProcessOutput
from analysis_helpers.loading.records import Record
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.threads import in_threads

_UNKNOWN = -1  # The iteration, where no file name gives it.
_TABLES_PER_RELEASE = 64  # Arrow keeps freed memory for a while, unless it is asked for it.


class Merged(NamedTuple):
    rows: Columns
    episodes: Columns  # worker, logged_episode, iteration, steps and from_log, in the rows' order.
    problems: list[Problem]


class _Block(NamedTuple):
    """Episodes of one car that lie in order, end to end, in one table."""

    table: int
    start: int
    episodes: list[int]
    steps: list[int]
    worker: int
    iteration: int
    from_log: bool


def merge(job: Job, tables: dict[str, Columns], skipped: set[Record]) -> Merged:
    """Each episode once, from the file with most of its rows, and from a CSV on a tie."""
    finder = _BlockFinder(tables)
    blocks: list[_Block] = []
    for output in _with_one_log_per_worker(job.outputs):
        records = [record for record in output.records if record.rows and record not in skipped]
        blocks += finder.blocks(records, output.worker or 0, from_log=output.type == "log")
    episodes = _best_copies(_copies(blocks))
    episodes["iteration"] = boundaries.iterations(job, episodes, finder.problems)
    order = np.lexsort((episodes["logged_episode"], episodes["worker"], episodes["iteration"]))
    episodes = trace.take(episodes, order)
    return Merged(_gather(finder.tables, episodes), episodes, finder.problems)


def _with_one_log_per_worker(outputs: list[ProcessOutput]) -> list[ProcessOutput]:
    """One worker's log can come in overlapping parts."""
    logs: dict[int | None, ProcessOutput] = {}
    for output in outputs:
        if output.type == "log":
            logs.setdefault(
                output.worker, ProcessOutput([], output.worker)
            ).records += output.records
    return [*(output for output in outputs if output.type == "csv"), *logs.values()]


class _BlockFinder:
    """Rows that are in order stay where they are. Others are sorted into a table of their own."""

    def __init__(self, tables: dict[str, Columns]) -> None:
        self.tables = list(tables.values())
        self.numbers = {name: number for number, name in enumerate(tables)}
        self.disorder = [tidy.disorder(table) for table in self.tables]
        self.problems: list[Problem] = []

    def blocks(self, records: list[Record], worker: int, from_log: bool) -> Iterator[_Block]:
        if len(records) > 1 and (from_log or _cut_in_mid_episode(records)):
            yield from self._sorted(records, worker, _UNKNOWN, from_log)
            return
        for record in records:
            assert record.rows
            assert record.trace
            name, start, stop = record.rows
            table, named = self.numbers[name], record.clues.iteration
            iteration = _UNKNOWN if from_log or named is None else named
            disorder = self.disorder[table]
            if len(disorder) and ((disorder > start) & (disorder < stop)).any():
                yield from self._sorted([record], worker, iteration, from_log)
            else:
                episodes, steps = record.trace.episode, record.trace.steps
                yield _Block(table, start, episodes, steps, worker, iteration, from_log)

    def _sorted(
        self, records: list[Record], worker: int, iteration: int, from_log: bool
    ) -> Iterator[_Block]:
        parts = [
            trace.take(self.tables[self.numbers[rows.table]], slice(rows.start, rows.stop))
            for record in records
            if (rows := record.rows)
        ]
        cars = tidy.put_in_order(trace.join(parts))
        if len(cars) > 1:
            reason = f"Holds {len(cars)} cars, which were told apart by position as workers."
            self.problems.append(Problem(records[0].path, reason))
        for own_worker, car in enumerate(cars, worker):
            first = trace.run_starts(car["episode"])
            episodes = car["episode"][first].tolist()
            steps = np.diff(first, append=len(car["episode"])).tolist()
            self.tables.append(car)
            yield _Block(len(self.tables) - 1, 0, episodes, steps, own_worker, iteration, from_log)


def _cut_in_mid_episode(records: list[Record]) -> bool:
    traces = (record.trace for record in records if record.trace)
    return any(a.episode[-1] == b.episode[0] and not a.ended[-1] for a, b in pairwise(traces))


def _copies(blocks: list[_Block]) -> pd.DataFrame:
    """A row for each episode of each block, with the place of its `first` row in its `table`."""

    def joined(lists: Iterable[Iterable[int]]) -> np.ndarray:
        return np.fromiter(chain.from_iterable(lists), int)

    columns = {
        name: joined([getattr(block, name)] * len(block.steps) for block in blocks)
        for name in ("table", "worker", "iteration", "from_log")
    }
    columns["logged_episode"] = joined(block.episodes for block in blocks)
    columns["steps"] = joined(block.steps for block in blocks)
    columns["first"] = joined(accumulate(block.steps[:-1], initial=block.start) for block in blocks)
    return pd.DataFrame(columns)


def _best_copies(copies: pd.DataFrame) -> Columns:
    """The best copy of each episode, in the earliest iteration that any copy's file names."""
    key = ["worker", "logged_episode"]
    if copies.duplicated(key).any():
        copies = copies.sort_values(["steps", "from_log"], ascending=[False, True])
        copies["iteration"] = copies["iteration"].mask(copies["iteration"] == _UNKNOWN)
        choices = dict.fromkeys(["table", "first", "steps", "from_log"], "first")
        copies = copies.groupby(key, as_index=False).agg(choices | {"iteration": "min"})
    return {str(name): copies[name].fillna(_UNKNOWN).to_numpy(int) for name in copies}


def _gather(tables: list[Columns], episodes: Columns) -> Columns:
    """Copy the episodes' rows end to end, emptying each table so that no run is held twice."""
    moves = _moves(episodes)
    if not moves:
        return trace.no_rows()
    names = set.intersection(*(set(tables[number]) for number in moves)) - {"episode"}
    sample, total = tables[episodes["table"][0]], episodes["steps"].sum()
    if sum(map(len, moves.values())) == 1 and total == len(sample["step"]):
        # One long log needs no second copy.
        return {name: np.require(sample[name], requirements="W") for name in names}
    rows = {name: np.empty(total, sample[name].dtype) for name in names}

    def copy(number: int) -> None:
        for name in names:
            for source, target in moves[number]:
                rows[name][target] = tables[number][name][source]
        tables[number].clear()

    for done, _ in enumerate(in_threads(copy, moves), 1):
        if done % _TABLES_PER_RELEASE == 0 or done == len(moves):
            pa.default_memory_pool().release_unused()
    return rows


def _moves(episodes: Columns) -> dict[int, list[tuple[slice, slice]]]:
    """For each table, which of its rows go to which rows of the run. Neighbours go together."""
    table, first, steps = episodes["table"], episodes["first"], episodes["steps"]
    if not len(table):
        return {}
    follows_on = (table[1:] == table[:-1]) & (first[1:] == first[:-1] + steps[:-1])
    leading = np.flatnonzero(np.r_[True, ~follows_on])
    sizes = np.add.reduceat(steps, leading)
    moves, target = defaultdict(list), 0
    for number, source, size in np.column_stack([table[leading], first[leading], sizes]).tolist():
        moves[number].append((slice(source, source + size), slice(target, target + size)))
        target += size
    return moves
