"""Whether a run can be trusted: step timing, gaps, start points, and where its time went."""

from itertools import pairwise

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.steps import LEAP, is_unix_time, stall_seconds

_MOST_WORKERS = 100  # A larger NUM_WORKERS is a typing error, and would fill the table with gaps.
_GAPS_NAMED = 20


def _episodes(run: Run) -> pd.DataFrame:
    if run.episodes.empty:
        raise NoDataError("This job has no steps.")
    return run.episodes


@per_run
def stall_limit(run: Run) -> float:
    """The seconds between steps above which this run's simulator stalled."""
    return stall_seconds(run.steps["time"].to_numpy())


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
    late = np.flatnonzero(intervals > stall_limit(run))
    progress = run.steps["progress"].to_numpy()
    intervals[late[progress[late] - progress[late - 1] > LEAP]] = np.nan
    return intervals


@per_run
def step_timing(run: Run) -> pd.DataFrame:
    """A row per worker: the interval between steps in ms (67 is on time), and its stalls.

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
        has_both_clocks = wall > 0 and not is_unix_time(episodes["start"].min())
        rows.append(
            {
                "worker": worker,
                "steps": len(own),
                "median_ms": median,
                "mean_ms": own.mean(dtype=float) * 1000,
                "p95_ms": high,
                "longest_ms": longest,
                "stalls": int((own > stall_limit(run)).sum()),
                "real_time": simulated / wall if has_both_clocks else np.nan,
            }
        )
    if not rows:
        raise NoDataError("This job has too few steps to time.")
    return pd.DataFrame(rows)


def stalls(run: Run) -> pd.DataFrame:
    """A row per stall, the longest first, with the `seconds` that its step was waited for."""
    intervals = step_intervals(run)
    late = np.flatnonzero(intervals > stall_limit(run))
    table = run.steps.iloc[late][["episode", "iteration", "worker", "step", "waypoint"]]
    table = table.assign(seconds=intervals[late].astype(float))
    return table.sort_values("seconds", ascending=False, ignore_index=True)


def missing_iterations(run: Run) -> pd.DataFrame:
    """A row per gap: a `worker` has no episodes from iteration `first` to `last`.

    A worker that is one iteration behind at the end is merely still uploading. What was left out
    by `select` or a filter is no gap.
    """
    episodes, rows = run.episodes, []
    if run.kind == "training" and len(episodes):
        expected = run.settings.parameters.get("NUM_WORKERS")
        left_out = pd.DataFrame([*run.left_out], columns=["worker", "iteration"], dtype=int)
        logged = pd.concat([episodes[["worker", "iteration"]], left_out])
        workers = max(logged["worker"].max() + 1, expected if isinstance(expected, int) else 0)
        end = logged["iteration"].max()
        for worker in range(min(workers, _MOST_WORKERS)):
            present = logged["iteration"][logged["worker"] == worker].to_numpy()
            first_excused = end if len(present) else end + 1
            bounds = pairwise(np.unique([-1, *present, first_excused]))
            rows += [(worker, low + 1, high - 1) for low, high in bounds if high - low > 1]
    return pd.DataFrame(rows, columns=["worker", "first", "last"], dtype=int)


def missing_summary(run: Run) -> str:
    """`missing_iterations` in words."""
    gaps = [
        f"Worker {worker} lacks iteration{f's {first} to' if last > first else ''} {last}."
        for worker, first, last in missing_iterations(run).head(_GAPS_NAMED).itertuples(index=False)
    ]
    return " ".join(gaps) or ("No iteration is missing." if len(run.steps) else "It has no steps.")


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
