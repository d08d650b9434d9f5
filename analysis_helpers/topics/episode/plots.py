"""One episode: its path beside what it did along the way, and the car at any of its steps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from analysis_helpers.display import base_map, style
from analysis_helpers.run import laps, measures
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.episode.steps import lap_steps, start_distance
from analysis_helpers.topics.maps.plots import drawing as maps

HEIGHT = 4.9
# The car's outline in metres, as x + iy from the logged point, with x ahead.
CAR = np.array([0.1, -0.02 + 0.09j, -0.24 + 0.09j, -0.24 - 0.09j, -0.02 - 0.09j])


def plot_episode(run: Run, episode: int | None = None, value: measures.Value = "speed") -> Figure:
    """An episode's path, coloured by `value`, with its speed, steering and reward by waypoint.

    It defaults to the fastest lap. Evaluations show acceleration, since their reward is not yours.
    """
    return EpisodeChart(laps.as_lap((run, episode)), value).figure


class EpisodeChart:
    """The figure of `plot_episode`, on which the car can be moved without drawing it all again."""

    def __init__(self, lap: laps.Lap, value: measures.Value) -> None:
        self.steps = lap_steps(lap)
        self.figure = style.blank_figure((style.WIDTH, HEIGHT))
        self.map = self._draw_map(lap, value)
        self.strips = self._draw_strips(lap)
        self._behind: Any = None

    def _panel(self, left: float, bottom: float, width: float, height: float) -> Axes:
        box = left / style.WIDTH, bottom / HEIGHT, width / style.WIDTH, height / HEIGHT
        return self.figure.add_axes(box)

    def _draw_map(self, lap: laps.Lap, value: measures.Value) -> Axes:
        run, row = lap.run, lap.row
        title = lap.name.capitalize()
        if run.kind == "training":
            title += f" (iteration {row['iteration']})"
        ax = maps.run_map(
            run, f"{title}: {lap.result}", self._panel(0.68, 0.5, 3.95, 3.78), lap.track
        )
        ax.set_anchor("NW")
        ax.locator_params(nbins=4)
        chosen, measure = run.episodes.loc[[row.name]], measures.measure_of(value)
        steps, values = measures.step_values(run, value, chosen)
        colours = maps.scale(maps.once_moving(steps, values), measure.signed)
        maps.draw_paths(ax, run, chosen, steps, values, colours)
        maps.add_scale(ax, colours, values, f"{measure.name} ({measure.unit.partition(',')[0]})")
        style.legend(ax)
        return ax

    def _draw_strips(self, lap: laps.Lap) -> list[Axes]:
        steps = self.steps
        third = {"Reward": {"reward": "per step"}}
        if lap.run.kind != "training":
            third = {
                "Accel. (m/s²)": {
                    "forward_acceleration": "forward",
                    "lateral_acceleration": "lateral",
                }
            }
        strips = {
            "Speed (m/s)": {"speed": "measured", "throttle": "commanded"},
            "Steering (°)": {"steering": "left is positive"},
            **third,
        }
        axes, moving = [], driving(steps)
        for number, (unit, lines) in enumerate(strips.items()):
            ax = self._panel(6.3, 3.26 - 1.38 * number, 3.55, 1.02)
            for order, (column, name) in enumerate(lines.items()):
                ax.plot(
                    steps["along"].to_numpy(), np.where(moving, steps[column], np.nan), label=name,
                    color=style.PALETTE[order], linewidth=1.2 - 0.4 * order, zorder=3 - order,
                )  # fmt: skip
            style.label(ax, "", "Waypoint" if number == 2 else "", unit, grid=False)
            ax.locator_params(axis="y", nbins=3)
            ax.xaxis.set_visible(number == 2)
            style.legend(ax)
            axes.append(ax)
        mark_lap(axes, lap, steps)
        waypoint_ticks(axes[-1], steps["along"].to_numpy(), steps["waypoint"].to_numpy(), 7)
        return axes

    def frame(self, row: int) -> np.ndarray:
        """RGB pixels with the car at this row of `steps`. The figure must be offscreen."""
        canvas: Any = self.figure.canvas
        if self._behind is None:
            canvas.draw()
            self._behind = canvas.copy_from_bbox(self.figure.bbox)
            self._car = add_car(self.map, style.PURPLE)
            self._cursors = [
                ax.axvline(0, color=style.PURPLE, lw=1.3, animated=True) for ax in self.strips
            ]
        canvas.restore_region(self._behind)
        step = self.steps.iloc[row]
        move_car(self._car, step["x"], step["y"], step["heading"])
        for cursor in self._cursors:
            cursor.set_xdata([step["along"]] * 2)
        for artist in (self._car, *self._cursors):
            self.figure.draw_artist(artist)
        return np.asarray(canvas.buffer_rgba())[..., :3]


def add_car(ax: Axes, colour: str) -> Polygon:
    """A car that is drawn only on request."""
    car = Polygon(np.zeros((3, 2)), facecolor=colour, edgecolor="white", lw=0.8, animated=True)
    ax.add_artist(car)
    return car


def move_car(car: Any, x: float, y: float, heading: float) -> None:
    """True to scale, but enlarged on tracks so big that it would be a speck."""
    size = max(1, 14 * base_map.metres_per_point(car.axes) / 0.34)
    outline = x + 1j * y + size * CAR * np.exp(1j * np.radians(heading))
    car.set_xy(np.column_stack([outline.real, outline.imag]))


def mark_lap(axes: list[Axes], lap: laps.Lap, steps: pd.DataFrame) -> None:
    """Fit charts by distance to the lap, shade its corners, and name them on the first chart."""
    low, high = min(steps["along"].iloc[0], 0), max(steps["along"].iloc[-1], 0.1)
    for ax in axes:
        ax.set_xlim(low, high)
    start = start_distance(lap, steps)
    if lap.track is None or lap.track is not lap.run.track or np.isnan(start):
        return
    corners, length = sections(lap.run).query("kind == 'corner'"), lap.track.length
    spans = sorted(
        (max(begin, low), min(begin + corner.length, high), corner.section)
        for corner in corners.itertuples()
        for begin in ((corner.start - start) % length, (corner.start - start) % length - length)
        if begin < high and begin + corner.length > low
    )
    for ax in axes:
        boxes = [[(a, 0), (b, 0), (b, 1), (a, 1)] for a, b, _ in spans]
        shade = PolyCollection(boxes, facecolor="#EEEEEE", edgecolor="white", zorder=0)
        shade.set_transform(ax.get_xaxis_transform())
        ax.add_collection(shade, autolim=False)
    top, last = axes[0], -np.inf
    bottom, ceiling = top.get_ylim()
    top.set_ylim(bottom - 0.12 * (ceiling - bottom), ceiling)  # Room for the names.
    for a, b, name in spans:
        if (a + b) / 2 - last > (high - low) * 26 / top.bbox.width and b - a > (high - low) / 60:
            last = (a + b) / 2
            top.text(
                last,
                0.02,
                name,
                size=7.5,
                ha="center",
                va="bottom",
                transform=top.get_xaxis_transform(),
            )


def waypoint_ticks(ax: Axes, along: np.ndarray, waypoints: np.ndarray, count: int) -> None:
    """Label a distance axis with the waypoints passed, as reward functions name places."""
    rows = np.searchsorted(along, np.linspace(along[0], along[-1], count)).clip(0, len(along) - 1)
    rows = rows[np.r_[True, np.diff(along[rows]) > np.ptp(ax.get_xlim()) / (2 * count)]]
    ax.set_xticks(along[rows], [str(waypoint) for waypoint in waypoints[rows]])
