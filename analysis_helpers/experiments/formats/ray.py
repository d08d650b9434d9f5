"""A Ray Tune trial of any era: which of its files to trust, and its curves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from analysis_helpers.common.errors import Problem, UnreadableError
from analysis_helpers.common.text import to_text
from analysis_helpers.experiments.formats import ray_files
from analysis_helpers.experiments.formats.cells import numeric_columns
from analysis_helpers.experiments.formats.events import TAG, read_scalars
from analysis_helpers.experiments.formats.format import Fetched, Format, Found, content, first_bytes
from analysis_helpers.experiments.formats.ray_files import RAY_NAMES, Record, Results, cell_text
from analysis_helpers.experiments.formats.settings import (
    comparable,
    read_document,
    require_version,
    valid_text,
)
from analysis_helpers.experiments.trials import Columns, Trial, with_standard_columns
from analysis_helpers.sources.files import File
from analysis_helpers.sources.listing import LARGE_FILE_BYTES

EVENTS = "events.out.tfevents."
ARCHIVE_MANIFEST = "manifest.json"
ARCHIVE_FORMAT = "pitwall-archive"
ARCHIVE_VERSION = 1
MAX_CELLS = 200_000_000  # 1.6 GB of numbers. Rows that share no key would multiply to it.

_ARRAY = re.compile(r"\[\s*(\]|[^\s,]+[\s,]+[^\s\]])")  # But not one of a single item.
_ALGORITHM = re.compile(r"(?:\d+_)?([A-Z][A-Za-z0-9]*)_.*_\d{4}-\d\d-\d\d")


@dataclass
class RayTrial:
    """All that a trial's files hold."""

    results: Results = field(default_factory=Results)
    used: list[File] = field(default_factory=list)
    params: Record | None = None
    manifest: Record | None = None
    problems: list[Problem] = field(default_factory=list)
    losses: list[Problem] = field(default_factory=list)  # Those problems that cost data.


def is_identifier(name: str) -> bool:
    """Whether a column names a machine or a process."""
    last = name.rpartition("/")[2]
    return name in ("pid", "experiment_id", "trial_id") or last in ("hostname", "node_ip")


def _claim(file: File, files: list[File]) -> str | None:
    """Other trainers write a progress.csv too, so alone it must be recognised by its header."""
    if file.name == "progress.csv":
        surely = any(_is_result_json(f) or f.folder.endswith("results.zip") for f in files)
        return "" if surely else None
    return "" if _is_result_json(file) else None


def _is_result_json(file: File) -> bool:
    """A large file of that name may be another program's. Tune's has an object on each line."""
    if file.name != "result.json":
        return False
    return file.size <= LARGE_FILE_BYTES or to_text(first_bytes(file)).startswith('{"')


def _complete(found: Found, files: list[File]) -> None:
    if found.part == "progress":
        found.part = ""  # Tune's own name for the file: this is the folder's trial.
    found.extras = [f for f in files if f.name in ("params.json", "config.yaml", ARCHIVE_MANIFEST)]
    found.events = [] if found.part else [f for f in files if f.name.startswith(EVENTS)]


def _last_resort(folder: str, files: list[File]) -> list[Found]:
    """A progress.csv that has lost its header, or Tune's event files alone."""
    beside_settings = any(file.name == "params.json" for file in files)
    progress = [file for file in files if file.name == "progress.csv"]
    if not beside_settings:  # Then a large one with an unknown header is another program's.
        progress = [file for file in progress if file.size <= LARGE_FILE_BYTES]
    events = next((file for file in files if file.name.startswith(EVENTS)), None)
    from_tune = events and (beside_settings or TAG.encode() in first_bytes(events))
    return [Found("ray", folder, "", progress)] if progress or from_tune else []


def read_ray_trial(found: Found, fetched: Fetched) -> RayTrial:
    """Prefer result.json, then progress.csv, then event files."""
    trial = RayTrial()
    for file in sorted(found.extras, key=lambda file: file.name):  # params.json has the last word.
        try:
            document = read_document(content(file, fetched), file.name)
        except UnreadableError as error:
            trial.losses.append(Problem(file.path, str(error)))
            continue
        if file.name != ARCHIVE_MANIFEST:
            trial.params = document
        elif document.get("format") == ARCHIVE_FORMAT:
            require_version(document, ARCHIVE_VERSION)
            trial.manifest = document
    for file in sorted(found.data, key=lambda file: file.name != "result.json"):
        try:
            _add(trial, file, content(file, fetched))
        except UnreadableError as error:
            notes = trial.problems if trial.results.records else trial.losses
            notes.append(Problem(file.path, str(error)))
    if not trial.results.records:
        for file in found.events:
            remarks = ["Read for want of result.json and progress.csv; it has 7 digits a value."]
            trial.results.records += read_scalars(content(file, fetched), remarks)
            trial.problems += [Problem(file.path, remark) for remark in remarks]
            trial.used.append(file)
    trial.problems += trial.losses
    if trial.params is None and trial.results.configs:
        trial.params = trial.results.configs[0][1]
    return trial


def _add(trial: RayTrial, file: File, data: bytes) -> None:
    have = trial.results.records
    if file.name == "result.json":
        results = ray_files.read_json_lines(data)
    elif have and data.count(b"\n") <= len(have) + 1 and not trial.losses:
        return  # It cannot have more rows than result.json.
    else:
        results = ray_files.read_progress(data, from_tune=trial.manifest is None)
    if not have:
        trial.results = results
        trial.problems += [Problem(file.path, note) for note in results.notes]
        trial.losses += [Problem(file.path, note) for note in results.losses]
    elif added := _insert_missing(have, results.records):
        trial.problems.append(Problem(file.path, f"Gave {added:,} rows that result.json lacks."))
    else:
        return
    trial.used.append(file)


def _insert_missing(records: list[Record], others: list[Record]) -> int:
    """Put each iteration that only `others` has before the first later one. Returns how many."""
    numbers = _iterations(records)
    known = set(numbers)
    pairs = zip(_iterations(others), others, strict=True)
    missing = [(number, row) for number, row in pairs if number > 0 and number not in known]
    # Numbered by the highest so far, the rows of a resume stay where they are in a stable sort.
    present = zip(np.maximum.accumulate(np.nan_to_num(numbers)), records, strict=True)
    records[:] = [row for _, row in sorted([*present, *missing], key=lambda pair: pair[0])]
    return len(missing)


def _iterations(records: list[Record]) -> np.ndarray:
    rows = [{"i": record.get("training_iteration")} for record in records]
    return metrics(rows, []).get("i", np.full(len(rows), np.nan))


def column_names(records: list[Record]) -> list[str]:
    """Every key, in order of first appearance."""
    layouts = dict.fromkeys(map(tuple, records))
    names = list(dict.fromkeys(name for layout in layouts for name in layout))
    if len(names) * len(records) > MAX_CELLS:
        raise UnreadableError(f"Refused: its table would have over {MAX_CELLS:,} cells.")
    return names


def columns_of(records: list[Record]) -> dict[str, Sequence[Any]]:
    """The values under each key, with None where a record lacks it."""
    blank = dict.fromkeys(column_names(records))
    rows = ((blank | record).values() for record in records)
    return dict(zip(blank, zip(*rows, strict=True), strict=False))


def metrics(records: list[Record], notes: list[str]) -> Columns:
    """The numeric columns."""
    return metrics_among(columns_of(records), notes)


def metrics_among(logged: dict[str, Sequence[Any]], notes: list[str]) -> Columns:
    """The numeric ones of `columns_of`."""
    columns: Columns = {}
    for key, values in logged.items():
        if is_identifier(key) or key in ("date", "experiment_tag"):
            continue
        name = valid_text(key)
        kinds = set(map(type, values))
        if kinds <= {float, int, bool, type(None)} and (numbers := _floats(values)) is not None:
            if not np.isnan(numbers).all():
                columns[name] = numbers
        else:
            text = ["[]" if type(v) is list and len(v) != 1 else cell_text(v) for v in values]
            if not any(map(_ARRAY.match, text)):
                columns |= numeric_columns([(name, pa.array(text, pa.string()))], notes)
    return columns


def _floats(values: Sequence[Any]) -> np.ndarray | None:
    try:
        return np.array(values, np.float64)
    except OverflowError:
        return None


def live_rows(logged: Columns, rows: int) -> np.ndarray:
    """The rows in order, less those that a resume from an earlier checkpoint replaced."""
    numbers = logged.get("training_iteration")
    if numbers is None or np.isnan(numbers).all():
        return np.arange(rows)
    numbered = np.flatnonzero(~np.isnan(numbers))
    numbers = numbers[numbered]
    if len(np.unique(numbers)) == len(numbers):  # No resume, though perhaps sorted by hand.
        return numbered[np.argsort(numbers)]
    # A row was replaced if any later row has the same iteration or an earlier one.
    least_later = np.r_[np.minimum.accumulate(numbers[::-1])[::-1][1:], np.inf]
    return numbered[numbers < least_later]


def standard_columns(logged: Columns) -> Columns:
    """`logged`, with the axes and returns found under their names of any era."""
    standard = {
        column: next((logged[name] for name in names if name in logged), None)
        for column, names in RAY_NAMES.items()
    }
    if standard["step"] is None:
        standard["step"] = logged.get("training_iteration", logged.get("event_step"))
    if standard["time"] is None and "event_time" in logged:
        standard["time"] = logged["event_time"] - logged["event_time"][0]
    return with_standard_columns(logged, **standard)


def _read(found: Found, fetched: Fetched) -> list[Trial]:
    trial = read_ray_trial(found, fetched)
    records, notes = trial.results.records, list[str]()
    logged = metrics(records, notes)
    if not logged:
        return [Trial(problems=trial.problems)]
    live = live_rows(logged, len(records))
    if len(live) < len(records):
        notes.append(
            f"{len(records) - len(live):,} rows were left out: their iterations were run again"
            " after a resume, or have no number."
        )
    logged = {name: values[live] for name, values in logged.items()}
    if not any(name in logged for name in RAY_NAMES["step"]):
        notes.append("It counts no environment steps, so `step` is the training iteration.")
    if (last := logged.get("training_iteration", [0])[-1]) > len(live) + 1:
        notes.append(f"Thinned: it holds {len(live):,} of {last:,.0f} iterations.")
    settings = comparable(trial.params or {})
    # Older params.json files do not name the algorithm, and two algorithms are not repeats.
    if settings and (match := _ALGORITHM.match((found.folder or found.name).rpartition("/")[2])):
        settings = {"algorithm": match[1]} | settings
    problems = trial.problems + [Problem(trial.used[0].path, note) for note in notes]
    return [Trial(standard_columns(logged), settings, problems)]


FORMAT = Format(
    "ray",
    "Ray Tune",
    _read,
    ray_files.LAYOUT,
    claim=_claim,
    complete=_complete,
    last_resort=_last_resort,
)
