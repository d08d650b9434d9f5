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
SAME_START = 0.5  # Metres. Starts that are nearer differ only by how the car settled.
PASSES_BY = 1.0  # Metres, or about a road's width. A lap that stays further off missed the place.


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
        same_length = abs(lap.row["track_length"] - first.row["track_length"]) < SAME_ROAD
        # 1 is the same way, -1 the other way, and 0 another track.
        direction = a.direction_on(b) if a and b else int(same_length)
        if not direction:
            raise NoDataError("These laps were driven on different tracks.")
        if same_way and direction < 0:
            raise NoDataError("These laps went round the track in opposite directions.")


def compare_laps(first: LapLike, second: LapLike) -> pd.DataFrame:
    """A row per 5 cm that both laps drove, from the first one's start.

    Columns: `along` (m), `waypoint`, `speed_a`, `speed_b`, `steering_a`, `steering_b`, and `gap`:
    the seconds that the second lap has lost to the first so far, penalties included.
    """
    a, b = as_lap(first), as_lap(second)
    check_same_track([a, b], same_way=True)
    steps_a, steps_b = lap_steps(a), lap_steps(b)
    length = float(a.row["track_length"])
    count = round(length / SPACING)
    edges = np.linspace(0, length, count + 1)
    nothing_shared = NoDataError("These two episodes have no stretch of the track in common.")
    shift = start_distance(a, steps_a) - start_distance(b, steps_b)
    if np.isnan(shift):
        shift = _shift_by_position(steps_a, steps_b)
    if np.isnan(shift):
        raise nothing_shared
    if min(shift % length, -shift % length) < SAME_START:
        shift = 0

    reached = np.searchsorted(steps_a["along"], edges[1:]).clip(0, len(steps_a) - 1)
    table = pd.DataFrame({"along": edges[1:], "waypoint": steps_a["waypoint"].to_numpy()[reached]})
    for name, values in _by_stretch(a, steps_a, edges).items():
        table[f"{name}_a"] = values
    for name, values in _by_stretch(b, steps_b, edges).items():
        table[f"{name}_b"] = np.roll(values, -round(shift / length * count))
    table = table.dropna(subset=["seconds_a", "seconds_b"])
    if table.empty:
        raise nothing_shared
    table["gap"] = (table.pop("seconds_b") - table.pop("seconds_a")).cumsum()
    return table.reset_index(drop=True)


def from_same_start(lap: Lap, steps: pd.DataFrame, start: pd.Series) -> pd.DataFrame | None:
    """A lap's steps from where it passed `start`, another lap's first step. None if it never did.

    A finished lap then goes on with its own beginning, and so still takes its official time.
    """
    apart = np.hypot(steps["x"] - start["x"], steps["y"] - start["y"]).to_numpy()
    if apart[0] < SAME_START:
        return steps
    if apart.min() > PASSES_BY:
        return None
    row, elapsed = apart.argmin(), steps["elapsed"]
    later = steps.iloc[row:].assign(elapsed=elapsed - elapsed.iloc[row])
    if not lap.row["complete"]:
        return later
    earlier = steps.iloc[: row + 1].assign(elapsed=elapsed + later["elapsed"].iloc[-1])
    return pd.concat([later, earlier])


def _shift_by_position(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """With no track: how many metres into the second lap the first began. NaN if nowhere."""
    start = first.iloc[0]
    apart = np.hypot(second["x"] - start["x"], second["y"] - start["y"])
    return second["along"][apart.idxmin()] - start["along"] if apart.min() < PASSES_BY else np.nan


def _by_stretch(lap: Lap, steps: pd.DataFrame, edges: np.ndarray) -> dict[str, np.ndarray]:
    """The `seconds` between each two edges, NaN if not driven, and the `speed` and `steering`."""
    along, elapsed = steps["along"].to_numpy(), steps["elapsed"].to_numpy()
    start_is_logged = pd.notna(lap.row["time"])
    clock = np.interp(edges, along, elapsed, left=elapsed[0] if start_is_logged else np.nan)
    clock[edges > along[-1] + 1e-3] = np.nan  # A millimetre allows for rounding at the finish.
    if start_is_logged:
        clock[0] = 0
    moving = steps[driving(steps)] if driving(steps).any() else steps
    return {
        "seconds": np.diff(clock),
        "speed": np.interp(edges[1:], moving["along"], moving["speed"]),
        "steering": np.interp(edges[1:], moving["along"], moving["steering"]),
    }
