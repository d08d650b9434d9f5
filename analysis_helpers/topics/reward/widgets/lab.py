"""A button that replays a reward function, and the views that follow it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.display import markup
from analysis_helpers.display.choice import Choice
from analysis_helpers.display.picker import Picker, dropdown
from analysis_helpers.display.source import typed_path
from analysis_helpers.run.measures import discount_for
from analysis_helpers.run.run import Run
from analysis_helpers.topics.reward import plots
from analysis_helpers.topics.reward.checks import ACCEPTED, describe_checks, replay_checks, trials
from analysis_helpers.topics.reward.compare import OldAndNew, logged_reward, reproduction
from analysis_helpers.topics.reward.function import Reward, RewardError, code_of
from analysis_helpers.topics.reward.preview.preview import NO_FORECAST
from analysis_helpers.topics.reward.ranking import Ranking, rankings
from analysis_helpers.topics.reward.replay import Replay, replay
from analysis_helpers.topics.reward.teaching import Check, preferred
from analysis_helpers.topics.reward.widgets.background import Background, Progress
from analysis_helpers.topics.reward.widgets.reward_input import PASTED, Chosen, RewardInput

DISCOUNTS = (0.5, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0)
OWN = "the run's own"  # Not None, at which a dropdown goes blank.
SEEDS = (1, 2, 3, 5)
RUN_FIRST = "This is the function as its cell last ran. After an edit, press Shift+Enter there."
SHOWN_CODE = 5000  # Characters. A function that lists a racing line goes on for screens.


class _Trial:
    """One replay of a function on a run, which serves all the views."""

    def __init__(self, run: Run, chosen: Chosen) -> None:
        self.run, self.chosen = run, chosen
        self._outcome: Replay | PitwallError
        try:
            self._outcome = replay(run, chosen.usable())
        except PitwallError as error:
            self._outcome = error

    @property
    def replay(self) -> Replay:
        if isinstance(self._outcome, PitwallError):
            raise self._outcome
        return self._outcome

    @property
    def rewards(self) -> pd.Series:
        """For the views below the checks."""
        if isinstance(self._outcome, PitwallError):
            raise NoDataError("The new function did not run: the checks above say why.")
        if np.isinf(self._outcome.rewards).any():
            raise NoDataError("The new function pays infinity: the checks above say where.")
        return self._outcome.rewards

    @cached_property
    def comparison(self) -> OldAndNew:
        return OldAndNew(self.run, logged_reward(self.run), self.rewards)

    def checks(self, discount: float | None) -> list[Check]:
        return [*replay_checks(self.run, self.replay.rewards, discount), *self._trials]

    @cached_property
    def _trials(self) -> list[Check]:
        return trials(self.run, self.chosen.usable(), is_file=self.chosen.is_file)


class RewardLab:
    """A new reward against the logged one, for the run in view. Each method is a notebook view.

    `new` and `original` are callables or paths. Replay reads a file again. Running a cell that
    defines `reward_function`, or `new` again, makes that the new one.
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
        self.new = RewardInput("New", new, also=(PASTED,))
        self.original = RewardInput("Original", original)
        options = {OWN: OWN, **{f"{factor:g}": factor for factor in DISCOUNTS}}
        if discount is not None:
            options[str(discount)] = discount
        self.discount = dropdown("Discount", options)
        self.discount.value = OWN if discount is None else discount
        self._latest: _Trial | None = None

    def reproduction(self) -> Picker:
        """How well the original function reproduces the logged rewards."""

        def draw(run: Run, function: Chosen) -> list[Any]:
            if function.reward is None and not function.fault:
                return ["Name the file of the function that this run was trained with."]
            try:
                text, misses = reproduction(run, function.usable())
            except RewardError as error:
                return [markup.sentence(error, fault=True)]
            return [text, markup.table(misses, "The first that differ") if len(misses) else None]

        return self.choice.show(draw, function=self.original.control)

    def checks(self) -> Picker:
        """What in the new function would waste a training job, with its code and first prints."""

        def draw(run: Run, function: Chosen, **_: Any) -> list[Any]:
            try:
                trial = self._trial(run)
                checks = trial.checks(self._discount)
            except RewardError as error:
                return [markup.sentence(f"{function.name} does not run. {error}", fault=True)]
            text = f"{function.name}: {describe_checks(checks)}"
            if run.track is not None and run.track.rebuilt:
                text += " The track is rebuilt, so its waypoints and widths are estimates."
            code = code_of(function.usable())[1]
            return [
                markup.sentence(text, fault=any(check.result == "fail" for check in checks)),
                pd.DataFrame(checks).sort_values("result", key=_worst_first, kind="stable"),
                markup.caption(RUN_FIRST) if callable(function.reward) else None,
                _folded("The code that was checked", code[:SHOWN_CODE]),
                _folded("What it printed first", trial.replay.printed),
            ]

        return self.choice.show(draw, function=self.new.control, discount=self.discount)

    def verdict(self) -> Picker:
        """Which reward is the better one to train on."""

        def draw(run: Run, **_: Any) -> Any:
            trial = self._trial(run)
            comparison = trial.comparison
            failed = [c.check for c in trial.checks(self._discount) if c.result == "fail"]
            return preferred(comparison, self._discount, [c for c in failed if c != ACCEPTED])

        return self.choice.show(draw, function=self.new.follower, discount=self.discount)

    def show(self, draw: Callable[..., Any], /, *shared: str, **controls: Any) -> Picker:
        """As `Choice.show`, of `draw(run, rewards, **controls)` with the new function's rewards."""

        def with_rewards(run: Run, function: Chosen, **values: Any) -> Any:
            if values.get("discount") == OWN:
                values["discount"] = discount_for(run, None)
            return draw(run, self._trial(run).rewards, **values)

        return self.choice.show(with_rewards, *shared, function=self.new.follower, **controls)

    def on_track(self) -> Picker:
        """Both rewards as maps."""
        return self._compare(plots.plot_on_track)

    def by_corner(self) -> Picker:
        """Both rewards in each corner and straight."""
        return self._compare(plots.plot_by_section)

    def by_action(self) -> Picker:
        """Both rewards for each action."""
        return self._compare(plots.plot_by_action)

    def along_episode(self) -> Picker:
        """Both rewards through the episode in view."""
        return self._compare(plots.plot_along_episode, "episode", discount=self.discount)

    def against_lap_time(self) -> Picker:
        """What each finished lap earns under both rewards."""
        return self._compare(plots.plot_against_lap_time, discount=self.discount)

    def previews(
        self,
        others: Mapping[str, Reward] | None = None,
        *,
        track: Any = None,
        seeds: int = 2,
        start: bool = False,
    ) -> Picker:
        """A button that previews the new function and `others`, and ranks them.

        The default car drives a given `track`, and needs no run. `start` waits for no press.
        """
        if not (isinstance(seeds, int) and seeds > 0):
            raise PitwallError(f"The number of seeds must be 1 or more, not {seeds!r}.")
        if not isinstance(others, Mapping | None):
            raise PitwallError('Give the rewards by name, as in {"mine": "reward_function.py"}.')
        self.track = widgets.Text(
            str(track or ""), description="Track", continuous_update=False,
            placeholder="Empty: this run's track, car and actions",
            style={"description_width": "initial"}, layout={"width": "380px"},
        )  # fmt: skip
        self.seeds = dropdown("Seeds", sorted({*SEEDS, seeds}))
        self.seeds.value = seeds

        def work(progress: Progress) -> Iterator[Ranking]:
            new: Chosen = self.new.follower.value
            yield from rankings(
                typed_path(self.track.value) or self.choice.run,
                {f"{new.name} (new)": new.usable(), **(others or {})},
                seeds=self.seeds.value, discount=self._discount, progress=progress,
            )  # fmt: skip

        def draw(outcome: tuple[Any, Ranking | None], **_: Any) -> list[Any]:
            remark, ranking = outcome
            if ranking is None:
                return [remark]
            return [remark, ranking.text, ranking.table, plots.plot_ranking(ranking)]

        follows = {"run": self.choice.current, "new": self.new.follower}
        settings = {"track": self.track, "seeds": self.seeds, "discount": self.discount}
        idle = f"Press Preview. It takes about 10 s for each reward and seed. {NO_FORECAST}"
        self.preview = Background("Preview", work, idle, [*follows.values(), *settings.values()])
        if start:
            self.preview.start(wait=True)
        return Picker(draw, **follows, **settings, outcome=self.preview.outcome)

    @property
    def _discount(self) -> float | None:
        return None if self.discount.value == OWN else self.discount.value

    def _compare(self, plot: Callable[..., Any], *shared: str, **controls: Any) -> Picker:
        def draw(run: Run, _rewards: pd.Series, **values: Any) -> Any:
            return plot(self._trial(run).comparison, **values)

        return self.show(draw, *shared, **controls)

    def _trial(self, run: Run) -> _Trial:
        chosen = self.new.follower.value
        if self._latest is None or (self._latest.run, self._latest.chosen) != (run, chosen):
            self._latest = _Trial(run, chosen)
        return self._latest


def _worst_first(results: pd.Series) -> pd.Series:
    return results.map(["fail", "unclear", "pass"].index)


def _folded(title: str, text: str) -> markup.Html | None:
    return markup.Html(markup.folded(title, f"<pre>{markup.text(text)}</pre>")) if text else None
