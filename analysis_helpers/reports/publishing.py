"""Put a report's files in their folder, in place of the last report's and of nothing else."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from analysis_helpers.common.writing import Output, local_path
from analysis_helpers.reports.live import Live, as_ended, as_live, refreshes

INDEX = "index.html"

# How to know a report's files where there is no record of them, as version 0.1.0 kept none.
_PAGE_NAME = re.compile(
    r"(index|training_analysis|evaluation_analysis|action_breakdown|run_health|compare_models"
    r"|experiments)(-\d+)?\.html"
)
_PAGE = re.compile(rb"<!doctype html>.{,2000} Pitwall</title>.*</body>\s</html>\Z", re.DOTALL)
_OTHER_FILES = {
    "findings.json": re.compile(rb'\[\n \{\n  "model": .*\n  "run": .*\n  "kind": .*\n  "topic": '),
    "league.csv": re.compile(rb"track,rank,model,race_time,race_time_low,race_time_high,"),
    ".league.json": re.compile(rb'\{"stamp": '),
}
_MODEL_LINK = re.compile(r'href="([\w-]+/)(?:index\.html|findings\.json)"')


class ReportFolder:
    """Raises RefusedError at once if a file of the user's has one of the `expected` names.

    With `live`, its pages refresh themselves.
    """

    def __init__(self, folder: Path, expected: Iterable[str], live: Live | None = None) -> None:
        self.path, self._live = local_path(folder), live
        advice = "Choose another folder with -o, or move what is in the way."
        self._output = Output(self.path, "report", _is_report_file, advice=advice)
        self.path.mkdir(parents=True, exist_ok=True)  # Fails now, and not after all the work.
        self._output.check(expected)
        self._earlier = self._files_in(["", *self._linked_folders()])

    def add(self, files: Mapping[str, str]) -> None:
        """Write all of the files or, as on a full disk, none. The first appears last."""
        if self._live:
            files = {name: as_live(name, text, self._live) for name, text in files.items()}
        self._output.write({name: text.encode(errors="replace") for name, text in files.items()})

    def finish(self, files: Mapping[str, str], keep: Collection[str] = ()) -> None:
        """Write the index and its files. Remove the last report's others, but for `keep`."""
        self.add({INDEX: files[INDEX], **files})  # So it never links to a page that is not there.
        self._output.remove_stale([*files, *keep], also=self._earlier)
        self.set_refreshing(keep)

    def set_refreshing(self, names: Iterable[str] | None = None) -> None:
        """Make pages that are already there, by default all, refresh only if this is `live`."""
        for name in self._earlier if names is None else names:
            path = self.path / name
            differs = path.is_file() and refreshes(path) != bool(self._live)
            if name.endswith(".html") and differs and self._output.owns(name):
                self.add({name: as_ended(path.read_bytes().decode())})

    def _linked_folders(self) -> list[str]:
        """Those of the last report's models. Any other folder may hold a report of its own."""
        if not self._output.owns(INDEX):
            return []
        return _MODEL_LINK.findall((self.path / INDEX).read_text("utf-8"))

    def _files_in(self, folders: Iterable[str]) -> list[str]:
        paths = [path for folder in folders for path in (self.path / folder).glob("*")]
        return [path.relative_to(self.path).as_posix() for path in paths]


def _is_report_file(path: Path) -> bool:
    pattern = _PAGE if _PAGE_NAME.fullmatch(path.name) else _OTHER_FILES.get(path.name)
    return bool(pattern and pattern.match(path.read_bytes()))
