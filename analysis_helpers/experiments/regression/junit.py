"""The outcomes of `pitwall check` as JUnit XML."""

from pathlib import Path
from xml.etree import ElementTree

from analysis_helpers.common.screen_lines import printable
from analysis_helpers.common.writing import Output
from analysis_helpers.experiments.regression.checking import Outcome

_SUITE = "pitwall check"
_HEAD_BYTES = 200  # The suite's name is the first attribute.


def junit_folder(path: Path) -> Output:
    """The folder of the XML file, in which only an earlier result may be replaced."""
    return Output(path.parent, recognise=_is_empty_or_a_result)


def _is_empty_or_a_result(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    return not head or f'<testsuite name="{_SUITE}"'.encode() in head


def write_junit(path: Path, outcomes: list[Outcome], skipped: list[str]) -> None:
    """A test case per outcome, and a skipped one for each name that was not reached."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=_SUITE,
        errors="0",
        tests=str(len(outcomes) + len(skipped)),
        failures=str(sum(not outcome.passed for outcome in outcomes)),
        skipped=str(len(skipped)),
    )

    def case(name: str, seconds: float) -> ElementTree.Element:
        attributes = {"name": printable(name), "time": f"{seconds:.3f}"}
        return ElementTree.SubElement(suite, "testcase", attributes, classname="pitwall.check")

    for outcome in outcomes:
        element = case(outcome.name, outcome.seconds)
        if not outcome.passed:
            lines = list(map(printable, outcome.lines))
            ElementTree.SubElement(element, "failure", message=lines[0]).text = "\n".join(lines)
    for name in skipped:
        ElementTree.SubElement(case(name, 0), "skipped", message="Stopped at the first failure.")
    junit_folder(path).write({path.name: ElementTree.tostring(root, "utf-8", xml_declaration=True)})
