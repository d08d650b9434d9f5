import hashlib
import logging
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath

import pooch
import pytest

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.track.lookup import catalog, download
from benchmarks import track_index
from tests.track.driving import bean, drive, make_run

BEAN = bean()
STEPS = drive(BEAN, 20)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        if server.mood == "silent":
            server.done.wait()
            return
        data = server.files.get(self.path)
        self.send_response(500 if server.mood == "broken" else 200 if data else 404)
        self.end_headers()
        while server.mood == "trickling" and not server.done.wait(0.05):
            self.wfile.write(b" ")
        self.wfile.write(data or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves bean.npy, which the index lists together with an unpublished copy."""
    data = BEAN.save(tmp_path / "bean.npy").read_bytes()
    entry = catalog.Entry(
        BEAN.length, len(BEAN.center), hashlib.sha256(data).hexdigest(), "npy/bean.npy"
    )
    other = entry._replace(length=50, checksum="0", github_path="npy/long.npy")
    monkeypatch.setattr(catalog, "index", lambda: {"bean": entry, "wood": entry, "long": other})
    monkeypatch.setattr(download, "PATIENCE", 60)  # A stalled machine must not miss the deadline.
    monkeypatch.setattr(download, "_silent_since", {})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.mood = {"/npy/bean.npy": data}, [], "well"
        server.done = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/npy/"
        monkeypatch.setenv("PITWALL_TRACKS", server.url)
        monkeypatch.setattr(catalog, "GITHUB", server.url.removesuffix("/npy/"))
        monkeypatch.setenv("PITWALL_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


def reasons(run):
    return " ".join(run.problems["reason"])


@pytest.mark.parametrize("world", ["bean", None])
def test_downloads_once_and_quietly(server, world):
    for _ in range(2):
        run = make_run(STEPS, world=world)
        assert (run.track.name, run.track.rebuilt, reasons(run)) == ("bean", False, "")
    assert not pooch.get_logger().isEnabledFor(logging.INFO)  # It would print the address.
    assert server.asked == ["/npy/bean.npy"]


def test_a_damaged_cache_is_replaced(server, tmp_path):
    assert make_run(STEPS, world="bean").track
    next((tmp_path / "cache").rglob("*.npy")).write_bytes(b"damaged")
    assert not make_run(STEPS, world="bean").track.rebuilt
    assert len(server.asked) == 2


def test_a_wrong_checksum_is_refused(server, tmp_path):
    server.files["/npy/bean.npy"] = bean(width=2).save(tmp_path / "wide.npy").read_bytes()
    run = make_run(STEPS, world="bean")
    assert run.track.rebuilt and "wrong checksum" in reasons(run)
    assert not list((tmp_path / "cache").rglob("*.npy"))
    with pytest.raises(PitwallError, match="wrong checksum"):
        _ = make_run(STEPS, track="bean").track


def test_not_found(server):
    server.files.clear()
    assert make_run(STEPS, world="bean").track.rebuilt


def test_a_server_error_is_reported_without_the_address(server):
    server.mood = "broken"
    run = make_run(STEPS, world="bean")
    assert "status 500" in reasons(run) and "127.0.0.1" not in reasons(run)


@pytest.mark.parametrize("mood", ["silent", "trickling"])
def test_no_answer_is_waited_for_once(server, monkeypatch, mood):
    server.mood = mood
    monkeypatch.setattr(download, "PATIENCE", 0.5)
    for _ in range(2):
        monkeypatch.setattr(download, "_silent_since", {})  # As in a new process.
        run = make_run(STEPS, world="bean")
        assert run.track.rebuilt and reasons(run).count("does not answer") == 1
    assert len(server.asked) <= 1
    server.mood = "well"
    monkeypatch.setattr(download, "RETRY_AFTER", 0)
    monkeypatch.setattr(download, "PATIENCE", 30)
    assert not make_run(STEPS, world="bean").track.rebuilt


@pytest.mark.parametrize("world", ["../x", "/x", "..", "x?y", "x\\y", "//127.0.0.1/x", "x\n"])
def test_a_world_name_cannot_steer_the_request(server, world):
    assert make_run(STEPS, world=world).track.name == "bean"
    assert server.asked == ["/npy/bean.npy"]


def test_a_world_name_cannot_leave_the_folder(tmp_path, monkeypatch):
    BEAN.save(tmp_path / "x.npy")
    (tmp_path / "tracks").mkdir()
    monkeypatch.setenv("PITWALL_TRACKS", str(tmp_path / "tracks"))
    assert make_run(STEPS, world="../x").track.rebuilt


def test_an_unpublished_copy_comes_from_its_twin(server):
    assert make_run(STEPS, world="wood").track.name == "wood"


def test_a_custom_name_goes_only_to_the_users_own_server(server, monkeypatch):
    server.files["/npy/our club.npy".replace(" ", "%20")] = server.files["/npy/bean.npy"]
    assert make_run(STEPS, world="our club").track.name == "our club"
    server.asked.clear()
    monkeypatch.delenv("PITWALL_TRACKS")
    assert make_run(STEPS, world="our club").track.name == "bean"
    assert server.asked == ["/npy/bean.npy"]


def test_each_track_is_fetched_from_where_the_index_says(server, monkeypatch):
    monkeypatch.delenv("PITWALL_TRACKS")
    moved = catalog.index()["bean"]._replace(github_path="other/repository/file.npy")
    monkeypatch.setattr(catalog, "index", lambda: {"bean": moved})
    server.files = {"/other/repository/file.npy": server.files["/npy/bean.npy"]}
    assert not make_run(STEPS, world="bean").track.rebuilt
    assert server.asked == ["/other/repository/file.npy"]


def test_the_check_of_the_index_names_what_its_addresses_do_not_give(server):
    assert track_index.failures() == ["long: not found"]
    server.files["/npy/long.npy"] = server.files["/npy/bean.npy"]
    assert track_index.failures() == ["long: another file"]


def test_tracks_that_the_community_does_not_publish_are_indexed_elsewhere():
    index = catalog.index()
    elsewhere = {name for name in index if "deepracer-race-data" not in index[name].github_path}
    assert elsewhere == {name for name in index if "eval" in name.lower()}
    assert len(elsewhere) == 4
    for name, entry in index.items():
        assert entry.github_path == track_index.github_path(name)
        assert re.fullmatch(r"[\w-]+/[\w-]+/[0-9a-f]{40}/.+\.npy", entry.github_path)
        assert index[PurePosixPath(entry.github_path).stem].checksum == entry.checksum


def test_a_download_works_without_a_cache(server, tmp_path):
    (tmp_path / "cache").write_text("A file is in the way.")
    assert not make_run(STEPS, world="bean").track.rebuilt


def test_a_download_larger_than_any_track_is_refused(server):
    server.files["/npy/bean.npy"] = bytes(download.MAX_BYTES + 1)
    assert "too large to be a track" in reasons(make_run(STEPS, world="bean"))


def test_the_index_describes_the_real_files(samples):
    paths = list((samples / "tracks").glob("*.npy"))
    actual = {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    assert {name: entry.checksum for name, entry in catalog.index().items()} == actual
    assert catalog.index()["reinvent_base"][:2] == (17.7092, 119)


def test_a_published_file_of_another_length_is_not_parsed(tmp_path, monkeypatch):
    data, parsed, parse = BEAN.save(tmp_path / "bean.npy").read_bytes(), [], catalog.parse_track
    entry = catalog.Entry(BEAN.length, len(BEAN.center), hashlib.sha256(data).hexdigest(), "")
    monkeypatch.setattr(catalog, "index", lambda: {"bean": entry})
    monkeypatch.setattr(catalog, "parse_track", lambda d, n: parsed.append(n) or parse(d, n))
    library = catalog.TrackLibrary({"renamed": lambda: data, "own": lambda: data + b" "})
    assert (library.of_length(BEAN.length + 1, 0), parsed) == ([], ["own"])
    assert [track.name for track in library.of_length(BEAN.length, 0)] == ["own", "renamed"]
