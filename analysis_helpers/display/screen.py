"""Controls as a widget, above a result that is an ordinary cell output.

JupyterLab saves and exports ordinary outputs but not widgets. So the result is replaced in place,
through its display id, and the notebook always holds what is on screen.
"""

import uuid

import ipywidgets as widgets
from IPython.display import display, update_display

from analysis_helpers.display import cells, markup
from analysis_helpers.display.render import Result

# JupyterLab runs the command that an element names when it is clicked.
RUN_ALL = '<button data-commandlinker-command="notebook:run-all-cells">Run all cells</button>'
RELOADED = "This page was reloaded, so the results below are out of date and cannot follow."
# In a notebook opened with a new kernel, JupyterLab puts an error where each widget was.
_DEAD = ".jp-OutputArea:has(.pitwall-controlled) .jp-OutputArea-output.jupyter-widgets"
_WITHOUT_KERNEL = (
    f'<style class="pitwall-controlled">{_DEAD}{{visibility:hidden}}{_DEAD}::before'
    '{visibility:visible;color:gray;content:"Saved result. Run all cells to use its controls."}'
    "</style>"
)


def out_of_date(why: str) -> markup.Html:
    """A warning, with a button that puts it right."""
    return markup.Html(markup.sentence(why, fault=True).markup + RUN_ALL)


class Screen:
    """The place of one result in a notebook. `controls` stand above it."""

    _latest: "Screen | None" = None

    def __init__(self, controls: widgets.Widget | None = None) -> None:
        self.result = Result([])
        self.notice = widgets.HTML(layout={"display": "none"})
        self._widget = widgets.VBox([controls, self.notice]) if controls else None
        self._id, self._style = uuid.uuid4().hex, ""
        self._page: str | None = None

    @property
    def lost(self) -> bool:
        """Whether the page was reloaded. A display id lives only in the page that ran the cell."""
        return self._page not in (None, cells.page_id())

    @property
    def last(self) -> bool:
        """Whether nothing was displayed after this."""
        return Screen._latest is self

    def display(self) -> None:
        """Put the controls and the result in the cell that is running."""
        self._page, Screen._latest = cells.page_id(), self
        if self._widget:
            display({**self._widget._repr_mimebundle_(), "text/plain": ""}, raw=True)
            self._style = _WITHOUT_KERNEL if cells.cell_id() else ""
        display(self.result.bundle(self._style), raw=True, display_id=self._id)

    def show(self, result: Result) -> None:
        """Replace the result. If the page cannot be told, say so beside the controls."""
        self.result = result
        if self._page:  # Another tab may still show it.
            update_display(result.bundle(self._style), raw=True, display_id=self._id)
        self.notice.value = out_of_date(RELOADED).markup if self.lost else ""
        self.notice.layout.display = None if self.lost else "none"

    def close(self) -> None:
        """Free the result and the widgets."""
        self.result = Result([])
        for widget in filter(None, (self._widget, self.notice)):
            widget.close()
