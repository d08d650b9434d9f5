"""One episode of one run, and how it is named."""

from typing import NamedTuple

import pandas as pd

from analysis_helpers.common.wording import counted
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.selection import one_episode
from analysis_helpers.track.geometry import Track


class Lap(NamedTuple):
    """One episode of one run, finished or not, as the simulator counts laps. See `as_lap`."""

    run: Run
    episode: int

    @property
    def row(self) -> pd.Series:
        return _row(self.run, self.episode)

    @property
    def rows(self) -> pd.DataFrame:
        """`row` as a table, for what takes several episodes."""
        return self.run.episodes.iloc[self.row.name : self.row.name + 1]

    @property
    def track(self) -> Track | None:
        number = self.run.placement.track_of[self.row.name]
        return self.run.placement.tracks[number] if number >= 0 else None

    @property
    def name(self) -> str:
        """Laps count from 1, as the simulator's trials do."""
        training = self.run.kind == "training"
        return f"episode {self.episode}" if training else f"lap {self.episode + 1}"

    @property
    def result(self) -> str:
        """Such as "13.421 s, 1 reset" or "off track at 37%"."""
        row = self.row
        if not row["complete"]:
            ending = str(row["outcome"]).replace("_", " ").replace("unfinished", "log ends")
            return f"{ending} at {max(row['progress'], 0):.0f}%"
        time = f"{row['time']:.3f} s" if pd.notna(row["time"]) else "start not logged"
        return f"{time}, {counted(row['resets'], 'reset')}" if row["resets"] else time


_row = per_run(one_episode)

LapLike = Run | tuple[Run, int | None]


def as_lap(lap: LapLike) -> Lap:
    """A run stands for its best lap, and (run, episode) for that episode."""
    run, episode = (lap, None) if isinstance(lap, Run) else lap
    return Lap(run, int(one_episode(run, episode)["episode"]))


def job_name(run: Run) -> str:
    """A run's name without its model's."""
    return run.name.removeprefix(f"{run.model}/")
