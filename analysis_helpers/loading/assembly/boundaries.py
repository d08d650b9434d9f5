"""Which iteration an episode belongs to, where no file name says."""

from collections import Counter

import numpy as np

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.assembly.settings import setting
from analysis_helpers.loading.grouping.jobs import Job
from analysis_helpers.loading.grouping.streams import Stream
from analysis_helpers.sources.cache import Columns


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
            problems.append(Problem(job.streams[0].pieces[0].path, reason))
        result[own] = np.where(named < 0, logged // size if size else 0, named)
    return result


def size_by_files(logged: np.ndarray, named: np.ndarray) -> int | None:
    """One worker's episodes per iteration, from those whose iteration is known."""
    if not (named >= 0).any():
        return None
    last = named.max()
    return int(logged[named == last].min() // last if last else logged[named == 0].max() + 1)


def _size(job: Job, worker: int, seen: int) -> int | None:
    """Episodes per iteration on one worker, from the best evidence there is."""
    streams = [stream for stream in job.streams if stream.worker == worker]
    for stream in streams:
        if stream.type == "csv" and len(stream.outlines) > 1:  # A file per iteration, renamed.
            return _usual([len(outline["episode"]) for outline in stream.outlines])
        if size := stream.fact("iteration_size"):
            return size
    total = (setting(job, "hyperparameters") or {}).get("num_episodes_between_training")
    workers = (setting(job, "parameters") or {}).get("NUM_WORKERS", seen)
    if not isinstance(total, int):
        total = _size_by_trainer(job.trainer)
    if total and isinstance(workers, int) and workers > 0:
        return max(total // workers + (worker < total % workers), 1)
    for metrics in (document.fact("metrics") for document in job.metrics):
        trials = zip(metrics["episode"], metrics["trial"], strict=True)
        if size := next((int(episode) - 1 for episode, trial in trials if trial == 1 < episode), 0):
            return size
    return next(filter(None, map(_size_by_pauses, streams)), None)


def _usual(values: list[int]) -> int | None:
    return Counter(values).most_common(1)[0][0] if values else None


def _size_by_trainer(trainer: Stream | None) -> int | None:
    pieces = trainer.pieces if trainer else []
    lines = [line for piece in pieces for line in piece.facts.get("screen", [])]
    sizes = Counter(line[4] for line in lines if line[0] == "episode")
    return _usual(list(sizes.values())[:-1])


def _size_by_pauses(stream: Stream) -> int | None:
    """The car waits while the trainer learns, so long pauses come at a fixed period."""
    marks = stream.marks
    after = np.array([episode for episode in marks if episode - 1 in marks])
    pauses = np.array([marks[episode].start - marks[episode - 1].end for episode in after])
    long = after[pauses > 3 * np.median(pauses) + 1] if len(after) else after
    size = _usual(np.diff(np.sort(long), prepend=0).tolist())
    return size if size and size > 1 and np.mean(long % size == 0) >= 0.75 else None
