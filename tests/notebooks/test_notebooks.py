from importlib.util import find_spec
from pathlib import Path

import jupytext
import nbformat
import pytest

from tests.notebooks.jupyter import run_headless

FOLDER = Path(__file__).parents[2] / "notebooks"
NAMES = sorted({path.stem for path in FOLDER.iterdir() if path.suffix in (".py", ".ipynb")})


def cells(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]


@pytest.mark.parametrize("name", NAMES)
def test_the_pair_is_in_step_and_holds_no_output(name):
    stored = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    assert cells(stored) == cells(jupytext.read(FOLDER / f"{name}.py"))
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in stored.cells)
    assert "widgets" not in stored.metadata
    assert stored.metadata.kernelspec.name == "python3"
    assert sum("parameters" in (tags or []) for *_, tags in cells(stored)) == 1


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_on_the_demo_with_charts_and_no_warnings(name, tmp_path):
    executed = run_headless(FOLDER / f"{name}.ipynb", cwd=tmp_path)
    assert not [
        o.text for c in executed.cells for o in c.get("outputs", []) if o.get("name") == "stderr"
    ]
    charts = 0
    for cell in executed.cells:
        drawn = sum("image/png" in output.get("data", {}) for output in cell.get("outputs", []))
        charts += drawn
        if cell.cell_type == "code" and cell.source.startswith("choice.show(ah.plot_"):
            assert drawn == 1, cell.source
    assert charts or (name == "camera" and not find_spec("tensorflow"))
