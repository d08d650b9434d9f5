"""A whole report: its models, their comparison and any experiments, written all or not at all."""

import hashlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.privacy import secrets_in
from analysis_helpers.common.wording import some_of
from analysis_helpers.load import find_runs
from analysis_helpers.load_trials import holds_experiments, load_experiments
from analysis_helpers.reports.model_report import (
    ModelReport,
    index_files,
    make_pages,
    page_of,
    report_model,
)
from analysis_helpers.reports.publishing import INDEX, ReportFolder
from analysis_helpers.reports.request import Request

MAX_MODELS = 4  # Unless more are named.
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def write_report(
    request: Request,
    folder: Path,
    models: Sequence[str] = (),
    tell: Callable[[str], None] = lambda news: None,
) -> Path:
    """Report on these models, or on the source's first few. Returns the index's path."""
    found, has_experiments = _contents(request)
    for model in models:
        if model not in found:
            raise PitwallError(f"No model {model!r}. The source has: {some_of(found, near=model)}.")
    chosen = list(dict.fromkeys(models)) or found[:MAX_MODELS]
    note = ""
    if not models and len(found) > len(chosen):
        note = f"These are the first {len(chosen)} of {len(found)} models. "
        note += "Choose others with --model, or rank them all with --all."
        tell(note)
    output = ReportFolder(folder, [INDEX, "findings.json"] if chosen else [INDEX])

    reports: dict[str, ModelReport] = {}  # By the folder that holds each one's pages.
    files: dict[str, str] = {}
    for model in chosen:
        tell(f"Reporting on {model!r}")
        report = report_model(request, model)
        request = report.request
        place = f"{folder_name(report.name, model)}/" if len(chosen) > 1 else ""
        reports[place] = report
        files |= {place + name: text for name, text in report.files.items()}

    pages = []
    if len(chosen) > 1:
        subject = f"{len(chosen)} models"
        pages.append(page_of("compare_models", {"MODELS": chosen}))
    else:
        subject = reports[""].name if chosen else "Experiments"
    if has_experiments:
        pages.append(page_of("experiments", {}))
        trials = load_experiments(request.source, **request.access).settings.values()
        request = request.hiding(secrets_in(list(trials)))
    for page in pages:
        tell(f"Running {page.notebook}")
    files |= make_pages(request, pages, subject, kernels=1)
    files |= index_files(subject, reports, [page.link for page in pages], note)
    output.finish(files)
    return folder / INDEX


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
    """A folder for a model that is valid everywhere, and its own even where case is ignored."""
    plain = re.sub(r"[^a-z0-9]+", "-", shown.lower()).strip("-")[:60]
    if plain == model and not _RESERVED_ON_WINDOWS.fullmatch(plain):
        return plain
    return f"{plain or 'model'}_{hashlib.sha256(model.encode(errors='replace')).hexdigest()[:8]}"
