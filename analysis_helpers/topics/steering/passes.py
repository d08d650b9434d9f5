"""How the car steered each time that it drove down a straight."""

import numpy as np
import pandas as pd

from analysis_helpers.run.obstacles import boxes_of
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import require_track
from analysis_helpers.topics.corners.stints import Stints
from analysis_helpers.track.corners import find_sections, section_at

MIN_STRAIGHT = 1.5  # Metres. On a shorter one the car is always leaving or entering a corner.
MIN_STEPS = 8  # Half a second. Fewer cannot hold a swing there and back.
BEFORE_BOX, AFTER_BOX = 2.0, 1.0  # Metres in which steering round a box is no fault.
# Steps apart at which the steering is compared. A regular swing of any period shows at one.
LAGS = (1, 2, 3)
REGULAR = [f"regular_{lag}" for lag in LAGS]


@per_run
def straights(run: Run) -> pd.DataFrame:
    """The rows of the track's own sections that are long enough to weave on."""
    table = find_sections(require_track(run))
    return table[(table["kind"] == "straight") & (table["length"] >= MIN_STRAIGHT)]


def straight_steps(run: Run, stints: Stints, table: pd.DataFrame) -> pd.DataFrame:
    """The steps at speed on these `straights`, with `section`, `metres` into it and `steering`.

    `pass` numbers each unbroken spell of them.
    """
    along = stints.along % stints.length
    number = section_at(table, along)
    steering = run.steps["steering"].to_numpy(float)[stints.steps["row"]]
    usable = (number >= 0) & stints.steps["flying"].to_numpy() & np.isfinite(steering)
    for box in boxes_of(run)["distance"]:
        usable &= (along - box + BEFORE_BOX) % stints.length > BEFORE_BOX + AFTER_BOX
    begins = np.diff(np.where(usable, number, -1), prepend=-1) != 0
    begins[stints.first] = True
    spell = begins.cumsum()
    kept = np.flatnonzero(usable & (np.bincount(spell)[spell] >= MIN_STEPS))
    return stints.steps.iloc[kept].assign(
        section=table["section"].to_numpy()[number[kept]],
        metres=(along[kept] - table["start"].to_numpy()[number[kept]]) % stints.length,
        steering=steering[kept],
        **{"pass": pd.factorize(spell[kept])[0]},
    )


def straight_passes(steps: pd.DataFrame) -> pd.DataFrame:
    """A row per pass of `straight_steps`, with totals that can be added up over passes.

    `swing` and the REGULAR columns are `steps` times a variance, in degrees squared. `flips` counts
    the changes between left and right, and `extra` is the `path` less a straight line, in metres.
    """
    by_pass = steps.groupby("pass")
    first, last = by_pass[["x", "y", "time"]].first(), by_pass[["x", "y", "time"]].last()
    moves = by_pass[["x", "y"]].diff()
    path = np.hypot(moves["x"], moves["y"]).groupby(steps["pass"]).sum()
    flips = steps["steering"] * by_pass["steering"].shift() < 0
    table = by_pass[["section", "episode", "iteration"]].first()
    table = table.assign(
        steps=by_pass.size(),
        flips=flips.groupby(steps["pass"]).sum(),
        time=last["time"] - first["time"],
        path=path,
        extra=path - np.hypot(last["x"] - first["x"], last["y"] - first["y"]),
    )
    return table.join(_variances(steps["steering"], steps["pass"]).mul(table["steps"], axis=0))


def _variances(steering: pd.Series, passes: pd.Series) -> pd.DataFrame:
    """The variance about each pass's linear trend, and the part that is regular at each lag.

    The trend takes out a steady turn and one change of side, which a good line may need.
    Exploration draws each action afresh, so half its mean squared difference at any lag equals
    its variance (von Neumann's test). What is left over, of either sign, is regular.
    """
    number, size = passes.to_numpy(), np.bincount(passes)

    def half_mean_square_difference(values: np.ndarray, lag: int) -> np.ndarray:
        squares = (values[lag:] - values[:-lag]) ** 2 * (number[lag:] == number[:-lag])
        return np.bincount(number[lag:], squares) / (size - lag) / 2

    # A level and a slope, as unit vectors at right angles over the steps of each pass.
    time = passes.groupby(passes).cumcount().to_numpy() - (size[number] - 1) / 2
    terms = [1 / np.sqrt(size)[number], time / np.sqrt(np.bincount(number, time**2))[number]]
    values = steering.to_numpy()
    residual = values - sum(term * np.bincount(number, term * values)[number] for term in terms)
    table = pd.DataFrame({"swing": np.bincount(number, residual**2) / (size - len(terms))})
    for lag, name in zip(LAGS, REGULAR, strict=True):
        # The trend takes a known share of any noise with it.
        left = 1 - sum(half_mean_square_difference(term, lag) for term in terms)
        table[name] = table["swing"] - half_mean_square_difference(residual, lag) / left
    return table
