import json

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.line.car_limits import measure_limits


@pytest.fixture
def choice():
    return ah.Choice("demo", "simulated-centre-line")


def test_sliders_start_as_measured_override_and_follow_the_model(choice):
    lab = ah.LineLab(choice, top_speed=5, grip=None)
    track, _ = lab.track(), lab.car()
    assert (lab.line.limits.grip, lab.line.limits.top_speed) == (measure_limits(choice.run).grip, 5)
    before = lab.line.lap_time
    lab.sliders["margin"].value = 0.3
    assert lab.line.lap_time > before
    assert f"{lab.line.lap_time:.2f} s" in track.text
    lab.sliders["margin"].value = 0.4
    assert "no room" in track.text
    assert not len(track.picture)

    choice.model_box.value = "simulated-speed-seeker"
    assert lab.line.limits.grip == measure_limits(choice.run).grip
    lab.reset.click()
    assert lab.line.limits == measure_limits(choice.run)


def test_files_are_written_only_on_request(choice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = ah.LineLab(choice, actions="continuous")
    view = lab.export()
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
    [({"grip": "lots"}, "grip must"), ({"gripp": 1}, "gripp"), ({"actions": 1}, "ACTIONS")],
)
def test_a_bad_parameter_is_named(choice, given, words):
    with pytest.raises(ah.PitwallError, match=words):
        ah.LineLab(choice, **given)
