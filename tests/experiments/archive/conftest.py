import pytest

from tests.experiments.files import pitwall


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def archive(source, output):
    return lambda *more: pitwall(
        "archive", "--experiment-dir", source, "--output-dir", output, *more
    )
