"""Trace files that an earlier job left behind in a prefix that was used again."""

from itertools import pairwise

import numpy as np

from analysis_helpers.run.jobs import Job
from analysis_helpers.run.metrics import agreement
from analysis_helpers.run.pieces import Piece
from analysis_helpers.run.streams import Stream

# A restart shows only if it got less far than the job before, so many breaks mean something else.
_MOST_RESTARTS = 3


def leftovers(job: Job) -> set[Piece]:
    """A restarted simulator counts from 0 again and overwrites files only as far as it gets."""
    folders = [s for s in job.streams if s.pieces[0].clues.in_trace_folder and len(s.pieces) > 1]
    cuts = {stream: cut for stream in folders if (cut := _first_leftover(stream, job)) is not None}
    return {
        piece
        for stream in (folders if cuts else [])
        for piece in stream.pieces
        if (piece.clues.iteration or 0) >= cuts.get(stream, max(cuts.values()))
    }


def _first_leftover(stream: Stream, job: Job) -> int | None:
    pairs = list(pairwise(stream.outlines))
    breaks = [
        at
        for at, (a, b) in enumerate(pairs, 1)
        if b["start"][0] < a["end"][-1]
        or b["episode"][0] <= a["episode"][-1]
        or b["length"] != a["length"]
    ]
    if len(breaks) > _MOST_RESTARTS:
        return None
    documents = [document for document in job.metrics if (document.worker or 0) == stream.worker]
    if documents and (unlisted := _first_unlisted(stream, documents[0].fact("metrics"))):
        breaks.append(unlisted)
    return stream.pieces[min(breaks)].clues.iteration if breaks else None


def _first_unlisted(stream: Stream, metrics: dict[str, list[float]]) -> int | None:
    """The metrics are rewritten whole, so they describe the new job alone."""
    outlines, listed = stream.outlines, np.nanmax([0, *metrics["episode"]])
    reach = sum(outline["episode"][0] < listed for outline in outlines)
    if not reach or not agreement(metrics, Stream(stream.pieces[:1]).marks):
        return None
    if agreement(metrics, Stream(stream.pieces[reach - 1 : reach]).marks) < 0.5:
        return reach - 1  # The new job has begun this iteration, but not yet written its file.
    if reach == len(outlines):
        return None
    # Metrics that were merely copied too early also end first. But then the later files are not
    # the older ones, and the clock runs on evenly.
    written = [piece.modified for piece in stream.pieces]
    if max(written[reach:]) < min(written[:reach]):
        return reach
    pauses = [b["start"][0] - a["end"][-1] for a, b in pairwise(outlines)]
    others = pauses[: reach - 1] + pauses[reach:]
    return reach if others and pauses[reach - 1] > 2 * max(others) else None
