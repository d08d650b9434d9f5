"""An action space that steers only one way, on a track that also turns the other."""

import numpy as np

from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.step import Change
from analysis_helpers.track.corners import find_sections

SHARP_CORNER = 90  # Degrees. A gentler one can sometimes be crossed in a straight line.


def steering_both_ways(run: Run) -> Change | None:
    """Its angles spread evenly about straight ahead, if they cannot take it round."""
    space = run.settings.space
    angles = np.array(space.steering or [action.steering for action in space.actions], float)
    if (
        run.track is None
        or not len(angles)
        or not np.ptp(angles) > 0
        or run.episodes["complete"].any()
    ):
        return None
    turns = find_sections(run.track)["angle"]
    for way, sign in ("left", 1), ("right", -1):
        # The logs have a say too, since the list of actions may be another model's.
        steers = (sign * angles > 0).any() or (sign * run.steps["steering"] > 0).any()
        if not steers and (sign * turns >= SHARP_CORNER).any():
            return _spread(angles, way, continuous=space.continuous)
    return None


def _spread(angles: np.ndarray, lacking: str, *, continuous: bool) -> Change:
    lock = float(np.abs(angles).max())
    spread = np.interp(angles, [angles.min(), angles.max()], [-lock, lock]).round(1).tolist()
    return Change(
        "actions",
        "actions that steer both ways",
        f"Spread the steering angles from {-lock:g}° to {lock:g}°, in place of {angles.min():g}° "
        f"to {angles.max():g}°.",
        f"The track turns sharply {lacking}, and none of its actions steers that way.",
        {"steering_angle": {"low": -lock, "high": lock}}
        if continuous
        else {index: {"steering_angle": angle} for index, angle in enumerate(spread)},
    )
