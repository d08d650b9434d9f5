"""The charts behind the findings on the whole lap."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from analysis_helpers.display import style
from analysis_helpers.display.style import LOW
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.checkpoints import check_raceable, checkpoint_table
from analysis_helpers.topics.advice.forecast import race_forecast
from analysis_helpers.topics.advice.race_format import LAPS, race_format

# Early checkpoints are so slow that they would flatten the ones that matter. So the axis reaches
# this multiple of the best time, or further to show the simulator's choice.
SHOWN_UP_TO, CHOICE_SHOWN_UP_TO = 1.5, 3
BINS = 69
EXIT_LOOKS = [
    ("clean", style.GREEN),
    ("1 exit", style.SKY),
    ("2 exits", style.ORANGE),
    ("3 or more", style.RED),
]


@style.named
def plot_checkpoints(
    run: Run, *, laps: int = LAPS, penalty: float | None = None, ax: Axes | None = None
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
        (table["kept"], "s", 8, style.INK, "still exists"),
        (table["simulator_choice"], "D", 10, style.RED, "simulator's choice"),
        (table["advised"], "o", 15, style.GREEN, "advised"),
    ):
        if rows.any():
            name += "" if marker == "s" else f" ({x[rows].iloc[0]})"
            ax.plot(x[rows], y[rows], marker, ms=size, mfc="none", mec=colour, mew=1.6, label=name)
    limit = np.where(table["simulator_choice"], CHOICE_SHOWN_UP_TO, SHOWN_UP_TO) * y.min()
    shown = table[(y <= limit) | table["advised"]]
    low, high = table["low"].min(), shown["high"].max()
    ax.set_ylim(low - 0.12 * (high - low), high + 0.05 * (high - low))
    title = f"Race time by checkpoint: {race_format(run, laps, penalty)}"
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


@style.named
def plot_forecast(
    run: Run, *, laps: int = LAPS, penalty: float | None = None, ax: Axes | None = None
) -> Axes:
    """Simulated race times, by how many exits they had."""
    races = race_forecast(run, laps=laps, penalty=penalty)
    ax = style.new_axes(ax, size=LOW)
    first, low, median, high, last = races["time"].quantile([0.002, 0.1, 0.5, 0.9, 0.98])
    edges, below = np.linspace(first, max(last, first + 0.1), BINS + 1), np.zeros(BINS)
    for exits, times in races["time"].groupby(races["exits"].clip(upper=len(EXIT_LOOKS) - 1)):
        top = below + 100 * np.histogram(times, edges)[0] / len(races)
        name, colour = EXIT_LOOKS[exits]
        name += f" ({len(times) / len(races):.0%})"
        ax.stairs(top, edges, baseline=below, fill=True, color=colour, label=name)
        below = top
    ax.axvspan(low, high, color=style.PALE, alpha=0.6, zorder=0, label="8 races of 10")
    ax.axvline(median, color=style.INK, lw=1.2, label=f"median {median:.1f} s")
    title = f"Simulated races: {race_format(run, laps, penalty)}"
    style.label(ax, title, "race time (s)", "races (%)")
    style.legend(ax)
    return ax
