import io
import random
import tarfile
import tracemalloc
import zipfile

import pytest

from analysis_helpers.loading.formats.screen import is_related, refuse_binary
from analysis_helpers.sources.files import HEAD_BYTES, UnrelatedError
from analysis_helpers.sources.listing import list_files, open_archives, read_all
from tests.writers import write

NOISE = random.Random(0).randbytes(3 * HEAD_BYTES)


def test_loose_zipped_and_tarred_files_give_their_first_bytes(tmp_path):
    (tmp_path / "loose").write_bytes(NOISE)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("zipped", NOISE)
    with tarfile.open(tmp_path / "b.tgz", "w:gz") as archive:
        entry = tarfile.TarInfo("tarred")
        entry.size = len(NOISE)
        archive.addfile(entry, io.BytesIO(NOISE))
    listing = list_files(tmp_path)
    open_archives(listing)
    assert [file.head() for file in listing.files] == [NOISE[:HEAD_BYTES]] * 3
    assert [file.read() for file in listing.files] == [NOISE] * 3


def test_a_disk_image_is_dismissed_without_being_read(tmp_path):
    with (tmp_path / "disk.img").open("wb") as image:
        image.truncate(1500 * 2**20)
    tracemalloc.start()
    [(_, result)] = read_all(list_files(tmp_path).files, screen=refuse_binary)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "not text" in str(result)
    assert peak < 20 * 2**20


def test_compressed_data_is_binary_and_a_log_in_any_encoding_is_not():
    with pytest.raises(UnrelatedError, match="not text"):
        refuse_binary(NOISE)
    for encoding in ("utf-8", "utf-16", "cp1252"):
        refuse_binary("\x1b[0mRésumé\x00 SIM_TRACE_LOG:0,1\r\n".encode(encoding) * 100)


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "conda-meta/history"])
def test_a_python_environment_is_passed_over_but_logs_beside_it_are_not(tmp_path, mark):
    tools = [mark, "bin/activate", "Lib/test/errors.txt", "site-packages/a/README.txt"]
    files = {f"venv/{name}": "x" for name in [*tools, "logs/a.log"]} | {"lib/b.log": "x"}
    paths = [file.path for file in list_files(write(tmp_path, files)).files]
    assert paths == ["lib/b.log", "venv/logs/a.log"]


def test_a_huge_text_is_read_only_if_its_start_is_related(tmp_path, monkeypatch):
    monkeypatch.setattr("analysis_helpers.sources.listing.HUGE_FILE_BYTES", 0)
    write(tmp_path, {"a.csv": "town,people\nLeeds,812000\n", "b.txt": "SIM_TRACE_LOG:0,1"})
    (_, towns), (_, log) = read_all(list_files(tmp_path).files, is_related=is_related)
    assert isinstance(towns, UnrelatedError)
    assert log == b"SIM_TRACE_LOG:0,1"


def test_named_files_and_folders_are_left_out(tmp_path):
    write(tmp_path, dict.fromkeys(["league/a/x", "league/ab/x", "c.tar.gz", "d"], ""))
    files = list_files(tmp_path, without=["league/a", "c.tar.gz"]).files
    assert [file.path for file in files] == ["d", "league/ab/x"]
