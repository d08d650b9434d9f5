"""An action space with other speeds. Every action keeps its index and its steering."""

from contextlib import suppress

import numpy as np

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.action_space import Action
from analysis_helpers.run.actions_taken import action_list, is_binned
from analysis_helpers.run.platform_limits import CONTINUOUS_SPEED
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.step import Change

SLOWEST, FASTEST = CONTINUOUS_SPEED  # Discrete actions may be slower, but then hardly move.
SLOW_ENOUGH = 1.0  # The platforms' default top speed, at which a sound reward learns any track.


def scaled(run: Run, factor: float, evidence: str, *, only_top: bool = False) -> Change | None:
    """The speeds times `factor`, or None if they can go no further that way."""
    bounds, actions = run.settings.space.speed, _actions(run)
    old = np.array(bounds or [action.speed for action in actions.values()], float)
    name = "a higher top speed" if only_top else f"{'higher' if factor > 1 else 'lower'} speeds"
    text = f"{'Raise' if factor > 1 else 'Lower'} {'the top speed' if only_top else 'every speed'}"
    percent = f"{abs(factor - 1):.0%}"
    if not len(old) or np.isnan(old).any():
        text += f" by {percent}, and keep the actions in their order."
        return Change("actions", name, text, evidence)
    wanted = np.where(only_top & (old < old.max()), old, (old * factor).round(2))
    # A speed that is already beyond a limit stays where it is.
    new = np.clip(wanted, np.minimum(old, SLOWEST), np.maximum(old, FASTEST))
    text += f" by {percent}" if (new == wanted).all() else f" by up to {percent}"
    if new.max() == old.max() or (factor < 1 and old.max() <= SLOW_ENOUGH):
        return None
    text += (
        f", so that speeds run from {new.min():.3g} to {new.max():.3g} m/s in place of "
        f"{old.min():.3g} to {old.max():.3g}"
    )
    if bounds:
        low, high = new.tolist()
        return Change("actions", name, f"{text}.", evidence, {"speed": {"low": low, "high": high}})
    values = {
        index: {"steering_angle": float(action.steering), "speed": speed}
        for (index, action), speed in zip(actions.items(), new.tolist(), strict=True)
        if speed != action.speed
    }
    return Change("actions", name, f"{text}. Keep the actions in their order.", evidence, values)


def _actions(run: Run) -> dict[int, Action]:
    """A discrete space by index: from the model's metadata, or else as the traces show it."""
    if run.settings.space.actions:
        return dict(enumerate(run.settings.space.actions))
    with suppress(NoDataError):
        if not is_binned(run):
            taken = action_list(run).itertuples()
            return {int(row.action): Action(row.steering, row.throttle) for row in taken}
    return {}
