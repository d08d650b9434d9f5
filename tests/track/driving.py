"""Made-up tracks, and steps on them that Shapely scores as the simulator does."""

import numpy as np
import pandas as pd
import shapely

from analysis_helpers.run.run import Run
from analysis_helpers.run.settings import Settings
from analysis_helpers.track.geometry import Track


def track_through(points, width=0.8, name="made_up", closed=True):
    """A counter-clockwise track through complex points."""
    ahead = np.roll(points, -1) - np.roll(points, 1) if closed else np.gradient(points)
    left = 1j * ahead / abs(ahead) * width / 2
    lines = [np.r_[p, p[:1]] if closed else p for p in (points, points + left, points - left)]
    return Track(name, *(np.column_stack([line.real, line.imag]) for line in lines))


def bean(count=90, width=0.8, name="bean", turn=0.0):
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False) + turn
    radius = 3.2 + 0.9 * np.cos(2 * angle) + 0.3 * np.sin(3 * angle)
    return track_through(radius * np.exp(1j * angle), width, name)


def circuit(*pieces, closed=True):
    """A track of straights (metres) and arcs (radius, degrees to the left)."""
    points, heading = [0j], 1 + 0j
    for piece in pieces:
        radius, angle = piece if isinstance(piece, tuple) else (0, 0)
        length = radius * np.radians(abs(angle)) or piece
        count = round(length / 0.1)
        half = np.exp(0.5j * np.radians(angle) / count)
        for _ in range(count):
            points.append(points[-1] + heading * half * length / count)
            heading *= half**2
    return track_through(np.array(points[:-1] if closed else points), closed=closed)


def drive(track, episodes=40, steps=90, *, seed=0, worker=0, advance=0.05, sway=0.75):
    """Steps of episodes that start on the centre line and weave by up to `sway` widths."""
    random = np.random.default_rng(seed)
    line = shapely.LineString(track.center)
    if track.closed:
        road = shapely.symmetric_difference(
            *(shapely.make_valid(shapely.Polygon(b)) for b in (track.inner, track.outer))
        )
    else:
        road = shapely.Polygon(np.vstack([track.inner, track.outer[::-1]]))
    shapely.prepare(road)
    marks = np.r_[0, np.hypot(*np.diff(track.center, axis=0).T).cumsum()]

    def centre(along):
        along = along % line.length if track.closed else along
        return np.interp(along, marks, track.center @ [1, 1j])

    frames = []
    for episode in range(episodes):
        start = episode * advance % 1 * line.length
        gone = np.arange(steps) * random.uniform(0.08, 0.12)
        gone = gone[gone < (line.length if track.closed else line.length - start) - 0.4]
        near = np.linspace(-0.3, 0.3, 7)[:, None]
        ahead = (centre(start + gone + near + 0.2) - centre(start + gone + near - 0.2)).mean(axis=0)
        weave = np.sin(gone * random.uniform(0.5, 1.2)) * np.tanh(gone / 2) ** 2
        weave *= random.uniform(-sway, sway) * track.width
        origin = centre(start + gone) + 1j * ahead / abs(ahead) * weave
        facing = np.exp(1j * np.angle(np.gradient(origin)))
        point = origin + 0.14 * facing
        along = shapely.line_locate_point(line, shapely.points(point.real, point.imag))
        after = np.searchsorted(marks, along, side="right").clip(1, len(marks) - 1)
        wheels = origin + np.array([[1 + 1j], [1 - 1j], [-1 + 1j], [-1 - 1j]]) * 0.08 * facing
        columns = {
            "episode": episode,
            "worker": worker,
            "step": np.arange(len(gone)) + 1,
            "time": np.arange(len(gone)) / 15 + episode * 100,
            "x": point.real,
            "y": point.imag,
            "heading": np.degrees(np.angle(facing)),
            "speed": abs(np.gradient(point)) * 15,
            "progress": (along - start) % line.length / line.length * 100,
            "on_track": shapely.contains_xy(road, wheels.real, wheels.imag).all(axis=0),
            "status": ["prepare"] + ["in_progress"] * (len(gone) - 1),
            "waypoint": after - (along - marks[after - 1] <= marks[after] - along),
            "track_length": round(line.length, 2),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def make_run(*drives, world=None, track=None, beside=None, **settings):
    """A Run whose episodes come from each of `drives` in turn."""
    parts = [d.assign(episode=d["episode"] * len(drives) + i) for i, d in enumerate(drives)]
    steps = pd.concat(parts).sort_values("episode", kind="stable", ignore_index=True)
    episodes = (
        steps.reset_index()
        .groupby("episode", as_index=False)
        .agg(
            worker=("worker", "first"),
            first_row=("index", "first"),
            steps=("step", "size"),
            progress=("progress", "last"),
            track_length=("track_length", "first"),
        )
    )
    names = "metrics", "updates", "trainer_episodes", "events", "checkpoints"
    return Run(
        model="model",
        name="training",
        kind="training",
        settings=Settings(world_name=world, **settings),
        steps=steps,
        episodes=episodes,
        given_track=track,
        track_files=beside or {},
        **dict.fromkeys(names, pd.DataFrame()),
    )
