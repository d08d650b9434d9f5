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

Span = tuple[float, float, str]  # Where a corner begins and ends on a chart, and its name.

HEIGHT = 4.9  # Inches.
MIN_CAR_POINTS = 14  # The least length at which the car shows which way it points.
NAME_PIXELS = 26  # The room that a corner's name needs.
MIN_NAMED = 1 / 60  # A corner gets no name if less of the chart's width shows it.
# The car's outline in metres, as x + iy from the logged point, with x ahead.
CAR = np.array([0.1, -0.02 + 0.09j, -0.24 + 0.09j, -0.24 - 0.09j, -0.02 - 0.09j])


@style.named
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
        self._background: Any = None

    def _panel(self, left: float, bottom: float, width: float, height: float) -> Axes:
        box = left / style.WIDTH, bottom / HEIGHT, width / style.WIDTH, height / HEIGHT
        return self.figure.add_axes(box)

    def _draw_map(self, lap: laps.Lap, value: measures.Value) -> Axes:
        run, row = lap.run, lap.row
        title = lap.name.capitalize()
        if run.kind == "training":
            title += f" (iteration {row['iteration']})"
        chosen, measure = run.episodes.loc[[row.name]], measures.measure_of(value)
        panel = self._panel(0.68, 0.5, 3.95, 3.78)
        ax = maps.run_map(run, f"{title}: {lap.result}", panel, lap.track, episodes=chosen)
        ax.set_anchor("NW")
        ax.locator_params(nbins=4)
        steps, values = measures.step_values(run, value, chosen)
        colours = maps.scale(maps.once_moving(run, steps, values), measure.signed)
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
        if self._background is None:
            canvas.draw()
            self._background = canvas.copy_from_bbox(self.figure.bbox)
            self._car = add_car(self.map, style.PURPLE)
            self._cursors = [
                ax.axvline(0, color=style.PURPLE, lw=1.3, animated=True) for ax in self.strips
            ]
        canvas.restore_region(self._background)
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
    size = max(1, MIN_CAR_POINTS * base_map.metres_per_point(car.axes) / np.ptp(CAR.real))
    outline = x + 1j * y + size * CAR * np.exp(1j * np.radians(heading))
    car.set_xy(np.column_stack([outline.real, outline.imag]))


def mark_lap(axes: list[Axes], lap: laps.Lap, steps: pd.DataFrame) -> None:
    """Fit charts by distance to the lap, shade its corners, and name them on the first chart."""
    low, high = min(steps["along"].iloc[0], 0), max(steps["along"].iloc[-1], 0.1)
    for ax in axes:
        ax.set_xlim(low, high)
    spans = _corner_spans(lap, steps, low, high)
    if not spans:
        return
    boxes = [[(begin, 0), (end, 0), (end, 1), (begin, 1)] for begin, end, _ in spans]
    for ax in axes:
        shade = PolyCollection(boxes, facecolor="#EEEEEE", edgecolor="white", zorder=0)
        shade.set_transform(ax.get_xaxis_transform())
        ax.add_collection(shade, autolim=False)
    _name_corners(axes[0], spans)


def _corner_spans(lap: laps.Lap, steps: pd.DataFrame, low: float, high: float) -> list[Span]:
    """The corners between `low` and `high`, in metres from the lap's own start."""
    start = start_distance(lap, steps)
    if lap.track is None or lap.track is not lap.run.track or np.isnan(start):
        return []
    spans = []
    for corner in sections(lap.run).query("kind != 'straight'").itertuples():
        ahead = (corner.start - start) % lap.track.length
        for begin in ahead, ahead - lap.track.length:  # A lap that starts in it sees it twice.
            if begin < high and begin + corner.length > low:
                spans.append((max(begin, low), min(begin + corner.length, high), corner.section))
    return sorted(spans)


def _name_corners(ax: Axes, spans: list[Span]) -> None:
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom - 0.12 * (top - bottom), top)  # Room for the names.
    width, foot = np.ptp(ax.get_xlim()), ax.get_xaxis_transform()
    last_named = -np.inf
    for begin, end, name in spans:
        middle = (begin + end) / 2
        has_room = (middle - last_named) / width * ax.bbox.width > NAME_PIXELS
        if has_room and (end - begin) / width > MIN_NAMED:
            ax.text(
                middle,
                0.02,
                style.plain(name, 8),
                size=7.5,
                ha="center",
                va="bottom",
                transform=foot,
            )
            last_named = middle


def waypoint_ticks(ax: Axes, along: np.ndarray, waypoints: np.ndarray, count: int) -> None:
    """Label a distance axis with the waypoints passed, as reward functions name places."""
    rows = np.searchsorted(along, np.linspace(along[0], along[-1], count)).clip(0, len(along) - 1)
    least_gap = np.ptp(ax.get_xlim()) / (2 * count)
    rows = rows[np.diff(along[rows], prepend=-np.inf) > least_gap]
    ax.set_xticks(along[rows], [str(waypoint) for waypoint in waypoints[rows]])
