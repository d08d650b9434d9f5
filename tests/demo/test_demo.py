import csv
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import analysis_helpers as ah
from analysis_helpers.demo import jobs, sample
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model

SMALL = Scenario(iterations=3, episodes_per_iteration=7, workers=2, evaluations=1)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_seed_decides_every_byte(tmp_path):
    first, again = (contents(write_model(SMALL, tmp_path / name)) for name in "ab")
    assert first == again
    assert first != contents(write_model(replace(SMALL, seed=1), tmp_path / "c"))


def test_racing_callers_get_one_whole_demo(tmp_path, monkeypatch):
    monkeypatch.setenv("PITWALL_CACHE", str(tmp_path))
    monkeypatch.setattr(sample, "MODELS", [SMALL])
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(lambda _: sample.demo_folder(), range(3)))
    assert list(folder.parent.iterdir()) == [folder]
    assert contents(folder / SMALL.name) == contents(write_model(SMALL, tmp_path / "plain"))


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PITWALL_CACHE", str(tmp_path / "file"))
    with pytest.raises(ah.PitwallError, match="PITWALL_CACHE"):
        sample.demo_folder()


def test_the_demo_learns_and_loads_without_a_problem():
    runs = ah.load_runs("demo")
    assert all(run.model.startswith("simulated") and run.problems.empty for run in runs)
    trained = [run for run in runs if run.kind == "training"]
    assert sorted(run.settings.continuous for run in trained) == [False, True]
    for run in trained:
        progress = run.iterations["progress_mean"]
        assert progress.tail(5).mean() > 2 * progress.head(2).mean()
        assert run.episodes["worker"].nunique() > 1 and len(run.updates)
        assert set(ah.launch_check(run)["verdict"]) == {"ok"}
        assert sum(j.episodes["resets"].sum() for j in runs if j.model == run.model) > 0


@pytest.mark.parametrize("reward", ["slow", "fast", "even"])
def test_the_reward_file_gives_the_logged_rewards(tmp_path, reward):
    folder = write_model(replace(SMALL, reward=reward, continuous=reward == "fast"), tmp_path)
    run = ah.load_run(folder)
    replayed = ah.replay_reward(run, folder / "reward_function.py").dropna()
    assert len(replayed) == len(run.steps) - len(run.episodes)
    np.testing.assert_allclose(replayed, run.steps["reward"][replayed.index], atol=1e-9)


def test_metrics_follow_the_simulators_rules(tmp_path):
    folder = write_model(SMALL, tmp_path)
    with (folder / "1" / "training-simtrace" / "1-iteration.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row["episode"] == "4"]
    metrics = json.loads((folder / "metrics" / "TrainingMetrics_1.json").read_text())["metrics"]
    entry = metrics[4]
    assert (entry["episode"], entry["trial"]) == (5, 2)  # Worker 1 drives 3 of each 7.
    assert (rows[0]["steps"], rows[0]["episode_status"]) == ("1.0", "prepare")
    assert [row["done"] for row in rows] == ["False"] * (len(rows) - 1) + ["True"]
    assert entry["completion_percentage"] == int(float(rows[-1]["progress"]))
    assert entry["reward_score"] == round(sum(float(row["reward"]) for row in rows))
    traced = float(rows[-1]["tstamp"]) - float(rows[0]["tstamp"])
    assert entry["elapsed_time_in_milliseconds"] == pytest.approx(1000 * traced + 67, abs=2)


def test_a_long_job_runs_on_across_batches(monkeypatch):
    monkeypatch.setattr(jobs, "BATCH", 5)
    batches = [steps[steps["worker"] == 1] for _, steps in jobs.train(SMALL)]
    assert len(batches) == 3
    assert (np.diff(np.concatenate([steps["time"] for steps in batches])) > 0).all()


def test_cars_exit_at_the_planted_rate():
    episodes, _ = next(jobs.train(Scenario(learns=False, exits=0.5, eval_episodes=0)))
    rate = (episodes["status"] == "off_track").sum() / (episodes["progress"].sum() / 100)
    assert rate == pytest.approx(0.5, rel=0.15)
