"""Threads, for work that leaves the interpreter: parsing, copying and downloading."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

THREADS = min(os.cpu_count() or 1, 4)

A = TypeVar("A")
B = TypeVar("B")


def in_threads(
    function: Callable[[A], B], items: Iterable[A], threads: int = THREADS
) -> Iterator[B]:
    """Like Executor.map, but only a little ahead of its consumer, so that memory is bounded."""
    items = iter(items)
    first_two = list(islice(items, 2))
    if len(first_two) < 2:  # Starting a thread would gain nothing.
        yield from map(function, first_two)
        return
    items = chain(iter(first_two), items)
    del first_two
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[B]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads * 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
