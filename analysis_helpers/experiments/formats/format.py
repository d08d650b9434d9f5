"""What a trainer's module provides. `trainers.py` lists those modules."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.experiments.formats.headers import Layout
from analysis_helpers.experiments.formats.tables import Table, read_numbers, read_table
from analysis_helpers.experiments.trials import Columns, Trial
from analysis_helpers.sources.files import File

Fetched = Mapping[str, bytes | PitwallError]  # By path: a file's bytes, or why it has none.


@dataclass
class Found:
    """The files of one trial."""

    format: str
    folder: str
    part: str  # Tells it from other trials in the same folder.
    data: list[File]
    extras: list[File] = field(default_factory=list)  # Settings and manifests.
    events: list[File] = field(default_factory=list)  # Read only if `data` gives nothing.
    name: str = ""


@dataclass(frozen=True)
class Format:
    """One way in which a trainer logs. A CSV file with a header of its own needs no hooks."""

    name: str
    title: str  # As the table of trials shows it.
    read: Callable[[Found, Fetched], list[Trial]]  # One trial, unless learners share a log.
    layout: Layout | None = None  # The header of its CSV files, under the same name.

    # Given a file and all those in its folder: the `part` it belongs to, if its name tells.
    claim: Callable[[File, list[File]], str | None] = lambda file, files: None
    # Given a trial and the files in its folder: adds its `extras`.
    complete: Callable[[Found, list[File]], None] = lambda found, files: None
    # Given a folder and its files, where no format found results: what else might hold some.
    last_resort: Callable[[str, list[File]], list[Found]] = lambda folder, files: []


def content(file: File, fetched: Fetched) -> bytes:
    """A file's bytes, which may have been fetched ahead."""
    data = fetched[file.path] if file.path in fetched else file.read()
    if isinstance(data, PitwallError):
        raise data
    return data


def first_bytes(file: File) -> bytes:
    """The start of a file that may be unrelated, so that failing to read it is no fault."""
    try:
        return file.head()
    except UnreadableError:
        return b""


@dataclass
class NumericCsv:
    """The numeric columns of one CSV file. There are none if it has no rows or is unreadable."""

    file: File
    logged: Columns = field(default_factory=dict)
    preamble: str = ""  # The lines above the header.
    notes: list[str] = field(default_factory=list)  # On what was skipped or repaired.

    @property
    def problems(self) -> list[Problem]:
        return [Problem(self.file.path, note) for note in self.notes]


def read_csv(file: File, fetched: Fetched, layout: Layout) -> NumericCsv:
    """Read a CSV file that should have this layout."""
    try:
        table = read_table(content(file, fetched), [layout])
        _require_header(table, layout)
    except UnreadableError as error:
        return NumericCsv(file, notes=[str(error)])
    return NumericCsv(file, read_numbers(table), table.preamble, table.notes)


def _require_header(table: Table, layout: Layout) -> None:
    if table.layout is None:
        wanted = ", ".join(map(repr, sorted(layout.signs[0])))
        raise UnreadableError(f"It has no header that names {wanted}.")
