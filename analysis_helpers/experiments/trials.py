"""Experiments in memory: a row per trial, and every trial's curves in one long frame."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, Problem
from analysis_helpers.common.wording import some_of
from analysis_helpers.experiments.formats.tables import read_numbers, read_table
from analysis_helpers.sources.files import File

AXES = {"step": "Environment steps", "episode": "Episodes", "time": "Run time (s)"}
SIGNALS = {
    "episode_return": "Training return",
    "evaluation_return": "Evaluation return",
    "episode_length": "Episode length (steps)",
}
Columns = dict[str, np.ndarray]


@dataclass
class Trial:
    """One training run, as a reader hands it over."""

    columns: Columns
    settings: dict[str, Any]  # Flat. Empty when unknown.
    problems: list[Problem]


def with_standard_columns(logged: Columns, **standard: np.ndarray | None) -> Columns:
    """The axes and the common signals, then all else under the names it was logged with."""
    missing = np.full(len(next(iter(logged.values()), ())), np.nan)
    columns = {name: standard.pop(name, None) for name in (*AXES, *SIGNALS)} | standard
    own = {name: missing if values is None else values for name, values in columns.items()}
    taken = {"trial", "worker", *own}
    return own | {f"{k} (logged)" if k in taken else k: v for k, v in logged.items()}


@dataclass(repr=False, eq=False)
class Experiments:
    """What `load_experiments` returns. docs/experiments.md lists the columns."""

    name: str
    trials: pd.DataFrame
    curves: pd.DataFrame
    settings: dict[str, dict[str, Any]]  # Every setting of each trial, nested keys joined by "/".
    problems: pd.DataFrame
    dumps: dict[str, dict[tuple[int, int], File]] = field(default_factory=dict)

    @property
    def signals(self) -> list[str]:
        """The columns of `curves` that can be plotted, the common ones first."""
        names = [name for name in self.curves if name not in ("trial", "worker", *AXES)]
        return [name for name in names if name not in SIGNALS or self.curves[name].notna().any()]

    @property
    def axes(self) -> list[str]:
        """Those of "step", "episode" and "time" that some trial logged."""
        return [axis for axis in AXES if self.curves[axis].notna().any()]

    def episode_steps(self, trial: str, episode: int, *, worker: int = 0) -> pd.DataFrame:
        """A row per step of one episode, from Coach's per-episode dump. Read on demand."""
        dumps = self.dumps.get(trial, {})
        if (worker, episode) not in dumps:
            have = some_of([str(number) for owner, number in sorted(dumps) if owner == worker])
            raise NoDataError(f"No dump of episode {episode} in {trial!r}; it has {have}.")
        return pd.DataFrame(read_numbers(read_table(dumps[worker, episode].read())))

    def summary(self) -> str:
        formats = ", ".join(self.trials["format"].unique())
        trials = f"{len(self.trials):,} trial{'s' * (len(self.trials) != 1)}"
        return f"{self.name}: {trials} ({formats}), {len(self.curves):,} rows"

    def __repr__(self) -> str:
        return f"<Experiments {self.summary()}>"
