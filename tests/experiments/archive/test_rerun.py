"""A second run replaces an archive only with one of the same trial that holds as much."""

import json
import shutil

import numpy as np
import pytest

import analysis_helpers as ah
from tests.experiments.archive.stored import NAME, TIDY, config, everything, manifest
from tests.experiments.files import pitwall, ray_trial, result, rows_of, snapshot, write

RETURNS = np.random.default_rng(0).normal(size=400).tolist()


def best_returns(output):
    return ah.load_experiments(output).trials["best_return"].tolist()


def test_a_trial_that_grew_replaces_its_own_archive(source, output, archive):
    ray_trial(source / NAME, [1.0])
    archive()
    notes = write(output / TIDY / "notes.txt", "mine")
    ray_trial(source / NAME, [1.0, 2.0])
    archive()
    assert best_returns(output) == [2] and notes.read_text() == "mine"
    for returns in ([5.0], [1.0], [1.0]):  # Another trial of that name, then a copy that lost rows.
        ray_trial(source / NAME, returns)
        archive()
    assert best_returns(output) == [2, 5, 1]


@pytest.mark.parametrize(
    ("first", "second", "lost"),
    [
        ([], ["--results-max-size", 2], "rows"),
        ([], ["--results-filter", "done"], "the column done"),
        (["--results-max-size", 3], ["--results-max-size", 2], "rows"),
        (["--results-filter", "done"], ["--results-filter", "timestamp"], "the column timestamp"),
    ],
)
def test_less_never_replaces_more(source, output, archive, first, second, lost):
    ray_trial(source / NAME, RETURNS)
    archive(*first)
    before = snapshot(output)
    run = archive(*second)
    assert run.exit_code == 2 and f"{TIDY} was not replaced" in run.output and lost in run.output
    assert snapshot(output) == before


def test_more_replaces_less(source, output, archive):
    for count, options in [
        (300, ["--results-max-size", 2, "--results-filter", "done"]),
        (400, ["--results-max-size", 2]),
        (400, []),
    ]:
        ray_trial(source / NAME, RETURNS[:count])
        assert archive(*options).exit_code == 0
        assert [path.name for path in output.iterdir()] == [TIDY]
        assert rows_of(output / TIDY / "results.zip")[-1]["training_iteration"] == str(count)
    assert manifest(output / TIDY)["rows"] == {"source": 400, "kept": 400}


def test_a_shorter_event_file_does_not_replace_a_longer_one(source, archive):
    events = ray_trial(source / NAME, [1.0]) / "events.out.tfevents.1.box"
    for data, status in ((b"one", 0), (b"one two", 0), (b"one", 2)):
        write(events, data)
        assert archive().exit_code == status


def test_another_experiments_trial_with_the_same_start_gets_its_own_folder(tmp_path, output):
    for experiment, returns in {"a": [1.0, 2.0], "b": [1.0, 3.0, 4.0]}.items():
        ray_trial(tmp_path / experiment / NAME, returns, lr=0.1)
        pitwall("archive", "--experiment-dir", tmp_path / experiment, "--output-dir", output)
    assert best_returns(output) == [2, 4]


def test_twins_in_one_source_each_keep_their_folder(source, output, archive):
    ray_trial(source / "a" / NAME, [1.0])
    ray_trial(source / "b" / NAME, [1.0])
    archive()
    shutil.rmtree(source / "b")
    ray_trial(source / "a" / NAME, [1.0, 2.0])
    archive()
    assert best_returns(output) == [2, 1]


@pytest.mark.parametrize("through_a_link", [False, True])
def test_an_archive_never_replaces_its_own_source(source, output, archive, through_a_link):
    # Nothing in these rows is dropped, so their archive has the very same name and start.
    rows = "".join(f"{n},{value}\n" for n, value in enumerate(RETURNS, 1))
    write(source / "00_run" / "progress.csv", "training_iteration,episode_reward_mean\n" + rows)
    archive()
    own = output / "00_run"
    before = snapshot(own)
    if through_a_link:
        shutil.rmtree(source / "00_run")
        (source / "00_run").symlink_to(own)
    pitwall(
        "archive", "--experiment-dir", source if through_a_link else own, "--output-dir", output
    )
    assert snapshot(own) == before


@pytest.mark.parametrize("name", ["config.yaml", "results.zip", "manifest.json"])
def test_an_archive_that_someone_changed_is_left_alone(source, output, archive, name):
    ray_trial(source / NAME, [1.0])
    archive()
    write(output / TIDY / name, "lr: 7\n")
    before = snapshot(output / TIDY)
    assert archive().exit_code == 0
    assert snapshot(output / TIDY) == before and len(list(output.iterdir())) == 2


def test_a_secret_that_0_1_0_stored_is_replaced(source, output, archive):
    ray_trial(source / "run", [result(1, 1.0)], api_key="hunter2")
    archive()
    folder = output / "00_run"
    # As that version wrote them for this trial.
    old = manifest(folder) | {"identity": "4da1cf36f751365d08cad3969bd3f02a"}
    del old["hidden"], old["left_out"]["event_records"]
    write(folder / "manifest.json", json.dumps(old))
    write(folder / "config.yaml", "api_key: hunter2\n")
    assert archive().exit_code == 0
    assert config(folder) == {"api_key": "[hidden]"} and "hunter2" not in everything(output)
