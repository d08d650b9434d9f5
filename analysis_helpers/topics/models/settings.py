"""The settings in which models differ."""

from typing import Any

import pandas as pd

from analysis_helpers.common.wording import action_label
from analysis_helpers.run.run import Run
from analysis_helpers.topics.models.compare import model_names


def settings_differences(runs: list[Run]) -> pd.DataFrame:
    """A row per setting that differs, and a column per model. Blank means the source is silent."""
    columns = dict(zip(model_names(runs), map(_settings, runs), strict=True))
    table = pd.DataFrame(columns, dtype=object)
    actions = [set(_actions(run)) for run in runs]
    shared = set.intersection(*actions)
    own = [", ".join(a for a in _actions(run) if a not in shared) or None for run in runs]
    table = table[table.nunique(axis=1) > 1]
    if all(actions) and any(own):
        table.loc["actions not shared"] = own
    return table.fillna("").rename_axis("setting")


def _actions(run: Run) -> list[str]:
    space = run.settings.action_space
    listed = space if isinstance(space, list) else []
    return [action_label(a.get("steering_angle", 0), a.get("speed", 0)) for a in listed]


def _settings(run: Run) -> dict[str, str]:
    settings, space = run.settings, run.settings.action_space
    told: dict[str, Any] = {
        "world": settings.world_name,
        "race type": settings.race_type,
        "algorithm": settings.algorithm,
        "network": settings.network,
        "sensors": ", ".join(settings.sensors) or None,
        "workers": run.episodes["worker"].nunique() or None,
    }
    if space:
        told["action space"] = "continuous" if isinstance(space, dict) else f"{len(space)} actions"
        for key, name in ("steering_angle", "steering (°)"), ("speed", "speed (m/s)"):
            values = (
                space.get(key, {}).values()
                if isinstance(space, dict)
                else [a.get(key, 0) for a in space]
            )
            told[name] = f"{min(values, default=0):.3g} to {max(values, default=0):.3g}"
    twice = ("WORLD_NAME", "RACE_TYPE", "NUM_WORKERS")
    told |= settings.hyperparameters | {
        k: v for k, v in settings.parameters.items() if k not in twice
    }
    return {
        name: f"{value:g}" if isinstance(value, float) else str(value)
        for name, value in told.items()
        if value is not None
    }
