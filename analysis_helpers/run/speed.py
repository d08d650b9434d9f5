"""Measured speed, which the logs do not hold."""

import numpy as np

from analysis_helpers.readers.trace import CODE
from analysis_helpers.sources.cache import Columns

FASTEST = 12.0  # m/s. Anything above it is a jump, in every era.
_STALL = 2.2  # Times the usual step.
_CHUNK = 32_768  # Rows, so that the temporaries stay in the processor's cache.


def is_held(status: np.ndarray) -> np.ndarray:
    return (status >= CODE["prepare"]) & (status <= CODE["park"])


def measure_speed(rows: Columns, opens: np.ndarray) -> np.ndarray:
    """Distance over time across three steps, in m/s. `opens` marks rows that follow no other.

    The logged position lags the clock by up to a step, so each move is set against the mean of
    its own interval and the one before. Moves across a stall or a reset are left out.
    """
    size = len(opens)
    speed = np.zeros(size, "f4")
    usual = np.median(np.diff(rows["time"][:5000])) if size > 1 else 0
    for start in range(0, size, _CHUNK):
        part = slice(max(start - 8, 0), start + _CHUNK + 1)
        columns = (rows[name][part] for name in ("x", "y", "time", "status"))
        measured = _speed(*columns, opens[part], _STALL * usual)
        speed[start : start + _CHUNK] = measured[start - part.start :][:_CHUNK]
    return speed


def _speed(
    x: np.ndarray,
    y: np.ndarray,
    time: np.ndarray,
    status: np.ndarray,
    opens: np.ndarray,
    stall: float,
) -> np.ndarray:
    dx, dy, interval = (np.diff(values, prepend=values[0]).astype("f4") for values in (x, y, time))
    move = np.sqrt(dx * dx + dy * dy)
    held = is_held(status)
    fresh = opens | held  # The position before may be stale, or from before a reset.
    fresh[0] = True
    stalled = ~fresh & (interval > stall)
    span = np.where(_before(fresh), interval, (interval + _before(interval)) / 2)
    sound = ~(fresh | _before(held) | stalled | _before(stalled)) & (move < 1)
    distance, duration = _around(move * sound), _around(span * sound)
    known = (duration > 0) & (distance < FASTEST * duration)
    speed = np.divide(distance, duration, out=np.zeros_like(move), where=known)
    # Between stalls the last known speed stands. From rest there is none to carry over.
    at_rest = held | (opens & ~sound)
    speed[at_rest] = 0
    return speed[np.maximum.accumulate(np.arange(len(speed)) * (known | at_rest))]


def _before(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:1], values[:-1]])


def _around(values: np.ndarray) -> np.ndarray:
    total = values.copy()
    total[1:] += values[:-1]
    total[:-1] += values[1:]
    return total
