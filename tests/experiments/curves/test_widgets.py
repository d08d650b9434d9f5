import io

from PIL import Image

import analysis_helpers as ah
from tests.experiments.files import ray_trial


def test_every_view_follows_the_controls():
    choice = ah.TrialChoice(ah.load_experiments("demo"))
    curves, table, chances = choice.curves(), choice.table(), choice.chances()
    pictures = {bytes(curves.image.value)}
    ten = choice.controls["trials"].value[:10]
    for name, value in {"signal": "evaluation_return", "x": "time", "trials": ten}.items():
        choice.controls[name].value = value
        pictures.add(bytes(curves.image.value))
    assert len(pictures) == 4 and b"" not in pictures
    assert table.above.value.count("…000") == 10
    assert "Evaluation return" in chances.above.value and "lr=0.001<" not in chances.above.value
    choice.controls["ignore"].value = ["lr"]
    assert "needs two groups" in chances.above.value
    choice.controls["trials"].value = []
    assert "Choose at least one trial" in curves.above.value


def test_each_environment_gets_a_chart_and_names_stay_text(tmp_path):
    for name in ("<script>", "b"):
        ray_trial(tmp_path / name[-2:-1] / "t", [1.0, 2.0], env=name)
    choice = ah.TrialChoice(ah.load_experiments(tmp_path))
    assert Image.open(io.BytesIO(choice.curves().image.value)).height > 900
    assert "&lt;script&gt;" in choice.table().above.value


def test_steps_of_an_episode(tmp_path):
    with ah.SignalLogger("run", root=tmp_path, keep_steps=True, screen=False) as log:
        for signals in ({}, {"Q": 1}):
            log.step(1, signals)
            log.episode()
    picker = ah.TrialChoice(ah.load_experiments(tmp_path)).episodes()
    assert picker.controls["signal"].value == "Q" and len(picker.image.value)
    picker.controls["episode"].value = (0, 1)
    assert "Episode 1 has no values of Q" in picker.above.value


def test_the_divergence_picker_opens_on_a_failure():
    results = ah.check_traces("demo", "demo")
    assert "2 of 3 passed" in ah.trace_summary(results).markup
    picker = ah.pick_divergence(results)
    assert "At episode 37" in picker.below.value
    picker.controls["trace"].value = 1
    assert picker.controls["column"].value == "Training Reward"
    assert "No value differs" in picker.below.value
