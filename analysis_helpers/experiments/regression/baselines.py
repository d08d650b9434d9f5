"""Check new traces against their baselines, or make them the baselines."""

from collections.abc import Iterator, Mapping

import numpy as np

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.wording import counted
from analysis_helpers.common.writing import RefusedError
from analysis_helpers.experiments.formats.cells import csv_bytes
from analysis_helpers.experiments.regression.compare import Tolerance, TraceCheck, compare_traces
from analysis_helpers.experiments.regression.pairing import Pair
from analysis_helpers.experiments.regression.store import Baselines
from analysis_helpers.experiments.regression.traces import Trace, read_trace
from analysis_helpers.sources.files import File
from analysis_helpers.sources.listing import read_all

_BASELINE, _NEW = "Baseline", "New trace"


def compare_pairs(
    pairs: list[Pair], tolerances: Mapping[str, Tolerance], ignore: list[str]
) -> Iterator[TraceCheck]:
    """A trace that is missing or unreadable, on either side, fails."""
    fetched = read_all([f for p in pairs if p.baseline and p.new for f in (p.baseline, p.new)])
    for pair in pairs:
        if not pair.baseline:
            fault = "No baseline. If this trace is right, add it with --update."
            yield TraceCheck(pair.name, fault)
        elif not pair.new:
            yield TraceCheck(pair.name, "No new trace for this baseline.")
        else:
            old_file, new_file = next(fetched), next(fetched)
            try:
                old, new = _read(_BASELINE, *old_file), _read(_NEW, *new_file)
            except UnreadableError as error:
                yield TraceCheck(pair.name, str(error))
                continue
            result = compare_traces(pair.name, old.cells, new.cells, tolerances, ignore)
            result.notes = pair.notes + _notes(_BASELINE, pair.baseline, old)
            result.notes += _notes(_NEW, pair.new, new)
            yield result


def update_baseline(baselines: Baselines, pair: Pair) -> list[str]:
    """Make the pair's new trace its baseline, or raise. Returns notes on what was repaired."""
    if pair.new is None:
        raise PitwallError("No new trace. Its baseline stays until you delete it.")
    new = _read(_NEW, *next(read_all([pair.new])))
    if pair.baseline and (reason := _reason_to_keep(pair.baseline, new)):
        place = baselines if baselines.is_file else baselines.below(pair.target)
        raise RefusedError(f"{place.location} was not replaced. {reason}")
    baselines.write(pair.target, csv_bytes(new.cells), over_a_baseline=bool(pair.baseline))
    return pair.notes + _notes(_NEW, pair.new, new)


def _reason_to_keep(file: File, new: Trace) -> str:
    """Why the file must not give way to the new trace, if it must not."""
    delete = "If the new trace is right, delete this file and update again."
    try:
        old = read_trace(file.read())
    except UnreadableError as error:
        return f"It cannot be read as a baseline. {error} {delete}"
    if old.is_raw_log:
        return "It is a trainer's own log, not a baseline. Name another place as BASELINE."
    if not old.layout and old.cells.column_names[0] != new.cells.column_names[0]:
        return "It is some other table, not a baseline. Name another place as BASELINE."
    if new.is_cut_off:
        return f"The new trace ends in mid-row, as a killed run's does. {delete}"
    if _stopped_early(old.steps(), new.steps()):
        return (
            f"It has {counted(old.cells.num_rows, 'row')} and the new trace only"
            f" {new.cells.num_rows:,}, as if that run was killed. {delete}"
        )
    return ""


def _stopped_early(old_steps: np.ndarray, new_steps: np.ndarray) -> bool:
    """Whether a run has fewer rows for another reason than longer episodes in the same steps."""
    if len(new_steps) >= len(old_steps):
        return False
    same_episodes = np.array_equal(new_steps, old_steps[: len(new_steps)])
    # The episode in which the steps run out is not logged, so a whole run may end one short.
    longest_episode = np.diff(new_steps).max(initial=0)
    return same_episodes or bool(new_steps[-1] + longest_episode < old_steps[-1])


def _read(side: str, file: File, data: bytes | PitwallError) -> Trace:
    try:
        if isinstance(data, PitwallError):
            raise data
        return read_trace(data)
    except UnreadableError as error:
        raise UnreadableError(f"{side} {file.path}: {error}") from None


def _notes(side: str, file: File, trace: Trace) -> list[str]:
    return [f"{side} {file.path}: {note}" for note in trace.notes]
