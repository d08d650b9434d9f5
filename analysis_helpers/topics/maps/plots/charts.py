"""Maps of a run: the track itself, heatmaps, exit points and paths."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from pandas.api.types import is_numeric_dtype

from analysis_helpers.display import base_map, style
from analysis_helpers.display.outcomes import mark_outcomes
from analysis_helpers.run import measures, selection
from analysis_helpers.run.measures import Value
from analysis_helpers.run.obstacles import boxes_of
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import require_track, sections
from analysis_helpers.run.selection import Filter, Iterations
from analysis_helpers.topics.maps.plots.boxes import draw_boxes
from analysis_helpers.topics.maps.plots.drawing import (
    add_scale,
    draw_cells,
    draw_paths,
    once_moving,
    run_map,
    scale,
    segments,
)
from analysis_helpers.topics.maps.tables import cell_means, cell_modes, exit_points
from analysis_helpers.track.corners import Sectors
from analysis_helpers.track.geometry import Track

MAX_PATHS, MAX_EXITS = 40, 2500  # More would hide one another, and the track.
MAX_NAMES = 16  # On a colour bar.
NUMBER_WIDTH = 21  # Points that a waypoint's number needs.
LONG_LABEL_HEIGHT = 380  # Pixels that a colour bar needs to have its label on one line.


@style.named
def plot_track(run: Run, *, sectors: Sectors | None = None, ax: Axes | None = None) -> Axes:
    """The track with its sections, or your own sectors, and as many waypoint numbers as fit."""
    track, table = require_track(run), sections(run, sectors)
    title = f"The track: {track.length:.2f} m long and {track.width:.2f} m wide"
    ax = base_map.track_axes(track, title, ax=ax)
    named = table[table["kind"] != "straight"]
    groups = {
        "left corner": (named[named["direction"] == "left"], style.SKY),
        "right corner": (named[named["direction"] == "right"], style.ORANGE),
    }
    if sectors is not None:
        groups = {"sectors": (named.iloc[::2], style.SKY), "": (named.iloc[1::2], style.ORANGE)}
    metres = base_map.metres_per_point(ax)
    for name, (parts, colour) in groups.items():
        lines = [track.point_at(np.linspace(0, p.length, 40) + p.start) for p in parts.itertuples()]
        if lines:
            band = LineCollection(
                lines, color=colour, alpha=0.35, lw=track.width / metres, zorder=1
            )
            ax.add_collection(band, autolim=False)
            ax.fill([], [], color=colour, alpha=0.5, linewidth=0, label=name)
    ax.plot(*track.center.T, ".", color=style.GREY, markersize=2.5, label="waypoint", zorder=2)
    base_map.label_corners(ax, track, table, straights=True)
    draw_boxes(ax, run, track)
    _number_waypoints(ax, track, NUMBER_WIDTH * metres, boxes_of(run)[["x", "y"]].to_numpy())
    style.legend(ax)
    return ax


def _number_waypoints(ax: Axes, track: Track, room: float, taken: np.ndarray) -> None:
    count = len(track.center) - track.closed
    strides = [n for n in (1, 2, 5, 10, 20) if n * track.length / count >= room]
    stride = min(strides, default=count)
    placed = list(taken)
    plate = {**base_map.PLATE, "pad": 0.6}
    for number in range(0, count, stride):
        point = track.center[number]
        if np.isfinite(point).all() and all(np.hypot(*(point - p)) >= room for p in placed):
            placed.append(point)
            x, y = point
            ax.text(x, y, str(number), size=7.5, ha="center", va="center", zorder=4, bbox=plate)


@style.named
def plot_heatmap(
    run: Run,
    value: Value = "reward",
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    discount: float | None = None,
    sectors: Sectors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean of a measure in each cell of the track. Of text or actions, the commonest.

    `value` is any column of `run.steps`, a Series aligned with it, discounted_reward (at
    `discount`, or the run's own factor), visits, slip, forward_acceleration, lateral_acceleration
    or offset. Speed, slip and the accelerations leave out standing starts.
    """
    measure, column = measures.measure_of(value), measures.column_of(run, value)
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    run = with_options(selection.on_track_of(run, chosen), sectors)
    if column is not None and (column.name == "action" or not is_numeric_dtype(column)):
        return _plot_commonest(run, column, chosen, ax)
    grid, means, used = cell_means(run, value, chosen, discount)
    counted = measure.name == "Visits"
    name = measure.name if counted else f"Mean {measure.name.lower()}"
    if measure.at_speed:
        name += ", without standing starts"
    ax = run_map(run, f"{name}: {_some_of(used, chosen)}", ax, run.track, base_map.RUN_OFF, used)
    colours = scale(means, measure.signed)
    if counted:
        colours.set_norm(LogNorm(1, max(np.nanmax(means), 2)))
    elif isinstance(value, str) and value == "heading":  # Its two ends are one direction.
        colours = ScalarMappable(Normalize(-180, 180), "twilight")
    draw_cells(ax, grid, means, colours)
    text = f"{measure.name} ({measure.unit}), in {100 * grid.cell:.0f} cm cells"
    if ax.bbox.height <= LONG_LABEL_HEIGHT:
        text = f"{measure.name}\n({measure.unit})"
    bar = add_scale(ax, colours, means, text)
    if counted:
        bar.ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        bar.ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return ax


def _plot_commonest(run: Run, column: pd.Series, chosen: pd.DataFrame, ax: Axes | None) -> Axes:
    grid, cells, used, names = cell_modes(run, column, chosen)
    name, count = measures.measure_of(column).name, len(names)
    title = f"Commonest {name.lower()}: {_some_of(used, chosen)}"
    ax = run_map(run, title, ax, run.track, base_map.RUN_OFF, used)
    few = count <= len(style.PALETTE)
    shades = ListedColormap(style.PALETTE[:count]) if few else style.SEQUENTIAL
    colours = ScalarMappable(Normalize(-0.5, count - 0.5), shades)
    draw_cells(ax, grid, cells, colours)
    ticks = range(0, count, count // MAX_NAMES + 1)
    bar = style.colour_bar(ax, colours, "")
    bar.set_ticks(ticks, labels=[style.plain(names[tick], 12) for tick in ticks], size=7.5)
    return ax


@style.named
def plot_exit_points(
    run: Run,
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    sectors: Sectors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Where the car left the track, crashed, turned round or got stuck."""
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    run = with_options(selection.on_track_of(run, chosen), sectors)
    chosen = selection.episodes_on_map(run, chosen)
    exits = exit_points(run, chosen)
    shown = selection.thinned(exits, MAX_EXITS)
    title = "Exit points" if len(exits) else "No exits"
    if len(shown) < len(exits):
        title = f"{len(shown):,} of {len(exits):,} exit points"
    ax = run_map(
        run, f"{title}: {selection.episodes_words(chosen)}", ax, run.track, base_map.RUN_OFF, chosen
    )
    if run.track is None:
        steps = selection.steps_of(run, selection.thinned(chosen, MAX_PATHS))
        ax.plot(*segments(steps)[1].reshape(-1, 2).T, color=style.PALE, linewidth=1, zorder=1)
    size = float(np.interp(len(shown), [20, 600], [10, 5.5]))
    mark_outcomes(ax, shown[["x", "y"]].to_numpy(), shown["outcome"].to_numpy(), size)
    style.legend(ax)
    return ax


@style.named
def plot_paths(
    run: Run,
    value: Value = "speed",
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    discount: float | None = None,
    sectors: Sectors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Up to 40 episodes' paths, coloured by a measure, with direction, start and outcome."""
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    run = with_options(selection.on_track_of(run, chosen), sectors)
    placed = (run.placement.track_of[chosen.index] >= 0).any()
    track, shown = (run.track, selection.episodes_on_map(run, chosen)) if placed else (None, chosen)
    ranked = isinstance(episodes, str) and episodes in selection.RANKED
    shown = shown.head(MAX_PATHS) if ranked else selection.thinned(shown, MAX_PATHS)
    ax = run_map(run, f"Paths: {_some_of(shown, chosen)}", ax, track, base_map.RUN_OFF, shown)
    measure = measures.measure_of(value)
    steps, values = measures.step_values(run, value, shown, discount)
    colours = scale(once_moving(run, steps, values), measure.signed)
    draw_paths(ax, shown, steps, values, colours)
    add_scale(ax, colours, values, f"{measure.name} ({measure.unit})")
    style.legend(ax)
    return ax


def _some_of(used: pd.DataFrame, chosen: pd.DataFrame) -> str:
    every = selection.episodes_words(chosen)
    return f"{len(used):,} of {every}" if len(used) < len(chosen) else every
