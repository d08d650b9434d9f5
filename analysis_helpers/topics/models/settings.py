"""The settings in which models differ."""

from typing import Any

import pandas as pd

from analysis_helpers.common.wording import action_label
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.run.run import Run
from analysis_helpers.topics.models.compare import model_names

SHOWN_BY_NAME = ("WORLD_NAME", "RACE_TYPE", "NUM_WORKERS")  # Parameters with a row of their own.


def settings_differences(runs: list[Run]) -> pd.DataFrame:
    """A row per setting that differs, and a column per model. Blank means the source is silent."""
    columns = dict(zip(model_names(runs), map(_settings, runs), strict=True))
    table = pd.DataFrame(columns, dtype=object)
    table = table[table.nunique(axis=1) > 1]
    actions = [[action_label(*action) for action in run.settings.space.actions] for run in runs]
    shared = set.intersection(*map(set, actions))
    unshared = [", ".join(label for label in own if label not in shared) for own in actions]
    if all(actions) and any(unshared):
        table.loc["actions not shared"] = unshared
    return table.fillna("").rename_axis("setting")


def _settings(run: Run) -> dict[str, str]:
    settings = run.settings
    values: dict[str, Any] = {
        "world": settings.world_name,
        "race type": settings.race_type,
        "algorithm": settings.algorithm,
        "network": settings.network,
        "sensors": ", ".join(settings.sensors) or None,
        "workers": run.episodes["worker"].nunique() or None,
        **_space_settings(settings.space),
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
