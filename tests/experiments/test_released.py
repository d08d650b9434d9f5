"""What version 0.1.0 stored, from simulated runs, opens whole and is known as Pitwall's own."""

import json
import shutil
from pathlib import Path

import pytest

import analysis_helpers as ah
from analysis_helpers.demo.experiments import experiments_folder
from tests.experiments.files import pitwall, rows_of, snapshot, write

RELEASED = Path(__file__).parent / "released" / "0.1.0"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_whole(name):
    experiments, expected = ah.load_experiments(RELEASED / name), EXPECTED[name]
    curves = experiments.curves
    assert (len(experiments.trials), len(curves)) == (expected["trials"], expected["rows"])
    assert sorted(curves.columns) == expected["columns"]
    assert curves["episode_return"].sum() == pytest.approx(expected["return_sum"], abs=1e-5)


def test_settings_and_steps_open_too():
    settings = ah.load_experiments(RELEASED / "archive").settings.values()
    assert [(own["lr"], own["seed"]) for own in settings] == [(0.0001, 0), (0.0001, 1)]
    (dumps,) = ah.load_experiments(RELEASED / "signal-log").dumps.values()
    assert len(dumps) == 4


def test_baselines_are_checked_and_updated(tmp_path):
    golden = shutil.copytree(RELEASED / "baseline", tmp_path / "golden")
    new = shutil.copytree(RELEASED / "baseline", tmp_path / "new")
    assert pitwall("check", golden, new).output.endswith("3 of 3 passed\n")
    trace = new / "CartPole_DQN" / "trace.csv"
    write(trace, trace.read_text() + "121" + ",1" * (len(rows_of(trace)[0]) - 1) + "\n")
    assert pitwall("check", golden, new).output.endswith("2 of 3 passed\n")
    assert pitwall("check", golden, new, "--update").exit_code == 0
    assert len(rows_of(golden / "CartPole_DQN" / "trace.csv")) == 121
    assert len(snapshot(golden)) == 3


def test_a_signal_log_is_a_trace_but_never_rewritten(tmp_path):
    log = shutil.copytree(RELEASED / "signal-log", tmp_path / "log")
    before = snapshot(log)
    assert pitwall("check", tmp_path / "golden", log, "--update").exit_code == 0
    assert pitwall("check", tmp_path / "golden", log).exit_code == 0
    assert pitwall("check", log, tmp_path / "golden", "--update").exit_code == 2
    assert snapshot(log) == before


@pytest.fixture
def first_trial(tmp_path):
    """The simulated trial that both archives were made from."""
    source = json.loads(next(RELEASED.glob("archive-thinned/*/manifest.json")).read_text())[
        "source"
    ]
    return shutil.copytree(experiments_folder() / "simulated-sweep" / source, tmp_path / source)


def test_a_whole_archive_is_known_and_not_thinned(tmp_path, first_trial):
    output = shutil.copytree(RELEASED / "archive", tmp_path / "archive")
    before = snapshot(output)
    words = "archive", "--experiment-dir", first_trial, "--output-dir", output
    assert "was not replaced" in pitwall(*words, "--results-max-size", 3).output
    assert snapshot(output) == before
    assert pitwall(*words).exit_code == 0
    assert snapshot(output).keys() == before.keys()


def test_a_thinned_archive_is_known_and_made_whole(tmp_path, first_trial):
    output = shutil.copytree(RELEASED / "archive-thinned", tmp_path / "archive")
    pitwall("archive", "--experiment-dir", first_trial, "--output-dir", output)
    assert ah.load_experiments(output).trials["rows"].tolist() == [117]
