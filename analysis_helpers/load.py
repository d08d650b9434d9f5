"""Find and load the runs in a source."""

from typing import Any

import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.garbage import collector_paused
from analysis_helpers.common.wording import some_of
from analysis_helpers.demo.sample import MODELS, demo_folder
from analysis_helpers.loading.catalogue import Catalogue
from analysis_helpers.loading.discovery import find_models
from analysis_helpers.loading.grouping.folders import Folder
from analysis_helpers.loading.grouping.outputs import KINDS, Job
from analysis_helpers.run.run import Run
from analysis_helpers.sources.cache import make_key
from analysis_helpers.sources.files import Listing, Source


@collector_paused()
def find_runs(
    source: Source,
    *,
    profile: str | None = None,
    endpoint_url: str | None = None,
    cache: bool = True,
) -> pd.DataFrame:
    """A row per job: `model`, `name` and `kind`. Reads only files whose path does not tell."""
    opened = _open(source, profile, endpoint_url, cache)
    rows = [(job.model, job.name, job.kind) for job in opened.survey()]
    return pd.DataFrame(rows, columns=["model", "name", "kind"])


@collector_paused()
def load_run(
    source: Source,
    name: str | None = None,
    *,
    track: Any = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
    cache: bool = True,
) -> Run:
    """The one training job, or else the only job. `name` is a run's or a model's name.

    "demo" holds two models, and gives the one that the notebooks open on.
    """
    default = MODELS[0].name if source == "demo" else None
    name = default if name in (None, "") else str(name)
    opened = _open(source, profile, endpoint_url, cache, name)
    models = opened.named(name) or opened.models
    if len(models) > 1:  # Do not parse a whole league to find one run.
        chosen = _choose(opened.survey(models), name, opened)[0]
        models, name = opened.named(chosen.model), chosen.name
    return next(opened.load(models, lambda jobs: _choose(jobs, name, opened), track))


@collector_paused()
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
    opened = _open(source, profile, endpoint_url, cache, model)
    models = opened.models if model is None else opened.of_model(model)

    def wanted(jobs: list[Job]) -> list[Job]:
        return [job for job in jobs if kind in (None, job.kind) and model in (None, job.model)]

    return list(opened.load(models, wanted, track))


def fingerprint(
    source: Source,
    *,
    model: str | None = None,
    profile: str | None = None,
    endpoint_url: str | None = None,
) -> str:
    """A text that changes whenever the files of the source, or of one of its models, do."""
    opened = _open(source, profile, endpoint_url, True, model)
    models = opened.models if model is None else opened.of_model(model)
    weights = (file.path + file.version for found in models for file in found.folder.weights)
    return make_key(*(found.folder.version() for found in models), *weights)


def model_files(
    source: Source, model: str, *, profile: str | None = None, endpoint_url: str | None = None
) -> tuple[Folder, Listing]:
    """One model's files as they are now, none of them read, and the listing that they are from."""
    opened = _open(source, profile, endpoint_url, True, model)
    return opened.of_model(model)[0].folder, opened.listing


def _open(
    source: Source,
    profile: str | None,
    endpoint_url: str | None,
    cached: bool,
    hint: str | None = None,
) -> Catalogue:
    is_demo = source == "demo"
    contents = find_models(
        demo_folder() if is_demo else source, profile, endpoint_url, cached, hint
    )
    return Catalogue(contents, cached, "demo" if is_demo else None)


def _choose(jobs: list[Job], name: str | None, opened: Catalogue) -> list[Job]:
    if not jobs:
        raise opened.nothing_found()
    named = jobs
    if name is not None:
        named = (
            [job for job in jobs if name in (job.name, f"{job.model}/{job.name}")]
            or [job for job in jobs if name == job.model]
            or [job for job in jobs if name in job.name or name == job.id]
        )
    training = [job for job in named if job.kind == "training"]
    driven = [job for job in named if any(o.type == "csv" or o.traces for o in job.outputs)]
    for choice in ([job for job in training if job in driven], driven, training, named):
        if len(choice) == 1:
            return choice
        if choice:
            break
    names = some_of([job.name for job in named or jobs], near=name or "", most=30)
    if named:
        raise PitwallError(f"{opened.name} holds several runs. Name one of: {names}.")
    raise PitwallError(f"No run {name!r} in {opened.name}. It has: {names}.")
