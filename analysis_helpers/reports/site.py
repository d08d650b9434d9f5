"""A whole report: its models, their comparison and any experiments, written all or not at all."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.privacy import secrets_in
from analysis_helpers.common.wording import some_of
from analysis_helpers.load import find_runs
from analysis_helpers.load_trials import holds_experiments, load_experiments
from analysis_helpers.reports.entries import LeftOut, failed, left_out, to_share
from analysis_helpers.reports.live import Live
from analysis_helpers.reports.model_report import Page, make_page, page_of, report_model
from analysis_helpers.reports.pages import Link, render
from analysis_helpers.reports.publishing import INDEX, ReportFolder
from analysis_helpers.reports.request import Request
from analysis_helpers.reports.workers import workers
from analysis_helpers.run.prefixes import distinct_name
from analysis_helpers.run.run import Run
from analysis_helpers.topics.models.lineage import main_runs
from analysis_helpers.topics.models.ranking import rank_runs
from analysis_helpers.topics.models.tree import family_tree

MAX_MODELS = 4  # That get pages of their own, unless more are named.

Tell = Callable[[str], None]


def write_report(
    request: Request,
    folder: Path,
    models: Sequence[str] = (),
    tell: Tell = lambda news: None,
    live: Live | None = None,
) -> Path:
    """Report on these models, or on all of the source's. Returns the index's path."""
    found, has_experiments = _contents(request)
    for model in models:
        if model not in found:
            raise PitwallError(f"No model {model!r}. The source has: {some_of(found, near=model)}.")
    chosen = list(dict.fromkeys(models)) or found
    output = ReportFolder(folder, [INDEX, "findings.json"] if chosen else [INDEX], live)

    extra = []
    if has_experiments:
        extra.append(page_of("experiments", {}))
        trials = load_experiments(request.source, **request.access).settings.values()
        request = request.hiding(secrets_in(list(trials)))
    others = left_out(request) if found and not models else []
    if has_experiments:  # Their folders hold no DeepRacer log, and are not left out.
        others = [entry for entry in others if entry.broken]
    if len(chosen) > 1:
        files = _family(request, chosen, bool(models), extra, others, tell)
    elif chosen:
        tell(f"Reporting on {chosen[0]!r}")
        broken = to_share([entry for entry in others if entry.broken], request)
        files = report_model(request, chosen[0], (), workers, extra, broken).files
    else:
        files = _experiments(request, extra[0])
    output.finish(files)
    return output.path / INDEX


def _family(
    request: Request,
    models: list[str],
    named: bool,
    extra: list[Page],
    others: list[LeftOut],
    tell: Tell,
) -> dict[str, str]:
    """The tree and ranking of all the models, and the pages of the best or of those `named`."""
    runs, unread = _load(request, models)
    if unread and (named or not runs):
        raise PitwallError(unread[0].cause)
    request = request.hiding_those_in(runs)
    best = models if named else _best_first(runs, request)[:MAX_MODELS]
    count = len(models) - len(unread)
    subject, cleaner = f"{count} models" if count > 1 else "1 model", request.cleaner()
    others = to_share(unread + others, request)
    for entry in others:
        tell(f"Left out {entry.name!r}: {entry.cause}")
    tell(f"Ranked {subject}. Reporting on {', '.join(map(repr, best))}")

    pages = [page_of("compare_models", {"MODELS": models if named else None}), *extra]
    links = [Link(INDEX, "Family"), *(page.link for page in pages)]
    above = [Link(f"../{INDEX}", "Family")]
    with workers() as submit:
        reporting = {model: submit(report_model, request, model, above) for model in best}
        running = {p.link.href: submit(make_page, request, p, subject, links) for p in pages}
        tree = cleaner.html(family_tree(runs, **request.race).markup)
        del runs  # The workers need the memory.
        done = {model: report.result() for model, report in reporting.items()}
        files = {href: page.result() for href, page in running.items()}
    reports = {folder_name(report.name, model): report for model, report in done.items()}
    for place, report in reports.items():
        files |= {f"{place}/{name}": text for name, text in report.files.items()}
    rows = [row for report in reports.values() for row in report.findings]
    index = render(
        "family.html.j2",
        title="Report",
        subject=subject,
        links=links,
        tree=tree,
        reports=reports,
        more=count - len(best),
        pages=[page.link for page in pages],
        left_out=others,
        hidden=cleaner.summary(),
    )
    return files | {INDEX: index, "findings.json": json.dumps(rows, indent=1)}


def _load(request: Request, models: list[str]) -> tuple[list[Run], list[LeftOut]]:
    runs, unread = [], []
    for model in models:
        try:
            runs += request.load(model)
        except PitwallError as error:
            unread.append(failed(model, error))
    return runs, unread


def _best_first(runs: list[Run], request: Request) -> list[str]:
    """The models by rank, so each track's winner comes before any runner-up."""
    names = main_runs(runs)
    model_of = {name: run.model for run, name in names.items()}
    ranking = rank_runs(names, request.laps, request.penalty).sort_values("rank", kind="stable")
    return list(dict.fromkeys(model_of[name] for name in ranking["model"]))


def _experiments(request: Request, page: Page) -> dict[str, str]:
    subject, links = "Experiments", [Link(INDEX, "Summary"), page.link]
    with workers(1) as submit:
        html = submit(make_page, request, page, subject, links).result()
    index = render(
        "experiments.html.j2", title="Report", subject=subject, links=links, pages=[page.link]
    )
    return {INDEX: index, page.link.href: html}


def _contents(request: Request) -> tuple[list[str], bool]:
    """The source's models, and whether it holds experiments."""
    try:
        models = list(find_runs(request.source, **request.access)["model"].unique())
    except PitwallError:
        if not holds_experiments(request.source, **request.access):
            raise
        return [], True
    return models, holds_experiments(request.source, **request.access)


def folder_name(shown: str, model: str) -> str:
    """`shown` is the model's name with nothing private in it, which two models may share."""
    return distinct_name(shown, b"" if shown == model else model.encode(errors="replace"))
