"""What a source holds besides its models, so that nothing in it vanishes without a word."""

from collections import defaultdict
from typing import NamedTuple

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.loading.discovery import find_models, steps_to
from analysis_helpers.loading.grouping.folders import split_folders
from analysis_helpers.loading.parsed import ParsedFiles
from analysis_helpers.reports.publishing import INDEX
from analysis_helpers.reports.request import Request
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import File

NOT_OURS = "It is not a DeepRacer"  # How the loader dismisses a file.
_USED_ELSEWHERE = (INDEX, ".npy")  # A report, perhaps this very one, or a folder of tracks.
_LONGEST_CAUSE = 500  # Characters, to fit a cell of a table.


class LeftOut(NamedTuple):
    name: str
    cause: str
    broken: bool = True  # If not, it is a copy, or never was a model.


def left_out(request: Request) -> list[LeftOut]:
    """Each folder or archive that gave no model of its own, and why."""
    listing, models, _ = find_models(
        request.place, request.profile, request.endpoint_url, True, None
    )
    used = {path for model in models for path in model.folder.files}
    holding = {step for path in used for step in steps_to(path)}
    roots = tuple(f"{root}/" for model in models for root in model.folder.roots)
    if "/" in roots and len(models) == 1:  # The source is a model, whose pages list its problems.
        return []

    def entry_of(path: str) -> str:
        """The outermost folder or archive that holds it, and nothing of a model."""
        outside = (step for step in steps_to(path) if step not in holding)
        entry = "" if path.startswith(roots) else next(outside, "")
        return entry if entry != path or SUFFIX.search(path) else ""

    problems = list(listing.problems)
    for folder in split_folders(listing):
        if used.isdisjoint(folder.files):
            parsed = ParsedFiles(listing, folder, True)
            parsed.records(folder.files)
            problems += parsed.problems()
    files: dict[str, list[File]] = defaultdict(list)
    faults: dict[str, list[Problem]] = defaultdict(list)
    for file in listing.files:
        files[entry_of(file.path)].append(file)
    for problem in problems:
        faults[entry_of(problem.file)].append(problem)
    entries = [
        _explained(name, files[name], faults[name]) for name in sorted({*files, *faults} - {""})
    ]
    entries = [
        entry
        for entry in entries
        if entry.broken or not any(f.name.endswith(_USED_ELSEWHERE) for f in files[entry.name])
    ]
    return entries + [
        LeftOut(copy.file, f"It holds a copy of {model.name}'s job, and shares its rank.", False)
        for model in models
        for copy in model.problems
    ]


def _explained(name: str, files: list[File], faults: list[Problem]) -> LeftOut:
    if files and not any(file.size for file in files):
        return LeftOut(name, "It is empty." if files[0].path == name else "Its files are empty.")
    # Notes and other strangers are no fault, but a log that cannot be recognised is.
    faults = [f for f in faults if NOT_OURS not in f.reason or f.file.endswith(".log")]
    if faults:
        file, reason, _ = faults[0]
        return LeftOut(name, reason if file == name else f"{file}: {reason}")
    return LeftOut(name, "It holds no DeepRacer trace, simulator log or metrics.", False)


def failed(model: str, error: Exception) -> LeftOut:
    known = isinstance(error, PitwallError)
    return LeftOut(model, str(error) if known else f"{type(error).__name__}: {error}")


def to_share(entries: list[LeftOut], request: Request) -> list[LeftOut]:
    """With nothing private in them."""
    hide = request.cleaner().text
    return [
        LeftOut(hide(name), " ".join(hide(cause).split())[:_LONGEST_CAUSE], broken)
        for name, cause, broken in entries
    ]
