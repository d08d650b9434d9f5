"""The track as a base for maps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from analysis_helpers.display import style
from analysis_helpers.track.geometry import Track

MARGINS = (0.65, 1.0, 0.62, 0.5)  # With room for a colour bar.
VERGE = 0.5  # Metres shown beyond the borders, at least.
RUN_OFF = 0.3  # Metres beyond a border at which most exits end.
PLATE = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1.2}


def track_axes(
    track: Track | None,
    title: str,
    *,
    points: np.ndarray | None = None,
    run_off: float = 0,
    ax: Axes | None = None,
) -> Axes:
    """A titled map of the track, at equal scale, which says if the track is rebuilt or unknown.

    If the track is missing or has gaps, the view also takes in `points` (N by 2). The surface lies
    at zorder 0 and the borders at 3, so images and lines land between them.
    """
    parts = [] if track is None else [track.inner, track.outer]
    if points is not None and (track is None or track.partial):
        parts.append(points)
    shown = np.vstack([np.empty((0, 2)), *parts])
    if not np.isfinite(shown).any():
        shown = np.zeros((1, 2))
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
    verge = max(VERGE, 0.045 * (high - low).max()) + run_off
    low, high = low - verge, high + verge
    left, right, top, bottom = MARGINS
    height = (style.WIDTH - left - right) * (high - low)[1] / (high - low)[0]
    size = (style.WIDTH, float(np.clip(height, 2.2, 5.2)) + top + bottom)
    ax = style.new_axes(ax, size=size, margins=MARGINS)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", anchor="W")
    # Ticks are most of the cost of a redraw.
    ax.locator_params(nbins=7, min_n_ticks=3, steps=[1, 2, 5, 10])
    if track is None:
        where = "track unknown: paths alone"
    else:
        where = "track rebuilt from the logs" if track.rebuilt else track.name
        draw_track(ax, track)
    style.label(ax, title, f"x (m)  ·  {where}", "y (m)", grid=False)
    return ax


def draw_track(ax: Axes, track: Track) -> None:
    """Surface, borders, start line and an arrow for the driving direction. Gaps stay undrawn."""
    inner, outer, center = track.inner, track.outer, track.center
    slabs = np.stack([inner[:-1], inner[1:], outer[1:], outer[:-1]], axis=1)
    slabs = slabs[np.isfinite(slabs).all(axis=(1, 2))]
    surface = PolyCollection(list(slabs), color="#F0F0F0", linewidth=0.5, zorder=0)
    ax.add_collection(surface, autolim=False)
    for border in (inner, outer):
        ax.plot(*border.T, color="white", linewidth=2.1, alpha=0.8, zorder=3)  # For dark maps.
        ax.plot(*border.T, color="#444444", linewidth=0.9, zorder=3)
    ax.plot(*center.T, color="#BBBBBB", linewidth=0.6, dashes=(6, 6), zorder=0.5)
    ax.plot(*np.array([inner[0], outer[0]]).T, color=style.INK, linewidth=2, zorder=3)

    away = np.flatnonzero(np.hypot(*(center - center[0]).T) > 0.1)
    if len(away) and np.isfinite(outer[0]).all():
        ahead, side = center[away[0]] - center[0], outer[0] - center[0]
        tail = outer[0] + 0.17 * side / max(np.hypot(*side), 1e-9)
        length = 0.06 * np.nanmax(np.nanmax(center, axis=0) - np.nanmin(center, axis=0))
        head = tail + length * ahead / np.hypot(*ahead)
        arrow = {"arrowstyle": "-|>", "color": style.INK, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tuple(head), tuple(tail), arrowprops=arrow, annotation_clip=False)


def label_corners(
    ax: Axes, track: Track, sections: pd.DataFrame, *, run_off: float = 0, straights: bool = False
) -> None:
    """Name each corner or sector `run_off` metres clear of the road, where there is most room."""
    em = metres_per_point(ax) * 8.5
    road = track.point_at(np.linspace(0, track.length, 400))
    placed = np.empty((0, 2))
    for section in sections[straights | (sections["kind"] != "straight")].itertuples():
        straight = section.kind == "straight"
        name = style.plain(section.section, 14)
        reach = track.width / 2 + run_off + em * (0.6 + 0.3 * len(name))
        outside = -reach if section.direction == "left" else reach
        middle = section.start + section.length / 2 if straight else section.apex
        along = middle + em * np.array([0, 1.5, -1.5])
        spots = np.vstack([track.point_at(along, outside), track.point_at(along, -outside)])
        to_name = _nearest(spots, placed)
        room = np.minimum(_nearest(spots, road) / reach, to_name / (2.4 * em))
        (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
        inside = ((spots > [left + em, bottom + em / 2]) & (spots < [right - em, top])).all(axis=1)
        if np.isfinite(spots).any():
            # Clear of other names counts most, then inside the map, then the room around it.
            score = 2 * (to_name > 1.5 * em) + inside + np.minimum(room, 0.9)
            x, y = spot = spots[np.nan_to_num(score, nan=-1).argmax()]
            look: dict[str, Any] = {"color": style.GREY} if straight else {"weight": "bold"}
            ax.text(x, y, name, size=8.5, ha="center", va="center", zorder=6, bbox=PLATE, **look)
            placed = np.vstack([placed, spot])


def metres_per_point(ax: Axes) -> float:
    """The scale of a map, for keeping labels apart."""
    box = ax.get_position().transformed(ax.figure.transSubfigure)
    return float(np.ptp(ax.get_xlim()) / (box.width * 72 / ax.figure.dpi))


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    gaps = np.linalg.norm(points[:, None] - others, axis=-1)
    return np.fmin.reduce(gaps, axis=1, initial=np.inf)
