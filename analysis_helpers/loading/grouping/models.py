"""The rules that tell which folders hold one model. `sort_into_models` gives their order."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename, dirname
from typing import NamedTuple

from analysis_helpers.loading.grouping.folders import OF_EVALUATIONS, UUID, Folder
from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.records import Record

# The console's uuid, or DeepRacer on AWS's id. Any other prefix is a name, which gets used again.
_MODEL_ID = re.compile(rf"{UUID.pattern}|[A-Za-z0-9]{{15}}")
_EVALUATION_ENDING = re.compile(rf"[-_ .]+{OF_EVALUATIONS.pattern}.*", re.IGNORECASE)
_OPENING_ENTRIES = 10  # Two jobs' metrics or trainers do not agree on so many by chance.


@dataclass(eq=False)
class SurveyedFolder:
    """A folder and its jobs. The jobs come from a survey, which leaves most files unread.

    `read` parses the files at the given paths, for a rule that needs their content.
    """

    folder: Folder
    jobs: list[Job]
    read: Callable[[list[str]], list[Record]]

    @cached_property
    def training(self) -> list[Job]:
        return [job for job in self.jobs if job.kind == "training"]

    @property
    def name(self) -> str:
        return basename(self.folder.label)

    @cached_property
    def uuids(self) -> set[str]:
        return set(filter(UUID.fullmatch, map(basename, self.folder.roots)))

    def first_size(self, job: Job) -> int:
        return self.folder.files[job.first.path].file.size

    def prefixes(self, job: Job) -> set[str]:
        """What the bucket calls a job's model: its folder's uuid, or what its smallest log says."""
        if self.uuids or job.prefix:
            return self.uuids | set(filter(None, [job.prefix]))
        paths = [record.path for record in job.records() if record.type == "log"]
        if job.kind == "training":  # Evaluations overwrite each other's parameters.
            paths += [record.path for record in job.settings if record.clues.kind == "training"]
        for path in sorted(paths, key=lambda path: self.folder.files[path].file.size):
            if found := {record.facts.prefix for record in self.read([path])} - {None}:
                return set(filter(None, found))
        return set()

    @cached_property
    def own_prefixes(self) -> set[str]:
        return {prefix for job in self.training or self.jobs for prefix in self.prefixes(job)}


@dataclass
class ModelMap:
    """Folders go by their labels. A model goes by the label of its main folder."""

    names: dict[str, str] = field(default_factory=dict)  # Of each model.
    joined: dict[str, str] = field(default_factory=dict)  # The model of each other folder.
    moved: dict[str, str] = field(default_factory=dict)  # Of each file that leaves its folder.
    copies: list[str] = field(default_factory=list)  # Folders that repeat a training job.


def sort_into_models(holders: list[SurveyedFolder]) -> ModelMap:
    """Folders with the same training job are one model. Other jobs then look for their model."""
    model_map = ModelMap()
    trained = sorted((holder for holder in holders if holder.training), key=_claim_to_name)
    copies = _copies(trained)
    models = [holder for holder in trained if holder not in copies]
    for copy, original in copies.items():
        model_map.joined[copy.folder.label] = original.folder.label
        if not _is_download(copy):
            model_map.copies.append(copy.folder.label)
    untrained = (holder for holder in holders if not holder.training)
    for holder in sorted(untrained, key=_claim_to_name):
        found = {job: _model_of(job, holder, [*models, *copies]) for job in holder.jobs}
        labels = {job: copies.get(m, m).folder.label for job, m in found.items() if m}
        if len(labels) == len(holder.jobs) and len(set(labels.values())) == 1:
            model_map.joined[holder.folder.label] = labels[holder.jobs[0]]
            continue
        for job, label in labels.items():
            model_map.moved |= {record.path: label for record in job.records()}
        if len(labels) < len(holder.jobs):  # What is left is a model whose training is not here.
            left = [job for job in holder.jobs if job not in labels]
            models.append(SurveyedFolder(holder.folder, left, holder.read))
    taken = Counter(model.name for model in models)
    for model in models:
        label = model.folder.label
        model_map.names[label] = model.name if taken[model.name] == 1 else label
    return model_map


class _Claim(NamedTuple):
    """Of one model's folders, the one that sorts first gives it its name."""

    lacks_trace: bool
    lacks_trace_folder: bool
    named_by_platform: bool
    depth: int
    minus_file_count: int
    name_length: int


def _claim_to_name(holder: SurveyedFolder) -> _Claim:
    first = holder.jobs[0].first
    return _Claim(
        lacks_trace=first.type == "metrics" or first.is_trainer,
        lacks_trace_folder=not first.clues.in_trace_folder,
        named_by_platform=_is_download(holder),
        depth=min(root.count("/") + bool(root) for root in holder.folder.roots),
        minus_file_count=-len(holder.folder.files),
        name_length=len(holder.name),
    )


def _is_download(holder: SurveyedFolder) -> bool:
    """Whether the platform named it, and not its owner."""
    return bool(UUID.fullmatch(holder.name)) or holder.name.startswith("deepracerindy-")


# 1. Copies of a training job


def _copies(trained: list[SurveyedFolder]) -> dict[SurveyedFolder, SurveyedFolder]:
    """Each folder that has an earlier one's uuid, job id or first episodes, with that folder."""
    suspects = _may_begin_alike(trained)
    owners: dict[Hashable, SurveyedFolder] = {}
    copies = {}
    for holder in trained:
        ids: list[Hashable] = [*holder.uuids, *(job.id for job in holder.training if job.id)]
        driven, listed = _beginnings(holder) if holder in suspects else ([], [])
        # A folder with a trace goes by that, since its metrics may be left from another job.
        signs = ids + (driven or listed)
        if original := next((owners[sign] for sign in signs if sign in owners), None):
            copies[holder] = original
        for sign in ids + driven + listed:
            owners.setdefault(sign, original or holder)
    return copies


def _may_begin_alike(trained: list[SurveyedFolder]) -> set[SurveyedFolder]:
    """The folders worth reading. Copies in a platform's layout have first files of one size."""
    jobs = [(holder, job) for holder in trained for job in holder.training]
    if len(trained) > 1 and not all(job.first.clues.in_trace_folder or job.id for _, job in jobs):
        return set(trained)
    sizes = [(holder, holder.first_size(job)) for holder, job in jobs]
    count = Counter(size for _, size in sizes)
    return {holder for holder, size in sizes if count[size] > 1}


def _beginnings(holder: SurveyedFolder) -> tuple[list[Hashable], list[Hashable]]:
    """The first episode of each car, and the first entries of the metrics and the trainer."""
    paths = set()
    for job in holder.training:
        csvs = [output for output in job.outputs if output.type == "csv"]
        paths |= {output.path for output in ([*csvs, *job.metrics] if csvs else job.everything())}
    driven: list[Hashable] = []
    listed: list[Hashable] = []
    for record in holder.read(sorted(paths)):
        if trace := record.trace:
            driven.append((trace.episode[0], trace.steps[0], trace.end[0], trace.x[0]))
        elif record.metrics and record.metrics.time:
            entries = zip(record.metrics.time, record.metrics.progress, strict=True)
            listed.append(tuple(entries)[:_OPENING_ENTRIES])
        elif len(record.trainer_lines) >= _OPENING_ENTRIES:
            listed.append(repr(record.trainer_lines[:_OPENING_ENTRIES]))
    return driven, listed


# 2. Evaluations and races in a folder with no training job


def _model_of(
    job: Job, holder: SurveyedFolder, others: list[SurveyedFolder]
) -> SurveyedFolder | None:
    """The first folder with the same job or id. Else the first hint that fits only one folder."""
    if same_job := next((other for other in others if _has_job(other, job, holder)), None):
        return same_job
    prefixes = holder.prefixes(job) if others else set()
    ids = set(filter(_MODEL_ID.fullmatch, prefixes))
    if same_id := next((other for other in others if _is_called(other, ids)), None):
        return same_id
    # Names and places only suggest, so they cannot outweigh two different ids.
    possible = [o for o in others if not (ids and any(map(_MODEL_ID.fullmatch, o.own_prefixes)))]
    trained = [other for other in possible if other.training]
    for found in (
        _named_alike(holder, possible),
        _around(holder, trained),
        [other for other in trained if _is_called(other, prefixes)],
        [other for other in _beside(job, holder, others) if other in possible],
    ):
        if len(found) == 1:
            return found[0]
    return None


def _has_job(other: SurveyedFolder, job: Job, holder: SurveyedFolder) -> bool:
    """DeepRacer-for-Cloud's id is only the time, which two models' evaluations can share."""
    return any(
        job.id != job.stamp or other.first_size(its) == holder.first_size(job)
        for its in other.jobs
        if job.id and its.id == job.id
    )


def _is_called(holder: SurveyedFolder, prefixes: set[str]) -> bool:
    return bool(prefixes) and (holder.name in prefixes or bool(prefixes & holder.own_prefixes))


def _named_alike(holder: SurveyedFolder, others: list[SurveyedFolder]) -> list[SurveyedFolder]:
    """As `evaluations/oval` and `oval-eval-2` are with `oval`."""
    name = _EVALUATION_ENDING.sub("", holder.name)
    return [other for other in others if other.name == name and not OF_EVALUATIONS.match(name)]


def _around(holder: SurveyedFolder, trained: list[SurveyedFolder]) -> list[SurveyedFolder]:
    """The nearest model whose folder it lies in."""
    path = min(holder.folder.roots)
    while path:
        path = dirname(path)
        if around := [other for other in trained if path in other.folder.roots]:
            return around
    return []


def _beside(job: Job, holder: SurveyedFolder, others: list[SurveyedFolder]) -> list[SurveyedFolder]:
    """The only model beside a folder with a name like `evaluations` or `eval-monaco`."""
    if OF_EVALUATIONS.match(holder.name) and "" not in holder.folder.roots:
        parent = dirname(holder.folder.label)
    elif OF_EVALUATIONS.match(dirname(holder.folder.files[job.first.path].inner_path)):
        parent = "" if "" in holder.folder.roots else holder.folder.label
    else:
        return []
    within = f"{parent}/".lstrip("/")
    beside = [o for o in others if o.training and f"{o.folder.label}/".startswith(within)]
    return beside if len(beside) == 1 else []
