"""The chart behind the findings on the trends in exits and pace."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import style
from analysis_helpers.display.style import LOW
from analysis_helpers.run.run import Run
from analysis_helpers.topics.training import trends

MIN_PACE_SPAN = 0.03  # Either side of the median. Less would make noise look like a trend.
LOG_FROM = 6  # Exits per lap, and the factor between the most and the fewest.
LINEAR_BELOW = 0.5  # Exits per lap, on the logarithmic axis.


@style.named
def plot_trends(run: Run) -> Figure:
    """Exits per lap and flying lap time by iteration, each with the trend that was judged."""
    table = trends.trend_table(run)
    figure, (left, right) = style.new_figure(1, 2, size=LOW)
    _trend(left, run, table, "exits_per_lap", trends.exits_trend, "Exits", "exits per lap driven")
    _trend(right, run, table, "lap_time", trends.lap_time_trend, "Pace", "flying lap (s)")
    rate_axis(left, table["exits_per_lap"])
    if table["lap_time"].notna().any():
        (low, high), middle = right.get_ylim(), table["lap_time"].median()
        span = MIN_PACE_SPAN * middle
        right.set_ylim(min(low, middle - span), max(high, middle + span))
    return figure


def _trend(
    ax: Axes,
    run: Run,
    table: pd.DataFrame,
    column: str,
    trend_of: Callable[[Run], trends.Trend],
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
        trend = trend_of(run)
        verdict, points = trend.verdict, trend.points
        ax.plot(
            points["iteration"], points["fitted"], color=style.ORANGE, lw=2.5, label="recent trend"
        )
    first, last = table["first"].min(), table["last"].max()
    pad = max(0.04 * (last - first), 0.5)
    ax.set_xlim(first - pad, last + pad)
    pooled = (table["last"] > table["first"]).mean() > 0.5
    style.label(ax, f"{title}: {verdict}", "iteration (pooled)" if pooled else "iteration", unit)
    style.whole_numbers(ax)
    style.legend(ax)


def rate_axis(ax: Axes, rates: pd.Series) -> None:
    """Exits fall by factors, so a wide range gets a logarithmic axis that still shows zero."""
    if rates.max() < LOG_FROM * max(rates.min(), 1):
        ax.set_ylim(-0.03 * rates.max(), 1.1 * rates.max() or 1)
        return
    ax.set_yscale("symlog", linthresh=LINEAR_BELOW, linscale=0.3)
    ticks = [0, *LogLocator(subs=(1, 2, 5)).tick_values(LINEAR_BELOW, rates.max())]
    ax.set_yticks([tick for tick in ticks if tick == 0 or tick >= LINEAR_BELOW])
    ax.set_ylim(0.8 * rates.min(), 1.2 * rates.max())
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
