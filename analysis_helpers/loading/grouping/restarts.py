"""Trace files that an earlier job left behind in a prefix that was used again."""

from itertools import pairwise
from typing import Any

import numpy as np

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.assembly.settings import setting
from analysis_helpers.loading.grouping.jobs import Job
from analysis_helpers.loading.grouping.metrics import agreement
from analysis_helpers.loading.grouping.streams import Stream, same_car
from analysis_helpers.loading.pieces import Piece

# A restart shows only if it got less far than the job before, so many breaks mean something else.
_MOST_RESTARTS = 3
_LAUNCH_SECONDS = 10  # Files that were copied together are closer in age than any two jobs.
_SKIPPED = "Skipped. It is left over from an earlier job that used the same prefix."
_OLDER = (
    "This file and those after it are older than those before it. They are kept, but if an earlier"
    " job used the same prefix they are that job's: move them away."
)


def leftovers(job: Job) -> tuple[set[Piece], list[Problem]]:
    """A restarted simulator counts from 0 again and overwrites files only as far as it gets."""
    folders = [stream for stream in job.streams if stream.pieces[0].clues.in_trace_folder]
    cuts = {stream: cut for stream in folders if (cut := _first_leftover(stream, job)) is not None}
    skipped = {
        piece
        for stream in (folders if cuts else [])
        for piece in stream.pieces
        if (piece.clues.iteration or 0) >= cuts.get(stream, max(cuts.values()))
    }
    workers = (setting(job, "parameters") or {}).get("NUM_WORKERS")
    if isinstance(workers, int):  # The earlier job may also have had more workers.
        extra = [piece for s in folders if (s.worker or 0) >= workers for piece in s.pieces]
        own = [piece for s in folders if (s.worker or 0) < workers for piece in s.pieces[:1]]
        skipped |= set(extra) if _all_older(extra, own) else set()
    problems = sorted({Problem(piece.path, _SKIPPED) for piece in skipped})
    for stream in folders:
        if not (cuts or job.metrics) and (at := _first_older(stream.pieces)):
            problems.append(Problem(stream.pieces[at].path, _OLDER))
    return skipped, problems


def _all_older(old: list[Piece], new: list[Piece]) -> bool:
    newest = max((piece.modified for piece in old), default=0)
    return newest < min((piece.modified for piece in new), default=0) - _LAUNCH_SECONDS


def _first_older(pieces: list[Piece]) -> int | None:
    """The place from which on every file is older than all before it."""
    times = np.array([piece.modified for piece in pieces])
    oldest, newest = np.minimum.accumulate(times), np.maximum.accumulate(times[::-1])[::-1]
    places = np.flatnonzero(newest[1:] < oldest[:-1] - _LAUNCH_SECONDS)
    return int(places[0]) + 1 if len(places) else None


def _first_leftover(stream: Stream, job: Job) -> int | None:
    breaks = [at for at, pair in enumerate(pairwise(stream.outlines), 1) if _is_break(*pair)]
    if len(breaks) > _MOST_RESTARTS or len(stream.pieces) < 2:
        return None
    for document in job.metrics:
        if (document.worker or 0) == stream.worker:
            metrics = document.fact("metrics")
            breaks = [at for at in breaks if not _described(stream.pieces[at], metrics)]
            breaks += filter(None, [_first_unlisted(stream, metrics)])
            break
    else:  # Age alone will not do, since a file that was edited or copied again is newer too.
        at = _first_older(stream.pieces) if len(stream.pieces) > 4 else None
        breaks += [at] if at and _clock_leaps(stream, at) else []
    for log in job.streams:
        if log.type == "log" and log.worker == stream.worker:
            breaks += filter(None, [_first_unlogged(stream, log)])
    return stream.pieces[min(breaks)].clues.iteration if breaks else None


def _is_break(a: dict[str, Any], b: dict[str, Any]) -> bool:
    # A file that repeats some of the one before it, and then goes on, is of the same job.
    fresh = [at for at, episode in enumerate(b["episode"]) if episode > a["episode"][-1]]
    repeats = b["start"][0] in a["start"] or b["episode"][0] == a["episode"][-1]
    if not fresh or (fresh[0] and not repeats):
        return not repeats
    if a["wall"] and b["wall"] and b["wall"] < a["wall"] - _LAUNCH_SECONDS and not fresh[0]:
        return True
    return b["start"][fresh[0]] < a["end"][-1] - 1 or abs(b["length"] - a["length"]) > 0.06


def _described(piece: Piece, metrics: dict[str, list[Any]]) -> bool:
    return agreement(metrics, Stream([piece]).marks) > 0.5


def _first_unlisted(stream: Stream, metrics: dict[str, list[Any]]) -> int | None:
    """The metrics are rewritten whole, so they describe the new job alone."""
    pieces, listed = stream.pieces, max(metrics["episode"], default=0)
    reach = described = sum(outline["episode"][0] < listed for outline in stream.outlines)
    if not reach or not _described(pieces[0], metrics):
        return None
    while not _described(pieces[described - 1], metrics):
        described -= 1
    if described < reach:
        return described  # The new job has begun this iteration, but not yet written its file.
    if reach == len(pieces):
        return None
    # Metrics that were merely copied too early also end first. But then the later files are not
    # the older ones, and the clock runs on evenly.
    return (
        reach if _clock_leaps(stream, reach) or _all_older(pieces[reach:], pieces[:reach]) else None
    )


def _clock_leaps(stream: Stream, at: int) -> bool:
    """Whether the pause before a file is over twice as long as any other."""
    pauses = [b["start"][0] - a["end"][-1] for a, b in pairwise(stream.outlines)]
    pause = pauses.pop(at - 1)
    return bool(pauses) and pause > 2 * max(pauses)


def _first_unlogged(stream: Stream, log: Stream) -> int | None:
    """The new job's log can reach into an iteration whose file it has not yet overwritten."""
    last = max(log.marks, default=-1)
    reach = at = sum(outline["episode"][0] <= last for outline in stream.outlines)
    while at and same_car(Stream([stream.pieces[at - 1]]), log) is False:
        at -= 1
    return at if at < reach and at and same_car(Stream([stream.pieces[at - 1]]), log) else None
