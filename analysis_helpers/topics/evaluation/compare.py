"""One lap against another, by distance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.laps import Lap, LapLike, as_lap, job_name
from analysis_helpers.run.run import driving
from analysis_helpers.topics.episode.steps import lap_steps, start_distance
from analysis_helpers.track.geometry import SAME_ROAD

SPACING = 0.05  # Metres between the points at which laps are compared.
SAME_START = 0.5  # Metres.


def lap_names(laps: Sequence[Lap]) -> list[str]:
    """Names that tell these laps apart, with the model or job only where they differ."""
    if len({lap.run.model for lap in laps}) > 1:
        return [f"{lap.run.model} {lap.name}" for lap in laps]
    if len({lap.run.name for lap in laps}) > 1:
        return [f"{job_name(lap.run)} {lap.name}" for lap in laps]
    return [lap.name for lap in laps]


def check_same_track(laps: Sequence[Lap], *, same_way: bool) -> None:
    """Raise NoDataError unless all these laps went round one road."""
    first = laps[0]
    for lap in laps[1:]:
        a, b = first.track, lap.track
        same = abs(lap.row["track_length"] - first.row["track_length"]) < SAME_ROAD
        direction = a.direction_on(b) if a and b else int(same)
        if not direction:
            raise NoDataError("These laps were driven on different tracks.")
        if same_way and direction < 0:
            raise NoDataError("These laps went round the track in opposite directions.")


def compare_laps(first: LapLike, second: LapLike) -> pd.DataFrame:
    """A row per 5 cm that both laps drove, from the first one's start.

    Columns: `along` (m), `waypoint`, `speed_a`, `speed_b`, `steering_a`, `steering_b`, and `gap`:
    the seconds that the second lap has lost to the first so far, penalties included.
    """
    laps = [as_lap(first), as_lap(second)]
    check_same_track(laps, same_way=True)
    a, b = map(lap_steps, laps)
    length = float(laps[0].row["track_length"])
    shift = start_distance(laps[0], a) - start_distance(laps[1], b)
    if np.isnan(shift):  # With no track, find where the first lap's start lies on the second.
        gaps = np.hypot(b["x"] - a["x"].iloc[0], b["y"] - a["y"].iloc[0]).to_numpy()
        shift = b["along"].iloc[gaps.argmin()] - a["along"].iloc[0] if gaps.min() < 1 else np.nan
    if min(shift % length, -shift % length) < SAME_START:
        shift = 0
    cells = round(length / SPACING)
    grid = np.linspace(0, length, cells + 1)
    table = pd.DataFrame({"along": grid[1:]})
    table["waypoint"] = a["waypoint"].to_numpy()[
        np.searchsorted(a["along"], grid[1:]).clip(0, len(a) - 1)
    ]
    for side, lap, steps, turn in (("a", laps[0], a, 0), ("b", laps[1], b, shift)):
        by_cell = _by_cell(steps, grid, timed=pd.notna(lap.row["time"]))
        for name, values in by_cell.items():
            rolled = np.roll(values, -round(turn / length * cells)) if np.isfinite(turn) else np.nan
            table[f"{name}_{side}"] = rolled
    table = table.dropna(subset=["seconds_a", "seconds_b"])
    if table.empty:
        raise NoDataError("These two episodes have no stretch of the track in common.")
    table["gap"] = (table.pop("seconds_b") - table.pop("seconds_a")).cumsum()
    return table.reset_index(drop=True)


def _by_cell(steps: pd.DataFrame, grid: np.ndarray, timed: bool) -> dict[str, np.ndarray]:
    along, elapsed = steps["along"].to_numpy(), steps["elapsed"].to_numpy()
    reached = np.interp(grid, along, elapsed, left=elapsed[0] if timed else np.nan)
    reached[grid > along[-1] + 1e-3] = np.nan
    if timed:
        reached[0] = 0
    moving = steps[driving(steps)] if driving(steps).any() else steps
    values = {
        name: np.interp(grid[1:], moving["along"], moving[name]) for name in ("speed", "steering")
    }
    return {"seconds": np.diff(reached), **values}
