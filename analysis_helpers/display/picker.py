"""Controls, and a chart or table that follows them, in JupyterLab and on static pages alike."""

import base64
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
import traitlets
from IPython import get_ipython
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.display import markup, style

_waiting: list[dict["Picker", None]] = []  # While `together` is open: those to redraw, in order.
_by_cell: dict[str, tuple[int, list["Picker"]]] = {}


class Control(traitlets.HasTraits):
    """A value that pickers follow. `view` is the widget that sets it, if it has one."""

    value = traitlets.Any()

    def __init__(self, value: Any = None, view: widgets.Widget | None = None) -> None:
        super().__init__(value=value)
        self.view = view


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

    A control is a widget or a Control; a list or dict becomes a dropdown; anything else is passed
    as it is. `draw` returns an Axes, Figure, RGB array, GIF bytes, DataFrame, sentence or Html, or
    a list of these with at most one picture. NoDataError is shown as a sentence.
    """

    def __init__(self, draw: Callable[..., Any], /, **controls: Any) -> None:
        self.draw = draw
        self.controls = {name: _as_control(name, given) for name, given in controls.items()}
        self.image = widgets.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        self.above, self.below = widgets.HTML(), widgets.HTML()
        views = [getattr(control, "view", control) for control in self.controls.values()]
        self.bar = row(*dict.fromkeys(view for view in views if view is not None))
        self.widget = widgets.VBox([self.bar, self.above, self.image, self.below])
        self._drawn = self._values()
        self._show(self._parts())  # Unguarded, so that a fault fails a headless run.
        for control in self.controls.values():
            control.observe(self.update, "value")
        _replace_earlier_run_of_cell(self)

    def update(self, _change: Any = None) -> None:
        """Redraw if a value has changed. A fault takes the place of the stale chart."""
        if _waiting:
            _waiting[0][self] = None
            return
        values = self._values()
        if all(value is self._drawn[name] for name, value in values.items()):
            return
        self._drawn = values
        try:
            self._show(self._parts())
        except Exception as error:  # A callback has no cell in which to raise.
            self._show([explain(error)])

    def close(self) -> None:
        """Stop following the controls, and free the picture."""
        for control in self.controls.values():
            control.unobserve(self.update, "value")
        self.image.value = b""
        for widget in (self.widget, *self.widget.children):
            widget.close()

    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _parts(self) -> list[bytes | markup.Html]:
        with style.offscreen():
            try:
                result = self.draw(**self._drawn)
            except NoDataError as error:
                result = str(error)
        results = result if isinstance(result, list | tuple) else [result]
        return [_render(part) for part in results if part is not None]

    def _show(self, parts: list[bytes | markup.Html]) -> None:
        picture, words = b"", ["", ""]
        for part in parts:
            if isinstance(part, bytes):
                picture = part
            else:
                words[bool(picture)] += part.markup
        with self.image.hold_sync():
            self.image.format = "gif" if picture.startswith(b"GIF") else "png"
            self.image.value = picture
        self.above.value, self.below.value = words
        for widget in (self.above, self.image, self.below):
            widget.layout.display = None if len(widget.value) else "none"

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, Any]:
        """The live widget, and the same content for pages on which no widget can run."""
        bundle = {**self.widget._repr_mimebundle_(), "text/plain": "<Pitwall picker>"}
        picture, kind = "", f"image/{self.image.format}"
        if len(self.image.value):
            bundle[kind] = base64.b64encode(self.image.value).decode()
            picture = f'<img alt="Chart" src="data:{kind};base64,{bundle[kind]}">'
        if self.above.value or self.below.value or kind != "image/png":
            bundle["text/html"] = self.above.value + picture + self.below.value
        return bundle


def explain(error: Exception) -> markup.Html:
    """The message of a fault that the user can fix, or the traceback of a bug."""
    known = isinstance(error, PitwallError | OSError)
    return markup.sentence(
        error if known else "".join(traceback.format_exception(error)), fault=True
    )


def _as_control(name: str, given: Any) -> Any:
    if isinstance(given, Control | widgets.Widget):
        return given
    if isinstance(given, list | dict):
        return dropdown(name.replace("_", " ").capitalize(), given)
    return Control(given)


def _render(part: Any) -> bytes | markup.Html:
    if isinstance(part, Axes):
        part = part.figure
    if isinstance(part, Figure):
        part = style.to_pixels(part)
    if isinstance(part, np.ndarray):
        return style.to_png(part)
    if isinstance(part, pd.DataFrame):
        return markup.table(part.dropna(axis=1, how="all") if len(part) else part)
    return part if isinstance(part, bytes | markup.Html) else markup.sentence(part)


def _replace_earlier_run_of_cell(picker: Picker) -> None:
    """Without this, every re-run of a cell would leave a hidden picker that still redraws."""
    shell = get_ipython()
    cell = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")
    if shell is None or cell is None:
        return
    count, pickers = _by_cell.get(cell, (None, []))
    if count != shell.execution_count:
        while pickers:
            pickers.pop().close()
    _by_cell[cell] = (shell.execution_count, [*pickers, picker])
