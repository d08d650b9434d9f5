"""How a log ends decides whether its job is called healthy."""

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.health.trust import health_finding
from tests.loading.formats.test_formats import TRAINER
from tests.writers import drive, log_text, write


def traceback(raised, file="agent.py"):
    return f'Traceback (most recent call last):\n  File "{file}", line 1\n    f()\n{raised}\n'


SIMULATOR, TRAINED = log_text(drive(3)), "\n".join([*TRAINER, ""])
REPORT = "2021-07-30 04:00:00,358 sagemaker-containers ERROR    Reporting training FAILURE\n"
SCRIPT = "2019-06-06 10:44:23,909 sagemaker-containers ERROR    ExecuteUserScriptError:\n"
SAGEMAKERS_OWN = traceback("errors.ExecuteUserScriptError: ExecuteUserScriptError:")
FAILED = {
    "report": (TRAINED + REPORT + SAGEMAKERS_OWN, "The trainer crashed, after 1 episode."),
    "script": (TRAINED + SCRIPT + 'Command "python x.py"\n', "The trainer crashed"),
    "cause": (TRAINED + traceback("MemoryError") + REPORT + SAGEMAKERS_OWN, "out of memory"),
    "killed": (TRAINED + REPORT + SCRIPT + "ExitCode 137\n", "out of memory"),
    "before any episode": (REPORT, "The trainer crashed, during start-up."),
    "trainer's traceback": (TRAINED + traceback("ValueError: x"), "ended with an error"),
    "traceback": (SIMULATOR + traceback("KeyError: 'x'"), "with an error, after 3 episodes."),
    "unusual name": (SIMULATOR + traceback("Boom"), "ended with an error"),
    "then shut down": (
        SIMULATOR + traceback("MemoryError") + "[master] killing on exit\n" + traceback("OSError"),
        "out of memory",
    ),
}
HEALTHY = {
    "drove on": SIMULATOR.replace("bonus at step 3\n", traceback("KeyError: 'x'")),
    "trained on": traceback("KeyError") + TRAINED + traceback("KeyError") + TRAINER[2],
    "after the end": SIMULATOR
    + "Received termination signal from trainer\n"
    + traceback("OSError"),
    "stopped": SIMULATOR
    + traceback("rospy.exceptions.ROSInterruptException: ROS shutdown request"),
    "interrupted": TRAINED + traceback("KeyboardInterrupt") + REPORT,
    "terminated": TRAINED + REPORT + SCRIPT + "ExitCode 143\n",
    "destructor": SIMULATOR + "Exception ignored in: <function __del__>\n" + traceback("TypeError"),
    "video": SIMULATOR + traceback("ValueError: x", "agents_video_editor.py"),
}


@pytest.mark.parametrize("ending", FAILED)
def test_a_log_that_ends_in_an_error_has_failed(tmp_path, ending):
    log, words = FAILED[ending]
    run = ah.load_run(write(tmp_path, {"a.log": log}))
    assert ah.launch_check(run)["verdict"].tolist() == ["failed"]
    finding = health_finding(run)
    assert finding.verdict == "failed" and words in finding.text


@pytest.mark.parametrize("ending", HEALTHY)
def test_a_harmless_traceback_raises_no_alarm(tmp_path, ending):
    run = ah.load_run(write(tmp_path, {"a.log": HEALTHY[ending]}))
    assert ah.launch_check(run)["verdict"].tolist() == ["ok"]


def test_a_trainers_log_alone_is_told_its_episodes(tmp_path):
    lines = [TRAINER[1].replace("Episode=1", f"Episode={number}") for number in (1, 2, 3)]
    run = ah.load_run(write(tmp_path, {"a.log": "\n".join([TRAINER[0], *lines, ""])}))
    assert "received 3 episodes" in ah.launch_summary(run)
    with pytest.raises(ah.NoDataError, match="received 3 episodes"):
        health_finding(run)


def test_the_real_trainers_log_has_800_episodes(samples):
    run = ah.load_run(samples / "more" / "trainer-log-only")
    assert "received 800 episodes" in ah.launch_summary(run)
