"""Code for the reward runs when pasted, and pays as its sentence says."""

import html

import pytest

import analysis_helpers as ah
from analysis_helpers.cli.advise import _as_text
from analysis_helpers.topics.advice import snippets
from analysis_helpers.topics.reward.acceptance import text_faults, trial_faults

CORNER = {"section": "T1", "first_waypoint": 20, "last_waypoint": 30}
OVER_THE_LINE = {"section": "S1", "first_waypoint": 56, "last_waypoint": 12}
PARAMS = {
    "closest_waypoints": [25, 26], "speed": 2.0, "steering_angle": 0, "x": 0, "y": 0,
    "distance_from_center": 0, "is_left_of_center": True, "track_width": 1.0,
    "all_wheels_on_track": True, "objects_location": [], "objects_left_of_center": [],
}  # fmt: skip
NEAR = {"objects_location": [[0.5, 0]], "objects_left_of_center": [True]}
RIGHT = {"distance_from_center": 0.2, "is_left_of_center": False}
SWERVE = {"steering_angle": -15}


def half_less(habit):
    return snippets.pay_less(0.5, habit, [CORNER, OVER_THE_LINE])


CASES = [
    (half_less(snippets.speed(2.5, over=True)), {"speed": 3}, 0.5),
    (half_less(snippets.speed(1.5, over=False)), {"speed": 1}, 0.5),
    (half_less(snippets.line(0.1, left=True)), {"distance_from_center": 0.2}, 0.5),
    (half_less(snippets.line(0.1, left=True)), RIGHT, 0),
    (half_less(snippets.line(-0.1, left=False)), RIGHT, 0.5),
    (half_less(snippets.WHEEL_OFF), {"all_wheels_on_track": False}, 0.5),
    (half_less(snippets.STEERING), SWERVE | {"closest_waypoints": [58, 59]}, 0.5),
    (half_less(snippets.STEERING), SWERVE | {"closest_waypoints": [0, 1]}, 0.5),
    (half_less(snippets.STEERING), SWERVE | {"closest_waypoints": [40, 41]}, 0),
    (snippets.centre_line(), RIGHT, 0.4),
    (snippets.centre_line(), {"all_wheels_on_track": False}, 1),
    (snippets.keeping_clear(), NEAR, 0.5),
    (snippets.keeping_clear(), NEAR | RIGHT, 0),
    (snippets.keeping_clear(), NEAR | {"x": 2}, 0),
]
EVERY = "\n".join(dict.fromkeys([snippets.speed_bonus(2).code, *(c[0].code for c in CASES)]))


def source(code, reward=1.0):
    return f"def reward_function(params):\n    reward = {reward}\n{code}\n    return reward\n"


def pasted(code, reward=1.0):
    names = {}
    exec(source(code, reward), names)
    return names["reward_function"]


@pytest.mark.parametrize("reward", [1.0, -1.0])
@pytest.mark.parametrize(("snippet", "fault", "cost"), CASES)
def test_each_charges_for_its_habit_alone(snippet, fault, cost, reward):
    function = pasted(snippet.code, reward)
    assert function(PARAMS) == reward
    assert function(PARAMS | fault) == pytest.approx(reward - cost, abs=0.002)


def test_the_bonus_pays_for_one_steps_gain_and_forgets_between_episodes():
    function = pasted(snippets.speed_bonus(2).code, 0.0)
    steps = [(1, 1), (2, 2), (3, 4), (4, 3), (1, 9), (2, 10), (9, 50)]
    assert [function({"steps": s, "progress": p}) for s, p in steps] == [0, 2, 8, 0, 0, 2, 0]


def test_deepracer_on_aws_accepts_them(demo):
    assert text_faults(source(EVERY)) == []
    assert trial_faults(lambda: pasted(EVERY), demo.track) == []


def test_a_stretch_over_the_start_line_says_so():
    assert "S1 (from waypoint 56, over the start line, to 12)" in CASES[0][0].text


def test_the_advised_bonus_turns_the_reward_round(simulated):
    run = simulated(learns=False, exits=0.05, reward="slow", iterations=14)
    bonus = ah.replay_reward(run, pasted(ah.next_step(run).changes[0].code, 0.0))
    assert ah.reward_alignment(run).verdict == "pays_slow"
    assert ah.reward_alignment(run, run.steps["reward"] + bonus).verdict == "pays_fast"


def test_a_slower_entry_charges_the_faster_steps_at_that_corner_and_shows_as_code(
    simulated, tmp_path
):
    run = simulated(learns=False, exits=1.5, dangerous_corner="T3")
    step = ah.next_step(run)
    code, part = step.changes[1].code, run.select(iteration=range(2))
    paid = ah.replay_reward(part, pasted(code))
    corner = ah.sections(run).set_index("section").loc["T3"]
    at = part.steps[part.steps["waypoint"].between(corner.first_waypoint, corner.last_waypoint)]
    assert at["throttle"][paid == 0.5].min() > at["throttle"][paid == 1].max()
    assert f"\n{code}\n" in _as_text(run, step, 3, None)
    assert f">{html.escape(code)}</pre>" in step._repr_html_()
    assert f"```python\n{code}\n```" in ah.export_job(run, tmp_path)[0].read_text()
