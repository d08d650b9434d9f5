"""Controls, and a chart or table that follows them, in JupyterLab and on static pages alike."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets
import traitlets

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.display import cells, markup
from analysis_helpers.display.render import Result, render
from analysis_helpers.display.screen import Screen, out_of_date

STALE = "Out of date: a cell that this one follows was run again. Run this one too."

_waiting: list[dict["Picker", None]] = []  # While `together` is open: those to redraw, in order.


class Control(traitlets.HasTraits):
    """A value that pickers follow. `view` is the widget that sets it, if it has one.

    It is `retired` once the cell that made it runs again, since that makes another in its place.
    """

    value = traitlets.Any()
    retired = traitlets.Bool(False)

    def __init__(self, value: Any = None, view: widgets.Widget | None = None) -> None:
        super().__init__(value=value)
        self.view = view
        cells.when_run_again(lambda: self.set_trait("retired", True))

    def require(self, why_not: str) -> Any:
        """The value. If it is None, raises NoDataError with these words."""
        if self.value is None:
            raise NoDataError(why_not)
        return self.value

    def follow(self, callback: Callable[[Any], None]) -> None:
        """Call back with each value but None: now, and before pickers redraw for another."""
        if self.value is not None:
            callback(self.value)
        self.observe(lambda change: None if change.new is None else callback(change.new), "value")


@contextmanager
def together() -> Iterator[None]:
    """Change several controls, then redraw each picker that follows them once."""
    if _waiting:
        yield
        return
    _waiting.append({})
    try:
        yield
    finally:
        for picker in _waiting.pop():
            picker.update()


def row(*children: widgets.Widget) -> widgets.HBox:
    """Widgets side by side, wrapping in a narrow window."""
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def dropdown(description: str, options: Any) -> widgets.Dropdown:
    """A dropdown as wide as its text. `options` is a list, or a dict of label to value."""
    return widgets.Dropdown(
        options=list(options.items() if isinstance(options, dict) else options),
        description=description,
        style={"description_width": "initial"},
        layout={"width": "max-content", "max_width": "520px", "margin": "2px 14px 2px 2px"},
    )


def set_options(widget: widgets.Dropdown, options: Any, *, keep: bool = True) -> None:
    """Give a dropdown other options. It stays on its label if `keep` and that is still there."""
    pairs = list(options.items()) if isinstance(options, dict) else [(str(o), o) for o in options]
    label, labels = widget.label, [name for name, _ in pairs]
    with together(), widget.hold_sync():
        widget.options = pairs
        if pairs:
            widget.index = labels.index(label) if keep and label in labels else 0


def slider(description: str, kind: type = widgets.IntSlider) -> Any:
    """A slider that reports only when it is let go. Its number can be typed over."""
    return kind(
        description=description, continuous_update=False,
        style={"description_width": "initial"}, layout={"width": "380px"},
    )  # fmt: skip


class Picker:
    """Shows `draw(**values)`, and draws it again whenever a control changes.

    A control is a widget or a Control; a list becomes a dropdown; anything else is passed
    as it is. `draw` plots with pyplot, or returns an Axes, Figure, RGB array, GIF bytes, table,
    sentence or Html, or a list of these. NoDataError is shown as a sentence. `subject` gives the
    name of what is drawn.
    """

    def __init__(
        self, draw: Callable[..., Any], subject: Callable[[], str] = str, /, **controls: Any
    ) -> None:
        self.draw, self._subject = draw, subject
        self.controls = {name: _as_control(name, given) for name, given in controls.items()}
        views = [getattr(control, "view", control) for control in self.controls.values()]
        self.bar = row(*dict.fromkeys(view for view in views if view is not None))
        self.screen = Screen(self.bar if self.bar.children else None)
        self._drawn = self._values()
        self.screen.show(self._render())  # Unguarded, so that a fault fails a headless run.
        for control in self.controls.values():
            control.observe(self._changed, ["value", "retired"])
        cells.when_run_again(self.close)
        self.update()  # The user may have chosen something else while it was drawn.

    @property
    def picture(self) -> bytes:
        """The first picture on show, if any."""
        return self.screen.result.picture

    @property
    def text(self) -> str:
        """The words and tables on show, as HTML."""
        return self.screen.result.text

    def update(self) -> None:
        """Redraw if a value has changed. A fault takes the place of the stale chart."""
        if _waiting:
            _waiting[0][self] = None
            return
        values = self._values()
        if all(value is self._drawn[name] for name, value in values.items()):
            return
        self._drawn = values
        try:
            self.screen.show(self._render())
        except Exception as error:  # A callback has no cell in which to raise.
            self.screen.show(Result([explain(error)]))

    def close(self) -> None:
        """Stop following the controls, and free the picture."""
        self._let_go()
        self.screen.close()

    def _changed(self, change: Any) -> None:
        if change.name == "value":
            self.update()
        else:
            self._let_go()
            self.screen.show(Result([out_of_date(STALE)]))

    def _let_go(self) -> None:
        self.bar.children = ()
        for control in self.controls.values():
            control.unobserve(self._changed, ["value", "retired"])
        self.controls, self._drawn = {}, {}

    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _render(self) -> Result:
        return render(lambda: self.draw(**self._drawn), self._subject())

    def _ipython_display_(self) -> None:
        self.screen.display()


def explain(error: Exception) -> markup.Html:
    """The message of a fault that the user can fix, or the traceback of a bug."""
    known = isinstance(error, PitwallError | OSError)
    return markup.sentence(
        error if known else "".join(traceback.format_exception(error)), fault=True
    )


def _as_control(name: str, given: Any) -> Any:
    if isinstance(given, Control | widgets.Widget):
        return given
    if isinstance(given, list):
        return dropdown(name.replace("_", " ").capitalize(), given)
    return Control(given)
