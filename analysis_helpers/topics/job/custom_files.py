"""The three files that define a job, from a run's settings and the changes to make."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.run.settings import Settings
from analysis_helpers.topics.advice.step import Change

REWARD, METADATA, HYPERPARAMETERS = NAMES = (
    "reward_function.py",
    "model_metadata.json",
    "hyperparameters.json",
)
# Where a model's own folder holds each.
IN_A_MODEL = {
    REWARD: REWARD,
    METADATA: f"model/{METADATA}",
    HYPERPARAMETERS: f"ip/{HYPERPARAMETERS}",
}


def with_changes(settings: Settings, changes: Iterable[Change]) -> Settings:
    """A file that the source does not give stays unknown, as a change is not the whole of it."""
    for change in changes:
        if change.kind == "starts":
            settings = replace(settings, parameters=settings.parameters | change.values)
        elif change.kind == "hyperparameters" and settings.hyperparameters:
            settings = replace(settings, hyperparameters=settings.hyperparameters | change.values)
        elif change.kind == "actions" and settings.action_space:
            settings = replace(settings, action_space=_merged(settings.action_space, change.values))
    return settings


def _merged(space: Any, values: dict[Any, Any]) -> Any:
    """No action is added, dropped or moved, since a policy knows each only by its index."""
    if isinstance(space, dict):
        return {name: ends | values.get(name, {}) for name, ends in space.items()}
    return [action | values.get(index, {}) for index, action in enumerate(space)]


def custom_files(settings: Settings, cleaner: Cleaner) -> dict[str, bytes]:
    """Those that the source tells in full, by name. The reward is the racer's text, untouched."""
    documents = {METADATA: _metadata(settings), HYPERPARAMETERS: settings.hyperparameters}
    texts = {
        name: json.dumps(cleaner.settings(document), indent=2) + "\n"
        for name, document in documents.items()
        if document
    }
    if settings.reward_code:
        texts[REWARD] = settings.reward_code
    return {name: text.encode(errors="replace") for name, text in texts.items()}


def _metadata(settings: Settings) -> dict[str, Any]:
    space = settings.space
    numbers = [space.steering, space.speed] if space.continuous else space.actions
    if not numbers or np.isnan(np.array(numbers, float)).any():
        return {}
    actions: Any = settings.action_space
    if not space.continuous:
        actions = [action | {"index": index} for index, action in enumerate(actions)]
    return settings.model_metadata | {"action_space": actions}
