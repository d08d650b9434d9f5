"""Archive Ray Tune trials in the layout of RLlib's cleanup script, and read each one back."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
import yaml

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.experiments.archive.hiding import Hider
from analysis_helpers.experiments.archive.thinning import Packed, pack, pack_within
from analysis_helpers.experiments.archive.verifying import install, verify
from analysis_helpers.experiments.discovery import find_trials, list_experiments, nothing_found
from analysis_helpers.experiments.folders import tidy_name
from analysis_helpers.experiments.formats import ray
from analysis_helpers.experiments.formats.format import Fetched, Found
from analysis_helpers.experiments.formats.ray import ARCHIVE_MANIFEST, EVENTS
from analysis_helpers.experiments.formats.ray_files import Record, cell_text, column_text
from analysis_helpers.experiments.formats.settings import matches, valid_text
from analysis_helpers.experiments.loading import fetch_each
from analysis_helpers.experiments.trials import Columns
from analysis_helpers.sources import s3
from analysis_helpers.sources.files import File, Source

_REPORTED = "reported_config.yaml"
_NAMED_INSIDE = "An event file names the machine inside, and was copied unchanged."


@dataclass
class Archived:
    """What became of one trial. With `faults` and a `folder`, part of it was archived."""

    trial: str
    folder: Path | None = None
    summary: str = ""
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Job:
    output: Path
    dropped: list[str]
    limit: int | None
    files: dict[str, list[File]]  # Everything below each trial's folder.
    earlier: dict[str, tuple[Path, int]]  # Archives already there and their rows, by identity.


def archive_trials(
    source: Source,
    output: Source,
    *,
    dropped: list[str],
    limit: int | None,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> Iterator[Archived]:
    """Archive each Ray trial without the `dropped` columns, its zip within `limit` bytes."""
    if s3.is_s3(output):
        raise PitwallError("The output must be a local folder. Upload it when it is done.")
    listing = list_experiments(source, profile, endpoint_url)
    folder = Path(output).expanduser().resolve()
    if not s3.is_s3(source) and folder.is_relative_to(listing.location):
        raise PitwallError(f"{folder} is inside the source, which must not change. Choose another.")
    found = find_trials(listing)
    trials = [one for one in found if one.format == "ray"]
    if not trials:
        raise PitwallError(nothing_found(listing, listing.problems, "Ray Tune"))
    folder.mkdir(parents=True, exist_ok=True)
    job = _Job(folder, dropped, limit, _files_below(trials, listing.files), _earlier(folder))
    for problem in listing.problems:
        yield Archived(problem.file, faults=[problem.reason])
    for one in found:
        if one.format != "ray" and (one.format != "screen" or one.extras):  # Not any text file.
            yield Archived(
                one.name, faults=["It has no Ray Tune results, and only those are archived."]
            )
    digits = max(2, len(str(len(trials) - 1)))
    for number, (one, fetched) in enumerate(fetch_each(trials)):
        try:
            with np.errstate(all="ignore"):
                result = _archive(one, fetched, f"{number:0{digits}}", job)
        except PitwallError as error:
            result = Archived(one.name, faults=[str(error)])
        except OSError as error:
            result = Archived(one.name, faults=[f"Cannot write to {folder}: {error.strerror}."])
        yield result


def _files_below(trials: list[Found], files: list[File]) -> dict[str, list[File]]:
    below: dict[str, list[File]] = {one.folder: [] for one in trials}
    for file in files:
        folder = file.folder
        while folder and folder not in below:
            folder = folder.rpartition("/")[0]
        below.get(folder, []).append(file)
    return below


def _earlier(output: Path) -> dict[str, tuple[Path, int]]:
    archives = {}
    for path in output.glob(f"[0-9]*/{ARCHIVE_MANIFEST}"):
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["version"] <= ray.ARCHIVE_VERSION:
                archives[manifest["identity"]] = path.parent, manifest["rows"]["source"]
        except (OSError, ValueError, KeyError, TypeError):
            continue  # Not ours, so it is left alone.
    return archives


def _archive(one: Found, fetched: Fetched, number: str, job: _Job) -> Archived:
    trial = ray.read_ray_trial(one, fetched)
    records = trial.results.records
    if not records:
        raise PitwallError(" ".join(p.reason for p in trial.problems) or "It has no rows.")
    hide, names = Hider(records, one.events), ray.column_names(records)
    identifiers = [name for name in names if ray.is_identifier(name)]
    filtered = [name for name in names if matches(name, job.dropped) and name not in identifiers]
    logged = {n: values for n, values in ray.metrics(records, []).items() if n not in filtered}
    if not logged:
        raise PitwallError("It has no numeric column left to archive.")
    gone = {*identifiers, *filtered}
    cells = _cells(records, [name for name in names if name not in gone], logged, hide)
    if job.limit is None:
        packed = pack(cells, np.arange(len(records)), cells.column_names)
    else:
        packed = pack_within(cells, logged, job.limit)
    params = hide.within(trial.params or {})
    copies, others = _copies(one, trial, job.files[one.folder])
    files = {"results.zip": packed.data} | _configs(params, trial, hide) | copies
    notes = [hide.text(f"{p.file.rpartition('/')[2]}: {p.reason}") for p in trial.problems]
    if any(map(hide.occurs_in, copies.values())):
        notes.append(_NAMED_INSIDE)
    source, identity = hide.text(one.name), _identity(one.name, params, records[0])
    manifest = {
        "format": ray.ARCHIVE_FORMAT,
        "version": ray.ARCHIVE_VERSION,
        "source": source,
        "identity": identity,
        "read_from": [hide.text(file.name) for file in trial.used],
        "rows": {"source": len(records), "kept": len(packed.rows)},
        "max_bytes": job.limit,
        "left_out": {
            "identifiers": list(map(valid_text, identifiers)),
            "filtered_columns": list(map(valid_text, filtered)),
            "columns_for_size": sorted(set(cells.column_names) - set(packed.columns)),
            "rows_for_size": _ranges(np.setdiff1d(np.arange(len(records)), packed.rows) + 1),
            "files": list(map(hide.text, others)),
            "machine_names_replaced": hide.replaced,
        },
        "notes": notes,
        "earlier": trial.manifest,
    }
    files[ARCHIVE_MANIFEST] = json.dumps(manifest, indent=2).encode() + b"\n"
    target = _target(job, manifest, number, tidy_name(source))
    install(files, target, lambda folder: verify(folder, files, cells, logged, packed, params))
    faults = [f"{p.file}: {p.reason} Keep the source." for p in trial.losses]
    summary = _summary(packed, *cells.shape) + f". {_NAMED_INSIDE}" * (_NAMED_INSIDE in notes)
    return Archived(one.name, target, summary, faults)


def _cells(records: list[Record], names: list[str], logged: Columns, hide: Hider) -> pa.Table:
    columns = {}
    for name in names:
        text = column_text([record.get(name) for record in records])
        columns[valid_text(name)] = pa.array(text if name in logged else hide.cells(text))
    return pa.table(columns)


def _configs(params: Record, trial: ray.RayTrial, hide: Hider) -> dict[str, bytes]:
    """The config in the results is often fuller than params.json, and may change on the way."""
    files = {"config.yaml": _yaml(params)}
    configs = [{"from_row": row + 1, "config": hide.within(c)} for row, c in trial.results.configs]
    if configs and repr([entry["config"] for entry in configs]) != repr([params]):
        files[_REPORTED] = _yaml(configs)
    return files


def _copies(
    one: Found, trial: ray.RayTrial, below: list[File]
) -> tuple[dict[str, bytes], list[str]]:
    """The files that are copied, under names without the host's; and the paths of those left."""
    copies = {}
    for count, file in enumerate(one.events):
        time = re.sub(r"\D.*", "", file.name.removeprefix(EVENTS), flags=re.DOTALL)
        copies[f"{EVENTS}{time[:20]}.{count}"] = file
    copies |= {file.name: file for file in below if trial.manifest and file.name == _REPORTED}
    stored = {file.path for file in (*one.data, *one.extras, *copies.values())}
    left = [f.path.removeprefix(one.folder).lstrip("/") for f in below if f.path not in stored]
    return {name: file.read() for name, file in copies.items()}, left


def _identity(name: str, params: dict[str, Any], first: dict[str, Any]) -> str:
    """Stays the same while a trial grows, and differs between trials."""
    row = sorted((key, cell_text(value)) for key, value in first.items())
    return xxhash.xxh3_128_hexdigest(json.dumps([name.rpartition("/")[2], params, row]).encode())


def _yaml(document: Any) -> bytes:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(document, Dumper=dumper, sort_keys=False, allow_unicode=True).encode()


def _ranges(numbers: np.ndarray) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else []
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _summary(packed: Packed, rows: int, columns: int) -> str:
    def share(kept: int, whole: int, what: str) -> str:
        return f"all {whole:,} {what}" if kept == whole else f"{kept:,} of {whole:,} {what}"

    kept = share(len(packed.rows), rows, "rows"), share(len(packed.columns), columns, "columns")
    return f"{kept[0]}, {kept[1]}, {len(packed.data) / 1000:,.1f} KB"


def _target(job: _Job, manifest: dict[str, Any], number: str, name: str) -> Path:
    """The trial's earlier archive, unless that has more rows; or else a folder not yet there."""
    folder, rows = job.earlier.pop(manifest["identity"], (None, 0))
    if folder and rows <= manifest["rows"]["source"]:
        return folder
    while (job.output / f"{number}_{name}").exists():
        number = f"{int(number) + 1:0{len(number)}}"
    return job.output / f"{number}_{name}"
