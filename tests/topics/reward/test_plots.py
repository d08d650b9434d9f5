"""The data of each chart, for rewards whose values are known."""

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward import plots
from analysis_helpers.topics.reward.compare import OldAndNew, logged_reward
from tests.circuit import circuit, drive, write_run

SPEEDS = [1, 2, 1.5, 3]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Laps at those speeds, with a slow and a fast action in turn, and a logged reward of 1."""
    track = circuit()
    laps = [drive(track, number, speed=speed) for number, speed in enumerate(SPEEDS)]
    return write_run(tmp_path_factory.mktemp("laps"), track, [laps])


def against_logged(run, function):
    return OldAndNew(run, logged_reward(run), ah.replay_reward(run, function))


def bars(ax):
    return {series.get_label(): [bar.get_height() for bar in series] for series in ax.containers}


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_the_maps_show_what_each_reward_pays_in_each_place(run):
    rewards = (ah.replay_reward(run, lambda p, side=side: 9 + side * p["x"]) for side in (-1, 1))
    figure = plots.plot_on_track(OldAndNew(run, *rewards))
    for ax, name, side in zip(figure.axes[:2], ("old", "new"), (-1, 1), strict=True):
        assert f"The {name} reward" in ax.get_title("left")
        cells = ax.images[-1].get_array()
        x = np.linspace(*ax.images[-1].get_extent()[:2], cells.shape[1])
        assert np.abs(cells - (9 + side * x)).max() < 0.2  # A cell is 0.15 m wide.


def test_a_corner_that_pays_more_has_the_tallest_new_bar(run):
    sections = ah.sections(run)
    corner = sections.query("start < end").iloc[1]
    inside = against_logged(
        run, lambda p: 1 + (corner.start <= p["projection_distance"] < corner.end)
    )
    ax = plots.plot_by_section(inside)
    assert [label.get_text() for label in ax.get_xticklabels()] == sections["section"].tolist()
    assert {label.get_rotation() for label in ax.get_xticklabels()} == {0}
    heights = bars(ax)
    assert heights["old"] == pytest.approx([1] * len(sections))
    expected = np.where(sections["section"] == corner.section, 2, 1) / inside.new.mean()
    assert heights["new"] == pytest.approx(expected)


def test_actions_run_from_slow_to_fast_with_the_old_bar_on_the_left(run):
    ax = plots.plot_by_action(against_logged(run, lambda p: 3 if p["speed"] == 2 else 1))
    assert bars(ax) == {"old": [1, 1], "new": pytest.approx([0.5, 1.5], abs=0.01)}
    assert {label.get_rotation() for label in ax.get_xticklabels()} == {0}
    old, new = ax.containers
    assert old[0].get_center()[0] < ax.get_xticks()[0] < new[0].get_center()[0]


def test_an_episode_shows_each_reward_and_what_is_still_to_come(run):
    comparison = against_logged(run, lambda params: params["steps"])
    top, bottom = plots.plot_along_episode(comparison, 3, 0.5).axes[:2]
    last, unit = run.episodes["steps"][3], comparison.new.mean()
    assert lines(top)["old"][-3:, 1].tolist() == [1, 1, 1]
    assert lines(top)["new"][-2:, 1] * unit == pytest.approx([last - 1, last])
    assert lines(bottom)["old"][-3:, 1].tolist() == [1.75, 1.5, 1]
    assert lines(bottom)["new"][-2:, 1] * unit == pytest.approx([last - 1 + last / 2, last])


def test_the_fit_falls_for_a_reward_that_favours_fast_laps_and_rises_for_a_flat_one(run):
    speed = run.steps["episode"].map(pd.Series(SPEEDS)).where(logged_reward(run).notna())
    ax = plots.plot_against_lap_time(OldAndNew(run, logged_reward(run), speed**3), 1)
    old_fit, old, new_fit, new = ax.lines
    assert old.get_label() == "old (rank correlation +1.00)"
    assert new.get_label() == "new (rank correlation -1.00)"
    assert old.get_xdata() == pytest.approx(run.episodes["time"])
    assert old.get_ydata() == pytest.approx(run.episodes["steps"] - 1)
    assert np.diff(old_fit.get_ydata()) / np.diff(old_fit.get_xdata()) == pytest.approx(15)
    assert np.diff(new_fit.get_ydata()) < 0 < np.diff(new_fit.get_xdata())


@pytest.mark.parametrize(("power", "sign"), [(3, 1), (-2, -1)])
def test_quicker_passes_earn_more_only_under_a_reward_for_speed(demo, power, sign):
    rewards = demo.steps["throttle"].clip(lower=0.1) ** power
    ax = ah.plot_reward_alignment(demo, rewards)
    found, drawn = ah.reward_alignment(demo, rewards), lines(ax)
    passes = found.passes[["quicker", "earns"]].to_numpy()
    assert drawn["a pass"][0] == pytest.approx(passes[0])
    assert min(len(passes), 600) <= len(drawn["a pass"]) <= 1200
    (left, at_left), _, (right, at_right) = drawn["fit, with its 95% interval"]
    assert ax.get_xlim() == (left, right) and left < 0 < right
    assert 10 * (at_right - at_left) / (right - left) == pytest.approx(found.gain.estimate)
    quicker, earns = drawn["mean of a tenth of them"].T
    assert len(quicker) == 10 and (np.diff(quicker) > 0).all()
    assert np.sign(at_right) == np.sign(earns[-1] - earns[0]) == sign
    assert ax.get_ylim()[0] < min(at_left, at_right) < max(at_left, at_right) < ax.get_ylim()[1] + 1


def test_the_alignment_chart_takes_sectors(demo):
    fit = ah.plot_reward_alignment(demo, sectors=4).lines[2].get_xydata()
    gain = ah.reward_alignment(demo, sectors=4).gain.estimate
    assert 10 * fit[-1, 1] / fit[-1, 0] == pytest.approx(gain)
    assert gain != ah.reward_alignment(demo).gain.estimate
