"""An opened source: its models, their jobs, and the Runs made of those."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from analysis_helpers.common.errors import PitwallError, Problem
from analysis_helpers.common.wording import some_of
from analysis_helpers.loading.assembly.assemble import assemble
from analysis_helpers.loading.discovery import Contents, Model, model_named
from analysis_helpers.loading.grouping.jobs import group_jobs
from analysis_helpers.loading.grouping.names import name_jobs
from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.parsed import ParsedFiles
from analysis_helpers.loading.survey import survey
from analysis_helpers.run.run import Run

_REASONS_SHOWN = 5


class Catalogue:
    """`name` is what messages call the source."""

    def __init__(self, contents: Contents, cached: bool, name: str | None = None) -> None:
        self.listing, self.models, self.several = contents
        self.cached = cached
        self.name = name or self.listing.name
        self.problems: list[Problem] = list(self.listing.problems)

    def named(self, name: str | None) -> list[Model]:
        """The model that a model's or a run's name points to, if any."""
        found = model_named(name, [model.name for model in self.models])
        return [model for model in self.models if model.name == found]

    def of_model(self, name: str) -> list[Model]:
        if not (models := self.named(name)):
            names = some_of([model.name for model in self.models], near=name)
            raise PitwallError(f"No model {name!r} in {self.name}. It has: {names}.")
        return models

    def survey(self, models: list[Model] | None = None) -> list[Job]:
        """The jobs, with as little reading as will tell them apart."""
        jobs = []
        for model in models or self.models:
            if model.jobs is None:
                parsed = ParsedFiles(self.listing, model.folder, self.cached)
                model.jobs = survey(parsed)
                self.problems += parsed.problems()
            jobs += self._named(model.jobs, model)
        if not jobs:
            raise self.nothing_found()
        return jobs

    def load(
        self, models: list[Model], choose: Callable[[list[Job]], list[Job]], track: Any
    ) -> Iterator[Run]:
        """The chosen runs of each model. Raises PitwallError if there is no job to choose from."""
        found_any = False
        tracks = {f.name[:-4]: f.read for f in self.listing.files if f.path.endswith(".npy")}
        for model in models:
            parsed = ParsedFiles(self.listing, model.folder, self.cached)
            runs: list[Run | None] = [None]
            while None in runs:  # The cache lost some rows, so their files are read again.
                jobs = self._named(group_jobs(parsed.records(model.folder.files)), model)
                self.problems += parsed.problems()
                runs = [assemble(job, jobs, parsed, tracks) for job in choose(jobs)]
            found_any |= bool(jobs)
            for run in filter(None, runs):
                run.load_problems += model.problems
                if run.kind == "training" and _races(run.model, jobs):
                    run.evaluations = partial(self._load_races, model, run.model)
                if track is not None and len(run.steps):
                    run = replace(run, given_track=track)
                    _ = run.placement  # A track that does not fit is an error now, not later.
                yield run
        if not found_any:
            raise self.nothing_found(models)

    def _load_races(self, model: Model, name: str) -> list[Run]:
        return list(self.load([model], partial(_races, name), None))

    def _named(self, jobs: list[Job], model: Model) -> list[Job]:
        name_jobs(jobs, model.name)
        for job in jobs if self.several else ():
            job.name = f"{model.name}/{job.name}"
        return jobs

    def nothing_found(self, models: Sequence[Model] = ()) -> PitwallError:
        """`models` are those that were tried. The source may have others that can be read."""
        if self.several and len(models) == 1:
            own = [p for p in self.problems if p.file in models[0].folder.files]
            reasons = "".join(f"\n{p.file}: {p.reason}" for p in own[:_REASONS_SHOWN])
            return PitwallError(f"No file of the model {models[0].name!r} can be read.{reasons}")
        held = some_of(sorted({file.path.partition("/")[0] for file in self.listing.files}))
        reasons = "".join(f"\n{p.file}: {p.reason}" for p in self.problems[:_REASONS_SHOWN])
        return PitwallError(
            f"Found no DeepRacer trace CSV, simulator log or metrics in {self.name}."
            f" It holds {held}.{reasons}"
        )


def _races(model: str, jobs: list[Job]) -> list[Job]:
    """This model's evaluations and races."""
    return [job for job in jobs if job.model == model and job.kind != "training"]
