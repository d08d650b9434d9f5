"""Learning curves across repeats."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.wording import counted
from analysis_helpers.display import style
from analysis_helpers.experiments.curves.compare import (
    BAND_REPEATS,
    Curve,
    band,
    choose_columns,
    gaps,
    grouped_curves,
    repeats,
    smoothed,
)
from analysis_helpers.experiments.curves.groups import environment_of, within_environments
from analysis_helpers.experiments.trials import AXES, SIGNALS, Experiments

MOST_NAMED = 24  # Groups in the legend: each colour with each kind of dash.
MOST_POINTS = 1600  # For one line: two for each pixel across.
FEWEST_POINTS = 100
CHART_POINTS = 10 * MOST_POINTS  # Shared by all the lines, so that a large sweep draws quickly.
MOST_DOTS = 40  # A curve with no more values than this has each one marked.
LEGEND_CHARACTERS, AXIS_CHARACTERS = 62, 47  # What fits in half the width, and in the height.
_DASHES = ("-", "--", ":")


def plot_curves(
    experiments: Experiments,
    signal: str | None = None,
    *,
    x: str | None = None,
    smoothing: int = 1,
    groups: pd.Series | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Every run, and each group's interquartile mean with its 95% bootstrap band.

    `x` is "step", "episode" or "time". `groups` comes from `group_trials`; trials left out of it
    are not drawn. `smoothing` applies to the bold lines, in logged values.
    """
    signal, x = choose_columns(experiments, signal, x)
    groups = within_environments(experiments, groups).astype("category")
    raw = grouped_curves(experiments, groups, signal, x)
    legend_rows = (min(len(raw), MOST_NAMED + 1) + 1) // 2
    below = 0.62 + 0.19 * legend_rows  # Inches.
    ax = style.new_axes(ax, size=(style.WIDTH, 3.9 + below), margins=(0.85, 0.25, 0.62, below))
    order = [str(group) for group in groups.cat.categories]
    points = int(np.clip(CHART_POINTS / sum(map(len, raw.values())), FEWEST_POINTS, MOST_POINTS))
    named, most_repeats = [], 1
    for group, own in raw.items():
        turn, slot = divmod(order.index(group), len(style.PALETTE))
        colour, dashes = style.PALETTE[slot], _DASHES[turn % len(_DASHES)]
        _draw_runs(ax, list(own.values()), colour, points)
        runs = [smoothed(curve, smoothing) for curve in repeats(experiments, own)]
        most_repeats = max(most_repeats, len(runs))
        bold = _draw_band(ax, runs, colour) if len(runs) > 1 else thinned_curve(runs[0], points)
        name = style.plain(group, LEGEND_CHARACTERS) + _count(len(own), len(runs))
        look: dict[str, Any] = {"color": colour, "ls": dashes, "lw": 1.9, "marker": "o", "ms": 3.5}
        named += ax.plot(*bold, markevery=_dots(bold).tolist(), label=name, zorder=3, **look)
    title = SIGNALS.get(signal, signal)
    places = {environment_of(experiments, trial) for own in raw.values() for trial in own}
    place = f" in {places.pop()}" if len(places) == 1 and None not in places else ""
    side = Cleaner().text(title)  # Before it is cut: part of a secret would not be recognised.
    side = side if len(side) <= AXIS_CHARACTERS else f"…{side[1 - AXIS_CHARACTERS :]}"
    style.label(ax, f"{title}{place}: {experiments.name}", AXES[x], side)
    if x == "step":
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legends(ax, named, _key(most_repeats, smoothing))
    return ax


def _count(runs: int, independent: int) -> str:
    if independent < runs:
        return f" ({runs} runs, {counted(independent, 'seed')})"
    return f" ({runs} runs)" if runs > 1 else ""


def _draw_band(ax: Axes, runs: list[Curve], colour: str) -> Curve:
    """Shade the runs' band, if they are enough for one, and return its middle."""
    table = band(runs)
    if table["low"].notna().any():
        ax.fill_between(table["x"], table["low"], table["high"], color=colour, alpha=0.25, lw=0)
    return Curve(table["x"].to_numpy(), table["iqm"].to_numpy())


def _draw_runs(ax: Axes, curves: list[Curve], colour: str, points: int) -> None:
    runs = [thinned_curve(curve, points) for curve in curves]
    lines = [np.column_stack(run) for run in runs]
    ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, alpha=0.35))
    dots = np.concatenate([line[_dots(run)] for line, run in zip(lines, runs, strict=True)])
    if len(dots):
        ax.plot(*dots.T, ".", color=colour, ms=3, alpha=0.5)


def _dots(curve: Curve) -> np.ndarray:
    """Points to mark: all of a sparse curve, and otherwise those that no line would reach."""
    there = np.pad(np.isfinite(curve.y), 1)
    return there[1:-1] & ((there.sum() <= MOST_DOTS) | ~(there[:-2] | there[2:]))


def thinned_curve(curve: Curve, points: int = MOST_POINTS) -> Curve:
    """What a screen can show of a curve: the extremes of each stretch, and a break at each gap."""
    breaks = gaps(curve.x)
    keep = np.arange(len(curve.x))
    if len(keep) > points:
        size = -(-2 * len(keep) // points)
        stretches = np.pad(curve.y, (0, -len(keep) % size), "edge").reshape(-1, size)
        starts = keep[::size]
        extremes = starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)
        keep = np.unique(np.r_[0, extremes[0], extremes[1], breaks - 1, breaks, keep[-1]])
    at = keep.searchsorted(breaks)
    return Curve(np.insert(curve.x[keep], at, np.nan), np.insert(curve.y[keep], at, np.nan))


def _key(most_repeats: int, smoothing: int) -> list[Any]:
    """What the thin lines, the bold lines and the bands are, where these differ."""
    bold = []
    if most_repeats > 1:
        bold.append("interquartile mean of repeats")
    if smoothing > 1:
        bold.append(f"smoothed over {smoothing} values")
    if not bold:
        return []
    key: list[Any] = [
        Line2D([], [], color=style.GREY, lw=0.6, label="Each run, as logged"),
        Line2D([], [], color=style.GREY, lw=1.9, label=", ".join(bold).capitalize()),
    ]
    if most_repeats >= BAND_REPEATS:
        key.append(Patch(color=style.GREY, alpha=0.25, lw=0, label="95% bootstrap band"))
    return key


def _legends(ax: Axes, named: list[Line2D], key: list[Any]) -> None:
    shown = [
        Line2D([], [], c=n.get_color(), ls=n.get_linestyle(), label=n.get_label()) for n in named
    ]
    if len(shown) > MOST_NAMED:
        shown[MOST_NAMED:] = [Line2D([], [], ls="", label=f"and {len(shown) - MOST_NAMED} more")]
    height = ax.bbox.height / ax.figure.dpi
    place: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (0, -0.5 / height),
        "borderaxespad": 0,
    }
    look: dict[str, Any] = {"ncols": 2, "frameon": False, "fontsize": 8.5, "labelspacing": 0.45}
    groups = ax.legend(handles=shown, **place, **look)
    if key:
        ax.add_artist(groups).set_clip_on(False)  # Or the second legend would replace it.
        style.legend(ax, key)


def plot_episode_signal(steps: pd.DataFrame, signal: str, *, ax: Axes | None = None) -> Axes:
    """One signal through one episode, from `Experiments.episode_steps`."""
    ax = style.new_axes(ax)
    ax.plot(steps["Episode Steps"], steps[signal], color=style.BLUE, lw=1.2, marker=".", ms=3)
    style.label(ax, f"{signal} through the episode", "Step of the episode", signal)
    style.whole_numbers(ax)
    return ax
