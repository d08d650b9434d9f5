"""The look that all charts share. Nothing here changes matplotlib's global settings."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from PIL import Image

from analysis_helpers.common.wording import marked

# Okabe and Ito's colours, which stay distinct with every common kind of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY = "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#222222", "#808080", "#E6E6E6"
NAME_GREY = "#555555"  # Quiet, yet dark enough for small text.
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY)
SEQUENTIAL = "viridis"

WIDTH = 10.0  # Inches, which DPI turns into the width of a notebook or report.
DPI = 100
LOW = (WIDTH, 3.2)  # A chart that leaves room for its finding on the same screen.
# Inches round each panel: left, right, top (title and legend) and bottom.
MARGINS = (0.75, 0.25, 0.62, 0.55)
# Points above a panel at which its title, and then its model's name, begin. The legend is below.
TITLE_PAD, NAME_PAD = 19, 31.5
NAME_LETTERS = 14.5  # To an inch, for a name that is mostly digits, which are wide.
MIN_NAME_LETTERS = 40  # A shorter cut would lose the model's name, or "(simulated)".

# Applied to all text in charts. A report's kernels add one that hides what is private.
filters: list[Callable[[str], str]] = []
_offscreen = ContextVar("offscreen", default=False)
_inside_chart = ContextVar("inside_chart", default=False)

P = ParamSpec("P")
Drawn = TypeVar("Drawn", bound=Axes | Figure)


@contextmanager
def offscreen() -> Iterator[None]:
    """Figures made inside are unknown to pyplot, which would show them and keep them alive."""
    token = _offscreen.set(True)
    try:
        yield
    finally:
        _offscreen.reset(token)


def blank_figure(size: tuple[float, float], layout: str = "none") -> Figure:
    """A figure with no panels."""
    options: dict[str, Any] = {"figsize": size, "dpi": DPI, "facecolor": "white", "layout": layout}
    if _offscreen.get():
        return FigureCanvasAgg(Figure(**options)).figure
    import matplotlib.pyplot as plt

    return plt.figure(**options)


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] | None = None,
    margins: tuple[float, float, float, float] | None = MARGINS,
    **options: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. `options` go to `Figure.subplots`.

    `margins=None` fits the margins to the labels, which makes drawing twice as slow.
    """
    width, height = size or (WIDTH, 3.6 if rows == 1 else 2.9 * rows)
    figure = blank_figure((width, height), "none" if margins else "constrained")
    if margins:
        left, right, top, bottom = margins
        figure.subplots_adjust(
            left=left / width,
            right=1 - right / width,
            bottom=bottom / height,
            top=1 - top / height,
            wspace=(left + right) / (width / columns - left - right),
            hspace=(top + bottom) / (height / rows - top - bottom),
        )
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def new_axes(ax: Axes | None = None, **options: Any) -> Axes:
    """`ax` if there is one, or else the only panel of `new_figure(**options)`."""
    return ax if ax is not None else new_figure(**options)[1][0]


def heading(ax: Axes, text: str) -> Text:
    """Leaves a line for `legend` below it."""
    # A fixed `y` spares matplotlib a costly search for the title's place.
    look: dict[str, Any] = {"size": 11, "weight": "bold", "color": INK}
    return ax.set_title(plain(text, 110), loc="left", y=1, pad=TITLE_PAD, **look)


def label(ax: Axes, title: str, x: str = "", y: str = "", *, grid: bool = True) -> None:
    """Title and name the axes, leaving a line for `legend`. Any text is safe to pass."""
    heading(ax, title)
    ax.set_xlabel(plain(x), size=9)
    ax.set_ylabel(plain(y), size=9)
    ax.tick_params(labelsize=8.5, length=3, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(color=PALE, linewidth=0.6)


def named(plot: Callable[P, Drawn]) -> Callable[P, Drawn]:
    """Make a plot function name the runs among its arguments. Its panels are not named again."""

    @wraps(plot)
    def plot_and_name(*args: P.args, **options: P.kwargs) -> Drawn:
        token = _inside_chart.set(True)
        try:
            chart = plot(*args, **options)
        finally:
            _inside_chart.reset(token)
        if not _inside_chart.get():
            name_chart(chart, [args, options])
        return chart

    return plot_and_name


def name_chart(chart: Axes | Figure, runs: Any) -> None:
    """Write above the title which model and job it shows, and whether they are simulated.

    `runs` is a run, a thing that has a `run`, or any nesting of lists and dicts of these.
    """
    figure: Any = chart.figure
    look: dict[str, Any] = {"size": 8, "color": NAME_GREY, "ha": "left"}
    if isinstance(chart, Axes):
        inches = chart.get_position(original=True).width * figure.bbox.width / figure.dpi
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        text = _names(_runs_in(runs), inches)
        chart.annotate(text, (0, 1), (0, NAME_PAD), va="bottom", **place, **look)
        return
    left = 0.01
    if not chart.get_constrained_layout():  # Which would make room by itself.
        left = min(ax.get_position().x0 for ax in chart.axes)
        look["y"] = 1 - 0.05 / chart.get_figheight()
    chart.suptitle(_names(_runs_in(runs), (0.98 - left) * chart.get_figwidth()), x=left, **look)


def _runs_in(thing: Any) -> list[Any]:
    # By their attributes, since the experiments' charts use this module and know no Run.
    if isinstance(thing, list | tuple | Mapping):
        members = thing.values() if isinstance(thing, Mapping) else thing
        return [run for member in members for run in _runs_in(member)]
    thing = getattr(thing, "run", thing)
    return [thing] if isinstance(getattr(thing, "simulated", None), bool) else []


def _names(runs: list[Any], inches: float) -> str:
    """The fullest wording that fits: each job's label, or the models' names, or their number."""
    models: dict[str, dict[str, None]] = {}
    for run in runs:
        models.setdefault(marked(run.model, run.simulated), {})[run.label] = None
    jobs = (
        next(iter(own)) if len(own) == 1 else f"{m}, {len(own)} jobs" for m, own in models.items()
    )
    wordings = ["  ·  ".join(jobs)]
    if len(models) > 1:
        simulated = len({run.model for run in runs if run.simulated})
        count = f"{len(models)} models" + f" ({simulated} simulated)" * bool(simulated)
        wordings += ["  ·  ".join(models), count]
    room = max(int(inches * NAME_LETTERS), MIN_NAME_LETTERS)
    return plain(next((text for text in wordings if len(text) <= room), wordings[-1]), room)


def legend(ax: Axes, handles: Sequence[Artist] | None = None, **options: Any) -> None:
    """One row between the title and the chart. Pass labels from logs through `plain` first."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    if handles:
        ax.legend(
            handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=len(handles),
            frameon=False, fontsize=8.5, borderaxespad=0.1, borderpad=0.2,
            handlelength=1.4, handletextpad=0.5, columnspacing=1.2, **options,
        )  # fmt: skip


def colour_bar(ax: Axes, colours: ScalarMappable, text: str, **options: Any) -> Colorbar:
    """A bar to the right of `ax` and as tall. It needs a right margin of about an inch."""
    figure: Any = ax.figure
    inch = 1 / (ax.get_position().width * figure.bbox.width / figure.dpi)
    bar = figure.colorbar(colours, ax.inset_axes((1 + 0.12 * inch, 0, 0.14 * inch, 1)), **options)
    bar.set_label(plain(text), size=9)
    bar.ax.tick_params(labelsize=8.5, length=2)
    bar.outline.set_visible(False)
    return bar


def whole_numbers(ax: Axes) -> None:
    """Put the x ticks on whole numbers, as iterations and episodes need."""
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )


def note(ax: Axes, text: str) -> None:
    """A sentence in place of a panel's content."""
    ax.text(
        0.5, 0.5, plain(text, 200), transform=ax.transAxes, ha="center", va="center", color=GREY
    )
    ax.set(xticks=[], yticks=[])


def plain(text: object, limit: int = 80) -> str:
    """Text that matplotlib draws as written: no mathematics, no missing glyphs, not too long."""
    text = str(text)
    for change in filters:
        text = change(text)
    if len(text) > limit:  # Names of runs tend to differ at the end.
        text = f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"
    if not (text.isascii() and text.isprintable()):
        font = get_font(findfont(FontProperties()))
        text = "".join(
            c if c == "\n" or (c.isprintable() and font.get_char_index(ord(c))) else "?"
            for c in text
        )
    if text.startswith("_"):  # Legends hide such labels.
        text = f" {text}"
    return text.replace("$", r"\$")


def to_pixels(figure: Figure) -> np.ndarray:
    """Draw a figure as height by width by RGB."""
    canvas = (
        figure.canvas if isinstance(figure.canvas, FigureCanvasAgg) else FigureCanvasAgg(figure)
    )
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def to_png(pixels: np.ndarray) -> bytes:
    """Compress lightly: harder takes three times as long, for a tenth fewer bytes."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG", compress_level=2)
    return stream.getvalue()
