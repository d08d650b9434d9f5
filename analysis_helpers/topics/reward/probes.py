"""Call a reward function on driving that the logs lack: one thing changed, and faster laps.

In logs, wheels leave the track at speed and hard steering comes with corners, so a replay cannot
tell what a function pays for. A probe changes one thing and holds the rest. It changes whole
episodes, so that a function which keeps state sees no jump.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import between
from analysis_helpers.run.platform_limits import DISCRETE_SPEED
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import require_track
from analysis_helpers.run.steps import STEP_SECONDS
from analysis_helpers.topics.reward.function import RewardError
from analysis_helpers.topics.reward.params import called
from analysis_helpers.topics.reward.replay import Steps
from analysis_helpers.topics.reward.teaching import Check
from analysis_helpers.track.geometry import Track

PROBED_STEPS = 1500  # Several laps, which gives each share to a few percent.
SAME = 0.01  # A difference under this share of the mean reward teaches nothing.
# Shares of the steps on which the worse driving earns more. Between the two, a probe is unclear.
HARMLESS, TEMPTING = 0.05, 0.25
HARMLESS_MOVED = 0.15  # A car that is moved sideways in a bend also gains or loses some ground.
ONE_SIDED = 4  # To fail, it must earn more this many times as often as less.
EVERYWHERE = 0.9  # One side that earns more on this share of the steps follows no bend.
SIDES = "left", "right"
CENTRE = 0.02  # As a share of the track's width. No real car is at exactly 0.
EDGES = (0.25, 0.36, 0.47)  # Several, since a function may pay for one band only.
LAP_SPEEDS = (DISCRETE_SPEED.high, 3.0, 2.0, 1.3)  # m/s. A bonus may have a tier for each.
FIRST_CALLED_STEP = 2  # The simulator makes no call on an episode's first.

Changes = dict[str, Any]
Paid = Callable[[Steps], np.ndarray]  # What a fresh copy of the function pays.


class Probe(NamedTuple):
    """`worse` has a list of variants for each of SIDES. It earns the best of its poorer side's.

    So a function that pays for following a line, or for steering into a corner, is not blamed.
    """

    check: str
    change: str
    better: Changes
    worse: list[list[Changes]]
    harmless: float = HARMLESS


def probe_checks(run: Run, paid: Paid) -> Iterator[Check]:
    """A check for each probe, and one for faster laps. A probe on which it crashes fails."""
    rows = some_episodes(run, PROBED_STEPS)
    for probe in _probes(run, rows):
        yield _tried(probe.check, partial(_compare, run, paid, probe, rows))
    yield _tried("runs on a faster lap", partial(_drive_fast, run, paid))


def _tried(check: str, attempt: Callable[[], tuple[str, str]]) -> Check:
    try:
        return Check(check, *attempt())
    except RewardError as error:
        return Check(check, "fail", f"It would stop the job. {error}")
    except NoDataError as error:
        return Check(check, "unclear", str(error))


def some_episodes(run: Run, steps: int) -> np.ndarray:
    """About this many called rows: seeded, whole episodes of one worker on the main track."""
    episodes = run.episodes
    on_main = episodes[run.placement.track_of == 0] if run.track else episodes
    shuffled = on_main[on_main["worker"] == on_main["worker"].mode()[0]].sample(
        frac=1, random_state=0
    )
    chosen = shuffled[shuffled["steps"].cumsum().shift(fill_value=0) < steps]
    return np.flatnonzero(
        called(run) & np.repeat(episodes.index.isin(chosen.index), episodes["steps"])
    )


def _probes(run: Run, rows: np.ndarray) -> Iterator[Probe]:
    on, off = ({"all_wheels_on_track": value} for value in (True, False))
    yield Probe("does not pay for wheels off", "with a wheel off the track", on, [[off]])

    middle, edges = {}, []
    if run.track is not None:
        across = _places_across(run, run.track, rows)
        middle = on | across(CENTRE)
        edges = [[on | across(side * share) for share in EDGES] for side in (1, -1)]
    yield Probe(
        "does not pay for the edge", "further from the centre line", middle, edges, HARMLESS_MOVED
    )

    least, most = _range_used(run, "steering")
    locks = [[{"steering_angle": side * most}] for side in (1, -1) if most > least]
    yield Probe("does not pay for hard steering", "at full lock", {"steering_angle": least}, locks)

    least, most = _range_used(run, "throttle")
    slower = [[{"speed": least if least < most else most / 2}]]
    yield Probe("does not pay for a low speed", "at the lowest speed", {"speed": most}, slower)


def _range_used(run: Run, command: str) -> tuple[float, float]:
    """The least and most of a command that the run gave. A function need not expect others."""
    size = run.steps[command][called(run)].abs()
    return round(float(size.min()), 2), round(float(size.max()), 2)


def _places_across(run: Run, track: Track, rows: np.ndarray) -> Callable[[float], Changes]:
    """Moves the steps sideways, to a share of the track's width left of the centre line."""
    logged = run.steps[["x", "y"]].take(rows).to_numpy(float)
    distance = track.project(*logged.T).distance

    def across(share: float) -> Changes:
        moved = track.point_at(distance, share * track.width)
        x, y = np.where(np.isnan(moved), logged, moved).T  # NaN where a rebuilt track has a gap.
        return {"x": x, "y": y}

    return across


def _compare(run: Run, paid: Paid, probe: Probe, rows: np.ndarray) -> tuple[str, str]:
    driving_on = (run.steps["status"].take(rows) == "in_progress").to_numpy()
    if not (probe.worse and driving_on.any()):
        raise NoDataError("This run gives nothing to try it on.")

    def earned(changes: Changes) -> np.ndarray:
        return paid(Steps(rows, changes, "a changed step {step} of episode {episode}"))[driving_on]

    better = earned(probe.better)
    sides = np.array([np.max([*map(earned, side)], axis=0) for side in probe.worse])
    worse, slight = sides.min(axis=0), SAME * np.abs(better).mean()
    more, less = (worse > better + slight).mean(), (worse < better - slight).mean()
    same_step = f"The same step {probe.change} earns"
    by_side = (sides > better + slight).mean(axis=1)
    if more < probe.harmless and by_side.max() > EVERYWHERE:
        side = SIDES[by_side.argmax()]
        return "unclear", f"{same_step} more to the {side} only, all round the lap. Is that meant?"
    if not more and not less:
        return "pass", f"{same_step} no more and no less."
    detail = f"{same_step} more in {more:.0%} of {len(better):,} tries, and less in {less:.0%}."
    if more >= max(TEMPTING, ONE_SIDED * less):
        return "fail", detail
    return "pass" if more < probe.harmless else "unclear", detail


def _drive_fast(run: Run, paid: Paid) -> tuple[str, str]:
    """Made-up laps beside the centre line, at each of LAP_SPEEDS."""
    track, rows = require_track(run), some_episodes(run, 1)
    if track.partial or not len(rows):
        raise NoDataError("This run shows too little of the track to make up a lap.")
    straightest, _ = _range_used(run, "steering")
    for speed in LAP_SPEEDS:
        count = int(np.ceil(track.length / speed / STEP_SECONDS))
        share, steps = np.linspace(0, 1, count + 1)[1:], np.arange(count) + FIRST_CALLED_STEP
        x, y = track.point_at(share * track.length, CENTRE * track.width).T
        changes = {
            "x": x, "y": y, "progress": 100 * share, "steps": steps, "speed": speed,
            "heading": np.degrees(np.arctan2(np.gradient(y), np.gradient(x))),
            "sim_time": steps * STEP_SECONDS, "steering_angle": straightest,
            "all_wheels_on_track": True, "is_offtrack": False, "is_crashed": False,
        }  # fmt: skip
        name = f"a made-up lap of {track.length / speed:.1f} s at {speed:g} m/s"
        paid(Steps(rows[:1].repeat(count), changes, name))
    times = between(track.length / max(LAP_SPEEDS), track.length / min(LAP_SPEEDS))
    return "pass", f"It ran on {len(LAP_SPEEDS)} made-up laps of {times} s."
