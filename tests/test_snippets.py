"""Every block in the manual runs as written, page by page and in order.

`python` and `sh` blocks run in a folder of a racer's own files, and `console` blocks in a clone.
A `yaml` block is a file named by its first line, and a `text` block is earlier output.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import pytest

from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from tests.test_docs import PAGES, ROOT

pytestmark = pytest.mark.skipif(
    os.name != "posix" or not all(map(shutil.which, ["bash", "git", "make"])),
    reason="the commands are for a POSIX shell with git and make",
)

BLOCKS = {
    page: blocks
    for page, text in PAGES.items()
    if (blocks := re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
}
# The benchmarks take a quarter of an hour, and one downloads its rival. These only start them.
SHORTER = {
    "benchmarks/findings.py": "benchmarks/findings.py --runs 1 --only planted",
    "benchmarks/preview.py": "benchmarks/preview.py --help",
    "make bench": "make bench 2>&1 | grep 'set PITWALL_SAMPLES'",
}
PATIENCE = 1200  # Seconds. It only ends a command that hangs.
# Not everything, since a racer's clone may hold gigabytes of models.
PROJECT = [
    "LICENSE", "Makefile", "README.md", "pyproject.toml", "requirements.txt", "docs/*.*",
    "notebooks/*.ipynb", "notebooks/*.py", "notebooks/*.toml", "benchmarks/*.py", "tests/**/*.py",
    *(f"analysis_helpers/**/*.{end}" for end in ("py", "pyi", "typed", "csv", "j2", "json")),
]  # fmt: skip
# A new environment borrows this one's pip, since installing its own would take four seconds.
PYTHON3 = f"""#!/bin/sh -e
[ "$1 $2" = "-m venv" ] || exec python "$@"
{shlex.quote(sys.executable)} "$@" --without-pip
echo 'exec "$(dirname "$0")/python" -m pip "$@"' >"$3/bin/pip"
chmod +x "$3/bin/pip"
"""
TRAIN = """
import analysis_helpers as ah
with ah.SignalLogger("simulated", {}) as log:
    log.episode(1.0, steps=10)
"""


def shell(code, folder):
    code = code.replace("# Exits with 1.", "&& exit 9 || test $? = 1")
    command = ["bash", "-ec", code]
    done = subprocess.run(command, cwd=folder, text=True, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_model(
        Scenario(iterations=13, episodes_per_iteration=4), tmp_path_factory.mktemp("model")
    )


@pytest.fixture(scope="session")
def minio(model, s3_endpoint, s3_service):
    """DeepRacer-for-Cloud's bucket and a club's, on a stand-in for MinIO."""
    for name, prefix in ("bucket", "rl-deepracer-sagemaker"), ("club-bucket", "oval-v2"):
        bucket = s3_service.create_bucket(Bucket=name)
        for path in filter(Path.is_file, model.rglob("*")):
            bucket.upload_file(str(path), f"{prefix}/{path.relative_to(model).as_posix()}")
    return s3_endpoint


@pytest.fixture
def home(tmp_path, monkeypatch, model, minio):
    """A racer's home folder, with a model and an AWS profile."""
    shutil.copytree(model, tmp_path / "path" / "to" / "model")
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "aws").write_text("[minio]\naws_access_key_id=a\naws_secret_access_key=b\n")
    # JupyterLab gets as far as opening a browser, and this one stops it.
    server = {"browser": "sh -c 'kill $PPID' %s", "allow_root": True, "ip": "127.0.0.1", "port": 0}
    (tmp_path / ".jupyter").mkdir()
    (tmp_path / ".jupyter" / "jupyter_server_config.json").write_text(
        json.dumps({"ServerApp": server, "LabApp": {"extension_manager": "readonly"}})
    )
    for name, value in {
        "HOME": tmp_path,
        "JUPYTER_CONFIG_DIR": tmp_path / ".jupyter",
        "JUPYTER_DATA_DIR": tmp_path / "jupyter-data",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "aws",
        "AWS_ENDPOINT_URL": minio,
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": matplotlib.get_cachedir(),  # Its font cache is slow to build.
        "PYTEST_ADDOPTS": "tests/common/test_garbage.py",  # Not this test again.
        "PYTEST_XDIST_AUTO_NUM_WORKERS": 1,
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def clone(home, model):
    """A clone named pitwall. Its notebooks end after one result, as other tests run them whole."""
    for path in (path for pattern in PROJECT for path in ROOT.glob(pattern)):
        copy = home / "pitwall" / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for path in home.glob("pitwall/notebooks/*.ipynb"):
        notebook = json.loads(path.read_bytes())
        code = [at for at, cell in enumerate(notebook["cells"]) if cell["cell_type"] == "code"]
        del notebook["cells"][code[2] + 1 :]  # The parameters and the Source box come first.
        path.write_text(json.dumps(notebook))
    shutil.copytree(model, home / "pitwall" / "path" / "to" / "model")
    return home / "pitwall"


@pytest.fixture
def offline_pip(home, clone, monkeypatch):
    """An active, empty environment whose pip finds Pitwall's needs here and not on the network."""
    (home / "bin").mkdir()
    (home / "bin" / "python3").write_text(PYTHON3)
    (home / "bin" / "python3").chmod(0o755)
    shell("bin/python3 -m venv environment && mv bin/python3 environment/bin", home)
    monkeypatch.setenv("PATH", str(home / "environment" / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", sysconfig.get_path("purelib"))
    monkeypatch.setenv("JUPYTERLAB_DIR", str(Path(sys.prefix, "share", "jupyter", "lab")))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_DEPS", "1")  # They were resolved when this environment was made.
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # pip reads this one backwards.
    commit = "git -c user.name=test -c user.email=test@localhost commit -qm test"
    shell(f"git init -q && git add . && {commit}", clone)


@pytest.mark.parametrize("page", BLOCKS)
def test_every_block_runs(page, home, minio, request, capsys):
    whole = "".join(code for _, code in BLOCKS[page])
    yours = SHORTER | {
        "http://localhost:9000": minio,
        "URL-OF-THIS-REPOSITORY": f"file://localhost{home}/pitwall",
        "/workspace/analysis": str(home / "path"),
    }
    if "load_camera_model" in whole and not find_spec("tensorflow"):
        pytest.skip("needs the camera extra")
    if re.search(r"\b(pip|make) ", whole):
        request.getfixturevalue("offline_pip")
    with ExitStack() as running:
        if "--scheduler" in whole:
            cluster = pytest.importorskip("distributed").LocalCluster(
                host="127.0.0.1", dashboard_address=None, n_workers=1, threads_per_worker=1
            )
            yours["tcp://dask.example:8786"] = running.enter_context(cluster).scheduler_address
        names, printed = {}, ""
        for language, code in BLOCKS[page]:
            for placeholder, value in yours.items():
                code = code.replace(placeholder, value)
            if language == "python":
                exec(compile(code, page, "exec"), names)
                printed += capsys.readouterr().out
            elif language == "yaml":
                (home / code.split()[1]).write_text(code)
            elif language == "text":
                assert code in printed
            else:
                folder = request.getfixturevalue({"sh": "home", "console": "clone"}[language])
                printed += shell(code, folder)


@pytest.mark.skipif(Path("/home/ec2-user").exists(), reason="it would use the real volume")
def test_the_lifecycle_script_registers_a_kernel_in_studio(home, offline_pip):
    # Its install goes on behind it, and holds the spare copy of the output open until it ends.
    shell("bash pitwall/docs/sagemaker-on-start.sh 3>&1", home)
    kernel = home / "jupyter-data" / "kernels" / "pitwall" / "kernel.json"
    log = home / "pitwall-setup.log"
    assert "is ready" in log.read_text()
    assert json.loads(kernel.read_text())["argv"][0] == str(home / "pitwall/.venv/bin/python")
