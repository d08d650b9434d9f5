"""Preview several rewards, each with several seeds, and rank them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.wording import between, listed
from analysis_helpers.run.measures import discount_for
from analysis_helpers.run.run import Run
from analysis_helpers.topics.reward.function import Reward, RewardError
from analysis_helpers.topics.reward.preview.inputs import track_for
from analysis_helpers.topics.reward.preview.preview import NO_FORECAST, Preview, preview_reward

RESTART = 1.0  # Seconds that a car loses in getting going again, on top of a penalty.


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Each reward's previews by seed, and why any reward has none. `place` names track and car."""

    previews: dict[str, list[Preview]]
    faults: dict[str, str]
    place: str

    @cached_property
    def order(self) -> list[str]:
        """Rewards with no habit in most seeds come first, and then the quicker in a race."""

        def badness(name: str) -> tuple[bool, float]:
            tries = self.previews[name]
            has_habit = np.mean([bool(preview.habits) for preview in tries]) > 0.5
            return bool(has_habit), float(np.median([*map(_race_time, tries)]))

        return sorted(self.previews, key=badness)

    def typical(self, name: str) -> Preview:
        """The preview of a reward's middle seed."""
        tries = sorted(self.previews[name], key=_race_time)
        return tries[(len(tries) - 1) // 2]

    @property
    def table(self) -> pd.DataFrame:
        """A row per reward, best first, with medians and ranges over its seeds."""
        rows = [{"reward": name, **_row(self.previews[name])} for name in self.order]
        rows += [{"reward": name, "habits": "does not run"} for name in self.faults]
        return pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name="rank"))

    @property
    def text(self) -> str:
        """The answer, each habit's evidence and each fault, a line each."""
        lines = []
        if self.previews:
            discount = discount_for(self.typical(self.order[0]).run, None)
            lines = [f"On {self.place}, at discount {discount:g}:", self._leader()]
        for name in self.order:
            seen = {
                h: why for preview in self.previews[name] for h, why in preview.evidence.items()
            }
            lines += [f"{name}: {why}" for why in seen.values()]
        lines += [f"{name} does not run. {fault}" for name, fault in self.faults.items()]
        return "\n".join([*lines, NO_FORECAST])

    def _leader(self) -> str:
        first, *rest = self.order
        row = _row(self.previews[first])
        if np.isnan(row["lap_time"]):
            return "No reward led to a finished lap." if rest else f"{first} finishes no lap."
        text = (
            f"{first} {'ranks first: it laps' if rest else 'laps'} in {row['lap_time']:.2f} s, "
            f"and finishes {row['finished_%']:.0f}% of its laps."
        )
        if not rest:
            return text
        ours, theirs = ([*map(_race_time, self.previews[name])] for name in (first, rest[0]))
        if min(len(ours), len(theirs)) == 1:
            return f"{text} One seed does not show how much of that is luck."
        if max(ours) > min(theirs) and not self.typical(rest[0]).habits:
            return f"{text} Some seeds of {rest[0]} did better, so the order is not settled."
        return text


def _race_time(preview: Preview) -> float:
    """Seconds a lap, if exits come at random (a Poisson process) and each costs its penalty."""
    if not preview.completion_rate:
        return np.inf
    off_track, crash = preview.run.settings.penalties
    exits = preview.run.episodes.query("not complete")["outcome"]
    crashes = (exits == "crashed").sum() / max(len(exits), 1)
    cost = RESTART + (1 - crashes) * off_track + crashes * crash
    return preview.lap_time - cost * np.log(preview.completion_rate)


def _row(tries: list[Preview]) -> dict[str, Any]:
    times = pd.Series([preview.lap_time for preview in tries]).dropna()
    finished = 100 * pd.Series([preview.completion_rate for preview in tries])
    counts = Counter(habit for preview in tries for habit in preview.habits)
    habits = [
        habit if count == len(tries) else f"{habit} ({count} of {len(tries)} seeds)"
        for habit, count in counts.most_common()
    ]
    return {
        "lap_time": times.median(),
        "lap_time_range": between(times.min(), times.max(), 2) if len(times) > 1 else None,
        "finished_%": finished.median(),
        "finished_range": between(finished.min(), finished.max(), 0) if len(tries) > 1 else None,
        "habits": listed(habits) or "none",
        "seeds": len(tries),
    }


def rankings(
    run_or_track: Any,
    rewards: Mapping[str, Reward],
    *,
    seeds: int,
    progress: Callable[[float], None] = lambda share: None,
    **options: Any,
) -> Iterator[Ranking]:
    """The ranking so far, after each preview. Every reward gets a seed before any gets another.

    `options` go to `preview_reward`. A reward that does not run is ranked last, with its fault.
    """
    previews: dict[str, list[Preview]] = {}
    faults: dict[str, str] = {}
    place = _place(run_or_track)
    tasks = list(product(range(seeds), rewards))

    def report(done: int, share: float) -> None:
        progress((done + share) / len(tasks))

    for done, (seed, name) in enumerate(tasks):
        if name in faults:
            continue
        try:
            preview = preview_reward(
                run_or_track, rewards[name], seed=seed, name=name, **options,
                progress=partial(report, done),
            )  # fmt: skip
            previews = previews | {name: [*previews.get(name, []), preview]}
        except RewardError as error:
            previews = {other: tries for other, tries in previews.items() if other != name}
            faults = faults | {name: str(error)}
        yield Ranking(previews, faults, place)


def _place(run_or_track: Any) -> str:
    if isinstance(run_or_track, Run):
        return f"the track and car of {run_or_track.label}"
    return f"{track_for(run_or_track).name}, with the default car"
