"""Archive Ray Tune trials in the layout of RLlib's cleanup script."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.common.writing import local_path
from analysis_helpers.experiments.archive.contents import Contents, gather
from analysis_helpers.experiments.archive.earlier import EarlierArchives
from analysis_helpers.experiments.archive.verifying import install
from analysis_helpers.experiments.discovery import find_trials, list_experiments, nothing_found
from analysis_helpers.experiments.folders import tidy_name
from analysis_helpers.experiments.formats.format import Fetched, Found
from analysis_helpers.experiments.loading import fetch_each
from analysis_helpers.sources.files import File, Listing, Source
from analysis_helpers.sources.threads import in_threads

# One compresses a trial while the other parses the next. More would wait for the interpreter.
PACKING_THREADS = 2


@dataclass
class Archived:
    """What became of one trial. With `faults` and a `folder`, part of it was archived."""

    trial: str
    folder: Path | None = None
    summary: str = ""
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # On what was hidden.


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
    folder = local_path(output).resolve()
    listing = list_experiments(source, profile, endpoint_url)
    if folder.is_relative_to(listing.location):
        raise PitwallError(f"{folder} is inside the source, which must not change. Choose another.")
    found = find_trials(listing)
    trials = [one for one in found if one.format == "ray"]
    if not trials:
        raise PitwallError(nothing_found(listing, listing.problems, "Ray Tune"))
    folder.mkdir(parents=True, exist_ok=True)
    yield from _passed_over(listing, found)
    earlier = EarlierArchives(folder, _being_read(listing, trials))
    below = _files_below(trials, listing.files)
    digits = max(2, len(str(len(trials) - 1)))

    def packed(trial: tuple[Found, Fetched]) -> Contents | PitwallError:
        try:
            with np.errstate(all="ignore"):  # Diverged runs log infinities.
                return gather(*trial, below[trial[0].folder], dropped, limit)
        except PitwallError as error:
            return error

    everything = in_threads(packed, fetch_each(trials), PACKING_THREADS)
    for number, (one, contents) in enumerate(zip(trials, everything, strict=True)):
        try:
            if isinstance(contents, PitwallError):
                raise contents
            summary, notes = _summary(contents), _what_was_hidden(contents)
            own = earlier.claim(contents)
            target = own or _free_folder(folder, number, digits, contents.manifest["source"])
            install(contents, target, over_its_own=bool(own))
        except PitwallError as error:
            yield Archived(one.name, faults=[str(error)])
        else:
            faults = [f"{loss.file}: {loss.reason} Keep the source." for loss in contents.losses]
            yield Archived(one.name, target, summary, faults, notes)


def _passed_over(listing: Listing, found: list[Found]) -> Iterator[Archived]:
    for problem in listing.problems:
        yield Archived(problem.file, faults=[problem.reason])
    for one in found:
        is_just_text = one.format == "screen" and not one.extras
        if one.format != "ray" and not is_just_text:
            reason = "It has no Ray Tune results, and only those are archived."
            yield Archived(one.name, faults=[reason])


def _being_read(listing: Listing, trials: list[Found]) -> list[Path]:
    """Where the source really lies, as links in it may lead into the output folder."""
    files = [file for one in trials for file in (*one.data, *one.extras, *one.events)]
    return [Path(listing.location), *(Path(f.on_disk).resolve() for f in files if f.on_disk)]


def _files_below(trials: list[Found], files: list[File]) -> dict[str, list[File]]:
    """Each file goes to the nearest trial folder above it."""
    below: dict[str, list[File]] = {one.folder: [] for one in trials}
    for file in files:
        folder = file.folder
        while folder and folder not in below:
            folder = folder.rpartition("/")[0]
        if folder in below:
            below[folder].append(file)
    return below


def _free_folder(output: Path, number: int, digits: int, trial: str) -> Path:
    while (folder := output / f"{number:0{digits}}_{tidy_name(trial)}").exists():
        number += 1
    return folder


def _summary(contents: Contents) -> str:
    def share(kept: int, whole: int) -> str:
        return f"all {whole:,}" if kept == whole else f"{kept:,} of {whole:,}"

    packed, cells = contents.packed, contents.results.cells
    rows = share(len(packed.rows), cells.num_rows)
    columns = share(len(packed.columns), cells.num_columns)
    return f"{rows} rows, {columns} columns, {len(packed.data) / 1000:,.1f} KB"


def _what_was_hidden(contents: Contents) -> list[str]:
    notes = []
    if hidden := contents.cleaner.summary():
        notes.append(f"Hid {hidden}.")
    if settings := contents.manifest["hidden"]["settings"]:
        notes.append(f"Changed by hiding: {listed(settings)}.")
    if records := contents.manifest["left_out"]["event_records"]:
        notes.append(f"Left out {counted(records, 'event record')} with private text.")
    return notes
