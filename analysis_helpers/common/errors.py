"""Faults that a user can fix. Anything else is a bug and keeps its traceback."""

from typing import NamedTuple


class PitwallError(Exception):
    """Says what was sought, where, and what to try."""

    def _render_traceback_(self) -> list[str]:
        """In a notebook, show the message alone."""
        return [f"{type(self).__name__}: {self}"]


class NoDataError(PitwallError):
    """The run is fine but cannot answer this question. Pickers show it as a sentence."""


class Problem(NamedTuple):
    """Something skipped, repaired or doubtful, which did not stop the rest from loading."""

    file: str
    reason: str
    line: int | None = None


class UnreadableError(PitwallError):
    """One file cannot be read or understood. The rest of its source may be fine."""
