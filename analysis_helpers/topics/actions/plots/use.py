"""Charts of how much each action is used."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import style
from analysis_helpers.run import actions_taken
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import Filter, Iterations
from analysis_helpers.topics.actions import use as action_use
from analysis_helpers.topics.actions.limits import action_limits, limit_name
from analysis_helpers.topics.finding import recent, when
from analysis_helpers.topics.maps.plots import drawing as maps

MOST = 36  # Actions in one chart. The least used are left out.
BUBBLE_WIDTHS = (14, 42)  # Points. The range of the largest bubble's, as room allows.
LABEL_SIZE = (26, 9)  # Points across and up that a bubble's label needs.
ROOM_FOR_LABELS = 7  # Actions. With more, their labels are turned.


@style.named
def plot_actions(
    run: Run, *, iteration: Iterations = None, episodes: Filter = "all", ax: Axes | None = None
) -> Axes:
    """The action space as bubbles: area is use, and colour is the mean reward."""
    table = action_use.action_table(run, iteration=iteration, episodes=episodes)
    ax = style.new_axes(ax, size=(style.WIDTH, 4.8), margins=(0.75, 1.0, 0.62, 0.55))
    for column, limit in (("steering", ax.set_xlim), ("throttle", ax.set_ylim)):
        pad = 0.19 * np.ptp(table[column].dropna()) or 0.5
        limit(table[column].min() - pad, table[column].max() + pad)
    ax.invert_xaxis()  # A left turn is on the left.
    spots = ax.transData.transform(table[["steering", "throttle"]].to_numpy()) * 72 / ax.figure.dpi
    apart = np.linalg.norm(spots[:, None] - spots, axis=-1) + np.diag(np.full(len(table), np.inf))
    to_nearest = apart.min(axis=1)
    largest = np.clip(0.75 * np.median(to_nearest), *BUBBLE_WIDTHS)
    areas = largest**2 * table["share"] / table["share"].max()
    colours = maps.scale(table["reward"].to_numpy())
    ax.scatter(
        table["steering"], table["throttle"], areas.clip(lower=6),
        colours.to_rgba(table["reward"].to_numpy()), edgecolors=style.GREY, linewidths=0.5,
    )  # fmt: skip
    idle = table[table["idle"]]
    if len(idle):
        ax.plot(idle["steering"], idle["throttle"], "x", color=style.RED, ms=9, label="idle")
    _label_bubbles(ax, table.assign(area=areas), spots)
    kind = "bin of the continuous action space" if actions_taken.is_binned(run) else "action"
    style.label(
        ax,
        f"Use and reward of each {kind}",
        "Steering (°, left is positive)",
        "Commanded speed (m/s)",
    )
    area = Line2D([], [], marker="o", linewidth=0, color=style.GREY, label="area: share of steps")
    style.legend(ax, [area, *ax.get_legend_handles_labels()[0]])
    style.colour_bar(ax, colours, "Mean reward per step")
    return ax


def _label_bubbles(ax: Axes, table: pd.DataFrame, spots: np.ndarray) -> None:
    """Write each share under its bubble, the largest first, wherever there is still room."""
    written: list[np.ndarray] = []
    for action in table.sort_values("share", ascending=False).itertuples():
        drop = max(action.area**0.5 / 2, 5) + 2
        spot = spots[action.Index] - [0, drop]
        if all((np.abs(spot - other) > LABEL_SIZE).any() for other in written):
            written.append(spot)
            ax.annotate(
                f"{action.share:.1f}%", (action.steering, action.throttle), (0, -drop),
                textcoords="offset points", ha="center", va="top", size=8,
            )  # fmt: skip


@style.named
def plot_action_use(run: Run) -> Figure:
    """The share of steps at each steering angle and each speed, early and late in training."""
    table = action_use.action_table(run)
    series = {"early": ("first fifth of the run", style.SKY), "late": ("last fifth", style.BLUE)}
    if table[["early", "late"]].isna().any(axis=None):
        series = {"share": ("all steps", style.BLUE)}
    figure, axes = style.new_figure(1, 2)
    panels = {
        "steering": ("Steering", "Angle (°, left is positive)"),
        "throttle": ("Speed", "Commanded (m/s)"),
    }
    for ax, (column, (title, unit)) in zip(axes, panels.items(), strict=True):
        # As on the road, a left turn is on the left.
        shares = (
            table.groupby(column)[list(series)].sum().sort_index(ascending=column != "steering")
        )
        x, width = np.arange(len(shares)), 0.8 / len(series)
        for order, (key, (name, colour)) in enumerate(series.items()):
            ax.bar(x - 0.4 + (order + 0.5) * width, shares[key], width, color=colour, label=name)
        every = math.ceil(len(x) / 10)
        ax.set_xticks(x[::every], [f"{value:.3g}" for value in shares.index[::every]])
        style.label(ax, title, unit, "Share of steps (%)")
        style.legend(ax)
    return figure


@style.named
def plot_action_shift(run: Run, *, ax: Axes | None = None) -> Axes:
    """Each action's share of the steps in the first fifth of training, and in the last."""
    table = action_use.action_table(run)
    if table[["early", "late"]].isna().any(axis=None):
        raise NoDataError("Early against late needs at least two iterations and five episodes.")
    table, even = most_used(table), 100 / len(table)
    ax = style.new_axes(ax, size=(style.WIDTH, 4.2), margins=(0.75, 0.25, 0.62, 1.35))
    x = np.arange(len(table))
    ax.vlines(x, table["early"], table["late"], color=style.GREY, linewidth=1.2)
    ax.plot(x, table["early"], "o", color="white", markeredgecolor=style.BLUE, label="first fifth")
    ax.plot(x, table["late"], "o", color=style.BLUE, label="last fifth")
    ax.axhline(even, color=style.GREY, linestyle="--", linewidth=0.8, label="even share")
    ax.axhline(even * action_use.IDLE, color=style.RED, linestyle=":", label="idle below this")
    ax.set_ylim(bottom=0)
    action_ticks(ax, table)
    style.label(ax, "How the use of each action changed", y="Share of steps (%)")
    style.legend(ax)
    return ax


def most_used(table: pd.DataFrame) -> pd.DataFrame:
    """From hard left to hard right, slow before fast."""
    return table.nlargest(MOST, "share").sort_values(
        ["steering", "throttle"], ascending=[False, True]
    )


def action_ticks(ax: Axes, table: pd.DataFrame) -> None:
    turn = 90 if len(table) > ROOM_FOR_LABELS else 0
    ax.set_xticks(range(len(table)), table["label"], rotation=turn)


@style.named
def plot_action_limits(run: Run, *, ax: Axes | None = None) -> Axes:
    """How much the car uses the ends of its action space."""
    table = action_limits(run)
    ax = style.new_axes(ax, size=(style.WIDTH, 2.3), margins=(1.7, 0.25, 0.62, 0.55))
    names = [limit_name(limit) for _, limit in table.iterrows()]
    ax.barh(names, table["share"], 0.6, color=style.SKY, label="used")
    ax.hlines(names, table["low"], table["high"], color=style.INK, label="95% interval")
    ax.plot(table["even"], names, "D", color=style.RED, label="if all were used alike")
    ax.set(xlim=(0, 100), ylim=(len(table) - 0.5, -0.5))
    style.label(ax, f"Use of the action space's ends, {when(run, recent(run))}", "steps (%)")
    style.legend(ax)
    return ax
