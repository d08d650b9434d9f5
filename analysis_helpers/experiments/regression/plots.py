"""Where a new trace leaves its baseline."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import some_of
from analysis_helpers.display import style
from analysis_helpers.experiments.curves.compare import Curve
from analysis_helpers.experiments.curves.plots import thinned_curve
from analysis_helpers.experiments.formats.cells import to_numbers
from analysis_helpers.experiments.regression.compare import TraceCheck

MOST_COLUMNS = 16  # As many names as fit beside the lowest panel.
MOST_DOTS = 40  # More would hide the line.
MARKS_ACROSS = 1000  # About one for each pixel.


def plottable_columns(result: TraceCheck) -> list[str]:
    """The columns that both traces have: those that differ first, then the return."""
    shared = [name for name in result.baseline.column_names if name in result.new.column_names]
    changed = sorted(result.changed, key=lambda name: result.changed[name][0])
    returns = [name for name in ("Training Reward", "episode_reward_mean", "r") if name in shared]
    return list(dict.fromkeys([*changed, *returns, *shared]))


def plot_divergence(result: TraceCheck, column: str | None = None) -> Figure:
    """One column in both traces, their difference, and the rows in which each column differs."""
    columns = plottable_columns(result)
    if not columns:
        raise NoDataError(result.fault or "The two traces have no column in common.")
    column = column or columns[0]
    if column not in columns:
        raise NoDataError(f"No column {column!r} in both traces: {some_of(columns, column)}.")
    panels = 3 if result.changed else 1
    size, margins = (style.WIDTH, 3.6 if panels == 1 else 9.0), (2.0, 0.25, 0.62, 0.55)
    figure, axes = style.new_figure(panels, size=size, margins=margins, sharex=True)
    unit = result.unit.capitalize()
    traces = result.baseline, result.new
    old, new = (Curve(result.numbering(trace), to_numbers(trace[column])[0]) for trace in traces)
    _line(axes[0], old, color=style.BLUE, lw=2.2, label="Baseline")
    _line(axes[0], new, color=style.ORANGE, lw=1.1, label="New")
    style.label(axes[0], f"{result.name}: {column}", unit, column)
    if result.changed:
        rows = min(len(old.x), len(new.x))
        with np.errstate(all="ignore"):
            _line(axes[1], Curve(old.x[:rows], new.y[:rows] - old.y[:rows]), color=style.INK, lw=1)
        style.label(axes[1], f"New minus baseline: {column}", unit, "Difference")
        _changed_rows(axes[2], result, old.x, columns[: min(MOST_COLUMNS, len(result.changed))])
        first = f"First difference: {unit.lower()} {result.first_episode}"
        for ax in axes:
            ax.axvline(float(old.x[result.first_row]), color=style.RED, ls="--", lw=1, label=first)
            ax.tick_params(labelbottom=True)
    style.legend(axes[0])
    style.whole_numbers(axes[0])
    return figure


def _line(ax: Axes, curve: Curve, **look: Any) -> None:
    finite = np.isfinite(curve.y)
    shown = thinned_curve(Curve(curve.x[finite], curve.y[finite]))
    ax.plot(*shown, marker="." if finite.sum() <= MOST_DOTS else "", **look)


def _changed_rows(ax: Axes, result: TraceCheck, numbers: np.ndarray, columns: list[str]) -> None:
    look: dict[str, Any] = {"ls": "", "marker": "|", "ms": 5, "color": style.INK}
    for level, name in enumerate(columns):
        rows = result.changed[name]
        _, visible = np.unique(rows * MARKS_ACROSS // len(numbers), return_index=True)
        ax.plot(numbers[rows[visible]], np.full(len(visible), level), **look)
    title = "Columns in the order that they diverge"
    if len(result.changed) > len(columns):
        title += f" (the first {len(columns)} of {len(result.changed)})"
    style.label(ax, title, result.unit.capitalize())
    ax.set_yticks(range(len(columns)), [style.plain(name, 28) for name in columns], size=7.5)
    ax.set_ylim(len(columns) - 0.5, -0.5)
    style.legend(ax, [Line2D([], [], label="The value differs", **look)])
