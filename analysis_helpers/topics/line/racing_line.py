"""The ideal lap of a modelled car, and where a run's best lap loses to it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.action_space import Action, ActionSpace
from analysis_helpers.run.actions_taken import action_list, continuous_range, is_binned
from analysis_helpers.run.motion import position
from analysis_helpers.run.obstacles import boxes_of
from analysis_helpers.run.run import Run, driving
from analysis_helpers.run.sections import require_track
from analysis_helpers.run.selection import clean_laps
from analysis_helpers.run.settings import Settings
from analysis_helpers.topics.car.fit import car_for
from analysis_helpers.topics.line.path import smooth_center, solve_line
from analysis_helpers.topics.line.speed_profile import (
    Limits,
    chord_times,
    curvature,
    lap_time,
    speed_profile,
)
from analysis_helpers.track.boxes import NO_BOXES
from analysis_helpers.track.corners import Sectors, find_sections, section_at
from analysis_helpers.track.geometry import Track

MARGIN = 0.1  # Metres: half the car's width, so that all four wheels stay on the track.
TICK = 0.001  # Seconds: how finely a lap is shared out between sections.


@dataclass(frozen=True, eq=False, repr=False)
class RacingLine:
    """A line and its speeds, for a point-mass car on a flying lap: a model, not a promise.

    `points` has a row about every 0.1 m: `x`, `y`, `distance` along the centre line (metres),
    `speed` (m/s), `steering` (degrees, left is positive) and `time` into the lap (seconds).
    """

    track: Track
    limits: Limits
    margin: float
    points: pd.DataFrame
    lap_time: float
    center_lap_time: float  # The same car on the centre line.
    run: Run | None  # The run whose car this is. An export is for a clone of its model.

    @property
    def settings(self) -> Settings:
        return self.run.settings if self.run else Settings()

    @cached_property
    def parent(self) -> ActionSpace:
        """The run's action space, by its settings or else its steps. Empty if neither tells."""
        space, run = self.settings.space, self.run
        if run is None or (space.actions and np.isfinite(space.actions).all()):
            return space
        if space.continuous or is_binned(run):
            steps = run.steps[driving(run.steps)]
            return ActionSpace(
                (), *(continuous_range(run, steps, c) for c in ("steering", "throttle"))
            )
        taken = action_list(run).dropna()
        if taken["action"].tolist() != list(range(len(taken))):
            return ActionSpace()
        return ActionSpace(tuple(map(Action, taken["steering"], taken["throttle"])))

    def __repr__(self) -> str:
        return f"<RacingLine on {self.track.name!r}: {self.lap_time:.2f} s>"


def racing_line(
    run: Run | Track,
    *,
    grip: float | None = None,
    acceleration: float | None = None,
    braking: float | None = None,
    top_speed: float | None = None,
    turn_radius: float | None = None,
    margin: float = MARGIN,
) -> RacingLine:
    """The fastest line that keeps `margin` metres from the borders of a run's track.

    Limits (m/s², m/s, metres) that are not given are those of the car fitted to the run, or
    of the default car for a bare Track. Raises NoDataError unless the track is a closed loop.
    """
    given = {"grip": grip, "acceleration": acceleration, "braking": braking}
    given |= {"top_speed": top_speed, "turn_radius": turn_radius}
    chosen = {name: value for name, value in given.items() if value is not None}
    track, source = (run, None) if isinstance(run, Track) else (require_track(run), run)
    limits = replace(limits_of(source), **chosen)

    line = solve_line(track, limits, margin, boxes_of(source) if source else NO_BOXES)
    speed = speed_profile(line, limits)
    times = chord_times(line, speed)
    points = pd.DataFrame({
        "x": line[:, 0],
        "y": line[:, 1],
        "distance": track.project(*line.T).distance,
        "speed": speed,
        "steering": limits.steering_for(curvature(line), speed).round(6),
        "time": times.cumsum() - times,
    })  # fmt: skip
    center_time = lap_time(smooth_center(track), limits)
    return RacingLine(track, limits, margin, points, float(times.sum()), center_time, source)


def limits_of(run: Run | None) -> Limits:
    """The run's car, with the top speed of the fastest action that it took."""
    limits = Limits(**asdict(car_for(run)))
    fastest = float(run.steps["throttle"].max()) if run else np.nan
    return replace(limits, top_speed=fastest * limits.speed_ratio) if fastest > 0 else limits


def fastest_clean_lap(run: Run) -> pd.Series:
    """The fastest of `clean_laps`."""
    laps = clean_laps(run)
    if laps.empty:
        raise NoDataError("This run has no clean, finished lap to set against the ideal one.")
    return laps.loc[laps["time"].idxmin()]


def best_lap_steps(run: Run) -> pd.DataFrame:
    """The best lap's driving steps, with their `distance` along the centre line."""
    place = position(run, int(fastest_clean_lap(run)["episode"]))
    steps = run.steps.loc[place.index].assign(distance=place["distance"].astype(float))
    return steps[driving(steps)]


def ideal_gaps(run: Run, line: RacingLine, *, sectors: Sectors | None = None) -> pd.DataFrame:
    """A row per section: seconds that the `best` and the `ideal` lap spend in it, and the `gap`.

    The section with the `standing_start` also bears the time before the car first moved, so the
    columns add up to the two lap times. Raises NoDataError if there is no clean lap.
    """
    lap, steps = fastest_clean_lap(run), best_lap_steps(run)
    sections, track = find_sections(line.track, sectors), line.track

    def seconds_by_section(time: np.ndarray, distance: np.ndarray) -> np.ndarray:
        moments = np.arange(time[0], time[-1], TICK)
        along = np.interp(moments, time, np.unwrap(distance, period=track.length)) % track.length
        rows = section_at(sections, along)
        return np.bincount(rows[rows >= 0], minlength=len(sections)) * TICK

    points = line.points
    closed = np.r_[points["distance"], points["distance"].iloc[0]]
    ideal = seconds_by_section(np.r_[points["time"], line.lap_time], closed)
    best = seconds_by_section(steps["time"].to_numpy(), steps["distance"].to_numpy())
    first = np.arange(len(sections)) == section_at(sections, steps["distance"].to_numpy()[:1])
    best[first] += lap["time"] - np.ptp(steps["time"].to_numpy())
    return sections[["section", "kind"]].assign(
        best=best, ideal=ideal, gap=best - ideal, standing_start=first & lap["standing_start"]
    )


def describe_line(run: Run, line: RacingLine) -> str:
    """The ideal lap and the run's best, in a few sentences."""
    text = (
        f"The modelled car laps this line in {line.lap_time:.2f} s from a flying start, and the "
        f"centre line in {line.center_lap_time:.2f} s. That is a model of the car, not a promise."
    )
    if line.track.rebuilt:
        text += " The track is rebuilt from the logs, so its borders are estimates."
    try:
        lap = fastest_clean_lap(run)
    except NoDataError as error:
        return f"{text} {error}"
    gap = lap["time"] - line.lap_time
    start = " from a standing start" if lap["standing_start"] else ""
    text += f" The run's best lap, episode {lap['episode']}, took {lap['time']:.2f} s{start}"
    if gap < 0:
        return f"{text}: it used more of the road or of the car than these limits allow."
    return f"{text}, which is {gap:.2f} s more."
