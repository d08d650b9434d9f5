import io
import re

from PIL import Image

import analysis_helpers as ah
from analysis_helpers.experiments.curves import widgets
from tests.experiments.files import ray_trial, result


def test_every_view_follows_the_controls():
    choice = ah.TrialChoice(ah.load_experiments("demo"))
    curves, table, chances = choice.curves(), choice.table(), choice.chances()
    pictures = {curves.picture}
    ten = choice.controls["trials"].value[:10]
    for name, value in {"signal": "evaluation_return", "x": "time", "trials": ten}.items():
        choice.controls[name].value = value
        pictures.add(curves.picture)
    assert len(pictures) == 4 and b"" not in pictures
    assert table.text.count("…000") == 10
    assert "Evaluation return" in chances.text and "lr=0.001<" not in chances.text
    choice.controls["ignore"].value = ["lr"]
    assert "needs two groups" in chances.text
    choice.controls["trials"].value = []
    assert "Choose at least one trial" in curves.text


def test_each_environment_gets_a_chart_and_names_stay_text(tmp_path):
    for name in ("<script>", "b"):
        ray_trial(tmp_path / name[-2:-1] / "t", [1.0, 2.0], env=name)
    choice = ah.TrialChoice(ah.load_experiments(tmp_path))
    assert Image.open(io.BytesIO(choice.curves().picture)).height > 900
    assert "&lt;script&gt;" in choice.table().text


def cells(picker):
    rows = re.findall(r"<tr>(.*?)</tr>", picker.text, re.DOTALL)
    return [re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row) for row in rows]


def test_the_table_follows_the_signal_and_puts_the_best_first(tmp_path):
    for name, reward, losses in [("a", 1.0, [3, 4]), ("b", 2.0, [9, 5])]:
        ray_trial(tmp_path / name, [result(n, reward, loss=v) for n, v in enumerate(losses, 1)])
    choice = ah.TrialChoice(ah.load_experiments(tmp_path))
    table = choice.table()
    shown = [[row[0], *row[-2:]] for row in cells(table)]
    assert shown == [["trial", "highest", "final"], ["b", "2", "2"], ["a", "1", "1"]]
    assert "Training return, highest first" in table.text
    choice.controls["signal"].value = "loss"
    shown = [[row[0], *row[-2:]] for row in cells(table)]
    assert shown == [["trial", "lowest", "final"], ["a", "3", "4"], ["b", "5", "5"]]
    assert "loss, lowest first" in table.text


def test_a_sweep_that_logs_only_a_loss_opens_on_it(tmp_path):
    ray_trial(tmp_path, [{"timestamp": 9, "done": False, "training_iteration": 1, "loss": 0.25}])
    assert cells(ah.TrialChoice(ah.load_experiments(tmp_path)).table())[1][-2:] == ["0.25"] * 2


def test_the_table_shows_what_was_swept_and_ranks_within_an_environment(tmp_path):
    for number, (env, reward) in enumerate([("Ant", 1.0), ("Ant", 3.0), ("Pong", 2.0)]):
        defaults = {f"default{key}": env for key in range(10)}
        ray_trial(tmp_path / f"t{number}", [reward], env=env, **defaults, swept=number)
    rows = cells(ah.TrialChoice(ah.load_experiments(tmp_path)).table())
    at = rows[0].index("swept")
    assert [row[0] for row in rows] == ["trial", "t1", "t0", "t2"]
    assert [row[at] for row in rows] == ["swept", "1", "0", "2"]


def test_a_secret_setting_shows_in_no_table_or_group(tmp_path):
    for number, password in enumerate([4711, 9042]):
        ray_trial(tmp_path / f"t{number}", [1.0], password=password)
    experiments = ah.load_experiments(tmp_path)
    assert [row[-1] for row in cells(ah.TrialChoice(experiments).table())[1:]] == ["[hidden]"] * 2
    assert ah.group_trials(experiments).nunique() == 2
    assert not re.search(r"\d", "".join(ah.group_trials(experiments)))


def test_smoothing_suits_the_signal_on_show(tmp_path, monkeypatch):
    with ah.SignalLogger("run", root=tmp_path, screen=False) as log:
        for episode in range(80):
            log.episode(episode, steps=1, evaluation=episode if episode % 20 == 0 else None)
    windows = []

    def plot(*given, smoothing, **options):
        windows.append(smoothing)
        return ah.plot_curves(*given, smoothing=smoothing, **options)

    monkeypatch.setattr(widgets, "plot_curves", plot)
    choice = ah.TrialChoice(ah.load_experiments(tmp_path))
    choice.curves()
    choice.controls["signal"].value = "evaluation_return"
    choice.controls["smoothing"].value = 3
    assert windows == [10, 1, 3]


def test_steps_of_an_episode(tmp_path):
    with ah.SignalLogger("run", root=tmp_path, keep_steps=True, screen=False) as log:
        for signals in ({}, {"Q": 1}):
            log.step(1, signals)
            log.episode()
    picker = ah.TrialChoice(ah.load_experiments(tmp_path)).episodes()
    assert picker.controls["signal"].value == "Q" and len(picker.picture)
    picker.controls["episode"].value = (0, 1)
    assert "Episode 1 has no values of Q" in picker.text


def test_the_divergence_picker_opens_on_a_failure():
    results = ah.check_traces("demo", "demo")
    assert "2 of 3 passed" in ah.trace_summary(results).markup
    picker = ah.pick_divergence(results)
    assert "At episode 37" in picker.text
    picker.controls["trace"].index = 1
    assert picker.controls["column"].value == "Training Reward"
    assert "No value differs" in picker.text
