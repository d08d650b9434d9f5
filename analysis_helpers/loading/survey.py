"""Find a folder's jobs with as little reading as will tell them apart."""

import re
from collections import Counter
from typing import Literal

from analysis_helpers.loading.grouping import layout
from analysis_helpers.loading.grouping.folders import Member
from analysis_helpers.loading.grouping.jobs import group_jobs
from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.parsed import ParsedFiles
from analysis_helpers.loading.records import Clues, Record

_METRICS = re.compile(r"(^TrainingMetrics(_\d+)?|Metrics-\d{14}|^evaluation-\d{14})\.json$")
_SETTINGS = re.compile(
    r"(^(hyperparameters|model_metadata|deepracer_checkpoints)\.json|\.yaml|\.py)$"
)
_LOG = re.compile(r"-(robomaker|sagemaker|simulation|training)\.\w+$")


def survey(parsed: ParsedFiles) -> list[Job]:
    """The jobs. A record that was known by its path alone has no content."""
    files = parsed.folder.files
    guessed = {path: _guess(member) for path, member in files.items()}
    records = [record for record in guessed.values() if record]
    unknown = [path for path, record in guessed.items() if record is None]
    if _compete(records) or any(record.type != "settings" for record in parsed.records(unknown)):
        # Only content can tell now, but a trace folder's first file speaks for the rest.
        later = [record for record in records if record.type == "csv" and record.clues.iteration]
        records = later + parsed.records(files.keys() - {record.path for record in later})
    return group_jobs(sorted(records, key=lambda record: record.path))


def _guess(member: Member) -> Record | None:
    """The record that a file should hold, if its path leaves no doubt about its job."""
    clues = layout.clues(member.inner_path)
    type_ = _type(member.file.name, clues) if member.file.size else None
    return Record(type_, path=member.file.path, clues=clues) if type_ else None


def _type(name: str, clues: Clues) -> Literal["csv", "log", "metrics", "settings"] | None:
    if clues.in_trace_folder:
        return "csv" if clues.job or clues.kind == "training" else None
    if _METRICS.search(name):
        return "metrics"
    if _SETTINGS.search(name):
        return "settings"
    if clues.kind and clues.job and clues.job != clues.stamp:
        return "metrics" if name.endswith(".json") else "log" if _LOG.search(name) else None
    return None


def _compete(records: list[Record]) -> bool:
    """Whether two files claim one worker's place in training: they may be two jobs, or copies."""
    places = Counter(
        (record.type, record.clues.job, record.clues.worker or 0)
        for record in records
        if record.type in ("csv", "metrics")
        if record.clues.kind == "training" and not record.clues.iteration
    )
    return any(count > 1 and not job for (_, job, _), count in places.items())
