import errno
import json
import os
import zipfile

import numpy as np
import pytest
import yaml

import analysis_helpers as ah
from analysis_helpers.experiments.archive import thinning
from analysis_helpers.experiments.folders import tidy_name
from analysis_helpers.experiments.formats.cells import csv_bytes
from tests.experiments.archive.stored import NAME, TIDY, config, manifest
from tests.experiments.files import (
    pitwall,
    progress_csv,
    ray_trial,
    result,
    rows_of,
    snapshot,
    write,
)


def test_layout_and_what_is_left_out(source, output, archive):
    configs = [{"lr": 0.1, "gamma": 0.9}] * 2 + [{"lr": 0.2, "gamma": 0.9}]
    records = [result(n, 0.1 * n, config=config) for n, config in enumerate(configs, 1)]
    records[2] |= {"late": {"loss": 2**60 + 1, "all": [1, 2]}, "url": "http://10.1.2.3:80"}
    trial = ray_trial(source / NAME, records, lr=0.1, logs="/mnt/secret-box/x")
    write(trial / "events.out.tfevents.1754312896.secret-box", b"events")
    write(trial / "params.pkl", b"never loaded")
    write(trial / "checkpoint_1" / "secret-box.bin", b"weights")
    before = snapshot(source)
    assert archive().exit_code == 0
    assert snapshot(source) == before
    folder = output / TIDY
    assert (folder / "events.out.tfevents.1754312896.0").read_bytes() == b"events"
    assert zipfile.ZipFile(folder / "results.zip").namelist() == ["progress.csv"]
    assert yaml.safe_load((folder / "config.yaml").read_text()) == {
        "lr": 0.1,
        "logs": "/mnt/HOST/x",
    }
    reported = yaml.safe_load((folder / "reported_config.yaml").read_text())
    assert reported == [
        {"from_row": 1, "config": configs[0]},
        {"from_row": 3, "config": configs[2]},
    ]
    rows = rows_of(folder / "results.zip")
    assert (rows[2]["late/loss"], rows[2]["late/all"]) == (str(2**60 + 1), "[1,2]")
    left_out = manifest(folder)["left_out"]
    assert left_out["identifiers"] == ["hostname", "node_ip", "pid"]
    assert left_out["files"] == ["checkpoint_1/HOST.bin", "params.pkl"]
    everything = str(snapshot(output)) + str(rows)
    assert "secret-box" not in everything and "10.1.2.3" not in everything


def test_results_filter(source, output, archive):
    ray_trial(source / NAME, [result(1, 1.0, hist={"a": [1, 2], "b": [3, 4]}, loss=1)])
    archive("--results-filter", "hist/*,done")
    assert manifest(output / TIDY)["left_out"]["filtered_columns"] == ["done", "hist/a", "hist/b"]
    assert {"loss", "done", "hostname"} & rows_of(output / TIDY / "results.zip")[0].keys() == {
        "loss"
    }


def test_rows_replaced_by_a_resume_are_kept(source, output, archive):
    ray_trial(source / NAME, [result(n, reward) for n, reward in [(1, 1), (2, 9), (2, 2), (3, 3)]])
    archive()
    assert len(rows_of(output / TIDY / "results.zip")) == 4
    assert ah.load_experiments(output).curves["episode_return"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("size", [0.6, 2, 10])
def test_a_bound_keeps_spikes_and_records_the_rest(source, output, archive, size):
    returns = np.random.default_rng(0).normal(size=3000).cumsum()
    returns[[1234, 2345]] = 900, -900
    records = [result(n, value) for n, value in enumerate(returns.tolist(), 1)]
    for row, score in [(10, 5), (500, 77), (900, 1), (2000, 6)]:
        records[row]["evaluation"] = {"episode_reward_mean": score}
    ray_trial(source / NAME, records)
    assert archive("--results-max-size", size).exit_code == 0
    assert 0.9 * size * 1000 < (output / TIDY / "results.zip").stat().st_size <= size * 1000
    kept = {int(row["training_iteration"]) for row in rows_of(output / TIDY / "results.zip")}
    assert kept >= {1, 11, 501, 901, 1235, 2001, 2346, 3000}
    spans = [s.split("-") for s in manifest(output / TIDY)["left_out"]["rows_for_size"].split(",")]
    gone = {n for span in spans for n in range(int(span[0]), int(span[-1]) + 1)}
    assert gone == set(range(1, 3001)) - kept


def test_a_bound_that_cannot_be_met_fails(source, output, archive):
    ray_trial(source / NAME, [1.0, 2.0])
    run = archive("--results-max-size", 0.1)
    assert run.exit_code == 2 and not list(output.iterdir())
    needed = run.output.partition("alone need ")[2].split()[0]
    assert archive("--results-max-size", needed).exit_code == 0


def test_bad_trials_show_and_do_not_stop_the_rest(source, output, archive):
    write(source / "a" / "result.json", b"\x00\xff\n")
    write(source / "b" / "params.json", "{}")
    write(source / "e" / "params.json", "{}")
    write(source / "e" / "log_sync.log", "")
    damaged = ray_trial(source / "c", [1.0, 2.0]) / "result.json"
    write(damaged, b"oops\n" + damaged.read_bytes())
    ray_trial(source / "d", [1.0])
    run = archive()
    assert run.exit_code == 2 and run.output.endswith("1 of 5 archived\n")
    assert "PART 01_c" in run.output and "Keep the source" in run.output
    assert ah.load_experiments(output).trials["rows"].tolist() == [2, 1]


def test_a_trials_own_config_is_kept(source, output, archive, tmp_path):
    trial = ray_trial(source / NAME, [result(1, 1.0, config={"lr": 0.1, "gamma": 1})], lr=0.1)
    write(trial / "config.yaml", "track: oval\n")
    write(trial / "manifest.json", '{"mine": true}')
    assert archive().exit_code == 0
    assert manifest(output / TIDY)["left_out"]["files"] == ["manifest.json"]
    pitwall("archive", "--experiment-dir", output, "--output-dir", tmp_path / "again")
    for folder in (output / TIDY, tmp_path / "again" / TIDY):
        assert config(folder) == {"lr": 0.1}
        assert config(folder, "source_config.yaml") == {"track": "oval"}
        assert config(folder, "reported_config.yaml")[0]["config"] == {"lr": 0.1, "gamma": 1}


def test_files_that_cannot_be_read_are_listed(source, output, archive):
    trial = ray_trial(source / NAME, [1.0], lr=0.1)
    write(trial / "config.yaml", "net: !!python/object:nets.Big {}\n")
    write(trial / "progress.csv", "a,b\n1,2\n")
    assert "Keep the source" in archive().output
    assert manifest(output / TIDY)["left_out"]["files"] == ["config.yaml", "progress.csv"]


def test_columns_only_in_progress_csv_are_kept(source, output, archive):
    records = [result(n, 1.0, iterations_since_restore=i) for i, n in enumerate([1, 2, 2, 3], 1)]
    trial = ray_trial(source / NAME, records)
    rows = [record | {"lap": 10 + at} for at, record in enumerate([*records, result(5, 1.0)])]
    write(trial / "progress.csv", progress_csv(rows))
    assert archive().exit_code == 0
    laps = [row["lap"] for row in rows_of(output / TIDY / "results.zip")]
    assert laps == ["10", "11", "12", "13", "14"]


def test_a_resume_that_spoiled_progress_csv_alone_loses_nothing(source, archive):
    records = [result(1, 1.0, warmup=3), result(2, 2.0, iterations_since_restore=1)]
    trial = ray_trial(source / NAME, records)
    write(trial / "progress.csv", progress_csv(records[:1], records[1:]))
    assert archive().exit_code == 0


def test_such_a_column_with_no_row_to_join_is_a_loss(source, archive):
    trial = ray_trial(source / NAME, [1.0])
    write(trial / "progress.csv", "training_iteration,lap\n1,7\n1,8\n")
    run = archive()
    assert run.exit_code == 2 and "1 row of its own columns" in run.output


def test_a_bound_drops_arrays_then_timings_and_keeps_returns(source, output, archive):
    random = np.random.default_rng(0)
    names = ["loss", "grad_time_ms", "policy_reward"]
    records = [
        result(n, 1.0, hist=random.random(9).tolist(), **{k: random.random() for k in names})
        for n in range(1, 151)
    ]
    ray_trial(source / NAME, records)
    kept = {}
    for size in (4, 5.7, 10):  # Each larger bound may replace the archive before it.
        assert archive("--results-max-size", size).exit_code == 0
        rows = rows_of(output / TIDY / "results.zip")
        kept[size] = len(rows), [name for name in [*names, "hist"] if name in rows[0]]
    assert kept == {
        4: (150, ["policy_reward"]),
        5.7: (150, ["loss", "policy_reward"]),
        10: (150, names),
    }


def test_a_full_disk_keeps_the_earlier_archive(source, output, archive, monkeypatch):
    ray_trial(source / NAME, [1.0])
    archive()
    before = snapshot(output)
    ray_trial(source / NAME, [1.0, 2.0])

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    run = archive()
    assert run.exit_code == 2 and "No space left" in run.output
    assert snapshot(output) == before


def test_an_archive_that_reads_back_wrong_is_not_kept(source, output, archive, monkeypatch):
    ray_trial(source / NAME, [1.25])
    monkeypatch.setattr(thinning, "csv_bytes", lambda t: csv_bytes(t).replace(b"1.25", b"1.2"))
    assert "did not read back the same (episode_reward_mean)" in archive().output
    assert not list(output.iterdir())


def test_the_output_may_not_be_inside_the_source(source):
    before = snapshot(ray_trial(source, [1.0]))
    run = pitwall("archive", "--experiment-dir", source, "--output-dir", source / "out")
    assert run.exit_code == 2 and snapshot(source) == before


def test_hostile_names_stay_text(tmp_path, output):
    record = result(1, -1.0, note="=HYPERLINK(1)") | {"=1+1": 2, 'a,"b"\nc': 3}
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as packed:
        packed.writestr("../../$(touch x); <b>`y`/result.json", json.dumps(record) + "\n")
    run = pitwall("archive", "--experiment-dir", tmp_path / "in.zip", "--output-dir", output)
    assert run.exit_code == 0
    (row,) = rows_of(output / "00_touch_x_b_y" / "results.zip")
    assert (row["note"], row["'=1+1"], row["episode_reward_mean"]) == (
        "'=HYPERLINK(1)",
        "2",
        "-1.0",
    )
    assert ah.load_experiments(output).curves[["=1+1", 'a,"b"\nc']].iloc[0].tolist() == [2, 3]


def test_a_later_version_is_refused(source, output, archive):
    ray_trial(source / NAME, [1.0])
    archive()
    write(output / TIDY / "manifest.json", json.dumps(manifest(output / TIDY) | {"version": 2}))
    with pytest.raises(ah.PitwallError, match="Upgrade Pitwall"):
        ah.load_experiments(output)


def test_version_1_still_opens(tmp_path):
    write(tmp_path / "manifest.json", '{"format": "pitwall-archive", "version": 1}')
    write(tmp_path / "config.yaml", "lr: 1.0e-05\n")
    with zipfile.ZipFile(tmp_path / "results.zip", "w") as packed:
        packed.writestr("progress.csv", "training_iteration,episode_reward_mean,'-x\n1,-2.5,3\n")
    experiments = ah.load_experiments(tmp_path)
    assert experiments.curves[["episode_return", "-x"]].iloc[0].tolist() == [-2.5, 3]
    assert experiments.settings[tmp_path.name] == {"lr": 1e-5}


@pytest.mark.parametrize(
    ("name", "tidy"),
    [
        ("IMPALA_Pong-v4_0_2018-11-10_00-17-220NYeDg", "IMPALA_Pong-v4_2018-11-10"),
        ("APEX_Qbert-v4_2_env=Qbert-v4_2018-09-29_02-01-287JapWR", "APEX_Qbert-v4_2018-09-29"),
        ("A_E_1a2b3c4d_3_b=1,env=E,lr=2_2020-01-02_03-04-05_x1", "A_E_b=1,lr=2_2020-01-02"),
        ("07_TD3_Ant-v2_use_pytorch=True_2020-05-02", "TD3_Ant-v2_use_pytorch=True_2020-05-02"),
        ("sweep/my best run", "my_best_run"),
    ],
)
def test_tidy_names(name, tidy):
    assert tidy_name(name) == tidy
