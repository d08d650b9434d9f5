"""A report for every model in a source, with a ranked index and a CSV."""

import json
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import counted
from analysis_helpers.experiments.formats.cells import escaped
from analysis_helpers.load import find_runs, fingerprint, load_runs
from analysis_helpers.reports.model_report import report_model
from analysis_helpers.reports.pages import render
from analysis_helpers.reports.publishing import INDEX, ReportFolder
from analysis_helpers.reports.request import Request
from analysis_helpers.reports.site import folder_name
from analysis_helpers.reports.workers import workers
from analysis_helpers.run.run import Run
from analysis_helpers.sources import s3
from analysis_helpers.sources.cache import make_key

RECORD = ".league.json"
_FIGURES = [
    *("race_time", "race_time_low", "race_time_high", "best_lap", "completion_rate", "progress")
]
COLUMNS = ["track", "rank", "model", *_FIGURES, "episodes", "judged_on", "error", "folder"]
_RECENT_EPISODES = 100  # Five iterations at the usual size: the model as it ended, not as it began.
_LONGEST_ERROR = 500  # Characters, to fit a cell of the table.

Row = dict[str, Any]


class _Entry(NamedTuple):
    """A model of the league."""

    model: str
    folder: str
    stamp: str  # Changes with its files, the options and Pitwall's version.


class _Record(NamedTuple):
    """What RECORD holds in a model's folder, so that an unchanged model is skipped."""

    stamp: str
    files: list[str]
    row: Row


def write_league(
    request: Request,
    folder: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda news: None,
) -> pd.DataFrame:
    """Report on each model that changed since the last time. Returns the table of league.csv."""
    if request.source != "demo" and not s3.is_s3(request.source):
        # A cluster's workers have a working folder of their own.
        request = replace(request, source=str(Path(request.source).expanduser().absolute()))
    models = find_runs(request.source, **request.access)["model"].unique()
    output = ReportFolder(folder, [INDEX, "league.csv"])
    hide = request.cleaner().text
    entries = [
        _Entry(model, folder_name(hide(model), model), _stamp(request, model)) for model in models
    ]
    rows: list[Row] = []
    with workers(jobs, scheduler) as submit:
        pending: dict[Future[Any], _Entry] = {}
        for entry in entries:
            if row := _unchanged_row(folder, entry):
                rows.append(row)
            else:
                pending[submit(judge, request, entry.model)] = entry
        tell(f"{len(pending)} of {len(models)} models are new or changed.")
        for future in as_completed(pending):
            rows.append(row := _collect(future, pending.pop(future), request, output))
            tell(f"{len(rows)} of {len(models)}: {row['model']!r} {row.get('error', 'is done')}")
    table = _ranked(rows)
    # A model that failed this time keeps its earlier pages too.
    keep = [name for entry in entries for name in _files_of(folder, entry)]
    output.finish({INDEX: _index(table, request), "league.csv": _csv(table)}, keep)
    return table


def judge(request: Request, model: str) -> tuple[Row, dict[str, str]]:
    """One model's line in the table, and its report's files. This is what a worker runs."""
    report = report_model(request, model, kernels=1)
    hide = report.request.cleaner().text
    runs = load_runs(request.source, model=model, track=request.track, **request.access)
    trainings = [run for run in runs if run.kind == "training" and len(run.steps)]
    run = max(trainings or runs, key=lambda run: len(run.steps))
    recent, laps = run.episodes.tail(_RECENT_EPISODES), run.episodes.query("complete")
    row = {
        "model": report.name,
        "track": hide(_track(run)),
        "best_lap": laps["time"].min(),
        "completion_rate": recent["complete"].mean(),
        "progress": recent["progress"].mean(),
        "episodes": len(run.episodes),
        "judged_on": run.kind,
    }
    forecast = (hide(run.name), "forecast", "estimated")
    for found in report.findings:
        if (found["run"], found["topic"], found["verdict"]) == forecast:
            row["race_time"] = found["estimate"]
            row["race_time_low"], row["race_time_high"] = found["low"], found["high"]
    return row, report.files


def _track(run: Run) -> str:
    """Times compare only on one track, driven one way."""
    if run.track is not None and not run.track.rebuilt:
        return run.track.name + " (reversed)" * run.track.is_reversed
    if run.episodes.empty:
        return ""
    return f"{run.settings.world_name or 'A track'} of {run.episodes['track_length'].iloc[0]:.2f} m"


def _stamp(request: Request, model: str) -> str:
    try:
        files = fingerprint(request.source, model=model, **request.access)
    except PitwallError:
        return ""  # Its report will fail too, and say why.
    options = request.track, request.laps, request.penalty, version("deepracer-pitwall")
    return make_key(files, repr(options))


def _record(folder: Path, entry: _Entry) -> _Record:
    try:
        return _Record(**json.loads((folder / entry.folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return _Record("", [], {})


def _files_of(folder: Path, entry: _Entry) -> list[str]:
    return [f"{entry.folder}/{name}" for name in [RECORD, *_record(folder, entry).files]]


def _unchanged_row(folder: Path, entry: _Entry) -> Row | None:
    record = _record(folder, entry)
    is_whole = all((folder / name).is_file() for name in _files_of(folder, entry))
    return record.row if is_whole and entry.stamp and entry.stamp == record.stamp else None


def _collect(future: Future[Any], entry: _Entry, request: Request, output: ReportFolder) -> Row:
    """Write a finished model's pages, and return its row."""
    try:
        row, files = future.result()
        row["folder"] = entry.folder
        record = json.dumps(_Record(entry.stamp, list(files), row)._asdict())
        # The record appears last, so a model counts as done only once all its pages are there.
        output.add({f"{entry.folder}/{n}": text for n, text in {RECORD: record, **files}.items()})
    except Exception as error:  # Whatever broke this model, the others still count.
        why = str(error) if isinstance(error, PitwallError) else f"{type(error).__name__}: {error}"
        # The table is shared, and a refusal names the folder that it is in.
        hide = (
            request.hiding([str(output.path)] if output.path.is_absolute() else []).cleaner().text
        )
        error_text = f"failed: {hide(why)[:_LONGEST_ERROR]}"
        return {"model": hide(entry.model), "error": error_text, "folder": ""}
    return row


def _ranked(rows: list[Row]) -> pd.DataFrame:
    """By track, then by forecast race time, then, for those that have none, by progress.

    The track with the most models comes first, and models with no track last.
    """
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype(dict.fromkeys(_FIGURES, float) | {"episodes": "Int64"})
    for name in ("track", "judged_on", "error"):
        table[name] = table[name].astype(object).where(table[name].notna(), "")
    rivals = table.groupby("track")["model"].transform("size").where(table["track"] != "", 0)
    ascending = {"rivals": False, "track": True, "race_time": True, "progress": False}
    table = table.assign(rivals=rivals).sort_values(
        [*ascending, "model"], ascending=[*ascending.values(), True]
    )
    ranks = (table.groupby("track").cumcount() + 1).astype("Int64")
    return table.assign(rank=ranks.where(table["track"] != ""))[COLUMNS].reset_index(drop=True)


def _index(table: pd.DataFrame, request: Request) -> str:
    cells = table.astype(object).where(table.notna(), None)
    tracks = {name: own.to_dict("records") for name, own in cells.groupby("track", sort=False)}
    subject = counted(len(table), "model")
    return render(
        "league.html.j2", title="League", subject=subject, links=[], tracks=tracks, request=request
    )


def _csv(table: pd.DataFrame) -> str:
    texts = {name: table[name].map(escaped) for name in ("track", "model", "error")}
    return table.assign(**texts).round(3).to_csv(index=False, lineterminator="\n")
