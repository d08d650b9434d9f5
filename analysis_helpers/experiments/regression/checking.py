"""The outcomes of `pitwall check`, and their JUnit XML."""

import re
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.screen_lines import COLOUR
from analysis_helpers.common.writing import write_files
from analysis_helpers.experiments.regression.baselines import (
    Baselines,
    Pair,
    compare_pairs,
    pair_traces,
    update_baseline,
)
from analysis_helpers.experiments.regression.compare import Comparison
from analysis_helpers.experiments.regression.suite import OUTPUT, Command, Finished, run_commands

SHOWN_VALUES = 20
SHOWN_LINES = 40


@dataclass
class Outcome:
    """What became of one trace, or of one command with all its traces."""

    name: str
    passed: bool
    lines: list[str] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(frozen=True)
class Rules:
    tolerances: Mapping[str, str]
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
        if pair.new is None:
            yield Outcome(
                pair.name, False, ["No new trace. Its baseline stays until you delete it."]
            )
            continue
        try:
            yield Outcome(pair.name, True, ["Baseline written.", *update_baseline(baselines, pair)])
        except PitwallError as error:
            yield Outcome(pair.name, False, [str(error)])


def _lines(result: Comparison) -> list[str]:
    values = [
        f"  {column}: baseline {before[:60] or 'empty'}, new {after[:60] or 'empty'}"
        for column, before, after in (result.first_values.to_numpy() if result.changed else ())
    ]
    if len(values) > SHOWN_VALUES:
        values[SHOWN_VALUES:] = [f"  and {len(values) - SHOWN_VALUES} more columns"]
    findings = result.findings()
    end = len(findings) - len(result.notes)
    return findings[:end] + values + findings[end:]


def check_commands(
    baselines: Baselines, commands: list[Command], new: Path, jobs: int, rules: Rules
) -> Outcomes:
    """Run the commands, and check each one's traces against the baselines under its name."""
    with closing(run_commands(commands, new, jobs)) as runs:
        for run in runs:
            yield _judge(baselines.below(run.name), run, rules)


def _judge(baselines: Baselines, run: Finished, rules: Rules) -> Outcome:
    fault = run.fault
    if not fault:
        try:
            parts = list(check_pairs(baselines, pair_traces(baselines, run.output), rules))
        except PitwallError as error:
            fault = str(error)
    if fault:
        return Outcome(run.name, False, [fault, *_tail(run.output / OUTPUT)], run.seconds)
    lines = [f"{p.name}: " * (len(parts) > 1) + line for p in parts for line in p.lines]
    passed = all(part.passed for part in parts)
    lines += [f"Its traces and {OUTPUT} are in {run.output}."] * (not passed)
    return Outcome(run.name, passed, lines, run.seconds)


def _tail(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - 2**14))
        lines = stream.read().decode(errors="replace").splitlines()[-SHOWN_LINES:]
    return [f"End of {path}:", *(f"| {line}" for line in lines)] if lines else []


def printable(text: str) -> str:
    """Text without the control characters that steer a terminal or break XML."""
    return re.sub(
        r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", COLOUR.sub("", text)
    )


def write_junit(path: Path, outcomes: list[Outcome], skipped: list[str]) -> None:
    """A test case per outcome, and a skipped one for each name that was not reached."""
    failures = sum(not outcome.passed for outcome in outcomes)
    counts = {"tests": len(outcomes) + len(skipped), "failures": failures, "skipped": len(skipped)}
    root = ElementTree.Element("testsuites")
    attributes = {"name": "pitwall check", "errors": "0"} | {k: str(v) for k, v in counts.items()}
    suite = ElementTree.SubElement(root, "testsuite", attributes)

    def case(name: str, seconds: float) -> ElementTree.Element:
        own = {"classname": "pitwall.check", "name": printable(name), "time": f"{seconds:.3f}"}
        return ElementTree.SubElement(suite, "testcase", own)

    for outcome in outcomes:
        element, lines = case(outcome.name, outcome.seconds), list(map(printable, outcome.lines))
        if not outcome.passed:
            ElementTree.SubElement(element, "failure", message=lines[0]).text = "\n".join(lines)
    for name in skipped:
        ElementTree.SubElement(case(name, 0), "skipped", message="Stopped at the first failure.")
    write_files({path: ElementTree.tostring(root, "utf-8", xml_declaration=True)})
