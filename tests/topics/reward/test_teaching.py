"""Every verdict on speed and safety, both ways round."""

import re
from dataclasses import replace

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward.alignment import alignment_finding
from analysis_helpers.topics.reward.compare import OldAndNew, logged_reward
from analysis_helpers.topics.reward.teaching import (
    RESULTS,
    SAFETY,
    SPEED,
    preferred,
    safety_check,
    speed_check,
)
from tests.circuit import circuit, drive, write_run


@pytest.fixture(scope="module")
def rewards(demo):
    """What some functions pay on the simulated run."""
    called, on_track = logged_reward(demo).notna(), demo.steps["status"] != "off_track"
    speed = demo.steps["throttle"].astype(float).where(called)
    fast = (speed**3).where(on_track, 0.001)
    return {
        "fast": fast,
        "flat": logged_reward(demo),
        "slow": 1 / speed**2,
        "leaves": fast - 100,
    }


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("flat", "fast", "The new reward better prefers fast driving."),
        ("fast", "flat", "The old reward better prefers fast driving."),
        ("flat", "slow", "Both pay for slow driving, the old reward less so."),
        ("slow", "flat", "Both pay for slow driving, the new reward less so."),
        ("flat", "leaves", "The old reward is the better one: the new one pays for leaving."),
        ("leaves", "flat", "The new reward is the better one: the old one pays for leaving."),
        ("leaves", "leaves", "Neither is fit to train on"),
        ("fast", "fast", "This run does not show"),
    ],
)
def test_the_better_reward_is_named(demo, rewards, old, new, words):
    assert preferred(OldAndNew(demo, rewards[old], rewards[new]), 0.999)[0].startswith(words)


def test_the_evidence_and_the_table_agree_with_the_verdict(demo, rewards):
    text, table = preferred(OldAndNew(demo, rewards["slow"], rewards["fast"]), 0.999)
    change, low, high = map(float, re.findall(r"[+-]\d+\.\d", text))
    old, new = (float(re.search(r"earns ([\d.]+)%", detail)[1]) for detail in table["detail"][:2])
    assert 0 < low < change < high
    assert "% less" in table["detail"][0] and "% more" in table["detail"][1]
    assert change == pytest.approx(new + old, abs=0.11)
    assert table[["check", "reward", "result"]].to_numpy().tolist() == [
        [SPEED, "old", "fail"],
        [SPEED, "new", "pass"],
        [SAFETY, "old", "pass"],
        [SAFETY, "new", "pass"],
    ]


def test_the_change_from_a_reward_to_its_opposite_is_twice_its_gain(demo, rewards):
    gain = ah.reward_alignment(demo, rewards["fast"], discount=0.999).gain
    text, _ = preferred(OldAndNew(demo, -rewards["fast"], rewards["fast"]), 0.999)
    assert re.findall(r"[+-]\d+\.\d", text) == [f"{2 * value:+.1f}" for value in gain]


@pytest.mark.parametrize("old", ["slow", "leaves"])
def test_a_reward_that_failed_a_check_is_not_called_better(demo, rewards, old):
    text, _ = preferred(OldAndNew(demo, rewards[old], rewards["fast"]), 0.999, ["varies"])
    assert text == 'Do not train on the new reward yet: it fails "varies".'


@pytest.mark.parametrize("hyperparameters", [{}, {"discount_factor": 0.9}])
def test_the_lab_and_the_findings_agree_on_the_logged_reward(demo, hyperparameters):
    run = replace(demo, settings=replace(demo.settings, hyperparameters=hyperparameters))
    finding = alignment_finding(run)
    check = speed_check(run, logged_reward(run), None)
    assert (check.result, check.detail) == (RESULTS[finding.verdict], finding.text)


def test_a_sure_but_tiny_effect_is_called_too_small(demo):
    # Paying for distance alone is neutral on speed, and a little more for speed tips it.
    def paid(tilt):
        return demo.steps["speed"].fillna(0).where(logged_reward(demo).notna()) ** (1 + tilt)

    check = speed_check(demo, paid(0.23), 0.999)
    assert (check.result, "hardly cares" in check.detail) == ("unclear", True)
    text, _ = preferred(OldAndNew(demo, paid(1), paid(1.03)), 0.999)
    assert text.startswith("This run does not show")
    assert text.endswith("more than chance, but is too small to matter.")


@pytest.fixture(scope="module")
def exits(tmp_path_factory):
    """Two laps, and then 20 episodes that leave the track after a few steps."""
    track = circuit()
    laps = [drive(track, number) for number in (0, 10)]
    short = [drive(track, number, share=0.05) for number in range(11, 31)]
    return write_run(tmp_path_factory.mktemp("exits"), track, [laps + short], per_iteration=22)


@pytest.mark.parametrize(
    ("tempting", "result"), [(0, "pass"), (1, "pass"), (2, "unclear"), (7, "unclear"), (8, "fail")]
)
def test_safety_counts_the_exits_that_paid_more_than_driving_on(exits, tempting, result):
    # At 1 a step and a discount of 0.5, driving on is worth 2. Wilson's lower bound is 18% for
    # 7 of 20, and 22% for 8.
    rewards = logged_reward(exits).astype(float)
    short = exits.episodes["episode"][~exits.episodes["complete"]]
    rewards[exits.steps["episode"].isin(short)] = 0  # Steps just before an exit do not count.
    rows = exits.steps.index[exits.steps["status"] == "off_track"]
    rewards[rows], rewards[rows[:tempting]] = 1.9, 2.1
    check = safety_check(exits, rewards, 0.5)
    assert check.result == result
    assert f"at {tempting} of 20 exits" in check.detail


def test_safety_needs_five_exits(tmp_path):
    track = circuit()
    episodes = [drive(track, 0), *(drive(track, number, share=0.05) for number in range(1, 6))]
    run = write_run(tmp_path, track, [episodes])
    assert ah.check_reward(run, lambda params: 1).set_index("check")["result"][SAFETY] == "pass"
    rewards = logged_reward(run).where(run.steps["episode"] < 5)
    assert safety_check(run, rewards, 0.9).detail.endswith("This run has 4.")
