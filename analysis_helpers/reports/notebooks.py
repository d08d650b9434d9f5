"""Find, hand out and execute the notebooks."""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from analysis_helpers.common import errors
from analysis_helpers.common.writing import Output

PACKAGE = Path(__file__).parents[1]
# A wheel holds the notebooks inside the package, and a checkout beside it.
FOLDER = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"

# Runs first in each kernel, as a picture cannot be cleaned later.
_HIDE_IN_CHARTS = """
from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.display import style

style.filters.append(Cleaner({names!r}).text)
"""


class NotebookError(Exception):
    """A cell failed through no fault of the user's. The message is its traceback."""


class OwnKernel(AsyncKernelManager):
    """Runs this interpreter, whatever kernels the user has or has not registered."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        # Shutting down interrupts the kernel, which now and then logs that as an error.
        quiet = ["--HistoryManager.enabled=False", "--IPKernelApp.log_level=CRITICAL"]
        return KernelSpec(argv=launch + quiet, language="python")


def execute(
    name: str, parameters: Mapping[str, Any], private: Collection[str]
) -> nbformat.NotebookNode:
    """Run a notebook through papermill with those of the parameters that it declares.

    Cells tagged `interactive` are left out, and so are the `private` names from charts.
    """
    import papermill
    from nbclient.exceptions import DeadKernelError
    from papermill.translators import PythonTranslator

    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "interactive" not in _tags(cell)]
    hide = _HIDE_IN_CHARTS.format(names=sorted(private))
    notebook.cells.insert(0, nbformat.v4.new_code_cell(hide))
    cell = next(cell for cell in notebook.cells if "parameters" in _tags(cell))
    declared = [parameter.name for parameter in PythonTranslator.inspect(cell)]
    try:
        return papermill.execute_notebook(
            notebook,
            None,
            {key: value for key, value in parameters.items() if key in declared},
            kernel_name="python3",
            progress_bar=False,
            start_timeout=300,  # A machine that is also training can be slow to start one.
            request_save_on_cell_execute=False,
            kernel_manager_class=OwnKernel,
            store_widget_state=False,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename in vars(errors):  # The user can fix it.
            raise errors.PitwallError(f"{name}: {error.evalue}") from None
        raise NotebookError(f"A cell of {name} failed.\n{error}") from None
    except DeadKernelError:
        raise errors.PitwallError(f"{name} was killed, most likely for lack of memory.") from None


def _tags(cell: nbformat.NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def hand_out(folder: Path) -> dict[str, bool]:
    """Copy each notebook's pair into `folder`. Returns, by name, whether it was written.

    A pair is skipped if either file is there: Jupytext would let a new half replace the old one.
    """
    import jupytext

    folder.mkdir(parents=True, exist_ok=True)
    output, written = Output(folder, replace="nothing"), {}
    for original in sorted(FOLDER.glob("*.ipynb")):
        pair = {original.name: "ipynb", f"{original.stem}.py": "py:percent"}
        written[original.stem] = all(map(output.may_write, pair))
        if written[original.stem]:
            notebook = jupytext.read(original.with_suffix(".py"))
            # A jupytext.toml would also pair the user's other notebooks in the folder.
            notebook.metadata["jupytext"] = {"formats": ",".join(pair.values())}
            # Both or neither, as half a pair would be kept as the user's own.
            output.write({name: jupytext.writes(notebook, pair[name]).encode() for name in pair})
    return written
