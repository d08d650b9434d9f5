import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from tests.experiments.files import pitwall, write
from tests.processes import assert_all_end

SCRIPT = """
import os, pathlib, subprocess, sys, time
task, output = sys.argv[1], pathlib.Path(os.environ["PITWALL_OUTPUT"])
def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)
if task == "hang":
    sleep = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
    children = [subprocess.Popen(sleep, start_new_session=own) for own in (False, True)]
    pids = [os.getpid(), *(child.pid for child in children)]
    pathlib.Path("pids.part").write_text(" ".join(map(str, pids)))
    os.rename("pids.part", "pids")
    time.sleep(600)
if task == "meet":
    pathlib.Path(sys.argv[2]).touch()
    wait_for(sys.argv[3])
if task == "crash-later":
    wait_for("pids")
if task.startswith("crash"):
    sys.exit("the optimiser exploded")
if task != "nothing":
    (output / "trace.csv").write_text("Episode #,Note\\n1," + sys.argv[-1] + "\\n")
"""


@pytest.fixture
def suite(tmp_path):
    def words(**tasks):
        write(tmp_path / "train.py", SCRIPT)
        commands = {name: f"python -S train.py {task}" for name, task in tasks.items()}
        path = write(tmp_path / "suite.yaml", json.dumps(commands))
        return "check", tmp_path / "golden", tmp_path / "new", "--suite", path

    return words


def assert_all_ended(folder):
    assert_all_end(map(int, (folder / "pids").read_text().split()))


def test_update_pass_and_fail(suite, tmp_path):
    first = pitwall(*suite(a="write 1", b="write 2"))
    assert first.exit_code == 1 and "--update" not in first.output
    assert "golden does not exist" in first.output.splitlines()[0]
    assert pitwall(*suite(a="write 1", b="write 2"), "--update").exit_code == 0
    assert pitwall(*suite(a="write 1", b="write 2")).output.endswith("2 of 2 passed\n")
    changed = suite(a="write 1", b="write $HOME")
    assert "Note: baseline 2, new $HOME" in pitwall(*changed).output
    assert pitwall(*changed, "--select", "a").output.endswith("1 of 1 passed\n")
    assert pitwall(*changed, "--exclude", "b*").exit_code == 0


def test_an_earlier_runs_trace_cannot_pass_for_this_one(suite):
    pitwall(*suite(a="write 1"), "--update")
    run = pitwall(*suite(a="nothing"))
    assert run.exit_code == 1 and "There is no trace" in run.output


def test_commands_run_side_by_side(suite):
    run = pitwall(*suite(a="meet a b", b="meet b a"), "--update", "-j", 2, "--timeout", 120)
    assert run.exit_code == 0


def test_the_first_failure_stops_the_rest(suite, tmp_path):
    words = suite(a="crash-later", b="hang", c="write 1")
    run = pitwall(*words, "-x", "-j", 2, "--junit", tmp_path / "out.xml")
    assert "| the optimiser exploded" in run.output and run.output.endswith("0 of 3 passed\n")
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    assert [case[0].tag for case in cases] == ["failure", "skipped", "skipped"]
    assert_all_ended(tmp_path)


def test_a_time_out_ends_the_whole_tree(suite, tmp_path, monkeypatch):
    # The time runs out just when the whole tree stands, however long that takes.
    clock = SimpleNamespace(sleep=time.sleep, monotonic=lambda: 3 * (tmp_path / "pids").exists())
    monkeypatch.setattr("analysis_helpers.experiments.regression.suite.time", clock)
    assert "Timed out after 2 s" in pitwall(*suite(a="hang"), "--timeout", 2).output
    assert_all_ended(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process(suite, tmp_path, number):
    # A test runner started in the background hands down an ignored SIGINT.
    code = "import signal; signal.signal(2, signal.default_int_handler)\n"
    code += "from analysis_helpers.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", code, *suite(a="hang")]) as process:
        while not (tmp_path / "pids").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
    assert process.returncode != 0
    assert_all_ended(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: x\na: y", "same name"),
        ("../a: x", "cannot name a folder"),
        ("a: {command: x, timout: 3}", "unknown key 'timout'"),
        ("a: {command: x, timeout: soon}", "number of seconds"),
        ("a: x > log", "no shell"),
        ("a: x 'y", "cannot be split"),
        ("a:", "needs a command"),
        ("- a", "names with their values"),
    ],
)
def test_a_bad_suite_is_explained(tmp_path, text, message):
    run = pitwall(
        "check", tmp_path / "a", tmp_path / "b", "--suite", write(tmp_path / "s.yaml", text)
    )
    assert run.exit_code == 2 and message in run.output


def test_a_missing_program_fails_only_its_command(tmp_path):
    path = write(tmp_path / "s.yaml", "a: no-such-program-here")
    run = pitwall("check", tmp_path / "a", tmp_path / "b", "--suite", path)
    assert run.exit_code == 1 and "Could not start" in run.output
