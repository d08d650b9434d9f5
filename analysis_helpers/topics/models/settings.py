"""The settings in which models differ."""

from itertools import zip_longest
from typing import Any

import pandas as pd

from analysis_helpers.common.wording import action_label
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.run.run import Run, as_runs
from analysis_helpers.topics.models.lineage import model_names

SHOWN_BY_NAME = ("WORLD_NAME", "RACE_TYPE", "NUM_WORKERS")  # Parameters with a row of their own.


def settings_differences(runs: Run | list[Run]) -> pd.DataFrame:
    """A row per setting that differs, and a column per model. Blank means the source is silent."""
    runs = as_runs(runs)
    own = [_settings(run) | _space_settings(run.settings.space) for run in runs]
    columns = dict(zip(model_names(runs), own, strict=True))
    table = pd.DataFrame(columns, dtype=object)
    table = table[table.nunique(axis=1) > 1]
    actions = [[action_label(*action) for action in run.settings.space.actions] for run in runs]
    shared = set.intersection(*map(set, actions))
    unshared = [", ".join(label for label in own if label not in shared) for own in actions]
    if all(actions) and any(unshared):
        table.loc["actions not shared"] = unshared
    return table.fillna("").rename_axis("setting")


def changed_settings(old: Run, new: Run) -> dict[str, str]:
    """Such as {"lr": "0.0003 → 0.0001"}, for the settings that both sources give."""
    return _changed(_settings(old), _settings(new))


def changed_actions(old: Run, new: Run) -> dict[str, str]:
    """Each changed action by its index, which is all that a policy knows of it. Or each range."""
    before, after = old.settings.space, new.settings.space
    if not (before.actions and after.actions):
        return _changed(_space_settings(before), _space_settings(after))
    labels = ([action_label(*action) for action in space.actions] for space in (before, after))
    pairs = enumerate(zip_longest(*labels, fillvalue="none"))
    return {f"action {index}": f"{was} → {now}" for index, (was, now) in pairs if was != now}


def untold(*runs: Run) -> list[str]:
    """The parts of a job that cannot be compared, as the source lacks them for one of these."""
    parts = {
        "reward": "reward_code",
        "actions": "action_space",
        "hyperparameters": "hyperparameters",
    }
    return [
        name
        for name, field in parts.items()
        if not all(getattr(run.settings, field) for run in runs)
    ]


def _changed(old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    return {name: f"{was} → {new[name]}" for name, was in old.items() if new.get(name, was) != was}


def _settings(run: Run) -> dict[str, str]:
    settings = run.settings
    values: dict[str, Any] = {
        "world": settings.world_name,
        "race type": settings.race_type,
        "algorithm": settings.algorithm,
        "network": settings.network,
        "sensors": ", ".join(settings.sensors) or None,
        "workers": run.episodes["worker"].nunique() or None,
        **settings.hyperparameters,
        **{name: value for name, value in settings.parameters.items() if name not in SHOWN_BY_NAME},
    }
    return {
        name: f"{value:g}" if isinstance(value, float) else str(value)
        for name, value in values.items()
        if value is not None
    }


def _space_settings(space: ActionSpace) -> dict[str, str]:
    if space.steering and space.speed:
        kind, steering, speed = "continuous", list(space.steering), list(space.speed)
    elif space.actions:
        kind = f"{len(space.actions)} actions"
        steering = [action.steering for action in space.actions]
        speed = [action.speed for action in space.actions]
    else:
        return {}
    return {
        "action space": kind,
        "steering (°)": f"{min(steering):.3g} to {max(steering):.3g}",
        "speed (m/s)": f"{min(speed):.3g} to {max(speed):.3g}",
    }
