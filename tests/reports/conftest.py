from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import nbformat
import pytest

from analysis_helpers.reports import engine, front, league, site


@pytest.fixture
def in_process(monkeypatch):
    """Workers' tasks run here, one at a time, so that they see what a test has patched."""

    @contextmanager
    def workers(*options):
        with ThreadPoolExecutor(1) as thread:

            def submit(*task):
                future = thread.submit(*task)
                future.exception()
                return future

            yield submit

    monkeypatch.setattr(site, "workers", workers)
    monkeypatch.setattr(league, "workers", workers)


@pytest.fixture
def asked(monkeypatch, in_process):
    """Records which notebooks are run, in place of running them. No chart is drawn."""
    calls = []

    def execute(name, parameters, private):
        calls.append((name, parameters))
        if str(parameters["RUN"]).startswith("broken"):
            raise ValueError("no such column")
        return nbformat.v4.new_notebook()

    monkeypatch.setattr(engine, "execute", execute)
    monkeypatch.setattr(front, "_charts", lambda *given: [])
    return calls
