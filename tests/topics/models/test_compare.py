from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.display import style
from analysis_helpers.run.driven_track import DrivenTracks


def test_a_much_faster_model_wins_from_either_side(simulated):
    slow, fast = (
        simulated(learns=False, exits=0),
        simulated(name="b", learns=False, exits=0, pace=1.1),
    )
    ahead, behind = (
        ah.compare_models(*pair).set_index("topic") for pair in [(fast, slow), (slow, fast)]
    )
    assert ahead["verdict"].tolist() == ["a", "a", "unclear"]
    assert behind["verdict"].tolist() == ["b", "b", "unclear"]
    assert ahead["estimate"]["race"] == pytest.approx(1 - behind["estimate"]["race"])
    gap = fast.episodes["time"].mean() - slow.episodes["time"].mean()
    assert ahead["estimate"]["pace"] == pytest.approx(gap, abs=0.12)
    assert ah.section_gaps(fast, slow)["gap"].sum() == pytest.approx(gap, abs=0.12)


def test_a_model_against_itself_is_even(demo):
    table = ah.compare_models(demo, demo)
    assert set(table["verdict"]) == {"unclear"}
    assert table["estimate"].tolist() == pytest.approx([0.5, 0, 0])


def test_the_other_direction_is_another_track(demo):
    other = replace(demo)
    other.placement = DrivenTracks([demo.track.reversed()], np.zeros(len(demo.episodes), int), [])
    table = ah.compare_models(demo, other)
    assert table["estimate"].isna().all() and table["text"].str.contains("same track").all()


def test_only_settings_that_differ_are_listed(demo):
    table = ah.settings_differences(ah.load_runs("demo", "training"))
    assert table.loc["discount_factor"].tolist() == ["0.999", "0.99"]
    assert "lr" not in table.index
    space = [{"steering_angle": -25.0, "speed": 1.2}, *demo.settings.action_space[1:]]
    clone = replace(demo, model="clone", settings=replace(demo.settings, action_space=space))
    table = ah.settings_differences([demo, clone])
    assert table.to_numpy().tolist() == [["-30° 1.2 m/s", "-25° 1.2 m/s"]]


def test_a_clone_carries_on_from_the_checkpoint_it_was_given(simulated):
    parent = simulated(name="v1", iterations=6)
    child = simulated(name="v2", iterations=3, parent="v1", first_checkpoint=5)  # From number 4.
    grandchild = simulated(name="v3", iterations=2, parent="v2", first_checkpoint=9)
    table = ah.learning_timeline([grandchild, child, parent])
    assert set(table["chain"]) == {"v1"}
    inherited = (parent.steps["iteration"] < 4).sum()
    ends = table.groupby("model")["steps"].max()
    assert ends["v2"] == inherited + len(child.steps)
    assert ends["v3"] == ends["v2"] + len(grandchild.steps)
    hours = (parent.episodes["end"].max() - parent.episodes["start"].min()) / 3600
    assert table.query("model == 'v1'")["hours"].max() == pytest.approx(hours)
    assert ah.learning_timeline([child])["steps"].max() == len(child.steps)


def test_models_that_name_each_other_as_parent_still_load(simulated):
    a, b = (simulated(name=name, iterations=2, parent=other) for name, other in ("ab", "ba"))
    assert set(ah.learning_timeline([a, b])["model"]) == {"a", "b"}


def test_model_names_stay_text():
    pair = ah.load_runs("demo", "training")
    a, b = replace(pair[0], model=r"$\oops{$"), replace(pair[1], model="_hidden")
    figure = ah.plot_timeline([a, b], "hours")
    assert len(figure.legends[0].get_texts()) == 2
    for drawn in figure, ah.plot_section_gaps(a, b).figure, ah.plot_race_times([a, b]).figure:
        assert style.to_pixels(drawn).std() > 0
    with pytest.raises(ah.PitwallError, match="'steps' or 'hours'"):
        ah.plot_timeline(pair, "days")
