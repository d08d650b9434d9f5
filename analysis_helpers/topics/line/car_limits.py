"""What a run shows that the car can do."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.line.speed_profile import MAX_STEERING, Limits

SURVIVAL = 15  # Steps that must follow without an incident. One second.
WINDOW = 3  # Steps either side. A single step shows more clock jitter than motion.
MEDIAN_STEPS = 5  # A running median this long removes the spikes that jitter puts into speed.
QUANTILE = 0.99  # The very highest values are errors of measurement.
FEWEST_STEPS = 50  # With fewer, that quantile is just the highest value.
SAMPLE_STEPS = 150_000  # Bounds the time on a long run, and leaves 1,500 steps above the quantile.
FASTEST_LAPS = 5  # They show what the car can do, even if most of the run was slow.
LEAST_STEERING, LEAST_CURVATURE = 1, 1e-3  # Degrees and 1/m, for a car that never turned.
LEAST = 0.3  # A run that never braked or turned hard says little, but a car can do some of each.
TURN_RADII = (0.4, 0.8)  # Metres. A run that never held full lock would suggest more.


@per_run
def measure_limits(run: Run) -> Limits:
    """The 99th percentiles of what the car did on steps that it survived by a second or more.

    They are taken over the run (a seeded sample, if it is long) and over its fastest laps, and the
    higher counts. Raises NoDataError if too few steps survive.
    """
    episodes = run.episodes
    shuffled = episodes.sample(frac=1, random_state=0)
    sample = shuffled[shuffled["steps"].cumsum().shift(fill_value=0) < SAMPLE_STEPS]
    fastest = episodes[episodes["complete"]].nsmallest(FASTEST_LAPS, "time")
    groups = [_surviving(run, chosen["episode"]) for chosen in (sample, fastest) if len(chosen)]
    groups = [steps for steps in groups if len(steps) >= FEWEST_STEPS]
    if not groups:
        raise NoDataError(
            f"Fewer than {FEWEST_STEPS} steps of this run were followed by a second of driving, "
            "which is too few to measure the car."
        )
    most = pd.concat([steps.quantile(QUANTILE) for steps in groups], axis=1).max(axis=1)
    names = ("grip", "acceleration", "braking", "top_speed")
    return Limits(
        **{name: round(max(float(most[name]), LEAST), 2) for name in names},
        turn_radius=round(float(np.clip(_turn_radius(most), *TURN_RADII)), 2),
    )


def _turn_radius(most: pd.Series) -> float:
    """The tightest turn seen, scaled to full lock by the kinematic bicycle model."""
    steering = np.clip(most["steering"], LEAST_STEERING, MAX_STEERING)
    share_of_lock = np.tan(np.radians(steering)) / np.tan(np.radians(MAX_STEERING))
    return share_of_lock / max(most["curvature"], LEAST_CURVATURE)


def _surviving(run: Run, episodes: pd.Series) -> pd.DataFrame:
    """A row per surviving step, with how hard the car was working."""
    steps = run.steps[run.steps["episode"].isin(episodes)]
    fine = steps["status"].isin(["in_progress", "lap_complete"])
    stretch = (~fine | (steps["episode"].diff() != 0)).cumsum()
    ahead = steps.groupby(stretch).cumcount(ascending=False)
    behind = steps.groupby(stretch).cumcount()

    def rate(values: pd.Series) -> pd.Series:
        """Change per second, by a central difference."""
        seconds = steps["time"].shift(-WINDOW) - steps["time"].shift(WINDOW)
        return (values.shift(-WINDOW) - values.shift(WINDOW)) / seconds.where(seconds > 0)

    speed = steps["speed"].astype(float).rolling(MEDIAN_STEPS, center=True).median()
    course = np.arctan2(steps["y"].diff(2), steps["x"].diff(2)).shift(-1).fillna(0)

    def turn_rate(angle: pd.Series) -> pd.Series:
        return rate(pd.Series(np.unwrap(angle), steps.index)).abs()

    # The heading swings in a slide and the course in a crawl, so trust the calmer of the two.
    turning = np.minimum(turn_rate(course), turn_rate(np.radians(steps["heading"])))
    table = pd.DataFrame({
        "grip": speed * turning,
        "acceleration": rate(speed),
        "braking": -rate(speed),
        "top_speed": speed,
        "curvature": turning / speed.clip(lower=LEAST),
        "steering": steps["steering"].abs(),
    })  # fmt: skip
    return table[(ahead >= SURVIVAL) & (behind > WINDOW)].dropna()
