"""The steering on the straights."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.display import style
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import iteration_span
from analysis_helpers.topics.corners.plots import whiskers
from analysis_helpers.topics.steering.weaving import (
    EXPLORING_LIMIT,
    SteeringSample,
    degrees_of,
    periods_of,
    sample_of,
    steering_table,
    worst_straight,
)

SHOWN_PASSES = 2  # More would hide one another.
SWING = "swing each way (°)"


@style.named
def plot_steering(run: Run) -> Figure:
    """Two passes of the straight where it weaves most, each straight, and the training trend."""
    sample, table, periods = sample_of(run), steering_table(run), periods_of(run)
    if table.empty:
        raise NoDataError("No straight has been driven often enough to chart.")
    ratios = [5, 3.6, 2.6] if periods else [5, 3.6]
    figure, axes = style.new_figure(
        1,
        len(ratios),
        size=(style.WIDTH, 3.6),
        margins=(0.65, 0.1, 0.75, 0.55),
        width_ratios=ratios,
    )
    _draw_passes(axes[0], sample, worst_straight(run)["section"])
    style.label(axes[1], "Each straight", "straight", SWING)
    _draw_bars(axes[1], table, table["section"], sample.limit)
    style.legend(axes[1])
    if periods:
        weaves = pd.DataFrame([degrees_of(one, True) for one in periods], columns=Interval._fields)
        names = [iteration_span(passes).split()[-1] for passes in periods]
        style.label(axes[2], "While exploring", "iterations", SWING)
        _draw_bars(axes[2], weaves.rename(columns={"estimate": "weave"}), names, EXPLORING_LIMIT)
    top = max(ax.get_ylim()[1] for ax in axes[1:])
    for ax in axes[1:]:
        ax.set_ylim(0, top)
    return figure


def _draw_passes(ax: Axes, sample: SteeringSample, section: str) -> None:
    """The latest of the passes that cover most of the straight."""
    passes = sample.passes[sample.passes["section"] == section]
    shown = passes[passes["path"] >= 0.8 * passes["path"].quantile(0.9)].tail(SHOWN_PASSES)
    for number, (spell, colour) in enumerate(zip(shown.index, style.PALETTE, strict=False), 1):
        steps = sample.steps[sample.steps["pass"] == spell]
        ax.plot(steps["metres"], steps["steering"], color=colour, lw=1.3, label=f"pass {number}")
    across = f"metres along it  ·  {sample.source.removeprefix('the ')}"
    style.label(ax, f"Steering on {section}", across, "degrees to the left")
    ax.set_ylim(np.array([-1.1, 1.1]) * max(30, sample.steps["steering"].abs().max()))
    style.legend(ax)


def _draw_bars(ax: Axes, table: pd.DataFrame, names: pd.Series | list[str], limit: float) -> None:
    slots = np.arange(len(table))
    ax.bar(slots, table["weave"], 0.7, color=style.SKY)
    whiskers(ax, slots, table)
    ax.axhline(limit, color=style.RED, linestyle="--", linewidth=1.2, label="weaving above")
    ax.set_xticks(slots, list(names))
    ax.set_xlim(-0.8, len(table) - 0.2)
    ax.grid(axis="x", visible=False)
