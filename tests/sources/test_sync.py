"""`pitwall sync`, against moto on loopback."""

import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

import analysis_helpers as ah
from analysis_helpers.cli import main
from analysis_helpers.sources import s3
from tests.sources.test_s3 import upload
from tests.writers import drive, model_files, write

TRACE = "training-simtrace/0-iteration.csv"


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "deep" / "copy"


@pytest.fixture
def sync(s3_endpoint, copy):
    def run(url, folder=copy, endpoint=s3_endpoint):
        arguments = ["sync", url, str(folder), "--endpoint-url", endpoint]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


def held(folder):
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
    return {name: path.read_text() for name, path in files.items() if name[0] != "."}


def copy_as_the_first_release_did(bucket, prefix, files, folder):
    write(folder, files)
    record = {}
    for name in files:
        item, stat = bucket.Object(f"{prefix}/{name}"), (folder / name).stat()
        record[name] = f"{item.content_length}:{item.e_tag} {stat.st_size} {stat.st_mtime_ns}"
    (folder / ".pitwall-sync.json").write_text(json.dumps(record))


def test_it_fetches_only_what_is_new_changed_or_missing(bucket, sync, copy):
    url = upload(bucket, "m", model_files(drive(12)))
    assert sync(url).output == "Fetched 4 files; 0 were unchanged.\n"
    assert sync(f"{url}/").output == "Fetched 0 files; 4 were unchanged.\n"
    upload(bucket, "m", grown := model_files(drive(16)))
    (copy / TRACE).unlink()
    assert sync(url).output == "Fetched 3 files; 2 were unchanged.\n"
    assert held(copy) == grown
    assert sync("folder").exit_code == 2


def test_it_stays_in_its_folder_and_exits_with_2_after_a_skip(bucket, sync, copy, tmp_path):
    strays = ["../../escaped.csv", "a\\..\\..\\b.csv", "link/c.csv", "n" * 300, "both/below"]
    url = upload(bucket, "m", dict.fromkeys([*strays, "both"], "x"))
    copy.mkdir(parents=True)
    (copy / "link").symlink_to(tmp_path)
    result = sync(url)
    assert (result.exit_code, "lacks 5 files" in result.output) == (2, True)
    assert not list(tmp_path.glob("*.csv")) + list(tmp_path.glob("deep/*.csv"))
    assert (copy / "both").read_text() == "x"


def test_a_folder_with_the_users_own_file_is_refused(bucket, sync, copy):
    write(copy, {"reward_function.py": "mine"})
    result = sync(upload(bucket, "m", {"reward_function.py": "theirs", TRACE: "x"}))
    assert (result.exit_code, "reward_function.py" in result.output) == (2, True)
    assert held(copy) == {"reward_function.py": "mine"}


@pytest.mark.parametrize("first_release", [False, True])
def test_an_edit_is_kept_and_named_while_the_rest_goes_on(bucket, sync, copy, first_release):
    files = {"reward_function.py": "theirs", TRACE: "x", "log": "1"}
    url = upload(bucket, "m", files)
    if first_release:
        copy_as_the_first_release_did(bucket, "m", files, copy)
    else:
        sync(url)
    (copy / "reward_function.py").write_text("edited")
    upload(bucket, "m", {"log": "12"})
    result = sync(url)
    assert (result.exit_code, "reward_function.py" in result.output) == (2, True)
    assert held(copy) == {"reward_function.py": "edited", TRACE: "x", "log": "12"}
    assert (copy / TRACE).stat().st_mtime == bucket.Object(f"m/{TRACE}").last_modified.timestamp()


@pytest.mark.parametrize("first_release", [False, True])
def test_a_second_prefix_is_not_mixed_into_the_first(bucket, sync, copy, first_release):
    files = {TRACE: "first", "reward_function.py": "same"}
    url = upload(bucket, "m", files)
    if first_release:
        copy_as_the_first_release_did(bucket, "m", files, copy)
    else:
        sync(url)
    result = sync(upload(bucket, "other", files | {TRACE: "second", "more": "x"}))
    assert (result.exit_code, "a folder of its own" in result.output) == (2, True)
    assert held(copy) == files


def test_a_copy_that_was_itself_copied_goes_on(bucket, sync, copy, tmp_path, s3_endpoint):
    sync(url := upload(bucket, "m", {TRACE: "x", "log": "1"}))
    shutil.copytree(copy, tmp_path / "moved", copy_function=shutil.copy)
    upload(bucket, "m", {"log": "12"})
    assert sync(url, tmp_path / "moved", s3_endpoint + "/").exit_code == 0
    assert held(tmp_path / "moved") == {TRACE: "x", "log": "12"}


def test_a_trace_that_a_new_job_overwrote_is_set_aside(bucket, sync, copy):
    sync(url := upload(bucket, "m", {TRACE: "the first job"}))
    upload(bucket, "m", {TRACE: "a second job, longer"})
    assert ".pitwall-replaced" in sync(url).output
    assert held(copy) == {TRACE: "a second job, longer"}
    assert [p.read_text() for p in copy.glob(f".pitwall-replaced/*/{TRACE}")] == ["the first job"]


def test_a_model_named_like_a_checkpoint_is_copied_whole(bucket, sync, copy):
    files = model_files(drive())
    upload(bucket, "v1.ckpt-clone", files | {"model/1_Step-9.ckpt.index": "x"})
    sync(f"s3://{bucket.name}")
    assert held(copy / "v1.ckpt-clone") == files


def test_a_restart_loads_from_the_copy_as_from_s3(bucket, sync, copy, s3_endpoint, monkeypatch):
    def list_with_the_first_job_a_day_older(*arguments, real=s3.list_s3, **options):
        listing = real(*arguments, **options)
        listing.files = [
            replace(file, modified=file.modified - 86_400 * (file.path not in second))
            for file in listing.files
        ]
        return listing

    second = model_files(drive(8, seed=1))
    url = upload(bucket, "m", model_files(drive(24)) | second)
    monkeypatch.setattr(s3, "list_s3", list_with_the_first_job_a_day_older)
    sync(url)
    sizes = [
        sorted(len(run.episodes) for run in runs)
        for runs in (ah.load_runs(url, endpoint_url=s3_endpoint), ah.load_runs(copy))
    ]
    assert sizes[0] == sizes[1]
    assert 8 in sizes[0]
