"""The racing line, its speeds, the gap to it, and an action space for it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from analysis_helpers.display import base_map, style
from analysis_helpers.run.laps import as_lap
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import clean_laps, select_episodes, steps_of
from analysis_helpers.topics.line.actions import (
    Actions,
    action_count,
    commands,
    propose_actions,
    propose_ranges,
)
from analysis_helpers.topics.line.racing_line import RacingLine, best_lap_steps, ideal_gaps
from analysis_helpers.topics.maps.plots import drawing
from analysis_helpers.topics.maps.plots.boxes import draw_boxes
from analysis_helpers.topics.reward.preview.preview import Preview
from analysis_helpers.track.corners import Sectors, find_sections

LEVEL_LABELS = 24  # Bars whose names and values fit across a chart, written level.
CORNER_LABELS = 30  # Corner names that fit side by side along the lap.


@style.named
def plot_racing_line(line: RacingLine, run: Run | None = None, *, ax: Axes | None = None) -> Axes:
    """The line coloured by its speed, with the run's best lap if it has one."""
    ax = base_map.track_axes(line.track, f"The ideal lap: {line.lap_time:.2f} s", ax=ax)
    base_map.label_corners(ax, line.track, find_sections(line.track))
    if line.run is not None:
        draw_boxes(ax, line.run, line.track)
    points, speed = line.points[["x", "y"]].to_numpy(), line.points["speed"].to_numpy()
    colours = drawing.scale(speed.round(2))
    segments = np.stack([points, np.roll(points, -1, axis=0)], axis=1)
    shades = colours.to_rgba(speed)
    # Without an edge, the yellow of top speed is lost on the pale road.
    ax.plot(*np.vstack([points, points[:1]]).T, color=style.INK, linewidth=4.7, zorder=3.5)
    ax.add_collection(
        LineCollection(list(segments), colors=shades, lw=3.5, capstyle="round", zorder=4)
    )
    ax.plot([], [], color=colours.cmap(0.6), linewidth=3.5, label="racing line")
    if (steps := _best_steps(run)) is not None:
        ax.plot(steps["x"], steps["y"], color=style.RED, lw=1.1, zorder=5, label=_name(steps))
    drawing.add_scale(ax, colours, speed.round(2), "Speed on the line (m/s)")
    style.legend(ax)
    return ax


@style.named
def plot_line_speeds(line: RacingLine, run: Run | None = None, *, ax: Axes | None = None) -> Axes:
    """Speed along the lap, for the line and the run's best lap. Corners are shaded."""
    ax, length = style.new_axes(ax), line.track.length
    ax.plot(*_along(line.points, length), color=style.BLUE, linewidth=2, label="ideal lap")
    if (steps := _best_steps(run)) is not None:
        ax.plot(*_along(steps, length), color=style.RED, linewidth=1.1, label=_name(steps))
    corners = find_sections(line.track).query("kind == 'corner'").sort_values("apex")
    last_label = -np.inf
    for corner in corners.itertuples():
        for start in (corner.start, corner.start - length):
            ax.axvspan(start, start + corner.length, fc="#EEEEEE", ec="white", zorder=0)
        if corner.apex - last_label > length / CORNER_LABELS:
            last_label, where = corner.apex, ax.get_xaxis_transform()
            ax.text(corner.apex, 0.02, corner.section, size=8, ha="center", transform=where)
    ax.set(xlim=(0, length), ylim=(0, None))
    style.label(ax, "Speed along the lap", "Distance from the start line (m)", "Speed (m/s)")
    ax.xaxis.grid(False)
    style.legend(ax)
    return ax


@style.named
def plot_ideal_gaps(
    line: RacingLine, run: Run, *, sectors: Sectors | None = None, ax: Axes | None = None
) -> Axes:
    """Seconds that the run's best lap loses to the ideal lap in each corner and straight."""
    gaps = ideal_gaps(run, line, sectors=sectors)
    ax = style.new_axes(ax)
    kinds = gaps["kind"].mask(gaps["standing_start"], "includes the standing start")
    looks = {
        "corner": style.BLUE,
        "straight": style.SKY,
        "sector": style.BLUE,
        "includes the standing start": style.GREY,
    }
    for kind, colour in looks.items():
        if len(part := gaps[kinds == kind]):
            bars = ax.bar(part.index, part["gap"], color=colour, label=kind)
            if len(gaps) <= LEVEL_LABELS:
                ax.bar_label(bars, fmt="%.2f", size=8, padding=1)
    ax.set_xticks(
        gaps.index, gaps["section"].map(style.plain), rotation=90 if len(gaps) > LEVEL_LABELS else 0
    )
    ax.axhline(0, color=style.INK, linewidth=0.8)
    ax.margins(x=0.01, y=0.1)
    title = f"The best lap against the ideal one: {gaps['gap'].sum():+.2f} s"
    style.label(ax, title, "Section, in driving order", "Time lost (s)")
    ax.xaxis.grid(False)
    style.legend(ax)
    return ax


@style.named
def plot_line_actions(
    line: RacingLine, actions: Actions = "parent", *, ax: Axes | None = None
) -> Axes:
    """What the line asks of the car, and the actions or ranges for it beside the parent's."""
    ax, count = style.new_axes(ax), action_count(line, actions)
    ax.plot(*commands(line).T, ".", color=style.GREY, alpha=0.6, ms=4, label="points of the line")
    if count is None:
        steering, speed = (tuple(ends.values()) for ends in propose_ranges(line).values())
        _box(ax, steering, speed, color=style.BLUE, alpha=0.2, label="proposed ranges")
        if line.parent.steering and line.parent.speed:
            ranges = line.parent.steering, line.parent.speed
            _box(ax, *ranges, color=style.ORANGE, fill=False, label="the model's now")
    else:
        table = propose_actions(line, actions)
        ax.scatter(
            table["steering_angle"], table["speed"], 25 + 900 * table["share"], style.BLUE,
            alpha=0.7, edgecolors="white", zorder=3,
        )  # fmt: skip
        ax.plot([], [], "o", color=style.BLUE, label="action (area: its share of the lap)")
        if "parent_speed" in table:
            before = table["parent_steering"], table["parent_speed"]
            ax.plot(*before, "x", color=style.ORANGE, zorder=4, label="the model's now")
            moves = [before[0], table["steering_angle"]], [before[1], table["speed"]]
            ax.plot(*moves, color=style.ORANGE, lw=0.8)
    ax.set(xlim=(34, -34), ylim=(0, 1.15 * ax.dataLim.y1))
    title = "A continuous action space" if count is None else f"{count} actions"
    axes = "Steering (degrees, left is positive)", "Commanded speed (m/s)"
    style.label(ax, f"{title} for this line", *axes)
    style.legend(ax)
    return ax


@style.named
def plot_export_preview(line: RacingLine, preview: Preview, *, ax: Axes | None = None) -> Axes:
    """The ideal lap, and the best attempt of a quick learner that was trained on the export."""
    ax, lap = plot_racing_line(line, ax=ax), as_lap(preview.run)
    steps = steps_of(lap.run, select_episodes(lap.run, lap.episode))
    label = f"the preview's best attempt: {lap.result}"
    ax.plot(steps["x"], steps["y"], color=style.RED, lw=1.1, zorder=5, label=label)
    style.legend(ax)
    return ax


def _box(ax: Axes, steering: Sequence[float], speed: Sequence[float], **look: Any) -> None:
    ax.add_patch(Rectangle((steering[0], speed[0]), np.ptp(steering), np.ptp(speed), **look))


def _best_steps(run: Run | None) -> pd.DataFrame | None:
    return best_lap_steps(run) if run and len(clean_laps(run)) else None


def _name(steps: pd.DataFrame) -> str:
    return f"best lap (episode {steps['episode'].iloc[0]})"


def _along(points: pd.DataFrame, length: float) -> tuple[np.ndarray, np.ndarray]:
    """Distance and speed, broken where the lap crosses the start line."""
    distance, speed = points["distance"].to_numpy(), points["speed"].to_numpy(float)
    crossings = np.flatnonzero(np.abs(np.diff(distance)) > length / 2) + 1
    return np.insert(distance, crossings, np.nan), np.insert(speed, crossings, np.nan)
