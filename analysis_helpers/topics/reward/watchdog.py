"""Run a racer's code so that it can neither hang the notebook nor flood it with prints."""

import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from types import TracebackType
from typing import TypeVar

from analysis_helpers.topics.reward.function import Prints, RewardError, describe

T = TypeVar("T")

PATIENCE = 5.0  # Seconds for one call. The simulator makes 15 a second.
POLL = 0.1  # Seconds between looks at the thread.


class Stopped(BaseException):
    """Not an Exception, so that a reward function's own `except Exception` cannot hide it."""


def guarded(
    job: Callable[[], T],
    calls: Callable[[], int] = lambda: 0,
    waiting: Callable[[], None] = lambda: None,
    prints: Prints | None = None,
) -> T:
    """The result of `job`, which runs on a thread while this one calls `waiting` at each poll.

    What it prints goes to `prints`, or else is dropped.
    Raises RewardError, with the line, if the count of `calls` stands still for PATIENCE seconds.
    """
    result: Future[T] = Future()

    def work() -> None:
        try:
            with (prints or Prints()).captured():
                value = job()
            result.set_result(value)
        except BaseException as error:
            result.set_exception(error)

    # A daemon, as one that sleeps or waits for input cannot be stopped until it wakes.
    thread = threading.Thread(target=work, daemon=True)
    try:
        thread.start()
        # Polls are counted, as the clock would run on while the computer sleeps.
        count, idle = calls(), 0.0
        while not wait([result], POLL).done:
            waiting()
            count, idle = calls(), idle + POLL if calls() == count else 0.0
            if idle > PATIENCE:
                raise RewardError(f"The reward function hangs, so it was stopped. {_where(thread)}")
        return result.result()
    finally:
        if not result.done() and thread.ident:
            ident, stop = ctypes.c_ulong(thread.ident), ctypes.py_object(Stopped)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, stop)


def _where(thread: threading.Thread) -> str:
    """Words for the line that the thread is on."""
    frames = list(traceback.walk_stack(sys._current_frames().get(thread.ident or 0)))
    trace = None
    for frame, line in frames:
        if frame.f_globals is vars(threading):
            break
        trace = TracebackType(trace, frame, frame.f_lasti, line or frame.f_code.co_firstlineno)
    return describe(TimeoutError(f"no answer in {PATIENCE:g} s").with_traceback(trace))
