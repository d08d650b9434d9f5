"""Rewards that a replay alone would pass, and sound ones that the probes must not blame."""

import math
import random

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward import watchdog
from analysis_helpers.topics.reward.checks import describe_checks, trials
from analysis_helpers.topics.reward.teaching import Check
from tests.circuit import circuit, drive, write_run

WHEELS, EDGE = "does not pay for wheels off", "does not pay for the edge"
STEERING, SLOW = "does not pay for hard steering", "does not pay for a low speed"
FAST_LAP, LINES, FITS = "runs on a faster lap", "every line ran", "fits the track"
TRACK = circuit()


@pytest.fixture(scope="module")
def laps(tmp_path_factory):
    """Slow laps with every wheel on the track, and one exit."""
    episodes = [drive(TRACK, 0, speed=1, weave=0.1), drive(TRACK, 1, share=0.3, weave=0.1)]
    return write_run(tmp_path_factory.mktemp("laps"), TRACK, [episodes])


def tried(run, function):
    return {check.check: check for check in trials(run, function, is_file=False)}


def share(params):
    return params["distance_from_center"] / params["track_width"]


@pytest.mark.parametrize(
    ("function", "check"),
    [
        (lambda p: p["speed"] ** 2 * (1.0 if not p["all_wheels_on_track"] else 0.3), WHEELS),
        (lambda p: p["speed"] ** 2 * (0.1 + share(p)), EDGE),
        (lambda p: p["speed"] ** 2 + (share(p) > 0.4), EDGE),
        (lambda p: p["speed"] ** 2 + (0.2 < share(p) < 0.3), EDGE),
        (lambda p: p["speed"] ** 2 * (1 + abs(p["steering_angle"]) / 30), STEERING),
        (lambda p: p["speed"] ** 2 + (abs(p["steering_angle"]) > 20), STEERING),
        (lambda p: 5 - p["speed"], SLOW),
    ],
)
def test_a_bad_incentive_fails_its_probe_and_no_other(laps, function, check):
    assert [c.check for c in tried(laps, function).values() if c.result != "pass"] == [check]


class DistanceMoved:
    """Keeps state, and would take a sideways jump for speed."""

    last = None

    def __call__(self, params):
        before, self.last = self.last, complex(params["x"], params["y"])
        return 0 if before is None else min(abs(self.last - before), 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: p["speed"] ** 2 * (1.0 if p["all_wheels_on_track"] else 0.3),
        lambda p: 1 - share(p),
        lambda p: 1 + p["is_left_of_center"] * min(share(p), 0.3),  # The inner lane.
        lambda p: 60 - abs(p["steering_angle"] - 25 * math.sin(p["progress"])),  # Aims somewhere.
        lambda p: (
            3 - abs(p["speed"] - (1.3 if p["progress"] % 20 < 12 else 2))
        ),  # Brakes for bends.
        lambda p: p["progress"] / p["steps"],
        lambda p: random.random(),
        DistanceMoved(),
    ],
)
def test_a_sound_incentive_fails_no_probe(laps, function):
    random.seed(0)
    assert "fail" not in [check.result for check in tried(laps, function).values()]


@pytest.mark.parametrize(
    ("function", "check", "side"),
    [
        (lambda p: 40 - p["steering_angle"], STEERING, "right"),
        (lambda p: 1 + p["is_left_of_center"] * share(p), EDGE, "left"),
    ],
)
def test_paying_for_one_side_everywhere_is_questioned(laps, function, check, side):
    found = tried(laps, function)[check]
    assert found.result == "unclear" and f"to the {side} only" in found.detail


def test_the_detail_gives_the_shares_that_earn_more_and_less(laps):
    def mixed(params):
        return 2 + (not params["all_wheels_on_track"]) * (1 if params["steps"] % 4 else -1)

    check = tried(laps, mixed)[WHEELS]
    assert check.result == "unclear"
    assert "more in 75%" in check.detail and "less in 25%" in check.detail


def write(tmp_path, *lines):
    path = tmp_path / "mine.py"
    path.write_text("\n".join(["def reward_function(params):", *lines, ""]))
    return path


@pytest.mark.parametrize(
    ("condition", "bonus", "words"),
    [
        ("< 120", "bonsu", "NameError: name 'bonsu' is not defined, at line 3 of mine.py"),
        ("in range(150, 200)", "1 / 0", "at 2 m/s, the reward function raised ZeroDivisionError"),
        ("< 120", "1e6", "returned 1e+06"),
    ],
)
def test_a_fault_in_a_bonus_that_no_logged_lap_won_is_found(
    laps, tmp_path, condition, bonus, words
):
    test = f"    if params['progress'] == 100 and params['steps'] {condition}:"
    path = write(tmp_path, test, f"        return {bonus}", "    return params['speed']")
    table = ah.check_reward(laps, path).set_index("check")
    assert (table["result"]["runs"], table["result"][FAST_LAP]) == ("pass", "fail")
    assert words in table["detail"][FAST_LAP]


def test_a_crash_with_a_wheel_off_fails_that_probe(laps):
    check = tried(laps, lambda p: 1 / p["all_wheels_on_track"])[WHEELS]
    assert check.result == "fail" and "ZeroDivisionError" in check.detail


def test_lines_that_never_ran_are_quoted(laps, tmp_path):
    path = write(
        tmp_path,
        '    """Its docstring is no line to run."""',
        "    if params['is_offtrack']:",
        "        return 0.0",
        "    if params['speed'] > 40:",
        "        return unused()",
        "    return 1.0",
        "def unused():",
        "    return 2.0",
    )
    check = tried(laps, path)[LINES]
    assert check.result == "unclear"
    assert check.detail.split("\n")[1:] == ["line 6: return unused()", "line 9: return 2.0"]


def test_lines_are_listed_for_a_callable_too(laps):
    def mine(params):
        if params["heading"] > 180:
            return "never"
        return 1

    assert tried(laps, mine)[LINES].detail.endswith('return "never"')


@pytest.mark.parametrize(
    ("points", "result"),
    [
        (TRACK.center, "pass"),
        (TRACK.center[::-1], "unclear"),
        (circuit(-0.25).center, "fail"),
        ([(step / 10, step % 3) for step in range(200)], None),  # No lap.
        ([(1 + step % 4, 2) for step in range(200)], None),
    ],
)
def test_a_line_written_into_the_function_must_lie_on_the_track(laps, tmp_path, points, result):
    rows = [[float(x), float(y), 2.0] for x, y in points]
    check = tried(laps, write(tmp_path, f"    line = {rows}", "    return line[0][2]")).get(FITS)
    assert (check and check.result) == result
    assert result is None or "from line 2" in check.detail


def test_the_reward_exported_for_another_track_fails(demo, tmp_path):
    reward = ah.export_line(ah.racing_line(TRACK), tmp_path)[-1]
    check = ah.check_reward(demo, reward).set_index("check").loc[FITS]
    assert check["result"] == "fail" and "made for another track" in check["detail"]


def test_the_summary_names_what_was_not_settled_or_not_checked():
    text = describe_checks([Check("a", "pass", ""), Check("b", "unclear", "")])
    assert text.startswith('No check failed. Not settled: "b".') and "DeepRacer on AWS" in text
    assert describe_checks([Check("a", "fail", ""), Check("b", "fail", "")]).startswith(
        'It fails "a" and "b".'
    )


@pytest.mark.parametrize(
    ("condition", "check"), [("True", "runs"), ("params['speed'] > 3.5", FAST_LAP)]
)
def test_a_function_that_hangs_is_stopped(laps, tmp_path, monkeypatch, condition, check):
    monkeypatch.setattr(watchdog, "PATIENCE", 0.5)
    path = write(tmp_path, f"    while {condition}: pass", "    return 1.0")
    detail = ah.check_reward(laps, path).set_index("check")["detail"][check]
    assert "hangs" in detail and "line 2 of mine.py" in detail


def test_a_file_that_hangs_as_it_is_imported_is_stopped(laps, tmp_path, monkeypatch):
    monkeypatch.setattr(watchdog, "PATIENCE", 0.3)
    (path := tmp_path / "stuck.py").write_text("while True: pass")
    with pytest.raises(ah.PitwallError, match=r"hangs.*line 1 of stuck\.py"):
        ah.replay_reward(laps, path)
