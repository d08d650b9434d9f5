"""A report for every model in a source, with a ranked index and a CSV."""

import json
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from analysis_helpers.common.wording import counted
from analysis_helpers.experiments.formats.cells import escaped
from analysis_helpers.load import find_runs, fingerprint
from analysis_helpers.reports.entries import LeftOut, failed, left_out, to_share
from analysis_helpers.reports.live import Live
from analysis_helpers.reports.model_report import report_model
from analysis_helpers.reports.notebooks import FOLDER, PACKAGE
from analysis_helpers.reports.pages import Link, render
from analysis_helpers.reports.publishing import INDEX, ReportFolder
from analysis_helpers.reports.request import Request
from analysis_helpers.reports.site import Tell, folder_name
from analysis_helpers.reports.standings import Standing, kin, rank_all, standings_of
from analysis_helpers.reports.workers import Submit, workers
from analysis_helpers.sources import s3
from analysis_helpers.sources.cache import code_version, make_key
from analysis_helpers.topics.models.tree import family_tree

RECORD, FAMILY, CSV = ".league.json", "family.html", "league.csv"
_FIGURES = [
    *("race_time", "race_time_low", "race_time_high", "best_lap", "completion_rate", "progress")
]
_WORDS = ["judged_on", "error", "folder", "race", "note"]
COLUMNS = ["track", "rank", "model", *_FIGURES, "episodes", *_WORDS]
_LAYOUT_FILES = sorted([*PACKAGE.rglob("*.j2"), *FOLDER.glob("*.ipynb")])
CODE = make_key(code_version("."), *(file.read_text("utf-8") for file in _LAYOUT_FILES))
INDEX_UPDATES = 20  # At most. One for each model would take the square of their number.


class _Record(NamedTuple):
    """What RECORD holds in a model's folder, so that unchanged pages are not made again."""

    stamp: str  # Changes with anything that the pages depend on.
    files: list[str]


def write_league(
    request: Request,
    folder: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    tell: Tell = lambda news: None,
    live: Live | None = None,
) -> pd.DataFrame:
    """Rank all the models, then report on each that has changed. Returns league.csv's table."""
    if request.source != "demo" and not s3.is_s3(request.source):
        # A cluster's workers have a working folder of their own.
        request = replace(request, source=str(Path(request.source).expanduser().absolute()))
    models = list(find_runs(request.source, **request.access)["model"].unique())
    league = _League(request, ReportFolder(folder, [INDEX, CSV], live))
    with workers(jobs, scheduler) as submit:
        league.rank(models, submit)
        count, links = len(league.standings), league.links("../")
        league.output.add(league.index_files(count))
        tell(f"The ranking is in {league.output.path / INDEX}.")
        related = league.kin and submit(_family_page, request, league.kin, league.links(""))
        pending = {submit(_pages, request, m, links, league.stamp(m)): m for m in league.standings}
        for done, future in enumerate(as_completed(pending), 1):
            news = league.collect(model := pending.pop(future), future)
            if pending and done % (count // INDEX_UPDATES + 1) == 0:
                league.output.add(league.index_files(len(pending)))
            tell(f"{done} of {count}: {model!r} {news}")
        family = {FAMILY: league.family_from(related)} if related else {}
    # A model that failed this time keeps its earlier pages too.
    keep = [name for model in models for name in league.files_of(model)]
    league.output.finish(league.index_files(0) | family, keep)
    return league.table()


class _League:
    """What is known of each entry so far, and its files."""

    def __init__(self, request: Request, output: ReportFolder) -> None:
        # The table is shared, and a refusal names the folder that it is in.
        self.request = request.hiding([str(output.path)] if output.path.is_absolute() else [])
        self.output, self._asked = output, request
        self.standings: dict[str, Standing] = {}
        self._failures: dict[str, LeftOut] = {}
        self._has_pages: set[str] = set()

    def rank(self, models: list[str], submit: Submit) -> None:
        self.standings, broken = standings_of(self._asked, models, submit)
        self._folders = {m: folder_name(self._shown(m), m) for m in models}
        self._ranking, self.kin = rank_all(self._asked, self.standings, submit), kin(self.standings)
        self.request = self.request.hiding(n for s in self.standings.values() for n in s.private)
        self._others = to_share(broken + left_out(self._asked), self.request)
        self._has_pages = {m for m in self.standings if INDEX in self._record(m).files}

    def links(self, up: str) -> list[Link]:
        return [Link(up + INDEX, "League"), *[Link(up + FAMILY, "Family")] * bool(self.kin)]

    def stamp(self, model: str) -> str:
        """That of its earlier pages, if they are all there."""
        is_whole = all((self.output.path / name).is_file() for name in self.files_of(model))
        return self._record(model).stamp if is_whole else ""

    def files_of(self, model: str) -> list[str]:
        return [f"{self._folders[model]}/{name}" for name in [RECORD, *self._record(model).files]]

    def collect(self, model: str, future: Future[Any]) -> str:
        """Write a finished model's pages, and say how that went."""
        try:
            if not (files := future.result()):
                return "is unchanged"
            self.output.add({f"{self._folders[model]}/{name}": files[name] for name in files})
        except Exception as error:  # Whatever broke this model, the others still count.
            self._failures[model] = to_share([failed(model, error)], self.request)[0]
            return f"failed: {self._failures[model].cause}"
        self._has_pages.add(model)
        return "is done"

    def family_from(self, future: Future[Any]) -> str:
        try:
            return future.result()
        except Exception as error:
            why = to_share([failed("The family tree", error)], self.request)
            return _tree_page("", self.links(""), why)

    def table(self) -> pd.DataFrame:
        """The ranked models, then those that never drove, then the entries that are broken."""
        hide = self.request.cleaner().text
        rows = [
            row
            | {name: hide(row.get(name, "")) for name in ("track", "note")}
            | {
                "model": self._shown(model),
                "folder": self._folders[model] * (model in self._has_pages),
            }
            | (
                {"error": f"failed: {self._failures[model].cause}"}
                if model in self._failures
                else {}
            )
            for model, row in self._ranking.items()
        ]
        rows += [{"model": e.name, "error": f"failed: {e.cause}"} for e in self._others if e.broken]
        table = pd.DataFrame(rows, columns=COLUMNS)
        for name in "track", *_WORDS:
            table[name] = table[name].astype(object).where(table[name].notna(), "")
        return table.astype(dict.fromkeys(_FIGURES, float) | {"episodes": "Int64", "rank": "Int64"})

    def index_files(self, waiting: int) -> dict[str, str]:
        table = self.table()
        cells = table.astype(object).where(table.notna(), None)
        index = render(
            "league.html.j2",
            title="League",
            subject=counted(len(table), "model"),
            links=self.links("")[: 1 if waiting else None],
            tracks={
                name: own.to_dict("records") for name, own in cells.groupby("track", sort=False)
            },
            simulated=any(standing.simulated for standing in self.standings.values()),
            waiting=waiting,
            left_out=[entry for entry in self._others if not entry.broken],
        )
        texts = {name: table[name].map(escaped) for name in ("track", "model", "error", "note")}
        csv = table.assign(**texts).round(3).to_csv(index=False, lineterminator="\n")
        return {INDEX: index, CSV: csv}

    def _shown(self, model: str) -> str:
        return (
            self.standings[model].shown
            if model in self.standings
            else self._asked.cleaner().text(model)
        )

    def _record(self, model: str) -> _Record:
        try:
            saved = json.loads((self.output.path / self._folders[model] / RECORD).read_bytes())
            return _Record(saved["stamp"], saved["files"])
        except (OSError, ValueError, TypeError, KeyError):
            return _Record("", [])


def _pages(request: Request, model: str, links: list[Link], earlier: str) -> dict[str, str]:
    """A model's files, or none if they would get the `earlier` stamp again."""
    version = fingerprint(request.source, model=model, **request.access)  # First: files may grow.
    runs = request.load(model)
    tracks = [f"{name}{t.center.tolist()}" for run in runs for name, t in run.tracks.items()]
    stamp = make_key(version, CODE, repr((request.track, request.race, links)), *tracks)
    if stamp == earlier:
        return {}
    files = report_model(request, model, links, runs=runs).files
    # The first file appears last, so a model counts as done only once all its pages are there.
    return {RECORD: json.dumps(_Record(stamp, list(files))._asdict()), **files}


def _family_page(request: Request, models: list[str], links: list[Link]) -> str:
    runs = [run for model in models for run in request.load(model)]
    cleaner = request.hiding_those_in(runs).cleaner()
    return _tree_page(cleaner.html(family_tree(runs, **request.race).markup), links, [])


def _tree_page(tree: str, links: list[Link], left_out: Sequence[LeftOut]) -> str:
    subject = "The clones and their parents"
    return render(
        "family.html.j2", title="Family", subject=subject, links=links, tree=tree,
        reports={}, more=0, pages=[], left_out=left_out,
    )  # fmt: skip
