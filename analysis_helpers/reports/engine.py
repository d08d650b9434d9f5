"""Run a notebook through papermill, with an IPython shell in this process for its kernel.

A kernel of its own would cost each notebook two seconds, to start and to import everything again.
"""

import atexit
import base64
import io
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
import nbformat
import papermill
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import publish_display_data
from papermill.engines import Engine, papermill_engines
from papermill.translators import PythonTranslator
from traitlets.config import Config

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.reports import notebooks
from analysis_helpers.reports.plots import hiding


def execute(
    name: str, parameters: Mapping[str, Any], private: Collection[str]
) -> nbformat.NotebookNode:
    """Run a notebook with those of the parameters that it declares.

    Cells tagged `interactive` are left out, and so are the `private` names from charts.
    """
    notebook = nbformat.read(notebooks.FOLDER / f"{name}.ipynb", as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "interactive" not in _tags(cell)]
    cell = next(cell for cell in notebook.cells if "parameters" in _tags(cell))
    declared = [parameter.name for parameter in PythonTranslator.inspect(cell)]
    given = {key: value for key, value in parameters.items() if key in declared}
    try:
        with hiding(private):
            return papermill.execute_notebook(
                notebook, None, given, engine_name="pitwall", progress_bar=False,
                kernel_name="python3", request_save_on_cell_execute=False,
            )  # fmt: skip
    except PitwallError as error:  # The user can fix it.
        raise PitwallError(f"{name}: {error}") from None
    except Exception as error:
        trace = "".join(traceback.format_exception(error))
        raise notebooks.NotebookError(f"A cell of {name} failed.\n{trace}") from None


def _tags(cell: nbformat.NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


class _InProcess(Engine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        with _new_shell() as shell:
            for number, cell in enumerate(nb_man.nb.cells):
                if cell.cell_type == "code":
                    nb_man.cell_start(cell, number)
                    cell.outputs = _outputs_of(cell.source, shell)
                    nb_man.cell_complete(cell, number)


papermill_engines.register("pitwall", _InProcess)


class _Publisher(DisplayPublisher):
    """Keeps what is displayed as notebook outputs, and replaces one that is updated."""

    outputs: list[nbformat.NotebookNode]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._by_id: dict[str | None, Any] = {}

    def publish(self, data: Any, *_: Any, transient: Any = None, **options: Any) -> None:  # type: ignore[override]
        if isinstance(data.get("image/png"), bytes):
            data = data | {"image/png": base64.b64encode(data["image/png"]).decode()}
        output: Any = nbformat.from_dict(
            {"output_type": "display_data", "data": data, "metadata": {}}
        )
        display_id = (transient or {}).get("display_id")
        if options.get("update"):
            self._by_id.get(display_id, output).data = output.data
        else:
            self.outputs.append(output)
            self._by_id[display_id] = output


class _LastValue(DisplayHook):
    """Publishes a cell's last value like any other output."""

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        publish_display_data(format_dict)


class _Shell(InteractiveShell):
    def enable_gui(self, gui: Any = None) -> None:
        """Inline charts need no event loop."""


@contextmanager
def _new_shell() -> Iterator[Any]:
    """Each notebook starts with no variables, and leaves none of its data behind."""
    shell = _Shell.instance(
        config=Config(HistoryManager={"enabled": False}),
        cache_size=0,  # No history of results, which takes a whole garbage collection to clear.
        display_pub_class=_Publisher,
        displayhook_class=_LastValue,
    )
    try:
        with plt.rc_context():
            shell.enable_matplotlib("inline")
            yield shell
    finally:
        plt.close("all")
        plt.switch_backend("agg")
        ipywidgets.Widget.close_all()
        shell.reset(new_session=False)
        shell.cleanup()
        _Shell.clear_instance()
        atexit.unregister(shell.atexit_operations)


def _outputs_of(source: str, shell: Any) -> list[nbformat.NotebookNode]:
    outputs: list[nbformat.NotebookNode] = []
    shell.display_pub.outputs = outputs
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        shell.run_cell(source).raise_error()
    if printed.getvalue().strip():
        outputs.insert(0, nbformat.v4.new_output("stream", text=printed.getvalue()))
    return outputs
