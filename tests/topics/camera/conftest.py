import pytest

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.topics.camera.runtime import tensorflow


@pytest.fixture(scope="session")
def tf():
    try:
        return tensorflow()
    except NoDataError:
        pytest.skip("needs the camera extra")
