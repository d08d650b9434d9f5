import io
import re
import tarfile
from pathlib import Path

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from tests.steady import Drive, write_trace

SHORT, LONG = Drive(share=0.1), Drive(share=0.3)


@pytest.fixture
def source(tmp_path):
    write_trace(tmp_path / "models/007", [[SHORT, LONG], [], [Drive(8), SHORT], [Drive(6), SHORT]])
    write_trace(tmp_path / "models/other", [[SHORT]])
    return tmp_path / "models"


def spy(choice):
    """The list of what a picker is asked to draw."""
    calls = []

    def draw(run, iteration, episode):
        calls.append((run.model, iteration, episode))

    choice.show(draw, "iteration", "episode")
    return calls


def test_model_iteration_and_episode_follow_one_another(source):
    choice = ah.Choice(source)
    calls = spy(choice)
    choice.place.iteration_slider.value = 1  # It is missing, so the slider goes on to 0.
    choice.place.episode_slider.value = 5
    choice.model_box.value = "other"
    assert calls == [("007", 2, 2), ("007", 0, 1), ("007", 3, 5), ("other", 0, 0)]
    assert choice.place.episode_slider.max == 0


def test_the_episode_keeps_to_its_filter(source):
    choice = ah.Choice(source, episode=0)
    place = choice.place
    place.filter.value = "complete"
    assert choice.episode == 2
    place.episode_slider.value = 3
    assert (choice.episode, place.caption.value) == (4, "2 of 2")
    place.back.click()
    assert choice.episode == 2
    place.iteration_slider.value = 0
    assert (choice.episode, place.filter.value) == (1, "all")


def test_a_filter_with_no_match_says_so(source):
    choice = ah.Choice(source, "other")
    choice.place.filter.value = "complete"
    assert choice.place.caption.value == "No lap was finished in this run."


def test_parameters(source):
    assert ah.Choice(source, "other/training").run.model == "other"
    assert ah.Choice(source, iteration="3").episode == 4
    for wrong, message in [
        ({"iteration": 9}, r"No iteration 9 .* it has 0-3"),
        ({"episode": 9}, r"No episode 9 .* it has 0-5"),
        ({"episode": "last"}, "EPISODE must be a whole number"),
        ({"run": "nothing"}, "'nothing'.*other/training"),
        ({"prefix": "model"}, "no BUCKET"),
    ]:
        with pytest.raises(ah.PitwallError, match=message):
            ah.Choice(source, **wrong)


def test_a_model_with_no_evaluation_gives_sentences(source):
    choice = ah.Choice(source, kind="evaluation")
    for shown in (
        choice.show_all(ah.lap_table),
        ah.inspect_episode(choice),
        ah.pick_two_laps(choice),
    ):
        assert "has no evaluation or race" in shown.text
        assert shown.bar.layout.display == "none"
    assert "training_analysis notebook" in choice.bar.text


def test_a_path_may_start_at_the_folder_that_make_lab_shows(source, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    choice = ah.Choice("models/other")
    assert len(choice.run.episodes) == 1
    write_trace(tmp_path / "notebooks/models/other", [[SHORT, LONG]])
    choice.bar.refresh.click()
    assert len(choice.run.episodes) == 2


def test_a_mistyped_source_clears_the_charts_until_it_is_put_right(source):
    choice = ah.Choice(source)
    shown = choice.show(ah.top_episodes)
    choice.bar.box.value = str(source / "othr")
    assert "othr" in choice.bar.text
    assert not choice.model_box.options
    assert "<table" not in shown.text
    choice.bar.box.value = f' "{source / "other"}" '
    assert choice.run.model == "other"
    assert "<table" in shown.text
    choice.bar.box.value = (source / "007").as_uri()
    assert choice.run.model == "007"


def test_refresh_follows_a_growing_run_and_keeps_the_place(source):
    choice = ah.Choice(source, "other")
    counted = choice.filters()
    shown = choice.show(lambda run, **how: len(ah.select_episodes(run, **how)), **counted)
    write_trace(source / "other", [[SHORT], [LONG, LONG]])
    choice.bar.refresh.click()
    assert (choice.run.model, choice.episode, choice.place.episode_slider.max) == ("other", 0, 2)
    assert ">3<" in shown.text
    counted["iteration"].view.value = (1, 1)
    assert ">2<" in shown.text
    write_trace(source / "other", [[SHORT], [LONG, LONG, LONG], [SHORT]])
    choice.bar.refresh.click()
    assert (counted["iteration"].view.value, counted["iteration"].view.max) == ((1, 1), 2)
    assert ">3<" in shown.text


def test_a_cut_archive_is_not_taken_for_a_job_that_never_drove(tmp_path):
    model = write_model(Scenario(iterations=2, evaluations=1), tmp_path)
    whole = io.BytesIO()
    with tarfile.open(fileobj=whole, mode="w") as archive:
        for path in [*model.rglob("*.json"), *model.rglob("*.csv")]:
            archive.add(path, path.relative_to(tmp_path))
    end = whole.getvalue().index(b"episode,steps") + 20  # Within the first trace's header.
    (tmp_path / "cut.tar").write_bytes(whole.getvalue()[:end])
    words = ah.Choice(tmp_path / "cut.tar").bar.text
    assert "no steps could be read" in words
    assert "cut.tar: The archive is cut or damaged" in words


def test_a_track_can_be_chosen_and_is_remembered(kernel, tmp_path):
    model = write_model(Scenario(iterations=1, workers=2, layouts=("circuit", "loop")), tmp_path)
    kernel.run("source")
    choice = ah.Choice(model)
    shown = choice.show(lambda run: f"Workers {run.episodes['worker'].unique()}")
    assert "Workers [0 1]" in shown.text
    loop = next(name for name in choice.run.tracks if "loop" in name.lower())
    choice.track_box.value = loop
    assert "Workers [1]" in shown.text
    assert loop in shown.text
    kernel.run("source")
    assert set(ah.Choice(model).run.episodes["worker"]) == {1}


def test_every_result_names_its_model(source):
    choice = ah.Choice(source, "other")
    assert "other, training" in choice.show(lambda run: run.steps.head()).text
    choice.run.simulated = True
    assert "(simulated)" in choice.show(lambda run: "Words.").text


def test_a_bucket_lists_its_models(source, bucket, s3_endpoint):
    for path in filter(Path.is_file, source.rglob("*")):
        bucket.upload_file(str(path), f"club/{path.relative_to(source).as_posix()}")
    choice = ah.Choice(bucket=bucket.name, prefix="club", endpoint_url=s3_endpoint)
    choice.model_box.value = "other"
    assert len(choice.run.episodes) == 1
    assert bucket.name not in choice.bar.text


def test_the_inspector_shows_the_step_and_its_prints(source):
    choice = ah.Choice(source, episode=1)
    choice.run.prints = lambda episode: {7: f"<b>episode {episode}"}
    shown = ah.inspect_episode(choice)
    before, slider = shown.picture, shown.controls["step"].view.children[1]
    assert slider.max == LONG.steps + 1
    slider.value = 7
    assert shown.picture != before
    assert re.search(r"▶</td>\s*<td[^>]*>7<", shown.text)
    assert "&lt;b&gt;episode 1" in shown.text
    choice.place.episode_slider.value = 0
    assert (slider.value, slider.max) == (2, SHORT.steps + 1)
    assert re.search(r"▶</td>\s*<td[^>]*>2<", shown.text)


def test_the_replay_button_races_another_model(source):
    choice = ah.Choice(source)
    shown = ah.pick_replay(choice)
    _, ghost, _, button = shown.controls["order"].view.children
    ghost.label = "the best lap of other"
    assert not shown.picture
    button.click()
    assert shown.picture[:3] == b"GIF"
    choice.model_box.value = "other"
    assert not shown.picture


def test_two_laps_open_on_the_best_and_the_next(tmp_path):
    model = write_model(Scenario(iterations=2, evaluations=2), tmp_path)
    choice = ah.Choice(model, kind="evaluation")
    shown = ah.pick_two_laps(choice)
    times = [shown.controls[name].value.row["time"] for name in ("first", "second")]
    assert times == sorted(time for run in choice.runs for time in run.metrics["time"])[:2]
    assert shown.picture
