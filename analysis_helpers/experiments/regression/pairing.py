"""Pair new traces with their baselines by name: the folder's path, without dated folders."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import some_of
from analysis_helpers.experiments.discovery import find_trials, list_experiments
from analysis_helpers.experiments.formats.settings import matches
from analysis_helpers.experiments.regression.store import Baselines
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import File, Listing, Source

GOLDEN_TRACE = "trace.csv"
_FAILED_TRACE = "trace_new.csv"  # Coach leaves it beside the golden one after a failed comparison.
_DATED_FOLDERS = (
    # Of SignalLogger and of a suite's commands.
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)_(?P<time>\d\d-\d\d-\d\d(_\d+)?)",
    # Of Coach. In both, a counter may follow the time.
    r"(?P<day>\d\d?)_(?P<month>\d\d?)_(?P<year>\d{4})-(?P<time>\d\d?_\d\d?(_\d+)?)",
)
_NAME_DEPTH = 3  # A trace's name, its dated folder and the file itself.

RunsByName = dict[str, list[File]]  # A name has a file for each of its dated runs.


@dataclass
class Pair:
    """A baseline and a new trace. Either may be missing."""

    name: str
    baseline: File | None
    new: File | None
    target: str  # Where its baseline belongs, below the baseline folder.
    notes: list[str] = field(default_factory=list)


def pair_traces(baselines: Baselines, new: Source) -> list[Pair]:
    """Of several dated runs the newest counts, unless the baseline has several too."""
    if not str(new).strip():
        raise PitwallError("Name a file, a folder or an s3:// prefix for the new traces.")
    golden_listing = baselines.listing()
    new_listing = list_experiments(new, baselines.profile, baselines.endpoint_url)
    _leave_out(golden_listing.location, new_listing)
    if problems := golden_listing.problems + new_listing.problems:
        raise PitwallError(f"{problems[0].file}: {problems[0].reason}")
    golden, fresh = _by_name(golden_listing), _by_name(new_listing)
    if not fresh:
        raise PitwallError(f"There is no trace in {new}: no trace.csv, signal CSV or progress.csv.")
    if baselines.is_file:
        if len(fresh) > 1:
            raise PitwallError(f"{baselines.location} is one trace, but {new} holds {len(fresh)}.")
        golden = {name: files for name in fresh for files in golden.values()}
    elif list(fresh) == [""] and "" not in golden:
        # One trace, checked against a whole folder of baselines, goes by its own folder's name.
        for name in reversed(Path(new_listing.location).parts[-_NAME_DEPTH:]):
            if name in golden:
                golden, fresh = {name: golden[name]}, {name: fresh[""]}
                break
    pairs = []
    for name in sorted(golden.keys() | fresh.keys()):
        old_runs, new_runs = golden.get(name, []), fresh.get(name, [])
        if len(old_runs) > 1:
            pairs += _by_path(old_runs, new_runs)
            continue
        baseline = old_runs[0] if old_runs else None
        newest = max(new_runs, key=_date, default=None)
        target = baseline.path if baseline else f"{name}/{GOLDEN_TRACE}".lstrip("/")
        pairs.append(Pair(name or new_listing.name, baseline, newest, target))
        if newest and len(new_runs) > 1:
            pairs[-1].notes.append(f"Took the newest of {len(new_runs)} runs: {newest.folder}.")
    return pairs


def chosen(names: Iterable[str], select: Iterable[str], exclude: Iterable[str]) -> list[str]:
    """The names that fit a pattern in `select`, if it has any, and none in `exclude`."""
    names, select = list(names), list(select)
    for pattern in select:
        if not any(matches(name, [pattern]) for name in names):
            raise PitwallError(
                f"Nothing is named {pattern!r}. There are {some_of(names, pattern)}."
            )
    kept = [name for name in names if matches(name, select or ["*"]) and not matches(name, exclude)]
    if not kept:
        raise PitwallError("Everything is excluded, so there is nothing to check.")
    return kept


def _leave_out(baselines: str, listing: Listing) -> None:
    """Baselines that lie inside the folder of new traces are not new traces."""
    if baselines != listing.location and Path(baselines).is_relative_to(listing.location):
        inside = Path(baselines).relative_to(listing.location)
        listing.files = [f for f in listing.files if not Path(f.path).is_relative_to(inside)]


def _by_path(old_runs: list[File], new_runs: list[File]) -> list[Pair]:
    old = {file.path: file for file in old_runs}
    new = {file.path: file for file in new_runs}
    return [Pair(path, old.get(path), new.get(path), path) for path in sorted(old | new)]


def _by_name(listing: Listing) -> RunsByName:
    if [file.path for file in listing.files] == [listing.name]:
        return {"": listing.files}  # A file named outright is a trace, whatever it is called.
    folders = defaultdict(list)
    for trial in find_trials(listing):
        for file in trial.data:
            if file.name.lower().endswith(".csv") and file.name != _FAILED_TRACE:
                folders[trial.folder].append(file)
    named = defaultdict(list)
    for folder, files in folders.items():
        for file in files:
            parts = [part for part in folder.split("/") if part and not _folder_date(part)]
            if len(files) > 1 and file.name != GOLDEN_TRACE:
                parts.append(file.name[: -len(".csv")])
            named["/".join(map(_folder_name, parts))].append(file)
    for name, files in named.items():
        if len(set(map(_date, files))) < len(files):
            paths = [file.path for file in files]
            raise PitwallError(f"Several traces go by {name!r}: {some_of(paths)}.")
    return named


def _folder_name(part: str) -> str:
    """Fit to name a baseline's folder: not an archive, nor `..`."""
    name = SUFFIX.sub("", part)
    return name if name.strip(".") else "_"


def _folder_date(folder: str) -> list[int]:
    """Numbers that sort by time, or none if the folder is not dated."""
    for pattern in _DATED_FOLDERS:
        if match := re.fullmatch(pattern, folder):
            numbers = [*match.group("year", "month", "day"), *re.split("[-_]", match["time"])]
            return list(map(int, numbers))
    return []


def _date(file: File) -> tuple[int, ...]:
    return tuple(number for folder in file.folder.split("/") for number in _folder_date(folder))
