"""Laps: as tables, step by step, and one against another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted
from analysis_helpers.run.motion import motion
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.selection import one_episode, steps_of
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.track.geometry import SAME_ROAD, Track

SPACING = 0.05  # Metres between the points at which laps are compared.
SAME_START = 0.5  # Metres.


class Lap(NamedTuple):
    """One episode of one run, finished or not. Make it with `as_lap`."""

    run: Run
    episode: int

    @property
    def row(self) -> pd.Series:
        return one_episode(self.run, self.episode)

    @property
    def track(self) -> Track | None:
        number = self.run.placement.track_of[self.row.name]
        return self.run.placement.tracks[number] if number >= 0 else None

    @property
    def name(self) -> str:
        """Laps count from 1, as the simulator's trials do."""
        training = self.run.kind == "training"
        return f"episode {self.episode}" if training else f"lap {self.episode + 1}"

    @property
    def result(self) -> str:
        """Such as "13.42 s, 1 reset" or "off track at 37%"."""
        row = self.row
        if not row["complete"]:
            ending = str(row["outcome"]).replace("_", " ").replace("unfinished", "log ends")
            return f"{ending} at {max(row['progress'], 0):.0f}%"
        resets = f", {counted(row['resets'], 'reset')}" if row["resets"] else ""
        return (f"{row['time']:.2f} s" if pd.notna(row["time"]) else "start not logged") + resets


LapLike = Run | tuple[Run, int | None]


def as_lap(lap: LapLike) -> Lap:
    """A run stands for its best lap, and (run, episode) for that episode."""
    run, episode = (lap, None) if isinstance(lap, Run) else lap
    return Lap(run, int(one_episode(run, episode)["episode"]))


def job_name(run: Run) -> str:
    """A run's name without its model's."""
    return run.name.removeprefix(f"{run.model}/")


def lap_names(laps: Sequence[Lap]) -> list[str]:
    """Names that tell these laps apart, with the model or job only where they differ."""
    if len({lap.run.model for lap in laps}) > 1:
        return [f"{lap.run.model} {lap.name}" for lap in laps]
    if len({lap.run.name for lap in laps}) > 1:
        return [f"{job_name(lap.run)} {lap.name}" for lap in laps]
    return [lap.name for lap in laps]


def lap_steps(lap: Lap) -> pd.DataFrame:
    """The lap's steps with their `motion`, but for a `prepare` row, whose position can be stale.

    `elapsed` is seconds on the official clock, and `along` is metres from the lap's own start.
    """
    row = lap.row
    steps = steps_of(lap.run, lap.run.episodes.loc[[row.name]])
    steps = pd.concat([steps, motion(lap.run, lap.episode)], axis=1)
    time = steps["time"].to_numpy(float)
    total = row["time"] if pd.notna(row["time"]) else time[-1] - time[0] + STEP_SECONDS
    elapsed = time - time[-1] + total
    if elapsed[0] < 0:  # In 2020 the trace's clock is real time, and slower than the official one.
        elapsed = (time - time[0] + STEP_SECONDS) * total / (time[-1] - time[0] + STEP_SECONDS)
    steps["elapsed"] = np.maximum.accumulate(elapsed)
    if len(steps) > 1 and steps["status"].iloc[0] == "prepare":
        steps = steps.iloc[1:]
    along = np.maximum.accumulate(steps["progress"].to_numpy(float)) / 100 * row["track_length"]
    return steps.assign(along=along)


def start_distance(lap: Lap, steps: pd.DataFrame) -> float:
    """Metres from the start line to where the lap began. NaN if its track is unknown."""
    length = lap.row["track_length"]
    behind = (steps["distance"] - steps["progress"] / 100 * length).dropna().to_numpy(float)
    if not len(behind):
        return np.nan
    turn = np.angle(np.exp(2j * np.pi * behind / length).mean())  # A mean that can wrap.
    return float(turn / (2 * np.pi) * length % length)


def check_same_track(laps: Sequence[Lap], *, same_way: bool) -> None:
    """Raise NoDataError unless all these laps went round one road."""
    first = laps[0]
    for lap in laps[1:]:
        a, b = first.track, lap.track
        same = abs(lap.row["track_length"] - first.row["track_length"]) < SAME_ROAD
        direction = a.direction_on(b) if a and b else int(same)
        if not direction:
            raise NoDataError("These laps were driven on different tracks.")
        if same_way and direction < 0:
            raise NoDataError("These laps went round the track in opposite directions.")


def compare_laps(first: LapLike, second: LapLike) -> pd.DataFrame:
    """A row per 5 cm that both laps drove, from the first one's start.

    Columns: `along` (m), `waypoint`, `speed_a`, `speed_b`, `steering_a`, `steering_b`, and `gap`:
    the seconds that the second lap has lost to the first so far, penalties included.
    """
    laps = [as_lap(first), as_lap(second)]
    check_same_track(laps, same_way=True)
    a, b = map(lap_steps, laps)
    length = float(laps[0].row["track_length"])
    shift = start_distance(laps[0], a) - start_distance(laps[1], b)
    if np.isnan(shift):  # With no track, find where the first lap's start lies on the second.
        gaps = np.hypot(b["x"] - a["x"].iloc[0], b["y"] - a["y"].iloc[0]).to_numpy()
        shift = b["along"].iloc[gaps.argmin()] - a["along"].iloc[0] if gaps.min() < 1 else np.nan
    if min(shift % length, -shift % length) < SAME_START:
        shift = 0
    cells = round(length / SPACING)
    grid = np.linspace(0, length, cells + 1)
    table = pd.DataFrame({"along": grid[1:]})
    table["waypoint"] = a["waypoint"].to_numpy()[
        np.searchsorted(a["along"], grid[1:]).clip(0, len(a) - 1)
    ]
    for side, lap, steps, turn in (("a", laps[0], a, 0), ("b", laps[1], b, shift)):
        by_cell = _by_cell(steps, grid, timed=pd.notna(lap.row["time"]))
        for name, values in by_cell.items():
            rolled = np.roll(values, -round(turn / length * cells)) if np.isfinite(turn) else np.nan
            table[f"{name}_{side}"] = rolled
    table = table.dropna(subset=["seconds_a", "seconds_b"])
    if table.empty:
        raise NoDataError("These two episodes have no stretch of the track in common.")
    table["gap"] = (table.pop("seconds_b") - table.pop("seconds_a")).cumsum()
    return table.reset_index(drop=True)


def _by_cell(steps: pd.DataFrame, grid: np.ndarray, timed: bool) -> dict[str, np.ndarray]:
    along, elapsed = steps["along"].to_numpy(), steps["elapsed"].to_numpy()
    reached = np.interp(grid, along, elapsed, left=elapsed[0] if timed else np.nan)
    reached[grid > along[-1] + 1e-3] = np.nan
    if timed:
        reached[0] = 0
    moving = steps[driving(steps)] if driving(steps).any() else steps
    values = {
        name: np.interp(grid[1:], moving["along"], moving[name]) for name in ("speed", "steering")
    }
    return {"seconds": np.diff(reached), **values}


def lap_table(runs: Run | Sequence[Run]) -> pd.DataFrame:
    """A row per lap of these jobs. `time` is official seconds, penalties included.

    A job whose trace is missing is filled in from its metrics, without `episode` or `speed`.
    """
    columns = ["job", "lap", "episode", "outcome", "complete", "progress", "time", "resets"]
    columns += ["off_tracks", "crashes", "speed"]
    tables = []
    for run in [runs] if isinstance(runs, Run) else runs:
        if len(run.episodes):
            laps = run.episodes.assign(lap=run.episodes["episode"] + 1)
        else:
            laps = run.metrics.assign(lap=np.arange(len(run.metrics)) + 1)
        if len(laps):
            laps = laps.assign(job=job_name(run), outcome=laps["outcome"].astype(str))
            tables.append(laps[[name for name in columns if name in laps]])
    if not tables:
        raise NoDataError("No lap is logged for these jobs.")
    return pd.concat(tables, ignore_index=True).reindex(columns=columns)


def job_table(runs: Run | Sequence[Run]) -> pd.DataFrame:
    """A row per job: its track, laps begun and finished, resets, and best, mean and total time."""
    runs = [runs] if isinstance(runs, Run) else runs
    laps = lap_table(runs)
    laps["time"] = laps["time"].where(laps["complete"])
    groups = laps.groupby("job", sort=False)
    table = groups.agg(
        laps=("lap", "size"), finished=("complete", "sum"), resets=("resets", "sum"),
        best=("time", "min"), mean=("time", "mean"), total=("time", "sum"),
    )  # fmt: skip
    table["total"] = table["total"].where(groups["time"].count() == table["laps"])
    worlds = {job_name(r): r.settings.world_name or (r.track and r.track.name) for r in runs}
    table.insert(0, "track", table.index.map(worlds))
    return table.reset_index()
