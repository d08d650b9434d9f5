"""Read every trial in a source, through the cache."""

import json
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError, Problem, UnreadableError
from analysis_helpers.common.garbage import collector_paused
from analysis_helpers.experiments.copies import find_copies
from analysis_helpers.experiments.discovery import find_trials, nothing_found
from analysis_helpers.experiments.formats.coach import find_dumps
from analysis_helpers.experiments.formats.format import Fetched, Found
from analysis_helpers.experiments.formats.settings import fill_from_names
from analysis_helpers.experiments.formats.trainers import FORMATS
from analysis_helpers.experiments.trials import Experiments, Trial, curve_table, trial_table
from analysis_helpers.sources import cache
from analysis_helpers.sources.files import Listing
from analysis_helpers.sources.listing import read_all


def read_experiments(listing: Listing, *, cached: bool = True) -> Experiments:
    """The trials in a listing. One that it holds twice counts once."""
    found = find_trials(listing)
    loaded = dict(_load_all(found, listing, cached))
    problems, trials, titles = list(listing.problems), {}, {}
    for one in found:
        for trial in loaded[one.name]:
            problems += trial.problems
            if trial.columns:
                name = f"{one.name}/{trial.learner}" if len(loaded[one.name]) > 1 else one.name
                trials[name], titles[name] = trial, FORMATS[one.format].title
            elif not trial.problems:
                problems.append(Problem(one.name, "It has no rows yet."))
    if not trials:
        raise PitwallError(nothing_found(listing, problems, "Coach, Ray Tune or Stable-Baselines3"))
    for copy, original in find_copies(trials).items():
        problems.append(Problem(copy, f"Left out: it is a copy of {original}."))
        del trials[copy]
    settings = {name: trial.settings for name, trial in trials.items()}
    fill_from_names(settings)
    return Experiments(
        listing.name,
        trial_table(trials, titles),
        curve_table(trials),
        settings,
        pd.DataFrame(problems, columns=Problem._fields)[["file", "reason"]],
        find_dumps([one for one in found if one.name in trials], listing.files),
    )


def fetch_each(found: list[Found]) -> Iterator[tuple[Found, Fetched]]:
    """Each trial with the bytes of its files, which are fetched a little ahead."""
    results = read_all([file for one in found for file in (*one.data, *one.extras)])
    for one in found:
        own = islice(results, len(one.data) + len(one.extras))
        yield one, {file.path: data for file, data in own}


def _load_all(
    found: list[Found], listing: Listing, cached: bool
) -> Iterator[tuple[str, list[Trial]]]:
    missing = []
    for one in found:
        if cached and (trials := _recall(one, listing)):
            yield one.name, trials
        else:
            missing.append(one)
    for one, fetched in fetch_each(missing):
        try:
            with collector_paused(), np.errstate(all="ignore"):  # Diverged runs log infinities.
                trials = FORMATS[one.format].read(one, fetched)
        except UnreadableError as error:
            trials = [Trial(problems=[Problem(one.name, str(error))])]
        else:
            whole = all(isinstance(data, bytes) for data in fetched.values())
            if cached and trials and whole and listing.changed.isdisjoint(fetched):
                _remember(one, listing, trials)
        yield one.name, trials
    if cached and missing:
        cache.prune()


def _key(one: Found, listing: Listing) -> str:
    """The same for every version of a trial, so that a growing one replaces its own entry."""
    return cache.make_key("trial", listing.location, one.name)


def _versions(one: Found) -> list[str]:
    return [f"{file.path}:{file.version}" for file in (*one.data, *one.extras, *one.events)]


def _remember(one: Found, listing: Listing, trials: list[Trial]) -> None:
    # The facts go as text, since settings may hold infinities that strict JSON cannot.
    facts = json.dumps(
        [(list(t.columns), t.settings, t.problems, t.learner, t.started) for t in trials]
    )
    arrays = (values for trial in trials for values in trial.columns.values())
    numbered = {str(number): values for number, values in enumerate(arrays)}
    cache.store(_key(one, listing), [_versions(one), facts], numbered)


def _recall(one: Found, listing: Listing) -> list[Trial]:
    """What was read from these very files before, if anything."""
    entry = cache.load(_key(one, listing))
    if entry is None:
        return []
    (versions, facts), numbered = entry
    if versions != _versions(one):
        return []
    arrays = iter(numbered.values())
    return [
        Trial({n: next(arrays) for n in names}, settings, [Problem(*p) for p in problems], *rest)
        for names, settings, problems, *rest in json.loads(facts)
    ]
