"""Leagues of small simulated models. Only the last few pay for running their notebooks."""

import csv
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import analysis_helpers as ah
from analysis_helpers.cli import main
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.reports import league
from analysis_helpers.reports.request import Request
from analysis_helpers.reports.workers import workers
from tests.processes import assert_all_end
from tests.topics.health.test_health import OPENING
from tests.writers import drive, model_files, write

HOSTILE = "=1+1 <b>$x$"


def racer(source, name, pace=1.0, seed=1):
    scenario = Scenario(name, seed=seed, iterations=8, learns=False, exits=0.2, pace=pace)
    return write_model(scenario, source)


def worked_on(asked):
    names = sorted({given["RUN"].partition("/")[0] for _, given in asked})
    asked.clear()
    return names


def test_ranks_skips_unchanged_models_and_goes_on_past_a_broken_one(tmp_path, asked):
    source, folder = tmp_path / "club", tmp_path / "out"
    for name, pace in [("slow", 0.8), (HOSTILE, 1.2)]:
        racer(source, name, pace)
    write(source / "circle", model_files(drive()))
    write(source, {"broken/sim.log": OPENING})
    request = Request(str(source))
    table = league.write_league(request, folder)
    assert table["model"].tolist() == [HOSTILE, "slow", "circle", "broken"]
    assert table["rank"].tolist()[:3] == [1, 2, 1]
    assert table["race_time"][0] < table["race_time"][1] * 0.8
    assert (
        table["race_time"][:2].tolist()
        == ah.rank_models(ah.load_runs(source))["race_time"][:2].tolist()
    )
    assert "no such column" in table["error"][3]
    index = (folder / "index.html").read_text(encoding="utf-8")
    assert "<b>$x$" not in index
    assert "3 laps with 2 s for going off" in index
    assert all(f'href="{place}/index.html"' in index for place in table["folder"][:3])
    assert 'href="../index.html">League' in (folder / "slow" / "run_health.html").read_text("utf-8")
    with (folder / "league.csv").open(encoding="utf-8") as stream:
        assert next(csv.DictReader(stream))["model"] == f"'{HOSTILE}"

    asked.clear()
    assert league.write_league(request, folder).equals(table)
    assert worked_on(asked) == ["broken"]
    write(source / "circle", model_files(drive(16)))
    (folder / "slow" / "index.html").unlink()
    assert league.write_league(request, folder)["episodes"][2] == 16
    assert worked_on(asked) == ["broken", "circle", "slow"]


def test_every_entry_is_accounted_for_before_any_page_is_made(tmp_path, asked):
    source, folder, early = tmp_path / "club", tmp_path / "out", []
    shutil.copytree(racer(source, "good"), source / "good again")
    crash = f"{OPENING}\nTraceback (most recent call last):\nOSError: the disk is on fire\n"
    entries = {
        "crashed/sim.log": crash,
        "corrupt/training-simtrace/0-iteration.csv": "spoiled",
        "empty/training-simtrace/0-iteration.csv": "",
        "blank/sim.log": "",
        "damaged.zip": "PK spoiled",
        "notes/ideas.txt": "Go faster",
    }
    write(source, entries)

    def tell(news):
        if not asked:
            early.append(pd.read_csv(folder / "league.csv")["model"].tolist())

    table = league.write_league(Request(str(source)), folder, tell=tell).set_index("model")
    assert early[0] == table.index.tolist()
    assert sorted(table.index) == ["blank", "corrupt", "crashed", "damaged.zip", "empty", "good"]
    assert table["rank"].dropna().to_dict() == {"good": 1}  # The copy takes none.
    assert "empty" in table["error"]["blank"]
    assert "0-iteration.csv" in table["error"]["corrupt"] + table["note"]["corrupt"]
    assert "good" not in table["error"]["corrupt"]
    assert "the disk is on fire" in table["note"]["crashed"]
    index = (folder / "index.html").read_text("utf-8")
    assert all(words in index for words in ("League of 6 ", "good again", "notes", "on fire"))


def test_pages_are_made_again_for_other_code_or_a_new_track_file(tmp_path, asked, monkeypatch):
    source, tracks = tmp_path / "club", tmp_path / "tracks"
    tracks.mkdir()
    monkeypatch.setenv("PITWALL_TRACKS", str(tracks))
    write(source, {"b/sim.log": OPENING})
    racer(source, "a")
    shutil.move(next(source.rglob("*.npy")), tmp_path / "aside")

    def remade():
        league.write_league(Request(str(source)), tmp_path / "out")
        return worked_on(asked)

    assert (remade(), remade()) == (["a", "b"], [])
    shutil.move(tmp_path / "aside", tracks / f"{ah.load_run(source, 'a').settings.world_name}.npy")
    assert (remade(), remade()) == (["a"], [])
    monkeypatch.setattr(league, "CODE", "another")
    assert remade() == ["a", "b"]


def test_metrics_that_outlast_the_traces_give_the_figures(samples, tmp_path, asked):
    source = samples / "deepracer" / "2026-on-aws-spain.tar.gz"
    row = league.write_league(Request(str(source)), tmp_path).iloc[0]
    assert (row["completion_rate"], round(row["progress"])) == (0.25, 51)


def test_a_league_with_clones_leads_to_their_tree(samples, tmp_path, asked):
    table = league.write_league(Request(str(samples / "more" / "clone-chain")), tmp_path)
    assert "↳" in (tmp_path / "family.html").read_text("utf-8")
    assert "../family.html" in (tmp_path / table["folder"][0] / "index.html").read_text("utf-8")


def test_a_model_that_left_loses_its_pages_and_an_edited_page_is_kept(tmp_path, asked):
    source = write(tmp_path / "club", {f"{name}/sim.log": OPENING for name in "abc"})
    folder = tmp_path / "out"
    league.write_league(Request(str(source)), folder)
    shutil.rmtree(source / "a")
    (folder / "b" / "index.html").write_text("mine")
    write(source, {"b/sim.log": OPENING + "\n"})
    errors = league.write_league(Request(str(source)), folder).set_index("model")["error"]
    assert ("b/index.html" in errors["b"], errors["c"]) == (True, "")
    assert str(tmp_path) not in (folder / "league.csv").read_text()
    assert (folder / "b" / "index.html").read_text() == "mine"
    assert sorted(path.parent.name for path in folder.glob("*/index.html")) == ["b", "c"]
    assert not (folder / "a").exists()


# It stands still after its first model, so that it is always killed at the same point.
STALLING = """
import threading, click
from analysis_helpers.cli import main
def echo(news, echo=click.echo, **options):
    echo(news, **options)
    if news.startswith("1 of 2:"):
        threading.Event().wait()
click.echo = echo
main()
"""


def test_the_command_resumes_after_being_killed(tmp_path):
    source = write(tmp_path / "club", {f"{name}/sim.log": OPENING for name in "ab"})
    arguments = ["report", str(source), "--all", "--jobs", "1", "-o", str(tmp_path / "out")]
    command = [sys.executable, "-c", STALLING, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        try:
            assert "'a' is done" in next(line for line in first.stderr if "1 of 2:" in line)
            children = psutil.Process(first.pid).children(recursive=True)
        finally:
            first.kill()
    assert_all_end(child.pid for child in children)
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0
    assert "'a' is unchanged" in result.output and "'b' is done" in result.output
    assert len(list(tmp_path.glob("out/*/run_health.html"))) == 2


def test_a_process_that_dies_costs_only_its_own_task():
    with workers(1, None) as submit:
        dead, alive = submit(os._exit, 1), submit(abs, -3)
        assert dead.exception() is not None
        assert alive.result() == 3


def test_a_dask_cluster_with_a_worker_killed_midway(tmp_path):
    distributed = pytest.importorskip("distributed")
    source = write(tmp_path / "club", {f"{name}/sim.log": OPENING for name in "abc"})
    write(source, {"damaged.zip": "PK spoiled", "empty/sim.log": ""})
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    killed = []

    def kill_a_busy_worker(client):
        while not any((busy := client.processing()).values()):
            time.sleep(0.05)
        address = next(address for address, tasks in busy.items() if tasks)
        killed.append(client.run(os.getpid, workers=[address])[address])
        psutil.Process(killed[0]).kill()

    with (
        distributed.LocalCluster(n_workers=2, local_directory=tmp_path, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        threading.Thread(target=kill_a_busy_worker, args=[client], daemon=True).start()
        address = cluster.scheduler_address
        table = league.write_league(Request(str(source)), tmp_path / "out", scheduler=address)
    assert killed
    assert table["model"].tolist() == [*"abc", "damaged.zip", "empty"]
    assert (table["error"] != "").tolist() == [False] * 3 + [True] * 2
    assert all(Path(tmp_path, "out", name, "run_health.html").is_file() for name in "abc")
