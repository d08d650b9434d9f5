"""Where notebooks run: in local processes, or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import Any

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.reports.notebooks import PACKAGE

Submit = Callable[..., Future[Any]]
MAX_JOBS = 8  # Unless more are asked for. Each holds a model in memory.

_TUNING = "analysis_helpers.reports.tuning"
# What workers are forked with. They import anything else when they first need it.
FOR_RANKING = ["analysis_helpers.reports.league", "analysis_helpers.track.rebuild.from_steps"]
FOR_PAGES = [
    *(f"analysis_helpers.reports.{name}" for name in ("engine", "front", "model_report")),
    *(f"analysis_helpers.topics.{name}.widgets" for name in ("advice", "episode", "evaluation")),
    *("IPython.core.completerlib", "IPython.core.magics", "matplotlib_inline.backend_inline"),
    *("nbconvert.filters.markdown", "pandas.io.formats.style", "scipy.special"),
]


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Submit]:
    """Yield a function that takes a task and its arguments, and returns a future."""
    if scheduler:
        with _connect(scheduler) as client:
            yield client.get_executor(pure=False).submit
        return
    threads, context = ThreadPoolExecutor(jobs or min(cores(), MAX_JOBS)), warm_up()
    # A process to each thread. In a shared pool, one model that ran out of memory would take all
    # the others with it.
    processes: dict[int, ProcessPoolExecutor] = {}

    def run(*task: Any) -> Any:
        if (own := threading.get_ident()) not in processes:
            processes[own] = ProcessPoolExecutor(1, context, _join_parent, (dict(os.environ),))
        try:
            return processes[own].submit(_afresh, *task).result()
        except BrokenProcessPool:
            del processes[own]
            raise PitwallError("A worker was killed, most likely for lack of memory.") from None

    try:
        yield partial(threads.submit, run)
    finally:
        threads.shutdown(cancel_futures=True)
        for process in processes.values():
            process.shutdown()


def cores() -> int:
    return os.cpu_count() or 1


def warm_up(modules: Sequence[str] = FOR_PAGES) -> BaseContext:
    """Start the process of which each worker is a fork, unless it runs. It imports `modules`."""
    if sys.platform != "linux":  # macOS's own libraries do not survive a fork.
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([_TUNING, *modules])
    here = Path.cwd()
    os.chdir(PACKAGE.parent)  # It imports from its working folder, which must not be a source.
    try:
        forkserver.ensure_running()
    except OSError:  # Its socket needs a temporary folder with a short path.
        return multiprocessing.get_context("spawn")
    finally:
        os.chdir(here)
    return multiprocessing.get_context("forkserver")


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client

        return Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise PitwallError("--scheduler needs Dask: install Pitwall's `dask` extra.") from None
    except (OSError, ValueError) as error:
        raise PitwallError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _afresh(task: Callable[..., Any], *arguments: Any) -> Any:
    gc.collect()  # The last task's figures and notebooks hold its runs in cycles.
    gc.freeze()  # What is left will stay: libraries that it imported, and their caches.
    return task(*arguments)


def _join_parent(environment: dict[str, str]) -> None:
    """Take on the parent's environment as it is now, and end when the parent does."""

    def wait(parent: Any) -> None:
        parent.join()
        os._exit(1)

    import_module(_TUNING)
    gc.freeze()  # To search the libraries' objects for cycles, a fork must copy their memory.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: sys.exit(1))  # With no traceback.
    os.environ.clear()
    os.environ.update(environment)
    threading.Thread(target=wait, args=[multiprocessing.parent_process()], daemon=True).start()
