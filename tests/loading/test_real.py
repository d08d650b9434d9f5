"""Real logs, against totals from a separate parser and the simulator's own metrics."""

import json
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from tests.conftest import SAMPLES

EXPECTED = json.loads(path.read_text()) if (path := SAMPLES / "expected.json").exists() else {}
WITH_EVALUATION_METRICS = [
    *("2021-export-with-leaderboard", "2022-console", "2022-drfc-1-worker", "2022-drfc-3-workers"),
    *("2026-on-aws-evaluation-only.tar.gz", "2026-on-aws-spain.tar.gz"),
]


def totals(runs):
    episodes = pd.concat([run.episodes for run in runs])
    return {
        "jobs": len(runs),
        "episodes": len(episodes),
        "steps": sum(len(run.steps) for run in runs),
        "complete_laps": episodes["complete"].sum(),
        "reward": sum(run.steps["reward"].sum() for run in runs),
        "fastest_lap": episodes["time"][episodes["complete"]].min(),
    }


def assert_matches(runs, name):
    found = totals(runs)
    slack = {"reward": {"rel": 0.01}, "fastest_lap": {"abs": 0.15}}
    for key, value in EXPECTED[name].items():
        wanted = pytest.approx(
            np.nan if value is None else value, nan_ok=True, **slack.get(key, {})
        )
        assert found[key] == wanted, key


def contents(source):
    if source.is_dir():
        return {
            p.relative_to(source).as_posix(): p.read_bytes()
            for p in source.rglob("*.*")
            if p.is_file()
        }
    with tarfile.open(source) as archive:
        return {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}


@pytest.mark.parametrize("name", EXPECTED)
def test_totals_match_and_survive_the_cache(samples, name):
    source = samples / "deepracer" / name
    listed = ah.find_runs(source, cache=False)
    cold, warm = ah.load_runs(source), ah.load_runs(source)
    assert_matches(cold, name)
    assert listed.to_numpy().tolist() == [[run.model, run.name, run.kind] for run in cold]
    for a, b in zip(cold, warm, strict=True):
        assert a.settings == b.settings
        assert a.load_problems == b.load_problems
        for table in ("steps", "episodes", "iterations", "metrics", "updates", "events"):
            pd.testing.assert_frame_equal(getattr(a, table), getattr(b, table))


@pytest.mark.parametrize(
    "name", [name for name in EXPECTED if "/" not in name and not name.startswith("2019")]
)
def test_flattened_and_renamed_files_give_the_same_totals(samples, tmp_path, name):
    files = sorted(contents(samples / "deepracer" / name).values(), key=len)
    for number, data in enumerate(files):
        (tmp_path / f"file {number}.txt").write_bytes(data)
    assert_matches([run for run in ah.load_runs(tmp_path) if len(run.steps)], name)


@pytest.mark.parametrize("name", WITH_EVALUATION_METRICS)
def test_lap_times_and_resets_without_metrics_match_the_official_ones(samples, tmp_path, name):
    files = contents(samples / "deepracer" / name)
    official = []
    for path, data in sorted(files.items()):
        if "metrics/" not in path:
            (target := tmp_path / path.replace(":", "_")).parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
        elif "valuation" in path:
            official += json.loads(data)["metrics"]
    laps = pd.concat([run.episodes for run in ah.load_runs(tmp_path, "evaluation")])
    assert not laps["official"].any()
    seconds = [lap["elapsed_time_in_milliseconds"] / 1000 for lap in official]
    assert laps["time"].tolist() == pytest.approx(seconds, abs=0.03)
    assert laps["resets"].tolist() == [lap["reset_count"] for lap in official]


def test_each_workers_episodes_agree_with_its_own_metrics(samples):
    folder = samples / "deepracer" / "2022-drfc-3-workers"
    episodes = ah.load_run(folder).episodes
    assert episodes["episode"].is_unique
    for worker, suffix in enumerate(["", "_1", "_2"]):
        entries = json.loads((folder / f"metrics/TrainingMetrics{suffix}.json").read_text())
        official = pd.DataFrame(entries["metrics"]).query("phase == 'training' and episode <= 230")
        own = episodes[episodes["worker"] == worker]
        assert np.allclose(own["time"] * 1000, official["elapsed_time_in_milliseconds"])
        assert own["progress"].astype(int).tolist() == official["completion_percentage"].tolist()


def test_a_folder_of_models(samples, tmp_path):
    for name in ("2022-drfc-1-worker", "2022-drfc-3-workers"):
        shutil.copytree(samples / "deepracer" / name, tmp_path / f"run [{name[10]}]")
    assert ah.find_runs(tmp_path)["model"].value_counts().to_dict() == {"run [1]": 4, "run [3]": 4}
    assert len(ah.load_run(tmp_path, "run [3]").episodes) == 690
    assert ah.load_run(tmp_path, "20220709200509").model == "run [1]"
    with pytest.raises(ah.PitwallError, match=r"run \[1\]/training"):
        ah.load_run(tmp_path)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("2022-drfc-4-worker-logs", 10),
        ("2022-drfc-head-to-bot", 10),
        ("2022-drfc-obstacles-log", 8),
        ("2020-console-loose-logs", 20),
        ("2020-cloudwatch-insights/training-simulation-logs-u3.log", 20),
    ],
)
def test_iterations_of_a_log_end_where_its_uploads_or_pauses_are(samples, name, size):
    episodes = ah.load_run(samples / "deepracer" / name).episodes
    assert (episodes["iteration"] == episodes["logged_episode"] // size).all()


def test_a_clone_has_its_real_checkpoint_numbers_with_or_without_its_logs(samples, tmp_path):
    folder = samples / "deepracer" / "2023-drfc-6-workers-reversed"
    shutil.copytree(folder, tmp_path / "m", ignore=shutil.ignore_patterns("logs"))
    for source in (folder, tmp_path / "m"):
        run = ah.load_run(source)
        assert run.iterations["checkpoint"].iloc[0] == 17  # The trainer saved 17_Step-0.ckpt.
        assert run.checkpoints.query("best")["checkpoint"].tolist() == [26]
        assert run.settings.parameters["REVERSE_DIR"] is True
        assert run.settings.continuous


def test_speed_stays_physical_through_stalls_and_stale_rows(samples):
    for name, top in [("2022-drfc-1-worker", 2), ("2026-on-aws-continuous.tar.gz", 2)]:
        assert ah.load_run(samples / "deepracer" / name).steps["speed"].max() < top * 1.25


def test_a_spliced_lap_is_no_lap(samples):
    run = ah.load_run(samples / "deepracer" / "2019-cloudwatch-export")
    assert not run.episodes["complete"].any()
    assert run.steps["steering"].max() == 30
    assert run.prints(1)[3].startswith("TRACE_STATUS")


def test_settings_from_a_log_hold_no_account_or_bucket(samples):
    for run in ah.load_runs(samples / "deepracer" / "2021-export-with-leaderboard"):
        assert run.settings.world_name == "AmericasGeneratedInclStart"
        assert "000000000000" not in repr(run.settings)
        assert "aws-deepracer-data" not in repr(run.settings)
