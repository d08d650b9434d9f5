"""The race that the advice is for: its laps, and its penalties."""

from numbers import Real
from typing import NamedTuple

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import counted
from analysis_helpers.run.run import Run
from analysis_helpers.topics.finding import can_crash

LAPS = 3
MAX_LAPS = MAX_PENALTY = 1000  # Far beyond any race, so more is a slip of the hand.


class Race(NamedTuple):
    laps: int
    off_track: float  # Seconds. It is also charged for turning round or getting stuck.
    crash: float
    has_crashes: bool  # There is something to crash into.

    def __str__(self) -> str:
        crash = f" and {self.crash:g} s for a crash" if self.has_crashes else ""
        return f"{counted(self.laps, 'lap')} with {self.off_track:g} s for going off{crash}"


def race_format(run: Run, laps: int = LAPS, penalty: float | None = None) -> Race:
    """A `penalty` is for every exit. With none, each is the source's, or else the simulator's."""
    check_format(laps, penalty)
    off_track, crash = run.settings.penalties if penalty is None else (penalty, penalty)
    return Race(int(laps), float(off_track), float(crash), can_crash(run))


def check_format(laps: int, penalty: float | None) -> None:
    if not (isinstance(laps, Real) and 1 <= laps <= MAX_LAPS and laps % 1 == 0):
        raise PitwallError(f"laps must be a whole number from 1 to {MAX_LAPS}, not {laps!r}.")
    if penalty is not None and not (isinstance(penalty, Real) and 0 <= penalty <= MAX_PENALTY):
        raise PitwallError(f"penalty must be from 0 to {MAX_PENALTY} seconds, not {penalty!r}.")
