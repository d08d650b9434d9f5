import json
from functools import partial

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.line import widgets
from analysis_helpers.topics.line.racing_line import limits_of


@pytest.fixture
def choice():
    return ah.Choice("demo", "simulated-centre-line")


@pytest.fixture(scope="module")
def unchanged():
    """For tests that keep its run, so that the car is fitted once."""
    return ah.Choice("demo", "simulated-centre-line")


def test_sliders_start_as_measured_override_and_follow_the_model(choice):
    lab = ah.LineLab(choice, top_speed=5, grip=None)
    track, _ = lab.track(), lab.car()
    assert (lab.line.limits.grip, lab.line.limits.top_speed) == (limits_of(choice.run).grip, 5)
    before = lab.line.lap_time
    lab.sliders["margin"].value = 0.3
    assert lab.line.lap_time > before
    assert f"{lab.line.lap_time:.2f} s" in track.text
    lab.sliders["margin"].value = 0.4
    assert "no room" in track.text
    assert not len(track.picture)

    choice.model_box.value = "simulated-speed-seeker"
    assert lab.line.limits.grip == limits_of(choice.run).grip
    lab.reset.click()
    assert lab.line.limits == limits_of(choice.run)


def test_refresh_keeps_the_limits_that_were_set(choice):
    lab = ah.LineLab(choice)
    lab.sliders["grip"].value, lab.sliders["margin"].value = 2.5, 0.2
    before = choice.run
    choice.bar.refresh.click()
    assert choice.run is not before
    assert (lab.line.limits.grip, lab.line.margin, lab.sliders["grip"].value) == (2.5, 0.2, 2.5)


def test_an_export_is_previewed_beside_the_ideal_lap(unchanged, tmp_path, monkeypatch):
    monkeypatch.setattr(widgets, "preview_export", partial(widgets.preview_export, effort=0.01))
    lab = ah.LineLab(unchanged)
    view = lab.export(f"'{tmp_path}'")
    assert "Wrote racing_line.csv" in view.text and "so you can clone it" in view.text
    assert f">{lab.line.lap_time:.2f}<" in view.text and "no forecast" in view.text
    assert view.picture
    lab.sliders["margin"].value = 0.2
    assert "Nothing is written yet" in view.text and not view.picture


def test_files_are_written_only_on_request(unchanged, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = ah.LineLab(unchanged, actions="continuous")
    view = lab.export(preview=False)
    _, button, overwrite = view.controls["outcome"].view.children
    assert list(tmp_path.iterdir()) == []

    def space():
        return json.loads((tmp_path / "racing-line/model_metadata.json").read_text())[
            "action_space"
        ]

    button.click()
    lab.actions.value = 7
    button.click()
    assert "nothing was written" in view.text
    assert space().keys() == {"steering_angle", "speed"}
    overwrite.value = True
    button.click()
    assert len(space()) == 7


@pytest.mark.parametrize(
    ("given", "words"),
    [({"grip": "lots"}, "grip must"), ({"gripp": 1}, "gripp"), ({"actions": 1}, "3 to 30")],
)
def test_a_bad_parameter_is_named(unchanged, given, words):
    with pytest.raises(ah.PitwallError, match=words):
        ah.LineLab(unchanged, **given)
