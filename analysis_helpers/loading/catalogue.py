"""A listed source, sorted into models and their jobs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.common.wording import some_of
from analysis_helpers.loading.assembly.assemble import assemble
from analysis_helpers.loading.grouping import layout
from analysis_helpers.loading.grouping.jobs import group_jobs
from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.parsed import ParsedFiles
from analysis_helpers.loading.records import Record
from analysis_helpers.run.run import Run
from analysis_helpers.sources import cache
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import File, Source
from analysis_helpers.sources.listing import list_files, open_archives

_TELLING_NAME = re.compile(
    r"(?P<metrics>^TrainingMetrics(_\d+)?\.json|(Metrics-\d{14}|^evaluation-\d{14})\.json)$"
    r"|(?P<settings>^(hyperparameters|model_metadata|deepracer_checkpoints)\.json|\.yaml)$"
)


class Catalogue:
    """With a `hint` (a model's or a run's name), it may hold that model alone."""

    def __init__(
        self,
        source: Source,
        profile: str | None,
        endpoint_url: str | None,
        cached: bool,
        hint: str | None = None,
        name: str | None = None,
    ) -> None:
        self.source, self.cached, self.name = source, cached, name
        access = {"profile": profile, "endpoint_url": endpoint_url}
        # Listing a whole league for each of its models would take the square of its size, so
        # a full listing notes where they are. A wrong note only leads to another full listing.
        key = cache.make_key("folders", str(source), str(access))
        folders = entry[0] if cached and hint and (entry := cache.load(key)) else {}
        self._list(next((folders[name] for name in folders if _points_to(hint, name)), ""), access)
        if self.within and not self.named(hint):
            self._list("", access)
        if cached and not self.within and (self.several or folders):
            cache.store(key, self._folders())
        self.problems: list[Problem] = list(self.listing.problems)

    @property
    def several(self) -> bool:
        """Whether the source holds several models, listed or not."""
        return bool(self.within) or len(self.models) > 1

    def _list(self, within: str, access: dict[str, Any]) -> None:
        self.within = within
        self.listing = list_files(self.source, within=within, **access)
        open_archives(self.listing, keep_shut=lambda p: not layout.is_needed(p), cached=self.cached)
        self.listing.name = self.name or self.listing.name
        self.models = layout.split_models(self.listing)

    def _folders(self) -> dict[str, str]:
        """The top folder of each model that needs nothing outside it, longest name first."""
        tracks = [file.path for file in self.listing.files if file.path.endswith(".npy")]
        shared = any(
            not any(track.startswith(m.folder) for m in self.models if m.folder) for track in tracks
        )
        folders = {}
        for model in sorted(self.models, key=lambda model: -len(model.name)):
            plain = not any(SUFFIX.search(part) for part in model.folder.split("/"))
            folders[model.name] = model.folder if plain and self.several and not shared else ""
        return folders

    def named(self, name: str | None) -> list[layout.Model]:
        """The model folder that a model's or a run's name points to, if any."""
        found = [model for model in self.models if _points_to(name, model.name)]
        return sorted(found, key=lambda model: len(model.name))[-1:]

    def of_model(self, name: str) -> list[layout.Model]:
        if not (models := self.named(name)):
            names = some_of([model.name for model in self.models], near=name)
            raise PitwallError(f"No model {name!r} in {self.listing.name}. It has: {names}.")
        return models

    def survey(self, models: list[layout.Model] | None = None) -> list[Job]:
        """The jobs, with as little reading as will tell them apart."""
        jobs = []
        for model in models or self.models:
            guessed = {path: _guess(*found) for path, found in model.files.items()}
            records = [record for record in guessed.values() if record]
            if unknown := [path for path, record in guessed.items() if record is None]:
                parsed = ParsedFiles(self.listing, model, self.cached)
                if any(record.type != "settings" for record in parsed.records(unknown)):
                    later = [p for p in records if p.type == "csv" and p.clues.iteration]
                    records = later + parsed.records(model.files.keys() - {p.path for p in later})
                self.problems += parsed.problems()
            jobs += self._group(sorted(records, key=lambda record: record.path), model)
        if not jobs:
            raise self.nothing_found()
        return jobs

    def load(
        self, models: list[layout.Model], choose: Callable[[list[Job]], list[Job]], track: Any
    ) -> Iterator[Run]:
        """The chosen runs of each model. Raises PitwallError if there is no job to choose from."""
        found: list[Job] = []
        for model in models:
            parsed = ParsedFiles(self.listing, model, self.cached)
            runs: list[Run | None] = [None]
            while None in runs:
                jobs = self._group(parsed.records(model.files), model)
                self.problems += parsed.problems()
                runs = [assemble(job, jobs, parsed) for job in choose(jobs)]
            found = found or jobs
            for run in filter(None, runs):
                if track is not None and len(run.steps):
                    run = replace(run, given_track=track)
                    _ = run.placement  # A track that does not fit is an error now, not later.
                yield run
        if not found:
            raise self.nothing_found()

    def _group(self, records: list[Record], model: layout.Model) -> list[Job]:
        jobs = group_jobs(records, model.name)
        for job in jobs if self.several else ():
            job.name = f"{model.name}/{job.name}"
        return jobs

    def nothing_found(self) -> PitwallError:
        listing = self.listing
        held = some_of(sorted({file.path.partition("/")[0] for file in listing.files}))
        reasons = "".join(f"\n{found.file}: {found.reason}" for found in self.problems[:5])
        return PitwallError(
            f"Found no DeepRacer trace CSV, simulator log or metrics in {listing.name}."
            f" It holds {held}.{reasons}"
        )


def _points_to(name: str | None, model: str) -> bool:
    return name is not None and (name == model or name.startswith((f"{model}/", f"{model} (")))


def _guess(file: File, path: str) -> Record | None:
    """The record that a file should hold, if its path leaves no doubt about its job."""
    clues = layout.clues(path)
    if not file.size:
        return None
    if clues.in_trace_folder:
        return (
            Record("csv", path=file.path, clues=clues)
            if clues.job or clues.kind == "training"
            else None
        )
    if told := _TELLING_NAME.search(file.name):
        return Record("metrics" if told["metrics"] else "settings", path=file.path, clues=clues)
    standard = re.search(r"(-(robomaker|sagemaker|simulation|training)\.\w+|\.json)$", file.name)
    if standard and clues.job and clues.kind and clues.job != clues.stamp:
        return Record(
            "metrics" if file.name.endswith(".json") else "log", path=file.path, clues=clues
        )
    return None
