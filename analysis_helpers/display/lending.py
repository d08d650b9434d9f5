"""Hand the notebooks runs that are loaded already, with all that was worked out about them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy

from analysis_helpers.run.run import Run

_lent: ContextVar[dict[tuple[object, str], list[Run]] | None] = ContextVar("lent", default=None)


@contextmanager
def lending(source: str, model: str, runs: list[Run]) -> Iterator[None]:
    """Meanwhile, a Choice of this model gets these runs. They must be all of its jobs."""
    token = _lent.set({(source, model): runs})
    try:
        yield
    finally:
        _lent.reset(token)


def borrow(source: str, model: str, kind: str) -> list[Run]:
    """Copies, so that one notebook's edits reach no other. Empty if none is lent."""
    twins = []
    for run in (_lent.get() or {}).get((source, model), []):
        if run.kind == kind:
            twins.append(twin := copy(run))
            twin.memo.update(run.memo)
    return twins
