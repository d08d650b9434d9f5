import shutil
from dataclasses import replace

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.topics.advice.widgets import QUESTIONS

TOPICS = [*list(QUESTIONS)[:9], "trends", "best_lap"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for seed, name in enumerate(["one", "two", "three, final", "raced"]):
        write_model(
            Scenario(name, seed, 2, 2, eval_episodes=0, evaluations=name == "raced"), folder
        )
    for part in "training-simtrace", "logs":
        shutil.rmtree(folder / "raced" / part)
    for part in "metrics/TrainingMetrics.json", "training_params.yaml":
        (folder / "raced" / part).unlink()
    return folder


def test_the_summary_puts_faults_first_and_good_news_last():
    page = ah.summary(ah.load_run("demo", "simulated-centre-line")).markup
    assert page.count("<tr") == 9
    assert page.index("What is rewarded?") < page.index("Which checkpoint?") < page.index("trust")
    assert "Which checkpoint?" not in ah.summary(ah.load_runs("demo", "evaluation")[0]).markup


def test_each_answer_has_its_chart_or_only_its_words(folder):
    demo, tiny = ah.load_run("demo", "simulated-speed-seeker"), ah.load_run(folder, "one")
    assert [len(ah.answer(demo, topic)) for topic in TOPICS] == [2] * len(TOPICS)
    assert [len(ah.answer(tiny, topic)) for topic in ("forecast", "best_lap")] == [1, 1]
    with pytest.raises(ah.PitwallError, match="Choose from health"):
        ah.answer(demo, "luck")


def test_head_to_head_warns_of_luck_and_escapes_names():
    a, b = ah.load_runs("demo", "training")
    page = "".join(part.markup for part in ah.head_to_head(replace(a, model="<img>"), b))
    assert "cannot separate a change from luck" in page and "<img>" not in page


def test_pickers_follow_the_chosen_models(folder):
    models, seen = ah.Models(folder, "two, one"), []
    models.show_pair(lambda a, b: seen.append((a.model, b.model)) or "")
    models.list_box.value = tuple(models.list_box.options.values())
    assert len(models.runs) == 3 and seen[0] == seen[-1] == ("two", "one")
    models.b_box.label = "three, final"
    assert seen[-1] == ("two", "three, final")
    models.bar.box.value = str(folder / "nowhere")
    assert models.runs == [] and "nowhere" in models.bar.status.value
    models.bar.box.value = "demo"
    assert seen[-1] == ("simulated-centre-line", "simulated-speed-seeker")


def test_naming_models(folder):
    assert [run.model for run in ah.Models(folder, "three, final").runs] == ["three, final"]
    with pytest.raises(ah.NoDataError, match="two training runs"):
        _ = ah.Models(folder, ["one", "raced"]).pair
    with pytest.raises(ah.PitwallError, match="No model 'four'"):
        ah.Models(folder, ["four"])
