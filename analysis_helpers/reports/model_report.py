"""One model's report, made in memory by one function that another process can run."""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.privacy import describe
from analysis_helpers.display import markup
from analysis_helpers.display.overview import interest, overview
from analysis_helpers.load import load_runs
from analysis_helpers.reports import notebooks
from analysis_helpers.reports.pages import Link, notebook_page, render
from analysis_helpers.reports.request import Request
from analysis_helpers.run.laps import job_name
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.findings import findings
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


class Page(NamedTuple):
    notebook: str
    link: Link
    parameters: dict[str, Any]


@dataclass
class ModelReport:
    """What an index says of a model, with nothing private in it, and the text of its files."""

    name: str
    overview: str  # HTML, as is `summary`.
    summary: str
    findings: list[dict[str, Any]]  # Those of `findings` for each job, with `model`, `run`, `kind`.
    hidden: Counter[str]  # What was taken out of the first three, by kind.
    request: Request  # It knows what this model's logs name as private.
    pages: list[Link] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)


def report_model(request: Request, model: str, *, kernels: int = MAX_KERNELS) -> ModelReport:
    """Run the notebooks that apply to one model, at most `kernels` at a time. Writes nothing."""
    # Loading here first gives plain errors, and leaves a warm cache for the kernels.
    runs = load_runs(request.source, model=model, track=request.track, **request.access)
    request = request.hiding(name for run in runs for name in run.settings.private_names)
    report, pages = _summarise(request, model, runs), _pages_for(request, model, runs)
    kernels = min(kernels, STEPS_AT_ONCE // (sum(len(run.steps) for run in runs) + 1))
    del runs  # The kernels need the memory.
    report.pages = [page.link for page in pages]
    report.files |= make_pages(request, pages, report.name, kernels)
    report.files |= index_files(report.name, {"": report})
    return report


def _pages_for(request: Request, model: str, runs: list[Run]) -> list[Page]:
    trainings = [run for run in runs if run.kind == "training"]
    pages = []
    for number, run in enumerate(trainings, 1):
        job = (number, request.cleaner().text(job_name(run))) if len(trainings) > 1 else None
        applies = {
            "training_analysis": len(run.iterations) > 0,
            "action_breakdown": len(run.steps) > 0,
            "run_health": True,
        }
        pages += [page_of(name, {"RUN": run.name}, job) for name in applies if applies[name]]
    if not trainings:
        if any(len(run.steps) for run in runs):
            pages.append(page_of("action_breakdown", {"RUN": model}))
        pages.append(page_of("run_health", {"RUN": model}))
    if any(len(run.steps) or len(run.metrics) for run in runs if run.kind != "training"):
        place = 1 if pages[0].notebook == "training_analysis" else 0
        pages.insert(place, page_of("evaluation_analysis", {"RUN": model}))
    return pages


def _summarise(request: Request, model: str, runs: list[Run]) -> ModelReport:
    race: dict[str, Any] = {"laps": request.laps, "penalty": request.penalty}
    main = max(reversed(runs), key=interest)  # Of equals, the latest.
    answers = summary(main, **race).markup
    with suppress(NoDataError):
        races = job_table([run for run in runs if run.kind != "training"])
        answers += markup.table(races, "Evaluations and races (times in seconds)").markup
    hide = request.cleaner().text
    rows = [
        {"model": hide(model), "run": hide(run.name), "kind": run.kind}
        | row
        | {"text": hide(row["text"])}
        for run in runs
        for row in json.loads(findings(run, **race).to_json(orient="records"))
    ]
    cleaner = request.cleaner()
    return ModelReport(
        name=cleaner.text(model),
        overview=cleaner.html(markup.sentence(overview(main)).markup),
        summary=cleaner.html(answers),
        findings=rows,
        hidden=cleaner.hidden,
        request=request,
    )


def page_of(notebook: str, parameters: dict[str, Any], job: tuple[int, str] | None = None) -> Page:
    """`job` is the number and name of one of several training jobs."""
    title, about = ABOUT[notebook]
    if job is None:
        return Page(notebook, Link(f"{notebook}.html", title, about), parameters)
    number, name = job
    return Page(notebook, Link(f"{notebook}-{number}.html", f"{title} {number}", name), parameters)


def make_pages(
    request: Request, pages: Sequence[Page], subject: str, kernels: int
) -> dict[str, str]:
    """Execute notebooks, each in a kernel of its own. Returns their HTML by file name."""
    links = [Link("index.html", "Index"), *(page.link for page in pages)]

    def make(page: Page) -> str:
        parameters = request.parameters | page.parameters
        executed = notebooks.execute(page.notebook, parameters, request.private_names)
        return notebook_page(executed, subject, links, request.cleaner())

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
        hidden=describe(sum((model.hidden for model in models.values()), Counter())),
    )
    rows = [row for model in models.values() for row in model.findings]
    files = {"index.html": index}
    if rows:
        files["findings.json"] = json.dumps(rows, indent=1)
    return files
