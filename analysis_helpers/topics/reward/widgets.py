"""A button that replays a reward function, and the views that follow it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import ipywidgets as widgets
import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.display import markup
from analysis_helpers.display.choice import Choice
from analysis_helpers.display.picker import Control, Picker, dropdown, row
from analysis_helpers.display.source import typed_path
from analysis_helpers.run.measures import discount_for
from analysis_helpers.run.run import Run
from analysis_helpers.topics.reward import plots
from analysis_helpers.topics.reward.checks import checks
from analysis_helpers.topics.reward.compare import OldAndNew, logged_reward, reproduction
from analysis_helpers.topics.reward.function import Reward, RewardError
from analysis_helpers.topics.reward.replay import Replay, replay
from analysis_helpers.topics.reward.teaching import preferred

DISCOUNTS = (0.5, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0)
OWN = "the run's own"  # Not None, at which a dropdown goes blank.


class _Chosen(NamedTuple):
    """A control's value. The count makes each press a change, even to the same function."""

    reward: Reward | None
    presses: int


class RewardLab:
    """A new reward against the logged one, for the run in view. Each method is a notebook view.

    `new` and `original` are callables or paths. Replay reads a file again, and takes a function as
    its cell last defined it.
    """

    def __init__(
        self,
        choice: Choice,
        new: Reward,
        *,
        original: Reward | None = None,
        discount: float | None = None,
    ) -> None:
        self.choice = choice
        self.new, self.original = _RewardInput("New", new), _RewardInput("Original", original)
        options = {OWN: OWN, **{f"{factor:g}": factor for factor in DISCOUNTS}}
        if discount is not None:
            options[str(discount)] = discount
        self.discount = dropdown("Discount", options)
        self.discount.value = OWN if discount is None else discount
        self._replayed: tuple[Any, Replay | PitwallError] | None = None
        self._compared: OldAndNew | None = None

    def reproduction(self) -> Picker:
        """How well the original function reproduces the logged rewards."""

        def draw(run: Run, function: _Chosen) -> list[Any]:
            if function.reward is None:
                return ["Name the file of the function that this run was trained with."]
            try:
                text, misses = reproduction(run, function.reward)
            except RewardError as error:
                return [markup.sentence(error, fault=True)]
            return [text, markup.table(misses, "The first that differ") if len(misses) else None]

        return self.choice.show(draw, function=self.original.control)

    def checks(self) -> Picker:
        """What in the new function would waste a training job, and the start of its prints."""

        def draw(run: Run, function: Any, discount: Any) -> list[Any]:
            found = self._replay(run)
            if isinstance(found, RewardError):
                return [markup.sentence(found, fault=True)]
            if isinstance(found, PitwallError):
                raise found
            table = pd.DataFrame(checks(run, found.rewards, _discount(run, discount)))
            failed = table["check"][table["result"] == "fail"].tolist()
            text = f"Failed: {'; '.join(failed)}." if failed else "No check failed."
            if run.track is not None and run.track.rebuilt:
                text += " The track is rebuilt, so its waypoints and widths are estimates."
            prints = "<details><summary>What it printed first</summary><pre>{}</pre></details>"
            printed = markup.Html(prints.format(markup.text(found.printed)))
            return [
                markup.sentence(text, fault=bool(failed)),
                table,
                printed if found.printed else None,
            ]

        return self.choice.show(draw, function=self.new.control, discount=self.discount)

    def verdict(self) -> Picker:
        """Which reward better prefers fast, safe driving."""
        return self._show(preferred, discount=self.discount)

    def on_track(self) -> Picker:
        """Both rewards as maps."""
        return self._show(plots.plot_on_track)

    def by_corner(self) -> Picker:
        """Both rewards in each corner and straight."""
        return self._show(plots.plot_by_section)

    def by_action(self) -> Picker:
        """Both rewards for each action."""
        return self._show(plots.plot_by_action)

    def along_episode(self) -> Picker:
        """Both rewards through the episode in view."""
        return self._show(plots.plot_along_episode, "episode", discount=self.discount)

    def against_lap_time(self) -> Picker:
        """What each finished lap earns under both rewards."""
        return self._show(plots.plot_against_lap_time, discount=self.discount)

    def _show(self, draw: Callable[..., Any], *shared: str, **controls: Any) -> Picker:
        def compare(run: Run, function: Any, **values: Any) -> Any:
            if "discount" in values:
                values["discount"] = _discount(run, values["discount"])
            return draw(self._comparison(run), **values)

        return self.choice.show(compare, *shared, function=self.new.follower, **controls)

    def _comparison(self, run: Run) -> OldAndNew:
        found = self._replay(run)
        if isinstance(found, PitwallError):
            raise NoDataError("The new function did not run: the checks above say why.")
        if self._compared is None or self._compared.new is not found.rewards:
            if np.isinf(found.rewards).any():
                raise NoDataError("The new function pays infinity: the checks above say where.")
            self._compared = OldAndNew(run, logged_reward(run), found.rewards)
        return self._compared

    def _replay(self, run: Run) -> Replay | PitwallError:
        """One replay serves all the views, until the run changes or Replay is pressed."""
        key = run, self.new.presses
        if self._replayed is None or self._replayed[0] != key:
            try:
                self._replayed = key, replay(run, self.new.control.value.reward)
            except PitwallError as error:
                self._replayed = key, error
        return self._replayed[1]


def _discount(run: Run, chosen: Any) -> float:
    return discount_for(run, None if chosen == OWN else chosen)


class _RewardInput:
    """A box for a file's path and a Replay button. An empty box means the function of a cell."""

    def __init__(self, label: str, given: Reward | None) -> None:
        self.function = given if callable(given) else None
        self.namespace = getattr(given, "__globals__", {})
        names = [name for name, value in self.namespace.items() if value is given]
        self.name = next((name for name in names if not name.startswith("_")), None)
        self.path = widgets.Text(
            "" if callable(given) or given is None else str(given),
            placeholder=f"{self.name}, from its cell" if self.name else "reward_function.py",
            description=f"{label} file",
            style={"description_width": "initial"},
            layout={"width": "480px"},
        )
        self.button = widgets.Button(
            description="Replay", button_style="primary", icon="play",
            layout={"margin": "2px 14px 2px 2px"},
        )  # fmt: skip
        self.button.on_click(self._press)
        self.presses = 0
        self.control = Control(self._current(), row(self.path, self.button))
        self.follower = Control(self.presses)

    def _current(self) -> _Chosen:
        typed = typed_path(self.path.value)
        return _Chosen(typed or self.namespace.get(self.name, self.function), self.presses)

    def _press(self, _button: Any) -> None:
        self.presses += 1
        self.button.disabled = True
        try:
            self.control.value = self._current()
            self.follower.value = self.presses
        finally:
            self.button.disabled = False
