"""The race that the advice is for: its laps, and the penalty for an exit."""

from numbers import Real

from analysis_helpers.common.errors import PitwallError

LAPS = 3
PENALTY = 3.0  # Seconds.
MAX_LAPS = MAX_PENALTY = 1000  # Far beyond any race, so more is a slip of the hand.


def check_format(laps: int, penalty: float) -> None:
    if not (isinstance(laps, Real) and 1 <= laps <= MAX_LAPS and laps % 1 == 0):
        raise PitwallError(f"laps must be a whole number from 1 to {MAX_LAPS}, not {laps!r}.")
    if not (isinstance(penalty, Real) and 0 <= penalty <= MAX_PENALTY):
        raise PitwallError(f"penalty must be from 0 to {MAX_PENALTY} seconds, not {penalty!r}.")
