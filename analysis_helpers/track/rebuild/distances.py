"""First half of a rebuild: how far along the lap each waypoint and each step is.

Each episode counts its progress from its own start. The starts and the waypoints are fitted
together, by robust least squares, so that every step lies nearest to its logged waypoint. It
assumes that the spacing of waypoints changes gradually, but for a few places.
"""

from dataclasses import dataclass

import numpy as np

from analysis_helpers.track.rebuild.least_squares import FREE, Equations, second_difference

# Metres in one step, beyond which the car was put down somewhere else: in a straight line, and
# along the centre line, which the inside of a tight bend passes faster.
LONGEST_MOVE, LONGEST_ADVANCE = 0.6, 1
LONGEST_SKIP = 4  # Waypoints in one step that need not mean the start line, however short the lap.
# An episode has been round if it drove most of the lap, and its progress came this near the end.
MOST_OF_LAP, NEAR_THE_END = 0.8, 0.2

# Standard errors, in metres.
END_NOISE = 1e-4  # The lap starts at 0, and ends at its logged length.
SPACING_NOISE = 0.03  # Of the change from one segment's length to the next.
# Per round: of a step's distance from its waypoint, of its overshoot into another waypoint's
# stretch, and whether outliers are discounted. The first is smooth and gets close. The second is
# exact, and then takes over.
ROUNDS = [(0.05, 1e3, False)] * 2 + [(0.05, 1e3, True)] * 2 + [(0.5, 0.01, True)] * 8


@dataclass
class LoggedSteps:
    """Steps driven in one direction on one track, in order. Positions are complex numbers."""

    episode: np.ndarray  # From 0, with none left out.
    point: np.ndarray
    facing: np.ndarray
    travelled: np.ndarray  # Metres along the centre line since the episode's start.
    waypoint: np.ndarray
    on_track: np.ndarray
    length: float

    @property
    def follows(self) -> np.ndarray:
        """For each step but the first: the car drove here from the step before."""
        moved, advanced = np.abs(np.diff(self.point)), np.abs(np.diff(self.travelled))
        return (moved < LONGEST_MOVE) & (advanced < LONGEST_ADVANCE) & (np.diff(self.episode) == 0)


@dataclass
class LapDistances:
    """Metres from the start line. The unknowns are `to_waypoint` and then `to_start`."""

    logged: LoggedSteps
    to_waypoint: np.ndarray
    to_start: np.ndarray  # Of each episode.
    whole: bool  # The last waypoint was seen, so their number is known.
    from_start: np.ndarray  # `travelled`, less a lap for each time the car crossed the line.

    @property
    def along(self) -> np.ndarray:
        """To each step."""
        return self.from_start + self.to_start[self.logged.episode]

    @property
    def unknowns(self) -> int:
        return len(self.to_waypoint) + len(self.to_start)

    @property
    def start_unknown(self) -> np.ndarray:
        """For each step, the unknown that is its episode's start."""
        return len(self.to_waypoint) + self.logged.episode

    def move(self, change: np.ndarray) -> None:
        count = len(self.to_waypoint)
        self.to_waypoint = np.maximum.accumulate(self.to_waypoint + change[:count])
        self.to_start = self.to_start + change[count : self.unknowns]

    def constrain(self, equations: Equations, noise: float) -> None:
        """Each step lies nearer to its logged waypoint than to the two beside it."""
        to_waypoint, waypoint, along = self.to_waypoint, self.logged.waypoint, self.along
        last = len(to_waypoint) - 1
        for side in -1, 1:
            other = (waypoint + side).clip(0, last)
            beyond = along - (to_waypoint[waypoint] + to_waypoint[other]) / 2
            rows = np.flatnonzero(side * beyond > 0)
            slopes = (self.start_unknown[rows], 1), (waypoint[rows], -0.5), (other[rows], -0.5)
            equations.add(beyond[rows], noise, *slopes, robust=True)
        equations.add(to_waypoint[:1], END_NOISE, (0, 1))
        if self.whole:
            equations.add(to_waypoint[-1:] - self.logged.length, END_NOISE, (last, 1))
        # The logs give only the points halfway between waypoints, which leaves a zigzag open.
        uneven = np.diff(to_waypoint, 2)
        equations.add(uneven, SPACING_NOISE, *second_difference(np.arange(last - 1)), robust=True)


def fit_distances(logged: LoggedSteps) -> LapDistances:
    """Line up the episodes by their waypoints."""
    lap = _evenly_spaced(logged)
    # The middle of the stretch that is nearest to a waypoint is a weighted mean of three.
    last = len(lap.to_waypoint) - 1
    weights = {-1: 1 / 4, 0: 1 / 2, 1: 1 / 4}
    slopes = [((logged.waypoint + side).clip(0, last), -weight) for side, weight in weights.items()]
    for middle_noise, overshoot_noise, robust in ROUNDS:
        equations = Equations(lap.unknowns)
        off_middle = lap.along + sum(slope * lap.to_waypoint[other] for other, slope in slopes)
        equations.add(off_middle, middle_noise, (lap.start_unknown, 1), *slopes, robust=robust)
        lap.constrain(equations, overshoot_noise)
        lap.move(equations.step(trust=FREE))
    return lap


def _evenly_spaced(logged: LoggedSteps) -> LapDistances:
    """The first guess: waypoints at their mean spacing, and every start on the start line."""
    waypoint, follows, advance = logged.waypoint, logged.follows, np.diff(logged.travelled)
    first_rows = np.flatnonzero(np.diff(logged.episode, prepend=-1))
    jump = np.diff(waypoint, prepend=waypoint[0])
    jump[first_rows] = 0
    # 1 where the car crossed the start line forwards, and -1 backwards.
    crossed = np.where(np.abs(jump) > max(waypoint.max() / 2, LONGEST_SKIP), -np.sign(jump), 0)
    laps = crossed.cumsum()
    laps -= laps[first_rows][logged.episode]

    longest_drive = np.bincount(logged.episode[1:], advance * follows).max()
    been_round = (
        longest_drive > MOST_OF_LAP * logged.length
        and logged.travelled.max() > logged.length - NEAR_THE_END
    )
    whole = bool(been_round or crossed[1:][follows].any())

    within_lap = follows & (crossed[1:] == 0)
    spacing = np.abs(advance[within_lap]).sum() / max(np.abs(jump[1:][within_lap]).sum(), 1)
    to_waypoint = np.arange(waypoint.max() + (1 if whole else 2)) * spacing
    from_start = logged.travelled - laps * logged.length
    return LapDistances(logged, to_waypoint, np.zeros(len(first_rows)), whole, from_start)
