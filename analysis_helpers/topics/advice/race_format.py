"""The race that the advice is for: its laps, and the penalty for an exit."""

from numbers import Real

from analysis_helpers.common.errors import PitwallError

LAPS, PENALTY = 3, 3.0


def check_format(laps: int, penalty: float) -> None:
    if not (isinstance(laps, Real) and 1 <= laps <= 1000 and laps % 1 == 0):
        raise PitwallError(f"laps must be a whole number from 1 to 1000, not {laps!r}.")
    if not (isinstance(penalty, Real) and 0 <= penalty <= 1000):
        raise PitwallError(f"penalty must be from 0 to 1000 seconds, not {penalty!r}.")
