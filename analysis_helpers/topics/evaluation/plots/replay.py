"""Laps replayed in real time, racing one another as ghosts."""

from collections.abc import Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.display import style
from analysis_helpers.display.video import write_video
from analysis_helpers.run.laps import Lap, LapLike, as_lap
from analysis_helpers.topics.episode.plots import add_car, move_car
from analysis_helpers.topics.episode.steps import lap_steps
from analysis_helpers.topics.evaluation.compare import check_same_track, from_same_start, lap_names
from analysis_helpers.topics.maps.plots import drawing as maps

FPS = 20  # A whole number of the hundredths of a second in which GIF counts.
TRAIL = 1.5  # Seconds of path behind each car.


def save_replay(laps: LapLike | Sequence[LapLike], path: str | PathLike[str]) -> Path:
    """Write a .gif or .mp4 that lasts as long as the longest of the laps.

    A lap is a run, which stands for its best lap, or (run, episode). A list of them race together,
    all from where the first began.
    """
    racers = [as_lap(lap) for lap in _as_list(laps)]
    if not 1 <= len(racers) <= len(style.PALETTE):
        raise PitwallError(f"A replay takes 1 to {len(style.PALETTE)} laps, not {len(racers)}.")
    check_same_track(racers, same_way=False)
    return write_video(_frames(racers), path, FPS)


def _as_list(laps: Any) -> Sequence[LapLike]:
    """One lap or many. A pair is one lap if it ends in an episode's number, or None."""
    if not isinstance(laps, Sequence):
        return [laps]
    is_one_lap = len(laps) == 2 and (laps[1] is None or np.isscalar(laps[1]))
    return [(laps[0], laps[1])] if is_one_lap else laps


def _frames(racers: list[Lap]) -> Iterator[np.ndarray]:
    traces = [lap_steps(lap) for lap in racers]
    duration = max(steps["elapsed"].iloc[-1] for steps in traces)
    notes = [""] * len(racers)
    for number, lap in enumerate(racers[1:], 1):
        moved = from_same_start(lap, traces[number], traces[0].iloc[0])
        if moved is None:
            notes[number] = ", from another start"
        elif moved is not traces[number]:
            traces[number], notes[number] = moved, ", shown from this start"
    first = racers[0]
    own = first.rows
    with style.offscreen():
        ax = maps.run_map(first.run, "Replay", None, first.track, episodes=own)
    colours = style.PALETTE[: len(racers)]
    names = [
        Patch(color=colour, label=f"{style.plain(name, 40)}: {lap.result}{note}")
        for colour, name, lap, note in zip(colours, lap_names(racers), racers, notes, strict=True)
    ]
    handles = [*names, *ax.get_legend_handles_labels()[0]]
    figure: Any = ax.figure
    _make_room(figure, 0.19 * ((len(handles) - 1) // 2))
    ax.legend(
        handles=handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
        frameon=False,
        fontsize=8.5,
        borderaxespad=0,
    )
    ax.set_title("", loc="left")  # A legend of several rows would run into it.
    heading = partial(figure.text, y=1 - 0.33 / figure.get_figheight(), size=11, weight="bold")
    heading(x=ax.get_position().x0, s="Replay:")
    style.name_chart(figure, racers)
    figure.canvas.draw()
    background = figure.canvas.copy_from_bbox(figure.bbox)
    # Text is the slowest part of a frame, so only the number is drawn each time.
    clock = heading(x=ax.get_position().x0 + 0.7 / style.WIDTH, s="")
    trails = [ax.plot([], [], color=colour, linewidth=2, alpha=0.6)[0] for colour in colours]
    cars = [add_car(ax, colour) for colour in colours]

    count = max(round(duration * FPS), 1)
    poses = [_poses(steps, np.linspace(0, duration, count + 1)[1:]) for steps in traces]
    for frame in range(count):
        figure.canvas.restore_region(background)
        clock.set_text(f"{duration * (frame + 1) / count:.2f} s")
        for trail, car, pose in zip(trails, cars, poses, strict=True):
            trail.set_data(*pose[max(frame - int(TRAIL * FPS), 0) : frame + 1, :2].T)
            move_car(car, *pose[frame])
        for artist in (*trails, *cars[::-1], clock):
            figure.draw_artist(artist)
        yield np.asarray(figure.canvas.buffer_rgba())


def _make_room(figure: Any, inches: float) -> None:
    """Grow the figure at the top, for more rows of legend."""
    old, margins = figure.get_figheight(), figure.subplotpars
    figure.set_figheight(old + inches)
    share = old / (old + inches)
    figure.subplots_adjust(top=margins.top * share, bottom=margins.bottom * share)


def _poses(steps: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """x, y and heading at each time. A car that has finished stays where it is."""
    heading = np.unwrap(steps["heading"].to_numpy(float), period=360)
    columns = (steps["x"], steps["y"], heading)
    return np.column_stack([np.interp(times, steps["elapsed"], column) for column in columns])
