"""S3 through moto on loopback, and through a relay that counts and spoils its answers."""

import http.client
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

import analysis_helpers as ah
from analysis_helpers.sources.listing import list_files
from analysis_helpers.sources.s3 import list_s3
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


@pytest.fixture
def no_keys(monkeypatch, tmp_path, bucket):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.startswith(("AWS_CONTAINER", "AWS_WEB"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def test_a_public_bucket_needs_no_keys_and_a_private_one_says_so(bucket, relay, no_keys):
    url = upload(bucket, "m", model_files(drive()))
    with pytest.raises(ah.PitwallError, match="not public, and no AWS credentials"):
        ah.load_run(url, endpoint_url=relay.url)
    for item in bucket.objects.all():
        item.Acl().put(ACL="public-read")
    assert len(ah.load_run(url, endpoint_url=relay.url).episodes) == 12


def test_keys_past_their_expiry_say_to_sign_in(relay, monkeypatch):
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")
    with pytest.raises(ah.PitwallError, match="Sign in again"):
        ah.load_run("s3://bucket/m", endpoint_url=relay.url)


def test_a_lapsed_single_sign_on_says_to_sign_in(relay, no_keys, monkeypatch):
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(
        f"[profile club]\nsso_start_url={relay.url}\nsso_region=us-east-1\n"
        "sso_account_id=1\nsso_role_name=racer\n"
    )
    monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
    with pytest.raises(ah.PitwallError, match="aws sso login"):
        ah.load_run("s3://bucket/m", profile="club", endpoint_url=relay.url)


def test_an_archived_object_says_to_restore_it_and_then_loads(bucket, s3_endpoint):
    files, name = model_files(drive()), "training-simtrace/2-iteration.csv"
    url = upload(bucket, "m", files)
    archived = bucket.put_object(Key=f"m/{name}", Body=files[name], StorageClass="GLACIER")
    run = ah.load_run(url, endpoint_url=s3_endpoint)
    assert "restore-object" in run.problems.set_index("file")["reason"][name]
    archived.restore_object(RestoreRequest={"Days": 1})
    run = ah.load_run(url, endpoint_url=s3_endpoint)
    assert len(run.steps) == sum(map(len, drive()))


def test_a_model_that_is_all_archived_says_to_restore_it(bucket, s3_endpoint):
    for name, text in model_files(drive()).items():
        bucket.put_object(Key=f"m/{name}", Body=text, StorageClass="DEEP_ARCHIVE")
    with pytest.raises(ah.PitwallError, match="restore-object"):
        ah.load_run(f"s3://{bucket.name}/m", endpoint_url=s3_endpoint)


def test_a_listing_can_leave_out_folders_and_objects(bucket, s3_endpoint):
    url = upload(bucket, "m", dict.fromkeys(["a/b/1", "a/b2/2", "a/3", "c.zip", "d/e/4"], "x"))
    files = list_s3(url, None, s3_endpoint, without=["a/b", "c.zip"]).files
    assert sorted(file.path for file in files) == ["a/3", "a/b2/2", "d/e/4"]


def test_the_start_of_an_object_is_read_alone(bucket, s3_endpoint):
    url = upload(bucket, "m", {"empty": "", "long": "0123456789"})
    files = list_files(url, endpoint_url=s3_endpoint).files
    assert [file.read_start(4) for file in files] == [b"", b"0123"]
