"""Find and load the runs in a source."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from analysis_helpers.errors import PitwallError, Problem
from analysis_helpers.run import layout
from analysis_helpers.run.assemble import assemble
from analysis_helpers.run.jobs import KINDS, Job, group_jobs
from analysis_helpers.run.model import Run
from analysis_helpers.run.pieces import Piece
from analysis_helpers.run.shelf import Shelf
from analysis_helpers.sources.cache import make_key
from analysis_helpers.sources.files import Source
from analysis_helpers.sources.listing import list_files, open_archives
from analysis_helpers.sources.local import some_of

_TELLING_NAME = re.compile(
    r"(?P<metrics>^TrainingMetrics(_\d+)?\.json|(Metrics-\d{14}|^evaluation-\d{14})\.json)$"
    r"|(?P<log>^leaderboard-\d{14}-[\w-]{22}-robomaker\.\w+)$"
    r"|(?P<settings>^(hyperparameters|model_metadata|deepracer_checkpoints)\.json|\.yaml)$"
)


def find_runs(
    source: Source,
    *,
    profile: str | None = None,
    endpoint_url: str | None = None,
    cache: bool = True,
) -> pd.DataFrame:
    """A row per job: `model`, `name` and `kind`. Reads only files whose path does not tell."""
    opened = _Opened(source, profile, endpoint_url, cache)
    rows = [(job.model, job.name, job.kind) for job in opened.survey()]
    return pd.DataFrame(rows, columns=["model", "name", "kind"])


def load_run(
    source: Source,
    name: str | None = None,
    *,
    track: Any = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
    cache: bool = True,
) -> Run:
    """The one training job, or else the only job. `name` is a run's or a model's name."""
    opened = _Opened(source, profile, endpoint_url, cache)
    name = None if name is None or name == "" else str(name)
    models = opened.named(name) or opened.models
    if len(models) > 1:  # Do not parse a whole league to find one run.
        chosen = _choose(opened.survey(models), name, opened)[0]
        models, name = opened.named(chosen.model), chosen.name
    for run in opened.load(models, lambda jobs: _choose(jobs, name, opened), track):
        return run
    raise opened.nothing_found()


def load_runs(
    source: Source,
    kind: str | None = None,
    *,
    model: str | None = None,
    track: Any = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
    cache: bool = True,
) -> list[Run]:
    """Every run in the source, or those of one `kind` or `model`. Training comes first."""
    if kind not in (None, *KINDS):
        raise PitwallError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    opened = _Opened(source, profile, endpoint_url, cache)
    models = opened.models if model is None else opened.of_model(model)

    def wanted(jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if kind in (None, job.kind) and model in (None, job.model)]

    runs = list(opened.load(models, wanted, track))
    if not opened.has_jobs:
        raise opened.nothing_found()
    return runs


def fingerprint(
    source: Source,
    *,
    model: str | None = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> str:
    """A text that changes whenever the files of the source, or of one of its models, do."""
    opened = _Opened(source, profile, endpoint_url, cached=True)
    models = opened.models if model is None else opened.of_model(model)
    return make_key(*(path + file.version for m in models for path, (file, _) in m.files.items()))


def _choose(jobs: list[Job], name: str | None, opened: "_Opened") -> list[Job]:
    if not jobs:
        raise opened.nothing_found()
    named = jobs
    if name is not None:
        named = (
            [job for job in jobs if name == job.name]
            or [job for job in jobs if name == job.model]
            or [job for job in jobs if name in job.name or name == job.id]
        )
    training = [job for job in named if job.kind == "training"]
    driven = [job for job in named if any(s.type == "csv" or s.outlines for s in job.streams)]
    for choice in ([job for job in training if job in driven], driven, training, named):
        if len(choice) == 1:
            return choice
        if choice:
            break
    names = some_of([job.name for job in named or jobs], near=name or "", most=30)
    if named:
        raise PitwallError(f"{opened.listing.name} holds several runs. Name one of: {names}.")
    raise PitwallError(f"No run {name!r} in {opened.listing.name}. It has: {names}.")


class _Opened:
    """A listed source, sorted into models."""

    def __init__(
        self, source: Source, profile: str | None, endpoint_url: str | None, cached: bool
    ) -> None:
        if source == "demo":
            from analysis_helpers.demo.sample import demo_folder

            source = demo_folder()
        self.listing = list_files(
            source, archives=False, profile=profile, endpoint_url=endpoint_url
        )
        open_archives(
            self.listing, keep_shut=lambda path: not layout.is_needed(path), cached=cached
        )
        self.models = layout.split_models(self.listing)
        self.cached = cached
        self.has_jobs = False
        self.problems: list[Problem] = list(self.listing.problems)

    def named(self, name: str | None) -> list[layout.Model]:
        """The model folder that a model's or a run's name points to, if any."""
        name = name or ""
        found = [m for m in self.models if re.match(re.escape(m.name) + r"($|/| \()", name)]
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
            pieces = [piece for piece in guessed.values() if piece]
            if unknown := [path for path, piece in guessed.items() if piece is None]:
                shelf = Shelf(self.listing, model, self.cached)
                if any(piece.type != "settings" for piece in shelf.pieces(unknown)):
                    later = [p for p in pieces if p.type == "csv" and p.clues.iteration]
                    pieces = later + shelf.pieces(model.files.keys() - {p.path for p in later})
                self.problems += shelf.problems()
            jobs += self._group(sorted(pieces, key=lambda piece: piece.path), model)
        if not jobs:
            raise self.nothing_found()
        return jobs

    def load(
        self, models: list[layout.Model], choose: Callable[[list[Job]], list[Job]], track: Any
    ) -> Iterator[Run]:
        for model in models:
            shelf = Shelf(self.listing, model, self.cached)
            runs: list[Run | None] = [None]
            while None in runs:
                jobs = self._group(shelf.pieces(model.files), model)
                self.problems += shelf.problems()
                runs = [assemble(job, jobs, shelf) for job in choose(jobs)]
            for run in filter(None, runs):
                if track is not None and len(run.steps):
                    run = replace(run, given_track=track)
                    _ = run.placement  # A track that does not fit is an error now, not later.
                yield run

    def _group(self, pieces: list[Piece], model: layout.Model) -> list[Job]:
        jobs = group_jobs(pieces, model.name)
        self.has_jobs |= bool(jobs)
        for job in jobs if len(self.models) > 1 else ():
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


def _guess(file: Any, path: str) -> Piece | None:
    """The piece that a file should hold, if its path leaves no doubt about its job."""
    clues = layout.clues(path)
    if not file.size:
        return None
    if clues.in_trace_folder:
        return Piece(file.path, "csv", {}, clues)
    if told := _TELLING_NAME.search(file.name):
        return Piece(file.path, told.lastgroup or "", {}, clues)
    if clues.job and clues.kind and clues.job != clues.stamp and not file.name.endswith(".csv"):
        return Piece(file.path, "metrics" if file.name.endswith(".json") else "log", {}, clues)
    return None
