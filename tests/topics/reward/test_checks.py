import math
import re

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward.compare import OldAndNew, logged_reward, reproduction
from analysis_helpers.topics.reward.teaching import SAFETY, SPEED, preferred
from tests.circuit import circuit, drive, write_run


@pytest.fixture(scope="module")
def laps(tmp_path_factory):
    """Laps at 1 and 2 m/s that logged a reward of 1 on every step."""
    track = circuit()
    episodes = [drive(track, number, speed=number + 1) for number in range(2)]
    return write_run(tmp_path_factory.mktemp("laps"), track, [episodes])


def fast(params):
    return params["speed"] ** 3 if params["all_wheels_on_track"] else 0.001


def compared(run, function):
    return OldAndNew(run, logged_reward(run), ah.replay_reward(run, function))


def test_a_sound_function_passes(demo):
    assert ah.check_reward(demo, fast)["result"].tolist() == ["pass"] * 11


@pytest.mark.parametrize(
    ("function", "check", "words"),
    [
        (lambda p: 1 / (p["steps"] - 9), "runs", "step 9 of episode 0.*ZeroDivisionError"),
        (lambda p: math.nan if p["steps"] == 9 else 1, "runs", "step 9 of episode 0.*NaN"),
        (lambda p: p["speeed"], "runs", "KeyError: 'speeed'"),
        (lambda p: 100_001 * (p["steps"] == 9), "within the limit", "step 9 of episode 0.*100001"),
        (lambda p: -math.inf if p["is_offtrack"] else 1, "within the limit", "-inf"),
        (lambda p: 0, "varies", "100.0%"),
        (lambda p: 1000 + p["speed"], "varies", "100.0%"),
        (lambda p: 0.001 if p["is_offtrack"] else 1, "varies", r"99\.\d%"),
        (lambda p: 1 / p["speed"], SPEED, "pays for slow driving"),
        (lambda p: -p["distance_from_center"], SAFETY, "Leaving paid more"),
        (lambda p: 1e4 if p["is_offtrack"] else fast(p), SAFETY, "Leaving paid more"),
    ],
)
def test_each_fault_fails_its_check(demo, function, check, words):
    table = ah.check_reward(demo, function).set_index("check")
    assert table["result"][check] == "fail"
    assert table["detail"].str.contains(words)[check]


def test_the_limit_itself_is_allowed_and_a_short_run_is_unclear(laps):
    table = ah.check_reward(laps, lambda p: 1e5 if p["steps"] % 2 else -1e5)
    assert table["result"].tolist()[:5] == ["pass", "pass", "pass", "unclear", "unclear"]


@pytest.mark.parametrize("discount", [0, 1.5, "0.9", math.nan])
def test_an_impossible_discount_is_refused(laps, discount):
    with pytest.raises(ah.PitwallError, match="discount must be"):
        ah.check_reward(laps, fast, discount=discount)


def test_scaling_a_reward_does_not_make_it_better(demo):
    scaled = OldAndNew(demo, logged_reward(demo), 50 * logged_reward(demo))
    assert preferred(scaled, 0.999)[0].startswith("This run does not show")
    for table in (scaled.by_section(), scaled.by_action(), scaled.by_lap(0.99)):
        assert table["new"].to_numpy() == pytest.approx(table["old"].to_numpy())


def test_reproduction_counts_driving_steps_and_shows_the_first_misses(laps):
    calls = len(laps.steps) - 2
    text, misses = reproduction(laps, lambda params: 2 if params["steps"] == 5 else 1)
    assert f"{calls - 2} of {calls}" in text
    assert misses[["episode", "step", "logged", "replayed"]].to_numpy().tolist() == [
        [0, 5, 1, 2],
        [1, 5, 1, 2],
    ]


@pytest.mark.parametrize(
    ("one_miss_in", "doubted", "blames_state"),
    [(1000, False, False), (10, True, True), (2, True, False)],
)
def test_reproduction_doubts_the_function_by_its_share_of_misses(
    laps, one_miss_in, doubted, blames_state
):
    text, _ = reproduction(laps, lambda params: 1 if params["steps"] % one_miss_in else 2)
    assert ("may not be the function" in text, "keeps state" in text) == (doubted, blames_state)
    assert float(re.search(r"([\d.]+)%", text)[1]) == pytest.approx(
        100 - 100 / one_miss_in, abs=0.5
    )
    assert "rebuilt" not in text


def test_the_details_give_the_range_and_the_share_near_the_median(laps):
    table = ah.check_reward(laps, lambda params: -3 if params["steps"] % 4 else 5)
    assert table["detail"][1] == "It pays from -3 to 5."
    assert re.fullmatch(r"75\.\d% of steps earn within 2% of its median, -3\.", table["detail"][2])


def test_the_tables_hold_the_values_worked_out_by_hand(laps):
    comparison = compared(laps, lambda params: 3 if params["speed"] == 2 else 1)
    assert comparison.by_action()["new"].to_numpy() == pytest.approx([0.5, 1.5], abs=0.01)
    # The first row pays nothing, and each later one 1.
    expected = [0.99 * (1 - 0.99 ** (steps - 1)) / 0.01 for steps in laps.episodes["steps"]]
    assert comparison.by_lap(0.99)["old"].to_numpy() == pytest.approx(expected)
    assert comparison.along(1, 0.5)["old_return"].tolist()[-3:] == [1.75, 1.5, 1]

    corner = ah.sections(laps).query("start < end").iloc[1]
    inside = compared(laps, lambda p: corner.start <= p["projection_distance"] < corner.end)
    assert inside.by_section().query("new > 0")["section"].tolist() == [corner.section]


@pytest.mark.filterwarnings("error")  # Python 3.15 warns of a traceback in a module with no loader.
def test_a_fault_in_a_file_is_quoted_without_a_warning(laps, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("def reward_function(params):\n    return __spec__.loader.path / 0\n")
    assert "TypeError" in (detail := ah.check_reward(laps, path)["detail"][0])
    assert "at line 2 of mine.py: return __spec__" in detail
    assert list(tmp_path.iterdir()) == [path]
