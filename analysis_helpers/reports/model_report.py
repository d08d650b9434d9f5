"""One model's report, made in memory by one function that another process can run."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

from analysis_helpers.display.lending import lending
from analysis_helpers.display.overview import interest
from analysis_helpers.reports.entries import LeftOut
from analysis_helpers.reports.pages import Link, notebook_page, render
from analysis_helpers.reports.publishing import INDEX
from analysis_helpers.reports.request import Request
from analysis_helpers.reports.workers import Submit, cores
from analysis_helpers.run.laps import job_name
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.findings import findings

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
MAX_AT_ONCE = 4  # Notebooks.
STEPS_AT_ONCE = 4_000_000  # Each process holds the run, so a large one's notebooks take turns.


class Page(NamedTuple):
    notebook: str
    link: Link
    parameters: dict[str, Any]


class ModelReport(NamedTuple):
    """With nothing private in it."""

    name: str
    decision: str  # HTML.
    findings: list[dict[str, Any]]  # Those of `findings` for each job, with `model`, `run`, `kind`.
    files: dict[str, str]


def report_model(
    request: Request,
    model: str,
    above: Sequence[Link] = (),
    pool: Callable[[int], AbstractContextManager[Submit]] | None = None,
    extra: Sequence[Page] = (),
    left_out: Sequence[LeftOut] = (),
    runs: list[Run] | None = None,
) -> ModelReport:
    """Make one model's front page, and run the notebooks that apply to it, with help from `pool`.

    Every page leads to those `above` it. `extra` and `left_out` are the rest of a source that has
    only this model. `runs` are its jobs, if they are loaded already. Nothing is written.
    """
    runs = runs or request.load(model)  # This gives plain errors, and warms the notebooks' cache.
    request = request.hiding_those_in(runs)
    main, cleaner = max(reversed(runs), key=interest), request.cleaner()  # Of equals, the latest.
    name, pages = cleaner.text(model), [*_pages_for(request, model, runs), *extra]
    links = [*above, Link(INDEX, "Summary"), *(page.link for page in pages)]
    fit = STEPS_AT_ONCE // (sum(len(run.steps) for run in runs) + 1)
    helpers, offered = min(MAX_AT_ONCE, cores(), fit) - 1, {}
    with ExitStack() as stack:
        if pool and helpers > 0:
            submit = stack.enter_context(pool(helpers))
            offered = {p.link: submit(make_page, request, p, name, links) for p in pages}
        from analysis_helpers.reports.front import Findings, front_of  # It imports matplotlib.

        front, found = front_of(main, runs, request, cleaner), Findings(main, request)
        rows, files = _finding_rows(request, model, runs), {}
        # Workers begin with the first page, which takes longest. This process takes back the others
        # from the end, as it has the runs and their findings already.
        with lending(request.source, model, runs):
            for page in reversed(pages):
                if (task := offered.get(page.link)) and not task.cancel():
                    files[page.link.href] = task.result()
                else:
                    files[page.link.href] = make_page(request, page, name, links)
    # The findings lead to their own job's pages, or else to those of the whole model.
    own = [p.link.href for job in (main.name, model) for p in pages if _is_about(p, job)]
    index = render(
        "model.html.j2",
        title="Report",
        subject=name,
        links=links,
        front=front,
        findings=cleaner.html(found.linked_to({href: files[href] for href in own})),
        pages=[page.link for page in pages],
        left_out=left_out,
        hidden=cleaner.summary(),
    )
    files |= {INDEX: index, "findings.json": json.dumps(rows, indent=1)}
    return ModelReport(name, front.decision, rows, files)


def _is_about(page: Page, job: str) -> bool:
    return page.parameters.get("RUN") == job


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


def _finding_rows(request: Request, model: str, runs: list[Run]) -> list[dict[str, Any]]:
    hide = request.cleaner().text
    return [
        {"model": hide(model), "run": hide(run.name), "kind": run.kind}
        | row
        | {"text": hide(row["text"])}
        for run in runs
        for row in json.loads(findings(run, **request.race).to_json(orient="records"))
    ]


def page_of(notebook: str, parameters: dict[str, Any], job: tuple[int, str] | None = None) -> Page:
    """`job` is the number and name of one of several training jobs."""
    title, about = ABOUT[notebook]
    if job is None:
        return Page(notebook, Link(f"{notebook}.html", title, about), parameters)
    number, name = job
    return Page(notebook, Link(f"{notebook}-{number}.html", f"{title} {number}", name), parameters)


def make_page(request: Request, page: Page, subject: str, links: Sequence[Link]) -> str:
    """Execute a notebook in this process, which should be a worker. Returns its HTML."""
    from analysis_helpers.reports import engine

    parameters = request.parameters | page.parameters
    executed = engine.execute(page.notebook, parameters, request.private_names)
    return notebook_page(executed, subject, links, request.cleaner())
