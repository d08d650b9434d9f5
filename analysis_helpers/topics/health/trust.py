"""Can this run be trusted?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.common.wording import counted, listed, numbered
from analysis_helpers.run.run import Run
from analysis_helpers.run.steps import is_unix_time
from analysis_helpers.run.track_search import REBUILT
from analysis_helpers.topics.finding import NO_NUMBER, Finding
from analysis_helpers.topics.health import timing as health
from analysis_helpers.topics.health.launch import launch_check
from analysis_helpers.topics.training.performance import last_iterations, performance_of

# Milliseconds between steps, where 67 is on time. Healthy real runs have medians of 66 to 69,
# and 95th percentiles below this.
SLOW_MEDIAN, SLOW_TAIL = 75, 110
LONG_STALL = 1000  # Milliseconds. A car crosses the track in that time.
STALL_SHARE = 0.002  # Of steps: about one stall in every two or three laps.
FEW_STALLS = 2  # So many can befall the shortest healthy job.
# By default starts go round 20 places, so one place's share says nothing before 20 episodes.
ONE_START_SHARE, ROUND_OF_STARTS = 0.8, 20
_SAMPLED_STEPS = 300_000  # Enough for percentiles to the millisecond.


def health_finding(run: Run) -> Finding:
    """The estimate is the median milliseconds between steps, within the middle 90% of steps."""
    number = NO_NUMBER
    if len(run.episodes):
        intervals = health.step_intervals(run)
        intervals = intervals[:: len(intervals) // _SAMPLED_STEPS + 1]
        if np.isfinite(intervals).any():
            number = Interval(*1000 * np.nanquantile(intervals, [0.5, 0.05, 0.95]).astype(float))
    if failed := failure(run):
        return Finding("failed", failed.cause, number)
    if run.damage:
        return Finding(
            "warning", f"Part of it may be missing. {run.damage} Fetch it again.", number
        )
    if run.episodes.empty and len(run.trainer_episodes):
        raise NoDataError(
            f"The trainer received {counted(len(run.trainer_episodes), 'episode')} and logged no"
            " fatal error. To check the simulator, add its log or the job's traces."
        )
    if np.isnan(number.estimate):
        raise NoDataError("The source has too few steps to check. Add the job's traces or its log.")
    worries = list(_worries(run))
    if worries:
        faults = "; ".join(fault for fault, _ in worries)
        return Finding("warning", f"{faults[0].upper()}{faults[1:]}. {worries[0][1]}.", number)
    timing = f"{number.estimate:.0f} ms apart ({number.low:.0f}-{number.high:.0f})"
    track = "was rebuilt from the logs" if run.track and run.track.rebuilt else "fits"
    whole = ", no iteration is missing," if run.kind == "training" else ""
    text = f"The job ran soundly. Steps came {timing}{whole} and the track {track}."
    if count := sum(REBUILT not in reason for reason in run.problems["reason"]):  # That was said.
        advice = f" Read the {counted(count, 'problem')} listed for its files."
        return Finding("ok", text + advice, number)
    return Finding("ok", text, number)


class Diagnosis(NamedTuple):
    cause: str
    cure: str


def failure(run: Run) -> Diagnosis | None:
    """Why a container ended in an error or never started, if one did."""
    launches = launch_check(run)
    for verdict in "failed", "stalled":
        for text in launches.loc[launches["verdict"] == verdict, "text"]:
            cause, _, cure = text.partition(". ")
            return Diagnosis(f"{cause}.", cure)
    return None


def same_starts(run: Run) -> str:
    """That a training job's workers hardly vary their start, or nothing if they do."""
    if run.kind != "training" or not run.episodes["standing_start"].any():
        return ""
    starts = health.start_coverage(run)
    stuck = starts[(starts["share"] > ONE_START_SHARE) & (starts["episodes"] >= ROUND_OF_STARTS)]
    if stuck.empty:
        return ""
    places = stuck["waypoint"].unique()
    return (
        f"nearly every episode{_on(run, stuck['worker'], 'of')} starts at the same "
        f"place (waypoint{'s' * (len(places) > 1)} {listed(places)})"
    )


def _worries(run: Run) -> Iterator[tuple[str, str]]:
    """What is wrong and what follows from it, the gravest first."""
    timing = health.step_timing(run)
    slow = timing[(timing["median_ms"] > SLOW_MEDIAN) | (timing["p95_ms"] > SLOW_TAIL)]
    if len(slow):
        yield _late_steps(run, slow)
    performance = performance_of(run)
    if not performance["traced"].all():
        traced, last = last_iterations(performance)
        yield (
            f"the traces stop at iteration {traced}, and the metrics go on to {last}",
            "Most findings need traces: add the later ones",
        )
    gaps = health.missing_iterations(run)
    if len(gaps):
        spans = sorted({(gap.first, gap.last) for gap in gaps.itertuples()})
        yield (
            f"the traces lack {listed((numbered('iteration', *span) for span in spans), 3)}"
            f"{_on(run, gaps['worker'].unique(), 'of')}",
            "The findings use the rest; add the missing files if you have them",
        )
    if fault := same_starts(run):
        yield fault, "So the lap is practised unevenly"
    count, longest = timing["stalls"].sum(), timing["longest_ms"].max()
    if longest > LONG_STALL or count > max(STALL_SHARE * timing["steps"].sum(), FEW_STALLS):
        yield (
            f"the simulator stalled {counted(count, 'time')}, for up to {longest / 1000:.1f} s",
            "The car drives blind in a stall: look up those episodes in the run_health notebook",
        )
    if run.track is None:
        yield "no track fits or can be rebuilt", "Pass track= with the track's .npy file"
    elif run.track.partial:
        yield "the track is only partly rebuilt", "Pass track= with the track's .npy file"


def _late_steps(run: Run, slow: pd.DataFrame) -> tuple[str, str]:
    usual, tail = slow["median_ms"].max(), slow["p95_ms"].max()
    how = f"usually {usual:.0f}" if usual > SLOW_MEDIAN else f"one in 20 over {tail:.0f}"
    fault = f"steps came late{_on(run, slow['worker'])} ({how} ms apart, where 67 is on time)"
    if is_unix_time(run.episodes["start"].min()):
        return fault, (
            "These logs keep real time, so a slow simulator makes the car look slow too: "
            "compare its times and speeds only within this run"
        )
    return fault, "The car then steers less often than in a race: give the simulator more CPU"


def _on(run: Run, workers: np.ndarray, word: str = "on") -> str:
    if len(workers) == run.episodes["worker"].nunique() > 2:
        return f" {word} {len(workers)} workers"
    several = run.episodes["worker"].nunique() > 1 or any(workers)
    return f" {word} worker{'s' * (len(workers) > 1)} {listed(workers)}" if several else ""
