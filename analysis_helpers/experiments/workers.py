"""Join the files of a run's parallel workers, which are parts of one trial and not repeats."""

import numpy as np
import pandas as pd

from analysis_helpers.experiments.trials import Columns


def join_workers(workers: dict[int, Columns]) -> Columns:
    """All rows in time order, with `step` and `episode` counted over the whole run."""
    if len(workers) == 1:
        return next(iter(workers.values()))
    frames = []
    for number, columns in sorted(workers.items()):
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
