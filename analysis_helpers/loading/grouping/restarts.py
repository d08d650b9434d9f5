"""Trace files that an earlier job left behind in a prefix that was used again.

A restarted simulator counts from 0 again, and overwrites files only as far as it gets.
"""

from itertools import pairwise

import numpy as np

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.grouping.evidence import agreement, same_car
from analysis_helpers.loading.grouping.outputs import Job, ProcessOutput
from analysis_helpers.loading.records import Metrics, Record, TraceSummary

# A restart shows only if it got less far than the job before, so many breaks mean something else.
_MOST_RESTARTS = 3
_LAUNCH_SECONDS = 10  # Files that were copied together are closer in age than any two jobs.
_FILES_FOR_A_LEAP = 5  # With fewer, there are too few pauses to call one of them long.
_CLOCK_JITTER_SECONDS = 1
_SAME_TRACK_METRES = 0.06  # A spreadsheet may have rounded the length to one decimal.
_SKIPPED = "Skipped. It is left over from an earlier job that used the same prefix."
_OLDER = (
    "This file and those after it are older than those before it. They are kept, but if an earlier"
    " job used the same prefix they are that job's: move them away."
)


def leftovers(job: Job) -> tuple[set[Record], list[Problem]]:
    """The CSVs to leave out, and what to tell the user."""
    folders = [output for output in job.outputs if output.clues.in_trace_folder]
    cuts = {folder: cut for folder in folders if (cut := _first_leftover(folder, job)) is not None}
    skipped = _of_surplus_workers(folders, job)
    for folder in folders if cuts else []:
        cut = cuts.get(folder, max(cuts.values()))  # All workers were restarted together.
        skipped |= {record for record in folder.records if (record.clues.iteration or 0) >= cut}
    problems = sorted({Problem(record.path, _SKIPPED) for record in skipped})
    for folder in folders:
        if not (cuts or job.metrics) and (at := _first_older(folder.records)):
            problems.append(Problem(folder.records[at].path, _OLDER))
    return skipped, problems


def _of_surplus_workers(folders: list[ProcessOutput], job: Job) -> set[Record]:
    """The older files of workers beyond NUM_WORKERS, which the earlier job had more of."""
    workers = (job.facts().parameters or {}).get("NUM_WORKERS")
    if not isinstance(workers, int):
        return set()
    surplus = [record for f in folders if (f.worker or 0) >= workers for record in f.records]
    own = [folder.records[0] for folder in folders if (folder.worker or 0) < workers]
    return set(surplus) if _all_older(surplus, own) else set()


def _first_leftover(folder: ProcessOutput, job: Job) -> int | None:
    """The iteration of the first file that the trace, metrics, ages or a log show to be old."""
    breaks = [at for at, pair in enumerate(pairwise(folder.traces), 1) if _is_break(*pair)]
    if len(breaks) > _MOST_RESTARTS or len(folder.records) < 2:
        return None
    own = (file.metrics for file in job.metrics if (file.worker or 0) == folder.worker)
    if metrics := next(own, None):
        breaks = [at for at in breaks if not _described(folder.records[at], metrics)]
        signs = [_first_unlisted(folder, metrics)]
    else:
        signs = [_first_older_after_leap(folder)]
    logs = [log for log in job.outputs if log.type == "log" and log.worker == folder.worker]
    signs += [_first_unlogged(folder, log) for log in logs]
    breaks += filter(None, signs)
    return folder.records[min(breaks)].clues.iteration if breaks else None


def _is_break(a: TraceSummary, b: TraceSummary) -> bool:
    """Whether the episode numbers or a clock go back from one file to the next."""
    # A file that repeats some of the one before it, and then goes on, is of the same job.
    repeats = b.start[0] in a.start or b.episode[0] == a.episode[-1]
    first_new = next((at for at, number in enumerate(b.episode) if number > a.episode[-1]), None)
    if first_new != 0 and not repeats:
        return True
    if first_new is None:
        return False
    written_earlier = (
        a.wall_clock and b.wall_clock and b.wall_clock < a.wall_clock - _LAUNCH_SECONDS
    )
    clock_went_back = b.start[first_new] < a.end[-1] - _CLOCK_JITTER_SECONDS
    other_track = abs(b.track_length - a.track_length) > _SAME_TRACK_METRES
    return bool(written_earlier and first_new == 0) or clock_went_back or other_track


def _described(csv: Record, metrics: Metrics) -> bool:
    return agreement(metrics, ProcessOutput([csv])) > 0


def _first_unlisted(folder: ProcessOutput, metrics: Metrics) -> int | None:
    """The metrics are rewritten whole, so they describe the new job alone."""
    files, listed = folder.records, max(metrics.episode, default=0)
    reach = described = sum(trace.episode[0] < listed for trace in folder.traces)
    if not reach or not _described(files[0], metrics):
        return None
    while not _described(files[described - 1], metrics):
        described -= 1
    if described < reach:
        return described  # The new job has begun this iteration, but not yet written its file.
    if reach == len(files):
        return None
    # Metrics that were merely copied too early also end first. But then the later files are not
    # the older ones, and the clock runs on evenly.
    restarted = _clock_leaps(folder, reach) or _all_older(files[reach:], files[:reach])
    return reach if restarted else None


def _first_older_after_leap(folder: ProcessOutput) -> int | None:
    """Age alone will not do, since a file that was edited or copied again is newer too."""
    at = _first_older(folder.records) if len(folder.records) >= _FILES_FOR_A_LEAP else None
    return at if at and _clock_leaps(folder, at) else None


def _first_unlogged(folder: ProcessOutput, log: ProcessOutput) -> int | None:
    """The new job's log can reach into an iteration whose file it has not yet overwritten."""
    last = max(log.episodes, default=-1)
    reach = sum(trace.episode[0] <= last for trace in folder.traces)
    for at in range(reach, 0, -1):
        logged = same_car(ProcessOutput([folder.records[at - 1]]), log)
        if logged is not False:
            return at if logged and at < reach else None
    return None


def _all_older(old: list[Record], new: list[Record]) -> bool:
    newest = max((record.modified for record in old), default=0)
    return newest < min((record.modified for record in new), default=0) - _LAUNCH_SECONDS


def _first_older(files: list[Record]) -> int | None:
    """The place from which on every file is older than all before it."""
    times = np.array([record.modified for record in files])
    oldest, newest = np.minimum.accumulate(times), np.maximum.accumulate(times[::-1])[::-1]
    places = np.flatnonzero(newest[1:] < oldest[:-1] - _LAUNCH_SECONDS)
    return int(places[0]) + 1 if len(places) else None


def _clock_leaps(folder: ProcessOutput, at: int) -> bool:
    """Whether the pause before a file is over twice as long as any other."""
    pauses = [b.start[0] - a.end[-1] for a, b in pairwise(folder.traces)]
    pause = pauses.pop(at - 1)
    return bool(pauses) and pause > 2 * max(pauses)
