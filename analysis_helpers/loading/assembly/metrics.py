"""The simulator's own metrics: their table, and the official time of each episode."""

import numpy as np
import pandas as pd

from analysis_helpers.loading.grouping.evidence import SAME_END_SECONDS, Endings, entries_fit
from analysis_helpers.loading.grouping.outputs import ProcessOutput
from analysis_helpers.loading.records import Metrics

_COLUMNS = {
    **{"worker": int, "iteration": int, "phase": object, "logged_episode": int, "trial": float},
    **dict.fromkeys(["start", "time", "progress", "reward"], float),
    **{"outcome": object, "complete": bool, "resets": float, "crashes": float},
}


def metrics_table(files: list[ProcessOutput]) -> pd.DataFrame:
    """A row per entry. Of two copies for one worker, the longer is the later."""
    copies = [(file.worker or 0, file.metrics) for file in files if file.metrics]
    by_worker = dict(sorted(copies, key=lambda copy: len(copy[1].time)))
    parts = [_columns(by_worker[worker], worker) for worker in sorted(by_worker)]
    return pd.DataFrame(
        {
            name: np.concatenate([np.empty(0, kind), *(part[name] for part in parts)])
            for name, kind in _COLUMNS.items()
        }
    )


def _columns(metrics: Metrics, worker: int) -> dict[str, np.ndarray]:
    episode, traced = np.array(metrics.episode, int) - 1, np.array(metrics.traced, bool)
    trial, reward = np.array(metrics.trial, float), np.array(metrics.reward, float)
    progress = np.array(metrics.progress, float)
    if reward[traced].any() and not reward[~traced].any():
        reward[~traced] = np.nan  # In 2020, evaluations between iterations got no score.
    # `trial` starts again with each iteration, but only on a worker that also evaluates.
    opens = traced & (trial == 1) & (episode > 0)
    opens[traced] |= np.diff(trial[traced], prepend=0) < 0  # Its first entry may be missing.
    return {
        "worker": np.full(len(episode), worker),
        "iteration": np.cumsum(opens),
        "phase": np.array(metrics.phase, object),
        "logged_episode": episode,
        "trial": trial,
        "start": np.array(metrics.start, float) / 1000,
        "time": np.array(metrics.time, float) / 1000,
        "progress": progress,
        "reward": reward,
        "outcome": np.array(metrics.outcome, object),
        "complete": progress >= 100,
        "resets": np.array(metrics.resets, float),
        "crashes": np.array(metrics.crashes, float),
    }


def official_times(episodes: dict[str, np.ndarray], metrics: pd.DataFrame, kind: str) -> np.ndarray:
    """Each episode's time by the metrics; NaN if it has no entry, -1 if its entry disagrees."""
    rows = metrics[metrics["phase"] == "training"] if kind == "training" else metrics
    workers, numbers, progress, time, start = (
        rows[name].to_numpy() for name in ("worker", "logged_episode", "progress", "time", "start")
    )
    traced = Endings(episodes["progress"], episodes["time"], episodes["end"])
    times, closest = np.full(len(traced.end), np.nan), np.full(len(traced.end), np.inf)
    # By content and not by worker number, which renamed files lose.
    for worker in np.unique(workers):
        own = np.flatnonzero(workers == worker)
        own = own[np.argsort(numbers[own], kind="stable")]
        at = own[np.searchsorted(numbers[own], episodes["logged_episode"], "right") - 1]
        official = Endings(progress[at], time[at], start[at] + time[at])
        listed = numbers[at] == episodes["logged_episode"]
        same_worker = episodes["worker"] == worker
        gap = np.abs(official.end - traced.end)
        fits = listed & entries_fit(official, traced) & (same_worker | (gap < SAME_END_SECONDS))
        fits &= gap < closest
        times[listed & same_worker & np.isnan(times)] = -1
        times[fits], closest[fits] = official.time[fits], gap[fits]
    return times
