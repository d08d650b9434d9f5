"""Trials that a source holds twice, as when `sweep.zip` lies beside its unpacked folder."""

from collections import defaultdict

import numpy as np
import pandas as pd

from analysis_helpers.experiments.trials import Trial
from analysis_helpers.sources.archives import SUFFIX

_COUNTED_HERE = ("step", "episode")  # Over all workers, so they change as more rows come in.


def find_copies(trials: dict[str, Trial]) -> dict[str, str]:
    """For each copy, its original: the longer, or else the wider, or else the one not packed."""

    def preference(name: str) -> tuple[int, int, int]:
        return -trials[name].rows, -len(trials[name].columns), len(_archives(name))

    originals: dict[tuple, list[str]] = defaultdict(list)
    copies = {}
    for name in sorted(trials, key=preference):
        alike = originals[_settings_and_start(trials[name])]
        for other in alike:
            if _cannot_be_a_rerun(name, other, trials) and _holds(trials[other], trials[name]):
                copies[name] = other
                break
        else:
            alike.append(name)
    return copies


def _settings_and_start(trial: Trial) -> tuple:
    """Equal in a copy, and cheap to look up, so that few pairs need comparing."""
    start = np.array([trial.columns[name][0] for name in ("time", "episode_return")])
    return frozenset(trial.settings.items()), np.nan_to_num(start).tobytes()


def _cannot_be_a_rerun(name: str, other: str, trials: dict[str, Trial]) -> bool:
    """A seeded run can give the same rows again, but begins later, and seldom at the same pace."""
    trial = trials[name]
    if trial.started and trials[other].started:
        return trial.started == trials[other].started
    timed = bool(trial.settings) and not np.isnan(trial.columns["time"]).all()
    return timed or _archives(name) != _archives(other)


def _archives(name: str) -> list[str]:
    return [part for part in name.split("/") if SUFFIX.search(part)]


def _holds(whole: Trial, part: Trial) -> bool:
    """Whether every row of `part` is in `whole`. It may have been taken earlier, or thinned."""
    shared = [name for name in part.columns if name in whole.columns and name not in _COUNTED_HERE]
    return bool(_row_hashes(part, shared).isin(_row_hashes(whole, shared)).all())


def _row_hashes(trial: Trial, names: list[str]) -> pd.Series:
    rows = np.column_stack([trial.columns[name] for name in names])
    rows[np.isnan(rows)] = np.nan  # There are several NaNs, which differ in their bits.
    return pd.util.hash_pandas_object(pd.DataFrame(rows), index=False)
