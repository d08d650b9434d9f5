import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import analysis_helpers as ah
from analysis_helpers.sources import cache, local
from tests.loading.formats.test_formats import tarred
from tests.loading.grouping.test_models import UUIDS, console_job, under
from tests.writers import drive, log_text, model_files, write


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("PITWALL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "tables"


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], local._read
    monkeypatch.setattr(local, "_read", lambda *args: paths.append(args[1]) or read(*args))
    return paths


@pytest.fixture
def model(tmp_path):
    return write(tmp_path / "model", model_files(drive(12)))


def assert_right(model):
    run, fresh = ah.load_run(model), ah.load_run(model, cache=False)
    pd.testing.assert_frame_equal(run.steps, fresh.steps)
    pd.testing.assert_frame_equal(run.episodes, fresh.episodes)


def test_only_new_files_are_read_when_a_run_grows(model, reads):
    ah.load_run(model)
    reads.clear()
    assert len(ah.load_run(model).episodes) == 12
    assert reads == []
    new = dict(list(model_files(drive(16)).items())[3:])
    assert len(ah.load_run(write(model, new)).episodes) == 16
    assert sorted(reads) == sorted(new)
    assert_right(model)


def test_finding_runs_reads_nothing_in_a_standard_layout(model, reads):
    assert ah.find_runs(model)["kind"].tolist() == ["training"]
    assert reads == []


def test_one_model_of_a_league_is_loaded_without_listing_the_rest(tmp_path, monkeypatch):
    for seed, name in enumerate("ab"):
        write(tmp_path / "league" / name, model_files(drive(seed=seed)))
    assert ah.find_runs(tmp_path / "league")["name"].tolist() == ["a/training", "b/training"]
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
    assert ah.load_run(tmp_path / "league", "b").name == "b/training"
    assert str(tmp_path / "league" / "a") not in listed
    (tmp_path / "league" / "b").rename(tmp_path / "league" / "c")
    with pytest.raises(ah.PitwallError, match="It has: a, c"):
        ah.load_runs(tmp_path / "league", model="b")


@pytest.mark.parametrize("name", ["b-evaluation_job_x_logs.tar.gz", "later/anything.tar.gz"])
def test_an_evaluation_added_beside_a_model_is_seen(tmp_path, name):
    league = write(tmp_path / "league", {"later/notes.txt": "to do"})
    for seed, model in enumerate("ab"):
        write(league / model, console_job("training", seed + 1, UUIDS[seed]))
    assert len(ah.load_runs(league, model="b")) == 1
    write(league, {name: tarred(under(UUIDS[1], console_job("evaluation", 3)))})
    for _ in range(2):
        assert [run.kind for run in ah.load_runs(league, model="b")] == ["training", "evaluation"]


def test_joined_and_unrelated_folders_are_read_once(tmp_path, reads, entries):
    files = under("oval", console_job("training", 1)) | under("evals", console_job("evaluation", 2))
    source = write(tmp_path / "project", files | {f"{n}/notes.txt": "x" for n in range(50)})
    assert len(ah.load_runs(source)) == 2
    assert len(list(entries.iterdir())) < 20
    reads.clear()
    assert len(ah.find_runs(source)) == len(ah.load_runs(source)) == 2
    assert reads == []


def test_a_disk_image_beside_a_model_is_dismissed_once_by_its_first_bytes(model, monkeypatch):
    with (model / "disk.img").open("wb") as image:
        image.truncate(2**26)
    sizes, read = [], local._read
    monkeypatch.setattr(local, "_read", lambda *args: sizes.append(len(d := read(*args))) or d)
    assert [problem.file for problem in ah.load_run(model).load_problems] == ["disk.img"]
    assert sum(sizes) < 2**20
    sizes.clear()
    assert [problem.file for problem in ah.load_run(model).load_problems] == ["disk.img"]
    assert sizes == []


@pytest.mark.parametrize("while_read", [False, True])
def test_following_a_live_log_keeps_one_copy_of_it(tmp_path, entries, monkeypatch, while_read):
    log, read = tmp_path / "live" / "a.log", local._read

    def grow_and_read(*args):
        log.write_text(log.read_text() + "\n")
        return read(*args)

    if while_read:
        monkeypatch.setattr(local, "_read", grow_and_read)
    counts = []
    for episodes in range(8, 12):
        write(log.parent, {log.name: log_text(drive(episodes))})
        assert len(ah.load_run(log.parent).episodes) == episodes
        counts.append(len(list(entries.iterdir())))
    assert len(set(counts)) == 1


@pytest.mark.skipif(os.name != "posix", reason="elsewhere ctime is the time of creation")
def test_an_edit_that_keeps_size_and_date_is_seen(model):
    before = ah.load_run(model).steps["throttle"].max()
    path = model / "training-simtrace" / "1-iteration.csv"
    stat = path.stat()
    while path.stat().st_ctime_ns == stat.st_ctime_ns:  # A file system's clock may be coarse.
        path.write_text(path.read_text().replace(",1.5,", ",2.5,"))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (before, ah.load_run(model).steps["throttle"].max()) == (1.5, 2.5)


@pytest.mark.parametrize("seed", range(12))
def test_damaged_entries_are_rebuilt(model, entries, seed):
    ah.load_run(model)
    rng = random.Random(seed)
    for path in sorted(entries.iterdir()):
        data = bytearray(path.read_bytes())
        at = rng.randrange(len(data))
        data[at] ^= 0x10
        path.write_bytes(rng.choice([data, data[:at], b"", path.read_bytes()]))
    assert_right(model)


def test_no_cache_writes_nothing_and_an_unwritable_one_is_harmless(model, entries):
    ah.load_run(model, cache=False)
    assert not entries.parent.exists()
    entries.parent.write_text("a file in the way")
    assert_right(model)


def test_the_least_recently_used_entries_go_first(entries, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 20_000)
    for age, key in enumerate("abc"):
        cache.store(key, None, {"x": np.zeros(1000)})
        os.utime(entries / f"{key}.pitwall", (age, age))
    cache.load("a")
    cache.prune()
    assert sorted(path.stem for path in entries.iterdir()) == ["a", "c"]


def test_loads_can_share_the_cache(model):
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(ah.load_run, [model] * 12))
    assert {len(run.steps) for run in runs} == {sum(map(len, drive(12)))}


LOAD_IN_FORKS = """
import os, sys, analysis_helpers as ah
load = ah.load_run
for _ in sys.stdin:
    if not (child := os.fork()):
        print(os.getpid(), flush=True)
        while True:
            os.utime(sys.argv[2])
            load(sys.argv[1])
    os.waitpid(child, 0)
    print("killed", flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks to spare 50 imports")
def test_a_load_killed_at_50_random_moments_leaves_a_sound_cache(model):
    rng, expected = random.Random(0), ah.load_run(model, cache=False).steps
    command = [
        sys.executable,
        "-c",
        LOAD_IN_FORKS,
        model,
        model / "training-simtrace/2-iteration.csv",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, **pipes) as loader:
        for _ in range(50):
            loader.stdin.write("go\n")
            child = int(loader.stdout.readline())
            time.sleep(rng.uniform(0, 0.08))
            os.kill(child, 9)
            assert loader.stdout.readline() == "killed\n"
            pd.testing.assert_frame_equal(ah.load_run(model).steps, expected)


def test_an_evaluation_added_beside_a_model_in_a_bucket_is_seen(bucket, s3_endpoint):
    def kinds():
        runs = ah.load_runs(f"s3://{bucket.name}/league", model="b", endpoint_url=s3_endpoint)
        return [run.kind for run in runs]

    for seed, model in enumerate("ab", 1):
        for key, text in under(f"league/{model}", console_job("training", seed)).items():
            bucket.put_object(Key=key, Body=text)
    assert kinds() == kinds() == ["training"]
    archive = tarred(under(UUIDS[1], console_job("evaluation", 3)))
    bucket.put_object(Key="league/b-evaluation-logs.tar.gz", Body=archive)
    assert kinds() == kinds() == ["training", "evaluation"]
