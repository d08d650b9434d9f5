"""Each way for an episode to end keeps its colour and marker in every chart."""

import numpy as np
from matplotlib.axes import Axes

from analysis_helpers.display import style

OUTCOMES = {
    "lap_complete": (style.BLUE, "o", "lap"),
    "off_track": (style.RED, "X", "off track"),
    "crashed": (style.INK, "P", "crashed"),
    "reversed": (style.PURPLE, "v", "reversed"),
    "immobilized": (style.ORANGE, "s", "stuck"),
    "time_up": (style.GREEN, "D", "time up"),
    "unfinished": (style.GREY, "d", "log ends"),
}


def look_of(outcome: str) -> tuple[str, str, str]:
    """Colour, marker and name."""
    return OUTCOMES.get(outcome, (style.SKY, "*", style.plain(outcome, 20)))


def mark_outcomes(ax: Axes, points: np.ndarray, outcomes: np.ndarray, size: float = 8) -> None:
    """Markers at `points` (N by 2), with a legend entry for each outcome."""
    for outcome in sorted(set(outcomes), key=lambda name: ([*OUTCOMES, name].index(name), name)):
        colour, marker, name = look_of(outcome)
        here = points[outcomes == outcome]
        count = f" ({len(here):,})" if len(points) > 1 else ""  # "lap (1)" reads as lap 1.
        ax.plot(
            *here.T, marker, color=colour, markersize=size, markeredgecolor="white",
            markeredgewidth=size / 14, zorder=5, label=name + count,
        )  # fmt: skip
