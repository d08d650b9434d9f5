"""Charts of how training went."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted
from analysis_helpers.display import style
from analysis_helpers.display.outcomes import OUTCOMES, look_of
from analysis_helpers.display.style import LOW
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import Iterations, describe, select_episodes, thinned
from analysis_helpers.topics.training import learning, trends

TRENDS = {
    "progress": ("How far it gets", "Progress (% of a lap)"),
    "completion": ("How often it finishes", "Laps finished (%)"),
    "lap_time": ("How fast its laps are", "Lap time (s)"),
    "reward": ("What it earns", "Reward per episode"),
    "time": ("How long it lasts", "Episode time (s)"),
    "speed": ("How fast it drives", "Measured speed (m/s)"),
}
UPDATES = {
    "entropy": ("Entropy: how much it still explores", "Entropy (nats)"),
    "kl_divergence": ("KL divergence: how far the policy moves", "KL divergence (nats)"),
    "surrogate_loss": ("Surrogate loss", "Loss"),
    "learning_rate": ("Learning rate", "Rate"),
}
AXES = {
    "episode": "Episode",
    "time": "Episode time (s)",
    "progress": "Progress (% of a lap)",
    "steps": "Steps",
    "reward": "Reward per episode",
}
FIFTHS = ("first fifth", "second", "third", "fourth", "last")
FIFTH_COLOURS = colormaps[style.SEQUENTIAL]([0.92, 0.7, 0.48, 0.26, 0.0])
MAX_DOTS = 2000
MAX_STARTS = 20


def plot_trend(run: Run, value: str = "progress", *, ax: Axes | None = None) -> Axes:
    """One of progress, completion, lap_time, reward, time or speed by iteration, with a band."""
    spread = learning.iteration_spread(run, value)
    ax = style.new_axes(ax)
    x, pool = spread["iteration"], learning.pooling(run)
    # Dots as well as lines, since a value between two gaps has no line.
    dots: dict[str, Any] = {"marker": "o", "markersize": 3 if len(spread) < 60 else 1.5}
    ax.plot(x, spread["mean"], color=style.BLUE, label="training", **dots)
    band = "80% interval" if value == "completion" else "middle 80%"
    low, high = spread["low"], spread["high"]
    if len(spread) > 1:
        ax.fill_between(x, low, high, color=style.BLUE, alpha=0.17, linewidth=0, label=band)
    else:
        ax.vlines(x, low, high, color=style.BLUE, alpha=0.17, linewidth=9, label=band)
    if value == "lap_time":
        ax.plot(x, spread["best"], "v", color=style.GREEN, markersize=3.5, label="best")
    if spread["evaluation"].notna().any():
        ax.plot(x, spread["evaluation"], color=style.ORANGE, lw=1.1, label="evaluation", **dots)
    if value in ("progress", "completion"):
        ax.set_ylim(-3, 103)
    pad = max(0.03 * (x.max() - x.min()), 0.5)
    ax.set_xlim(x.min() - pad, x.max() + pad)
    title, unit = TRENDS[value]
    style.label(ax, title, "Iteration" + (f" (pooled by {pool})" if pool > 1 else ""), unit)
    style.whole_numbers(ax)
    style.legend(ax)
    return ax


def plot_training(run: Run) -> Figure:
    """All six trends. One that the run cannot show is a sentence in its panel."""
    learning.training_episodes(run)
    figure, axes = style.new_figure(3, 2, size=(style.WIDTH, 8.1))
    for ax, value in zip(axes, TRENDS, strict=True):
        try:
            plot_trend(run, value, ax=ax)
        except NoDataError as error:
            style.label(ax, TRENDS[value][0])
            style.note(ax, str(error))
    return figure


def plot_updates(run: Run) -> Figure:
    """The trainer's entropy, KL divergence, loss and learning rate: with each epoch shown."""
    if run.updates.empty:
        if "sac" in (run.settings.algorithm or "").lower():
            raise NoDataError("SAC prints no loss, KL divergence or entropy.")
        raise NoDataError(
            "No policy updates are logged here. They are in the trainer's (SageMaker) log: "
            "put it beside the traces to see entropy, KL divergence and loss."
        )
    figure, axes = style.new_figure(2, 2, size=(style.WIDTH, 5.4), margins=(0.95, 0.2, 0.62, 0.55))
    for ax, (column, (title, unit)) in zip(axes, UPDATES.items(), strict=True):
        groups = run.updates[column].astype(float).groupby(run.updates["iteration"])
        mean = groups.mean()
        size = 3 if len(mean) < 60 else 0
        ax.plot(mean, "o-", color=style.BLUE, markersize=size, label="mean of the epochs")
        if len(run.updates) <= 600:
            epochs = run.updates["iteration"], run.updates[column]
            ax.plot(*epochs, ".", color=style.GREY, markersize=2.5, zorder=1, label="each epoch")
        else:
            low, high = groups.min(), groups.max()
            ax.fill_between(mean.index, low, high, alpha=0.17, linewidth=0, label="their range")
        if column == "learning_rate" and mean.max() > 0:
            ax.set_ylim(0, 1.25 * mean.max())
        ax.ticklabel_format(axis="y", style="plain", useOffset=False)
        style.label(ax, title, "Iteration", unit)
        style.whole_numbers(ax)
        style.legend(ax)
    return figure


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
            title = f"Reward: {sample}{describe(chosen)}"
            style.whole_numbers(ax)
        style.label(ax, title, AXES[x], AXES[y])
    keys = [Patch(color=FIFTH_COLOURS[part], label=FIFTHS[part]) for part in np.unique(fifth)]
    style.legend(axes[0], keys)
    return figure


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


def plot_trends(run: Run) -> Figure:
    """Exits per lap and flying lap time by iteration, each with the trend that was judged."""
    table = trends.trend_table(run)
    figure, (left, right) = style.new_figure(1, 2, size=LOW)
    _trend(left, run, table, "exits_per_lap", trends.exits_trend, "Exits", "exits per lap driven")
    _trend(right, run, table, "lap_time", trends.lap_time_trend, "Pace", "flying lap (s)")
    rate_axis(left, table["exits_per_lap"])
    if table["lap_time"].notna().any():  # A narrow axis would make noise look like a trend.
        (low, high), middle = right.get_ylim(), table["lap_time"].median()
        right.set_ylim(min(low, 0.97 * middle), max(high, 1.03 * middle))
    return figure


def _trend(
    ax: Axes,
    run: Run,
    table: pd.DataFrame,
    column: str,
    judge: Callable[[Run], trends.Trend],
    title: str,
    unit: str,
) -> None:
    if table[column].isna().all():
        style.label(ax, title)
        style.note(ax, "Too little of the lap was driven.")
        return
    ax.plot(table["iteration"], table[column], "o", ms=4, color=style.BLUE, label="exploring")
    verdict = "too early to tell"
    with suppress(NoDataError):
        trend = judge(run)
        verdict, points = trend.verdict, trend.points
        ax.plot(
            points["iteration"], points["fitted"], color=style.ORANGE, lw=2.5, label="recent trend"
        )
    first, last = table["first"].min(), table["last"].max()
    pad = max(0.04 * (last - first), 0.5)
    ax.set_xlim(first - pad, last + pad)
    pooled = (table["last"] > table["first"]).mean() > 0.5
    style.label(ax, f"{title}: {verdict}", "iteration" + " (pooled)" * int(pooled), unit)
    style.whole_numbers(ax)
    style.legend(ax)


def rate_axis(ax: Axes, rates: pd.Series) -> None:
    """Exits fall by factors, so a wide range gets a logarithmic axis that still shows zero."""
    if rates.max() < 4 or rates.max() < 4 * rates.min():
        ax.set_ylim(-0.03 * rates.max(), 1.1 * rates.max() or 1)
        return
    ax.set_yscale("symlog", linthresh=0.5, linscale=0.3)
    ticks = [0, *LogLocator(subs=(1, 2, 5)).tick_values(0.5, rates.max())]
    ax.set_yticks([tick for tick in ticks if tick == 0 or tick >= 0.5])
    ax.set_ylim(0.8 * rates.min(), 1.2 * rates.max())
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
