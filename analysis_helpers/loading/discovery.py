"""List a source and find its models, remembering where they lie so that the next load is quick."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import msgspec

from analysis_helpers.common.errors import Problem
from analysis_helpers.loading.formats.screen import is_related
from analysis_helpers.loading.grouping.folders import Folder, split_folders
from analysis_helpers.loading.grouping.layout import is_needed
from analysis_helpers.loading.grouping.models import ModelMap, SurveyedFolder, sort_into_models
from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.parsed import ParsedFiles
from analysis_helpers.loading.records import Record
from analysis_helpers.loading.survey import survey
from analysis_helpers.sources import cache
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import Listing, Source
from analysis_helpers.sources.listing import list_files, open_archives

_COPY = "It holds a copy of this model's training job, so it is read as part of this model."


@dataclass(eq=False)
class Model:
    """One model's files, from however many folders."""

    name: str
    folder: Folder
    problems: list[Problem] = field(default_factory=list)
    jobs: list[Job] | None = None  # Its survey, if that has been made.


class Contents(NamedTuple):
    listing: Listing
    models: list[Model]  # By name.
    several: bool  # Whether the source holds several models, listed or not.


@dataclass
class _LastListing:
    """What the last full listing found. Folders go by their labels."""

    model_map: ModelMap = field(default_factory=ModelMap)
    trained: dict[str, list[str]] = field(default_factory=dict)  # With the paths that hold only it.
    rest: str = ""  # The version of all other folders.
    jobless: set[str] = field(default_factory=set)  # Versions of folders that hold no job.


def find_models(
    source: Source, profile: str | None, endpoint_url: str | None, cached: bool, hint: str | None
) -> Contents:
    """With a `hint` (a model's or a run's name), the other models may be left out."""

    def listed(without: Collection[str] = ()) -> tuple[Listing, list[Folder]]:
        listing = list_files(source, without=without, profile=profile, endpoint_url=endpoint_url)
        open_archives(
            listing, keep_shut=lambda p: not is_needed(p), is_related=is_related, cached=cached
        )
        return listing, split_folders(listing)

    key = cache.make_key("models", str(source), str(profile), str(endpoint_url))
    stored = cache.load(key) if cached else None
    last = msgspec.convert(stored[0], _LastListing) if stored else _LastListing()
    # Listing a whole league for each of its models would take the square of its size. So the
    # other models' folders are left out, as long as nothing between the models has changed.
    labels = {name: label for label, name in last.model_map.names.items()}
    if len(labels) > 1 and (name := model_named(hint, labels)):
        others = {
            p for label, paths in last.trained.items() if label != labels[name] for p in paths
        }
        listing, folders = listed(without=others)
        own = [model for model in _gather(folders, last.model_map) if model.name == name]
        if own and _version_of_rest(folders, last.trained) == last.rest:
            return Contents(listing, own, several=True)
    listing, folders = listed()
    models, latest = _sort(listing, folders, last, cached)
    if cached and latest != last:
        cache.store(key, msgspec.to_builtins(latest))
    return Contents(listing, models, several=len(models) > 1)


def model_named(name: str | None, models: Collection[str]) -> str | None:
    """The model that a model's or a run's name points to, if any."""
    found = [m for m in models if name and (name == m or name.startswith((f"{m}/", f"{m} (")))]
    return max(found, key=len, default=None)


def _sort(
    listing: Listing, folders: list[Folder], last: _LastListing, cached: bool
) -> tuple[list[Model], _LastListing]:
    holders, jobless = [], set()
    for folder in folders if len(folders) > 1 else []:
        parsed, version = ParsedFiles(listing, folder, cached), folder.version()
        if version not in last.jobless and (jobs := survey(parsed)):
            holders.append(SurveyedFolder(folder, jobs, partial(_read, listing, folder, cached)))
        elif parsed.can_keep():
            jobless.add(version)
    if not holders:  # Either there is one folder, or loading them will say why none has a job.
        return [
            Model(folder.label.rpartition("/")[2], folder) for folder in folders
        ], _LastListing()
    model_map = sort_into_models(holders)
    models = _gather(folders, model_map)
    surveyed = {holder.folder: holder.jobs for holder in holders}
    for model in models:
        model.jobs = surveyed.get(model.folder)
    mains = [h.folder for h in holders if h.training and h.folder.label in model_map.names]
    trained = _own_paths(mains, folders)
    return models, _LastListing(model_map, trained, _version_of_rest(folders, trained), jobless)


def _read(listing: Listing, folder: Folder, cached: bool, paths: Collection[str]) -> list[Record]:
    return ParsedFiles(listing, folder, cached).records(paths)


def _gather(folders: list[Folder], model_map: ModelMap) -> list[Model]:
    """A model that gains or loses no file keeps its Folder object."""
    parts: dict[str, list[Folder]] = defaultdict(list)
    for folder in folders:
        if moved := model_map.moved.keys() & folder.files.keys():
            for path in sorted(moved):
                parts[model_map.moved[path]].append(Folder("", files={path: folder.files[path]}))
            kept = {path: member for path, member in folder.files.items() if path not in moved}
            parts[folder.label].append(replace(folder, files=kept))
        else:
            parts[model_map.joined.get(folder.label, folder.label)].append(folder)
    models = []
    for label in parts.keys() & model_map.names.keys():
        if any(part.label == label for part in parts[label]):  # Else its main folder has gone.
            copies = [Problem(p.label, _COPY) for p in parts[label] if p.label in model_map.copies]
            models.append(Model(model_map.names[label], _joined(label, parts[label]), copies))
    return sorted(models, key=lambda model: model.name)


def _joined(label: str, parts: list[Folder]) -> Folder:
    if len(parts) == 1:
        return parts[0]
    whole = Folder(label)
    for part in sorted(parts, key=lambda part: part.label != label):
        whole.files |= part.files
        whole.weights += part.weights
    return whole


def _own_paths(mains: list[Folder], folders: list[Folder]) -> dict[str, list[str]]:
    """For each main folder, the folders or archives on disk that hold nothing of another."""
    holding = defaultdict(set)
    for folder in folders:
        for path in (path for root in folder.roots for path in steps_to(root)):
            holding[path].add(folder.label)
    own = {}
    for folder in mains:
        on_disk = {next(filter(SUFFIX.search, steps_to(root)), root) for root in folder.roots}
        own[folder.label] = sorted(path for path in on_disk if path and len(holding[path]) == 1)
    return own


def steps_to(path: str) -> list[str]:
    """For a/b/c: a, a/b and a/b/c."""
    return list(accumulate(path.split("/"), "{}/{}".format))


def _version_of_rest(folders: list[Folder], trained: Collection[str]) -> str:
    return cache.make_key(*(folder.version() for folder in folders if folder.label not in trained))
