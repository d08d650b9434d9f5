"""Findings that must agree with what the charts of the real runs show."""

import fnmatch

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.corners.best_lap import lap_words
from analysis_helpers.topics.finding import recent
from analysis_helpers.topics.health import timing as health
from analysis_helpers.topics.training import learning
from tests.topics.advice.test_findings import answers


@pytest.fixture
def real(real_jobs):
    return lambda name, job=0: real_jobs[f"deepracer/{name}"][job]


@pytest.mark.parametrize(
    ("name", "last"),
    [("2022-drfc-1-worker", 26), ("2022-console", 27), ("2022-drfc-head-to-bot", 3)],
)
def test_an_iteration_barely_begun_is_not_a_point_of_its_own(real, name, last):
    run = real(name)
    assert learning.iteration_spread(run, "completion")["iteration"].max() == last
    assert ah.trend_table(run)["first"].max() == last


@pytest.mark.parametrize("name", ["2020-workshop", "2026-on-aws-spain.tar.gz"])
def test_early_traces_do_not_speak_for_a_model_that_went_on_to_finish_laps(real, name):
    run = real(name)
    assert run.metrics["complete"].sum() > 30 and not run.episodes["complete"].any()
    found = answers(run).loc[["time_loss", "exits", "reward_alignment", "actions"]]
    assert set(found["verdict"]) == {"unclear"}
    assert all("Add the later traces" in text for text in [*found["text"], lap_words(run)])


def test_a_run_that_never_learnt_gets_no_checkpoint_and_no_lap(real):
    run = real("2020-redis-failure")
    assert "furthest episode got 39% round" in answers(run)["text"]["checkpoint"]
    assert not answers(run)["text"].str.contains("Train ").any()  # The trend says to stop.
    for table in ah.plot_checkpoints, ah.best_lap:
        with pytest.raises(ah.NoDataError):
            table(run)


def test_a_cut_in_a_log_is_no_stall_and_real_time_is_no_fault_of_the_car(real):
    run = real("2019-cloudwatch-export")
    assert health.stalls(run).empty
    assert "These logs keep real time" in answers(run)["text"]["health"]


@pytest.mark.parametrize(
    ("name", "job", "manner"),
    [
        ("2020-console-loose-logs", 0, "mostly by running wide"),
        ("2019-evaluation-logs", 1, "3 of 3 passes"),  # No trial got past it.
        ("2019-evaluation-logs", 2, "3 of 3 passes"),  # One ends just beyond the rebuilt road.
    ],
)
def test_a_dangerous_corner_is_named_with_how_it_goes_wrong(real, name, job, manner):
    exits = answers(real(name, job)).loc["exits"]
    assert exits["verdict"] == "found" and exits["text"].startswith("T1 ")
    assert manner in exits["text"]


def test_a_box_that_takes_most_crashes_is_the_worst_place(real):
    text = answers(real("2022-drfc-obstacles-log", 0))["text"]["exits"]
    assert text.startswith("Box 3 ") and "21 of its 25 crashes" in text


def test_a_forecast_of_exits_owns_up_to_clean_evaluations(real):
    run = real("2026-on-aws-continuous.tar.gz")
    tried = run.metrics.query("phase == 'evaluation'")["complete"]
    assert tried.tail(7).tolist() == [False] + [True] * 6
    assert "6 evaluation laps in a row were clean" in answers(run)["text"]["forecast"]


def test_a_rebuilt_track_is_no_further_problem_whether_found_or_given(samples):
    log = samples / "deepracer" / "2019-evaluation-logs" / "deepracer-eval-sim-1j8np15m7jhp.log"
    found = ah.load_run(log)
    for run in found, ah.load_run(log, track=found.track):
        assert answers(run)["text"]["health"].endswith("from the logs.")


def test_spread_exits_lead_with_the_tallest_bar(real):
    run = real("2022-drfc-1-worker")
    assert answers(run)["estimate"]["exits"] == ah.exit_table(run)["rate"].max()


def test_one_bad_race_does_not_show_that_exits_are_spread(real):
    run = real("2021-export-with-leaderboard", 8)
    assert run.episodes["resets"].sum() == 9 and answers(run)["verdict"]["exits"] == "unclear"


def test_a_real_lap_that_no_joined_passes_beat_is_called_one(real):
    run = real("2026-on-aws-continuous.tar.gz")
    assert ah.answer(run, "best_lap")[0].markup.count("beat its fastest recent lap, 9.64 s") == 1
    assert ah.plot_best_lap(run).get_title("left").startswith("Its fastest recent lap")


def test_the_best_possible_lap_is_no_slower_than_a_real_one(real_jobs):
    compared = 0
    for source in fnmatch.filter(real_jobs, "deepracer/*"):
        for run in real_jobs[source]:
            laps = recent(run).query("complete and resets == 0")["time"].dropna()
            if len(laps):
                lap, compared = ah.best_lap(run), compared + 1
                assert 0.9 * laps.min() < lap["time"].sum() < laps.min() + 0.07, run
                if lap["episode"].nunique() == 1:
                    assert lap["time"].sum() == pytest.approx(laps.min(), abs=0.15), run
    assert compared > 30
