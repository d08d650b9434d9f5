"""Where a league's reports are made: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from analysis_helpers.common.errors import PitwallError

Submit = Callable[..., Future[Any]]


@contextmanager
def workers(jobs: int | None, scheduler: str | None) -> Iterator[Submit]:
    """Yield a function that takes a task and its arguments, and returns a future."""
    if scheduler:
        with _connect(scheduler) as client:
            yield client.get_executor(pure=False).submit
        return
    threads = ThreadPoolExecutor(jobs or min(os.cpu_count() or 1, 8))
    try:
        yield lambda *task: threads.submit(_in_own_process, *task)
    finally:
        threads.shutdown(cancel_futures=True)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client

        return Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise PitwallError("--scheduler needs Dask: install Pitwall's `dask` extra.") from None
    except (OSError, ValueError) as error:
        raise PitwallError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _in_own_process(task: Callable[..., Any], *arguments: Any) -> Any:
    # In a shared pool, one model that ran out of memory would take all the others with it.
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, initializer=_end_with_parent) as process:
        return process.submit(task, *arguments).result()


def _end_with_parent() -> None:
    def wait(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, args=[multiprocessing.parent_process()], daemon=True).start()
