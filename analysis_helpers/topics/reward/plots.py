"""An old reward against a new one."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis_helpers.display import base_map, style
from analysis_helpers.display.style import LOW
from analysis_helpers.run import laps, selection
from analysis_helpers.run.run import Run
from analysis_helpers.topics.episode.plots import mark_lap, waypoint_ticks
from analysis_helpers.topics.episode.steps import lap_steps
from analysis_helpers.topics.maps.plots import drawing
from analysis_helpers.topics.maps.plots.boxes import draw_boxes
from analysis_helpers.topics.maps.tables import bounds, cell_means
from analysis_helpers.topics.reward.alignment import reward_alignment
from analysis_helpers.topics.reward.compare import OldAndNew
from analysis_helpers.track.corners import Sectors

if TYPE_CHECKING:  # They import much of SciPy, and reports need none of it.
    from analysis_helpers.topics.reward.preview.preview import Preview
    from analysis_helpers.topics.reward.ranking import Ranking

COLOURS = {"old": style.ORANGE, "new": style.BLUE}
RELATIVE = "Reward ÷ its own mean"
MAX_LAPS, MAX_PASSES = 2000, 1200  # More dots would only hide one another.
# How many bar labels fit across a chart: sections and actions written level, and any upright.
LEVEL_SECTIONS, LEVEL_ACTIONS, UPRIGHT_LABELS = 24, 8, 65
SHOWN = 0.97  # The share of passes that the axes take in, so that outliers do not flatten the fit.


@style.named
def plot_on_track(comparison: OldAndNew) -> Figure:
    """The mean of each reward in each cell of the track, on its own scale."""
    run = comparison.run
    width, height = np.ptp(bounds(run), axis=0) + 2 * base_map.VERGE
    size = (style.WIDTH, float(np.clip(3.55 * height / width, 1.6, 5)) + 1.3)
    figure, axes = style.new_figure(1, 2, size=size, margins=(0.55, 0.9, 0.8, 0.5))
    for ax, (name, paid) in zip(axes, comparison.rewards.items(), strict=True):
        grid, means, _ = cell_means(run, paid, run.episodes)
        drawing.run_map(run, f"The {name} reward", ax, run.track, base_map.RUN_OFF)
        colours = drawing.scale(means)
        drawing.draw_cells(ax, grid, means, colours)
        drawing.add_scale(ax, colours, means, "Mean per step")
    return figure


@style.named
def plot_by_section(comparison: OldAndNew, *, ax: Axes | None = None) -> Axes:
    """The mean of each reward in each corner and straight."""
    table = comparison.by_section()
    ax = style.new_axes(ax)
    _paired_bars(ax, table, table["section"], upright=len(table) > LEVEL_SECTIONS)
    style.label(ax, "Reward per step in each corner and straight", "In driving order", RELATIVE)
    ax.xaxis.grid(False)
    return ax


@style.named
def plot_by_action(comparison: OldAndNew, *, ax: Axes | None = None) -> Axes:
    """The mean of each reward for each action, from slow to fast."""
    table = comparison.by_action()
    ax = style.new_axes(ax, size=(style.WIDTH, 4.2), margins=(0.75, 0.25, 0.62, 1.35))
    _paired_bars(ax, table, table["label"], upright=len(table) > LEVEL_ACTIONS)
    style.label(ax, "Reward per step for each action", "Action, from slow to fast", RELATIVE)
    ax.xaxis.grid(False)
    return ax


@style.named
def plot_along_episode(comparison: OldAndNew, episode: int | None, discount: float) -> Figure:
    """Both rewards through one episode, and what each has still to pay from every step."""
    lap = laps.as_lap((comparison.run, episode))
    steps = lap_steps(lap)
    table = comparison.along(lap.episode, discount).loc[steps.index]
    figure, (top, bottom) = style.new_figure(2, 1)
    for name, colour in COLOURS.items():
        top.plot(steps["along"], table[name], color=colour, linewidth=1.2, label=name)
        bottom.plot(steps["along"], table[f"{name}_return"], color=colour, label=name)
    style.label(top, f"Reward along {lap.name}: {lap.result}", "Waypoint", RELATIVE, grid=False)
    title = f"Reward still to come, discounted at {discount:g} a step"
    style.label(bottom, title, "Waypoint", "Return ÷ mean reward", grid=False)
    mark_lap([top, bottom], lap, steps)
    for ax in (top, bottom):
        waypoint_ticks(ax, steps["along"].to_numpy(), steps["waypoint"].to_numpy(), 12)
        style.legend(ax)
    return figure


@style.named
def plot_against_lap_time(
    comparison: OldAndNew, discount: float, *, ax: Axes | None = None
) -> Axes:
    """Each finished lap's discounted return against its time, with a straight-line fit."""
    table = comparison.by_lap(discount)
    ax, shown = style.new_axes(ax), selection.thinned(table, MAX_LAPS)
    for (name, colour), marker in zip(COLOURS.items(), "so", strict=True):
        label = name
        if table["time"].nunique() > 2 and table[name].nunique() > 1:
            ends = table["time"].agg(["min", "max"])
            fit = np.polyfit(table["time"], table[name], 1)
            ax.plot(ends, np.polyval(fit, ends), color=colour, linewidth=1.2)
            label += f" (rank correlation {table[name].rank().corr(table['time'].rank()):+.2f})"
        ax.plot(shown["time"], shown[name], marker, color=colour, alpha=0.6, ms=4, label=label)
    title = f"What {len(table):,} finished laps earn, discounted at {discount:g} a step"
    style.label(ax, title, "Lap time (s)", "Return ÷ mean reward")
    style.legend(ax)
    return ax


def plot_ranking(ranking: "Ranking") -> Figure | None:
    """Side by side, the line that each reward's middle seed drove, over those of its others."""
    if not ranking.order:
        return None
    typical = [ranking.typical(name) for name in ranking.order]
    width, height = np.ptp(bounds(typical[0].run), axis=0) + 2 * base_map.VERGE
    rows, columns = -(-len(typical) // 2), min(len(typical), 2)
    tall = float(np.clip((style.WIDTH / columns - 1.5) * height / width, 1.6, 4.5)) + 1.35
    figure, axes = style.new_figure(
        rows, columns, size=(style.WIDTH, rows * tall), margins=(0.55, 0.9, 0.85, 0.5)
    )
    best = [_best_steps(preview) for preview in typical]
    speeds = np.concatenate([steps["speed"].to_numpy(float) for steps in best])
    colours = drawing.scale(speeds)
    for ax, name, preview, steps in zip(axes, ranking.order, typical, best, strict=False):
        run, lap = preview.run, laps.as_lap(preview.run)
        title = f"{style.plain(name, 24)}: {lap.result}"
        base_map.track_axes(run.track, title, run_off=base_map.RUN_OFF, ax=ax)
        draw_boxes(ax, run, run.track)
        others = [_best_steps(other) for other in ranking.previews[name] if other is not preview]
        for number, other in enumerate(others):
            label = None if number else "other seeds"
            ax.plot(other["x"], other["y"], color=style.GREY, lw=0.8, zorder=1, label=label)
        chosen = selection.select_episodes(run, lap.episode)
        drawing.draw_paths(ax, chosen, steps, steps["speed"].to_numpy(float), colours)
        drawing.add_scale(ax, colours, speeds, "Speed (m/s)")
        style.legend(ax)
    for ax in axes[len(typical) :]:
        ax.remove()
    place = style.plain(f"Each reward's best simulated attempt, on {ranking.place}", 140)
    figure.suptitle(place, x=0.055, ha="left", size=8, color=style.GREY, y=1 - 0.05 / (rows * tall))
    return figure


def _best_steps(preview: "Preview") -> pd.DataFrame:
    run = preview.run
    return selection.steps_of(run, selection.select_episodes(run, laps.as_lap(run).episode))


def _paired_bars(ax: Axes, table: pd.DataFrame, names: pd.Series, *, upright: bool) -> None:
    for (name, colour), shift in zip(COLOURS.items(), (-0.2, 0.2), strict=True):
        ax.bar(table.index + shift, table[name], 0.4, color=colour, label=name)
    stride = len(table) // UPRIGHT_LABELS + 1
    ax.set_xticks(table.index[::stride], names[::stride], rotation=90 if upright else 0)
    ax.margins(x=0.01)
    style.legend(ax)


@style.named
def plot_reward_alignment(
    run: Run,
    rewards: pd.Series | None = None,
    *,
    discount: float | None = None,
    sectors: Sectors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What quicker passes earn, against others of the same section and iteration."""
    found = reward_alignment(run, rewards, discount=discount, sectors=sectors)
    passes, ax = found.passes, style.new_axes(ax, size=LOW)
    dots = passes.iloc[:: len(passes) // MAX_PASSES + 1]
    ax.plot(dots["quicker"], dots["earns"], ".", ms=3, color=style.GREY, alpha=0.4, label="a pass")
    tenths = _mean_by_decile(passes)
    ax.plot(
        tenths["quicker"], tenths["earns"], "o", color=style.BLUE, label="mean of a tenth of them"
    )
    widest, tallest = np.quantile(np.abs(passes[["quicker", "earns"]]), SHOWN, axis=0)
    x = np.array([-1, 0, 1]) * widest
    middle, low, high = (x * gain / 10 for gain in found.gain)  # A gain is for 10% quicker.
    ax.plot(x, middle, color=style.ORANGE, lw=2, label="fit, with its 95% interval")
    ax.fill_between(x, low, high, color=style.ORANGE, alpha=0.25, lw=0)
    top = max(tallest, np.abs(middle).max(), 1)
    ax.set(xlim=(x[0], x[-1]), ylim=(-top, top))
    ax.axhline(0, color=style.INK, lw=0.6)
    title = f"Return against speed through a section, at discount {found.discount:g}"
    style.label(ax, title, "quicker than the other passes (%)", "extra return (% of its reward)")
    style.legend(ax)
    return ax


def _mean_by_decile(passes: pd.DataFrame) -> pd.DataFrame:
    """Mean `quicker` and `earns` of each tenth of the passes, from slowest to quickest."""
    decile = pd.qcut(passes["quicker"].rank(method="first"), 10, labels=False)
    # Weighted as in the fit, or the jitter of the shortest sections would hide it.
    weighted = passes[["quicker", "earns"]].mul(passes["weight"], axis=0)
    return weighted.groupby(decile).sum().div(passes["weight"].groupby(decile).sum(), axis=0)
