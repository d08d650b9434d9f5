"""What the kernel can tell of the cell, page and notebook that it is working for.

JupyterLab names the cell in each request to run one. Papermill and nbconvert do not, even when
they are started from JupyterLab and inherit its environment.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from IPython import get_ipython

_on_rerun: dict[str, list[Callable[[], None]]] = defaultdict(list)


def cell_id() -> str | None:
    """The cell that a person is running. None in a headless run, a script or a callback."""
    return _request("metadata").get("cellId")


def page_id() -> str | None:
    """The browser page that sent the request. It is another after a reload."""
    return _request("header").get("session")


def notebook_path() -> Path | None:
    """The notebook in which a person is running a cell."""
    name = os.environ.get("JPY_SESSION_NAME")
    return Path(name).absolute() if name and cell_id() else None


def when_run_again(callback: Callable[[], None]) -> None:
    """Call back once, just before the cell that is now running is run again."""
    shell, cell = get_ipython(), cell_id()
    if shell and cell:
        shell.events.register("pre_run_cell", _before_cell)  # A second time changes nothing.
        _on_rerun[cell].append(callback)


def _before_cell(info: Any) -> None:
    # Newest first, so a picker is closed before the controls that it was made from.
    for callback in reversed(_on_rerun.pop(info.cell_id, [])):
        callback()


def _request(part: str) -> dict[str, Any]:
    return getattr(get_ipython(), "parent_header", {}).get(part, {})
