"""Leagues of small simulated models. Only one test pays for running their notebooks."""

import csv
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from analysis_helpers.cli import main
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.reports import league
from analysis_helpers.reports import model_report as model
from analysis_helpers.reports.request import Request
from analysis_helpers.reports.workers import workers
from tests.topics.health.test_health import OPENING
from tests.writers import drive, model_files, write

HOSTILE = "=1+1 <b>$x$"


@pytest.fixture
def judged(monkeypatch):
    """Run tasks in place, without notebooks, and note which models were worked on."""
    names = []

    def submit(task, request, name):
        names.append(name)
        future = Future()
        try:
            future.set_result(task(request, name))
        except ValueError as error:
            future.set_exception(error)
        return future

    def pages(request, pages, subject, kernels):
        if subject == "broken":
            raise ValueError("no such column")
        return {}

    monkeypatch.setattr(league, "workers", contextmanager(lambda *options: iter([submit])))
    monkeypatch.setattr(model, "make_pages", pages)
    return names


def test_ranks_skips_unchanged_models_and_goes_on_past_a_broken_one(tmp_path, judged):
    source, folder = tmp_path / "club", tmp_path / "out"
    for name, pace in [("slow", 0.8), (HOSTILE, 1.2), ("broken", 1)]:
        write_model(
            Scenario(name, seed=1, iterations=8, learns=False, exits=0.2, pace=pace), source
        )
    write(source / "circle", model_files(drive()))
    request = Request(str(source))
    table = league.write_league(request, folder)
    assert table["model"].tolist() == [HOSTILE, "slow", "circle", "broken"]
    assert table["rank"].tolist()[:3] == [1, 2, 1]
    assert table["race_time"][0] < table["race_time"][1] * 0.8
    assert "no such column" in table["error"][3]
    index = (folder / "index.html").read_text(encoding="utf-8")
    assert "<b>$x$" not in index
    assert all(f'href="{place}/index.html"' in index for place in table["folder"][:3])
    with (folder / "league.csv").open(encoding="utf-8") as stream:
        assert next(csv.DictReader(stream))["model"] == f"'{HOSTILE}"

    judged.clear()
    assert league.write_league(request, folder).equals(table)
    assert judged == ["broken"]
    judged.clear()
    write(source / "circle", model_files(drive(16)))
    (folder / "slow" / "index.html").unlink()
    assert league.write_league(request, folder)["episodes"][2] == 16
    assert judged == ["broken", "circle", "slow"]


def test_a_model_that_left_loses_its_pages_and_an_edited_page_is_kept(tmp_path, judged):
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


def test_the_command_resumes_after_being_killed(tmp_path):
    source = write(tmp_path / "club", {f"{name}/sim.log": OPENING for name in "ab"})
    arguments = ["report", str(source), "--all", "--jobs", "1", "-o", str(tmp_path / "out")]
    command = [sys.executable, "-c", "from analysis_helpers.cli import main; main()", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        assert any("1 of 2: 'a' is done" in line for line in first.stderr)
        children = psutil.Process(first.pid).children(recursive=True)
        first.kill()
    _, alive = psutil.wait_procs(children, timeout=30)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0
    assert "1 of 2 models are new" in result.output
    assert len(list(tmp_path.glob("out/*/run_health.html"))) == 2


def test_a_process_that_dies_costs_only_its_own_task():
    with workers(1, None) as submit:
        dead, alive = submit(os._exit, 1), submit(abs, -3)
        assert dead.exception() is not None
        assert alive.result() == 3


def test_a_dask_cluster_with_a_worker_killed_midway(tmp_path):
    distributed = pytest.importorskip("distributed")
    source = write(tmp_path / "club", {f"{name}/sim.log": OPENING for name in "abc"})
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
    assert table["error"].tolist() == [""] * 3
    assert all(Path(tmp_path, "out", name, "run_health.html").is_file() for name in "abc")
