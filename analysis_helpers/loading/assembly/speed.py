"""Measured speed, which the logs do not hold."""

import numpy as np

from analysis_helpers.loading.formats.trace import take
from analysis_helpers.run.steps import CODE, stall_seconds, usual_interval
from analysis_helpers.sources.cache import Columns

FASTEST = 12.0  # m/s. Anything above it is a jump, in every era.
_LONGEST_MOVE = 1.0  # Metres in one step. More is a reset, even at FASTEST.
_FEWEST_STEPS = 1.5  # Over less time, an error of one frame in the clock can double the speed.
_CHUNK = 32_768  # Rows, so that the temporaries stay in the processor's cache.
_MARGIN = 16  # Rows of the neighbouring chunks, for the averages and for a speed that is held.


def is_held(status: np.ndarray) -> np.ndarray:
    return (status >= CODE["prepare"]) & (status <= CODE["park"])


def measure_speed(rows: Columns, opens: np.ndarray) -> np.ndarray:
    """Distance over time across about four steps, in m/s. `opens` marks rows that follow no other.

    The logged position usually lags the clock by up to a step, so each move is set against the
    mean of its own interval and the one before. Moves at a stall or a reset are left out.
    """
    speed = np.zeros(len(opens), "f4")
    usual, stall = usual_interval(rows["time"]), stall_seconds(rows["time"])
    for start in range(0, len(opens), _CHUNK):
        part = slice(max(start - _MARGIN, 0), start + _CHUNK + _MARGIN)
        measured = _speed(take(rows, part), opens[part], usual, stall)
        speed[start : start + _CHUNK] = measured[start - part.start :][:_CHUNK]
    # A trace that begins in mid-episode does not begin at rest.
    moving = np.flatnonzero(opens[:-1] & ~opens[1:] & (rows["step"][:-1] > 1))
    speed[moving] = speed[moving + 1]
    return speed


def _speed(rows: Columns, opens: np.ndarray, usual: float, stall: float) -> np.ndarray:
    dx, dy, interval = (_steps(rows[name]) for name in ("x", "y", "time"))
    move = np.sqrt(dx * dx + dy * dy)
    held = is_held(rows["status"])
    # The position before these may be stale, or from before a reset.
    fresh = opens | held | _before(held)
    stalled = ~opens & (interval > stall)
    # The distance driven in a stall can be logged a row before its time, or a row after.
    near_stall = stalled | _before(stalled) | _after(stalled)
    span = np.where(_before(opens), interval, (interval + _before(interval)) / 2)
    sound = ~(fresh | near_stall) & (move < _LONGEST_MOVE)
    sound[0] = False
    distance, duration = _around(move * sound, fresh), _around(span * sound, fresh)
    known = (duration > _FEWEST_STEPS * usual) & (distance < FASTEST * duration) & ~fresh
    speed = np.divide(distance, duration, out=np.zeros_like(move), where=known)
    # Through a stall the last known speed stands.
    return speed[np.maximum.accumulate(np.arange(len(speed)) * (known | fresh))]


def _steps(values: np.ndarray) -> np.ndarray:
    return (values - _before(values)).astype("f4")


def _before(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:1], values[:-1]])


def _after(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[1:], values[-1:]])


def _around(values: np.ndarray, barrier: np.ndarray) -> np.ndarray:
    """Sums with weights 1/2, 1, 1, 1, 1/2 that do not reach across a barrier."""
    total = values.copy()
    total[1:] += values[:-1]
    total[:-1] += values[1:]
    reach = ~barrier[1:-1] * np.float32(0.5)
    total[2:] += values[:-2] * reach
    total[:-2] += values[2:] * reach
    return total
