"""A report for every model in a source, with a ranked index and a CSV."""

import json
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import counted
from analysis_helpers.experiments.formats.cells import escaped
from analysis_helpers.load import find_runs, fingerprint, load_runs
from analysis_helpers.reports.model_report import Request, report_model
from analysis_helpers.reports.pages import render
from analysis_helpers.reports.privacy import redact
from analysis_helpers.reports.site import folder_name, publish
from analysis_helpers.reports.workers import workers
from analysis_helpers.run.run import Run
from analysis_helpers.sources import s3
from analysis_helpers.sources.cache import make_key

RECORD = ".league.json"
COLUMNS = [
    *("track", "rank", "model", "race_time", "race_time_low", "race_time_high", "best_lap"),
    *("completion_rate", "progress", "episodes", "judged_on", "error", "folder"),
]
_RECENT_EPISODES = 100

Row = dict[str, Any]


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
    folder.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    with workers(jobs, scheduler) as submit:
        pending: dict[Future[Any], tuple[Row, str]] = {}
        for model in models:
            shown = redact(model, request.secrets)
            row = {"model": shown, "folder": folder_name(shown, model)}
            stamp = _stamp(request, model)
            if kept := _kept(folder / row["folder"], stamp):
                rows.append(kept)
            else:
                pending[submit(judge, request, model)] = row, stamp
        tell(f"{len(pending)} of {len(models)} models are new or changed.")
        for future in as_completed(pending):
            rows.append(row := _collect(future, *pending.pop(future), request, folder))
            tell(f"{len(rows)} of {len(models)}: {row['model']!r} {row.get('error', 'is done')}")
    table = _ranked(rows)
    publish({"index.html": _index(table, request), "league.csv": _csv(table)}, folder)
    return table


def judge(request: Request, model: str) -> tuple[Row, dict[str, str]]:
    """One model's line in the table, and its report's files. This is what a worker runs."""
    report = report_model(request, model, kernels=1)
    runs = load_runs(request.source, model=model, track=request.track, **request.access)
    run = max(runs, key=lambda run: (run.kind == "training" and len(run.steps) > 0, len(run.steps)))
    name = redact(run.name, request.secrets)
    recent, laps = run.episodes.tail(_RECENT_EPISODES), run.episodes.query("complete")
    row = {
        "track": redact(_track(run), request.secrets),
        "best_lap": laps["time"].min(),
        "completion_rate": recent["complete"].mean(),
        "progress": recent["progress"].mean(),
        "episodes": len(run.episodes),
        "judged_on": run.kind,
    }
    for found in report.findings:
        if (found["run"], found["topic"], found["verdict"]) == (name, "forecast", "estimated"):
            row |= {"race_time": found["estimate"]}
            row |= {f"race_time_{end}": found[end] for end in ("low", "high")}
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


def _kept(place: Path, stamp: str) -> Row | None:
    try:
        record = json.loads((place / RECORD).read_bytes())
        whole = all((place / name).is_file() for name in record["files"])
        return record["row"] if whole and stamp and record["stamp"] == stamp else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _collect(future: Future[Any], row: Row, stamp: str, request: Request, folder: Path) -> Row:
    try:
        judged, files = future.result()
    except Exception as error:  # Whatever broke this model, the others still count.
        why = str(error) if isinstance(error, PitwallError) else f"{type(error).__name__}: {error}"
        return row | {"error": f"failed: {redact(why, request.secrets)[:500]}", "folder": ""}
    row, place = row | judged, folder / row["folder"]
    (place / RECORD).unlink(missing_ok=True)
    publish(files, place)
    # Last, so that a model counts as done only once all its pages are there.
    publish({RECORD: json.dumps({"stamp": stamp, "files": list(files), "row": row})}, place)
    return row


def _ranked(rows: list[Row]) -> pd.DataFrame:
    """By track, then by forecast race time, then, for those that have none, by progress."""
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype(dict.fromkeys(COLUMNS[3:9], float) | {"episodes": "Int64"})
    for name in ("track", "judged_on", "error"):
        table[name] = table[name].astype(object).where(table[name].notna(), "")
    crowd = table.groupby("track")["model"].transform("size").where(table["track"] != "", 0)
    order = table.assign(crowd=-crowd, behind=-table["progress"])
    table = table.loc[order.sort_values(["crowd", "track", "race_time", "behind", "model"]).index]
    ranks = (table.groupby("track").cumcount() + 1).astype("Int64")
    return table.assign(rank=ranks.where(table["track"] != "")).reset_index(drop=True)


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
