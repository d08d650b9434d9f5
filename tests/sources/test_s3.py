"""S3 through moto on loopback, and through a relay that counts and spoils its answers."""

import http.client
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

import analysis_helpers as ah
from analysis_helpers.cli import main
from tests.writers import drive, fluentd_files, log_lines, model_files


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        server, key = self.server, unquote(self.path).split("/", 2)[-1]
        if "?" not in self.path:
            server.fetched.append(key)
            server.before_fetch(key)
        if server.refusal:
            status, headers = 403, {}
            body = f"<Error><Code>{server.refusal}</Code></Error>".encode()
        else:
            upstream = http.client.HTTPConnection(server.upstream)
            upstream.request("GET", self.path, headers=dict(self.headers))
            response = upstream.getresponse()
            status, body = response.status, response.read()
            headers = {"ETag": response.getheader("ETag", "")}
            upstream.close()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        drop = server.fetched.count(key) <= server.drops and key.endswith("/1-iteration.csv")
        self.wfile.write(body[: len(body) // 2] if drop else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def relay(s3_endpoint):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.socket.listen(64)
        server.upstream = s3_endpoint.removeprefix("http://")
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        server.fetched, server.drops, server.refusal = [], 0, None
        server.before_fetch = lambda key: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def upload(bucket, prefix, files):
    def put(name):
        bucket.meta.client.put_object(Bucket=bucket.name, Key=f"{prefix}/{name}", Body=files[name])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(put, files))
    return f"s3://{bucket.name}/{prefix}"


def test_over_1000_keys_a_sibling_prefix_and_a_second_load(bucket, relay):
    files = model_files(drive(12))
    bulk = {f"model/{n}_Step-{n * 9}.ckpt.index": "x" for n in range(1000)}
    url = upload(bucket, "m", files | bulk | {"mp4/a.mp4": "x", "model.tar.gz": "x"})
    upload(bucket, "m-1", model_files(drive(20, seed=1)))
    run = ah.load_run(url, endpoint_url=relay.url)
    assert (run.model, len(run.episodes), run.checkpoints["on_disk"].sum()) == ("m", 12, 1000)
    assert sorted(relay.fetched) == sorted(f"m/{name}" for name in files)

    relay.fetched.clear()
    assert len(ah.load_run(f"{url}/", endpoint_url=relay.url).episodes) == 12
    models = ah.find_runs(f"s3://{bucket.name}", endpoint_url=relay.url)["model"]
    assert (models.tolist(), relay.fetched) == (["m", "m-1"], [])

    upload(bucket, "m", model_files(drive(16)))
    assert len(ah.load_run(url, endpoint_url=relay.url).episodes) == 16
    assert len(relay.fetched) == 2


def test_an_object_that_changes_during_the_load_is_never_served_stale(bucket, relay):
    old = model_files(drive(4), metrics=False)
    new = {name: text.replace(",1.5,", ",2.5,") for name, text in old.items()}
    url = upload(bucket, "m", old)
    relay.before_fetch = lambda key: upload(bucket, "m", new)
    assert ah.load_run(url, endpoint_url=relay.url).steps["throttle"].max() == 2.5
    relay.before_fetch = lambda key: None
    upload(bucket, "m", old)
    assert ah.load_run(url, endpoint_url=relay.url).steps["throttle"].max() == 1.5


def test_a_dropped_connection_is_retried_and_never_gives_half_a_run(bucket, relay):
    url = upload(bucket, "m", model_files(drive(12)))
    relay.drops = 3
    with pytest.raises(ah.PitwallError, match=r"connection dropped.*1-iteration"):
        ah.load_run(url, endpoint_url=relay.url)
    relay.drops = 4
    assert len(ah.load_run(url, endpoint_url=relay.url).steps) == sum(map(len, drive(12)))


def test_fluentd_files_and_single_objects(bucket, s3_endpoint):
    url = upload(bucket, "logs", fluentd_files({"dr-simulation": log_lines(drive())}))
    assert len(ah.load_run(url, endpoint_url=s3_endpoint).episodes) == 12
    url = upload(bucket, "m", model_files(drive())) + "/training-simtrace/1-iteration.csv"
    assert ah.load_run(url, endpoint_url=s3_endpoint).episodes["episode"].tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("SignatureDoesNotMatch", "keys were refused"),
        ("InvalidAccessKeyId", "keys were refused"),
        ("ExpiredToken", "token has expired"),
        ("AccessDenied", "access is denied"),
    ],
)
def test_refusals_are_explained(relay, code, words):
    relay.refusal = code
    with pytest.raises(ah.PitwallError, match=words):
        ah.load_run("s3://bucket/m", endpoint_url=relay.url)


def test_wrong_addresses_are_explained(bucket, s3_endpoint):
    upload(bucket, "oval-v2", {"a": "x"})
    for url, options, words in [
        ("s3://no body/m", {}, "not a valid address"),
        ("s3://nobody/m", {}, "no such bucket"),
        (f"s3://{bucket.name}/oval", {}, "nothing at .* holds oval-v2/"),
        ("s3://bucket/m", {"endpoint_url": "http://127.0.0.1:9"}, "Cannot reach the endpoint"),
        ("s3://bucket/m", {"endpoint_url": "localhost 9000"}, "should look like"),
        ("s3://bucket/m", {"profile": "nobody"}, "profile .*nobody.* could not be found"),
    ]:
        with pytest.raises(ah.PitwallError, match=words):
            ah.load_run(url, **{"endpoint_url": s3_endpoint} | options)


def test_sync_fetches_changes_only_and_stays_in_its_folder(bucket, relay, tmp_path):
    files = model_files(drive())
    strays = {"../../escaped.csv": "x", "a/..\\..\\b.csv": "x", "link/c.csv": "x", "n" * 300: "x"}
    url = upload(bucket, "m", files | strays)
    target = tmp_path / "deep" / "copy"
    target.mkdir(parents=True)
    (target / "link").symlink_to(tmp_path)
    command = ["sync", url, str(target), "--endpoint-url", relay.url]
    assert "Fetched 4 files" in CliRunner().invoke(main, command).output
    assert not list(tmp_path.glob("*.csv")) + list(tmp_path.glob("deep/*.csv"))
    assert "Fetched 0 files; 4 were unchanged" in CliRunner().invoke(main, command).output
    (target / "training-simtrace/0-iteration.csv").write_text("spoiled")
    assert "Fetched 1 files" in CliRunner().invoke(main, command).output
    assert {name: (target / name).read_text() for name in files} == files
    assert CliRunner().invoke(main, ["sync", "folder", str(target)]).exit_code == 2
