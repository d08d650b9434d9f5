"""Experiments in memory: a row per trial, and every trial's curves in one long frame."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, Problem
from analysis_helpers.common.wording import counted, some_of
from analysis_helpers.experiments.formats.settings import differing, short_names

AXES = {"step": "Environment steps", "episode": "Episodes", "time": "Run time (s)"}
SIGNALS = {
    "episode_return": "Training return",
    "evaluation_return": "Evaluation return",
    "episode_length": "Episode length (steps)",
}
# What Tune logs about itself, which nobody would want a notebook to open on.
_BOOKKEEPING = re.compile(
    r"done|should_checkpoint|timestamp|training_iteration|warmup_time|event_(step|time)"
    r"|(time|timesteps|episodes|iterations)_(this_iter|total|since_restore)(_s)?|(config|perf)/.*"
)
Columns = dict[str, np.ndarray]
Dumps = dict[tuple[int, int], Callable[[], Columns]]  # By worker and episode: reads its steps.


@dataclass
class Trial:
    """One training run, as a reader hands it over."""

    columns: Columns = field(default_factory=dict)  # From `with_standard_columns`, if it has rows.
    settings: dict[str, Any] = field(default_factory=dict)  # Flat. Empty when unknown.
    problems: list[Problem] = field(default_factory=list)
    learner: str = ""  # Tells it from others that logged to the same file.
    started: str = ""  # When it began, if its files say. Tells a rerun from a copy.

    @property
    def rows(self) -> int:
        return len(self.columns["step"])


def with_standard_columns(logged: Columns, **standard: np.ndarray | None) -> Columns:
    """The axes and the common signals, then all else under the names it was logged with."""
    missing = np.full(len(next(iter(logged.values()), ())), np.nan)
    columns = dict.fromkeys([*AXES, *SIGNALS]) | standard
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
    dumps: dict[str, Dumps] = field(default_factory=dict)

    @property
    def signals(self) -> list[str]:
        """The columns of `curves` that can be plotted, common ones first, bookkeeping last."""
        names = [name for name in self.curves if name not in ("trial", "worker", *AXES)]
        names.sort(key=lambda name: bool(_BOOKKEEPING.fullmatch(name)))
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
        return pd.DataFrame(dumps[worker, episode]())

    def summary(self) -> str:
        formats = ", ".join(self.trials["format"].unique())
        trials = counted(len(self.trials), "trial")
        return f"{self.name}: {trials} ({formats}), {len(self.curves):,} rows"

    def __repr__(self) -> str:
        return f"<Experiments {self.summary()}>"


def curve_table(trials: dict[str, Trial]) -> pd.DataFrame:
    """Every trial's rows, end to end. One block of memory is filled, as pd.concat would copy."""
    sizes = [trial.rows for trial in trials.values()]
    names = dict.fromkeys([*AXES, *SIGNALS, *(n for t in trials.values() for n in t.columns)])
    places = {name: place for place, name in enumerate(names)}
    values = np.full((len(names), sum(sizes)), np.nan)
    for trial, end in zip(trials.values(), np.cumsum(sizes), strict=True):
        for name, column in trial.columns.items():
            values[places[name], end - trial.rows : end] = column
    curves = pd.DataFrame(values.T, columns=list(names), copy=False)
    curves.insert(0, "trial", pd.Index(list(trials)).repeat(sizes))
    return curves


def trial_table(trials: dict[str, Trial], formats: dict[str, str]) -> pd.DataFrame:
    """A row for each trial: how far it got, then each setting that differs between trials."""
    table = pd.DataFrame(
        {"trial": name, "format": formats[name], "rows": trial.rows} | _reached(trial)
        for name, trial in trials.items()
    )
    varied = differing(trial.settings for trial in trials.values() if trial.settings)
    settings = {}
    for key, name in short_names(varied).items():
        title = f"{name} (setting)" if name in table else name
        settings[title] = [trial.settings.get(key) for trial in trials.values()]
    return pd.concat([table, pd.DataFrame(settings)], axis=1)


def _reached(trial: Trial) -> dict[str, float]:
    def logged(name: str) -> np.ndarray:
        values = trial.columns[name]
        values = values[~np.isnan(values)]
        return values if len(values) else np.array([np.nan])

    returns, evaluations = logged("episode_return"), logged("evaluation_return")
    return {
        "steps": logged("step").max(),
        "episodes": logged("episode").max(),
        "run_time": logged("time").max(),
        "best_return": returns.max(),
        "final_return": returns[-1],
        "best_evaluation": evaluations.max(),
        "final_evaluation": evaluations[-1],
    }
