"""Call a function that draws, and turn all that it returns, plots or prints into one result."""

import base64
import io
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from IPython import get_ipython
from matplotlib import rc_context, rcsetup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import markup, style

Shown = bytes | markup.Html  # A PNG or GIF, or words.
EMPTY = "There is nothing to show here for this choice."
# A chart made with plain pandas or pyplot gets the size and colours of the others.
PYPLOT_LOOK: dict[Any, Any] = {
    "figure.figsize": (style.WIDTH, 3.6),
    "axes.prop_cycle": rcsetup.cycler(color=style.PALETTE),
    "text.hinting": "no_hinting",  # Hinting letters takes a sixth of the time to draw a chart.
}
# JupyterLab runs callbacks in a thread of their own, and pyplot and stdout are shared.
_one_at_a_time = threading.RLock()


class Chart(bytes):
    """A PNG that can say what it shows, to those who cannot see it."""

    description = "Chart"


def describe_chart(figure: Any) -> str:
    """Each panel's title, its axes and what its legend names."""
    panels = []
    for ax in figure.axes:
        title, x, y = ax.get_title("left") or ax.get_title(), ax.get_xlabel(), ax.get_ylabel()
        legend = ax.get_legend()
        shows = ", ".join(text.get_text() for text in legend.get_texts()) if legend else ""
        parts = [title, " against ".join(filter(None, [y, x])), shows and f"showing {shows}"]
        panels.append(", ".join(filter(None, parts)))
    words = ". ".join(dict.fromkeys(filter(None, panels))).replace(r"\$", "$")
    return f"Chart: {' '.join(words.split())}" if words else Chart.description


def _described(png: bytes, figure: Figure) -> Chart:
    chart = Chart(png)
    chart.description = describe_chart(figure)
    return chart


class Result(NamedTuple):
    """Pictures and words, in the order in which they are shown."""

    parts: list[Shown]

    @property
    def picture(self) -> bytes:
        """The first picture, if there is one."""
        return next((part for part in self.parts if isinstance(part, bytes)), b"")

    @property
    def text(self) -> str:
        """All but the pictures, as HTML."""
        return "".join(part.markup for part in self.parts if isinstance(part, markup.Html))

    def bundle(self, extra_html: str = "") -> dict[str, str]:
        """The result by MIME type. A lone PNG needs no HTML, which would store it twice."""
        bundle = {"text/plain": getattr(self.picture, "description", "<Pitwall result>")}
        if self.picture.startswith(b"\x89PNG"):
            bundle["image/png"] = base64.b64encode(self.picture).decode()
        if extra_html or len(self.parts) > 1 or "image/png" not in bundle:
            bundle["text/html"] = "".join(map(_html, self.parts)) + extra_html
        return bundle


def render(draw: Callable[[], Any], subject: str = "") -> Result:
    """`subject` is put on tables, words and pyplot's charts. Pitwall's charts name their own."""
    with _one_at_a_time, rc_context(PYPLOT_LOOK), style.offscreen():
        with _pyplot_figures() as figures, _side_output() as parts:
            try:
                returned = draw()
            except NoDataError as error:
                returned = str(error)
        for item in returned if isinstance(returned, list | tuple) else [returned]:
            # What pyplot's functions return is already in its figures.
            if item is not None and not (figures and _is_plotted(item)):
                parts.append(_part(item))
        parts += [_pyplot_part(figure, subject) for figure in figures]
    words = Result(parts).text
    if words and markup.text(subject) not in words:
        parts.insert(0, markup.caption(subject))
    return Result(parts)


@contextmanager
def _pyplot_figures() -> Iterator[list[Figure]]:
    """Collects the figures that pyplot makes meanwhile, and takes them out of its hands."""

    def numbers() -> set[int]:
        pyplot = sys.modules.get("matplotlib.pyplot")  # Slow to import, and seldom needed.
        return set(pyplot.get_fignums()) if pyplot else set()

    before, figures = numbers(), list[Figure]()
    try:
        yield figures
    finally:
        for number in sorted(numbers() - before):
            import matplotlib.pyplot as plt

            figures.append(plt.figure(number))
            plt.close(number)


@contextmanager
def _side_output() -> Iterator[list[Shown]]:
    """Collects `print`, `display` and `plt.show`, whose output would not follow the controls."""
    parts: list[Shown] = []

    def take(message: dict[str, Any]) -> dict[str, Any] | None:
        data = message["content"].get("data", {})
        if "text/html" in data:
            parts.append(markup.Html(data["text/html"]))
        elif "image/png" in data:
            parts.append(base64.b64decode(data["image/png"]))
        elif set(data) == {"text/plain"}:
            print(data["text/plain"])
        else:
            return message  # Such as a progress bar.
        return None

    publisher: Any = getattr(get_ipython(), "display_pub", None)
    in_kernel = hasattr(publisher, "register_hook")
    if in_kernel:
        publisher.register_hook(take)
    try:
        with redirect_stdout(io.StringIO()) as printed:
            yield parts
    finally:
        if in_kernel:
            publisher.unregister_hook(take)
    if printed.getvalue():
        parts.insert(0, markup.Html(f"<pre>{markup.text(printed.getvalue())}</pre>"))


def _is_plotted(item: Any) -> bool:
    return isinstance(item, Artist | np.ndarray | list | tuple)


def _pyplot_part(figure: Figure, subject: str) -> Shown:
    if not any(np.isfinite(ax.dataLim.get_points()).all() for ax in figure.axes):
        return markup.sentence(EMPTY)
    for change in style.filters:
        _change_text(figure, change)
    figure.text(0.125, 0.98, style.plain(subject), size=9, color=style.GREY, va="bottom")
    stream = io.BytesIO()
    figure.savefig(
        stream, format="png", dpi=style.DPI, bbox_inches="tight", pil_kwargs={"compress_level": 2}
    )
    return _described(stream.getvalue(), figure)


def _change_text(figure: Figure, change: Callable[[str], str]) -> None:
    """Plain pyplot knows nothing of `style.filters`, so they are applied afterwards."""
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if labels != (changed := list(map(change, labels))):  # Drawing would write them anew.
            axis.set_ticks(axis.get_ticklocs(), changed)
    for text in figure.findobj(Text):
        text.set_text(change(text.get_text()))


def _part(item: Any) -> Shown:
    if isinstance(item, Axes):
        item = item.figure
    if isinstance(item, Figure):
        return _described(style.to_png(style.to_pixels(item)), item)
    if isinstance(item, np.ndarray) and item.ndim == 3:
        return style.to_png(item)
    if isinstance(item, pd.Series):
        item = item.to_frame(item.name or "value")
    if isinstance(item, pd.DataFrame):
        return _table(item)
    if isinstance(item, bytes | markup.Html):
        return item
    if hasattr(item, "_repr_html_"):
        return markup.Html(item._repr_html_())
    return markup.sentence(item)


def _table(frame: pd.DataFrame) -> markup.Html:
    if not len(frame):
        return markup.sentence(EMPTY)
    if frame.index.dtype.kind != "i" and not any(frame.index.names):
        frame = frame.rename_axis([" "] * frame.index.nlevels)  # Labels, as from `describe`.
    return markup.table(frame.dropna(axis=1, how="all"))


def _html(part: Shown) -> str:
    if isinstance(part, markup.Html):
        return part.markup
    kind = "gif" if part.startswith(b"GIF") else "png"
    address = f"data:image/{kind};base64,{base64.b64encode(part).decode()}"
    words = markup.text(getattr(part, "description", Chart.description))
    return f'<img alt="{words}" style="display:block;max-width:100%;margin:4px 0" src="{address}">'
