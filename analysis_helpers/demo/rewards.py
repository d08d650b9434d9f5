"""The simulated models' reward functions: as the racer's file, and the same sums on arrays."""

import numpy as np
import pandas as pd

_BANDS = """\
    share = params["distance_from_center"] / params["track_width"]
    if share <= 0.1:
        reward = 1.0
    elif share <= 0.25:
        reward = 0.5
    elif share <= 0.5:
        reward = 0.1
    else:
        reward = 0.001
"""
SOURCES = {
    "slow": f'''\
def reward_function(params):
    """Stay near the centre line."""
{_BANDS}    return reward
''',
    "fast": '''\
def reward_function(params):
    """Go fast, and keep the wheels on the track."""
    if not params["all_wheels_on_track"]:
        return 0.001
    share = params["distance_from_center"] / params["track_width"]
    return params["speed"] ** 2 * (1 - 0.5 * share) / 4
''',
    "even": '''\
last = {"progress": 0.0}


def reward_function(params):
    """Pay for each percent of the lap once, however long it takes."""
    gain = params["progress"] - last["progress"] if params["steps"] > 2 else 0.0
    last["progress"] = params["progress"]
    return gain
''',
}


def pay(kind: str, steps: pd.DataFrame) -> np.ndarray:
    """What `SOURCES[kind]` returns on each row, and 0 where the simulator does not call it."""
    share = steps["share"].to_numpy()
    if kind == "slow":
        reward = np.select([share <= 0.1, share <= 0.25, share <= 0.5], [1.0, 0.5, 0.1], 0.001)
    elif kind == "fast":
        reward = np.where(steps["on_track"], steps["throttle"] ** 2 * (1 - 0.5 * share) / 4, 0.001)
    else:
        reward = np.where(steps["step"] > 2, np.diff(steps["progress"], prepend=0), 0)
    return np.where(steps["status"].isin(["prepare", "pause"]), 0.0, reward)
