import uuid

import pytest

from tests.notebooks.jupyter import CHROMIUM, Notebook, chromium, server


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """The address and folder of one JupyterLab, which all the browser tests share."""
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    folder = tmp_path_factory.mktemp("lab")
    with server(folder) as address:
        yield address, folder / "work"


@pytest.fixture
def notebook(lab):
    """A notebook of this test's own, yet to be written with `copy`."""
    address, folder = lab
    with chromium() as page:
        # A name that was used before would recall the choices made under it.
        notebook = Notebook(page, address, folder / f"{uuid.uuid4().hex}.ipynb")
        yield notebook
        notebook.shut_down()
