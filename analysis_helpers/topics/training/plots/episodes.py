"""Charts of single episodes, by part of the run and by start point."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from analysis_helpers.common.wording import counted
from analysis_helpers.display import style
from analysis_helpers.display.outcomes import OUTCOMES, look_of
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import Iterations, episodes_words, select_episodes, thinned
from analysis_helpers.topics.training import learning

AXES = {
    "episode": "Episode",
    "time": "Episode time (s)",
    "progress": "Progress (% of a lap)",
    "steps": "Steps",
    "reward": "Reward per episode",
}
FIFTHS = ("first fifth", "second", "third", "fourth", "last")
FIFTH_COLOURS = colormaps[style.SEQUENTIAL]([0.92, 0.7, 0.48, 0.26, 0.0])
MAX_DOTS = 2000  # More would hide each other, and are slow to draw.
MAX_STARTS = 20  # Bars that can be told apart in half the width.


@style.named
def plot_episodes(run: Run, *, iteration: Iterations = None, episodes: str = "all") -> Figure:
    """A dot per episode: reward over the run, and progress, steps and reward against time."""
    chosen = select_episodes(run, episodes, iteration=iteration)
    shown = thinned(chosen, MAX_DOTS)
    fifth = learning.fifths(run, shown)
    pairs = [("episode", "reward"), ("time", "reward"), ("time", "progress"), ("time", "steps")]
    if chosen["complete"].all():  # Their progress is all the same, and their steps follow time.
        pairs = pairs[:2]
    figure, axes = style.new_figure(len(pairs) // 2, 2, size=(style.WIDTH, 1.45 * len(pairs)))
    for ax, (x, y) in zip(axes, pairs, strict=True):
        for part in np.unique(fifth):
            ax.plot(
                *shown.loc[fifth == part, [x, y]].to_numpy(float, na_value=np.nan).T, "o",
                markersize=2.6 if len(shown) > 100 else 4.5, markeredgewidth=0, alpha=0.85,
                color=FIFTH_COLOURS[part],
            )  # fmt: skip
        title = f"{y.capitalize()} against time"
        if x == "episode":
            sample = f"{len(shown):,} of " if len(shown) < len(chosen) else ""
            title = f"Reward: {sample}{episodes_words(chosen)}"
            style.whole_numbers(ax)
        style.label(ax, title, AXES[x], AXES[y])
    keys = [Patch(color=FIFTH_COLOURS[part], label=FIFTHS[part]) for part in np.unique(fifth)]
    style.legend(axes[0], keys)
    return figure


@style.named
def plot_distributions(run: Run, *, episodes: str = "all") -> Figure:
    """Histograms of progress, reward and lap time, with a row for each fifth of the run."""
    chosen = select_episodes(run, episodes)
    fifth = learning.fifths(run, chosen)
    measures = {
        "Progress": (chosen["progress"], AXES["progress"]),
        "Reward": (chosen["reward"], AXES["reward"]),
        "Lap time": (chosen["time"].where(chosen["complete"]), "Lap time (s)"),
    }
    figure, axes = style.new_figure(1, 3, margins=(0.8, 0.1, 0.62, 0.55))
    for ax, (title, (values, unit)) in zip(axes, measures.items(), strict=True):
        _ridges(ax, values.to_numpy(float, na_value=np.nan), fifth)
        style.label(ax, title, unit)
    return figure


def _ridges(ax: Axes, values: np.ndarray, fifth: np.ndarray) -> None:
    values = values.astype(np.float32).astype(float)  # Rounding noise is too narrow to bin.
    known = np.isfinite(values)
    if not known.any():
        style.note(ax, "No lap was finished.")
        return
    edges = np.histogram_bin_edges(values[known], 20)
    counts = np.array([np.histogram(values[known & (fifth == k)], edges)[0] for k in range(5)])
    for part, count in enumerate(counts):
        base = 4 - part
        tops = base + 0.9 * count / counts.max()
        ax.stairs(tops, edges, baseline=base, fill=True, color=FIFTH_COLOURS[part])
    ax.set_yticks(range(5), FIFTHS[::-1])
    ax.set_ylim(0, 5)
    tallest = f"tallest bar: {counted(counts.max(), 'episode')}"
    style.legend(ax, [Line2D([], [], linewidth=0, label=tallest)])


@style.named
def plot_starts(run: Run, *, iteration: Iterations = None, episodes: str = "all") -> Figure:
    """How episodes ended, and how far they got, by the waypoint at which they began."""
    starts = learning.start_outcomes(run, iteration=iteration, episodes=episodes)
    counts, progress, pool = _pooled_starts(starts)
    figure, (left, right) = style.new_figure(1, 2, size=(style.WIDTH, 3.2))
    x = counts.index.to_numpy(float)
    half = max(0.4 * np.diff(x).min(initial=max(pool, 3)), 0.4)
    across = "Start waypoint" + (f" (pooled by {pool})" if pool > 1 else "")
    below, handles = pd.Series(0, counts.index), []
    for outcome in sorted(counts, key=lambda name: [*OUTCOMES, name].index(name)):
        above, (colour, _, name) = below + counts[outcome], look_of(outcome)
        corners = np.array(
            [[x - half, below], [x + half, below], [x + half, above], [x - half, above]]
        )
        left.add_collection(
            PolyCollection(list(corners.transpose(2, 0, 1)), color=colour, linewidth=0)
        )
        handles.append(Patch(color=colour, label=name))
        below = above
    left.set_ylim(0, 1.05 * below.max())
    style.label(left, "Outcome by start point", across, "Episodes")
    style.legend(left, handles)
    right.vlines(x, 0, progress, color=style.SKY, linewidth=1)
    right.plot(x, progress, "o", color=style.BLUE, markersize=4, label="mean")
    right.set_ylim(0, 104)
    style.label(right, "Progress by start point", across, AXES["progress"])
    style.legend(right)
    for ax in (left, right):
        ax.set_xlim(x.min() - half - 2, x.max() + half + 2)
        style.whole_numbers(ax)
    return figure


def _pooled_starts(starts: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series, int]:
    """Outcomes and mean progress by stretch, if there are too many start points to read."""
    waypoints = starts.index.to_numpy(int)
    pool = 1 if len(starts) <= MAX_STARTS else int(waypoints.max()) // MAX_STARTS + 1
    middles = waypoints // pool * pool + (pool - 1) / 2
    counts = starts.drop(columns=["progress", "reward", "lap_time"])
    total = (starts["progress"] * counts.sum(axis=1)).groupby(middles).sum()
    counts = counts.groupby(middles).sum()
    return counts, total / counts.sum(axis=1), pool
