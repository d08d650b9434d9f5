"""What goes into one trial's archive, and the manifest that says what did not."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
import yaml

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.common.garbage import collector_paused
from analysis_helpers.common.privacy import Cleaner, secrets_in
from analysis_helpers.common.privacy.keys import HOST
from analysis_helpers.experiments.archive.columns import Results, add_csv_columns, results_table
from analysis_helpers.experiments.archive.event_files import without_private_records
from analysis_helpers.experiments.archive.thinning import Packed, pack_whole, pack_within, ranges
from analysis_helpers.experiments.formats import ray
from analysis_helpers.experiments.formats.format import Fetched, Found, content
from analysis_helpers.experiments.formats.ray import ARCHIVE_MANIFEST, EVENTS
from analysis_helpers.experiments.formats.ray_files import Record, cell_text
from analysis_helpers.experiments.formats.settings import read_document
from analysis_helpers.sources.files import File

RESULTS = "results.zip"
CONFIG = "config.yaml"
REPORTED_CONFIG = "reported_config.yaml"
SOURCE_CONFIG = "source_config.yaml"
# events.out.tfevents.TIME.HOST, to which PyTorch and TensorFlow add a process and a counter.
_EVENT_FILE = re.compile(
    rf"{EVENTS}(?P<time>\d{{0,20}})[^.]*\.?(?P<host>.*?)(\.\d+\.\d+\.v2|(?<=\D)\.\d+\.\d+)?", re.S
)


@dataclass
class Contents:
    """One trial, cleaned and packed."""

    trial: str  # Its path in the source, as it stands there.
    first_row: Record  # As logged.
    cleaner: Cleaner
    params: Record
    results: Results
    packed: Packed
    limit: int | None
    losses: list[Problem]  # What the source has and could not be understood.
    files: dict[str, bytes] = field(default_factory=dict)  # All but the manifest.
    manifest: dict[str, Any] = field(default_factory=dict)

    def identity(self, params: Record) -> str:
        """A hash that stays the same while the trial grows, given the settings as archived."""
        row = sorted((key, cell_text(value)) for key, value in self.first_row.items())
        name = self.trial.rpartition("/")[2]
        return xxhash.xxh3_128_hexdigest(json.dumps([name, params, row]).encode())


@collector_paused()
def gather(
    found: Found, fetched: Fetched, below: list[File], dropped: list[str], limit: int | None
) -> Contents:
    """Read a trial into an archive's files. `below` is every file in its folder, at any depth."""
    trial = ray.read_ray_trial(found, fetched)
    records = trial.results.records
    if not records:
        raise PitwallError(" ".join(p.reason for p in trial.problems) or "It has no rows.")
    first_row = dict(records[0])
    stored = _complete_rows(found, fetched, trial)
    configs = [trial.params, *(config for _, config in trial.results.configs)]
    cleaner = Cleaner(secrets_in(configs), _hosts(records, found.events))
    params = cleaner.settings(trial.params or {})
    results = results_table(records, dropped, cleaner)
    if limit is None:
        packed = pack_whole(results.cells)
    else:
        packed = pack_within(results.cells, results.numbers, limit)
    contents = Contents(
        found.name, first_row, cleaner, params, results, packed, limit, trial.losses
    )
    contents.files = {RESULTS: packed.data, CONFIG: _yaml(params)}
    stored += _add_configs(contents, found, trial, below)
    private_records = _add_events(contents, found.events)
    paths = {file.path for file in below} - {file.path for file in stored + found.events}
    left = [path.removeprefix(found.folder).lstrip("/") for path in sorted(paths)]
    contents.manifest = _manifest(contents, trial, left, private_records)
    return contents


def _complete_rows(found: Found, fetched: Fetched, trial: ray.RayTrial) -> list[File]:
    """Add what only progress.csv has. Returns the files whose results are now all there."""
    stored = trial.used[:1]
    for file in found.data:
        if file in stored or file.name != "progress.csv":
            continue
        try:
            losses = add_csv_columns(trial.results.records, content(file, fetched))
        except UnreadableError:
            continue  # So it is listed as left out.
        stored.append(file)
        trial.losses += [Problem(file.path, loss) for loss in losses]
        trial.problems += [Problem(file.path, loss) for loss in losses]
    return stored


def _hosts(records: list[Record], events: list[File]) -> set[str]:
    keys = [key for key in ray.column_names(records) if key.endswith(("hostname", "node_ip"))]
    hosts = {str(record.get(key) or "") for key in keys for record in records}
    return hosts | {_event_file(file)["host"] for file in events}


def _event_file(file: File) -> re.Match[str]:
    match = _EVENT_FILE.fullmatch(file.name)
    assert match, "Every part after the start of the name is optional."
    return match


def _add_configs(
    contents: Contents, found: Found, trial: ray.RayTrial, below: list[File]
) -> list[File]:
    """Add the settings that config.yaml does not hold. Returns the files now stored."""
    clean = contents.cleaner.settings
    # The config in the results is often fuller than params.json, and may change on the way.
    reported = [{"from_row": row + 1, "config": c} for row, c in trial.results.configs]
    if reported and repr([entry["config"] for entry in reported]) != repr([trial.params]):
        entries = [entry | {"config": clean(entry["config"])} for entry in reported]
        contents.files[REPORTED_CONFIG] = _yaml(entries)
    unread = {problem.file for problem in trial.losses}
    stored = [file for file in found.extras if file.path not in unread]
    if not trial.manifest:
        stored = [file for file in stored if file.name != ARCHIVE_MANIFEST]
    for file in stored:
        if file.name == CONFIG and repr(own := _read_yaml(file)) != repr(trial.params):
            contents.files[SOURCE_CONFIG] = _yaml(clean(own))
    if trial.manifest:  # The source is an archive, whose own such files are carried over.
        for file in below:
            if file.folder == found.folder and file.name in (REPORTED_CONFIG, SOURCE_CONFIG):
                contents.files[file.name] = _yaml(clean(_read_yaml(file)))
                stored.append(file)
    return stored


def _read_yaml(file: File) -> Any:
    if file.name == REPORTED_CONFIG:  # A list, and the reader takes only a mapping.
        return read_document(b"entries:\n" + file.read(), file.name)["entries"]
    return read_document(file.read(), file.name)


def _yaml(document: Any) -> bytes:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(document, Dumper=dumper, sort_keys=False, allow_unicode=True).encode()


def _add_events(contents: Contents, events: list[File]) -> int:
    """Add the event files, under names without the host's. Returns how many records stay out."""
    private_records = 0
    for number, file in enumerate(events):
        data, count = without_private_records(file.read(), contents.cleaner)
        contents.files[f"{EVENTS}{_event_file(file)['time']}.{number}"] = data
        private_records += count
    return private_records


def _manifest(
    contents: Contents, trial: ray.RayTrial, files_left: list[str], private_records: int
) -> dict[str, Any]:
    cleaner, packed, cells = contents.cleaner, contents.packed, contents.results.cells
    notes = [f"{problem.file.rpartition('/')[2]}: {problem.reason}" for problem in trial.problems]
    manifest: dict[str, Any] = {
        "format": ray.ARCHIVE_FORMAT,
        "version": ray.ARCHIVE_VERSION,
        "source": cleaner.text(contents.trial),
        "identity": contents.identity(contents.params),
        "read_from": [cleaner.text(file.name) for file in trial.used],
        "rows": {"source": cells.num_rows, "kept": len(packed.rows)},
        "max_bytes": contents.limit,
        "left_out": {
            "identifiers": contents.results.identifiers,
            "filtered_columns": contents.results.filtered,
            "columns_for_size": sorted(set(cells.column_names) - set(packed.columns)),
            "rows_for_size": ranges(np.setdiff1d(np.arange(cells.num_rows), packed.rows)),
            "files": list(map(cleaner.text, files_left)),
            "event_records": private_records,
        },
        "notes": list(map(cleaner.text, notes)),
        "earlier": cleaner.settings(trial.manifest, "earlier"),
    }
    # Last, as the lines above may hide more.
    manifest["left_out"]["machine_names_replaced"] = cleaner.hidden[HOST]
    counts = dict(cleaner.hidden)
    settings = sorted(map(cleaner.text, cleaner.hidden_settings))
    return manifest | {"hidden": {"counts": counts, "settings": settings}}
