"""Keeps every test on loopback and out of the user's cache, and hands out the real samples."""

import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

SAMPLES = Path(os.environ.get("PITWALL_SAMPLES") or Path(__file__).parents[2] / "shared" / "real")

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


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
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def bucket(s3_endpoint):
    """An empty boto3 Bucket on the moto server."""
    import boto3

    s3 = boto3.resource("s3", endpoint_url=s3_endpoint)
    return s3.create_bucket(Bucket=f"bucket-{uuid.uuid4().hex}")
