"""Make a Run of a job."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import Problem
from analysis_helpers.common.text import to_utf8
from analysis_helpers.loading.assembly import trainer
from analysis_helpers.loading.assembly.boundaries import size_by_files
from analysis_helpers.loading.assembly.checkpoints import checkpoints_table, first_checkpoint
from analysis_helpers.loading.assembly.episodes import (
    Tables,
    episodes_frame,
    make_tables,
    steps_frame,
)
from analysis_helpers.loading.assembly.merge import merge
from analysis_helpers.loading.assembly.metrics import metrics_table
from analysis_helpers.loading.assembly.settings import gather_settings
from analysis_helpers.loading.formats import log, wrappers
from analysis_helpers.loading.grouping import layout
from analysis_helpers.loading.grouping.folders import Folder
from analysis_helpers.loading.grouping.outputs import Job
from analysis_helpers.loading.grouping.restarts import leftovers
from analysis_helpers.loading.parsed import ParsedFiles
from analysis_helpers.loading.records import Record
from analysis_helpers.run.run import Run
from analysis_helpers.run.simulated import made_by_demo
from analysis_helpers.run.steps import is_unix_time
from analysis_helpers.sources import cache
from analysis_helpers.sources.files import File

_OPENING_ROWS = 5000  # Enough to reach the start of an episode.


def assemble(
    job: Job, jobs: list[Job], parsed: ParsedFiles, track_files: dict[str, Callable[[], bytes]]
) -> Run | None:
    """The job's Run, or None if the cache lost rows and the model has to be read again."""
    metrics = metrics_table(job.metrics)
    tables = _tables(job, parsed, metrics)
    if tables is None:
        return None
    steps, episodes = steps_frame(tables.steps), episodes_frame(tables.episodes)
    _number_iterations(metrics, episodes)
    on_disk = parsed.folder.checkpoints if job.kind == "training" else {}
    settings = gather_settings(
        job,
        jobs,
        first_checkpoint=first_checkpoint(job, on_disk, episodes, metrics),
        continuous=bool(tables.steps["action"][0] < 0) if len(steps) else None,
        era=_era(tables) if len(steps) else None,
        private_names=parsed.private_names() - {job.model},
    )
    last_iteration = max(
        table["iteration"].to_numpy().max(initial=0) for table in (episodes, metrics)
    )
    last_driven = (settings.first_checkpoint or 0) + last_iteration
    updates, trainer_episodes = trainer.trainer_tables(job)
    return Run(
        model=job.model,
        name=job.name,
        kind=job.kind,
        settings=settings,
        steps=steps,
        episodes=episodes,
        metrics=metrics,
        updates=updates,
        trainer_episodes=trainer_episodes,
        events=trainer.events_table(job),
        checkpoints=checkpoints_table(job, jobs, on_disk, last_driven),
        load_problems=[*_file_problems(job, jobs, parsed), *job.problems, *tables.problems],
        track_files=track_files,
        prints=_prints(job, parsed.folder, episodes),
        simulated=made_by_demo(settings, episodes),
    )


def _tables(job: Job, parsed: ParsedFiles, metrics: pd.DataFrame) -> Tables | None:
    # One entry per job, so that a run that is still training replaces its own.
    key = cache.make_key("run", parsed.key, job.name.rpartition("/")[2])
    made_from = parsed.folder.version()
    if parsed.cached and (entry := cache.load(key)) and entry[0]["made_from"] == made_from:
        steps, episodes = (
            {name[2:]: column for name, column in entry[1].items() if name[0] == table}
            for table in "se"
        )
        return Tables(steps, episodes, [Problem(*problem) for problem in entry[0]["problems"]])
    entry = None
    if not parsed.load_rows(job.records()):
        return None
    skipped, problems = leftovers(job)
    merged = merge(job, parsed.take_rows(job.records()), skipped)
    tables = make_tables(merged, metrics, job.kind, job.first.path)
    tables.problems.extend(problems)
    if parsed.can_keep():
        columns = {f"s.{name}": column for name, column in tables.steps.items()}
        columns |= {f"e.{name}": column for name, column in tables.episodes.items()}
        cache.store(key, {"made_from": made_from, "problems": tables.problems}, columns)
        cache.prune()
    return tables


def _era(tables: Tables) -> int:
    if is_unix_time(tables.steps["time"][0]):
        counts_from_0 = (tables.steps["step"][:_OPENING_ROWS] == 0).any()
        return 2019 if counts_from_0 else 2020
    return 2021 if np.isnan(tables.episodes["wall_start"]).all() else 2026


def _number_iterations(metrics: pd.DataFrame, episodes: pd.DataFrame) -> None:
    """Give each entry its episode's iteration, counting on where the metrics outlast the trace."""
    if metrics.empty:
        return
    iteration = metrics["iteration"].to_numpy(copy=True)
    workers, logged = metrics["worker"].to_numpy(), metrics["logged_episode"].to_numpy()
    traced = {name: episodes[name].to_numpy() for name in ("worker", "logged_episode", "iteration")}
    lead_size = ((metrics["phase"] == "training") & (workers == 0) & (iteration == 0)).sum()
    for worker in np.unique(workers):
        own, driven = workers == worker, traced["worker"] == worker
        known, numbers = traced["logged_episode"][driven], traced["iteration"][driven]
        if len(known) and numbers.max() > 0:
            at = np.searchsorted(known, logged[own]).clip(max=len(known) - 1)
            counted = logged[own] // (size_by_files(known, numbers) or 1)
            iteration[own] = np.where(known[at] == logged[own], numbers[at], counted)
        elif worker and not iteration[own].any() and lead_size:
            iteration[own] = logged[own] // lead_size
    metrics["iteration"] = iteration


def _file_problems(job: Job, jobs: list[Job], parsed: ParsedFiles) -> list[Problem]:
    """A model's problems, less those of files that plainly belong to another of its jobs."""
    own = {record.path for record in job.records()}
    others = {record.path for other in jobs for record in other.records()} - own
    ids = {other.id for other in jobs if other is not job} - {job.id, None}
    return parsed.listing.problems + [
        problem
        for problem in parsed.problems()
        if problem.file not in others and layout.clues(problem.file).job not in ids
    ]


def _prints(job: Job, folder: Folder, episodes: pd.DataFrame) -> Callable[[int], dict[int, str]]:
    logs = [
        (output.worker, folder.files[record.path].file, record)
        for output in job.outputs
        for record in output.records
        if record.type == "log"
    ]
    return partial(_read_prints, logs, episodes, lru_cache(2)(_plain_text))


def _plain_text(file: File, container: str, start: int, end: int) -> bytes:
    logs, _ = wrappers.unwrap(to_utf8(file.read()))
    return next((each.text[start:end] for each in logs if each.container == container), b"")


def _read_prints(
    logs: list[tuple[int | None, File, Record]],
    episodes: pd.DataFrame,
    text_of: Callable[..., bytes],
    episode: int,
) -> dict[int, str]:
    prints: dict[int, str] = {}
    for row in episodes[episodes["episode"] == episode].itertuples():
        for worker, file, record in logs:
            if worker == row.worker and record.trace and row.logged_episode in record.trace.episode:
                text = text_of(file, record.container, *record.span)
                prints |= log.read_prints(text, row.logged_episode)
    return prints
