"""Maps of a run: the track itself, heatmaps, exit points and paths."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from analysis_helpers.display import base_map, style
from analysis_helpers.display.outcomes import mark_outcomes
from analysis_helpers.run import measures, selection
from analysis_helpers.run.measures import Value
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.sections import sections, track_of
from analysis_helpers.run.selection import Filter, Iterations
from analysis_helpers.track.corners import Sectors, find_sections
from analysis_helpers.track.geometry import Track

MAX_PATHS = 40
MAX_EXITS = 2500
LAUNCH_STEPS = 10
SHADES = 32  # Paths are drawn as one line per shade, which is far quicker than one per step.


def run_map(run: Run, title: str, ax: Axes | None, track: Track | None, run_off: float = 0) -> Axes:
    """`track`, which is one of the run's or None, with its corners named `run_off` metres out."""
    ax = base_map.track_axes(track, title, points=measures.bounds(run), run_off=run_off, ax=ax)
    if track is not None and track.direction_on(track_of(run)):
        # Corners keep their names when the car goes round the other way.
        base_map.label_corners(ax, track_of(run), sections(run), run_off=run_off)
    elif track is not None:
        base_map.label_corners(ax, track, find_sections(track), run_off=run_off)
    return ax


def plot_track(run: Run, *, sectors: Sectors | None = None, ax: Axes | None = None) -> Axes:
    """The track with its sections, or your own sectors, and as many waypoint numbers as fit."""
    track, table = track_of(run), sections(run, sectors)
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
    _number_waypoints(ax, track, 21 * metres)
    style.legend(ax)
    return ax


def _number_waypoints(ax: Axes, track: Track, room: float) -> None:
    count = len(track.center) - track.closed
    stride = next(
        n for n in (1, 2, 5, 10, 20, count) if n * track.length / count >= room or n == count
    )
    placed: list[np.ndarray] = []
    plate = {**base_map.PLATE, "pad": 0.6}
    for number in range(0, count, stride):
        point = track.center[number]
        if np.isfinite(point).all() and all(np.hypot(*(point - p)) >= room for p in placed):
            placed.append(point)
            ax.text(
                point[0],
                point[1],
                str(number),
                size=7.5,
                ha="center",
                va="center",
                zorder=4,
                bbox=plate,
            )


def plot_heatmap(
    run: Run,
    value: Value = "reward",
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    discount: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean of a measure in each cell of the track.

    `value` is reward, discounted_reward (at `discount`, or the run's own factor), visits, speed,
    throttle, steering, slip, forward_acceleration, lateral_acceleration, offset, or a Series
    aligned with `run.steps`.
    """
    measure = measures.measure_of(value)
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    grid, means, used = measures.cell_means(run, value, chosen, discount)
    counted = measure.name == "Visits"
    name = measure.name if counted else f"Mean {measure.name.lower()}"
    ax = run_map(run, f"{name}: {_some_of(used, chosen)}", ax, run.track, base_map.RUN_OFF)
    colours = scale(means, measure.signed)
    if counted:
        colours.set_norm(LogNorm(1, max(np.nanmax(means), 2)))
    draw_cells(ax, grid, means, colours)
    text = f"{measure.name} ({measure.unit}), in {100 * grid.cell:.0f} cm cells"
    bar = add_scale(
        ax, colours, means, text if ax.bbox.height > 380 else f"{measure.name}\n({measure.unit})"
    )
    if counted:
        bar.ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        bar.ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return ax


def draw_cells(ax: Axes, grid: measures.Grid, values: np.ndarray, colours: ScalarMappable) -> None:
    """Paint a grid's cells. NaN stays clear."""
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    shown = np.ma.masked_invalid(values)
    options: dict[str, Any] = {
        "cmap": colours.cmap,
        "norm": colours.norm,
        "interpolation": "nearest",
    }
    ax.imshow(shown, extent=grid.extent, origin="lower", zorder=1, **options)
    ax.set(**limits)


def scale(values: np.ndarray, signed: bool = False) -> ScalarMappable:
    """Colours for the middle 96% of values, so that a lap bonus does not flatten the rest."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [2, 98]) if len(known) else (0.0, 1.0)
    if low == high:
        low, high = min(known.min(), low - 0.5 * abs(low)), max(known.max(), high + 0.5 * abs(high))
    if signed:
        high = max(-low, high) or 1
        return ScalarMappable(Normalize(-high, high), colormaps["coolwarm"])
    return ScalarMappable(
        Normalize(low, high if high > low else low + 1), colormaps[style.SEQUENTIAL]
    )


def once_moving(steps: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """The values to fit a scale to. Those of standing starts would take up half its colours."""
    later = values[steps["step"].to_numpy() > LAUNCH_STEPS]
    return later if np.isfinite(later).any() else values


def add_scale(ax: Axes, colours: ScalarMappable, values: np.ndarray, text: str) -> Any:
    """A colour bar, pointed at an end that some values pass."""
    under, over = (values < colours.norm.vmin).any(), (values > colours.norm.vmax).any()
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10])
    extend = ("neither", "min", "max", "both")[int(under) + 2 * int(over)]
    return style.colour_bar(ax, colours, text, extend=extend, extendfrac=0.025, ticks=ticks)


def plot_exit_points(
    run: Run, *, iteration: Iterations = None, episodes: Filter = "all", ax: Axes | None = None
) -> Axes:
    """Where the car left the track, crashed, turned round or got stuck."""
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    chosen = selection.on_main_road(run, chosen)
    exits = measures.exit_points(run, chosen)
    shown = selection.thinned(exits, MAX_EXITS)
    title = "Exit points" if len(exits) else "No exits"
    if len(shown) < len(exits):
        title = f"{len(shown):,} of {len(exits):,} exit points"
    ax = run_map(run, f"{title}: {selection.describe(chosen)}", ax, run.track, base_map.RUN_OFF)
    if run.track is None:
        steps = selection.steps_of(run, selection.thinned(chosen, MAX_PATHS))
        ax.plot(*segments(steps)[1].reshape(-1, 2).T, color=style.PALE, linewidth=1, zorder=1)
    size = float(np.interp(len(shown), [20, 600], [10, 5.5]))
    mark_outcomes(ax, shown[["x", "y"]].to_numpy(), shown["outcome"].to_numpy(), size)
    style.legend(ax)
    return ax


def plot_paths(
    run: Run,
    value: Value = "speed",
    *,
    iteration: Iterations = None,
    episodes: Filter = "all",
    ax: Axes | None = None,
) -> Axes:
    """Up to 40 episodes' paths, coloured by a measure, with direction, start and outcome."""
    chosen = selection.select_episodes(run, episodes, iteration=iteration)
    roads = run.placement.track_of[chosen.index]
    track = run.track
    if (roads == roads[0]).all():
        track = run.placement.tracks[roads[0]] if roads[0] >= 0 else None
        shown = chosen
    else:
        shown = selection.on_main_road(run, chosen)
    ranked = isinstance(episodes, str) and episodes in selection.RANKED
    shown = shown.head(MAX_PATHS) if ranked else selection.thinned(shown, MAX_PATHS)
    ax = run_map(run, f"Paths: {_some_of(shown, chosen)}", ax, track, base_map.RUN_OFF)
    measure = measures.measure_of(value)
    steps, values = measures.step_values(run, value, shown)
    colours = scale(once_moving(steps, values), measure.signed)
    draw_paths(ax, run, shown, steps, values, colours)
    add_scale(ax, colours, values, f"{measure.name} ({measure.unit})")
    style.legend(ax)
    return ax


def segments(steps: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the car drove to, and for each: the point before, its own, and a NaN break."""
    points, moving = steps[["x", "y"]].to_numpy(float), driving(steps)
    joined = (np.diff(steps["episode"].to_numpy()) == 0) & moving[1:] & moving[:-1]
    joined &= ~steps["status"].isin(selection.INCIDENTS).to_numpy()[:-1]  # The car is put back.
    rows = np.flatnonzero(joined) + 1
    return rows, np.stack([points[rows - 1], points[rows], np.full((len(rows), 2), np.nan)], axis=1)


def draw_paths(
    ax: Axes,
    run: Run,
    chosen: pd.DataFrame,
    steps: pd.DataFrame,
    values: np.ndarray,
    colours: ScalarMappable,
) -> None:
    """Lines coloured by `values`, with arrows, a ring at each start and a mark at each ending."""
    rows, pieces = segments(steps)
    level = np.nan_to_num(np.ma.filled(colours.norm(values[rows]), np.nan).clip(0, 1), nan=-1)
    shade = np.round(level * (SHADES - 1))
    shades = np.unique(shade)
    lines = LineCollection(
        [pieces[shade == one].reshape(-1, 2) for one in shades],
        colors=[colours.cmap(one / (SHADES - 1)) if one >= 0 else style.GREY for one in shades],
        linewidth=3 if len(chosen) == 1 else 1.3, capstyle="round", zorder=2,
    )  # fmt: skip
    ax.add_collection(lines, autolim=False)

    arrows = pieces[:: len(pieces) // 12 + 1][1:]
    ahead = arrows[:, 1] - arrows[:, 0]
    moved = np.hypot(*ahead.T) > 0.01
    if moved.any():
        ahead = ahead[moved] / np.hypot(*ahead[moved].T)[:, None]
        ax.quiver(
            *arrows[moved, 1].T, *ahead.T, color=style.INK, units="dots", scale=1 / 9, width=1.5,
            headwidth=5, headlength=6, headaxislength=4.5, pivot="middle", zorder=4,
        )  # fmt: skip

    starts = steps[driving(steps)].drop_duplicates("episode")[["x", "y"]].to_numpy()
    ax.plot(
        *starts.T, "o", color="white", markeredgecolor=style.INK, ms=4.5, zorder=6, label="start"
    )
    chosen = chosen.sort_index()
    ends = steps.iloc[chosen["steps"].to_numpy().cumsum() - 1].assign(
        outcome=chosen["outcome"].to_numpy()
    )
    ends = ends[~ends["outcome"].isin(selection.INCIDENTS)]
    marks = pd.concat([part[["x", "y", "outcome"]].astype({"outcome": str})
                       for part in (ends, measures.exit_points(run, chosen))])  # fmt: skip
    mark_outcomes(ax, marks[["x", "y"]].to_numpy(), marks["outcome"].to_numpy(), 9)


def _some_of(used: pd.DataFrame, chosen: pd.DataFrame) -> str:
    return (f"{len(used):,} of " if len(used) < len(chosen) else "") + selection.describe(chosen)
