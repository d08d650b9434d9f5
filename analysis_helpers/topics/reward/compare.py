"""An old and a new reward on the same steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run import actions_taken, measures, selection
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import sections, step_sections
from analysis_helpers.topics.reward.function import Reward
from analysis_helpers.topics.reward.params import called
from analysis_helpers.topics.reward.replay import replay_reward

# A text log keeps four decimals of the reward, and of the position that it came from.
ABSOLUTE, RELATIVE = 1e-4, 1e-3
# The right function misses only the few steps that such rounding moves across the edge of a band.
REPRODUCED = 0.995
MOSTLY_REPRODUCED = 0.8  # A different function would hardly match this share by chance.
MISSES_SHOWN = 5


def logged_reward(run: Run) -> pd.Series:
    """What the racer's function paid, NaN where it was not called."""
    if not run.own_reward:
        raise NoDataError("Evaluations and races log a built-in reward, not yours.")
    selection.select_episodes(run)
    return run.steps["reward"].where(called(run))


def reproduction(run: Run, function: Reward) -> tuple[str, pd.DataFrame]:
    """How well `function` reproduces the logged rewards: a sentence, and the first misses."""
    logged, replayed = logged_reward(run), replay_reward(run, function)
    rows = np.flatnonzero(logged.notna() & ~np.isclose(replayed, logged, RELATIVE, ABSOLUTE))
    calls = int(logged.count())
    share = 1 - len(rows) / max(calls, 1)
    percent = np.floor(1e4 * share) / 100  # Rounded down, so that 100% means all.
    text = (
        f"The original function reproduces {calls - len(rows):,} of {calls:,} logged rewards "
        f"({percent:.2f}%)."
    )
    if share < REPRODUCED:
        text += " So it may not be the function that this run was trained with."
        if run.track is not None and run.track.rebuilt:
            text += " Also, the track is rebuilt: its waypoints and widths are estimates."
        elif share > MOSTLY_REPRODUCED:
            text += " Or it keeps state, which the untraced evaluation episodes also changed."
    first = rows[:MISSES_SHOWN]
    misses = run.steps.iloc[first][["episode", "step", "status", "waypoint"]]
    return text, misses.assign(logged=logged.iloc[first], replayed=replayed.iloc[first])


@dataclass(frozen=True, eq=False, repr=False)
class OldAndNew:
    """`old` and `new` are aligned with `run.steps`.

    The size of a reward makes little difference to training, so the tables give each in units of
    its own mean absolute value per step.
    """

    run: Run
    old: pd.Series
    new: pd.Series

    @property
    def rewards(self) -> dict[str, pd.Series]:
        return {"old": self.old, "new": self.new}

    @cached_property
    def units(self) -> pd.Series:
        """The mean absolute value of each reward."""
        return pd.Series({name: paid.abs().mean() or 1.0 for name, paid in self.rewards.items()})

    def by_section(self) -> pd.DataFrame:
        """A row per corner and straight: `section`, and the mean `old` and `new` reward."""
        where = step_sections(self.run).cat.codes
        return self._means(sections(self.run)[["section"]], lambda steps: where[steps.index])

    def by_action(self) -> pd.DataFrame:
        """A row per action or bin that was used: `label`, and the mean `old` and `new` reward."""
        space = actions_taken.action_list(self.run)
        table = self._means(space, lambda steps: actions_taken.action_rows(self.run, steps))
        return table.dropna(subset="old").sort_values(["throttle", "steering"], ignore_index=True)

    def by_lap(self, discount: float) -> pd.DataFrame:
        """A row per finished lap: its `time`, and the `old` and `new` return from its start."""
        laps = selection.select_episodes(self.run, "complete").dropna(subset="time")
        if laps.empty:
            raise NoDataError("No finished lap of this run has a time.")
        returns = []
        for batch in selection.batches(laps):
            steps = selection.steps_of(self.run, batch)
            starts = ~steps["episode"].duplicated().to_numpy()
            returns.append(self._returns(steps, discount)[starts])
        return laps[["episode", "iteration", "time"]].join(pd.concat(returns).set_axis(laps.index))

    def along(self, episode: int, discount: float) -> pd.DataFrame:
        """An episode's steps: `old` and `new`, and `old_return` and `new_return` from there on."""
        steps = selection.steps_of(self.run, selection.select_episodes(self.run, episode))
        returns = self._returns(steps, discount).add_suffix("_return")
        return (self._paid(steps) / self.units).join(returns)

    def _returns(self, steps: pd.DataFrame, discount: float) -> pd.DataFrame:
        episode = steps["episode"].to_numpy()
        returns = {
            name: measures.discounted(paid[steps.index].to_numpy(), episode, discount)
            for name, paid in self.rewards.items()
        }
        return pd.DataFrame(returns, steps.index) / self.units

    def _means(
        self, table: pd.DataFrame, row_of: Callable[[pd.DataFrame], np.ndarray]
    ) -> pd.DataFrame:
        """`table` with the mean rewards of the steps that `row_of` puts in each of its rows."""
        sums, counts = [], []
        for batch in selection.batches(self.run.episodes):
            steps = selection.steps_of(self.run, batch)
            paid = self._paid(steps).set_axis(np.asarray(row_of(steps))).dropna()
            sums.append(paid.groupby(level=0).sum())
            counts.append(paid.groupby(level=0).count())
        total, count = (pd.concat(parts).groupby(level=0).sum() for parts in (sums, counts))
        return table.reset_index(drop=True).join(total / count / self.units)

    def _paid(self, steps: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({name: paid[steps.index] for name, paid in self.rewards.items()})
