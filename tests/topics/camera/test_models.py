"""Finding models, comparing their choices, the charts and the pickers."""

import json
import shutil
import sys
from functools import partial

import numpy as np
import pytest
from scipy.special import softmax

import analysis_helpers as ah
from tests.topics.camera import graphs
from tests.topics.camera.graphs import ACTIONS, LEFT, RIGHT, frame, peak_is_in, write

GAINS = {2: 0.5, 9: 4, 10: 8}


@pytest.fixture(scope="module")
def models(tf, tmp_path_factory):
    """A model's folder, whose best checkpoint is 9, beside a physical car's archive."""
    root = tmp_path_factory.mktemp("models")
    for number, gain in GAINS.items():
        build = partial(graphs.discrete, gain=gain)
        write(tf, root / "oval" / "model" / f"model_{number}.pb", build, ACTIONS)
    best = {"best_checkpoint": {"name": "9_Step-100.ckpt"}}
    (root / "oval" / "model" / "deepracer_checkpoints.json").write_text(json.dumps(best))
    car = tmp_path_factory.mktemp("car")
    write(tf, car / "agent" / "model.pb", partial(graphs.continuous, name=graphs.PPO))
    (car / "model_metadata.json").write_text(json.dumps({"action_space": graphs.RANGES}))
    shutil.make_archive(root / "racer", "gztar", car)
    shutil.make_archive(root / "oval" / "output" / "model", "gztar", car)
    return root


@pytest.fixture(scope="module")
def oval(models):
    return ah.load_camera_model(models / "oval")


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text")))


@pytest.mark.parametrize(
    ("part", "checkpoint"), [("oval", 9), ("oval/model", 9), ("oval/model/model_10.pb", 10)]
)
def test_any_part_of_a_model_gives_its_name_and_actions(models, part, checkpoint):
    model = ah.load_camera_model(models / part)
    assert model.label == f"oval, checkpoint {checkpoint}"
    assert model.actions[2] == "2: 20° 2 m/s"
    table = ah.action_probabilities(model, frame(255))
    np.testing.assert_allclose(table, [softmax([GAINS[checkpoint], 1, 0])], atol=1e-5)


def test_several_models_need_a_name(models):
    with pytest.raises(ah.PitwallError, match=r"several models. Name one of: oval, racer"):
        ah.load_camera_model(models)
    assert ah.load_camera_model(models, "oval", checkpoint=2).checkpoint == 2
    with pytest.raises(ah.PitwallError, match=r"No checkpoint 3 in oval. It has: 2, 9, 10"):
        ah.load_camera_model(models, "oval", checkpoint=3)
    for car in ah.load_camera_model(models, "racer"), models / "racer.tar.gz":
        assert ah.action_probabilities(car, frame()).iloc[0].tolist() == [-15, 2.25]


def test_a_prefix_or_an_object_on_s3(models, bucket, s3_endpoint):
    for path in (models / "oval" / "model").iterdir():
        for prefix in "team/oval/model/", "":
            bucket.upload_file(str(path), prefix + path.name)
    for key, label in [
        ("team/oval", "oval, checkpoint 9"),
        ("team/oval/model/model_2.pb", "oval, checkpoint 2"),
        ("model_2.pb", "model, checkpoint 2"),  # Never the bucket's name.
    ]:
        model = ah.load_camera_model(f"s3://{bucket.name}/{key}", endpoint_url=s3_endpoint)
        assert (model.label, model.actions[0]) == (label, "0: -30° 1 m/s")
    choice = ah.CameraChoice(
        run="oval", bucket=bucket.name, prefix="team", endpoint_url=s3_endpoint
    )
    assert choice.model.label == "oval, checkpoint 9"


def test_missing_or_foreign_settings_are_said(tf, tmp_path):
    with pytest.raises(ah.PitwallError, match=r"no \.pb file"):
        ah.load_camera_model(tmp_path)
    path = write(tf, tmp_path / "mine.pb", partial(graphs.continuous, name=graphs.PPO))
    assert ah.action_probabilities(path, frame()).iloc[0].to_dict() == {
        "relative_steering": -0.5,
        "relative_speed": 0.25,
    }
    assert "no model_metadata.json" in words(ah.plot_sensitivity(path, frame()))
    with pytest.raises(ah.PitwallError, match="another model's"):
        ah.action_probabilities(write(tf, path, space=ACTIONS[:2]), frame())


def test_sensitivity_counts_the_frames_whose_action_changes(oval):
    # Action 0 needs LEFT to be over 255 / 4. Otherwise it is action 1: 30° and 2 m/s away.
    table = ah.frame_sensitivity(oval, [frame(100), frame(255), frame(50), frame(0)])
    assert table["changed"].iloc[:4].tolist() == [25, 0, 0, 25]
    assert table.loc["50% darker", ["steering_shift", "speed_shift"]].tolist() == [7.5, 0.5]
    moved = abs(softmax([4, 1, 0]) - softmax([2, 1, 0])).sum() / 2
    alone = ah.frame_sensitivity(oval, frame(255))["probability_moved"]
    assert alone["50% darker"] == pytest.approx(100 * moved, abs=0.01)
    assert alone["3 px blur"] > alone["1 px blur"] > alone["50% brighter"] == 0


def test_checkpoints_are_compared_with_the_one_in_view(oval):
    table = ah.checkpoint_shift(oval, [frame(255), frame(50)])
    assert table["changed"].to_dict() == {2: 50, 9: 0, 10: 50}
    sure = (softmax([4, 1, 0]).max() + softmax([4 * 50 / 255, 1, 0]).max()) / 2
    assert table.loc[9, "confidence"] == pytest.approx(100 * sure, abs=0.01)


def test_charts_show_the_chosen_action_and_name_the_model(oval):
    figure = ah.plot_attention(oval, frame(255, 100), action=2)
    assert peak_is_in(figure.axes[0].images[-1].get_array(), RIGHT)
    for text in "action 2: 20° 2 m/s", "would take action 0", "oval, checkpoint 9":
        assert text in words(figure)
    figure = ah.plot_checkpoint_attention(oval, frame(255, 100))
    assert [ax.get_title() for ax in figure.axes[:3]] == [f"Checkpoint {n}" for n in GAINS]
    assert all(peak_is_in(ax.images[-1].get_array(), LEFT) for ax in figure.axes[:3])
    assert "most for 50% darker" in words(ah.plot_sensitivity(oval, frame(100)))
    with pytest.raises(ah.PitwallError, match="one frame, not 2"):
        ah.plot_attention(oval, [frame(), frame()])


def test_a_continuous_chart_says_which_way(models):
    car = ah.load_camera_model(models, "racer")
    assert "steering left" in words(ah.plot_attention(car, frame(255)))
    assert "going slowly" in words(ah.plot_attention(car, frame(0, 255), "speed"))
    with pytest.raises(ah.NoDataError, match="one checkpoint"):
        ah.plot_checkpoint_attention(car, frame())


def test_left_is_left_of_straight_ahead_and_not_of_the_ranges_middle(tf, tmp_path):
    ranges = graphs.RANGES | {"steering_angle": {"low": 0, "high": 30}}
    for name in "model_1.pb", "model_2.pb":
        write(tf, tmp_path / name, partial(graphs.continuous, name=graphs.SAC), ranges)
    figure = ah.plot_checkpoint_attention(tmp_path, frame(20))
    assert "steering left" in words(figure)
    assert peak_is_in(figure.axes[0].images[-1].get_array(), LEFT)


def test_pickers_follow_the_model_checkpoint_frame_and_action(models, tmp_path):
    choice = ah.CameraChoice(models, checkpoint=2)
    picker = choice.show_frame(lambda model, frame, action: f"{model.label} {frame.names} {action}")
    assert "oval, checkpoint 2 [&#x27;simulated-00.png&#x27;] None" in picker.text
    choice.checkpoint_box.label, choice.frame_slider.value = "9 (best)", 3
    choice.action_box.label = "2: 20° 2 m/s"
    assert "oval, checkpoint 9 [&#x27;simulated-03.png&#x27;] 2" in picker.text
    choice.checkpoint_box.value = 10
    choice.bar.refresh.click()
    assert choice.model.checkpoint == 10
    choice.model_box.value = "racer"
    assert "racer [&#x27;simulated-03.png&#x27;] steering" in picker.text
    choice.frames_bar.box.value = str(tmp_path)
    assert "No frames" in picker.text and "no picture" in choice.frames_bar.text
    choice.bar.box.value = str(tmp_path)
    assert "Nothing is loaded" in picker.text and "no .pb" in choice.bar.text


def test_the_demo_model_has_learnt_to_steer_and_says_that_it_is_simulated(tf):
    model = ah.load_camera_model("demo")
    assert model.label.endswith("(simulated)")
    assert ah.checkpoint_shift(model, "demo")["confidence"].is_monotonic_increasing
    taken = ah.action_probabilities(model, "demo").idxmax(axis=1)
    assert (taken > 2).sum() > (taken < 2).sum() > 0  # The lap is counter-clockwise.


def test_without_tensorflow_everything_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(ah.PitwallError, match="pip install"):
        ah.action_probabilities("demo", frame())
    choice = ah.CameraChoice()
    assert "pip install" in choice.bar.text
    assert "needs TensorFlow" in choice.show_frame(ah.plot_attention).text
