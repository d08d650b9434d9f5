"""The racing line against simpler lines, and its export against the centre-line reward.

python benchmarks/racing_line.py tracks FOLDER_OF_NPY_FILES
python benchmarks/racing_line.py exports SOURCE...
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import analysis_helpers as ah
from analysis_helpers.run.action_space import ActionSpace
from analysis_helpers.run.platform_limits import beyond_limits
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import clean_laps
from analysis_helpers.topics.line.path import SPACING, resampled, smooth_center, solve_line
from analysis_helpers.topics.line.speed_profile import Limits, chords, curvature, lap_time
from analysis_helpers.topics.reward.checks import ACCEPTED
from analysis_helpers.track.geometry import Track

MARGIN = 0.1
CARS = {
    "slow": Limits(grip=3, acceleration=2, braking=2, top_speed=2, turn_radius=0.4),
    "middling": Limits(grip=4, acceleration=2.5, braking=2.5, top_speed=4, turn_radius=0.4),
    "fast": Limits(grip=8, acceleration=3, braking=5, top_speed=4, turn_radius=0.4),
}


def k1999_line(track: Track, margin: float) -> np.ndarray:
    """Rémi Coulom's method: give each point the mean curvature of its neighbours, coarse to fine.

    A move that would leave the allowed area is halved until it fits.
    """
    road = shapely.Polygon(track.outer) ^ shapely.Polygon(track.inner)
    allowed = road.buffer(-margin)
    shapely.prepare(allowed)
    line = smooth_center(track)
    for spacing in (4 * SPACING, 2 * SPACING, SPACING):
        line = pushed_inside(resampled(np.vstack([line, line[:1]]), spacing), allowed)
        for _ in range(1000):
            bends, after = curvature(line), chords(line)
            before = np.roll(after, 1)
            wanted = (after * np.roll(bends, 1) + before * np.roll(bends, -1)) / (before + after)
            across = (np.roll(line, -1, axis=0) - np.roll(line, 1, axis=0)) @ [[0, 1], [-1, 0]]
            # A third of the full correction, since all points move at once.
            move = across * ((bends - wanted) * before * after / (before + after) / 6)[:, None]
            for _ in range(4):
                outside = ~shapely.contains_xy(allowed, *(line + move).T)
                move[outside] /= 2
            line = np.where(outside[:, None], line, line + move)
    return line


def pushed_inside(line: np.ndarray, allowed: shapely.Geometry) -> np.ndarray:
    paths = shapely.shortest_line(allowed.buffer(-1e-4), shapely.points(line))
    return shapely.get_coordinates(paths)[::2]


def measure(track: Track) -> list[dict[str, object]]:
    k1999, center = k1999_line(track, MARGIN), smooth_center(track)
    borders = shapely.MultiLineString([track.inner, track.outer])
    rows = []
    for car, limits in CARS.items():
        start = time.process_time()
        line = solve_line(track, limits, MARGIN)
        seconds = time.process_time() - start
        ring, lap = shapely.LinearRing(line), lap_time(line, limits)
        rows.append({
            "car": car,
            "seconds": seconds,
            "valid": ring.is_simple and ring.distance(borders) >= MARGIN,
            "center": 100 * (1 - lap / lap_time(center, limits)),
            "k1999": 100 * (1 - lap / lap_time(k1999, limits)),
        })  # fmt: skip
    return rows


def tracks(folder: Path) -> None:
    rows = []
    for path in sorted(folder.glob("*.npy")):
        center, inner, outer = np.hsplit(np.load(path), 3)
        if np.allclose(center[0], center[-1]):
            rows += measure(Track(path.stem, center, inner, outer))
    summary = (
        pd.DataFrame(rows)
        .groupby("car", sort=False)
        .agg(
            tracks=("valid", "size"),
            inside_and_simple=("valid", "sum"),
            slowest_solve_s=("seconds", "max"),
            beats_center=("center", lambda gain: (gain > 0).sum()),
            median_gain_on_center_pct=("center", "median"),
            beats_k1999=("k1999", lambda gain: (gain > 0).sum()),
            median_gain_on_k1999_pct=("k1999", "median"),
            least_gain_on_k1999_pct=("k1999", "min"),
        )
    )
    print(summary.round(2).astype(object).T.to_string())


def centre_line(params: dict) -> float:
    """The three bands that the platforms offer a new model."""
    share = params["distance_from_center"] / params["track_width"]
    return 1.0 if share <= 0.1 else 0.5 if share <= 0.25 else 0.1 if share <= 0.5 else 0.001


def measure_export(run: Run, effort: float = 1.0) -> dict[str, object]:
    """The default export, against the centre-line reward on the run's own actions."""
    line = ah.racing_line(run)
    with tempfile.TemporaryDirectory() as folder:
        _, metadata, reward = ah.export_line(line, folder)
        ours = ah.preview_reward(run, reward, metadata, effort=effort)
        space = ActionSpace.from_metadata(json.loads(metadata.read_bytes())["action_space"])
        checks = ah.check_reward(run, reward).set_index("check")["result"]
    theirs = ah.preview_reward(run, centre_line, effort=effort)
    return {
        "ideal_s": line.lap_time,
        "real_best_s": clean_laps(run)["time"].min(),
        "export_s": ours.lap_time,
        "export_finished": ours.completion_rate,
        "habits": ours.habits,
        "centre_s": theirs.lap_time,
        "centre_finished": theirs.completion_rate,
        "accepted": checks[ACCEPTED] == "pass" and not beyond_limits(space, {}),
        "failed": checks.index[checks == "fail"].tolist(),
    }


def exports(sources: list[str]) -> None:
    """Every job that finished a lap."""
    rows = []
    for source in sources:
        for run in ah.load_runs(source):
            if len(run.steps) and run.episodes["complete"].any():
                rows.append({"source": Path(source).name, "kind": run.kind} | measure_export(run))
                print(*rows[-1].values(), file=sys.stderr, flush=True)
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    if sys.argv[1] == "tracks":
        tracks(Path(sys.argv[2]))
    else:
        exports(sys.argv[2:])
