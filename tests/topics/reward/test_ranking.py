"""The ranking of previews and its button. Planted results stand in for the slow training."""

import threading
from dataclasses import replace
from time import sleep
from types import SimpleNamespace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward import plots, ranking
from analysis_helpers.topics.reward.function import RewardError
from tests.circuit import circuit, drive, write_run

# Each seed's lap time, share of laps finished, and habits.
PLANTED = {
    "steady": [(10.0, 1.0, ()), (10.4, 0.9, ()), (10.2, 1.0, ())],
    "risky": [(9.8, 0.8, ()), (9.0, 0.7, ("leaves",)), (9.9, 0.8, ())],
    "wild": [(7.0, 0.5, ("leaves",))] * 3,
    "slow": [(20.0, 1.0, ("crawls",))] * 3,
    "lost": [(np.nan, 0.0, ("never finishes",))] * 3,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def run(folder):
    return write_run(folder, circuit(), [[drive(circuit(), 0)]])


@pytest.fixture
def planted(monkeypatch, run):
    """Returns the calls that were made. A reward called "endless" runs until it is stopped."""
    calls = SimpleNamespace(made=[], endless=threading.Event())

    def preview(place, reward, *, seed, name, progress, **options):
        calls.made.append((place, name, seed, options))
        progress(0.5)
        while reward == "endless":
            calls.endless.set()
            sleep(0.01)
            progress(0.5)
        if reward == "broken":
            raise RewardError("It raised NameError.")
        time, finished, habits = PLANTED.get(reward, PLANTED["steady"])[seed]
        evidence = {habit: f"It {habit}." for habit in habits}
        raced = place if isinstance(place, ah.Run) else run
        return SimpleNamespace(
            lap_time=time, completion_rate=finished, habits=habits, evidence=evidence, run=raced
        )

    monkeypatch.setattr(ranking, "preview_reward", preview)
    return calls


def ranked(run, *names, seeds=2, **options):
    *_, whole = ranking.rankings(run, {name: name for name in names}, seeds=seeds, **options)
    return whole


def test_rewards_without_a_habit_lead_and_exits_cost_time(run, planted):
    shares = []
    found = ranked(run, "broken", *reversed(PLANTED), seeds=3, progress=shares.append)
    table = found.table.set_index("reward")
    # 9.8 s with a fifth of the laps lost is 10.5 s in a race, which 10.2 s beats.
    assert table.index.tolist() == ["steady", "risky", "wild", "slow", "lost", "broken"]
    assert table.loc["risky"].tolist() == [
        9.8,
        "9.00-9.90",
        80,
        "70-80",
        "leaves (1 of 3 seeds)",
        3,
    ]
    assert table["habits"][["steady", "broken"]].tolist() == ["none", "does not run"]
    for words in ["steady ranks first: it laps in 10.20 s", "order is not settled", run.label]:
        assert words in found.text
    assert "slow: It crawls." in found.text and "NameError" in found.text
    assert found.text.endswith("no forecast of the lap time that training will give.")
    assert shares == sorted(shares) and 0.9 < shares[-1] < 1


def test_an_exit_costs_the_runs_own_penalty(run, planted):
    # 9.8 s with a fifth of the laps lost is 10.02 s with no penalty, which beats 10.2 s.
    free = replace(run, settings=replace(run.settings, off_track_penalty=0.0))
    assert ranked(free, "steady", "risky", seeds=3).order == ["risky", "steady"]


@pytest.mark.parametrize(
    ("names", "seeds", "ending"),
    [
        (("slow", "steady"), 2, "finishes 95% of its laps."),
        (("slow", "steady"), 1, "how much of that is luck."),
        (("lost",), 1, "lost finishes no lap."),
        (("lost", "broken"), 1, "lost finishes no lap."),
    ],
)
def test_the_first_line_claims_no_more_than_the_seeds_show(run, planted, names, seeds, ending):
    assert ranked(run, *names, seeds=seeds).text.split("\n")[1].endswith(ending)


@pytest.mark.parametrize(("rewards", "seeds"), [(["a.py"], 1), ({"a": "a.py"}, 0)])
def test_bad_input_is_refused(lab, rewards, seeds):
    with pytest.raises(ah.PitwallError, match=r"by name|1 or more"):
        lab.previews(rewards, seeds=seeds)


def test_the_lines_stand_side_by_side_in_the_order_of_the_table(run, planted):
    figure = plots.plot_ranking(ranked(run, "slow", "steady", "wild"))
    assert [ax.get_title("left").split(":")[0] for ax in figure.axes] == ["steady", "wild", "slow"]
    assert run.label in figure.get_suptitle()


def test_a_real_preview_needs_only_a_track():
    [found] = ranking.rankings(circuit(), {"flat": lambda params: 1.0}, seeds=1, effort=0.02)
    assert found.previews["flat"][0].run.simulated
    assert found.text.startswith("On circuit, with the default car, at discount 0.99:")


@pytest.fixture
def lab(run, folder):
    return ah.RewardLab(ah.Choice(folder, track=circuit()), lambda params: 1.0)


def test_previews_start_on_request_and_stop_keeps_those_that_are_done(lab, planted):
    view = lab.previews({"other": "endless"})
    assert not planted.made and "no forecast" in view.text
    lab.preview.button.click()
    assert planted.endless.wait(60)
    assert "results so far" in view.text and 0.3 < lab.preview.bar.value < 0.4
    lab.preview.stop_button.click()
    lab.preview.thread.join(60)
    assert "Stopped" in view.text and "laps in 10.00 s" in view.text and view.picture
    assert not lab.preview.button.disabled


def test_another_function_stops_the_previews_and_takes_them_down(lab, planted):
    view = lab.previews({"other": "endless"})
    lab.preview.button.click()
    assert planted.endless.wait(60)
    lab.new.button.click()
    lab.preview.thread.join(60)
    assert not lab.preview.thread.is_alive()
    assert "Press Preview" in view.text and not view.picture


def test_the_track_seeds_and_discount_reach_the_preview(lab, planted, tmp_path):
    track = str(circuit().save(tmp_path / "Mine.npy"))
    lab.discount.value = 0.9
    view = lab.previews(track=track, seeds=3, start=True)
    assert [call[::2] for call in planted.made] == [(track, seed) for seed in range(3)]
    assert planted.made[0][3] == {"discount": 0.9}
    assert "On Mine, with the default car" in view.text
