import pytest

import analysis_helpers as ah
from analysis_helpers.display.source_box import SourceBox
from tests.experiments.files import ray_trial


def test_the_views_of_experiments_follow_the_box_and_refresh_keeps_the_choice(kernel, tmp_path):
    for name, best in {"first/a": 11.0, "second/b": 22.0, "second/c": 33.0}.items():
        ray_trial(tmp_path / name, [1.0, best])
    kernel.run("source")
    source = SourceBox(ah.load_experiments, tmp_path / "nowhere")
    choice = ah.TrialChoice(source)
    views = table, *_ = choice.table(), choice.curves(), choice.episodes(), choice.problems()
    assert all("Nothing is loaded" in view.text for view in views)
    source.bar.box.value = str(tmp_path / "first")
    assert ">11<" in table.text
    source.bar.box.value = f'"{tmp_path / "second"}"'
    assert ">33<" in table.text and ">11<" not in table.text and ">second<" in table.text
    choice.controls["trials"].value = ["b"]
    source.bar.refresh.click()
    assert ">22<" in table.text and ">33<" not in table.text
    assert not any("alert" in view.text for view in views)
    kernel.run("source")
    assert len(SourceBox(ah.load_experiments, tmp_path / "nowhere").value.trials) == 2


def test_both_boxes_of_a_trace_check_are_followed_and_remembered(kernel, tmp_path):
    for name, reward in {"old": 1, "new": 7}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.csv").write_text(f"Episode #,Training Reward\n1,0\n2,{reward}\n")
    old, new = str(tmp_path / "old"), str(tmp_path / "new")
    kernel.run("source")
    source = SourceBox(ah.check_traces, old, baseline=old)
    summary, divergence = source.show(ah.trace_summary), ah.pick_divergence(source)
    assert "1 of 1 passed" in summary.text
    source.baseline.value = new
    assert "0 of 1 passed" in summary.text
    assert "At episode 2" in divergence.text
    kernel.run("source")
    assert SourceBox(ah.check_traces, old, baseline=old).label == "old against new"
    kernel.run("source")
    assert SourceBox(ah.check_traces, old, baseline=f"{old}/").label == "old against old"


def test_a_wrong_source_fails_a_headless_run(tmp_path):
    with pytest.raises(ah.PitwallError, match="nowhere"):
        SourceBox(ah.load_experiments, tmp_path / "nowhere")
