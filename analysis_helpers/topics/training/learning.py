"""How a training run went, by iteration, by part of the run and by start point."""

from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.intervals import wilson_interval
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.selection import Iterations, select_episodes

TRENDS = ("progress", "completion", "lap_time", "reward", "time", "speed")
MAX_POINTS = 150  # As many as a chart can show apart.
POINT_EPISODES = 5  # The fewest that give a point a band. SAC has one an iteration.
POOL_FROM = 15  # Iterations. Pooling a shorter run would leave too few points.


def iteration_spread(run: Run, value: str) -> pd.DataFrame:
    """A row per iteration, or per few of them in a long run, for one of TRENDS.

    Columns: `iteration`, `mean`, `low` and `high` (the middle 80% of episodes, or an 80% interval
    for completion, in percent), `best` (the lowest) and `evaluation`.
    """
    if value not in TRENDS:
        raise PitwallError(f"No trend called {value!r}. Choose from {', '.join(TRENDS)}.")
    episodes, pool = training_episodes(run), pooling(run)

    def by_pool(table: pd.DataFrame) -> Any:
        if value == "completion":
            values = table["complete"] * 100.0
        elif value == "lap_time":
            values = table["time"].where(table["complete"])
        else:  # The metrics have no speed.
            values = table.get(value, pd.Series(np.nan, table.index))
        return values.astype(float).groupby(table["iteration"] // pool)

    groups = by_pool(episodes)
    spread = pd.DataFrame({"mean": groups.mean(), "best": groups.min()})
    if value == "completion":
        low, high = wilson_interval(groups.sum() / 100, groups.count(), level=0.8)
        spread["low"], spread["high"] = 100 * low, 100 * high
    else:
        spread["low"], spread["high"] = groups.quantile(0.1), groups.quantile(0.9)
    spread["evaluation"] = by_pool(run.metrics[run.metrics["phase"] == "evaluation"]).mean()
    spread["iteration"] = episodes["iteration"].groupby(episodes["iteration"] // pool).mean()
    if spread[["mean", "evaluation"]].isna().all(axis=None):
        missing = {"lap_time": "No lap was finished.", "speed": "The speed is only in the traces."}
        raise NoDataError(missing.get(value, "No episode has both a start and an end."))
    return spread.reset_index(drop=True)[["iteration", "mean", "low", "high", "best", "evaluation"]]


@per_run
def training_episodes(run: Run) -> pd.DataFrame:
    """The episodes that ended, from the traces, and from the metrics for iterations with none.

    A last iteration that was barely begun is left out: its few episodes would look like a leap
    or a collapse.
    """
    columns = ["iteration", "progress", "reward", "time", "complete"]
    # An episode that the log cuts short would drag the last iteration down.
    traced = run.episodes.loc[run.episodes["outcome"] != "unfinished", [*columns, "speed"]]
    untraced = ~run.metrics["iteration"].isin(traced["iteration"])
    scored = run.metrics.loc[untraced & (run.metrics["phase"] == "training"), columns]
    if parts := [part for part in (traced, scored) if len(part)]:
        episodes = pd.concat(parts, ignore_index=True)
        sizes = episodes["iteration"].value_counts().sort_index()
        return episodes[episodes["iteration"] < sizes.index[-1]] if ends_short(sizes) else episodes
    select_episodes(run)  # Has the better sentence for a job with no steps.
    raise NoDataError("No episode has ended yet.")


def ends_short(sizes: pd.Series) -> bool:
    """Whether the last of these iterations has under half the episodes of the others."""
    return bool(sizes.iloc[-1] < sizes.iloc[:-1].median() / 2)


def pooling(run: Run) -> int:
    """Iterations per point of a trend: enough episodes in each, and not too many points."""
    sizes = training_episodes(run)["iteration"].value_counts()
    if len(sizes) < POOL_FROM:
        return 1
    return int(max(np.ceil(len(sizes) / MAX_POINTS), np.ceil(POINT_EPISODES / sizes.median())))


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
