"""Charts of where on the track each action is taken."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from analysis_helpers.display import style
from analysis_helpers.run import actions_taken
from analysis_helpers.run.obstacles import boxes_of
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections, which_track
from analysis_helpers.run.selection import (
    Filter,
    Iterations,
    episodes_words,
    on_track_of,
    select_episodes,
)
from analysis_helpers.topics.actions import use as action_use
from analysis_helpers.topics.actions.plots.use import action_ticks, most_used
from analysis_helpers.topics.maps.plots import drawing as maps
from analysis_helpers.topics.maps.plots.boxes import draw_outlines
from analysis_helpers.track.corners import Sectors

SHARE_COLOURS = "magma_r"
SMALL_MAP_CELLS, LARGE_MAP_CELLS = 70, 150  # Along the longer side: about four pixels each.
MIN_CELL_STEPS = 8  # The shares of cells with fewer would be the loudest, and only noise.
# A share is written in its cell from this percentage, if it is also this many times an even one.
WRITTEN_SHARE, WRITTEN_RATIO = 10, 1.5


@style.named
def plot_action_maps(run: Run, *, iteration: Iterations = None, episodes: Filter = "all") -> Axes:
    """A small map per action: how often the car takes it at each place."""
    chosen = select_episodes(run, episodes, iteration=iteration)
    run = on_track_of(run, chosen)
    table = most_used(action_use.action_table(run, iteration=iteration, episodes=episodes))
    grid, counts = action_use.action_cells(run, chosen, SMALL_MAP_CELLS)
    shares = _percent(counts[table.index], counts.sum(axis=0))
    left, right, bottom, top = grid.extent
    across, up = right - left, top - bottom
    columns = 4 if actions_taken.is_binned(run) or len(table) > 9 else 3
    if up > across:
        columns += 2
    rows = math.ceil(len(table) / columns)
    metres_per_inch = across * columns / (style.WIDTH - 1.1)
    row_height = up + 0.2 * metres_per_inch  # With room for a label.
    height = rows * row_height / metres_per_inch
    # All the maps share one Axes, which is many times quicker to draw than one each.
    ax = style.new_axes(size=(style.WIDTH, height + 0.7), margins=(0.1, 1.0, 0.6, 0.1))
    ax.set_xlim(left, left + columns * across)
    ax.set_ylim(bottom - (rows - 1) * row_height, bottom + row_height)
    colours, boxes = _share_colours(shares), boxes_of(run)
    for number, (share, action) in enumerate(zip(shares, table.itertuples(), strict=True)):
        row, column = divmod(number, columns)
        dx, dy = column * across, -row * row_height
        maps.draw_cells(ax, grid._replace(left=left + dx, bottom=bottom + dy), share, colours)
        for border in () if run.track is None else (run.track.inner, run.track.outer):
            ax.plot(border[:, 0] + dx, border[:, 1] + dy, color=style.GREY, linewidth=0.5)
        if len(boxes):
            draw_outlines(ax, boxes.assign(x=boxes["x"] + dx, y=boxes["y"] + dy))
        ax.text(left + dx + 0.2, top + dy, f"{action.label} ({action.share:.1f}%)", size=8.5)
    where = which_track(run)
    if run.track is None:
        where += "; track unknown"
    elif run.track.rebuilt:
        where += "; track rebuilt"
    style.label(ax, f"Where each action is taken: {episodes_words(chosen)}{where}")
    ax.set_axis_off()
    bar = maps.add_scale(ax, colours, shares, "Share of the steps there (%)")
    bar.ax.set(box_aspect=min(height, 2.8) / 0.14, anchor="N")
    return ax


@style.named
def plot_action_map(
    run: Run,
    action: int,
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    sectors: Sectors | None = None,
) -> Figure:
    """Where one action is taken: on the map, and by waypoint."""
    chosen = select_episodes(run, episodes, iteration=iteration)
    run = with_options(on_track_of(run, chosen), sectors)
    row = action_use.row_of(run, action)
    grid, counts = action_use.action_cells(run, chosen, LARGE_MAP_CELLS)
    share = _percent(counts[row], counts.sum(axis=0))
    figure, (top, bottom) = style.new_figure(
        2, 1, size=(style.WIDTH, 7), margins=(0.75, 1.0, 0.62, 0.55), height_ratios=(4, 1)
    )
    figure.subplots_adjust(hspace=0.42)
    name = actions_taken.action_list(run)["label"][row]
    maps.run_map(run, f"Action {action}, {name}: {episodes_words(chosen)}", top, run.track)
    colours = _share_colours(share)
    maps.draw_cells(top, grid, share, colours)
    maps.add_scale(top, colours, share, "Share of the steps there (%)")
    near = action_use.action_by_waypoint(run, action, chosen)
    bottom.vlines(near.index, 0, near, color=style.BLUE, linewidth=min(450 / max(len(near), 1), 8))
    bottom.set_ylim(bottom=0)
    style.label(bottom, "The same by waypoint", "Waypoint", "Share (%)")
    style.whole_numbers(bottom)
    return figure


@style.named
def plot_corner_actions(
    run: Run,
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    sectors: Sectors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The actions taken in each corner and straight, or in your own sectors."""
    run = on_track_of(run, select_episodes(run, episodes, iteration=iteration))
    shares = action_use.corner_actions(run, iteration=iteration, episodes=episodes, sectors=sectors)
    table = most_used(actions_taken.action_list(run).assign(share=shares.sum().to_numpy()))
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
    written = values >= max(WRITTEN_SHARE, WRITTEN_RATIO * 100 / len(table))
    for row, column in np.argwhere(written):
        ink = "white" if values[row, column] > 0.45 * most else style.INK
        ax.text(
            column, row, f"{values[row, column]:.0f}", ha="center", va="center", size=7.5, color=ink
        )
    names = [
        f"{style.plain(s.section, 12)} {s.direction} ({s.first_waypoint}-{s.last_waypoint})"
        for s in sections(run, sectors).itertuples()
    ]
    ax.set_yticks(range(len(names)), names)
    action_ticks(ax, table)
    style.label(
        ax, f"Actions taken in each section{which_track(run)}", y="Section (waypoints)", grid=False
    )
    style.colour_bar(ax, colours, "Share of the section's steps (%)")
    return ax


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN in cells with very few steps, unless most cells have no more."""
    enough = min(MIN_CELL_STEPS, np.median(whole[whole > 0])) if whole.any() else 1
    return 100 * part / np.where(whole >= enough, whole, np.nan)


def _share_colours(shares: np.ndarray, percentile: float = 99.5) -> ScalarMappable:
    known = shares[np.isfinite(shares)]
    high = np.percentile(known, percentile) if len(known) else 0
    return ScalarMappable(Normalize(0, max(high, 1)), SHARE_COLOURS)
