"""The two small charts of a model's front page."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import numpy as np
from matplotlib.axes import Axes

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.display import style
from analysis_helpers.run.run import Run
from analysis_helpers.topics.corners.exits_finding import exits_finding, weak_spot
from analysis_helpers.topics.finding import on_main_track, recent, when
from analysis_helpers.topics.maps.plots.charts import plot_exit_points
from analysis_helpers.topics.training.performance import blocks_of, performance_of

SIZE = (5.0, 3.2)  # Inches. Two fit side by side, and one is legible on a phone.
MOST_POINTS = 60  # On a curve. More would show only noise.
_drawing = threading.RLock()  # A Dask worker has threads, and the filters are shared.


@contextmanager
def hiding(private: Collection[str]) -> Iterator[None]:
    """Keep these names out of the charts drawn meanwhile, as a picture cannot be cleaned later."""
    with _drawing:
        style.filters.append(Cleaner(private).text)
        try:
            yield
        finally:
            style.filters.pop()


@style.named
def plot_trouble(run: Run) -> Axes:
    """The track with its recent exits, and the worst place if the finding names one."""
    run = on_main_track(run)
    if run.episodes.empty:
        raise NoDataError("No steps are logged.")
    ax = style.new_axes(size=SIZE, margins=(0.55, 0.1, 0.62, 0.5))
    plot_exit_points(run, episodes=recent(run)["episode"], ax=ax)
    exits = "No exits" if "No exits" in ax.get_title("left") else "Exits"
    title = f"{exits} in {when(run, recent(run))}"
    with suppress(NoDataError):
        if run.track is not None and exits_finding(run).verdict == "found":
            worst = weak_spot(run).section
            band = run.track.point_at(worst["start"] + np.linspace(0, worst["length"], 30))
            ax.plot(
                *band.T, color=style.SKY, linewidth=12, solid_capstyle="butt", zorder=1,
                label="worst place",
            )  # fmt: skip
            style.legend(ax)
            title += f", worst at {worst['section']}"
    style.heading(ax, title)
    return ax


@style.named
def plot_learning(run: Run) -> Axes:
    """How far its episodes get and how many finish, or for an evaluation each lap's time."""
    performance = performance_of(run)
    if run.kind != "training":
        return _plot_laps(run)
    blocks = blocks_of(performance, MOST_POINTS)
    ax = style.new_axes(size=SIZE, margins=(0.65, 0.15, 0.62, 0.5))
    for column, name, colour, dashes in [
        ("driven", "Progress round the lap", style.BLUE, "-"),
        ("finished", "Laps finished", style.GREEN, "--"),
    ]:
        share = 100 * blocks[column] / blocks["episodes"]
        ax.plot(blocks["iteration"], share, dashes, marker=".", color=colour, label=name)
    ax.set_ylim(-3, 103)
    style.label(ax, "Learning curve", "Iteration", "Percent")
    style.whole_numbers(ax)
    style.legend(ax)
    return ax


def _plot_laps(run: Run) -> Axes:
    times = run.episodes["time"].where(run.episodes["complete"])
    if times.isna().all():
        raise NoDataError("No lap was finished.")
    ax = style.new_axes(size=SIZE, margins=(0.65, 0.15, 0.62, 0.5))
    ax.bar(np.arange(len(times)) + 1, times, color=style.BLUE)
    style.label(ax, "Finished laps", "Lap", "Time (s)")
    style.whole_numbers(ax)
    return ax
