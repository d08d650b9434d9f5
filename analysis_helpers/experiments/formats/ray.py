"""A Ray Tune trial of any era: which of its files to trust, and its curves."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.experiments.discovery import ARCHIVE_MANIFEST, Found
from analysis_helpers.experiments.formats import ray_files
from analysis_helpers.experiments.formats.cells import numeric_columns
from analysis_helpers.experiments.formats.events import read_events
from analysis_helpers.experiments.formats.headers import RAY_NAMES
from analysis_helpers.experiments.formats.ray_files import Record, Results, cell_text
from analysis_helpers.experiments.formats.settings import (
    comparable,
    read_document,
    require_version,
    valid_text,
)
from analysis_helpers.experiments.trials import Columns, Trial, with_standard_columns
from analysis_helpers.sources.files import File

ARCHIVE_FORMAT = "pitwall-archive"
ARCHIVE_VERSION = 1
MAX_CELLS = 200_000_000

_ARRAY = re.compile(r"\[\s*(\]|[^\s,]+[\s,]+[^\s\]])")  # But not one of a single item.
_ALGORITHM = re.compile(r"(?:\d+_)?([A-Z][A-Za-z0-9]*)_.*_\d{4}-\d\d-\d\d")

Fetched = Mapping[str, bytes | PitwallError]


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


def content(file: File, fetched: Fetched) -> bytes:
    """A file's bytes, which may have been fetched ahead."""
    data = fetched[file.path] if file.path in fetched else file.read()
    if isinstance(data, PitwallError):
        raise data
    return data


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
            trial.results.records += read_events(content(file, fetched), remarks)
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
    else:
        known = set(_iterations(have))
        pairs = zip(_iterations(results.records), results.records, strict=True)
        more = [(number, row) for number, row in pairs if number > 0 and number not in known]
        if not more:
            return
        numbers = _iterations(have)
        for number, row in more:
            at = int(np.argmax(np.r_[numbers, np.inf] > number))
            have.insert(at, row)
            numbers = np.insert(numbers, at, number)
        trial.problems.append(
            Problem(file.path, f"Gave {len(more):,} rows that result.json lacks.")
        )
    trial.used.append(file)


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


def metrics(records: list[Record], notes: list[str]) -> Columns:
    """The numeric columns."""
    columns: Columns = {}
    for key in column_names(records):
        if is_identifier(key) or key in ("date", "experiment_tag"):
            continue
        name, values = valid_text(key), [record.get(key) for record in records]
        kinds = set(map(type, values))
        if kinds <= {float, int, bool, type(None)} and (numbers := _floats(values)) is not None:
            if not np.isnan(numbers).all():
                columns[name] = numbers
        else:
            text = ["[]" if type(v) is list and len(v) != 1 else cell_text(v) for v in values]
            if not any(map(_ARRAY.match, text)):
                columns |= numeric_columns([(name, pa.array(text, pa.string()))], notes)
    return columns


def _floats(values: list[Any]) -> np.ndarray | None:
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
    if len(np.unique(numbers)) == len(numbers):
        return numbered[np.argsort(numbers)]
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


def read_trial(found: Found, fetched: Fetched) -> Trial:
    """The trial's curves and settings."""
    trial = read_ray_trial(found, fetched)
    records, notes = trial.results.records, list[str]()
    logged = metrics(records, notes)
    if not logged:
        return Trial({}, {}, trial.problems)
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
    return Trial(standard_columns(logged), settings, problems)
