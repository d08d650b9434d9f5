import nbformat
import pytest

from analysis_helpers.reports import notebooks


@pytest.fixture
def asked(monkeypatch):
    """Records which notebooks are run, in place of running them."""
    calls = []

    def execute(name, parameters, private):
        calls.append((name, parameters))
        return nbformat.v4.new_notebook()

    monkeypatch.setattr(notebooks, "execute", execute)
    return calls
