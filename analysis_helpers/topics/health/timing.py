"""Whether a run can be trusted: step timing, gaps, start points, and where its time went."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.steps import LEAP

STALL_SECONDS = 0.2  # Three steps' worth, in which the car drove on without steering.


def _episodes(run: Run) -> pd.DataFrame:
    if run.episodes.empty:
        raise NoDataError("This job has no steps.")
    return run.episodes


@per_run
def step_intervals(run: Run) -> np.ndarray:
    """Seconds since the step before, for each step. NaN on an episode's first two rows."""
    time = run.steps["time"].to_numpy()
    intervals = np.full(len(time), np.nan, "f4")
    np.subtract(time[1:], time[:-1], out=intervals[1:], casting="unsafe")
    first = _episodes(run)["first_row"].to_numpy()
    intervals[np.r_[first, first + 1].clip(max=len(time) - 1)] = np.nan  # Those time the reset.
    intervals[1:][np.diff(run.steps["step"].to_numpy()) != 1] = np.nan
    # Half a lap in one step is a cut in the log, whose time is no stall.
    late, progress = np.flatnonzero(intervals > STALL_SECONDS), run.steps["progress"].to_numpy()
    intervals[late[progress[late] - progress[late - 1] > LEAP]] = np.nan
    return intervals


@per_run
def step_timing(run: Run) -> pd.DataFrame:
    """A row per worker: the interval between steps in ms (67 is on time), and stalls over 0.2 s.

    `real_time` is simulated seconds per second of the wall clock, which only 2026 logs show.
    """
    intervals, workers = step_intervals(run), run.steps["worker"].to_numpy()
    rows = []
    for worker, episodes in run.episodes.groupby("worker"):
        own = intervals[(workers == worker) & ~np.isnan(intervals)]
        if not len(own):
            continue
        wall = (episodes["wall_end"] - episodes["wall_start"]).sum()
        simulated = (episodes["end"] - episodes["start"]).sum()
        median, high, longest = np.quantile(own, [0.5, 0.95, 1]) * 1000.0
        rows.append(
            {"worker": worker, "steps": len(own), "median_ms": median}
            | {"mean_ms": own.mean(dtype=float) * 1000, "p95_ms": high, "longest_ms": longest}
            | {"stalls": int((own > STALL_SECONDS).sum())}
            | {"real_time": simulated / wall if wall > 0 and run.settings.era == 2026 else np.nan}
        )
    if not rows:
        raise NoDataError("This job has too few steps to time.")
    return pd.DataFrame(rows)


def stalls(run: Run) -> pd.DataFrame:
    """A row per step that came over 0.2 s late, the longest first, with its `seconds`."""
    intervals = step_intervals(run)
    late = np.flatnonzero(intervals > STALL_SECONDS)
    table = run.steps.iloc[late][["episode", "iteration", "worker", "step", "waypoint"]]
    table = table.assign(seconds=intervals[late].astype(float))
    return table.sort_values("seconds", ascending=False, ignore_index=True)


def missing_iterations(run: Run) -> pd.DataFrame:
    """A row per gap: a `worker` has no episodes from iteration `first` to `last`.

    A worker that is one iteration behind at the end is merely still uploading.
    """
    episodes, rows = run.episodes, []
    if run.kind == "training" and len(episodes):
        expected = run.settings.parameters.get("NUM_WORKERS")
        workers = max(episodes["worker"].max() + 1, expected if isinstance(expected, int) else 0)
        end = episodes["iteration"].max()
        for worker in range(min(workers, 100)):
            present = episodes["iteration"][episodes["worker"] == worker].to_numpy()
            edges = np.unique(np.r_[-1, present, end + (not len(present))])
            rows += [(worker, edges[at] + 1, edges[at + 1] - 1) for at in _gaps(edges)]
    return pd.DataFrame(rows, columns=["worker", "first", "last"], dtype=int)


def missing_summary(run: Run) -> str:
    """`missing_iterations` in words."""
    gaps = [
        f"Worker {worker} lacks iteration{f's {first} to' if last > first else ''} {last}."
        for worker, first, last in missing_iterations(run).head(20).itertuples(index=False)
    ]
    return " ".join(gaps) or ("No iteration is missing." if len(run.steps) else "It has no steps.")


def _gaps(edges: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(edges) > 1)


def start_coverage(run: Run) -> pd.DataFrame:
    """A row per worker: its `start_points`, its most used `waypoint`, and that one's `share`."""
    episodes = _episodes(run)
    rows = []
    for worker, starts in episodes[episodes["standing_start"]].groupby("worker")["start_waypoint"]:
        counts = starts.value_counts()
        rows.append((worker, len(starts), len(counts), counts.idxmax(), counts.max() / len(starts)))
    if not rows:
        raise NoDataError("No episode's start is in these logs.")
    return pd.DataFrame(rows, columns=["worker", "episodes", "start_points", "waypoint", "share"])


def time_spent(run: Run) -> pd.DataFrame:
    """A row per iteration: the first worker's seconds `driving`, `resetting` and `between`.

    `between` runs to the next iteration's first step: evaluating, learning and waiting. On a
    `clock` that is "simulated" it leaves out any time for which the simulator was paused.
    """
    episodes = _episodes(run)
    episodes = episodes[episodes["worker"] == episodes["worker"].min()]
    on_wall = episodes["wall_start"].notna().all() and episodes["wall_end"].notna().all()
    start, end = ("wall_start", "wall_end") if on_wall else ("start", "end")
    grouped = episodes.assign(driving=episodes[end] - episodes[start]).groupby("iteration")
    table = grouped.agg(driving=("driving", "sum"), start=(start, "min"), end=(end, "max"))
    table = table.reset_index()
    table["resetting"] = table["end"] - table["start"] - table["driving"]
    between = table["start"].shift(-1) - table["end"]
    table["between"] = between.where((table["iteration"].diff(-1) == -1) & (between >= 0))
    table["clock"] = "wall" if on_wall else "simulated"
    return table.drop(columns=["start", "end"])
