import errno
import json
from pathlib import Path

import pytest

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import Output, RefusedError, local_path


def shown(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and "checksums" not in path.name]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_it_replaces_its_own_files_even_after_the_folder_has_moved(tmp_path):
    Output(tmp_path / "a", "test").write({"x": b"1", "in/y": b"1"})
    (tmp_path / "a").rename(tmp_path / "b")
    Output(tmp_path / "b", "test").write({"x": b"2", "in/y": lambda path: path.write_text("3")})
    assert shown(tmp_path / "b") == {"x": b"2", "in/y": b"3"}


@pytest.mark.parametrize("first_writer", [None, "test", "another"])
def test_a_file_that_the_user_made_or_changed_stops_the_whole_write(tmp_path, first_writer):
    Output(tmp_path, first_writer).write({"mine.txt": b"1"})
    (tmp_path / "mine.txt").write_bytes(b"mine")
    with pytest.raises(RefusedError, match=r"mine\.txt"):
        Output(tmp_path, "test").write({"new": b"2", "mine.txt": b"2"})
    assert shown(tmp_path) == {"mine.txt": b"mine"}


def test_links_and_folders_are_never_replaced(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    output = Output(tmp_path, "test", recognise=lambda path: True)
    assert not any(map(output.may_write, ["link", "folder", "file/below"]))
    with pytest.raises(RefusedError, match="file is a file and not a folder"):
        Output(tmp_path / "file").write({"x": b"1"})


def test_an_older_file_is_recognised_only_until_it_is_in_the_record(tmp_path):
    (tmp_path / "x").write_bytes(b"old")
    Output(tmp_path, "test", lambda path: True).write({"x": b"new"})
    (tmp_path / "x").write_bytes(b"edited")
    assert not Output(tmp_path, "test", lambda path: True).may_write("x")


def test_the_caller_can_forbid_or_allow_every_replacement(tmp_path):
    (tmp_path / "x").write_bytes(b"1")
    with pytest.raises(RefusedError):
        Output(tmp_path, replace="nothing").write({"x": b"1"})
    Output(tmp_path, replace="anything").write({"x": b"2"})
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"2"]


def test_a_full_disk_leaves_the_earlier_files(tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    Output(tmp_path, "test").write({"x": b"1"})
    with pytest.raises(PitwallError, match="y: No space left"):
        Output(tmp_path, "test").write({"x": b"2", "y": fail})
    assert shown(tmp_path) == {"x": b"1"}


def test_files_are_still_its_own_after_an_interruption_between_two_moves(tmp_path, monkeypatch):
    def move(scratch, target, real=Path.replace):
        if target.name == "x":
            raise KeyboardInterrupt
        real(scratch, target)

    Output(tmp_path, "test").write({"x": b"1", "y": b"1"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", move)
        Output(tmp_path, "test").write({"x": b"2", "y": b"2"})
    assert shown(tmp_path) == {"x": b"1", "y": b"2"}
    assert all(map(Output(tmp_path, "test").owns, "xy"))


def test_only_its_own_unchanged_stale_files_are_removed(tmp_path):
    Output(tmp_path, "test").write(dict.fromkeys(["kept", "edited", "old/page"], b"1"))
    (tmp_path / "edited").write_bytes(b"2")
    (tmp_path / "mine").write_bytes(b"1")
    assert Output(tmp_path, "test").remove_stale(["kept"], also=["mine"]) == ["old/page"]
    assert set(shown(tmp_path)) == {"kept", "edited", "mine"}
    assert not (tmp_path / "old").exists()


def test_a_record_cannot_reach_outside_its_folder(tmp_path):
    Output(tmp_path / "in", "test").write({"x": b"1"})
    (tmp_path / "x").write_bytes(b"1")
    [record] = (tmp_path / "in").glob(".*")
    record.write_text(json.dumps({"../x": json.loads(record.read_text())["x"]}))
    assert Output(tmp_path / "in", "test").remove_stale([]) == []


@pytest.mark.parametrize("place", ["s3://b/x", " 'https://host/x' ", "gs:/b", "out/s3:/b"])
def test_an_address_makes_no_local_folder(tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PitwallError, match="not a place on this computer"):
        local_path(place)
    with pytest.raises(PitwallError, match="not a place on this computer"):
        Output(Path(place.strip(" '")).resolve()).write({"a": b""})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("typed", ["~/a b", ' "~/a b"\n', "'{}/a b'", "file://{}/a%20b"])
def test_a_path_is_read_as_people_paste_it(tmp_path, monkeypatch, typed):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert local_path(typed.format(tmp_path)) == tmp_path / "a b"
