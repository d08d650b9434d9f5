from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.topics.reward import alignment


@pytest.mark.parametrize(
    ("reward", "discount", "gain", "verdict"),
    [
        ("step", 1, -10, "pays_slow"),  # A tenth fewer steps.
        ("fine", 1, 10, "pays_fast"),
        ("progress", 1, 0, "unclear"),
        ("squared", 1, 10, "pays_fast"),  # A tenth fewer steps, each worth a fifth more.
        ("step", 0.5, 0, "unclear"),  # The end of the episode is too far off to matter.
    ],
)
def test_alignment_agrees_with_hand_calculation(demo, reward, discount, gain, verdict):
    steps = demo.steps
    moved = steps.groupby("episode")["progress"].diff().where(steps["step"] > 2)
    rewards = {"step": 0 * moved + 1, "fine": 0 * moved - 1, "progress": moved, "squared": moved**2}
    found = ah.reward_alignment(demo, rewards[reward], discount=discount)
    assert found.verdict == verdict
    assert found.gain.estimate == pytest.approx(gain, abs=0.7)


def test_what_a_pass_does_to_later_rewards_counts(demo):
    steps = demo.steps
    bonus = (steps["progress"] >= 100) * 1e4 / steps["step"]
    assert ah.reward_alignment(demo, bonus + 1e-3, discount=1).verdict == "pays_fast"


def test_an_unknown_discount_that_matters_is_unclear(demo):
    run = replace(
        demo,
        settings=replace(demo.settings, hyperparameters={}),
        steps=demo.steps.assign(reward=1.0),
    )
    row = ah.findings(run).set_index("topic").loc["reward_alignment"]
    assert row["verdict"] == "unclear" and "hyperparameters.json" in row["text"]
    with pytest.raises(ah.NoDataError, match="zero"):
        ah.reward_alignment(demo, pd.Series(0.0, demo.steps.index))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_table_of_passes_has_the_sign_of_the_gain(demo, sign):
    found = ah.reward_alignment(demo, pd.Series(-sign, demo.steps.index), discount=1)
    passes = found.passes
    slope = np.polyfit(passes["quicker"], passes["earns"], 1, w=np.sqrt(passes["weight"]))[0]
    assert 10 * slope == pytest.approx(found.gain.estimate) == pytest.approx(10 * sign, abs=0.7)
    times = alignment._passes(demo).groupby("stratum")["time"]
    assert (passes["quicker"][times.idxmin()] > 0).all()


@pytest.mark.parametrize(
    ("gain", "verdict", "size", "meaning"),
    [
        ((5, 4, 6), "pays_fast", "5.0% more (4.0-6.0)", "pays for speed"),
        ((-5, -6, -4), "pays_slow", "5.0% less (4.0-6.0)", "pays for slow driving"),
        ((1, 0.8, 1.2), "unclear", "1.0% more (0.8-1.2)", "hardly cares"),
        ((3, 0.2, 5.8), "unclear", "3.0% more (0.2-5.8)", "leans to speed"),
        ((-3, -5.8, -0.2), "unclear", "3.0% less (0.2-5.8)", "leans to slow driving"),
        ((-2, -7, 3), "unclear", "2.0% less (-3.0 to +7.0)", "do not settle"),
    ],
)
def test_the_words_agree_with_the_gain(demo, monkeypatch, gain, verdict, size, meaning):
    gain = Interval(*gain)
    found = alignment.Alignment(alignment._verdict(gain), gain, 0.99, None, None)
    monkeypatch.setattr(alignment, "reward_alignment", lambda *_, **__: found)
    finding = alignment.alignment_finding(demo)
    assert finding.verdict == verdict and meaning in finding.text
    assert finding.text.endswith(f". A pass that is 10% quicker earns {size} at discount 0.99.")


def test_iterations_of_one_episode_are_pooled_by_eight(demo):
    single = replace(
        demo,
        steps=demo.steps.assign(iteration=demo.steps["episode"]),
        episodes=demo.episodes.assign(iteration=demo.episodes["episode"]),
    )
    pools = np.unique(ah.reward_alignment(single).passes["iteration"])
    assert set(np.diff(pools)) == {8}


def test_a_finish_bonus_that_ignores_time_favours_neither(demo):
    steps = demo.steps
    moved = steps.groupby("episode")["progress"].diff().where(steps["step"] > 2)
    found = ah.reward_alignment(demo, moved + 1000 * (steps["progress"] >= 100), discount=1)
    assert found.verdict == "unclear"


def test_the_interval_is_a_jackknife_over_the_recent_iterations(demo):
    found = ah.reward_alignment(demo)
    rest = found.groups.sum() - found.groups
    error = np.sqrt(14 * (rest["top"] / rest["bottom"]).var(ddof=0))
    assert len(rest) == 15
    assert found.gain.high - found.gain.estimate == pytest.approx(2.1448 * error, rel=1e-4)  # t(14)
