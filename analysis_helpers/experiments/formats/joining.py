"""Join the parts of one trial: workers that ran side by side, and sessions that ran in turn."""

import numpy as np
import pandas as pd

from analysis_helpers.experiments.trials import Columns


def join_workers(workers: list[tuple[int, Columns]]) -> Columns:
    """Numbered workers' rows in time order, with `step` and `episode` counted over them all."""
    workers = [(number, columns) for number, columns in workers if columns]
    if len(workers) < 2:
        return workers[0][1] if workers else {}
    frames = []
    for number, columns in sorted(workers, key=lambda worker: worker[0]):
        frame = pd.DataFrame(columns).assign(worker=float(number))
        only_evaluates = frame["episode_return"].isna().all() and frame["evaluation_return"].count()
        frame["own episode"] = frame["episode"]
        for counter in ("step", "episode"):
            gained = frame[counter].diff().fillna(frame[counter].iloc[:1]).clip(lower=0)
            frame[counter] = 0.0 if only_evaluates else gained
        frames.append(frame)
    rows = pd.concat(frames, ignore_index=True)
    rows = rows.sort_values("time" if rows["time"].notna().all() else "own episode", kind="stable")
    rows[["step", "episode"]] = rows[["step", "episode"]].cumsum()
    del rows["own episode"]
    return {str(name): column.to_numpy(np.float64) for name, column in rows.items()}


def changes(values: np.ndarray) -> np.ndarray:
    """Each value less the last one logged before it. NaN where either is missing."""
    return values - _last_before(values)


def carried_on(counter: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    """A counter or clock that began again from zero at `restarts`, as if it had kept running."""
    return counter + np.nancumsum(np.where(restarts, _last_before(counter), 0))


def _last_before(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).ffill().shift().to_numpy()


def in_order_of(key: np.ndarray, logged: Columns) -> Columns:
    """Undo the sorting of rows in a spreadsheet."""
    order = np.argsort(key, kind="stable")
    return {name: values[order] for name, values in logged.items()}
