from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.actions.limits import actions_finding
from tests.planted import Plan, drawn, planted_run

ACTIONS = [(0, 3), (0, 1), (-30, 2), (0, 2), (15, 2)]  # The first three are the limits.


@pytest.fixture(scope="module")
def laps(tmp_path_factory):
    return planted_run(tmp_path_factory.mktemp("m"), [Plan()] * 8)


def using(run, parts, finishes=True):
    """The run with each action taken for these parts of the steps."""
    action = np.resize(np.repeat(range(5), parts), len(run.steps))
    steering, throttle = np.array(ACTIONS, float)[action].T
    listed = [{"steering_angle": angle, "speed": speed} for angle, speed in ACTIONS]
    return replace(
        run,
        steps=run.steps.assign(action=action, steering=steering, throttle=throttle),
        episodes=run.episodes.assign(complete=finishes),
        settings=replace(run.settings, action_space=listed),
    )


@pytest.mark.parametrize(
    ("parts", "finishes", "verdict", "words"),
    [
        ([6, 1, 1, 1, 1], True, "saturated", ["top speed (3 m/s)", "is 60% of steps"]),
        ([1, 6, 1, 1, 1], True, "saturated", ["lowest speed (1 m/s)"]),
        ([1, 1, 7, 1, 0], True, "saturated", ["full lock (30°)", "1 of 5 actions is idle"]),
        ([1, 1, 1, 0, 0], True, "idle", ["2 of 5 actions are idle", "under 4.0%", "15° 2 m/s"]),
        ([2, 3, 2, 2, 1], True, "balanced", ["used, 15° 2 m/s", "speed (1 m/s)", "give 20%"]),
        ([9, 3, 3, 3, 2], True, "unclear", ["leans on its top speed", "gets 45%"]),
        ([1, 1, 1, 1, 1], False, "unclear", ["before it finishes laps"]),
    ],
)
def test_the_words_follow_the_end_that_is_used(laps, parts, finishes, verdict, words):
    finding = actions_finding(using(laps, parts, finishes))
    assert finding.verdict == verdict
    assert [part for part in words if part not in finding.text] == []


def test_the_most_favoured_limit_is_judged_against_chance(laps):
    run = using(laps, [3, 2, 2, 2, 1])
    # Two of six actions have the top speed, so its 30% of steps is less than chance.
    listed = [*run.settings.action_space, {"steering_angle": 5, "speed": 3}]
    run = replace(run, settings=replace(run.settings, action_space=listed))
    run.steps.loc[run.steps.index[::20], ["action", "steering", "throttle"]] = 5, 5.0, 3.0
    assert "favoured limit, top speed" not in actions_finding(run).text
    assert "favoured limit" in actions_finding(run).text


def test_the_chart_of_limits(laps):
    ax = ah.plot_action_limits(using(laps, [5, 2, 1, 1, 1]))
    assert [bar.get_width() for bar in ax.containers[0]] == pytest.approx([50, 20, 10], abs=1)
    assert ax.get_ylim() == (2.5, -0.5)
    assert list(drawn(ax, "if all").get_xdata()) == pytest.approx([20, 20, 20])


def test_the_end_of_a_continuous_range_is_its_last_twentieth(laps):
    ranges = {"steering_angle": {"low": -30, "high": 30}, "speed": {"low": 1, "high": 3}}
    throttle = np.resize([2.95, 2.95, 2.85, 1.05], len(laps.steps))
    steps = laps.steps.assign(action=np.nan, throttle=throttle)
    run = replace(laps, steps=steps, settings=replace(laps.settings, action_space=ranges))
    table = ah.action_limits(run)
    assert table["value"].tolist() == [3, 1, 30]
    assert table["share"].tolist() == pytest.approx([50, 25, 0], abs=1)
    assert table["even"].tolist() == pytest.approx([5, 5, 5])


def test_a_shares_interval_is_students_over_the_episodes(laps):
    run = using(laps, [1, 1, 1, 1, 1])
    run.steps["throttle"] = np.where(run.steps["episode"] < 4, 2.0, 3.0)
    top = ah.action_limits(run).iloc[0]
    # Four episodes at 100% and four at 0%. The 97.5% point of t with 7 degrees of freedom is 2.365.
    reach = 2.365 * np.std([100, 0] * 4, ddof=1) / np.sqrt(8)
    assert [top["low"], top["high"]] == pytest.approx([50 - reach, 50 + reach], abs=0.05)


def test_a_few_episodes_are_not_judged(tmp_path):
    with pytest.raises(ah.NoDataError, match="in 2 episodes are too few"):
        actions_finding(planted_run(tmp_path, [Plan(0.5)] * 2))
