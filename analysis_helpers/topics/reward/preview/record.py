"""Make a Run of the preview's steps, by writing the simulator's trace and loading it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from analysis_helpers.load import load_run
from analysis_helpers.run.driven_track import DrivenTracks
from analysis_helpers.run.run import Run
from analysis_helpers.run.settings import Settings
from analysis_helpers.run.steps import CODE, STATUSES, STEP_SECONDS
from analysis_helpers.topics.reward.preview.fleet import Row
from analysis_helpers.track.geometry import Track


def as_run(
    rows: Row, actions: np.ndarray, rewards: np.ndarray, track: Track, settings: Settings, name: str
) -> Run:
    """`rows` holds whole episodes, one after another, each on a clock that starts at 0."""
    opens = rows.status == CODE["prepare"]
    seconds = np.where(opens, STEP_SECONDS, np.diff(rows.time, prepend=0))
    pairs = map("[{} {}]".format, rows.steering, rows.throttle)
    trace = pd.DataFrame({
        "episode": opens.cumsum() - 1,
        "steps": rows.step,
        "X": rows.x,
        "Y": rows.y,
        "yaw": rows.heading,
        "steer": rows.steering,
        "throttle": rows.throttle,
        "action": list(pairs) if settings.continuous else actions,
        "reward": rewards,
        "done": rows.done,
        "all_wheels_on_track": rows.on_track,
        "progress": rows.progress,
        "closest_waypoint": track.project(rows.x, rows.y).waypoint,
        "track_len": track.length,
        "tstamp": seconds.cumsum(),
        "episode_status": np.take(STATUSES, rows.status),
        "pause_duration": 0.0,
    })  # fmt: skip
    with TemporaryDirectory() as folder:
        path = Path(folder, "evaluation-simtrace", "0-iteration.csv")
        path.parent.mkdir()
        trace.to_csv(path, index=False)
        loaded = load_run(folder, cache=False)
    run = replace(
        loaded,
        model=name,
        name="preview",
        kind="preview",
        settings=settings,
        given_track=track,
        simulated=True,
    )
    # Known, where a search could take a car that turns round for one that drives the other way.
    run.placement = DrivenTracks([track], np.zeros(len(run.episodes), int), [])
    return run


def blank_run(track: Track, settings: Settings) -> Run:
    """A run of one step, on the start line. It tells `Params` the track and what stands on it."""
    x, y = track.center[0]
    row = Row(*np.array([[1, 0, x, y, 0, 0, 0, 0, 1, 0]]).T)
    row = row._replace(on_track=np.array([True]), status=np.array([CODE["prepare"]]))
    return as_run(row, np.zeros(1, int), np.zeros(1), track, settings, "blank")
