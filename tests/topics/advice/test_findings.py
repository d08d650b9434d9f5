import fnmatch
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.run.driven_track import DrivenTracks
from analysis_helpers.topics.advice.findings import VERDICTS, by_urgency

TOPICS = ["health", "completion_trend", "pace_trend", "checkpoint", "time_loss", "exits"]
TOPICS += ["reward_alignment", "actions", "steering", "forecast"]


def answers(run, **race):
    """The findings by topic, after checking what must hold for any run."""
    table = ah.findings(run, **race)
    assert list(table.columns) == ["topic", "verdict", "estimate", "low", "high", "text"]
    assert table["topic"].tolist() == TOPICS
    assert table["verdict"].isin(VERDICTS).all()
    assert table["text"].str.endswith(".").all()
    assert not table["text"].str.contains(r"\b(?:nan|inf|None)\b").any()
    numbered = table[(table["verdict"] != "unclear") & (table["topic"] != "health")]
    assert numbered["estimate"].between(numbered["low"], numbered["high"]).all()
    return table.set_index("topic")


def test_the_demo_shows_what_was_planted_in_it(demo):
    found = answers(demo)
    assert found["verdict"][["health", "reward_alignment"]].tolist() == ["ok", "pays_slow"]
    assert found["text"]["time_loss"].startswith("T2 (waypoints")
    assert found["text"]["exits"].startswith("T5 (waypoints")
    assert "-30° 2.8 m/s" in found["text"]["actions"]


def test_results_repeat_exactly_and_cannot_be_spoilt(demo):
    first = ah.findings(demo)
    spoilt = ah.findings(demo)
    spoilt["text"] = ""
    pd.testing.assert_frame_equal(first, ah.findings(demo))
    pd.testing.assert_frame_equal(first, ah.findings(replace(demo)), check_exact=True)


def test_a_collapse_comes_first(simulated):
    table = by_urgency(ah.findings(simulated(collapse=0.2)))
    assert table.iloc[0][["topic", "verdict"]].tolist() == ["completion_trend", "worsening"]


def test_a_model_that_never_learns_is_told_to_stop(simulated):
    run = simulated(learns=False, exits=30)
    found = answers(run)
    assert found["verdict"]["completion_trend"] == "flat"
    assert "not learning" in found["text"]["completion_trend"]
    assert ah.next_step(run).action == "restart"
    assert set(found["verdict"][["checkpoint", "forecast", "time_loss"]]) == {"unclear"}


def test_a_model_that_never_exits(simulated):
    found = answers(simulated(learns=False, exits=0))
    assert found["verdict"][["completion_trend", "exits"]].tolist() == ["flat", "none"]


def test_one_episode_settles_nothing(simulated):
    found = answers(simulated(iterations=1, episodes_per_iteration=1, eval_episodes=0, exits=0))
    assert set(found["verdict"].drop("health")) == {"unclear"}


def test_one_episode_an_iteration_is_pooled(simulated):
    run = simulated(iterations=300, episodes_per_iteration=1, eval_episodes=1, reward="slow")
    assert answers(run)["verdict"]["reward_alignment"] == "pays_slow"
    assert ah.trend_table(run)["episodes"].median() >= 8


def test_without_a_track_the_pace_is_still_known(demo):
    bare = replace(demo)
    bare.placement = DrivenTracks([], np.full(len(demo.episodes), -1), [])
    found = answers(bare)
    assert found["verdict"]["health"] == "warning" and "track=" in found["text"]["exits"]
    assert found["estimate"]["forecast"] == pytest.approx(
        answers(demo)["estimate"]["forecast"], 0.03
    )


def test_evaluations_are_not_judged_on_the_built_in_reward():
    for run in ah.load_runs("demo", "evaluation"):
        found = answers(run)
        assert set(found["verdict"][["reward_alignment", "checkpoint", "pace_trend"]]) == {
            "unclear"
        }
        assert found["low"]["forecast"] < run.episodes["time"].sum() < found["high"]["forecast"]


def test_jobs_that_lack_their_traces(tmp_path):
    folder = write_model(Scenario(iterations=12), tmp_path)
    for number in range(3, 12):
        (folder / "training-simtrace" / f"{number}-iteration.csv").unlink()
    found = answers(ah.load_run(folder))
    assert "traces stop at iteration 2" in found["text"]["health"]
    assert found["verdict"]["completion_trend"] == "improving"

    shutil.rmtree(folder / "training-simtrace")
    log = next(folder.glob("logs/*robomaker*"))
    log.write_text(log.read_text().split("Checkpoint>")[0])
    assert answers(ah.load_run(folder))["verdict"]["forecast"] == "estimated"

    shutil.rmtree(folder / "metrics")
    found = answers(ah.load_run(folder))
    assert set(found["verdict"]) == {"unclear"}
    assert "The trainer received 240 episodes" in found["text"]["forecast"]


@pytest.mark.parametrize("race", [{"laps": 0}, {"laps": 2.5}, {"laps": "3"}, {"penalty": np.nan}])
def test_an_impossible_race_is_refused(demo, race):
    with pytest.raises(ah.PitwallError, match=next(iter(race))):
        ah.findings(demo, **race)


def test_a_car_that_only_asks_for_top_speed(simulated):
    found = answers(simulated(iterations=3, learns=False, exits=0.1, pace=2.0))
    assert found["verdict"]["actions"] == "saturated"
    assert "asks for its top speed" in found["text"]["actions"]


def test_every_real_job_gets_nine_sound_rows(real_jobs):
    for source in fnmatch.filter(real_jobs, "deepracer/*"):
        for run in real_jobs[source][:2]:
            found = answers(run)
            if not (run.episodes["complete"].any() or run.metrics["complete"].any()):
                assert set(found["verdict"][["checkpoint", "forecast"]]) == {"unclear"}


@pytest.mark.parametrize("name", ["2022-console", "2022-drfc-1-worker"])
def test_real_runs_that_got_safer_and_slower(samples, name):
    found = answers(ah.load_run(samples / "deepracer" / name))
    assert found["verdict"][["completion_trend", "pace_trend"]].tolist() == [
        "improving",
        "worsening",
    ]


def test_real_health(samples):
    one, three = (
        ah.load_run(samples / "deepracer" / f"2022-drfc-{n}") for n in ("1-worker", "3-workers")
    )
    assert "1.8 s" in answers(one)["text"]["health"]
    assert "workers 0 and 2 starts at" in answers(three)["text"]["health"]


def test_a_straight_that_loses_more_than_any_corner_is_named(simulated):
    found = answers(simulated(learns=False, exits=0))
    assert found["verdict"]["time_loss"] == "spread"
    assert "the straight S1" in found["text"]["time_loss"]  # It is twice as long as any corner.
