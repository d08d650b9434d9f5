"""Which lines of a reward function never ran?

coverage.py does not serve: it wants files on disk, and a notebook's cell is none.
"""

import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, FrameType
from typing import Any


class LineTracer:
    """Notes the lines of one file or cell that run, among those of the code that is entered."""

    def __init__(self, filename: str | None) -> None:
        self.filename = filename
        self.known: set[int] = set()
        self.ran: set[int] = set()
        self._lines_of = cache(_lines)

    @property
    def unrun(self) -> list[int]:
        return sorted(self.known - self.ran)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        before = sys.gettrace()
        sys.settrace(self._enter)
        try:
            return function(*arguments)
        finally:
            sys.settrace(before)

    def _enter(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        # Tracing lines is slow, so it stops for a function once all of its lines have run.
        if code.co_filename != self.filename or (lines := self._lines_of(code)) <= self.ran:
            return None
        self.known |= lines
        self.ran.add(code.co_firstlineno)
        return self._line

    def _line(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        self.ran.add(frame.f_lineno)
        return self._line


def _lines(code: CodeType) -> set[int]:
    """The lines that hold instructions, with those of the functions that it defines."""
    inner = [_lines(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return {line for *_, line in code.co_lines() if line}.union(*inner)
