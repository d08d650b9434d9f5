"""Each rule of DeepRacer on AWS's validator, as read in its source."""

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward import acceptance
from analysis_helpers.topics.reward.acceptance import text_faults, trial_faults
from analysis_helpers.topics.reward.checks import ACCEPTED
from tests.circuit import circuit, drive, write_run


@pytest.fixture
def no_flake8(monkeypatch):
    """It takes a process of its own, and the rules do not need it."""
    monkeypatch.setattr(acceptance, "_lint", lambda source: [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("import functools", "it imports functools"),
        ("from os.path import join", "it imports os.path"),
        ("def f(): import math", "imports belong at the top"),
        ("x = 1  # Downloaded from a friend.", '"load" may appear nowhere'),
        ("saved = 1", '"save" may appear nowhere'),
        ("x = float(eval('1'))", "eval() is not allowed"),
        ("x = '{}'.format(1)", "give '{}' a name"),
        ("x = abs(points[0].x)", "give points[0] a name"),
        ("x = (", "it is not valid Python"),
    ],
)
def test_a_broken_rule_is_named_with_its_line(no_flake8, line, words):
    (fault,) = text_faults(f"import math\n{line}\n")
    assert fault.startswith(f"line 2: {words}")


def test_what_the_validator_lets_through_is_no_fault(no_flake8):
    source = (
        "import numpy.linalg\nfrom shapely.geometry import Point\n"
        "x = Point(0, 0).buffer(1).area\ny = numpy.eval(1)\nz = f(key=a[0].b)\nLOAD = 1\n"
    )
    assert text_faults(source) == []
    assert text_faults("#" * 140_000) == []
    assert text_faults("#" * 140_001) == ["it has 140,001 characters, and the most is 140,000"]


def test_flake8_runs_with_the_validators_options():
    lines = [
        "import math",
        "import random  # noqa: F401",
        "a = 1+2 # é" + "x" * 200 + " ",  # E226, E261, E501 and W291 are let through.
        "b=nothing",
        "c = (1,  2)",  # flake8's defaults would let E241 through.
    ]
    found = [fault.split()[1:3] for fault in text_faults("\r\n".join(lines))]
    assert sorted(found) == [["1:", "F401"], ["4:", "E225"], ["4:", "F821"], ["5:", "E241"]]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda p: 1, "returned 1, and it takes a float"),
        (lambda p: 0 if p["is_offtrack"] else 1.0, "off the track"),
        (lambda p: 20.0 * p["steps"], "at the finish"),
        (lambda p: p["projection_distance"], "KeyError: 'projection_distance'"),
        (lambda p: 1 / p["progress"], "ZeroDivisionError"),
        (lambda p: 1.0 if p["waypoints"] else 0.0, "truth value of an array"),
        (lambda p, extra=1: 1.0, "exactly one parameter"),
        (lambda p: p["x"] + p["objects_distance"][p["closest_objects"][1]], None),
    ],
)
def test_the_trial_calls(function, words):
    faults = trial_faults(lambda: function, circuit())
    assert [words in fault for fault in faults] == ([True] if words else [])


def test_a_file_gets_the_check_and_a_callable_does_not(tmp_path, no_flake8):
    run = write_run(tmp_path, circuit(), [[drive(circuit(), 0)]])
    path = tmp_path / "mine.py"
    path.write_text("import time\ndef reward_function(params):\n    return 1\n")
    check = ah.check_reward(run, path).set_index("check").loc[ACCEPTED]
    assert check["result"] == "fail"
    assert "line 1: it imports time" in check["detail"] and "returned 1," in check["detail"]
    assert ACCEPTED not in ah.check_reward(run, lambda params: 1)["check"].tolist()
