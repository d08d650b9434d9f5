"""The Run: one training, evaluation or leaderboard job. docs/columns.md describes its tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import Problem
from analysis_helpers.run.driven_track import DrivenTracks, place
from analysis_helpers.run.iterations import summarise_iterations
from analysis_helpers.run.settings import Settings
from analysis_helpers.track.geometry import Track

T = TypeVar("T")


@dataclass(eq=False, repr=False)
class Run:
    """One job, as plain frames. `steps` and `episodes` are sorted by `episode`."""

    model: str
    name: str
    kind: str
    settings: Settings
    steps: pd.DataFrame
    episodes: pd.DataFrame
    metrics: pd.DataFrame
    updates: pd.DataFrame
    trainer_episodes: pd.DataFrame
    events: pd.DataFrame
    checkpoints: pd.DataFrame
    load_problems: list[Problem] = field(default_factory=list)
    given_track: Any = None  # The caller's `track=`.
    track_files: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)
    # The reward function's prints by step, for one episode. Read from the log on demand.
    prints: Callable[[int], dict[int, str]] = lambda episode: {}
    simulated: bool = False  # The demo or a preview made it, and not DeepRacer's simulator.
    memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def label(self) -> str:
        """What charts, tables and findings call it: the model, the job, and if it is simulated."""
        job = self.name.removeprefix(f"{self.model}/")
        names = self.model if job == self.model else f"{self.model}, {job}"
        return f"{names} (simulated)" if self.simulated else names

    @cached_property
    def placement(self) -> DrivenTracks:
        """Worked out on first use, since finding a track can mean a download or a rebuild."""
        return place(self.steps, self.episodes, self.settings, self.given_track, self.track_files)

    @property
    def track(self) -> Track | None:
        """The track in driving order, or None if none fits and none can be rebuilt."""
        return self.placement.track

    @cached_property
    def iterations(self) -> pd.DataFrame:
        """A row per iteration."""
        return summarise_iterations(self.episodes, self.metrics, self.settings.first_checkpoint)

    @property
    def problems(self) -> pd.DataFrame:
        """Everything skipped, repaired or doubtful: `file`, `reason` and `line`."""
        rows = [*self.load_problems, *self.placement.problems]
        return pd.DataFrame(rows, columns=Problem._fields).astype({"line": "Int64"})

    def __repr__(self) -> str:
        size = f"{len(self.episodes):,} episodes, {len(self.steps):,} steps"
        return f"<Run {self.name!r} of model {self.model!r}: {size}>"


def per_run(function: Callable[[Run], T]) -> Callable[[Run], T]:
    """Keep `function(run)` for as long as the run lives. Callers must not change the result."""

    @wraps(function)
    def remembered(run: Run) -> T:
        if function not in run.memo:
            run.memo[function] = function(run)
        return run.memo[function]

    return remembered


def driving(steps: pd.DataFrame) -> np.ndarray:
    """Mask of the rows where the action was applied and the reward function called."""
    return ~steps["status"].isin(["prepare", "pause", "park"]).to_numpy()
