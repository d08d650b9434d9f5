"""Long work with a progress bar and a Stop button.

It runs on a thread of its own, since a kernel that is busy with one click hears no other.
"""

import contextvars
import threading
from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets as widgets

from analysis_helpers.display import cells
from analysis_helpers.display.picker import Control, explain, row

Progress = Callable[[float], None]
Work = Callable[[Progress], Iterator[Any]]  # Yields ever better results.
STOPPED = "Stopped before the end."
BAR_STEP = 0.01  # Each move of the bar is a message to the page.


class _Stopped(BaseException):
    """Not an Exception, so that nothing on its way takes it for a fault."""


class Background:
    """Start and Stop buttons for `work`. `outcome` holds a remark or None, and the last result.

    A change of a control that it `follows` stops the work, and takes its result down.
    """

    def __init__(self, label: str, work: Work, idle: str, follows: list[Any]) -> None:
        self._work, self._idle = work, idle
        self.button = widgets.Button(description=label, button_style="primary", icon="play")
        self.stop_button = widgets.Button(description="Stop", icon="stop", disabled=True)
        self.bar = widgets.FloatProgress(max=1, layout={"visibility": "hidden"})
        self.outcome = Control((idle, None), row(self.button, self.stop_button, self.bar))
        self.thread: threading.Thread | None = None
        self._stop = threading.Event()  # Of the work in hand. Earlier work keeps its own.
        self.button.on_click(lambda _: self.start())
        self.stop_button.on_click(lambda _: self._stop.set())
        for control in follows:
            control.observe(lambda _: self.clear(), ["value", "retired"])
        cells.when_run_again(self.clear)

    def start(self, *, wait: bool = False) -> None:
        """With `wait`, work in the running cell, where a fault fails a headless run."""
        self.clear()
        self._busy(True)
        self.outcome.value = "Working…", None
        if wait:
            self._run(self._stop, ())
        else:
            # The context tells the kernel which page the results are for.
            task = (self._run, self._stop, (Exception,))
            self.thread = threading.Thread(
                target=contextvars.copy_context().run, args=task, daemon=True
            )
            self.thread.start()

    def clear(self) -> None:
        stop, self._stop = self._stop, threading.Event()
        stop.set()
        self._busy(False)
        if self.outcome.value[0] != self._idle:
            self.outcome.value = self._idle, None

    def _run(self, stop: threading.Event, shown: tuple[type[Exception], ...]) -> None:
        def progress(share: float) -> None:
            if stop.is_set():
                raise _Stopped
            if share > self.bar.value + BAR_STEP:
                self.bar.value = share

        remark: Any = None
        result = None
        try:
            for result in self._work(progress):
                if stop is self._stop:
                    self.outcome.value = "Working… These are the results so far.", result
        except _Stopped:
            remark = STOPPED
        except shown as error:
            remark = explain(error)
        if stop is self._stop:
            self.outcome.value = remark, result
            self._busy(False)

    def _busy(self, busy: bool) -> None:
        self.button.disabled, self.stop_button.disabled = busy, not busy
        self.bar.value, self.bar.layout.visibility = 0, "visible" if busy else "hidden"
