"""Make a Run of a job."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import Problem
from analysis_helpers.common.text import to_utf8
from analysis_helpers.loading.assembly import trainer
from analysis_helpers.loading.assembly.boundaries import size_by_files
from analysis_helpers.loading.assembly.episodes import (
    Tables,
    episodes_frame,
    make_tables,
    steps_frame,
)
from analysis_helpers.loading.assembly.merge import merge
from analysis_helpers.loading.assembly.settings import gather_settings
from analysis_helpers.loading.formats import log, wrappers
from analysis_helpers.loading.grouping import layout
from analysis_helpers.loading.grouping.jobs import Job
from analysis_helpers.loading.grouping.metrics import metrics_table
from analysis_helpers.loading.grouping.restarts import leftovers
from analysis_helpers.loading.shelf import Shelf
from analysis_helpers.run.run import Run
from analysis_helpers.run.steps import is_unix_time
from analysis_helpers.sources import cache
from analysis_helpers.sources.files import File


def assemble(job: Job, jobs: list[Job], shelf: Shelf) -> Run | None:
    """The job's Run, or None if the cache lost rows and the model has to be read again."""
    metrics = metrics_table(job.metrics)
    tables = _tables(job, shelf, metrics)
    if tables is None:
        return None
    steps, episodes = steps_frame(tables.steps), episodes_frame(tables.episodes)
    _number_iterations(metrics, episodes)
    training = next((j for j in jobs if j.kind == "training" and j.model == job.model), None)
    on_disk = shelf.model.checkpoints if job.kind == "training" else {}
    derived: dict[str, object] = {}
    if len(steps):
        derived = {"continuous": bool(tables.steps["action"][0] < 0), "era": _era(tables)}
    first = trainer.first_checkpoint(job, on_disk, episodes, metrics)
    updates, trainer_episodes = trainer.trainer_tables(job)
    return Run(
        model=job.model,
        name=job.name,
        kind=job.kind,
        settings=gather_settings(job, training, first_checkpoint=first, **derived),
        steps=steps,
        episodes=episodes,
        metrics=metrics,
        updates=updates,
        trainer_episodes=trainer_episodes,
        events=trainer.events_table(job),
        checkpoints=trainer.checkpoints_table(job, on_disk),
        load_problems=[*_file_problems(job, jobs, shelf), *job.problems, *tables.problems],
        track_files={
            file.name[:-4]: file.read for file in shelf.listing.files if file.path.endswith(".npy")
        },
        prints=_prints(job, shelf.model, episodes),
    )


def _tables(job: Job, shelf: Shelf, metrics: pd.DataFrame) -> Tables | None:
    # One entry per job, so that a run that is still training replaces its own.
    key = cache.make_key("run", shelf.key, job.name)
    made_from = cache.make_key(*shelf.model.versions())
    if shelf.cached and (entry := cache.load(key)) and entry[0]["made_from"] == made_from:
        steps, episodes = (
            {name[2:]: column for name, column in entry[1].items() if name[0] == table}
            for table in "se"
        )
        return Tables(steps, episodes, [Problem(*problem) for problem in entry[0]["problems"]])
    entry = None
    if not shelf.has_rows(job.pieces()):
        return None
    skipped, problems = leftovers(job)
    merged = merge(job, shelf.hand_over(job.pieces()), skipped)
    tables = make_tables(merged, metrics, job.kind, job.pieces()[0].path)
    tables.problems.extend(problems)
    if shelf.can_keep():
        columns = {f"s.{name}": column for name, column in tables.steps.items()}
        columns |= {f"e.{name}": column for name, column in tables.episodes.items()}
        cache.store(key, {"made_from": made_from, "problems": tables.problems}, columns)
        cache.prune()
    return tables


def _era(tables: Tables) -> int:
    if is_unix_time(tables.steps["time"][0]):
        return 2019 if (tables.steps["step"][:5000] == 0).any() else 2020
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


def _file_problems(job: Job, jobs: list[Job], shelf: Shelf) -> list[Problem]:
    """A model's problems, less those of files that plainly belong to another of its jobs."""
    found = shelf.problems()
    own = {piece.path for piece in job.pieces()} if found else set()
    others = {piece.path for other in jobs for piece in other.pieces()} - own if found else set()
    ids = {other.id for other in jobs if other is not job} - {job.id, None}
    return shelf.listing.problems + [
        problem
        for problem in found
        if problem.file not in others and layout.clues(problem.file).job not in ids
    ]


def _prints(
    job: Job, model: layout.Model, episodes: pd.DataFrame
) -> Callable[[int], dict[int, str]]:
    logs = [
        (stream.worker, model.files[piece.path][0], piece.facts)
        for stream in job.streams
        for piece in stream.pieces
        if piece.type == "log" and "outline" in piece.facts
    ]
    return partial(_read_prints, logs, episodes, lru_cache(2)(_plain_text))


def _plain_text(file: File, container: str, start: int, end: int) -> bytes:
    streams, _ = wrappers.unwrap(to_utf8(file.read()))
    return next((s.text[start:end] for s in streams if s.container == container), b"")


def _read_prints(
    logs: list[tuple[int | None, File, dict]],
    episodes: pd.DataFrame,
    text_of: Callable[..., bytes],
    episode: int,
) -> dict[int, str]:
    prints: dict[int, str] = {}
    for row in episodes[episodes["episode"] == episode].itertuples():
        for worker, file, facts in logs:
            if worker == row.worker and row.logged_episode in facts["outline"]["episode"]:
                text = text_of(file, facts["container"], *facts["span"])
                prints |= log.read_prints(text, row.logged_episode)
    return prints
