"""The chart of one episode: its path beside what it did along the way."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from analysis_helpers.display import base_map, style
from analysis_helpers.display.outcomes import mark_outcomes
from analysis_helpers.run import measures, selection
from analysis_helpers.run.laps import Lap, as_lap
from analysis_helpers.run.motion import dynamics
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.topics.episode.steps import lap_steps, start_distance
from analysis_helpers.topics.maps.plots import drawing as maps
from analysis_helpers.topics.maps.tables import exit_points
from analysis_helpers.track.corners import Sectors

HEIGHT = 4.9  # Inches.
SCALE_EPISODES = 60  # Enough to set scales that suit all of a run's episodes.
# Each strip's axis, and its lines by column.
STRIPS = {
    "Speed (m/s)": {"speed": "measured", "throttle": "commanded"},
    "Steering (°)": {"steering": "left is positive"},
}
REWARD = {"Reward": {"reward": "per step"}}
ACCELERATION = {
    "Accel. (m/s²)": {"forward_acceleration": "forward", "lateral_acceleration": "lateral"}
}
MIN_CAR_POINTS = 14  # The least length at which the car shows which way it points.
NAME_PIXELS = 26  # The room that a corner's name needs.
MIN_NAMED = 1 / 60  # A corner gets no name if less of the chart's width shows it.
# The car's outline in metres, as x + iy from the logged point, with x ahead.
CAR = np.array([0.1, -0.02 + 0.09j, -0.24 + 0.09j, -0.24 - 0.09j, -0.02 - 0.09j])
Span = tuple[float, float, str]  # Where a corner begins and ends on a chart, and its name.


@style.named
def plot_episode(
    run: Run,
    episode: int | None = None,
    value: measures.Value = "speed",
    *,
    discount: float | None = None,
    sectors: Sectors | None = None,
) -> Figure:
    """An episode's path, coloured by `value`, with its speed, steering and reward by waypoint.

    It defaults to the fastest lap. Evaluations show acceleration, since their reward is not yours.
    """
    lap = as_lap((with_options(run, sectors, discount), episode))
    chart = EpisodeChart(lap.run, lap.rows, value)
    chart.show(lap)
    return chart.figure


class EpisodeChart:
    """The figure of `plot_episode`, with scales that suit any of `episodes`, all of one track.

    Making axes and drawing their text takes most of a chart's time. So what all the episodes share
    is drawn once, and `frame` paints one of them, and then its car, over copies of that.
    """

    def __init__(self, run: Run, episodes: pd.DataFrame, value: measures.Value) -> None:
        self.value, self.figure = value, style.blank_figure((style.WIDTH, HEIGHT))
        self.lap: Lap | None = None
        sample = selection.thinned(episodes, SCALE_EPISODES)
        steps, values = measures.step_values(run, value, sample)
        self.map = self._make_map(run, episodes, steps, values)
        self.strips = self._make_strips(run, steps[driving(steps)])
        self._own: list[Artist] = []  # Those that `show` added for its episode.
        self._shared_pixels: Any = None
        self._episode_pixels: Any = None

    def show(self, lap: Lap) -> None:
        """Put this episode in the place of the last. Its steps are then in `steps`."""
        if lap == self.lap:
            return
        for artist in self._own:
            artist.remove()
        before = self._artists()
        self.lap, self.steps, self._episode_pixels = None, lap_steps(lap), None
        steps, values = measures.step_values(lap.run, self.value, lap.rows)
        maps.draw_paths(self.map, lap.rows, steps, values, self.colours)
        self.title.set_text(style.plain(_title(lap), 110))
        self._fill_strips(lap)
        self._own = [artist for artist in self._artists() if artist not in before]
        self.lap = lap

    def frame(self, row: int) -> np.ndarray:
        """RGB pixels with the car at this row of `steps`. The figure must be offscreen."""
        canvas: Any = self.figure.canvas
        if self._episode_pixels is None:
            self._paint_episode(canvas)
        canvas.restore_region(self._episode_pixels)
        x, y, heading, along = (self.steps[n].iat[row] for n in ("x", "y", "heading", "along"))
        move_car(self._car, x, y, heading)
        for cursor in self._cursors:
            cursor.set_xdata([along] * 2)
        for artist in (self._car, *self._cursors):
            self.figure.draw_artist(artist)
        return np.asarray(canvas.buffer_rgba())[..., :3]

    def _paint_episode(self, canvas: Any) -> None:
        last = self.strips[-1]
        lines = [line for own in self._lines for line in own.values()]
        spines = [ax.spines[side] for ax in self.strips for side in ("left", "bottom")]
        changing = [*self._own, *lines, *spines, self.title, last.xaxis, last.yaxis]
        if self._shared_pixels is None:
            for artist in changing:
                artist.set_visible(False)
            canvas.draw()
            for artist in changing:
                artist.set_visible(True)
            self._shared_pixels = canvas.copy_from_bbox(self.figure.bbox)
            self._car = add_car(self.map, style.PURPLE)
            self._cursors = [
                ax.axvline(0, color=style.PURPLE, lw=1.3, animated=True) for ax in self.strips
            ]
        canvas.restore_region(self._shared_pixels)
        for artist in sorted(changing, key=Artist.get_zorder):
            self.figure.draw_artist(artist)
        self._episode_pixels = canvas.copy_from_bbox(self.figure.bbox)

    def _artists(self) -> dict[Artist, None]:
        return dict.fromkeys(
            artist for ax in (self.map, *self.strips) for artist in ax.get_children()
        )

    def _panel(self, left: float, bottom: float, width: float, height: float) -> Axes:
        box = left / style.WIDTH, bottom / HEIGHT, width / style.WIDTH, height / HEIGHT
        return self.figure.add_axes(box)

    def _make_map(
        self, run: Run, episodes: pd.DataFrame, steps: pd.DataFrame, values: np.ndarray
    ) -> Axes:
        run = selection.on_track_of(run, episodes)  # So the map and the strips name corners alike.
        track = Lap(run, episodes["episode"].iloc[0]).track
        ax = maps.run_map(run, "", self._panel(0.68, 0.5, 3.95, 3.78), track, episodes=episodes)
        ax.set_anchor("NW")
        ax.locator_params(nbins=4)
        self.title = style.heading(ax, "")
        measure = measures.measure_of(self.value)
        self.colours = maps.scale(maps.once_moving(run, steps, values), measure.signed)
        unit = measure.unit.partition(",")[0]
        maps.add_scale(ax, self.colours, values, f"{measure.name} ({unit})")
        # Marks with no place, for the legend.
        maps.mark_starts(ax, np.empty((0, 2)))
        for outcome in sorted({*episodes["outcome"], *exit_points(run, episodes)["outcome"]}):
            mark_outcomes(ax, np.full((1, 2), np.nan), np.array([outcome]), 9)
        style.legend(ax)
        return ax

    def _make_strips(self, run: Run, steps: pd.DataFrame) -> list[Axes]:
        """The last strip is scaled anew for each episode, and the others to fit `steps`."""
        axes, self._lines = [], []
        strips = STRIPS | (REWARD if run.kind == "training" else ACCELERATION)
        for number, (unit, names) in enumerate(strips.items()):
            ax, last = self._panel(6.3, 3.26 - 1.38 * number, 3.55, 1.02), unit not in STRIPS
            lines = {}
            for order, (column, name) in enumerate(names.items()):
                span = [] if last else [steps[column].min(), steps[column].max()]
                (lines[column],) = ax.plot(
                    span, label=name, color=style.PALETTE[order], lw=1.2 - 0.4 * order,
                    zorder=3 - order,
                )  # fmt: skip
            style.label(ax, "", "Waypoint" if last else "", unit, grid=False)
            ax.locator_params(axis="y", nbins=3)
            ax.xaxis.set_visible(last)
            style.legend(ax)
            axes.append(ax)
            self._lines.append(lines)
        # Fixed places spare matplotlib from measuring every tick's text for each episode.
        ax.xaxis.set_label_coords(0.5, -0.25)
        ax.yaxis.set_label_coords(-0.15, 0.5)
        self._limits = [ax.get_ylim() for ax in axes[:-1]]
        return axes

    def _fill_strips(self, lap: Lap) -> None:
        steps, last = self.steps, self.strips[-1]
        if lap.run.kind != "training":
            steps = steps.join(dynamics(lap.run, lap.episode))
        along, moving = steps["along"].to_numpy(), driving(steps)
        for lines in self._lines:
            for column, line in lines.items():
                line.set_data(along, np.where(moving, steps[column], np.nan))
        for ax, limits in zip(self.strips, self._limits, strict=False):
            ax.set_ylim(limits)
        last.relim()
        last.autoscale_view(scalex=False)
        mark_lap(self.strips, lap, steps)
        waypoint_ticks(last, along, steps["waypoint"].to_numpy(), 7)


def _title(lap: Lap) -> str:
    """Such as "Episode 57 (iteration 2, worker 1, logged as episode 17): 13.033 s"."""
    row, title = lap.row, lap.name.capitalize()
    facts = [f"iteration {row['iteration']}"] if lap.run.kind == "training" else []
    if row["logged_episode"] != lap.episode or lap.run.episodes["worker"].any():
        facts.append(f"worker {row['worker']}, logged as episode {row['logged_episode']}")
    return f"{title} ({', '.join(facts)}): {lap.result}" if facts else f"{title}: {lap.result}"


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


def mark_lap(axes: list[Axes], lap: Lap, steps: pd.DataFrame) -> None:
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


def _corner_spans(lap: Lap, steps: pd.DataFrame, low: float, high: float) -> list[Span]:
    """The corners between `low` and `high`, in metres from the lap's own start."""
    start, track = start_distance(lap, steps), lap.track
    if track is None or np.isnan(start):
        return []
    spans = []
    for corner in _corners(selection.on_track_of(lap.run, lap.rows)):
        ahead = (corner.start - start) % track.length
        for begin in ahead, ahead - track.length:  # A lap that starts in it sees it twice.
            if begin < high and begin + corner.length > low:
                spans.append((max(begin, low), min(begin + corner.length, high), corner.section))
    return sorted(spans)


@per_run
def _corners(run: Run) -> list[Any]:
    return [section for section in sections(run).itertuples() if section.kind != "straight"]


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
