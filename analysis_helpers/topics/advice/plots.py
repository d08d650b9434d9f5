"""The charts behind the findings on the whole lap."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted
from analysis_helpers.display import style
from analysis_helpers.run.run import Run
from analysis_helpers.topics.actions.limits import action_limits, limit_name
from analysis_helpers.topics.advice.checkpoints import (
    LAPS,
    PENALTY,
    check_raceable,
    checkpoint_table,
)
from analysis_helpers.topics.advice.forecast import race_forecast
from analysis_helpers.topics.corners.best_lap import best_lap, is_one_lap
from analysis_helpers.topics.finding import recent, when
from analysis_helpers.topics.maps import plots as maps
from analysis_helpers.topics.reward.alignment import reward_alignment
from analysis_helpers.topics.training import trends

LOW = (style.WIDTH, 3.2)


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


def plot_checkpoints(
    run: Run, *, laps: int = LAPS, penalty: float = PENALTY, ax: Axes | None = None
) -> Axes:
    """Each checkpoint's expected race time, with the advised one and the simulator's marked."""
    table = checkpoint_table(run, laps=laps, penalty=penalty)
    check_raceable(run, table)
    ax = style.new_axes(ax, size=LOW)
    x, y = table["checkpoint"], table["race_time"]
    band: dict[str, Any] = {"color": style.SKY, "alpha": 0.35, "lw": 0, "label": "80% interval"}
    ax.fill_between(x, table["low"], table["high"], **band)
    ax.plot(x, y, ".-" if len(table) < 100 else "-", color=style.BLUE, lw=1.2, label="expected")
    for rows, marker, size, colour, name in (
        (table["on_disk"].fillna(False).astype(bool), "s", 8, style.INK, "on disk"),
        (table["simulator_choice"], "D", 10, style.RED, "simulator's choice"),
        (table["advised"], "o", 15, style.GREEN, "advised"),
    ):
        if rows.any():
            name += "" if marker == "s" else f" ({x[rows].iloc[0]})"
            ax.plot(x[rows], y[rows], marker, ms=size, mfc="none", mec=colour, mew=1.6, label=name)
    # Early checkpoints are so slow that they would flatten the ones that matter.
    shown = table[(y <= 1.5 * y.min()) | table["simulator_choice"] & (y < 3 * y.min())]
    low, high = table["low"].min(), shown["high"].max()
    ax.set_ylim(low - 0.12 * (high - low), high + 0.05 * (high - low))
    title = f"Race time by checkpoint: {counted(laps, 'lap')}, {penalty:g} s a penalty"
    style.label(
        ax,
        title,
        "checkpoint",
        "seconds (cut off at the top)" if len(shown) < len(table) else "seconds",
    )
    style.whole_numbers(ax)
    ax.ticklabel_format(axis="x", useOffset=False)
    style.legend(ax, markerscale=0.65)
    return ax


def plot_reward_alignment(
    run: Run,
    rewards: pd.Series | None = None,
    *,
    discount: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What quicker passes earn, against others of the same section and iteration."""
    found = reward_alignment(run, rewards, discount=discount)
    passes, ax = found.passes, style.new_axes(ax, size=LOW)
    dots = passes.iloc[:: len(passes) // 1200 + 1]
    ax.plot(dots["quicker"], dots["earns"], ".", ms=3, color=style.GREY, alpha=0.4, label="a pass")
    # Weighted as in the fit, or the jitter of the shortest sections would hide it.
    sums = passes[["quicker", "earns"]].assign(all=1).mul(passes["weight"], axis=0)
    sums = sums.groupby(passes["quicker"].rank() * 9.999 // len(passes)).sum()
    tenths = sums.div(sums["all"], axis=0)
    ax.plot(
        tenths["quicker"], tenths["earns"], "o", color=style.BLUE, label="mean of a tenth of them"
    )
    reach = np.quantile(np.abs(passes[["quicker", "earns"]]), 0.97, axis=0)
    x = np.array([-1, 0, 1]) * reach[0]
    middle, low, high = (x * gain / 10 for gain in found.gain)
    ax.plot(x, middle, color=style.ORANGE, lw=2, label="fit, with its 95% interval")
    ax.fill_between(x, low, high, color=style.ORANGE, alpha=0.25, lw=0)
    top = max(reach[1], np.abs(middle).max(), 1)
    ax.set(xlim=(x[0], x[-1]), ylim=(-top, top))
    ax.axhline(0, color=style.INK, lw=0.6)
    title = f"Return against speed through a section, at discount {found.discount:g}"
    style.label(ax, title, "quicker than the other passes (%)", "extra return (% of its reward)")
    style.legend(ax)
    return ax


def plot_action_limits(run: Run, *, ax: Axes | None = None) -> Axes:
    """How much the car uses the ends of its action space."""
    table = action_limits(run)
    ax = style.new_axes(ax, size=(style.WIDTH, 2.3), margins=(1.7, 0.25, 0.62, 0.55))
    names = [limit_name(limit) for _, limit in table.iterrows()]
    ax.barh(names, table["share"], 0.6, color=style.SKY, label="used")
    ax.hlines(names, table["low"], table["high"], color=style.INK, label="95% interval")
    ax.plot(table["even"], names, "D", color=style.RED, label="if all were used alike")
    ax.set(xlim=(0, 100), ylim=(len(table) - 0.5, -0.5))
    style.label(ax, f"Use of the action space's ends, {when(run, recent(run))}", "steps (%)")
    style.legend(ax)
    return ax


def plot_forecast(
    run: Run, *, laps: int = LAPS, penalty: float = PENALTY, ax: Axes | None = None
) -> Axes:
    """Simulated race times, by how many exits they had."""
    races = race_forecast(run, laps=laps, penalty=penalty)
    ax = style.new_axes(ax, size=LOW)
    first, low, median, high, last = races["time"].quantile([0.002, 0.1, 0.5, 0.9, 0.98])
    edges, below = np.linspace(first, max(last, first + 0.1), 70), np.zeros(69)
    names = "clean", "1 exit", "2 exits", "3 or more"
    for exits, times in races["time"].groupby(races["exits"].clip(upper=3)):
        top = below + 100 * np.histogram(times, edges)[0] / len(races)
        colour = (style.GREEN, style.SKY, style.ORANGE, style.RED)[exits]
        name = f"{names[exits]} ({len(times) / len(races):.0%})"
        ax.stairs(top, edges, baseline=below, fill=True, color=colour, label=name)
        below = top
    ax.axvspan(low, high, color=style.PALE, alpha=0.6, zorder=0, label="8 races of 10")
    ax.axvline(median, color=style.INK, lw=1.2, label=f"median {median:.1f} s")
    title = f"Simulated races: {counted(laps, 'lap')}, {penalty:g} s a penalty"
    style.label(ax, title, "race time (s)", "races (%)")
    style.legend(ax)
    return ax


def plot_best_lap(run: Run, *, ax: Axes | None = None) -> Axes:
    """The best possible lap on the track, coloured by measured speed."""
    lap = best_lap(run)
    title = f"Its good passes, joined into one lap: {lap['time'].sum():.2f} s"
    whole = is_one_lap(run, lap)
    if whole:
        title = "Its fastest recent lap, which no joined passes beat"
    ax = maps.run_map(run, title, ax, run.track)
    pieces = [run.steps.iloc[p.first_row : p.last_row + 1] for p in lap.itertuples()]
    paths = [piece[["x", "y"]].to_numpy() for piece in pieces]
    lines = np.concatenate([np.stack([path[:-1], path[1:]], axis=1) for path in paths])
    speed = np.concatenate([piece["speed"].to_numpy(float)[1:] for piece in pieces])
    colours = maps.scale(speed)
    drawn = LineCollection(
        list(lines), colors=colours.to_rgba(speed), lw=3, capstyle="round", zorder=4
    )
    ax.add_collection(drawn, autolim=False)
    joins = np.array([path[-1] for path in paths])
    for chosen, marker, name in (
        (lap["joins"], "o", "two passes join"),
        (~lap["joins"], "X", "rough join"),
    ):
        if chosen.any() and not whole:
            ax.plot(
                *joins[chosen].T, marker, color="white", mec=style.INK, ms=6, zorder=5, label=name
            )
    maps.add_scale(ax, colours, speed, "measured speed (m/s)")
    style.legend(ax)
    return ax
