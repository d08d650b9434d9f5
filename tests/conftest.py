"""Keeps every test on loopback and out of the user's cache, and hands out the real samples."""

import gc
import os
import subprocess
import sys
import uuid
from functools import cache
from pathlib import Path

import boto3
import botocore.session
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

SAMPLES = Path(os.environ.get("PITWALL_SAMPLES") or Path(__file__).parents[2] / "shared" / "real")

# These start first. One that started last would keep one core busy while the others had nothing.
LONG = "test_snippets.py", "test_browser.py", "test_reward_lab.py"
S3_SERVER = """
from moto.server import create_backend_app
from werkzeug.serving import make_server
server = make_server("127.0.0.1", 0, create_backend_app("s3"), threaded=True)
print(server.port, flush=True)
server.serve_forever()
"""

# Each core has a test worker, so numpy's idle threads would only spin in another's way.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
# Without bytecode, each kernel and command would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Hypothesis's deadline and its check for slow inputs both depend on the machine's speed.
settings.register_profile(
    "quick", max_examples=40, derandomize=True, database=None,
    deadline=None, suppress_health_check=[HealthCheck.too_slow],
)  # fmt: skip
settings.load_profile("quick")
# It also draws on the constants of whichever modules earlier tests happened to import, so its
# examples would change with the order of the tests. It has no setting for that.
providers._get_local_constants = lambda: providers._local_constants


def pytest_configure():
    gc.set_threshold(20_000)  # A chart makes thousands of objects, and 700 is the default.


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONG)
    gc.freeze()  # What has been imported by now stays, so no later collection need go through it.


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    nothing = tmp_path_factory.mktemp("nothing")
    tracks = SAMPLES / "tracks"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "PITWALL_CACHE": tmp_path_factory.mktemp("cache"),
            "PITWALL_TRACKS": tracks if tracks.is_dir() else nothing,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
            "AWS_CONFIG_FILE": nothing / "config",
            "AWS_SHARED_CREDENTIALS_FILE": nothing / "credentials",
        }.items():
            patch.setenv(name, str(value))
        # Each new client would spend a tenth of a second reading the description of S3 again.
        patch.setattr(botocore.session, "create_loader", cache(botocore.session.create_loader))
        yield


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture(scope="session")
def samples():
    """The folder of real files, which is not part of the repository."""
    if not SAMPLES.is_dir():
        pytest.skip("no real samples: set PITWALL_SAMPLES")
    return SAMPLES


@pytest.fixture(scope="session")
def s3_endpoint():
    """The URL of a moto server on loopback."""
    command = [sys.executable, "-c", S3_SERVER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def s3_service(s3_endpoint):
    return boto3.resource("s3", endpoint_url=s3_endpoint)


@pytest.fixture
def bucket(s3_service):
    """An empty boto3 Bucket on the moto server."""
    return s3_service.create_bucket(Bucket=f"bucket-{uuid.uuid4().hex}")
