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
from tests.writers import drive, model_files, write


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
    for name in ("a", "b"):
        write(tmp_path / "league" / name, model_files(drive()))
    assert ah.find_runs(tmp_path / "league")["name"].tolist() == ["a/training", "b/training"]
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
    assert ah.load_run(tmp_path / "league", "b").name == "b/training"
    assert str(tmp_path / "league" / "a") not in listed
    (tmp_path / "league" / "b").rename(tmp_path / "league" / "c")
    with pytest.raises(ah.PitwallError, match="It has: a, c"):
        ah.load_runs(tmp_path / "league", model="b")


def test_an_edit_that_keeps_size_and_date_is_seen(model):
    before = ah.load_run(model).steps["throttle"].max()
    path = model / "training-simtrace" / "1-iteration.csv"
    stat = path.stat()
    time.sleep(0.02)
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
