import errno
import json
import multiprocessing
import pickle
import re
import shutil
from pathlib import Path

import nbformat
import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.display.lending import lending
from analysis_helpers.reports import model_report as model
from analysis_helpers.reports import notebooks, site, watch, workers
from analysis_helpers.reports.publishing import ReportFolder
from tests.experiments.files import pitwall
from tests.steady import Drive, write_trace
from tests.writers import write

HOSTILE = "=<img src=x onerror=alert(1)> $\\bad{$ **'b\"** {{7*7}} 123456789012"


def texts(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {
        file.relative_to(folder).as_posix(): file.read_text("utf-8")
        for file in files
        if file.name[0] != "."
    }


def test_a_report_from_a_bucket_is_whole_private_and_safe(tmp_path, bucket, s3_endpoint):
    folder = write_model(Scenario(iterations=5, evaluations=1, continuous=True), tmp_path)
    (folder / "training-simtrace" / "9-iteration.csv").write_text("<script>")
    for path in filter(Path.is_file, folder.rglob("*")):
        bucket.upload_file(str(path), f"{HOSTILE}/{path.relative_to(folder).as_posix()}")
    source = f"s3://{bucket.name}/{HOSTILE}"
    result = pitwall("report", source, "-o", tmp_path / "out", "--endpoint-url", s3_endpoint)
    assert result.exit_code == 0, result.output

    files = texts(tmp_path / "out")
    pages = ["training_analysis", "evaluation_analysis", "action_breakdown", "run_health"]
    assert set(files) == {"index.html", "findings.json", *(f"{page}.html" for page in pages)}
    assert files["training_analysis.html"].count("data:image/png") >= 15
    assert "9-iteration.csv" in files["training_analysis.html"]
    assert "&lt;img src=x onerror=alert(1)&gt;" in files["index.html"]
    for name, text in files.items():
        words = re.sub(r"data:image/png[^\"]*", "", text)
        for banned in (bucket.name, "123456789012", "127.0.0.1", "choice.show", "import analysis"):
            assert banned not in words, name
        if name.endswith(".html"):
            assert not re.search("<script|<img src=x|https?:", words), name
            for page, anchor in re.findall(r'href="(?!data:)([^#"]*)#?([^"]*)"', words):
                assert f'id="{anchor}"' in files[page or name] if anchor else page in files
            assert all(len(alt) > 15 for alt in re.findall('<img alt="([^"]*)', text)), name
    front = files["index.html"]
    step = ah.next_step(ah.load_run(folder))
    assert front.index(step.text.partition(". ")[2][:20]) < front.index("Expected race time")
    assert front.count("data:image/png") == 2
    assert 'href="training_analysis.html#plot_exit_rates"' in front
    written = [row for row in json.loads(files["findings.json"]) if row["kind"] == "training"]
    assert [row["verdict"] for row in written] == list(ah.findings(ah.load_run(folder))["verdict"])


def test_a_folder_opens_with_its_tree_and_gives_pages_to_the_best(tmp_path, asked):
    for number, name in enumerate(["Fast Car", "a", "con", "fast-car", "z"], 1):
        write_trace(tmp_path / "club" / name, [[Drive(share=number / 10)]])
    write(tmp_path / "club", {"bad/training-simtrace/0-iteration.csv": "x", "cut.zip": "PK"})
    assert pitwall("report", tmp_path / "club", "-o", tmp_path / "out").exit_code == 0
    files = texts(tmp_path / "out")
    body = files["index.html"].partition("<h1")[2]
    assert body.index("The furthest, z,") < body.index("The family tree") < body.index("z/index")
    assert all(name in body for name in ("Fast Car", "bad", "cut.zip"))
    assert {name.partition("/")[0][:3] for name in files if "/" in name} == {"a", "con", "fas", "z"}
    assert len(list((tmp_path / "out").glob("*/index.html"))) == 4
    assert 'href="../index.html">Family' in files["z/run_health.html"]
    assert [given["MODELS"] for name, given in asked if name == "compare_models"] == [None]
    assert len(ah.Models(tmp_path / "club").runs) == 5
    assert not (tmp_path / "out" / "con").exists()
    assert site.folder_name("Fast Car", "Fast Car") != site.folder_name("fast-car", "fast-car")
    assert re.fullmatch(r"[\w-]+", site.folder_name("../..", "../.."))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "deepracer/2026-on-aws-evaluation-only.tar.gz",
            {"evaluation_analysis", "action_breakdown", "run_health"},
        ),
        ("experiments/sb3-monitor", {"experiments"}),
    ],
)
def test_only_the_notebooks_that_apply_are_run(samples, tmp_path, asked, source, expected):
    assert pitwall("report", samples / source, "-o", tmp_path).exit_code == 0
    assert {name for name, _ in asked} == expected


def test_a_models_report_can_cross_to_another_process(tmp_path, asked):
    request = model.Request(str(write_trace(tmp_path / "m", [[Drive()]])))
    function, request = pickle.loads(pickle.dumps((model.report_model, request)))
    report = function(request, "m")
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_notebook_gets_its_own_copy_of_a_lent_run(tmp_path):
    source = str(write_trace(tmp_path / "m", [[Drive()]]))
    run = ah.load_run(source)
    run.steps["mine"] = 1
    with lending(source, "m", [run]):
        ah.Choice(source).run.steps["mine"] += 1
        assert (ah.Choice(source).run.steps["mine"] == 1).all()
    assert "mine" not in ah.Choice(source).run.steps


def test_workers_that_start_afresh_make_the_same_page(tmp_path, monkeypatch):
    """As on Windows and macOS."""
    request = model.Request(str(write_trace(tmp_path / "m", [[Drive()]])))
    task = model.make_page, request, model.page_of("run_health", {}), "m", []
    with workers.workers(1) as submit:
        forked = submit(*task).result()
    monkeypatch.setattr(workers, "warm_up", lambda: multiprocessing.get_context("spawn"))
    with workers.workers(1) as submit:
        assert submit(*task).result() == forked


def test_mistakes_exit_with_2(tmp_path):
    result = pitwall("report", tmp_path / "nowhere", "-o", tmp_path / "out")
    assert (result.exit_code, "nowhere" in result.output) == (2, True)
    result = pitwall("report", "--model", "slow", "-o", tmp_path / "out")
    assert (result.exit_code, "simulated-centre-line" in result.output) == (2, True)
    for clash in (["--jobs", 2], ["--all", "--model", "slow"]):
        assert pitwall("report", *clash, "-o", tmp_path / "out").exit_code == 2
    assert not (tmp_path / "out").exists()
    (tmp_path / "file").touch()
    result = pitwall("report", "-o", tmp_path / "file" / "out")
    assert (result.exit_code, f"Cannot use {tmp_path / 'file'}" in result.output) == (2, True)


def test_a_failing_cell_fails_the_command_and_keeps_the_earlier_report(
    tmp_path, monkeypatch, in_process
):
    cells = [nbformat.v4.new_code_cell(code) for code in ("SOURCE = None", "1 / 0")]
    cells[0].metadata.tags = ["parameters"]
    kernel = {"name": "python3", "display_name": "Python", "language": "python"}
    for name in model.ABOUT:
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    monkeypatch.setattr(notebooks, "FOLDER", tmp_path)
    # Another environment's kernel under the usual name must not be the one that runs.
    (tmp_path / "kernels" / "python3").mkdir(parents=True)
    (tmp_path / "kernels" / "python3" / "kernel.json").write_text('{"argv": ["no-such-python"]}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    ReportFolder(tmp_path / "out", []).finish({"index.html": "earlier"})
    with pytest.raises(notebooks.NotebookError, match="ZeroDivisionError"):
        pitwall("report", write_trace(tmp_path / "m", [[Drive()]]), "-o", tmp_path / "out")
    assert texts(tmp_path / "out") == {"index.html": "earlier"}


def test_a_full_disk_keeps_the_earlier_report(tmp_path, monkeypatch):
    earlier = {"index.html": "old index", "a.html": "old a", "b.html": "old b"}
    ReportFolder(tmp_path, []).finish(earlier)
    write = Path.write_bytes

    def write_until_full(path, data):
        write(path, data[:3])
        if data == b"new b":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(ah.PitwallError, match=r"b\.html: No space left"):
        ReportFolder(tmp_path, []).finish({n: t.replace("old", "new") for n, t in earlier.items()})
    assert texts(tmp_path) == earlier


def test_watch_writes_after_each_change_and_outlasts_faults(tmp_path, asked, monkeypatch):
    source, sizes = tmp_path / "m", []
    write_trace(source, [[Drive()]])
    events = iter([
        lambda: None,
        lambda: write_trace(source, [[Drive()], [Drive()]]),
        lambda: shutil.move(source, tmp_path / "away"),
        lambda: shutil.move(tmp_path / "away", source),
    ])  # fmt: skip

    def sleep(_seconds):
        index = tmp_path / "out" / "index.html"
        assert 'http-equiv="refresh"' in index.read_text("utf-8")
        sizes.append((re.search(r"(\d) episode", index.read_text("utf-8"))[1], len(asked) // 3))
        if (event := next(events, None)) is None:
            raise KeyboardInterrupt
        event()

    monkeypatch.setattr(watch, "sleep", sleep)
    assert pitwall("report", source, "-o", tmp_path / "out", "--watch").exit_code == 0
    assert sizes == [("1", 1), ("1", 1), ("2", 2), ("2", 2), ("2", 3)]
    pages = [text for name, text in texts(tmp_path / "out").items() if name.endswith(".html")]
    assert all('http-equiv="refresh' not in page and "Data as of" in page for page in pages)


def test_watch_is_not_woken_by_its_own_report(tmp_path, asked, monkeypatch):
    source, rounds = write_trace(tmp_path / "m", [[Drive()]]), []

    def sleep(_seconds):
        rounds.append(len(asked))
        if len(rounds) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(watch, "sleep", sleep)
    pitwall("report", source, "-o", source / "report", "--watch")
    assert rounds[1] == rounds[3]


def test_init_hands_out_pairs_and_overwrites_nothing(tmp_path):
    (tmp_path / "training_analysis.ipynb").write_text("mine")
    assert pitwall("init", tmp_path).exit_code == 0
    first = texts(tmp_path)
    assert first["training_analysis.ipynb"] == "mine"
    assert "training_analysis.py" not in first  # Jupytext would put its cells in place of mine.
    handed = nbformat.reads(first["action_breakdown.ipynb"], 4)
    assert handed.metadata.jupytext.formats == "ipynb,py:percent"
    assert "ah.plot_actions" in first["action_breakdown.py"]
    assert "Wrote" not in pitwall("init", tmp_path).output
    assert texts(tmp_path) == first


def test_init_on_a_full_disk_leaves_no_half_pair(tmp_path, monkeypatch):
    write = Path.write_bytes

    def write_until_full(path, data):
        if path.suffix == ".py":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    result = pitwall("init", tmp_path)
    assert (result.exit_code, f"Cannot write {tmp_path}" in result.output) == (2, True)
    assert texts(tmp_path) == {}  # Half a pair would be kept as the user's own from then on.
