"""The Source box: what it remembers, its uploads and its faults."""

import datetime
import gc
import shutil
from pathlib import Path

import pytest

import analysis_helpers as ah
from tests.steady import Drive, write_trace

SHORT = Drive(share=0.1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for count, name in enumerate(["one", "club/two", "club/three"], 1):
        write_trace(folder / name, [[SHORT] * count])
    return folder


@pytest.fixture
def run_cell(kernel, models):
    """Runs the Source cell, by default as JupyterLab would."""

    def run_cell(source="one", run=None, cell="source", kind=ah.Choice):
        kernel.run(cell)
        return kind(models / source, run)

    return run_cell


def upload(choice, *files):
    now = datetime.datetime.now(datetime.timezone.utc)
    choice.bar.upload.value = [
        {"name": name, "type": "", "size": 1, "last_modified": now, "content": memoryview(content)}
        for name, content in files
    ]


def test_the_source_and_model_hold_until_their_parameter_is_edited(run_cell, models):
    choice = run_cell()
    choice.bar.box.value = str(models / "club")
    choice.model_box.value = "two"
    assert len(run_cell().run.episodes) == 2
    assert run_cell(run="three").run.model == "three"
    assert run_cell("club/three").run.model == "three"
    assert run_cell().run.model == "one"


def test_the_chosen_models_hold(run_cell, models):
    chosen = run_cell(kind=ah.Models)
    chosen.bar.box.value = str(models / "club")
    chosen.list_box.label = ["two"]
    assert [run.model for run in run_cell(kind=ah.Models).runs] == ["two"]
    assert [run.model for run in run_cell(run=["three"], kind=ah.Models).runs] == ["three"]


def test_a_headless_run_neither_sees_nor_disturbs_the_choice(run_cell, models):
    run_cell().bar.box.value = str(models / "club/two")
    assert run_cell(cell=None).run.model == "one"
    run_cell("club/three", cell=None)
    assert run_cell().run.model == "two"


def test_the_choice_follows_a_rename_but_not_a_copy(run_cell, models, tmp_path, monkeypatch):
    run_cell().bar.box.value = str(models / "club/two")
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "other.ipynb"))
    assert run_cell().run.model == "one"
    (tmp_path / "mine.ipynb").rename(tmp_path / "other.ipynb")
    assert run_cell().run.model == "two"


@pytest.mark.parametrize("content", [b"", b"[1]", b"{}", b"\xff"])
def test_a_damaged_memory_is_ignored(run_cell, tmp_path, content):
    (tmp_path / ".pitwall").mkdir()
    (tmp_path / ".pitwall/mine.ipynb.json").write_bytes(content)
    assert run_cell().run.model == "one"


def test_a_remembered_source_that_is_gone_is_named(run_cell, models, tmp_path):
    run_cell().bar.box.value = str(shutil.copytree(models / "club/two", tmp_path / "lent"))
    shutil.rmtree(tmp_path / "lent")
    choice = run_cell()
    assert "lent" in choice.bar.text
    assert "Nothing is loaded" in choice.show(ah.top_episodes).text


def test_a_wrong_source_leaves_a_box_but_fails_a_headless_run(run_cell, models):
    with pytest.raises(ah.PitwallError, match="nowhere"):
        run_cell("nowhere", cell=None)
    choice = run_cell("nowhere")
    shown = choice.show(lambda run, **how: len(ah.select_episodes(run, **how)), **choice.filters())
    assert "nowhere" in choice.bar.text
    choice.bar.box.value = str(models / "club/three")
    assert ">3<" in shown.text


def test_an_upload_outlives_its_kernel_and_stays_in_its_folder(run_cell, models, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "packed", "gztar", models / "club", "two"))
    upload(run_cell(), ("../../up.tar.gz", archive.read_bytes()))
    archive.unlink()
    gc.collect()
    choice = run_cell()
    assert len(choice.run.episodes) == 2
    assert Path(choice.source).is_relative_to(tmp_path / ".pitwall/uploads")


def test_uploads_with_one_name_are_all_read(models):
    choice = ah.Choice(models / "one")
    traces = [
        models / f"club/{name}/training-simtrace/0-iteration.csv" for name in ("two", "three")
    ]
    upload(choice, *((path.name, path.read_bytes()) for path in traces))
    assert sum(len(run.episodes) for run in ah.load_runs(choice.source)) == 5


def test_a_box_that_nothing_follows_says_so(run_cell, models):
    choice = run_cell()
    choice.bar.screen.display()
    choice.bar.box.value = str(models / "club")
    assert "out of date" in choice.bar.text
    choice.show(ah.top_episodes).screen.display()
    choice.model_box.value = "two"
    assert "out of date" not in choice.bar.text
