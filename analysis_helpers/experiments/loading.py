"""Load every trial in a source."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.common.wording import some_of
from analysis_helpers.experiments.discovery import (
    LOG_MANIFEST,
    LOG_VERSION,
    Found,
    find_trials,
    list_experiments,
    worker_of,
)
from analysis_helpers.experiments.formats import coach, ray, sb3
from analysis_helpers.experiments.formats.ray import Fetched, content
from analysis_helpers.experiments.formats.settings import (
    comparable,
    differing,
    read_coach_settings,
    read_document,
    require_version,
    short_names,
)
from analysis_helpers.experiments.trials import AXES, SIGNALS, Columns, Experiments, Trial
from analysis_helpers.experiments.workers import join_workers
from analysis_helpers.sources import cache as store
from analysis_helpers.sources.files import Listing, Source
from analysis_helpers.sources.listing import read_all

_FORMATS = {
    "ray": "Ray Tune",
    "coach": "Coach",
    "screen": "Coach screen log",
    "monitor": "Stable-Baselines3",
    "sb3": "Stable-Baselines3",
}
Parts = dict[str, Trial]  # A screen log may hold several learners; other files give one, "".


def load_experiments(
    source: Source,
    *,
    profile: str | None = None,
    endpoint_url: str | None = None,
    cache: bool = True,
) -> Experiments:
    """Load the Coach, Ray Tune and Stable-Baselines3 trials in a folder, archive, file or S3.

    `trials` has a row for each, and `curves` a row for each episode or training iteration.
    What cannot be read is listed in `problems`; if nothing can, PitwallError says why.
    """
    listing = list_trials_source(source, profile, endpoint_url)
    found = find_trials(listing)
    loaded = dict(_load_all(found, listing, cache))
    problems, trials, origins = list(listing.problems), {}, {}
    for one in found:
        for part, trial in loaded[one.name].items():
            problems += trial.problems
            if trial.columns:
                name = f"{one.name}/{part}" if len(loaded[one.name]) > 1 else one.name
                trials[name], origins[name] = trial, one
    if not trials:
        raise PitwallError(nothing_found(listing, problems, "Coach, Ray Tune or Stable-Baselines3"))
    return Experiments(
        listing.name,
        _trial_table(trials, origins),
        _curves(trials),
        {name: trial.settings for name, trial in trials.items()},
        pd.DataFrame(problems, columns=Problem._fields)[["file", "reason"]],
        {name: one.dumps for name, one in origins.items() if one.dumps},
    )


def list_trials_source(source: Source, profile: str | None, endpoint_url: str | None) -> Listing:
    """List a source, where "demo" is a simulated sweep."""
    if source == "demo":
        from analysis_helpers.demo.experiments import experiments_folder

        source = experiments_folder() / "simulated-sweep"
    return list_experiments(source, profile, endpoint_url)


def nothing_found(listing: Listing, problems: list[Problem], kinds: str) -> str:
    reasons = " ".join(f"{problem.file}: {problem.reason}" for problem in problems[:5])
    held = some_of([file.path for file in listing.files[:200]], most=5)
    return f"No {kinds} results in {listing.name}. " + (
        reasons
        or f"It holds {held}. Sought: result.json, progress.csv, results.zip, monitor.csv,"
        " screen logs, or a CSV with a column 'Episode #' or 'training_iteration', or r, l and t."
    )


def fetch_each(found: list[Found]) -> Iterator[tuple[Found, Fetched]]:
    """Each trial with the bytes of its files, which are fetched a little ahead."""
    results = read_all([file for one in found for file in (*one.data, *one.extras)])
    for one in found:
        own = islice(results, len(one.data) + len(one.extras))
        yield one, {file.path: data for file, data in own}


def _load_all(found: list[Found], listing: Listing, cache: bool) -> Iterator[tuple[str, Parts]]:
    missing = []
    for one in found:
        if cache and (entry := store.load(_key(one, listing))):
            yield one.name, _unpacked(*entry)
        else:
            missing.append(one)
    for one, fetched in fetch_each(missing):
        try:
            with np.errstate(all="ignore"):  # Diverged runs log infinities.
                parts = _read(one, fetched)
        except UnreadableError as error:
            parts = {"": Trial({}, {}, [Problem(one.name, str(error))])}
        else:
            whole = all(isinstance(data, bytes) for data in fetched.values())
            if cache and whole and listing.changed.isdisjoint(fetched):
                store.store(_key(one, listing), *_packed(parts))
        yield one.name, parts
    if cache and missing:
        store.prune()


def _key(one: Found, listing: Listing) -> str:
    files = [f"{file.path}:{file.version}" for file in (*one.data, *one.extras, *one.events)]
    return store.make_key(listing.location, one.name, *files)


def _packed(parts: Parts) -> tuple[str, Columns]:
    """The facts go as text, since settings may hold infinities that strict JSON cannot."""
    facts = [(part, list(t.columns), t.settings, t.problems) for part, t in parts.items()]
    arrays = (values for trial in parts.values() for values in trial.columns.values())
    return json.dumps(facts), {str(number): values for number, values in enumerate(arrays)}


def _unpacked(facts: str, columns: Columns) -> Parts:
    arrays = iter(columns.values())
    return {
        part: Trial({n: next(arrays) for n in names}, settings, [Problem(*p) for p in problems])
        for part, names, settings, problems in json.loads(facts)
    }


def _read(one: Found, fetched: Fetched) -> Parts:
    if one.format == "screen":
        learners = coach.read_screen(content(one.data[0], fetched))
        if not (learners or one.extras):
            return {}  # Some other text file.
        parts = {name: Trial(join_workers(own), {}, []) for name, own in learners.items()}
    elif one.format == "ray":
        parts = {"": ray.read_trial(one, fetched)}
    else:
        parts = {"": _read_tables(one, fetched)}
    for trial in (parts := parts or {"": Trial({}, {}, [])}).values():
        if one.extras and one.format != "ray":
            _add_settings(trial, one, fetched)
        if not (trial.columns or trial.problems):
            trial.problems.append(Problem(one.name, "It has no rows yet."))
    return parts


def _read_tables(one: Found, fetched: Fetched) -> Trial:
    trial = Trial({}, {}, [])
    workers: dict[int, Columns] = {}
    starts: dict[int, float] = {}
    for file in one.data:
        notes: list[str] = []
        worker = worker_of(file)
        while worker in workers:  # monitor.csv beside 0.monitor.csv
            worker += 1
        try:
            data = content(file, fetched)
            if one.format == "monitor":
                columns, start, env = sb3.read_monitor(data, notes)
                starts |= {worker: start} if start else {}
                trial.settings |= {"env": env} if env else {}
            elif one.format == "sb3":
                columns = sb3.read_progress(data, notes)
            else:
                columns = coach.read_signals(data, file.name, notes)
            workers |= {worker: columns} if columns else {}
        except UnreadableError as error:
            notes.append(str(error))
        trial.problems += [Problem(file.path, note) for note in notes]
    for worker, start in starts.items():
        workers[worker]["time"] = workers[worker]["time"] + (start - min(starts.values()))
    trial.columns = join_workers(workers) if workers else {}
    return trial


def _add_settings(trial: Trial, one: Found, fetched: Fetched) -> None:
    file = one.extras[0]
    try:
        data = content(file, fetched)
        if file.name.startswith("worker"):
            trial.settings = read_coach_settings(data)
            return
        document = read_document(data, file.name)
    except UnreadableError as error:
        trial.problems.append(Problem(file.path, f"Settings unknown. {error}"))
        return
    if file.name == LOG_MANIFEST:
        require_version(document, LOG_VERSION)
        parameters = document.get("parameters")
        document = {"experiment": document.get("name")}
        document |= parameters if isinstance(parameters, dict) else {}
    trial.settings = comparable(document)


def _curves(trials: dict[str, Trial]) -> pd.DataFrame:
    sizes = [len(trial.columns["step"]) for trial in trials.values()]
    names = dict.fromkeys([*AXES, *SIGNALS, *(n for t in trials.values() for n in t.columns)])
    rows = {name: row for row, name in enumerate(names)}
    values = np.full((len(names), sum(sizes)), np.nan)
    for trial, end, size in zip(trials.values(), np.cumsum(sizes), sizes, strict=True):
        for name, column in trial.columns.items():
            values[rows[name], end - size : end] = column
    curves = pd.DataFrame(values.T, columns=list(names), copy=False)
    curves.insert(0, "trial", pd.Index(list(trials)).repeat(sizes))
    return curves


def _trial_table(trials: dict[str, Trial], origins: dict[str, Found]) -> pd.DataFrame:
    rows = []
    for name, trial in trials.items():
        logged = {n: (v := trial.columns[n])[~np.isnan(v)] for n in (*AXES, *SIGNALS)}
        row: dict[str, Any] = {"trial": name, "format": _FORMATS[origins[name].format]}
        row["rows"] = len(trial.columns["step"])
        for axis, title in (("step", "steps"), ("episode", "episodes"), ("time", "run_time")):
            row[title] = logged[axis].max() if len(logged[axis]) else np.nan
        for signal, title in (("episode_return", "return"), ("evaluation_return", "evaluation")):
            values = logged[signal] if len(logged[signal]) else np.array([np.nan])
            row |= {f"best_{title}": values.max(), f"final_{title}": values[-1]}
        rows.append(row)
    table = pd.DataFrame(rows)
    varied = short_names(differing(t.settings for t in trials.values() if t.settings))
    settings = {
        f"{name} (setting)" if name in table else name: [
            t.settings.get(key) for t in trials.values()
        ]
        for key, name in varied.items()
    }
    return pd.concat([table, pd.DataFrame(settings)], axis=1)
