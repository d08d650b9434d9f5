"""The simulator's own metrics: their table, and which episodes they describe."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis_helpers.run.steps import is_unix_time

if TYPE_CHECKING:
    from analysis_helpers.loading.grouping.streams import Mark, Stream

# The official time can exceed the trace's by a slow reset, and in 2020 ran on another clock.
_SLACK_SECONDS, _SLACK_SHARE = 2.0, 0.15
_COLUMNS = {
    **{"worker": int, "iteration": int, "phase": object, "logged_episode": int, "trial": float},
    **dict.fromkeys(["start", "time", "progress", "reward"], float),
    **{"outcome": object, "complete": bool, "resets": float},
}


def describes(official: dict[str, Any], traced: dict[str, Any]) -> Any:
    """Whether entries fit traced episodes, by `progress`, `time` and the clock at their `end`."""
    progress = np.abs(official["progress"] + 0.5 - traced["progress"]) < 1.01
    slack = _SLACK_SECONDS + _SLACK_SHARE * official["time"]
    one_clock = is_unix_time(official["end"]) == is_unix_time(traced["end"])
    by_end = np.abs(official["end"] - traced["end"]) < _SLACK_SECONDS
    return progress & np.where(one_clock, by_end, np.abs(official["time"] - traced["time"]) < slack)


def _traced_entries(metrics: dict[str, list[Any]]) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's episode as the trace numbers it, and which entries are traced at all."""
    return np.array(metrics["episode"], int) - 1, np.array(metrics["traced"], bool)


def shares(metrics: dict[str, list[Any]], marks: "dict[int, Mark]") -> list[int]:
    """The first entries whose episode numbers are also a stream's."""
    episode, traced = _traced_entries(metrics)
    return np.flatnonzero(traced & np.isin(episode, list(marks)))[:50].tolist()


def agreement(metrics: dict[str, list[Any]] | None, marks: "dict[int, Mark]") -> float:
    """From 0 to 1, how well a metrics file fits the first episodes that it shares with a stream."""
    if not metrics or not marks:
        return 0
    shared = shares(metrics, marks)
    if not shared:
        return 0
    time = np.array([metrics["time"][at] for at in shared]) / 1000
    ends = np.array([metrics["start"][at] for at in shared], float) / 1000 + time
    progress = np.array([metrics["progress"][at] for at in shared])
    _, start, end, reached, *_ = np.array(
        [marks[int(metrics["episode"][at]) - 1] for at in shared], float
    ).T
    fits = describes(
        {"progress": progress, "time": time, "end": ends},
        {"progress": reached, "time": end - start, "end": end},
    )
    # Evaluations of one model are much alike, so they must agree closely, and the closest wins.
    simulated = not is_unix_time(end[0])
    error = np.median(np.abs(ends - end if simulated else time - (end - start)))
    return float(fits.mean() - error / 10) if error < (0.2 if simulated else 1) else 0


def metrics_table(documents: "list[Stream]") -> pd.DataFrame:
    """A row per entry. Of two copies for one worker, the longer is the later."""
    longest = sorted(documents, key=lambda document: len(document.fact("metrics")["time"]))
    by_worker = {document.worker or 0: document.fact("metrics") for document in longest}
    parts = [_columns(by_worker[worker], worker) for worker in sorted(by_worker)]
    return pd.DataFrame(
        {
            name: np.concatenate([np.empty(0, kind), *(part[name] for part in parts)])
            for name, kind in _COLUMNS.items()
        }
    )


def _columns(metrics: dict[str, list[Any]], worker: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {
        name: np.array(metrics[name], _COLUMNS[name]) for name in metrics if name in _COLUMNS
    }
    episode, traced = _traced_entries(metrics)
    # `trial` starts again with each iteration, but only on a worker that also evaluates.
    restarts = traced & (columns["trial"] == 1) & (episode > 0)
    if columns["reward"][traced].any() and not columns["reward"][~traced].any():
        columns["reward"][~traced] = np.nan  # In 2020, evaluations between iterations got no score.
    return columns | {
        "worker": np.full(len(episode), worker),
        "iteration": np.cumsum(restarts),
        "logged_episode": episode,
        "start": columns["start"] / 1000,
        "time": columns["time"] / 1000,
        "complete": columns["progress"] >= 100,
    }


def official_times(episodes: dict[str, np.ndarray], metrics: pd.DataFrame, kind: str) -> np.ndarray:
    """Each episode's time by the metrics; NaN if it has no entry, -1 if its entry disagrees."""
    rows = metrics[metrics["phase"] == "training"] if kind == "training" else metrics
    entries = {name: rows[name].to_numpy() for name in ("worker", "progress", "time", "start")}
    entries["end"] = entries["start"] + entries["time"]
    numbers = rows["logged_episode"].to_numpy()
    times, error = np.full(len(episodes["end"]), np.nan), np.full(len(episodes["end"]), np.inf)
    # By content and not by worker number, which renamed files lose.
    for worker in np.unique(entries["worker"]):
        own = np.flatnonzero(entries["worker"] == worker)
        own = own[np.argsort(numbers[own], kind="stable")]
        at = own[np.searchsorted(numbers[own], episodes["logged_episode"], "right") - 1]
        entry = {name: column[at] for name, column in entries.items()}
        listed = numbers[at] == episodes["logged_episode"]
        mine = episodes["worker"] == worker
        gap = np.abs(entry["end"] - episodes["end"]) % 1e6
        fits = listed & describes(entry, episodes) & (mine | (gap < 0.2)) & (gap < error)
        times[listed & mine & np.isnan(times)] = -1
        times[fits], error[fits] = entry["time"][fits], gap[fits]
    return times
