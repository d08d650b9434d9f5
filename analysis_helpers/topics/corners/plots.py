"""Bars for each corner and straight."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import style
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import which_track
from analysis_helpers.topics.corners.best_lap import best_lap, is_one_lap
from analysis_helpers.topics.corners.exits import exit_table
from analysis_helpers.topics.corners.time_loss import MIN_PASSES, time_loss_table
from analysis_helpers.topics.finding import recent, when
from analysis_helpers.topics.maps.plots import drawing as maps
from analysis_helpers.track.corners import Sectors

SECTIONS: dict[str, Any] = {"size": (style.WIDTH, 3.4), "margins": (0.75, 0.25, 0.62, 0.72)}
SECTION_AXIS = "corner (T) or straight (S), in driving order"
# With more sections than these, labels would overlap: waypoints go, then counts and names turn.
ROOM_FOR_WAYPOINTS, ROOM_FOR_COUNTS, ROOM_FOR_NAMES = 14, 20, 28


def section_axis(ax: Axes, table: pd.DataFrame) -> np.ndarray:
    """Name a slot per section, with its waypoints if there is room. Returns the slots."""
    names, slots = table["section"].tolist(), np.arange(len(table))
    if len(table) <= ROOM_FOR_WAYPOINTS:
        names = [f"{s.section}\n{s.first_waypoint}-{s.last_waypoint}" for s in table.itertuples()]
    rotation = 90 if len(table) > ROOM_FOR_NAMES else 0
    ax.set_xticks(slots, [style.plain(name) for name in names], rotation=rotation)
    ax.set_xlim(-0.6, len(table) - 0.4)
    ax.grid(axis="x", visible=False)
    return slots


def section_words(table: pd.DataFrame) -> str:
    """What the axis of `section_axis` shows."""
    words = "sector, in driving order" if (table["kind"] == "sector").any() else SECTION_AXIS
    return f"{words}, and then the boxes" if (table["kind"] == "box").any() else words


def whiskers(ax: Axes, slots: np.ndarray, table: pd.DataFrame) -> None:
    ax.vlines(slots, table["low"], table["high"], color=style.INK, lw=1.2, label="95% interval")


@style.named
def plot_time_loss(run: Run, *, sectors: Sectors | None = None, ax: Axes | None = None) -> Axes:
    """Seconds lost in each section against the car's own good passes, by cause."""
    table = time_loss_table(run, sectors=sectors)
    if table["low"].isna().all():
        raise NoDataError(f"No section has the {MIN_PASSES} clean passes that this chart needs.")
    ax = style.new_axes(ax, **SECTIONS)
    title = f"Time lost against good passes, {when(run, recent(run))}{which_track(run)}"
    style.label(ax, title, section_words(table), "seconds a lap")
    slots = section_axis(ax, table)
    speed, path = table["from_speed"].fillna(0), table["from_path"].fillna(0)
    ax.bar(slots, speed, 0.7, color=style.SKY, label="lower speed")
    ax.bar(slots, path, 0.7, speed, color=style.ORANGE, label="longer path")
    whiskers(ax, slots, table)
    _mark_unknown(ax, slots[table["low"].isna()], "too few passes")
    ax.set_ylim(bottom=0)
    style.legend(ax)
    return ax


def _mark_unknown(ax: Axes, slots: np.ndarray, name: str) -> None:
    if len(slots):
        ax.plot(slots, np.zeros(len(slots)), "x", color=style.GREY, clip_on=False, label=name)


@style.named
def plot_exit_rates(run: Run, *, sectors: Sectors | None = None, ax: Axes | None = None) -> Axes:
    """The share of passes through each section that end in an exit."""
    table = exit_table(run, sectors=sectors)
    if not table["exits"].any():
        raise NoDataError("There is no recent exit to chart.")
    ax = style.new_axes(ax, **SECTIONS)
    title = f"Exits per pass, {when(run, recent(run))}{which_track(run)}"
    style.label(ax, title, section_words(table), "passes that end in an exit (%)")
    slots, driven = section_axis(ax, table), table["rate"].notna()
    rates = table["rate"].fillna(0)
    crashes = rates * table["crashes"] / np.maximum(table["exits"], 1)
    name = "off the track" if crashes.any() else "exits, of so many passes"
    ax.bar(slots, rates - crashes, 0.7, color=style.ORANGE, label=name)
    if crashes.any():
        ax.bar(slots, crashes, 0.7, rates - crashes, color=style.SKY, label="crashed")
    whiskers(ax, slots[driven], table[driven])
    _mark_unknown(ax, slots[~driven], "not reached")
    rotation, headroom = (90, 1.3) if len(table) > ROOM_FOR_COUNTS else (0, 1.12)
    for slot, row in zip(slots, table.itertuples(), strict=True):
        if row.exits and row.passes:
            count = f" {row.exits}/{row.passes} "
            ax.text(slot, row.high, count, ha="center", va="bottom", size=8, rotation=rotation)
    ax.set_ylim(0, headroom * table["high"][driven].max())
    ax.set_yticks([tick for tick in ax.get_yticks() if tick <= min(ax.get_ylim()[1], 100)])
    style.legend(ax)
    return ax


@style.named
def plot_best_lap(run: Run, *, sectors: Sectors | None = None, ax: Axes | None = None) -> Axes:
    """The best possible lap on the track, coloured by measured speed."""
    lap = best_lap(run)
    title = f"Its good passes, joined into one lap: {lap['time'].sum():.2f} s"
    whole = is_one_lap(run, lap)
    if whole:
        title = "Its fastest recent lap, which no joined passes beat"
    ax = maps.run_map(with_options(run, sectors), title, ax, run.track)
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
