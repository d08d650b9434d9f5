"""Which trials are repeats of one another."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.wording import natural_order, some_of
from analysis_helpers.experiments.formats.settings import as_names, differing, matches, short_names
from analysis_helpers.experiments.trials import Experiments

SEEDS = ("seed", "random_seed")
_ENVIRONMENT = ("env", "env_id", "env_params/level")
# These name a group best, and their values need no key in front.
HEADLINE_SETTINGS = ("algorithm", "experiment", *_ENVIRONMENT)
SMALL_COUNT = 20  # Up to here, a sweep may well try each whole number, as for layers.

_Values = tuple[Any, ...]  # One group's value of each key.


def group_trials(
    experiments: Experiments, by: str = "settings", *, ignore: str | Iterable[str] | None = None
) -> pd.Series:
    """Each trial's group, named by what sets it apart.

    `by` is "settings", "folder", "trial" or the name of one setting. Trials have equal settings
    when only seeds and the keys in `ignore` differ. A trial with unknown settings stands alone.
    No group holds two environments.
    """
    names = list(experiments.settings)
    if by == "trial":
        labels = dict(zip(names, names, strict=True))
    elif by == "folder":
        labels = {name: name.rpartition("/")[0] or experiments.name for name in names}
    else:
        known = {name: own for name, own in experiments.settings.items() if own}
        if by == "settings":
            ignored = [*SEEDS, *as_names(ignore)]
            _require_settings(known, as_names(ignore))
            keys = [key for key in differing(known.values()) if not matches(key, ignored)]
        else:
            keys = _require_settings(known, [by])
        labels = {name: name for name in names} | _labels(known, keys, experiments.name)
    order = sorted(set(labels.values()), key=natural_order)
    groups = pd.Categorical(list(labels.values()), categories=order)
    index = pd.Index(names, name="trial")
    return within_environments(experiments, pd.Series(groups, index=index, name="group"))


def within_environments(experiments: Experiments, groups: pd.Series | None) -> pd.Series:
    """These groups, or the usual ones, split by environment: returns in two share no scale."""
    if groups is None:
        return group_trials(experiments)
    groups = groups.dropna()
    places = [environment_of(experiments, trial) for trial in groups.index]
    if len(set(zip(groups, places, strict=True))) == groups.nunique():
        return groups
    labels = [
        str(group) if place is None else f"{Cleaner().text(str(place))}, {group}"
        for group, place in zip(groups, places, strict=True)
    ]
    split = pd.Categorical(labels, categories=sorted(set(labels), key=natural_order))
    return pd.Series(split, index=groups.index, name="group")


def environment_of(experiments: Experiments, trial: str) -> object:
    """The name of the trial's environment, or None if its settings do not say."""
    settings = experiments.settings[trial]
    return next((settings[key] for key in _ENVIRONMENT if settings.get(key)), None)


def seeds_of(settings: dict[str, Any]) -> tuple[Any, ...]:
    """The seeds that a trial was given. There are none if it drew its own."""
    return tuple(v for key, v in settings.items() if v is not None and matches(key, SEEDS))


def _require_settings(known: dict[str, dict[str, Any]], patterns: list[str]) -> list[str]:
    keys = list(dict.fromkeys(key for own in known.values() for key in own))
    for pattern in patterns:
        if not any(matches(key, [pattern]) for key in keys):
            varied = some_of(differing(known.values()), near=pattern)
            raise PitwallError(f"No trial has a setting {pattern!r}. Those that differ: {varied}.")
    return [key for key in keys if matches(key, patterns)]


def _labels(known: dict[str, dict[str, Any]], keys: list[str], whole: str) -> dict[str, str]:
    """Name each group by few keys: split them by one key after another until each is alone."""
    values = {name: tuple(own.get(key) for key in keys) for name, own in known.items()}
    short = short_names(keys)
    labels: dict[_Values, str] = {}
    pending: list[tuple[list[_Values], list[str]]] = [([*dict.fromkeys(values.values())], [])]
    while pending and values:
        groups, words = pending.pop()
        if len(groups) == 1:
            label = ", ".join(words) or whole
            while label in labels.values():  # 1 and "1" read alike, and so do hidden secrets.
                label += "'"
            labels[groups[0]] = label
            continue
        at = _key_to_split_by(groups, keys)
        for value in dict.fromkeys(group[at] for group in groups):
            word = _worded(keys[at], short[keys[at]], value)
            pending.append(([group for group in groups if group[at] == value], [*words, word]))
    return {name: labels[own] for name, own in values.items()}


def _key_to_split_by(groups: list[_Values], keys: list[str]) -> int:
    """Of the keys that vary: a headline, or else the shortest of those with the fewest values."""
    counts = [len(set(values)) for values in zip(*groups, strict=True)]
    varied = [at for at, count in enumerate(counts) if count > 1]
    return min(
        varied, key=lambda at: (keys[at] not in HEADLINE_SETTINGS, counts[at], len(keys[at]))
    )


def _worded(key: str, name: str, value: Any) -> str:
    if value is None:
        return f"{name}=unset"
    shown = Cleaner().settings(value, key=key)  # Charts get shared.
    return str(shown) if key in HEADLINE_SETTINGS else f"{name}={shown}"


def grouping_hint(experiments: Experiments, ignore: Iterable[str] = ()) -> str:
    """A sentence naming a setting that may only number the repeats, or "" if there is none."""
    ignored = [*SEEDS, *ignore]
    known = [own for own in experiments.settings.values() if own]
    keys = [key for key in differing(known) if not matches(key, ignored)]
    groups = {tuple(own.get(key) for key in keys) for own in known}
    for at, key in enumerate(keys):
        numbers = {value for group in groups if isinstance(value := group[at], int)}
        steps_of_one = sum(number + 1 in numbers for number in numbers if number > SMALL_COUNT)
        if steps_of_one > 1:
            merged = len({group[:at] + group[at + 1 :] for group in groups})
            if merged < len(groups):
                return (
                    f"{key} counts up in ones, as if it only numbered the repeats."
                    f" Ignoring it turns {len(groups)} groups into {merged}."
                )
    return ""
