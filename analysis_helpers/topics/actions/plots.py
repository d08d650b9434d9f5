"""Charts of which actions the car takes, when and where."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import style
from analysis_helpers.run import actions_taken
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections
from analysis_helpers.run.selection import Filter, Iterations, describe, select_episodes
from analysis_helpers.topics.actions import use as action_use
from analysis_helpers.topics.actions.limits import action_limits, limit_name
from analysis_helpers.topics.finding import recent, when
from analysis_helpers.topics.maps import plots as maps
from analysis_helpers.track.corners import Sectors

MOST = 36  # Actions in one chart. The least used are left out.
SHARES = "magma_r"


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
    largest = np.clip(0.75 * np.median(apart.min(axis=1)), 14, 42)
    areas = largest**2 * table["share"] / table["share"].max()
    colours = maps.scale(table["reward"].to_numpy())
    ax.scatter(
        table["steering"], table["throttle"], areas.clip(lower=6),
        colours.to_rgba(table["reward"].to_numpy()), edgecolors=style.GREY, linewidths=0.5,
    )  # fmt: skip
    idle = table[table["idle"]]
    if len(idle):
        ax.plot(idle["steering"], idle["throttle"], "x", color=style.RED, ms=9, label="idle")
    taken: list[np.ndarray] = []
    for row in table["share"].sort_values(ascending=False).index:
        drop = max(areas[row] ** 0.5 / 2, 5) + 2
        spot = spots[row] - [0, drop]
        if all((np.abs(spot - other) > [26, 9]).any() for other in taken):
            taken.append(spot)
            ax.annotate(
                f"{table['share'][row]:.1f}%", (table["steering"][row], table["throttle"][row]),
                (0, -drop), textcoords="offset points", ha="center", va="top", size=8,
            )  # fmt: skip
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


def plot_action_shift(run: Run, *, ax: Axes | None = None) -> Axes:
    """Each action's share of the steps in the first fifth of training, and in the last."""
    table = action_use.action_table(run)
    if table[["early", "late"]].isna().any(axis=None):
        raise NoDataError("Early against late needs at least two iterations and five episodes.")
    table, even = _most_used(table), 100 / len(table)
    ax = style.new_axes(ax, size=(style.WIDTH, 4.2), margins=(0.75, 0.25, 0.62, 1.35))
    x = np.arange(len(table))
    ax.vlines(x, table["early"], table["late"], color=style.GREY, linewidth=1.2)
    ax.plot(x, table["early"], "o", color="white", markeredgecolor=style.BLUE, label="first fifth")
    ax.plot(x, table["late"], "o", color=style.BLUE, label="last fifth")
    ax.axhline(even, color=style.GREY, linestyle="--", linewidth=0.8, label="even share")
    ax.axhline(even * action_use.IDLE, color=style.RED, linestyle=":", label="idle below this")
    ax.set_ylim(bottom=0)
    _action_ticks(ax, table)
    style.label(ax, "How the use of each action changed", y="Share of steps (%)")
    style.legend(ax)
    return ax


def plot_action_maps(run: Run, *, iteration: Iterations = None, episodes: Filter = "all") -> Axes:
    """A small map per action: how often the car takes it at each place."""
    chosen = select_episodes(run, episodes, iteration=iteration)
    table = _most_used(action_use.action_table(run, iteration=iteration, episodes=episodes))
    grid, counts = action_use.action_cells(run, chosen, 70)
    shares = _percent(counts[table.index], counts.sum(axis=0))
    left, right, bottom, top = grid.extent
    across, up = right - left, top - bottom
    columns = 4 if actions_taken.is_binned(run) or len(table) > 9 else 3
    columns += 2 * (up > across)
    rows, inch = math.ceil(len(table) / columns), across * columns / (style.WIDTH - 1.1)
    pitch = np.array([across, -(up + 0.2 * inch)])
    height = rows * -pitch[1] / inch
    # All the maps share one Axes, which is many times quicker to draw than one each.
    ax = style.new_axes(size=(style.WIDTH, height + 0.7), margins=(0.1, 1.0, 0.6, 0.1))
    ax.set(
        xlim=(left, left + columns * across),
        ylim=(bottom + (rows - 1) * pitch[1], bottom - pitch[1]),
    )
    colours = _share_colours(shares)
    for number, (share, action) in enumerate(zip(shares, table.itertuples(), strict=True)):
        shift = pitch * divmod(number, columns)[::-1]
        maps.draw_cells(
            ax, grid._replace(left=left + shift[0], bottom=bottom + shift[1]), share, colours
        )
        for border in () if run.track is None else (run.track.inner, run.track.outer):
            ax.plot(*(border + shift).T, color=style.GREY, linewidth=0.5)
        ax.text(
            left + shift[0] + 0.2, top + shift[1], f"{action.label} ({action.share:.1f}%)", size=8.5
        )
    where = "; track unknown" if run.track is None else "; track rebuilt" * run.track.rebuilt
    style.label(ax, f"Where each action is taken: {describe(chosen)}{where}")
    ax.set_axis_off()
    bar = maps.add_scale(ax, colours, shares, "Share of the steps there (%)")
    bar.ax.set(box_aspect=min(height, 2.8) / 0.14, anchor="N")
    return ax


def plot_action_map(
    run: Run, action: int, *, iteration: Iterations = None, episodes: Filter = "all"
) -> Figure:
    """Where one action is taken: on the map, and by waypoint."""
    chosen = select_episodes(run, episodes, iteration=iteration)
    row = action_use.row_of(run, action)
    grid, counts = action_use.action_cells(run, chosen, 150)
    share = _percent(counts[row], counts.sum(axis=0))
    figure, (top, bottom) = style.new_figure(
        2, 1, size=(style.WIDTH, 7), margins=(0.75, 1.0, 0.62, 0.55), height_ratios=(4, 1)
    )
    figure.subplots_adjust(hspace=0.42)
    name = actions_taken.action_space(run)["label"][row]
    maps.run_map(run, f"Action {action}, {name}: {describe(chosen)}", top, run.track)
    colours = _share_colours(share)
    maps.draw_cells(top, grid, share, colours)
    maps.add_scale(top, colours, share, "Share of the steps there (%)")
    near = action_use.action_by_waypoint(run, action, chosen)
    bottom.vlines(near.index, 0, near, color=style.BLUE, linewidth=min(450 / max(len(near), 1), 8))
    bottom.set_ylim(bottom=0)
    style.label(bottom, "The same by waypoint", "Waypoint", "Share (%)")
    style.whole_numbers(bottom)
    return figure


def plot_corner_actions(
    run: Run,
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    sectors: Sectors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The actions taken in each corner and straight, or in your own sectors."""
    shares = action_use.corner_actions(run, iteration=iteration, episodes=episodes, sectors=sectors)
    table = _most_used(actions_taken.action_space(run).assign(share=shares.sum().to_numpy()))
    values = shares[table["action"]].to_numpy()
    size = (style.WIDTH, 2 + max(0.24 * len(shares), 2))
    ax = style.new_axes(ax, size=size, margins=(1.75, 1.0, 0.62, 1.35))
    colours = _share_colours(values, 100)
    most = colours.get_clim()[1]
    ax.imshow(
        np.ma.masked_invalid(values),
        cmap=colours.cmap,
        vmin=0,
        vmax=most,
        aspect="auto",
        interpolation="nearest",
    )
    for row, column in zip(*np.nonzero(values >= max(10, 150 / len(table))), strict=True):
        ink = "white" if values[row, column] > 0.45 * most else style.INK
        ax.text(
            column, row, f"{values[row, column]:.0f}", ha="center", va="center", size=7.5, color=ink
        )
    names = [
        f"{style.plain(s.section, 12)} {s.direction} ({s.first_waypoint}-{s.last_waypoint})"
        for s in sections(run, sectors).itertuples()
    ]
    ax.set_yticks(range(len(names)), names)
    _action_ticks(ax, table)
    style.label(ax, "Actions taken in each section", y="Section (waypoints)", grid=False)
    style.colour_bar(ax, colours, "Share of the section's steps (%)")
    return ax


def _most_used(table: pd.DataFrame) -> pd.DataFrame:
    """From hard left to hard right, slow before fast."""
    return table.nlargest(MOST, "share").sort_values(
        ["steering", "throttle"], ascending=[False, True]
    )


def _action_ticks(ax: Axes, table: pd.DataFrame) -> None:
    turn = 90 if len(table) > 7 else 0
    ax.set_xticks(range(len(table)), table["label"], rotation=turn)


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Cells with very few steps are left out: their shares would be the loudest, and only noise."""
    enough = min(8, np.median(whole[whole > 0])) if whole.any() else 1
    return 100 * part / np.where(whole >= enough, whole, np.nan)


def _share_colours(shares: np.ndarray, percentile: float = 99.5) -> ScalarMappable:
    known = shares[np.isfinite(shares)]
    high = np.percentile(known, percentile) if len(known) else 0
    return ScalarMappable(Normalize(0, max(high, 1)), SHARES)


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
