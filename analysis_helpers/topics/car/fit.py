"""Fit the car to a run, by least squares on where it ends up after a second."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.run.motion import RESET, stale
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.steps import stall_seconds
from analysis_helpers.topics.car.model import PAST, Car, Trace
from analysis_helpers.topics.car.servo import RAMPED, STEPPED

AHEAD = 15  # Steps that are driven without correction: one second.
WINDOW = PAST + AHEAD
BLOCK, HELD_OUT = 100, 4  # Of each four blocks of 100 windows, the fit never sees one.
FEWEST, TRIAL, MOST = 100, 300, 1500  # Windows: to fit at all, to choose a start, and to fit.
TYPICAL_MISS = 0.05  # Metres. Larger misses, such as spins, count for less than their square.
ROBUSTNESS = 0.3  # So that they count by the power 0.8, which suits a median.
# A value that strays from its start by a factor of e costs as much as a miss of this many metres.
# That keeps what a run does not show, such as the grip of a slow car, at its usual value.
PRIOR = 0.08
TOLERANCE, MOST_ROUNDS = 2e-3, 12  # Of the optimiser. More changes the miss by under a millimetre.

# The fitted values, and their bounds. `swing` and `lock_loss` are not among them:
# fitted, they trade off against `grip`, which then says little.
POSITIVE = {
    "grip": (1, 12), "acceleration": (0.5, 12), "braking": (0.5, 12), "turn_radius": (0.25, 3),
    "understeer": (0.001, 2), "speed_ratio": (0.1, 2), "speed_lag": (0.01, 1),
    "steering_lag": (0.01, 1.5), "yaw_lag": (0.01, 0.5), "late_share": (0.01, 1),
    "steering_range": (12, 100), "drift": (0.001, 0.1),
    "throttle_turn": (0.01, 2),
}  # fmt: skip
SIGNED = {"trim": (-3, 3), "throttle_grip": (-1, 1)}

# Logs show three kinds of car, which differ in their steering servo. Each is tried.
_BEFORE_2026 = Car(
    grip=3.3, acceleration=3.0, braking=3.1, speed_lag=0.19, steering_lag=0.5, yaw_lag=0.04,
    late_share=0.07, lock_loss=0.3, drift=0.025, throttle_grip=0.4,
)  # fmt: skip
STARTS = Car(), replace(_BEFORE_2026, slew=STEPPED), replace(_BEFORE_2026, slew=RAMPED)


def fit_car(run: Run) -> Car:
    """The car that best explains a run's steps. Its `error` is measured on steps left out.

    Raises NoDataError if the run has too little unbroken driving.
    """
    if not isinstance(run, Run):
        raise PitwallError(f"fit_car takes a run, as load_run gives it, not {run!r:.80}.")
    return _fitted(run)


def car_for(run: Any) -> Car:
    """The fitted car of a run, or the default car for anything else or too short a run."""
    try:
        return fit_car(run) if isinstance(run, Run) else Car()
    except NoDataError:
        return Car()


@per_run
def _fitted(run: Run) -> Car:
    seen, unseen = _split(windows(run))
    if len(seen) < FEWEST or not len(unseen):
        raise NoDataError(
            "This run has too little unbroken driving to fit a car to. That takes about 20 s, in "
            "stretches of 1.5 s or more."
        )
    time = run.steps["time"].to_numpy()
    interval = float(np.mean(time[seen + WINDOW - 1] - time[seen]) / (WINDOW - 1))
    few, many = sample(run, seen, TRIAL), sample(run, seen, MOST)
    tried = {start: _refine(replace(start, interval=interval), start, few) for start in STARTS}
    prior = min(tried, key=lambda start: median_miss(tried[start], many))
    car = _refine(tried[prior], prior, many)
    return replace(car, error=median_miss(car, sample(run, unseen, MOST)))


def windows(run: Run) -> np.ndarray:
    """The first row of every stretch of WINDOW steps with no reset, stall or damaged value."""
    steps = run.steps
    if len(steps) < WINDOW:
        return np.empty(0, int)
    x, y, time = (steps[name].to_numpy() for name in ("x", "y", "time"))
    sound = driving(steps) & ~stale(steps)
    sound &= np.isfinite(steps["heading"] + steps["steering"] + steps["throttle"]).to_numpy()
    linked = sound[1:] & sound[:-1] & (np.diff(steps["episode"]) == 0)
    linked &= (np.diff(time) >= 0) & (np.diff(time) <= stall_seconds(time))
    linked &= np.hypot(np.diff(x), np.diff(y)) < RESET
    breaks = np.r_[0, np.cumsum(~linked)]
    return np.flatnonzero(breaks[WINDOW - 1 :] == breaks[: len(breaks) - WINDOW + 1])


def sample(run: Run, first_rows: np.ndarray, most: int) -> Trace:
    """Up to `most` of these windows, evenly spread."""
    chosen = np.linspace(0, len(first_rows) - 1, min(most, len(first_rows))).astype(int)
    return Trace.of(run.steps, first_rows[chosen] + np.arange(WINDOW)[:, None])


def median_miss(car: Car, trace: Trace) -> float:
    """Metres between the car and the log at the end of a window."""
    return float(np.median(np.abs(_misses(car, trace))))


def _split(first_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Windows to fit to, and windows that share no step with those."""
    block = max(min(BLOCK, len(first_rows) // HELD_OUT), 1)
    held_out = np.arange(len(first_rows)) // block % HELD_OUT == HELD_OUT - 1
    seen, unseen = first_rows[~held_out], first_rows[held_out]
    overlaps = np.searchsorted(seen, unseen + WINDOW) > np.searchsorted(seen, unseen - WINDOW + 1)
    return seen, unseen[~overlaps]


def _misses(car: Car, trace: Trace) -> np.ndarray:
    state = car.estimate(Trace(*(column[:PAST] for column in trace)))
    for steering, throttle in zip(trace.steering[PAST:], trace.throttle[PAST:], strict=True):
        state = car.advance(state, steering, throttle, car.interval)
    return state.point - trace.point[-1]


def _refine(start: Car, prior: Car, trace: Trace) -> Car:
    is_logarithm = np.arange(len(POSITIVE | SIGNED)) < len(POSITIVE)

    def encode(values: Any) -> np.ndarray:
        return np.log(values, out=np.array(values, float), where=is_logarithm)

    def decode(vector: np.ndarray) -> Car:
        values = np.where(is_logarithm, np.exp(vector), vector).tolist()
        return replace(start, **dict(zip(POSITIVE | SIGNED, values, strict=True)))

    def residuals(vector: np.ndarray) -> np.ndarray:
        miss = _misses(decode(vector), trace)
        miss /= (1 + np.abs(miss / TYPICAL_MISS) ** 2) ** ROBUSTNESS
        return np.r_[miss.real, miss.imag, PRIOR * (vector - usual)]

    first, usual = (
        encode([getattr(c, name) for name in POSITIVE | SIGNED]) for c in (start, prior)
    )
    low, high = map(encode, zip(*(POSITIVE | SIGNED).values(), strict=True))
    with threadpool_limits(1, "blas"):  # More threads only wait for one another.
        found = least_squares(
            residuals,
            first.clip(low, high),
            bounds=(low, high),
            ftol=TOLERANCE,
            max_nfev=MOST_ROUNDS,
        )
    return decode(found.x)
