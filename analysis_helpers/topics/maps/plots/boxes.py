"""The boxes of an object-avoidance run, on a map."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patheffects import withStroke

from analysis_helpers.display import style
from analysis_helpers.run.obstacles import boxes_of, unplaced
from analysis_helpers.run.run import Run
from analysis_helpers.track.boxes import outlines
from analysis_helpers.track.geometry import Track

CARDBOARD = "#DDBB88"
HALO = withStroke(linewidth=3, foreground=CARDBOARD)  # Keeps a number legible among crash marks.


def draw_boxes(
    ax: Axes, run: Run, track: Track | None, episodes: pd.DataFrame | None = None
) -> None:
    """Number those that these episodes, or any, met on this road. Say what cannot be drawn."""
    if missing := unplaced(run):
        ax.set_xlabel(f"{ax.get_xlabel()}  ·  not shown: {missing}", size=9)
    if track is None:
        return
    episodes = run.episodes if episodes is None else episodes
    boxes = boxes_of(run, episodes[run.placement.on_road(track)[episodes.index]])
    if boxes.empty:
        return
    draw_outlines(ax, boxes)
    for x, y, name in zip(boxes["x"], boxes["y"], boxes["name"], strict=True):
        ax.text(
            x, y, name.removeprefix("box "), size=7.5, weight="bold", ha="center",
            va="center_baseline", zorder=6, path_effects=[HALO],
        )  # fmt: skip
    style.legend(ax)


def draw_outlines(ax: Axes, boxes: pd.DataFrame) -> None:
    """The boxes alone, for a map that is too small for their numbers."""
    shapes = PolyCollection(
        list(outlines(boxes)), facecolor=CARDBOARD, edgecolor=style.INK, linewidth=0.8,
        zorder=4.5, label="box",
    )  # fmt: skip
    ax.add_collection(shapes, autolim=False)
