"""What a model may choose at each step, as its model_metadata.json gives it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from analysis_helpers.common.wording import counted


class Action(NamedTuple):
    """Degrees to the left, and m/s. NaN where the file does not say."""

    steering: float
    speed: float


class Bounds(NamedTuple):
    """The ends of a continuous range. NaN where the file does not say."""

    low: float
    high: float


@dataclass(frozen=True)
class ActionSpace:
    """A discrete space has `actions`, by index. A continuous one has bounds. Unknown: neither."""

    actions: tuple[Action, ...] = ()
    steering: Bounds | None = None
    speed: Bounds | None = None

    @property
    def continuous(self) -> bool:
        return self.speed is not None

    def __str__(self) -> str:
        if self.steering and self.speed:
            return "continuous: {:g}° to {:g}°, {:g} to {:g} m/s".format(
                *self.steering, *self.speed
            )
        return counted(len(self.actions), "discrete action") if self.actions else ""

    @classmethod
    def from_metadata(cls, space: list[Any] | dict[str, Any] | None) -> "ActionSpace":
        """Read the `action_space` of a model_metadata.json."""
        if isinstance(space, dict):
            return cls(steering=Bounds(**space["steering_angle"]), speed=Bounds(**space["speed"]))
        return cls(tuple(Action(each["steering_angle"], each["speed"]) for each in space or []))
