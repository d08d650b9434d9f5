import shutil
from dataclasses import replace

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.topics.advice.findings import TOPICS as FINDINGS

TOPICS = [*(name for name in FINDINGS if name != "tracks"), "trends", "best_lap"]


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


def test_the_summary_opens_with_the_decision_and_puts_good_news_last(demo):
    page = ah.summary(demo).markup
    order = [demo.label, ah.next_step(demo).text[:20], "rewarded?", "Which checkpoint?", "trust"]
    assert sorted(order, key=page.index) == order


def test_unclear_findings_are_folded_into_one_line():
    page = ah.summary(ah.load_runs("demo", "evaluation")[0]).markup
    shown, _, folded = page.partition("<details")
    assert "No clear answer on where it is slow" in folded and "Where is it slow?" not in shown
    assert "Which checkpoint?" not in shown + folded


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
    assert models.runs == [] and "nowhere" in models.bar.text
    models.bar.box.value = "demo"
    assert set(seen[-1]) == {"simulated-centre-line", "simulated-speed-seeker"}


def test_naming_models(folder):
    assert [run.model for run in ah.Models(folder, "three, final").runs] == ["three, final"]
    with pytest.raises(ah.NoDataError, match="two training runs"):
        _ = ah.Models(folder, ["one", "raced"]).pair
    with pytest.raises(ah.PitwallError, match="No model 'four'"):
        ah.Models(folder, ["four"])
