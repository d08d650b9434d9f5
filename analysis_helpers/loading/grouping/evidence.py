"""What the content of two outputs says about them. jobs.py draws the conclusions."""

from typing import NamedTuple

import numpy as np

from analysis_helpers.loading.grouping.outputs import Episode, ProcessOutput
from analysis_helpers.loading.records import Metrics
from analysis_helpers.run.steps import is_unix_time

_EPISODES_COMPARED = 50  # More would cost time and change no verdict.
# A log rounds its clock to 3 decimals and positions to 4, where a CSV does not.
_SAME_SECONDS, _SAME_METRES = 0.003, 0.0003
_OTHER_EPISODE_SECONDS = 60  # Two files cannot begin in one episode further apart than this.
_LONGEST_PAUSE_SECONDS = 600  # Between two episodes of a job, while the trainer learns.
# Workers wait for each other at every iteration, so their clocks drift apart only this far.
_DRIFT_SECONDS, _DRIFT_SHARE = 60, 0.25
# The official time can exceed the trace's by a slow reset, and in 2020 ran on another clock.
_SLACK_SECONDS, _SLACK_SHARE = 2.0, 0.15
# Evaluations of one model are much alike, so their metrics must fit closely: by the end on the
# simulated clock, or by the duration where the trace has Unix time.
SAME_END_SECONDS, _SAME_DURATION_SECONDS = 0.2, 1.0
_LEAST_SCORE = 0.5  # Metrics describe an output only if most of their entries fit.
_SCORE_PER_SECOND = 0.1  # Off the score, for the clocks' error: among equals, the closest wins.
_SLACK_PERCENT = 1.01  # From the middle of a whole percent: either end, a step and rounding.


def same_car(a: ProcessOutput, b: ProcessOutput) -> bool | None:
    """Whether most episodes with the same number are the same. None if none can be compared."""
    shared = sorted(a.episodes.keys() & b.episodes.keys())[:_EPISODES_COMPARED]
    verdicts = [_same_episode(a.episodes[number], b.episodes[number]) for number in shared]
    if True in verdicts or False in verdicts:
        return verdicts.count(True) > verdicts.count(False)
    return None


def _same_episode(a: Episode, b: Episode) -> bool | None:
    if abs(a.end - b.end) < _SAME_SECONDS and abs(a.x - b.x) < _SAME_METRES:
        return True
    if abs(a.start - b.start) < _SAME_SECONDS and not min(a, b).ended:  # The shorter was cut.
        return True
    if (a.ended and b.ended) or abs(a.start - b.start) > _OTHER_EPISODE_SECONDS:
        return False
    return None


def differ(a: ProcessOutput, b: ProcessOutput) -> bool:
    """Whether two outputs cannot be one worker's: each has a start-up, or their episodes differ."""
    return bool(a.facts.parameters and b.facts.parameters) or same_car(a, b) is False


def same_track_length(a: ProcessOutput, b: ProcessOutput) -> bool:
    """True also if either has no trace."""
    return len({output.traces[0].track_length for output in (a, b) if output.traces}) < 2


def begins_job(output: ProcessOutput) -> bool:
    return bool(output.facts.parameters) or min(output.episodes, default=0) == 0


def continues(a: ProcessOutput, b: ProcessOutput) -> bool:
    """Whether `b` takes up the episodes and the clock where `a` stops."""
    if not (a.episodes and b.episodes and same_track_length(a, b)):
        return False
    last, first = max(a.episodes), min(b.episodes)
    pause = b.episodes[first].start - a.episodes[last].end
    return first > 0 and first - last in (0, 1) and 0 <= pause < _LONGEST_PAUSE_SECONDS


def clocks_in_step(a: ProcessOutput, b: ProcessOutput) -> bool:
    """Whether two cars' CSVs end at about the same times, file after file, as workers' do."""
    if min(len(a.traces), len(b.traces)) < 2 or abs(len(a.traces) - len(b.traces)) > 1:
        return False
    began = a.traces[0].start[0]
    return all(
        abs(x.end[-1] - y.end[-1]) < _DRIFT_SECONDS + _DRIFT_SHARE * (x.end[-1] - began)
        for x, y in zip(a.traces, b.traces, strict=False)
    )


def same_entries(a: Metrics | None, b: Metrics | None) -> bool:
    """Whether one metrics file is a copy of the other, perhaps an earlier one."""
    if not (a and b and (count := min(len(a.time), len(b.time)))):
        return False
    return a.time[:count] == b.time[:count] and a.progress[:count] == b.progress[:count]


class Endings(NamedTuple):
    """How some episodes ended, by the metrics or by the trace."""

    progress: np.ndarray
    time: np.ndarray  # Seconds taken.
    end: np.ndarray  # The clock at the end.


def entries_fit(official: Endings, traced: Endings) -> np.ndarray:
    """Whether each entry of the metrics fits its traced episode."""
    truncated_from = official.progress + 0.5  # The middle of what the whole percent stands for.
    same_progress = np.abs(truncated_from - traced.progress) < _SLACK_PERCENT
    same_end = np.abs(official.end - traced.end) < _SLACK_SECONDS
    same_time = np.abs(official.time - traced.time) < _SLACK_SECONDS + _SLACK_SHARE * official.time
    one_clock = is_unix_time(official.end) == is_unix_time(traced.end)
    return same_progress & np.where(one_clock, same_end, same_time)


def shared_entries(metrics: Metrics, output: ProcessOutput) -> list[int]:
    """The places of the first entries whose episode numbers the output also has."""
    shared = np.isin(np.array(metrics.episode, int) - 1, list(output.episodes))
    return np.flatnonzero(shared & np.array(metrics.traced, bool))[:_EPISODES_COMPARED].tolist()


def agreement(metrics: Metrics | None, output: ProcessOutput) -> float:
    """From 0 to 1, how well metrics fit an output's episodes. 0 unless they describe most."""
    if not (metrics and output.episodes and (shared := shared_entries(metrics, output))):
        return 0
    progress, time, start = (
        np.array([column[at] for at in shared], float)
        for column in (metrics.progress, metrics.time, metrics.start)
    )
    official = Endings(progress, time / 1000, (start + time) / 1000)
    episodes = [output.episodes[int(metrics.episode[at]) - 1] for at in shared]
    traced = Endings(*np.array([(e.progress, e.end - e.start, e.end) for e in episodes]).T)
    if is_unix_time(traced.end[0]):
        errors, limit = np.abs(official.time - traced.time), _SAME_DURATION_SECONDS
    else:
        errors, limit = np.abs(official.end - traced.end), SAME_END_SECONDS
    error = np.median(np.nan_to_num(errors, nan=np.inf))
    score = entries_fit(official, traced).mean() - _SCORE_PER_SECOND * error
    return float(score) if error < limit and score > _LEAST_SCORE else 0


def describing_metrics(output: ProcessOutput, files: list[ProcessOutput]) -> ProcessOutput | None:
    """The metrics file that best describes an output's first episodes, if any does."""
    scores = {file: agreement(file.metrics, output.opening) for file in files}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else None
