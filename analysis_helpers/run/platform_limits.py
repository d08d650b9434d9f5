"""What DeepRacer on AWS accepts, from its API's model. DeepRacer-for-Cloud checks none of it."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from analysis_helpers.run.action_space import ActionSpace, Bounds

ACTION_COUNT = Bounds(2, 30)
STEERING = Bounds(-30.0, 30.0)  # Degrees. A continuous range must also include 0.
DISCRETE_SPEED = Bounds(0.1, 4.0)  # m/s.
CONTINUOUS_SPEED = Bounds(0.5, 4.0)
HYPERPARAMETERS = {
    "lr": Bounds(1e-8, 1e-3),
    "num_epochs": Bounds(3, 10),
    "num_episodes_between_training": Bounds(1, 100),
    "beta_entropy": Bounds(0, 1),
    "discount_factor": Bounds(0, 1),
    "e_greedy_value": Bounds(0, 1),
}
REWARD_CHARACTERS = 140_000


def beyond_limits(space: ActionSpace, hyperparameters: Mapping[str, Any]) -> list[str]:
    """A phrase for each value that DeepRacer on AWS would refuse."""
    checks: list[tuple[str, Any, Bounds]] = [
        (name, hyperparameters[name], limits)
        for name, limits in HYPERPARAMETERS.items()
        if name in hyperparameters
    ]
    if space.actions:
        checks.append(("the number of actions", len(space.actions), ACTION_COUNT))
    for index, action in enumerate(space.actions):
        checks.append((f"the steering of action {index}", action.steering, STEERING))
        checks.append((f"the speed of action {index}", action.speed, DISCRETE_SPEED))
    if space.steering and space.speed:
        checks += [
            ("the lowest steering", space.steering.low, Bounds(STEERING.low, 0)),
            ("the highest steering", space.steering.high, Bounds(0, STEERING.high)),
            ("the lowest speed", space.speed.low, CONTINUOUS_SPEED),
            ("the highest speed", space.speed.high, CONTINUOUS_SPEED),
        ]
    return [
        f"{name} is {value}, and must be from {low:g} to {high:g}"
        for name, value, (low, high) in checks
        if not (isinstance(value, Real) and low <= float(value) <= high)
    ]
