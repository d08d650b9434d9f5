"""A part of a run, as a Run of its own."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import counted, listed, numbered
from analysis_helpers.run.choosing import Numbers, numbers_in
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import Filter, Iterations, iterations_in, select_episodes
from analysis_helpers.run.settings import Settings
from analysis_helpers.track.geometry import Track

# One or more of `run.tracks`: by name, by place in it, or as a Track.
Tracks: TypeAlias = str | int | Track | Iterable[str | int | Track] | None


def part_of(
    run: Run, iteration: Iterations, episodes: Filter, worker: Numbers | None, track: Tracks
) -> Run:
    """See `Run.select`. A ranked filter such as "fastest" ranks what the other choices leave."""
    placement = run.placement  # Of the whole, since a part may be too small to rebuild a track.
    part, words = copy.copy(run), [run.selection]
    part.job_metrics = job_metrics(run)
    on_track = np.full(len(run.episodes), True)
    if track is not None:
        numbers = _track_numbers(run, track)
        on_track = np.isin(placement.track_of, numbers)
        words.append(f"on {listed(placement.names[number] for number in numbers)}")
    wanted = {}
    if worker is not None:
        wanted["worker"] = _workers(run, worker)
    if iteration is not None:
        wanted["iteration"] = iterations_in(run, iteration)
    words += [_in_words(name, numbers) for name, numbers in wanted.items()]
    part.episodes = run.episodes[on_track & _has(run.episodes, wanted)]
    if part.episodes.empty and len(run.episodes) and (track is not None or len(wanted) > 1):
        raise NoDataError(f"No episode of {run.name!r} matches {listed(filter(None, words))}.")
    if track is None:  # Metrics can outlast the traces, or be all that there is.
        for name in "metrics", "updates", "trainer_episodes":
            table = getattr(run, name)
            setattr(part, name, table[_has(table, wanted)].reset_index(drop=True))

    if not (isinstance(episodes, str) and episodes == "all") and episodes is not None:
        chosen = select_episodes(part if isinstance(episodes, str) else run, episodes)
        part.episodes = part.episodes[part.episodes["episode"].isin(chosen["episode"])]
        if part.episodes.empty:
            raise NoDataError(f"None of these episodes matches {listed(filter(None, words))}.")
        size = counted(len(part.episodes), "episode")
        words.append(f"{size} ({episodes})" if isinstance(episodes, str) else size)
    part.selection, part.settings = ", ".join(filter(None, words)), _settings(part)
    return part


def job_metrics(run: Run) -> pd.DataFrame:
    """The metrics of the whole job, of which `run` may be a part."""
    return run.metrics if run.job_metrics is None else run.job_metrics


def _has(table: pd.DataFrame, wanted: dict[str, np.ndarray]) -> np.ndarray:
    """Mask of the rows that have a wanted value in each of these columns that the table has."""
    mask = np.full(len(table), True)
    for name in wanted.keys() & set(table.columns):
        mask &= np.isin(table[name], wanted[name])
    return mask


def _workers(run: Run, worker: Numbers) -> np.ndarray:
    known = np.unique((run.episodes if len(run.episodes) else run.metrics)["worker"])
    wanted = numbers_in(worker, "worker", pd.DataFrame({"worker": known}))
    if not len(wanted) or len(np.setdiff1d(wanted, known)):
        unknown = listed(np.setdiff1d(wanted, known)) or "at all"
        raise PitwallError(f"No worker {unknown} in {run.name!r}; it has {listed(known, 12)}.")
    return wanted


def _track_numbers(run: Run, tracks: Any) -> list[int]:
    several = isinstance(tracks, Iterable) and not isinstance(tracks, str)
    found: set[int] = set()
    for wanted in list(tracks) or [None] if several else [tracks]:
        if not (numbers := _matching(run, wanted)):
            has = listed(map(repr, run.tracks), 12) or "none that is known"
            raise PitwallError(f"No track {wanted!r} in {run.name!r}; it drove {has}.")
        found.update(numbers)
    return sorted(found)


def _matching(run: Run, wanted: Any) -> list[int]:
    """The places in `run.tracks` that one choice names."""
    tracks = list(enumerate(run.placement.tracks))
    if isinstance(wanted, Track):
        same = [number for number, track in tracks if track is wanted]
        return same or [number for number, track in tracks if track.direction_on(wanted) > 0]
    if not isinstance(wanted, str):
        return [number for number, _ in tracks if number == wanted]
    # Its own name first. A world's name also fits its files for each direction, such as `_cw`.
    names = [name.casefold() for name in run.tracks]
    for endings in ("",), (" reversed", "_cw", "_ccw", "_cw reversed", "_ccw reversed"):
        fitting = {wanted.casefold() + ending for ending in endings}
        if numbers := [number for number, name in enumerate(names) if name in fitting]:
            return numbers
    return []


def _in_words(noun: str, numbers: np.ndarray) -> str:
    """Such as "iterations 3-9" or "workers 0 and 2"."""
    if numbers[-1] - numbers[0] + 1 == len(numbers):
        return numbered(noun, numbers[0], numbers[-1])
    return f"{noun}s {listed(numbers, 4)}"


def _settings(part: Run) -> Settings:
    """With the parameters of the part's first worker, who may drive another world than worker 0."""
    settings = part.settings
    own = settings.worker_parameters.get(part.episodes["worker"].min())
    if not own:
        return settings
    world = own.get("WORLD_NAME") or settings.world_name
    everyone = dict.fromkeys(part.episodes["worker"].unique().tolist(), settings.parameters)
    return replace(
        settings,
        parameters=settings.parameters | own,
        worker_parameters=everyone | settings.worker_parameters,
        world_name=world,
        race_type=own.get("RACE_TYPE", settings.race_type),
    )
