"""Trace files that an earlier job left behind in a prefix that was used again."""

from itertools import pairwise
from typing import Any

from analysis_helpers.run.jobs import Job
from analysis_helpers.run.metrics import agreement
from analysis_helpers.run.pieces import Piece
from analysis_helpers.run.settings import setting
from analysis_helpers.run.streams import Stream

# A restart shows only if it got less far than the job before, so many breaks mean something else.
_MOST_RESTARTS = 3
_LAUNCH_SECONDS = 10  # Files that were copied together are closer in age than any two jobs.


def leftovers(job: Job) -> set[Piece]:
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
    return skipped


def _all_older(old: list[Piece], new: list[Piece]) -> bool:
    newest = max((piece.modified for piece in old), default=0)
    return newest < min((piece.modified for piece in new), default=0) - _LAUNCH_SECONDS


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
    return stream.pieces[min(breaks)].clues.iteration if breaks else None


def _is_break(a: dict[str, Any], b: dict[str, Any]) -> bool:
    # A file that repeats some of the one before it, and then goes on, is of the same job.
    fresh = [at for at, episode in enumerate(b["episode"]) if episode > a["episode"][-1]]
    repeats = b["start"][0] in a["start"] or b["episode"][0] == a["episode"][-1]
    if not fresh or (fresh[0] and not repeats):
        return not repeats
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
    pauses = [b["start"][0] - a["end"][-1] for a, b in pairwise(stream.outlines)]
    others = pauses[: reach - 1] + pauses[reach:]
    uneven = bool(others) and pauses[reach - 1] > 2 * max(others)
    return reach if uneven or _all_older(pieces[reach:], pieces[:reach]) else None
