"""Charts of a run's launch, step timing, start points and use of time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import style
from analysis_helpers.loading.formats.events import MILESTONES
from analysis_helpers.run.run import Run
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.health import launch
from analysis_helpers.topics.health import timing as health

_BAR_MS = 5
_WIDEST_MS = 5000  # Keeps the number of bars in bounds, however broken the clock.
_ROUNDING = 0.01  # Of a bar. An interval of exactly 65 ms may be stored as 64.99999.


@style.named
def plot_launch(run: Run, *, ax: Axes | None = None) -> Axes:
    """The start-up milestones that each container reached, and where it stopped."""
    checks, timeline = launch.launch_check(run), launch.launch_timeline(run)
    if checks.empty:
        raise NoDataError("The source has no simulator or trainer log, so the launch is unknown.")
    names = [
        (side, name)
        for side in MILESTONES
        if side in set(checks["side"])
        for name in MILESTONES[side]
    ]
    size = (style.WIDTH, 1.4 + 0.26 * len(names))
    ax = style.new_axes(ax, size=size, margins=(2.9, 0.25, 0.62, 0.55))
    for column, check in enumerate(checks.itertuples()):
        same = timeline["worker"].fillna(-1) == (-1 if pd.isna(check.worker) else check.worker)
        own = timeline[same & (timeline["side"] == check.side)]
        rows = [names.index((check.side, name)) for name in own["event"]]
        ax.plot([column] * len(rows), rows, "o-", color=style.BLUE, markersize=6)
        for row, seconds in zip(rows, own["seconds"], strict=True):
            if pd.notna(seconds):
                ax.annotate(
                    f"{seconds:.0f} s", (column, row), (8, -3), textcoords="offset points", size=8
                )
        if check.verdict != "ok":
            top = names.index((check.side, next(iter(MILESTONES[check.side]))))
            marker, colour = ("X", style.RED) if check.verdict == "failed" else ("s", style.ORANGE)
            ax.plot(column, max(rows, default=top - 1) + 0.6, marker, color=colour, markersize=9)
    columns = [
        side if pd.isna(worker) else f"worker {worker}"
        for side, worker in zip(checks["side"], checks["worker"], strict=True)
    ]
    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(names)), [f"{name} ({side})" for side, name in names])
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(names) + 0.1, -0.8))
    style.label(ax, "How far each container got", "Container")
    keys = {"Reached (seconds since its first time stamp)": ("o", style.BLUE)}
    keys |= {"Fatal error": ("X", style.RED), "Log ends early": ("s", style.ORANGE)}
    style.legend(
        ax, [Line2D([], [], marker=m, color=c, ls="", label=text) for text, (m, c) in keys.items()]
    )
    return ax


@style.named
def plot_step_timing(run: Run, *, ax: Axes | None = None) -> Axes:
    """How long each worker's steps took. The log scale keeps rare stalls in view."""
    timing, intervals = health.step_timing(run), health.step_intervals(run)
    workers, stall_ms = run.steps["worker"].to_numpy(), health.stall_limit(run) * 1000
    longest_ms = min(int(round(1.5 * stall_ms, -1)), _WIDEST_MS)  # A third is for the stalls.
    edges = np.arange(0, longest_ms + 2 * _BAR_MS, _BAR_MS)
    ax = style.new_axes(ax)
    for at, worker in enumerate(timing["worker"]):
        own = intervals[(workers == worker) & (intervals >= 0)]
        bins = ((own * 1000).clip(max=longest_ms) / _BAR_MS + _ROUNDING).astype(int)
        counts = np.bincount(bins, minlength=len(edges) - 1)
        ax.stairs(counts, edges, **_worker_look(at, worker))
    ax.axvline(1000 * STEP_SECONDS, color=style.INK, linestyle=":", label="On time")
    ax.axvspan(stall_ms, edges[-1], color=style.PALE, zorder=0, label="Stall")
    ax.set(yscale="log", xlim=(0, edges[-1]), ylim=(0.7, None))
    x = f"Time since the step before (ms; the last bar holds all over {longest_ms})"
    style.label(ax, "Step timing", x, "Steps")
    style.legend(ax)
    return ax


@style.named
def plot_time_spent(run: Run, *, ax: Axes | None = None) -> Axes:
    """Seconds per iteration spent driving, resetting, and evaluating or learning."""
    table = health.time_spent(run)
    if len(table) < 2:
        raise NoDataError("This job has one iteration, so there is no learning time to show.")
    ax = style.new_axes(ax)
    table = table.set_index("iteration").fillna({"between": 0})
    # Two corners per iteration, and nothing where one is missing.
    x = np.add.outer(table.index.to_numpy(), [-0.5, -0.5, 0.5, 0.5]).ravel()
    parts = [np.outer(table[name], [0, 1, 1, 0]).ravel() for name in table.columns[:3]]
    labels = ["Driving", "Resetting the car", "Evaluating, learning and waiting"]
    colours = [style.BLUE, style.GREY, style.ORANGE]
    ax.stackplot(x, *parts, labels=labels, colors=colours, linewidth=0)
    clock = "on the wall clock" if table["clock"].iloc[0] == "wall" else "simulated"
    style.label(ax, "Where the first worker's time went", "Iteration", f"Time (s, {clock})")
    style.whole_numbers(ax)
    style.legend(ax)
    return ax


@style.named
def plot_start_coverage(run: Run, *, ax: Axes | None = None) -> Axes:
    """Episodes by start waypoint, stacked by worker."""
    workers = health.start_coverage(run)["worker"]
    starts = run.episodes[run.episodes["standing_start"]]
    last = max(run.steps["waypoint"].max(), len(run.track.center) - 1 if run.track else 0)
    ax = style.new_axes(ax)
    below = np.zeros(last + 1)
    for at, worker in enumerate(workers):
        own = starts["start_waypoint"][starts["worker"] == worker].clip(0)
        counts = np.bincount(own, minlength=last + 1)
        used = np.flatnonzero(counts)
        ax.bar(used, counts[used], 1, below[used], **_worker_look(at, worker))
        below += counts
    ax.set(xlim=(-1.5, last + 1.5), ylim=(0, below.max() * 1.05))
    style.label(ax, "Where episodes start", "Waypoint", "Episodes")
    style.whole_numbers(ax)
    style.legend(ax)
    return ax


def _worker_look(at: int, worker: int) -> dict[str, Any]:
    """Once the colours repeat, a name in the legend would not tell a worker apart."""
    turn, slot = divmod(at, len(style.PALETTE))
    return {"color": style.PALETTE[slot], "label": None if turn else f"Worker {worker}"}
