"""One model's report, made in memory by one function that another process can run."""

import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.display import markup
from analysis_helpers.display.overview import interest, overview
from analysis_helpers.load import load_runs
from analysis_helpers.reports import notebooks
from analysis_helpers.reports.pages import Link, notebook_page, render
from analysis_helpers.reports.privacy import redact
from analysis_helpers.run.laps import job_name
from analysis_helpers.run.run import Run
from analysis_helpers.sources import s3
from analysis_helpers.topics.advice.findings import LAPS, PENALTY, findings
from analysis_helpers.topics.advice.widgets import summary
from analysis_helpers.topics.evaluation.tables import job_table

ABOUT = {
    "training_analysis": (
        "Training",
        "Is it still learning, and where does it lose time or go off?",
    ),
    "evaluation_analysis": ("Evaluations", "How did each lap go, and why was one faster?"),
    "action_breakdown": ("Actions", "Which actions does it use, and where?"),
    "run_health": ("Health", "Did the job start and run as it should?"),
    "compare_models": ("Comparison", "Which model is better, and where?"),
    "experiments": ("Experiments", "Which trial learnt best, and with what settings?"),
}
MAX_KERNELS = 4
STEPS_AT_ONCE = 4_000_000  # Every kernel holds the run, so large ones take turns.


@dataclass(frozen=True)
class Request:
    """What to report on, and how to reach it."""

    source: str
    track: str | None = None
    profile: str | None = None
    endpoint_url: str | None = None
    laps: int = LAPS  # The race that the findings advise on.
    penalty: float = PENALTY

    @property
    def access(self) -> dict[str, Any]:
        return {"profile": self.profile, "endpoint_url": self.endpoint_url}

    @property
    def parameters(self) -> dict[str, Any]:
        """The notebooks' parameters. The empty ones undo any edits to a notebook's defaults."""
        unset = dict.fromkeys(["RUN", "ITERATION", "EPISODE", "BUCKET", "PREFIX"])
        return unset | {
            "SOURCE": self.source,
            "TRACK": self.track,
            "LAPS": self.laps,
            "PENALTY": self.penalty,
            "PROFILE": self.profile,
            "S3_ENDPOINT_URL": self.endpoint_url,
        }

    @property
    def secrets(self) -> list[str]:
        """Text that no page may hold."""
        if s3.is_s3(self.source):
            names = [s3.split_url(self.source)[0], self.endpoint_url]
            # "bucket" is DeepRacer-for-Cloud's default name, and a plain word.
            return [name for name in names if name and name != "bucket"]
        folders = (Path(self.source).expanduser().absolute().parent, Path.home())
        return [str(folder) for folder in folders if len(folder.parts) > 2]


class Page(NamedTuple):
    notebook: str
    link: Link
    parameters: dict[str, Any]


@dataclass
class ModelReport:
    """The text of each file by its name, and what an index says of the model."""

    name: str
    overview: str  # HTML, as is `summary`.
    summary: str
    findings: list[dict[str, Any]]  # Those of `findings` for each job, with `model`, `run`, `kind`.
    steps: int
    pages: list[Link] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)


def report_model(request: Request, model: str, *, kernels: int | None = None) -> ModelReport:
    """Run the notebooks that apply to one model, at most `kernels` at a time. Writes nothing."""
    report, pages = _survey(request, model)
    report.pages = [page.link for page in pages]
    kernels = min(kernels or MAX_KERNELS, STEPS_AT_ONCE // (report.steps + 1))
    report.files |= make_pages(request, pages, report.name, kernels)
    report.files |= index_files(report.name, {"": report})
    return report


def _survey(request: Request, model: str) -> tuple[ModelReport, list[Page]]:
    """Loading here first gives plain errors, and leaves a warm cache for the kernels."""
    runs = load_runs(request.source, model=model, track=request.track, **request.access)
    trainings = [run for run in runs if run.kind == "training"]
    races = [run for run in runs if run.kind != "training"]
    driven = [run for run in runs if len(run.steps)]
    pages = []
    for number, run in enumerate(trainings, 1):
        names = ["training_analysis"] * (len(run.iterations) > 0)
        names += ["action_breakdown"] * (run in driven)
        place = (number, job_name(run)) if len(trainings) > 1 else None
        pages += [page_of(name, {"RUN": run.name}, place) for name in [*names, "run_health"]]
    if any(len(run.steps) or len(run.metrics) for run in races):
        pages.insert(min(1, len(pages) - 1), page_of("evaluation_analysis", {"RUN": model}))
    if not trainings:
        names = ["action_breakdown"] * bool(driven) + ["run_health"]
        pages += [page_of(name, {"RUN": model}) for name in names]
    return _facts(request, model, runs), pages


def _facts(request: Request, model: str, runs: list[Run]) -> ModelReport:
    hide = partial(redact, secrets=request.secrets)
    race: dict[str, Any] = {"laps": request.laps, "penalty": request.penalty}
    main, races = max(runs[::-1], key=interest), [run for run in runs if run.kind != "training"]
    told = markup.sentence(overview(main, request.source)).markup
    answers = summary(main, **race).markup
    with suppress(NoDataError):
        answers += markup.table(job_table(races), "Evaluations and races (times in seconds)").markup
    rows = [
        {"model": model, "run": run.name, "kind": run.kind, **row}
        for run in runs
        for row in json.loads(findings(run, **race).to_json(orient="records"))
    ]
    rows = [{key: hide(v) if isinstance(v, str) else v for key, v in row.items()} for row in rows]
    steps = sum(len(run.steps) for run in runs)
    return ModelReport(hide(model), hide(told), hide(answers), rows, steps)


def page_of(notebook: str, parameters: dict[str, Any], job: tuple[int, str] | None = None) -> Page:
    """`job` is the number and name of one of several training jobs."""
    title, about = ABOUT[notebook]
    if job is None:
        return Page(notebook, Link(f"{notebook}.html", title, about), parameters)
    return Page(
        notebook, Link(f"{notebook}-{job[0]}.html", f"{title} {job[0]}", job[1]), parameters
    )


def make_pages(
    request: Request, pages: Sequence[Page], subject: str, kernels: int
) -> dict[str, str]:
    """Execute notebooks, each in a kernel of its own. Returns their HTML by file name."""
    links = [Link("index.html", "Index"), *(page.link for page in pages)]

    def make(page: Page) -> str:
        parameters = request.parameters | page.parameters
        executed = notebooks.execute(page.notebook, parameters, request.secrets)
        return notebook_page(executed, subject, links, request.secrets)

    with ThreadPoolExecutor(max(min(kernels, os.cpu_count() or 1), 1)) as pool:
        return dict(zip([page.link.href for page in pages], pool.map(make, pages), strict=True))


def index_files(
    subject: str, models: Mapping[str, ModelReport], pages: Sequence[Link] = (), note: str = ""
) -> dict[str, str]:
    """An index of models, each under the folder that holds its files, and their findings."""
    index = render(
        "index.html.j2",
        title="Report",
        subject=subject,
        links=[],
        models=models,
        pages=pages,
        note=note,
    )
    rows = [row for model in models.values() for row in model.findings]
    return {"index.html": index} | ({"findings.json": json.dumps(rows, indent=1)} if rows else {})
