"""Charts of the laps of evaluations and races."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import counted
from analysis_helpers.display import base_map, style
from analysis_helpers.run import laps, measures
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run, as_runs
from analysis_helpers.topics.episode.plots import mark_lap, waypoint_ticks
from analysis_helpers.topics.episode.steps import lap_steps
from analysis_helpers.topics.evaluation.compare import SPACING, compare_laps, lap_names
from analysis_helpers.topics.evaluation.tables import lap_table
from analysis_helpers.topics.maps.plots import drawing as maps
from analysis_helpers.topics.maps.plots.boxes import draw_boxes
from analysis_helpers.topics.maps.tables import bounds
from analysis_helpers.track.corners import Sectors

MAX_MAPS, MAX_BARS = 18, 40  # More would not fit on two screens.
LEVEL = 0.005  # Seconds. A smaller gap would be written as 0.00.


@style.named
def plot_lap_times(runs: Run | Sequence[Run], *, ax: Axes | None = None) -> Axes:
    """A bar for each of the last 40 laps, job by job, which tells clean laps from the others."""
    every = lap_table(runs).dropna(subset="time")
    if every.empty:
        raise NoDataError("No lap has a time, since the logs begin after its start.")
    table = every.tail(MAX_BARS)
    if every["model"].nunique() > 1:
        table = table.assign(job=table["model"] + "/" + table["job"])
    new_job = (table["job"] != table["job"].shift()).to_numpy()
    y = np.arange(len(table)) + 0.5 * new_job.cumsum()
    size = (style.WIDTH, 1.45 + 0.25 * (y[-1] + 1))
    ax = style.new_axes(ax, size=size, margins=(3.1, 0.25, 0.62, 0.55))
    kinds = {"clean lap": style.BLUE, "with resets": style.ORANGE, "not finished": style.GREY}
    resets = table["resets"].fillna(0).to_numpy(int)
    kind = np.where(
        table["complete"], np.where(resets > 0, "with resets", "clean lap"), "not finished"
    )
    bars = ax.barh(y, table["time"], color=[kinds[name] for name in kind], height=0.75)
    notes = [_bar_note(lap) for lap in table.assign(resets=resets).itertuples()]
    ax.bar_label(bars, notes, padding=3, size=8.5)
    jobs = [
        style.plain(job, 34) + "  " if new else ""
        for job, new in zip(table["job"], new_job, strict=True)
    ]
    ax.set_yticks(y, [f"{job}lap {lap}" for job, lap in zip(jobs, table["lap"], strict=True)])
    ax.set(ylim=(y[-1] + 0.7, y[0] - 0.7), xlim=(0, 1.35 * table["time"].max()))
    title = "Lap times"
    if len(table) < len(every):
        title += f": the last {len(table)} of {len(every)}"
    style.label(ax, title, "Time, penalties included (s)", grid=False)
    style.legend(ax, [Patch(color=c, label=name) for name, c in kinds.items() if name in kind])
    return ax


def _bar_note(lap: Any) -> str:
    """Such as "13.421, 1 reset", for a row of `lap_table`."""
    parts = [f"{lap.time:.3f}"]
    if lap.resets:
        parts.append(counted(lap.resets, "reset"))
    if not lap.complete:
        parts.append(f"ended at {max(lap.progress, 0):.0f}%")
    return ", ".join(parts)


def lap_pages(runs: Sequence[Run]) -> list[range]:
    """The laps on each page of `plot_laps`, counted from 0 over all the jobs. The latest first."""
    count = sum(len(run.episodes) for run in runs)
    return [range(max(stop - MAX_MAPS, 0), stop) for stop in range(count, 0, -MAX_MAPS)]


@style.named
def plot_laps(
    runs: Run | Sequence[Run],
    value: str = "speed",
    *,
    page: int = 1,
    discount: float | None = None,
) -> Figure:
    """A small map for each lap, all on one colour scale. Page 1 has the last 18, and so on back."""
    runs = as_runs(runs)
    every = [laps.Lap(run, int(episode)) for run in runs for episode in run.episodes["episode"]]
    if not every:
        raise NoDataError("These jobs have no trace, so their laps cannot be drawn.")
    pages = lap_pages(runs)
    if page not in range(1, len(pages) + 1):
        raise PitwallError(f"No page {page!r}: {len(every)} laps fill pages 1 to {len(pages)}.")
    span = pages[page - 1]
    shown, measure = every[span.start : span.stop], measures.measure_of(value)
    chosen = [lap.rows for lap in shown]
    traces = [
        measures.step_values(lap.run, value, one, discount)
        for lap, one in zip(shown, chosen, strict=True)
    ]
    values = np.concatenate(
        [maps.once_moving(lap.run, *trace) for lap, trace in zip(shown, traces, strict=True)]
    )
    colours = maps.scale(values, measure.signed)

    columns = 3 if len(shown) > 2 and len(shown) != 4 else 2
    rows = math.ceil(len(shown) / columns)
    across, up = np.ptp(bounds(shown[0].run), axis=0) + 0.8
    height = rows * (style.WIDTH / columns * float(np.clip(up / across, 0.35, 0.9)) + 0.5) + 0.85
    figure, axes = style.new_figure(
        rows, columns, size=(style.WIDTH, height), margins=(0.1, 0.1, 0.5, 0.05)
    )
    figure.subplots_adjust(top=1 - 1.35 / height)
    handles = {}
    for ax, lap, one, (steps, shades) in zip(axes, shown, chosen, traces, strict=False):
        base_map.track_axes(lap.track, "", points=bounds(lap.run), ax=ax)
        draw_boxes(ax, lap.run, lap.track, one)
        ax.legend_ = None  # The figure has one for all the maps.
        maps.draw_paths(ax, one, steps, shades, colours)
        one_model = all(run.model == lap.run.model for run in runs)
        job = style.plain(laps.job_name(lap.run) if one_model else lap.run.label, 36)
        if lap.track is None:
            job += ", no track"
        elif lap.track.rebuilt:
            job += ", rebuilt track"
        ax.set_title(f"{job}\n{lap.name}: {lap.result}", loc="left", y=1, pad=0, size=9)
        for handle in ax.get_legend_handles_labels()[0]:
            handle.set_label(str(handle.get_label()).partition(" (")[0])
            handles[handle.get_label()] = handle
    for ax in axes:
        ax.set_axis_off()
    title = "Each lap"
    if len(pages) > 1:
        title = f"Laps {span.start + 1}-{span.stop} of {len(every)} (page {page} of {len(pages)})"
    figure.text(0.01, 1 - 0.37 / height, title, size=11, weight="bold", color=style.INK)
    figure.legend(
        handles=handles.values(), loc="upper left", bbox_to_anchor=(0, 1 - 0.4 / height),
        ncols=len(handles), frameon=False, fontsize=8.5,
    )  # fmt: skip
    place = figure.add_axes((0.64, 1 - 0.5 / height, 0.33, 0.12 / height))
    figure.colorbar(colours, place, orientation="horizontal")
    place.set_title(f"{measure.name} ({measure.unit})", size=9, pad=3)
    place.tick_params(labelsize=8.5, length=2)
    return figure


@style.named
def plot_lap_comparison(
    first: laps.LapLike, second: laps.LapLike, *, sectors: Sectors | None = None
) -> Figure:
    """Speed, steering and the running time gap of two laps, by distance.

    Each is a run, which stands for its best lap, or (run, episode).
    """
    pair = [laps.as_lap(first), laps.as_lap(second)]
    table = compare_laps(*pair)
    names = [
        f"{letter}: {style.plain(name, 40)}, {lap.result}"
        for letter, name, lap in zip("AB", lap_names(pair), pair, strict=True)
    ]
    figure, axes = style.new_figure(3, 1, size=(style.WIDTH, 6.6), margins=(0.75, 0.25, 0.62, 0.3))
    figure.subplots_adjust(bottom=0.08)
    along, gap = table["along"].to_numpy(), table["gap"].to_numpy()
    # Where one lap never drove, the lines break.
    along = np.where(np.diff(along, prepend=along[0]) > 2 * SPACING, np.nan, along)
    panels = {"speed": ("Speed", "Measured (m/s)"), "steering": ("Steering", "Degrees to the left")}
    for ax, (column, (title, unit)) in zip(axes, panels.items(), strict=False):
        for side, name, colour in zip("ab", names, style.PALETTE, strict=False):
            ax.plot(along, table[f"{column}_{side}"], color=colour, linewidth=1.2, label=name)
        style.label(ax, title, y=unit, grid=False)
    ax = axes[2]
    ax.plot(along, gap, color=style.INK, linewidth=1.2)
    ax.fill_between(along, gap.clip(min=0), color=style.BLUE, alpha=0.35, lw=0, label="A is ahead")
    ax.fill_between(
        along, gap.clip(max=0), color=style.ORANGE, alpha=0.45, lw=0, label="B is ahead"
    )
    verdict = f"B {'loses' if gap[-1] >= 0 else 'gains'} {abs(gap[-1]):.2f} s"
    if abs(gap[-1]) < LEVEL:
        verdict = "they end level"
    title = f"Running gap: {verdict} over {len(table) * SPACING:.1f} m"
    style.label(ax, title, "Waypoint (spaced by distance)", "Gap (s)", grid=False)
    mark_lap(axes, pair[0]._replace(run=with_options(pair[0].run, sectors)), lap_steps(pair[0]))
    for ax in axes:
        waypoint_ticks(ax, table["along"].to_numpy(), table["waypoint"].to_numpy(), 12)
        style.legend(ax)
    return figure
