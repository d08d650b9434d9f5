"""Which iteration an episode belongs to, where no file name says."""

from collections import Counter

import numpy as np

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.grouping.outputs import Job, ProcessOutput
from analysis_helpers.loading.records import EpisodeLine
from analysis_helpers.sources.cache import Columns

# A pause for learning is over three times the usual one between episodes, plus a second.
_LONG_PAUSE_TIMES, _LONG_PAUSE_SECONDS = 3, 1
_ON_PERIOD_SHARE = 0.75  # Of long pauses. A slow reset makes the others.


def iterations(job: Job, episodes: Columns, problems: list[Problem]) -> np.ndarray:
    """Fill in `iteration` where it is -1."""
    result = episodes["iteration"].copy()
    if job.kind != "training":
        return np.zeros_like(result)
    if (result[episodes["logged_episode"] == 0] == 1).any() and not (result == 0).any():
        result[result > 0] -= 1  # Until September 2020 the files were numbered from 1.
    workers = np.unique(episodes["worker"])
    for worker in np.unique(episodes["worker"][result < 0]):
        own = episodes["worker"] == worker
        logged, named = episodes["logged_episode"][own], result[own]
        size = size_by_files(logged, named) or _size(job, int(worker), int(workers.max()) + 1)
        if not size:
            reason = "Nothing shows where iterations end, so all episodes are put in one."
            problems.append(Problem(job.first.path, reason))
        result[own] = np.where(named < 0, logged // size if size else 0, named)
    return result


def size_by_files(logged: np.ndarray, named: np.ndarray) -> int | None:
    """One worker's episodes per iteration, from those whose iteration is known."""
    if not (named >= 0).any():
        return None
    last = named.max()
    return int(logged[named == last].min() // last if last else logged[named == 0].max() + 1)


def _size(job: Job, worker: int, workers_seen: int) -> int | None:
    """Episodes per iteration on one worker, from the best evidence there is."""
    outputs = [output for output in job.outputs if output.worker == worker]
    return (
        next(filter(None, map(_size_by_uploads, outputs)), None)
        or _size_by_settings(job, worker, workers_seen)
        or _size_by_metrics(job)
        or next(filter(None, map(_size_by_pauses, outputs)), None)
    )


def _usual(values: list[int]) -> int | None:
    return Counter(values).most_common(1)[0][0] if values else None


def _size_by_uploads(output: ProcessOutput) -> int | None:
    """Each iteration is uploaded as a file, which may since have been renamed."""
    if output.type == "csv" and len(output.traces) > 1:
        return _usual([len(trace.episode) for trace in output.traces])
    return output.facts.iteration_size


def _size_by_settings(job: Job, worker: int, workers_seen: int) -> int | None:
    """The workers share an iteration's episodes, and the first ones drive any that are over."""
    facts = job.facts()
    total = (facts.hyperparameters or {}).get("num_episodes_between_training")
    workers = (facts.parameters or {}).get("NUM_WORKERS", workers_seen)
    if not isinstance(total, int):
        total = _total_by_trainer(job.trainer)
    if total and isinstance(workers, int) and workers > 0:
        return max(total // workers + (worker < total % workers), 1)
    return None


def _total_by_trainer(trainer: ProcessOutput | None) -> int | None:
    lines = trainer.trainer_lines if trainer else []
    sizes = Counter(line.iteration for line in lines if isinstance(line, EpisodeLine))
    return _usual(list(sizes.values())[:-1])  # The last may be unfinished.


def _size_by_metrics(job: Job) -> int | None:
    """`trial` is 1 again in the first episode of the second iteration."""
    for metrics in (file.metrics for file in job.metrics if file.metrics):
        for episode, trial in zip(metrics.episode, metrics.trial, strict=True):
            if trial == 1 and episode > 1:
                return int(episode) - 1
    return None


def _size_by_pauses(output: ProcessOutput) -> int | None:
    """The car waits while the trainer learns, so long pauses come at a fixed period."""
    episodes = output.episodes
    after = np.array([number for number in episodes if number - 1 in episodes])
    if not len(after):
        return None
    pauses = np.array([episodes[number].start - episodes[number - 1].end for number in after])
    long = after[pauses > _LONG_PAUSE_TIMES * np.median(pauses) + _LONG_PAUSE_SECONDS]
    size = _usual(np.diff(np.sort(long), prepend=0).tolist())
    return size if size and size > 1 and np.mean(long % size == 0) >= _ON_PERIOD_SHARE else None
