"""Pair new traces with their baselines, on disk or in S3, and write baselines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.wording import some_of
from analysis_helpers.common.writing import write_files
from analysis_helpers.experiments.discovery import find_trials, list_experiments
from analysis_helpers.experiments.formats.cells import csv_bytes
from analysis_helpers.experiments.formats.settings import as_names, matches
from analysis_helpers.experiments.regression.compare import (
    Comparison,
    compare_traces,
    parse_tolerances,
    read_trace,
)
from analysis_helpers.sources import s3
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import File, Listing, Source
from analysis_helpers.sources.listing import read_all

# The dated folders of SignalLogger and the suite runner, and of Coach, which puts the day first.
_DATED = re.compile(r"(\d{4})-(\d\d)-(\d\d)_(\d\d)-(\d\d)-(\d\d)(?:_(\d+))?")
_COACH_DATED = re.compile(r"(\d\d?)_(\d\d?)_(\d{4})-(\d\d?)_(\d\d?)()(?:_(\d+))?")


@dataclass
class Pair:
    """A baseline and a new trace. Either may be missing."""

    name: str
    baseline: File | None
    new: File | None
    target: str  # Where its baseline belongs, below the baseline folder.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Baselines:
    """A file or folder of golden traces, which need not exist yet."""

    location: str
    profile: str | None = None
    endpoint_url: str | None = None

    @property
    def is_file(self) -> bool:
        named = self.location.lower().endswith(".csv")
        return named or (not s3.is_s3(self.location) and self._path.is_file() and not self.packed)

    @property
    def packed(self) -> bool:
        return bool(SUFFIX.search(self.location))

    @property
    def _path(self) -> Path:
        return Path(self.location).expanduser()

    def below(self, name: str) -> "Baselines":
        return Baselines(f"{self.location.rstrip('/')}/{name}", self.profile, self.endpoint_url)

    def listing(self) -> Listing:
        if not self._exists():
            return Listing("", self.location)
        return list_experiments(self.location, self.profile, self.endpoint_url)

    def _exists(self) -> bool:
        if not s3.is_s3(self.location):
            return self._path.exists()
        bucket, key = s3.split_url(self.location)
        prefix = key if self.is_file or self.packed or not key else f"{key}/"
        with s3.explained(self.location):
            client = s3.connect(self.profile, self.endpoint_url)
            first = client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)
        return any(prefix != key or not key or i["Key"] == key for i in first.get("Contents", []))

    def write(self, target: str, data: bytes) -> None:
        """Replace one baseline whole, or not at all."""
        place = self if self.is_file else self.below(target)
        if self.packed or any(SUFFIX.search(part) for part in target.split("/")):
            raise PitwallError(f"Cannot write a baseline inside an archive: {place.location}.")
        if s3.is_s3(place.location):
            bucket, key = s3.split_url(place.location)
            with s3.explained(place.location):
                client = s3.connect(self.profile, self.endpoint_url)
                client.put_object(Bucket=bucket, Key=key, Body=data)
        else:
            write_files({place._path: data})


def demo_traces(source: Source, which: str) -> str:
    """The source as it is, or the simulated traces ("golden" or "new") in place of "demo"."""
    if not str(source).strip():
        raise PitwallError(f"Name a file, a folder or an s3:// prefix for the {which} traces.")
    if source != "demo":
        return str(source)
    from analysis_helpers.demo.experiments import experiments_folder

    return str(experiments_folder() / "simulated-traces" / which)


def pair_traces(baselines: Baselines, new: Source) -> list[Pair]:
    """Pair traces by folder, leaving dates out. Of several dated runs the newest counts."""
    golden = baselines.listing()
    fresh = list_experiments(new, baselines.profile, baselines.endpoint_url)
    if fresh.location != golden.location and Path(golden.location).is_relative_to(fresh.location):
        inside = f"{Path(golden.location).relative_to(fresh.location).as_posix()}/"
        fresh.files = [file for file in fresh.files if not f"{file.path}/".startswith(inside)]
    for problem in (*golden.problems, *fresh.problems):
        raise PitwallError(f"{problem.file}: {problem.reason}")
    old, now = _by_name(golden), _by_name(fresh)
    if not now:
        raise PitwallError(f"There is no trace in {new}: no trace.csv, signal CSV or progress.csv.")
    if baselines.is_file:
        if len(now) > 1:
            raise PitwallError(f"{baselines.location} is one trace, but {new} holds {len(now)}.")
        old = {next(iter(now)): files for files in old.values()}
    elif list(now) == [""] and "" not in old:
        # One trace, checked against a whole folder of baselines, goes by its own folder's name.
        own = [part for part in Path(fresh.location).parts[-3:] if part in old]
        old, now = ({own[-1]: old[own[-1]]}, {own[-1]: now[""]}) if own else (old, now)
    pairs = []
    for name in sorted(old.keys() | now.keys()):
        before, after = old.get(name, []), now.get(name, [])
        if len(before) > 1:  # Dated runs on both sides are paired by their dates.
            paths = [{file.path: file for file in files} for files in (before, after)]
            for path in sorted(paths[0].keys() | paths[1].keys()):
                pairs.append(Pair(path, paths[0].get(path), paths[1].get(path), path))
            continue
        newest = max(after, key=_date, default=None)
        target = before[0].path if before else f"{name}/trace.csv".lstrip("/")
        pairs.append(Pair(name or fresh.name, before[0] if before else None, newest, target))
        if newest and len(after) > 1:
            pairs[-1].notes.append(f"Took the newest of {len(after)} runs: {newest.folder}.")
    return pairs


def _by_name(listing: Listing) -> dict[str, list[File]]:
    if [file.path for file in listing.files] == [listing.name]:
        return {"": listing.files}  # A file named outright is a trace, whatever it is called.
    folders = defaultdict(list)
    for trial in find_trials(listing):
        for file in trial.data:
            if file.name.lower().endswith(".csv") and file.name != "trace_new.csv":
                folders[trial.folder].append(file)
    traces = defaultdict(list)
    for folder, files in folders.items():
        parts = [part for part in folder.split("/") if part and not _is_dated(part)]
        for file in files:
            alone = len(files) == 1 or file.name == "trace.csv"
            safe = [SUFFIX.sub("", part) or "_" for part in parts + [file.name[:-4]] * (not alone)]
            traces["/".join(part if part.strip(".") else "_" for part in safe)].append(file)
    for name, files in list(traces.items()):
        if len({tuple(_date(file)) for file in files}) < len(files):
            raise PitwallError(
                f"Several traces go by {name!r}: {some_of([f.path for f in files])}."
            )
    return traces


def _is_dated(folder: str) -> re.Match[str] | None:
    return _DATED.fullmatch(folder) or _COACH_DATED.fullmatch(folder)


def _date(file: File) -> list[int]:
    numbers = []
    for match in filter(None, map(_is_dated, file.folder.split("/"))):
        parts = [int(part or -1) for part in match.groups()]
        numbers += parts if match.re is _DATED else parts[2::-1] + parts[3:]
    return numbers


def chosen(names: Iterable[str], select: Iterable[str], exclude: Iterable[str]) -> list[str]:
    """The names that fit a pattern in `select`, if it has any, and none in `exclude`."""
    names, select = list(names), list(select)
    for pattern in select:
        if not any(matches(name, [pattern]) for name in names):
            raise PitwallError(
                f"Nothing is named {pattern!r}. There are {some_of(names, pattern)}."
            )
    kept = [n for n in names if (not select or matches(n, select)) and not matches(n, exclude)]
    if not kept:
        raise PitwallError("Everything is excluded, so there is nothing to check.")
    return kept


def _read(file: File, data: bytes | PitwallError, side: str) -> tuple[pa.Table, list[str]]:
    try:
        if isinstance(data, PitwallError):
            raise data
        cells, notes = read_trace(data)
    except UnreadableError as error:
        raise UnreadableError(f"{side} {file.path}: {error}") from None
    return cells, [f"{side} {file.path}: {note}" for note in notes]


def compare_pairs(
    pairs: list[Pair], tolerances: Mapping[str, float | str] | None, ignore: list[str]
) -> Iterator[Comparison]:
    """A trace that is missing or unreadable, on either side, fails."""
    allowed = parse_tolerances(tolerances)
    results = read_all([f for p in pairs if p.baseline and p.new for f in (p.baseline, p.new)])
    for pair in pairs:
        if not pair.baseline:
            yield Comparison(
                pair.name, "No baseline. If this trace is right, add it with --update."
            )
        elif not pair.new:
            yield Comparison(pair.name, "No new trace for this baseline.")
        else:
            files = next(results), next(results)
            try:
                (old, old_notes), (new, notes) = map(_read, *zip(*files, strict=True), _SIDES)
            except UnreadableError as error:
                yield Comparison(pair.name, str(error))
                continue
            result = compare_traces(pair.name, old, new, allowed, ignore)
            result.notes = pair.notes + old_notes + notes
            yield result


_SIDES = ("Baseline", "New trace")


def update_baseline(baselines: Baselines, pair: Pair) -> list[str]:
    """Make the pair's new trace its baseline. Returns notes on what was repaired."""
    assert pair.new is not None
    cells, notes = _read(*next(read_all([pair.new])), _SIDES[1])
    baselines.write(pair.target, csv_bytes(cells))
    return pair.notes + notes


def check_traces(
    baseline: Source,
    new: Source,
    *,
    tolerances: Mapping[str, float | str] | None = None,
    ignore: str | Iterable[str] | None = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> list[Comparison]:
    """Compare a trace, or a folder of them, with golden ones. Writes nothing.

    `tolerances` maps column patterns to 0.01 (absolute) or "1%"; `ignore` lists column patterns.
    """
    baselines = Baselines(demo_traces(baseline, "golden"), profile, endpoint_url)
    pairs = pair_traces(baselines, demo_traces(new, "new"))
    return list(compare_pairs(pairs, tolerances, as_names(ignore)))
