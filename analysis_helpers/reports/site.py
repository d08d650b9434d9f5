"""A whole report: its models, their comparison and any experiments, written all or not at all."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import some_of
from analysis_helpers.common.writing import write_files
from analysis_helpers.experiments.discovery import holds_experiments
from analysis_helpers.load import find_runs
from analysis_helpers.reports.model_report import (
    Request,
    index_files,
    make_pages,
    page_of,
    report_model,
)

MAX_MODELS = 4  # Unless more are named.


def write_report(
    request: Request,
    folder: Path,
    models: Sequence[str] = (),
    tell: Callable[[str], None] = lambda news: None,
) -> Path:
    """Report on these models, or on the source's first few. Returns the index's path."""
    found, experiments = _contents(request)
    for model in models:
        if model not in found:
            raise PitwallError(f"No model {model!r}. The source has: {some_of(found, near=model)}.")
    chosen = list(dict.fromkeys(models)) or found[:MAX_MODELS]
    note = ""
    if not models and len(found) > len(chosen):
        note = f"These are the first {len(chosen)} of {len(found)} models. "
        note += "Choose others with --model, or rank them all with --all."
        tell(note)
    folder.mkdir(parents=True, exist_ok=True)  # Fails now, and not after all the work.

    reports = {}
    files: dict[str, str] = {}
    for model in chosen:
        tell(f"Reporting on {model!r}")
        report = report_model(request, model)
        place = f"{folder_name(report.name, model)}/" if len(chosen) > 1 else ""
        reports[place] = report
        files |= {place + name: text for name, text in report.files.items()}

    pages = [page_of("compare_models", {"MODELS": chosen})] * (len(chosen) > 1)
    pages += [page_of("experiments", {})] * experiments
    subject = (
        reports[""].name if "" in reports else f"{len(chosen)} models" if chosen else "Experiments"
    )
    for page in pages:
        tell(f"Running {page.notebook}")
    files |= make_pages(request, pages, subject, kernels=1)
    files |= index_files(subject, reports, [page.link for page in pages], note)
    publish(files, folder)
    return folder / "index.html"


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
    if plain == model and not re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", plain):
        return plain
    return f"{plain or 'model'}_{hashlib.sha256(model.encode(errors='replace')).hexdigest()[:8]}"


def publish(files: Mapping[str, str], folder: Path) -> None:
    """Write all of the files or, as on a full disk, none."""
    changed = {}
    # The first is moved in last, so no index links to a page that is not there yet.
    for name in sorted(files, key=lambda name: name != "index.html"):
        path, data = folder / name, files[name].encode(errors="replace")
        # An untouched file keeps a report that lies inside its source from waking --watch.
        if not (path.is_file() and path.read_bytes() == data):
            changed[path] = data
    write_files(changed)
