"""The notebook's table of trials: what each reached on one signal, and what set it apart."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.experiments.curves.groups import HEADLINE_SETTINGS, SEEDS, environment_of
from analysis_helpers.experiments.formats.settings import differing, matches, short_names
from analysis_helpers.experiments.trials import Experiments

SETTING_CHARACTERS = 40
SHORTEST_SHARED_START = 12  # Characters. A shorter one is not worth hiding.

_COST = re.compile(r"(?i)loss|error")


def lower_is_better(signal: str) -> bool:
    """Whether a signal is named as a loss or an error."""
    return bool(_COST.search(signal))


def rank_trials(experiments: Experiments, trials: list[str], signal: str) -> pd.DataFrame:
    """How far each trial ran and its best and final value, best first within each environment."""
    values = experiments.curves[signal].groupby(experiments.curves["trial"], sort=False)
    ascending = lower_is_better(signal)
    best = "lowest" if ascending else "highest"
    table = experiments.trials.set_index("trial").loc[trials, ["steps", "episodes", "run_time"]]
    table = table.rename(columns={"run_time": "run time (s)"}).dropna(axis=1, how="all")
    table[best] = values.min() if ascending else values.max()
    table["final"] = values.last()
    table = table.sort_values(best, ascending=ascending, kind="stable")
    environments = [str(environment_of(experiments, trial)) for trial in table.index]
    return table.iloc[np.argsort(environments, kind="stable")]


def telling_settings(experiments: Experiments, trials: list[str], by: str) -> list[str]:
    """The keys that differ between the trials, with those that were swept near the front.

    Two algorithms differ in dozens of keys, so a swept one is known by differing within one.
    """
    known = [experiments.settings[trial] for trial in trials if experiments.settings[trial]]
    families = defaultdict(list)
    for own in known:
        families[tuple(own.get(key) for key in HEADLINE_SETTINGS)].append(own)
    swept = {key for family in families.values() for key in differing(family)}
    names = "\n".join(trials)

    def priority(key: str) -> tuple[bool, ...]:
        in_a_name = f"{key.rpartition('/')[2]}=" in names
        return key in HEADLINE_SETTINGS, key == by, key in swept, not matches(key, SEEDS), in_a_name

    return sorted(differing(known), key=priority, reverse=True)


def trial_settings(experiments: Experiments, trials: list[str], keys: list[str]) -> pd.DataFrame:
    """These settings of each trial as text, with secrets hidden: a notebook gets shared."""
    cleaner = Cleaner()
    columns = {
        name: [_as_text(cleaner.settings(experiments.settings[t].get(key), key)) for t in trials]
        for key, name in short_names(keys).items()
    }
    return pd.DataFrame(columns, index=trials)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.10g}" if isinstance(value, float) else str(value)[:SETTING_CHARACTERS]


def brief_names(names: list[str]) -> list[str]:
    """Trial names without Ray's dates, their settings and what they all start with."""
    for noise in (r"_\d{4}-\d\d-\d\d[^/]*$", r"_[a-z_]+=[^/]*$"):
        shorter = [re.sub(noise, "", name) for name in names]
        names = shorter if len(set(shorter)) == len(names) else names
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    shared = re.sub(r"[^_/]*$", "", "".join(letters[0] for letters in alike))  # In whole words.
    if len(names) == 1 or len(shared) <= SHORTEST_SHARED_START:
        return names
    return [f"…{name.removeprefix(shared)}" for name in names]
