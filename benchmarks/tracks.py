"""Accuracy and time of track rebuilds: python benchmarks/tracks.py SAMPLES [--sheet FILE]

SAMPLES holds `deepracer/` (a source per entry) and `tracks/` (.npy files). Every run that has a
track file is rebuilt without it, and compared with it. Times are CPU seconds.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import analysis_helpers as ah
import analysis_helpers.track.rebuild.from_steps
from analysis_helpers.run.motion import dynamics, position
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import step_sections
from analysis_helpers.run.settings import Settings
from analysis_helpers.track.corners import find_sections
from analysis_helpers.track.geometry import read_track


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def placed(run: Run, tracks: Path | str) -> tuple[Run, float]:
    """A fresh copy of the run, put on its track with only these files, and the time it took."""
    os.environ["PITWALL_TRACKS"] = str(tracks)
    fresh = replace(run, track_files={})
    return fresh, seconds(lambda: fresh.track)


def compare(source: str, run: Run, tracks: Path, nothing: str) -> dict | None:
    true = placed(run, tracks)[0].track
    if true is None or true.rebuilt:
        return None
    again, took = placed(run, nothing)
    row = {"source": source, "kind": run.kind, "steps": len(run.steps), "seconds": took}
    if again.track is None:
        return row
    error = np.abs(true.project(*again.track.center.T).offset) * 100
    return row | {
        "drawn %": np.isfinite(error).mean() * 100,
        "median cm": np.nanmedian(error),
        "95% cm": np.nanquantile(error, 0.95),
        "width cm": (again.track.width - true.width) * 100,
    }


def repeated(run: Run, times: int) -> Run:
    """The run end to end, with episode numbers running on."""
    count, size = run.episodes["episode"].max() + 1, len(run.steps)
    steps, episodes = (pd.concat([t] * times, ignore_index=True) for t in (run.steps, run.episodes))
    for table in steps, episodes:
        table["episode"] += np.repeat(np.arange(times) * count, len(table) // times)
    episodes["first_row"] += np.repeat(np.arange(times) * size, len(run.episodes))
    return replace(run, steps=steps, episodes=episodes)


def speeds(run: Run, tracks: Path, nothing: str) -> dict[str, float]:
    named = replace(run, settings=Settings(world_name=placed(run, tracks)[0].track.name))
    known, confirm = placed(named, tracks)
    return {
        "confirm a named track": confirm,
        "identify without a name": placed(replace(run, settings=Settings()), tracks)[1],
        "rebuild": placed(run, nothing)[1],
        "motion of one episode": seconds(lambda: ah.motion(known, 5)),
        "distance and offset": seconds(lambda: position(known)),
        "slip and accelerations": seconds(lambda: dynamics(known)),
        "section of each step": seconds(lambda: step_sections(known)),
    }


def draw_sheet(tracks: Path, target: Path) -> None:
    paths = sorted(tracks.glob("*.npy"))
    rows = len(paths) // 9 + 1
    figure = Figure(figsize=(27, 2.6 * rows), layout="constrained")
    figure.suptitle("Corners: left turns blue, right turns orange, a dot on the start line")
    for place, track in enumerate(map(read_track, paths), 1):
        ax = figure.add_subplot(rows, 9, place, aspect="equal", title=track.name)
        ax.set_axis_off()
        ax.plot(*track.center.T, color="0.7")
        for turn in find_sections(track).query("kind == 'corner'").itertuples():
            arc = track.point_at(turn.start + np.linspace(0.15, turn.length - 0.15))
            ax.plot(*arc.T, color="C0" if turn.angle > 0 else "C1", linewidth=3)
            beside = track.point_at(turn.apex, -np.sign(turn.angle) * track.length / 70)
            ax.text(*beside, turn.section, ha="center", va="center")
        ax.plot(*track.center[0], "k.")
    figure.savefig(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--sheet", type=Path, help="draw the corners of every track instead")
    options = parser.parse_args()
    tracks, sources = options.samples / "tracks", options.samples / "deepracer"
    if options.sheet:
        draw_sheet(tracks, options.sheet)
        return
    with tempfile.TemporaryDirectory() as nothing:
        rows = [
            compare(source.name, run, tracks, nothing)
            for source in sorted(sources.iterdir())
            for run in ah.load_runs(source)
        ]
        table = pd.DataFrame([row for row in rows if row])
        print(table.sort_values(["kind", "steps"]).round(2).to_string(index=False), end="\n\n")
        small = ah.load_run(sources / "2022-drfc-3-workers")
        runs = small, repeated(small, 25)
        times = {f"{len(run.steps):,} steps": speeds(run, tracks, nothing) for run in runs}
        print(pd.DataFrame(times).round(3).to_string())


if __name__ == "__main__":
    main()
