from collections import defaultdict
from types import SimpleNamespace

import pytest
from IPython.core.events import EventManager, available_events

from analysis_helpers.display import cells


class Kernel:
    """Stands in for the shell, with requests as JupyterLab and papermill send them."""

    def __init__(self):
        self.events, self.parent_header = EventManager(self, available_events), {}

    def run(self, cell):
        """Start to run a cell. Papermill's have no id."""
        self.parent_header = {"metadata": {"cellId": cell} if cell else {}}
        self.events.trigger("pre_run_cell", SimpleNamespace(cell_id=cell))


@pytest.fixture
def kernel(monkeypatch, tmp_path):
    """The kernel of the notebook `tmp_path / "mine.ipynb"`."""
    shell = Kernel()
    (tmp_path / "mine.ipynb").touch()
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "mine.ipynb"))
    monkeypatch.setattr(cells, "get_ipython", lambda: shell)
    monkeypatch.setattr(cells, "_on_rerun", defaultdict(list))
    return shell
