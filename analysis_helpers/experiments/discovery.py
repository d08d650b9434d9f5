"""Find the trials in a source by their files. Folder names are only labels."""

import re
from collections import Counter, defaultdict

from analysis_helpers.common.errors import Problem
from analysis_helpers.common.spreadsheet import find_header
from analysis_helpers.common.wording import some_of
from analysis_helpers.experiments.formats.coach import DUMP_PATH
from analysis_helpers.experiments.formats.coach_settings import PARAMETER_DUMP
from analysis_helpers.experiments.formats.format import Found, first_bytes
from analysis_helpers.experiments.formats.headers import recognise
from analysis_helpers.experiments.formats.trainers import FORMATS, LAYOUTS
from analysis_helpers.sources.files import File, Listing, Source
from analysis_helpers.sources.listing import list_files, open_archives

# A DeepRacer model has hundreds of these. Passing them over by name saves a request for each.
_SIMULATOR_TRACE = re.compile(r"\d+-iteration\.csv|.*-(simtrace|SimTraceData)\.csv")
_TRAINERS_FILE = re.compile(
    r"checkpoint|\.ckpt|tfevents|params\.|result|worker_|signal_log|\.(csv|tsv|log|out)$|log\.txt$"
)


def list_experiments(
    source: Source, profile: str | None, endpoint_url: str | None, *, every_archive: bool = True
) -> Listing:
    """List a source, with `results.zip` and other archives opened but not checkpoints.

    Without `every_archive`, a large one stays shut unless its first files look like a trainer's.
    """
    listing = list_files(source, profile=profile, endpoint_url=endpoint_url)
    open_archives(
        listing,
        keep_shut=lambda path: bool(re.search(r"checkpoint[^/]*/", path)),
        is_related=None if every_archive else lambda path, _: bool(_TRAINERS_FILE.search(path)),
    )
    return listing


def find_trials(listing: Listing) -> list[Found]:
    """The trials, sorted by name. Settings with no results beside them are added to `problems`."""
    folders: dict[str, list[File]] = defaultdict(list)
    for file in listing.files:
        if not DUMP_PATH.fullmatch(file.path):
            folders[re.sub(r"(^|/)results\.zip$", "", file.folder)].append(file)
    trials = []
    for folder, files in folders.items():
        found = _with_results(folder, files) or _last_resort(folder, files)
        for trial in found:
            FORMATS[trial.format].complete(trial, files)
            part = f"/{trial.part}" if trial.part and len(found) > 1 else ""
            trial.name = (folder + part).lstrip("/") or listing.name
        trials += found
        settings = [f for f in files if f.name == "params.json" or PARAMETER_DUMP.fullmatch(f.name)]
        if settings and not found:
            reason = "Settings with no results beside them: the trial logged nothing."
            listing.problems.append(Problem(settings[0].path, reason))
    _number_namesakes(trials)
    return sorted(trials, key=lambda trial: trial.name)


def _with_results(folder: str, files: list[File]) -> list[Found]:
    parts: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file in files:
        if owner := _by_name(file, files) or _by_header(file):
            parts[owner].append(file)
    return [Found(format, folder, part, data) for (format, part), data in parts.items()]


def _by_name(file: File, files: list[File]) -> tuple[str, str] | None:
    """The format of a file with results, and which of its folder's trials it belongs to."""
    for format in FORMATS.values():
        if (part := format.claim(file, files)) is not None:
            return format.name, part
    return None


def _by_header(file: File) -> tuple[str, str] | None:
    stem, _, suffix = file.name.rpartition(".")
    if suffix.lower() not in ("csv", "tsv") or _SIMULATOR_TRACE.fullmatch(file.name):
        return None
    header = find_header(first_bytes(file), lambda names: recognise(names, LAYOUTS))
    layout = header and recognise(header.names, LAYOUTS)
    return (layout.name, stem) if layout else None


def _last_resort(folder: str, files: list[File]) -> list[Found]:
    for format in FORMATS.values():
        if found := format.last_resort(folder, files):
            return found
    return []


def _number_namesakes(trials: list[Found]) -> None:
    seen: Counter[str] = Counter()
    for trial in trials:
        seen[trial.name] += 1
        if seen[trial.name] > 1:
            trial.name += f" ({seen[trial.name]})"


def nothing_found(listing: Listing, problems: list[Problem], kinds: str) -> str:
    """Why a source gave no trials of these kinds, or else what it holds and what was sought."""
    reasons = " ".join(f"{problem.file}: {problem.reason}" for problem in problems[:5])
    held = some_of([file.path for file in listing.files[:200]], most=5)
    return f"No {kinds} results in {listing.name}. " + (
        reasons
        or f"It holds {held}. Sought: result.json, progress.csv, results.zip, monitor.csv,"
        " screen logs, or a CSV with a column 'Episode #' or 'training_iteration', or r, l and t."
    )
