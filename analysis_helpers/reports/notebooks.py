"""Find and hand out the notebooks."""

from pathlib import Path

from analysis_helpers.common.writing import Output, local_path

PACKAGE = Path(__file__).parents[1]
# A wheel holds the notebooks inside the package, and a checkout beside it.
FOLDER = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"


class NotebookError(Exception):
    """A cell failed through no fault of the user's. The message is its traceback."""


def hand_out(folder: Path) -> dict[str, bool]:
    """Copy each notebook's pair into `folder`. Returns, by name, whether it was written.

    A pair is skipped if either file is there: Jupytext would let a new half replace the old one.
    """
    import jupytext

    folder = local_path(folder)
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
