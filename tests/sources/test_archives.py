import gzip
import io
import tarfile
from dataclasses import replace

import pytest

import analysis_helpers as ah
from analysis_helpers.loading.formats.screen import is_related
from analysis_helpers.sources import archives
from analysis_helpers.sources.listing import list_files, open_archives
from tests.loading.formats.test_formats import tarred, zipped
from tests.writers import drive, log_text, model_files, write


def test_deep_nesting_is_refused(tmp_path):
    data = zipped({"a.log": "x"})
    for _ in range(archives.MAX_NESTING):
        data = zipped({"inner.zip": data})
    with pytest.raises(ah.PitwallError, match=r"m\.zip: .*nests"):
        ah.load_run(write(tmp_path, {"m.zip": data}))


def test_a_tar_is_refused_by_its_header_before_it_is_unpacked(tmp_path):
    member = tarfile.TarInfo("huge.log")
    member.size = 2**32
    with pytest.raises(ah.PitwallError, match="unpacks to over"):
        ah.load_run(write(tmp_path, {"m.tar.gz": gzip.compress(member.tobuf())}))


@pytest.mark.parametrize("name", ["m.zip", "m.log.gz"])
def test_a_bomb_beside_a_model_is_listed_and_the_model_loads(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "ANY_RATIO_BYTES", 2**20)
    zeros = bytes(2**22)
    bomb = zipped({"a.log": zeros}) if name == "m.zip" else gzip.compress(zeros)
    run = ah.load_run(write(tmp_path, model_files(drive()) | {name: bomb}))
    assert [(p.file, p.reason[:7]) for p in run.load_problems] == [(name, "Refused")]


def test_a_cut_download_gives_what_arrived(tmp_path):
    data = tarred(model_files(drive(80), metrics=False))
    run = ah.load_run(write(tmp_path, {"m.tar.gz": data[: len(data) // 2]}))
    assert 20 < len(run.episodes) < 60
    assert "cut or damaged" in run.load_problems[0].reason


def test_a_cut_gzipped_log_gives_what_arrived(tmp_path):
    data = gzip.compress(log_text(drive(80)).encode())
    run = ah.load_run(write(tmp_path, {"a.log.gz": data[: len(data) // 2]}))
    assert 20 < len(run.episodes) < 60
    assert "cut short" in run.load_problems[0].reason


def test_member_names_stay_inside_and_links_are_not_followed(tmp_path):
    stream = io.BytesIO(tarred({"../../up.csv": "x", "/root.csv": "y"}, "w"))
    with tarfile.open(fileobj=stream, mode="a") as archive:
        link = tarfile.TarInfo("link.log")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "m.tar")
        archive.addfile(link)
    listing = list_files(write(tmp_path, {"m.tar": stream.getvalue()}))
    open_archives(listing)
    assert {f.path: f.read() for f in listing.files} == {
        "m.tar/up.csv": b"x",
        "m.tar/root.csv": b"y",
    }


def test_archives_of_one_model_are_one_model(tmp_path):
    lap = {"id/sim-trace/evaluation/20230101120000-x/evaluation-simtrace/0-iteration.csv": "x"}
    files = {"oval-training_job_a_logs.tar.gz": tarred(model_files(drive()))}
    write(tmp_path, files | {"oval-evaluation_job_b_logs.tar.gz": tarred(lap)})
    assert ah.find_runs(tmp_path)["model"].tolist() == ["oval", "oval"]


def test_a_loop_of_links_ends(tmp_path):
    (write(tmp_path, {"a/b.txt": "x"}) / "a" / "loop").symlink_to(tmp_path)
    assert [file.path for file in list_files(tmp_path).files] == ["a/b.txt"]


def test_a_small_archive_of_millions_of_tiny_rows_is_refused(tmp_path):
    rows = gzip.compress(b"1,\n" * 1_000_000) * 80
    with pytest.raises(ah.PitwallError, match="unpacks to over"):
        ah.load_run(write(tmp_path, {"trace.csv.gz": rows}))


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("pack", [tarred, zipped, lambda files: gzip.compress(files["a"].encode())])
def test_a_large_archive_is_unpacked_only_if_it_looks_related(tmp_path, monkeypatch, pack, remote):
    monkeypatch.setattr(archives, "LARGE_BYTES", 0)
    files = {"holiday.gz": pack({"a": "beach"}), "renamed.gz": pack({"a": log_text(drive(1))})}
    listing = list_files(write(tmp_path, files))
    if remote:
        listing.files = [replace(file, on_disk=None) for file in listing.files]
    open_archives(listing, is_related=is_related)
    assert [file.path[:7] for file in listing.files] == ["renamed"]
    assert [(p.file, "unrelated" in p.reason) for p in listing.problems] == [("holiday.gz", True)]
    alone = list_files(tmp_path / "holiday.gz")
    open_archives(alone, is_related=is_related)
    assert [file.read() for file in alone.files] == [b"beach"]
