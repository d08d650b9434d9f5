"""The outcomes of `pitwall check`, for traces and for a suite's commands."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.experiments.regression.baselines import compare_pairs, update_baseline
from analysis_helpers.experiments.regression.compare import Tolerance, TraceCheck
from analysis_helpers.experiments.regression.pairing import Pair, pair_traces
from analysis_helpers.experiments.regression.store import Baselines
from analysis_helpers.experiments.regression.suite import OUTPUT, Command, Finished, run_commands

# So that one failure fits on a screen.
SHOWN_VALUES = 20
SHOWN_CHARACTERS = 60
SHOWN_LINES = 40
TAIL_BYTES = 400 * SHOWN_LINES  # A command's output may be too large to read whole.


@dataclass
class Outcome:
    """What became of one trace, or of one command with all its traces."""

    name: str
    passed: bool
    lines: list[str] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(frozen=True)
class Rules:
    tolerances: Mapping[str, Tolerance]
    ignore: list[str]
    update: bool


Outcomes = Generator[Outcome, None, None]


def check_pairs(baselines: Baselines, pairs: list[Pair], rules: Rules) -> Outcomes:
    """Compare each pair, or with `update` make its new trace the baseline."""
    if not rules.update:
        for result in compare_pairs(pairs, rules.tolerances, rules.ignore):
            yield Outcome(result.name, result.passed, _lines(result))
        return
    for pair in pairs:
        try:
            yield Outcome(pair.name, True, ["Baseline written.", *update_baseline(baselines, pair)])
        except PitwallError as error:
            yield Outcome(pair.name, False, [str(error)])


def _lines(result: TraceCheck) -> list[str]:
    values = [
        f"  {column}: baseline {_shown(old)}, new {_shown(new)}"
        for column, old, new in result.first_values.to_numpy()
    ]
    if len(values) > SHOWN_VALUES:
        values[SHOWN_VALUES:] = [f"  and {len(values) - SHOWN_VALUES} more columns"]
    return result.differences() + values + result.notes


def _shown(cell: str) -> str:
    return cell[:SHOWN_CHARACTERS] or "empty"


def check_commands(
    baselines: Baselines, commands: list[Command], new: Path, jobs: int, rules: Rules
) -> Outcomes:
    """Run the commands, and check each one's traces against the baselines under its name."""
    with closing(run_commands(commands, new, jobs)) as runs:
        for run in runs:
            yield _judge(baselines, run, rules)


def _judge(baselines: Baselines, run: Finished, rules: Rules) -> Outcome:
    def failed(fault: str) -> Outcome:
        return Outcome(run.name, False, [fault, *_tail(run.output / OUTPUT)], run.seconds)

    if run.fault:
        return failed(run.fault)
    own = baselines.below(run.name)
    try:
        pairs = pair_traces(own, run.output)
        if not rules.update:
            baselines.require()
        traces = list(check_pairs(own, pairs, rules))
    except PitwallError as error:
        return failed(str(error))
    if len(traces) == 1:
        lines = traces[0].lines
    else:
        lines = [f"{trace.name}: {line}" for trace in traces for line in trace.lines]
    passed = all(trace.passed for trace in traces)
    if not passed:
        lines.append(f"Its traces and {OUTPUT} are in {run.output}.")
    return Outcome(run.name, passed, lines, run.seconds)


def _tail(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - TAIL_BYTES))
        lines = stream.read().decode(errors="replace").splitlines()[-SHOWN_LINES:]
    return [f"End of {path}:", *(f"| {line}" for line in lines)] if lines else []
