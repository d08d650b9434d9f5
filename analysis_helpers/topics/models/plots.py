"""Models side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import counted
from analysis_helpers.display import style
from analysis_helpers.run.run import Run, as_runs
from analysis_helpers.topics.advice.race_format import LAPS
from analysis_helpers.topics.corners.plots import SECTION_AXIS, SECTIONS, section_axis, whiskers
from analysis_helpers.topics.models.lineage import model_names
from analysis_helpers.topics.models.ranking import rank_runs
from analysis_helpers.topics.models.sections import section_gaps
from analysis_helpers.topics.models.timeline import learning_timeline
from analysis_helpers.topics.training.plots.trends import rate_axis

AXES = {"steps": "steps trained", "hours": "hours on the simulator's clock"}
PANELS = {
    "completion": ("Finished laps", "episodes (%)"),
    "exits_per_lap": ("Exits", "exits per lap driven"),
    "lap_time": ("Pace", "flying lap (s)"),
}


def _colour(number: int) -> str:
    return style.PALETTE[number % len(style.PALETTE)]


@style.named
def plot_timeline(runs: Run | list[Run], by: str = "steps") -> Figure:
    """Learning curves against "steps" or "hours". A clone carries on from its parent."""
    runs = as_runs(runs)
    if by not in AXES:
        raise PitwallError(f"by must be 'steps' or 'hours', not {by!r}.")
    table, names = learning_timeline(runs), model_names(runs)
    rows = (table["model"].nunique() + 2) // 3
    size, margins = (style.WIDTH, 3.3 + 0.22 * rows), (0.65, 0.2, 0.65 + 0.22 * rows, 0.55)
    figure, axes = style.new_figure(1, 3, size=size, margins=margins, sharex=True)
    handles = []
    for name, own in table.groupby("model", sort=False):
        number = names.index(name)
        look: dict[str, Any] = {
            "color": _colour(number),
            "ls": ("-", "--", ":")[number // len(style.PALETTE) % 3],
        }
        for ax, column in zip(axes, PANELS, strict=True):
            ax.plot(own[by], own[column], marker=".", ms=3, lw=1.3, **look)
        clone = " (clone)" if own["parent"].notna().any() else ""
        handles.append(Line2D([], [], label=style.plain(name, 32) + clone, **look))
    for ax, (title, unit) in zip(axes, PANELS.values(), strict=True):
        style.label(ax, "", AXES[by], unit)
        ax.set_title(title, loc="left", y=1, pad=6, size=11, weight="bold", color=style.INK)
        ax.locator_params(axis="x", nbins=4)
        if by == "steps":
            ax.xaxis.set_major_formatter(
                lambda x, _: f"{x / 1e6:g}M" if x >= 1e6 else f"{x / 1e3:g}k"
            )
    axes[0].set_ylim(-3, 103)
    rate_axis(axes[1], table["exits_per_lap"])
    below_name = (0.055, 1 - 0.15 / size[1])
    figure.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=below_name,
        ncols=3,
        frameon=False,
        fontsize=8.5,
    )
    return figure


@style.named
def plot_section_gaps(a: Run, b: Run, *, sectors: Any = None, ax: Axes | None = None) -> Axes:
    """Which of two models is quicker through each corner and straight."""
    table, names = section_gaps(a, b, sectors=sectors), model_names([a, b])
    ax = style.new_axes(ax, **SECTIONS)
    style.label(ax, "The gap in each section, while exploring", SECTION_AXIS, "seconds (A minus B)")
    slots = section_axis(ax, table)
    for number, ahead in enumerate([table["gap"] < 0, table["gap"] >= 0]):
        if ahead.any():
            name = f"{'AB'[number]} is quicker: {style.plain(names[number], 36)}"
            ax.bar(slots[ahead], table["gap"][ahead], 0.7, color=_colour(number), label=name)
    whiskers(ax, slots, table)
    ax.axhline(0, color=style.INK, lw=0.8)
    style.legend(ax)
    return ax


@style.named
def plot_race_times(
    runs: Run | list[Run], *, laps: int = LAPS, penalty: float | None = None, ax: Axes | None = None
) -> Axes:
    """Each model's forecast in `rank_models`: the median, and 8 races of 10."""
    runs = as_runs(runs)
    order = model_names(runs)
    table = rank_runs(dict(zip(runs, order, strict=True)), laps, penalty).dropna(subset="race_time")
    if table.empty:
        raise NoDataError("None of these models has driven enough of the lap for a forecast.")
    ax = style.new_axes(
        ax, size=(style.WIDTH, 1.3 + 0.42 * len(table)), margins=(2.3, 0.25, 0.62, 0.55)
    )
    slots = np.arange(len(table))
    colours = [_colour(order.index(name)) for name in table["model"]]
    ax.hlines(slots, table["low"], table["high"], colors=colours, lw=7, label="8 races of 10")
    ax.plot(table["race_time"], slots, "o", color="white", mec=style.INK, ms=8, label="median")
    names = [f"{style.plain(r.model, 30)}\n{style.plain(r.track, 30)}" for r in table.itertuples()]
    ax.set_yticks(slots, names)
    ax.set_ylim(len(table) - 0.5, -0.5)
    race = table["race"].iloc[0] if table["race"].nunique() == 1 else counted(laps, "lap")
    title = f"Forecast race times: {race}"
    style.label(ax, title, "race time (s)")
    style.legend(ax)
    return ax
