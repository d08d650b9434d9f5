"""Simulated traces on a small made-up circuit, in which every value is known."""

import json

import numpy as np

import analysis_helpers as ah
from analysis_helpers.track.geometry import Track
from tests.writers import HEADER

ACTIONS = [{"steering_angle": 12.345678, "speed": 4 / 3}, {"steering_angle": -30.0, "speed": 2.0}]


def circuit(wobble=0.25, clockwise=False, waypoints=60):
    """Its width varies, its centre is not midway, and one waypoint is repeated."""
    angle = np.linspace(0, 2 * np.pi, waypoints + 1)
    angle = np.r_[angle[:8], angle[7:-1], 0] * (-1 if clockwise else 1)
    radius = 3 * (1 + wobble * np.sin(3 * angle))
    rays = np.column_stack([np.cos(angle), np.sin(angle)])
    shifts = 0, -0.4 - 0.2 * wobble * np.cos(angle), 0.5
    return Track("circuit", *(rays * (radius + shift)[:, None] for shift in shifts))


def drive(track, episode, *, speed=1.5, share=1.0, weave=0.3, numbered=None):
    """The rows of an episode that covers `share` of a lap. `speed` may be a function of metres."""
    along = [0.0]
    while along[-1] < share * track.length:
        along.append(along[-1] + (speed(along[-1]) if callable(speed) else speed) / 15)
    along = np.array(along)
    start = 0.37 + episode * 0.05 * track.length
    center = track.point_at(start + along)
    left = track.point_at(start + along, 1) - center
    offset = weave * np.sin(along + episode)
    x, y = (center + offset[:, None] * left).T
    heading = np.degrees(np.arctan2(-left[:, 0], left[:, 1]))
    waypoint = (numbered or track).project(x, y).waypoint
    end = "lap_complete" if share >= 1 else "off_track"
    statuses = ["prepare", *["in_progress"] * (len(x) - 2), end]
    return [
        [
            *(episode, at + 1.0, x[at], y[at], heading[at], *ACTIONS[at % 2].values(), at % 2),
            *(float(at > 0), status == end, abs(offset[at]) < 0.28),
            *(min(100 * along[at] / track.length, 100), waypoint[at], track.length),
            *(60 * episode + at / 15 + 1, status, 0.0),
        ]
        for at, status in enumerate(statuses)
    ]


def write_run(folder, track, workers, *, per_iteration=5, header=HEADER, race_type=None):
    """Load the run of these workers, each a list of episodes, through its files."""
    for worker, episodes in enumerate(workers):
        traces = folder / str(worker) / "training-simtrace"
        traces.mkdir(parents=True)
        for first in range(0, len(episodes), per_iteration):
            rows = [row for episode in episodes[first : first + per_iteration] for row in episode]
            lines = [header, *(",".join(map(str, row)) for row in rows), ""]
            (traces / f"{first // per_iteration}-iteration.csv").write_text("\n".join(lines))
    if race_type:
        parameters = f"WORLD_NAME: circuit\nRACE_TYPE: {race_type}\nJOB_TYPE: TRAINING\n"
        (folder / "training_params.yaml").write_text(parameters)
    return load(folder, track)


def load(folder, track, actions=ACTIONS):
    (folder / "model").mkdir(exist_ok=True)
    (folder / "model" / "model_metadata.json").write_text(json.dumps({"action_space": actions}))
    return ah.load_run(folder, track=track, cache=False)
