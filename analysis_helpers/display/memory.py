"""What was chosen in a notebook's Source box, kept for the next time that a person runs it.

It lies beside the notebook, as that is the one place which containers and SageMaker keep.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis_helpers.common.writing import replacing
from analysis_helpers.display import cells

FOLDER = ".pitwall"


class Memory:
    """The choice made in the box called `box`, for as long as the cell gives it the same source.

    A headless run has no notebook, so it recalls and keeps nothing.
    """

    def __init__(self, box: str, given: str) -> None:
        self._notebook = cells.notebook_path()
        self._identity = {"box": box, "given": given, "cell": cells.cell_id()}
        self.recalled: dict[str, Any] = {}
        if self._notebook:
            self._follow_rename()
            entries = _read(self._file)
            self.recalled = next((e["chosen"] for e in entries if self._same(e, "given")), {})
            if any(self._same(entry, "cell") for entry in entries):
                self.keep(self.recalled)  # If the source was edited, this forgets the choice.

    def keep(self, chosen: dict[str, Any]) -> None:
        """Replace the choice. In a folder that cannot be written to, nothing is kept."""
        if self.folder():
            mine = [{**self._identity, "chosen": chosen}] if chosen else []
            others = [
                entry
                for entry in _read(self._file)
                if not (self._same(entry, "given") or self._same(entry, "cell"))
            ]
            with suppress(OSError), replacing(self._file) as scratch:
                scratch.write_text(json.dumps(others + mine, indent=1), "utf-8")

    def folder(self) -> Path | None:
        """The folder for choices and uploads, made if need be. None if there can be none."""
        if self._notebook is None:
            return None
        folder = self._file.parent
        try:
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")  # It holds logs and names of buckets.
        except OSError:
            return None
        return folder

    @property
    def _file(self) -> Path:
        assert self._notebook
        return self._notebook.parent / FOLDER / f"{self._notebook.name}.json"

    def _same(self, entry: dict[str, Any], key: str) -> bool:
        return all(entry[name] == self._identity[name] for name in ("box", key))

    def _follow_rename(self) -> None:
        """Take over the choices of a notebook that had this cell and is gone."""
        for file in [] if self._file.exists() else self._file.parent.glob("*.json"):
            gone = not (file.parent.parent / file.stem).exists()
            if gone and any(self._same(entry, "cell") for entry in _read(file)):
                with suppress(OSError):
                    file.replace(self._file)


def _read(file: Path) -> list[dict[str, Any]]:
    try:
        entries = json.loads(file.read_bytes())
        return [entry for entry in entries if entry.keys() == {"box", "given", "cell", "chosen"}]
    except (OSError, ValueError, TypeError, AttributeError):
        return []
