"""How a training run went, by iteration, by part of the run and by start point."""

import numpy as np
import pandas as pd

from analysis_helpers.analyses.selection import Iterations, select_episodes
from analysis_helpers.errors import NoDataError, PitwallError
from analysis_helpers.run.model import Run
from analysis_helpers.stats.intervals import share_bounds

# Name, then the column of `run.iterations` that holds it for the evaluations between iterations.
TRENDS = {
    "progress": "eval_progress",
    "completion": "eval_completion_rate",
    "lap_time": "eval_lap_time",
    "reward": "eval_reward",
    "time": None,
    "speed": None,
}
MAX_POINTS = 150


def iteration_spread(run: Run, value: str) -> pd.DataFrame:
    """A row per iteration, or per few of them in a long run, for one of TRENDS.

    Columns: `iteration`, `mean`, `low` and `high` (the middle 80% of episodes, or an 80% interval
    for completion, in percent), `best` (the lowest) and `evaluation`.
    """
    if value not in TRENDS:
        raise PitwallError(f"No trend called {value!r}. Choose from {', '.join(TRENDS)}.")
    episodes = training_episodes(run)
    # An episode that the log cuts short would drag the last iteration down.
    episodes = episodes[episodes["outcome"] != "unfinished"]
    if value == "completion":
        values = episodes["complete"] * 100.0
    elif value == "lap_time":
        values = episodes["time"].where(episodes["complete"])
    elif value in episodes:
        values = episodes[value]
    else:
        raise NoDataError("The metrics alone do not tell the speed.")
    pool = pooling(run)
    groups = values.astype(float).groupby(episodes["iteration"] // pool)
    spread = pd.DataFrame({"mean": groups.mean(), "best": groups.min()})
    if value == "completion":
        low, high = share_bounds(groups.sum() / 100, groups.count(), z=1.2816)
        spread["low"], spread["high"] = 100 * low, 100 * high
    else:
        spread["low"], spread["high"] = groups.quantile(0.1), groups.quantile(0.9)
    by_pool = run.iterations.groupby(run.iterations["iteration"] // pool)
    spread["evaluation"] = by_pool[TRENDS[value]].mean().astype(float) if TRENDS[value] else np.nan
    if value == "completion":
        spread["evaluation"] *= 100
    spread["iteration"] = by_pool["iteration"].mean()
    if spread[["mean", "evaluation"]].isna().all(axis=None):
        raise NoDataError("No lap was finished." if value == "lap_time" else "No episode ended.")
    return spread.reset_index(drop=True)[["iteration", "mean", "low", "high", "best", "evaluation"]]


def training_episodes(run: Run) -> pd.DataFrame:
    """`run.episodes`, or the simulator's metrics of them where there is no trace."""
    scored = run.metrics[run.metrics["phase"] == "training"] if run.episodes.empty else ()
    return scored if len(scored) else select_episodes(run)


def pooling(run: Run) -> int:
    """Iterations per point of a trend: enough for 5 episodes (SAC has 1 each), and few points."""
    sizes = run.iterations["episodes"]
    if len(sizes) < 15:
        return 1
    return int(max(np.ceil(len(sizes) / MAX_POINTS), np.ceil(5 / sizes.median())))


def fifths(run: Run, episodes: pd.DataFrame) -> np.ndarray:
    """For each of these episodes, the fifth of the run that it lies in: 0 to 4."""
    # Within an iteration, episodes are numbered worker by worker, though workers drive at once.
    order = run.episodes.sort_values(["iteration", "logged_episode"], kind="stable")["episode"]
    return pd.Index(order).get_indexer(episodes["episode"]) * 5 // len(order)


def start_outcomes(
    run: Run, *, iteration: Iterations = None, episodes: str = "all"
) -> pd.DataFrame:
    """A row per start waypoint: mean `progress`, `reward` and `lap_time`, and outcomes counted."""
    chosen = select_episodes(run, episodes, iteration=iteration)
    chosen = chosen.assign(lap_time=chosen["time"].where(chosen["complete"]))
    groups = chosen.groupby("start_waypoint")
    counts = chosen.groupby(["start_waypoint", chosen["outcome"].astype(str)]).size()
    return groups[["progress", "reward", "lap_time"]].mean().join(counts.unstack(fill_value=0))


def top_episodes(run: Run, episodes: str = "best", count: int = 10) -> pd.DataFrame:
    """The first `count` episodes of a filter, with the columns that tell them apart."""
    columns = ["episode", "iteration", "worker", "outcome", "progress", "time", "steps"]
    chosen = select_episodes(run, episodes).head(count)
    chosen = chosen[[*columns, "speed", "reward", "start_waypoint"]].reset_index(drop=True)
    chosen["outcome"] = chosen["outcome"].astype(str).str.replace("_", " ")
    return chosen.rename(
        columns={"progress": "progress (%)", "time": "time (s)", "speed": "speed (m/s)"}
    )
