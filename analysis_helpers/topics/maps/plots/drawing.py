"""The parts of a map, which other topics use too: the track, colours, cells and paths."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from analysis_helpers.display import base_map, style
from analysis_helpers.display.outcomes import mark_outcomes
from analysis_helpers.run.motion import launching, stale
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.sections import require_track, sections
from analysis_helpers.run.steps import INCIDENTS
from analysis_helpers.topics.maps.plots.boxes import draw_boxes
from analysis_helpers.topics.maps.tables import Grid, bounds
from analysis_helpers.track.corners import find_sections
from analysis_helpers.track.geometry import Track

COLOURED = (2, 98)  # The percentiles that the colours span.
ARROWS = 12
MIN_ARROW_MOVE = 0.01  # Metres. A shorter move has no clear direction.
MAX_STEP_GAP = 3  # Over more steps, lost or filtered out, a straight line is not the path.
SHADES = 32  # Paths are drawn as one line per shade, which is far quicker than one per step.


def run_map(
    run: Run,
    title: str,
    ax: Axes | None,
    track: Track | None,
    run_off: float = 0,
    episodes: pd.DataFrame | None = None,
) -> Axes:
    """`track`, which is one of the run's or None, with its corners named `run_off` metres out.

    It has the boxes that `episodes` met, by default all.
    """
    ax = base_map.track_axes(track, title, points=bounds(run), run_off=run_off, ax=ax)
    draw_boxes(ax, run, track, episodes)
    if track is not None and track.direction_on(require_track(run)):
        # Corners keep their names when the car goes round the other way.
        base_map.label_corners(ax, require_track(run), sections(run), run_off=run_off)
    elif track is not None:
        base_map.label_corners(ax, track, find_sections(track), run_off=run_off)
    return ax


def draw_cells(ax: Axes, grid: Grid, values: np.ndarray, colours: ScalarMappable) -> None:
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
    low, high = np.percentile(known, COLOURED) if len(known) else (0.0, 1.0)
    if low == high:  # Nearly all are alike, so put them mid-scale and show the rest.
        low, high = min(known.min(), low - 0.5 * abs(low)), max(known.max(), high + 0.5 * abs(high))
    if signed:
        high = max(-low, high) or 1
        return ScalarMappable(Normalize(-high, high), colormaps["coolwarm"])
    return ScalarMappable(
        Normalize(low, high if high > low else low + 1), colormaps[style.SEQUENTIAL]
    )


def once_moving(run: Run, steps: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """The values to fit a scale to. Those of standing starts would take up half its colours."""
    at_speed = values[~launching(run, steps)]
    mostly_at_speed = np.isfinite(at_speed).sum() > np.isfinite(values).sum() / 2
    return at_speed if mostly_at_speed else values


def add_scale(ax: Axes, colours: ScalarMappable, values: np.ndarray, text: str) -> Any:
    """A colour bar, pointed at an end that some values pass."""
    under, over = (values < colours.norm.vmin).any(), (values > colours.norm.vmax).any()
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10])
    extend = "both" if under and over else "min" if under else "max" if over else "neither"
    return style.colour_bar(ax, colours, text, extend=extend, extendfrac=0.025, ticks=ticks)


def segments(steps: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the car drove to, and for each: the point before, its own, and a NaN break."""
    points, moving = steps[["x", "y"]].to_numpy(float), driving(steps) & ~stale(steps)
    joined = (np.diff(steps["episode"].to_numpy()) == 0) & moving[1:] & moving[:-1]
    joined &= ~steps["status"].isin(INCIDENTS).to_numpy()[:-1]  # The car is put back.
    joined &= np.diff(steps["step"].to_numpy()) <= MAX_STEP_GAP
    rows = np.flatnonzero(joined) + 1
    return rows, np.stack([points[rows - 1], points[rows], np.full((len(rows), 2), np.nan)], axis=1)


def draw_paths(
    ax: Axes,
    chosen: pd.DataFrame,
    steps: pd.DataFrame,
    values: np.ndarray,
    colours: ScalarMappable,
) -> None:
    """Lines coloured by `values`, with arrows, a ring at each start and a mark at each ending."""
    rows, pieces = segments(steps)
    _draw_lines(ax, pieces, values[rows], colours, width=3 if len(chosen) == 1 else 1.3)
    _draw_arrows(ax, pieces)
    points, episode = steps[["x", "y"]].to_numpy(float), steps["episode"].to_numpy()
    moving = np.flatnonzero(driving(steps) & ~stale(steps))
    mark_starts(ax, points[moving[np.diff(episode[moving], prepend=-1) != 0]])
    # Every incident is marked, with the resets on the way, and then the other endings.
    incidents = np.flatnonzero(steps["status"].isin(INCIDENTS))
    outcomes = chosen["outcome"].sort_index().to_numpy(str)
    calm = ~np.isin(outcomes, INCIDENTS)
    ends = np.flatnonzero(np.diff(episode, append=-1))[calm]
    names = np.append(steps["status"].iloc[incidents].to_numpy(str), outcomes[calm])
    mark_outcomes(ax, points[np.append(incidents, ends)], names, 9)


def mark_starts(ax: Axes, points: np.ndarray) -> None:
    ax.plot(
        *points.T, "o", color="white", markeredgecolor=style.INK, ms=4.5, zorder=6, label="start"
    )


def _draw_lines(
    ax: Axes, pieces: np.ndarray, values: np.ndarray, colours: ScalarMappable, width: float
) -> None:
    """A line for each shade, and a grey one where the value is unknown."""
    level = np.ma.filled(colours.norm(values), np.nan).clip(0, 1)
    shade = np.nan_to_num(np.round(level * (SHADES - 1)) / (SHADES - 1), nan=-1)
    shades = np.unique(shade)
    lines = LineCollection(
        [pieces[shade == one].reshape(-1, 2) for one in shades],
        colors=[colours.cmap(one) if one >= 0 else style.GREY for one in shades],
        linewidth=width, capstyle="round", zorder=2,
    )  # fmt: skip
    ax.add_collection(lines, autolim=False)


def _draw_arrows(ax: Axes, pieces: np.ndarray) -> None:
    every = len(pieces) // ARROWS + 1
    before, here = pieces[every::every, 0], pieces[every::every, 1]
    distance = np.hypot(*(here - before).T)
    moved = distance > MIN_ARROW_MOVE
    if moved.any():
        ahead = (here - before)[moved] / distance[moved, None]
        ax.quiver(
            *here[moved].T, *ahead.T, color=style.INK, units="dots", scale=1 / 9, width=1.5,
            headwidth=5, headlength=6, headaxislength=4.5, pivot="middle", zorder=4,
        )  # fmt: skip
