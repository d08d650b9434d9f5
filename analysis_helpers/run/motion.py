"""Where the car is on the lap and how it moves, for every step."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.run.choosing import Numbers, numbers_in
from analysis_helpers.run.edits import own_copy
from analysis_helpers.run.run import Run, as_sorted, driving
from analysis_helpers.run.steps import INCIDENTS, STEP_SECONDS, stall_seconds
from analysis_helpers.track.car import REAR_AXLE

Episodes: TypeAlias = Numbers | None
# Given some rows of `run.episodes` and their steps, it returns some columns for those steps.
Derive = Callable[[Run, np.ndarray, pd.DataFrame], list[np.ndarray]]

CHUNK = 2**16  # Steps at a time, which bounds the memory of the intermediate arrays.
LAUNCH_SECONDS = 1.5  # From a standstill until the car is up to speed.
RESET = 0.6  # Metres in one step (9 m/s) beyond which the car was put somewhere else.
# Below this speed in m/s, or move in metres, the car has no direction of travel.
CRAWL, MIN_MOVE = 0.2, 0.005
# A car that sets off moves less than this many metres a step, and its progress, in percent,
# does not fall by this much. If it does, the rows before still show its previous place.
STALE_MOVE, STALE_PROGRESS = 0.25, 0.05
# Steps each way over which a rate is taken. Speed is itself a rate, so its own needs more.
TURN_REACH, SPEED_REACH = 2, 3


def motion(run: Run, episodes: Episodes = None) -> pd.DataFrame:
    """A float32 row per step of the run or of some episodes, with the index of `run.steps`.

    `distance` along the lap and `offset` from the centre line are metres, `slip` is degrees from
    the heading to the rear axle's direction of travel, and `lateral_acceleration` and
    `forward_acceleration` are m/s². Left is positive. What cannot be known is NaN.
    """
    return pd.concat([position(run, episodes), dynamics(run, episodes)], axis=1)


def position(run: Run, episodes: Episodes = None) -> pd.DataFrame:
    """The `distance` and `offset` of `motion`, each episode on its own track."""
    return _derived(run, episodes, _position, ["distance", "offset"])


def dynamics(run: Run, episodes: Episodes = None) -> pd.DataFrame:
    """The `slip` and accelerations of `motion`, which need no track."""
    names = ["slip", "lateral_acceleration", "forward_acceleration"]
    return _derived(run, episodes, _dynamics, names)


def launching(run: Run, steps: pd.DataFrame) -> np.ndarray:
    """Mask of the steps, of whole episodes, in which the car gets up to speed from a standstill.

    It stands still at a standing start and after each reset.
    """
    episode, time = steps["episode"], steps["time"]
    first = episode != episode.shift()
    after_incident = steps["status"].isin(INCIDENTS).shift(fill_value=False)
    standing_start = episode.isin(run.episodes.loc[run.episodes["standing_start"], "episode"])
    stands = standing_start.where(first, after_incident | ~driving(steps))
    last_stood = time.where(stands).groupby(episode).ffill()
    return (time - last_stood < LAUNCH_SECONDS).to_numpy()


def episode_rows(run: Run, episodes: Episodes) -> np.ndarray:
    """The rows of `run.episodes` that have these episode numbers, in the run's order."""
    numbers = run.episodes["episode"].to_numpy()
    if episodes is None:
        return np.arange(len(numbers))
    wanted = numbers_in(episodes, "episode", as_sorted(run, "episodes"))
    if len(unknown := wanted[~np.isin(wanted, numbers)]):
        has = f"{numbers[0]}-{numbers[-1]}" if len(numbers) else "none"
        raise PitwallError(f"No episode {unknown[0]} in {run.name!r}; it has {has}.")
    return np.searchsorted(numbers, wanted)


def steps_at(run: Run, chosen: np.ndarray) -> pd.DataFrame:
    """The steps of these rows of `run.episodes`, without a copy where they lie together."""
    rows = _step_rows(run, chosen)
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    return run.steps.iloc[slice(rows[0], rows[-1] + 1) if unbroken else rows]


def _step_rows(run: Run, chosen: np.ndarray) -> np.ndarray:
    """The rows of `run.steps` that belong to these rows of `run.episodes`."""
    first_row = run.episodes["first_row"].to_numpy(np.int64)[chosen]
    size = run.episodes["steps"].to_numpy(np.int64)[chosen]
    first_in_result = size.cumsum() - size
    return np.arange(size.sum()) + np.repeat(first_row - first_in_result, size)


def _derived(run: Run, episodes: Episodes, derive: Derive, names: list[str]) -> pd.DataFrame:
    """Apply `derive` to batches of whole episodes. The result for the whole run is kept."""
    chosen = episode_rows(run, episodes)
    rows = slice(None) if episodes is None else _step_rows(run, chosen)
    if derive in run.memo:
        return run.memo[derive].iloc[rows]
    index = run.steps.index[rows]
    values = np.empty((len(names), len(index)), np.float32)
    batch_number = run.episodes["steps"].to_numpy(np.int64)[chosen].cumsum() // CHUNK
    done = 0
    for number in np.unique(batch_number):
        batch = chosen[batch_number == number]
        steps = steps_at(run, batch)
        values[:, done : done + len(steps)] = derive(run, batch, steps)
        done += len(steps)
    table = pd.DataFrame(values.T, index=index, columns=names, copy=False)
    if episodes is None:
        run.memo[derive] = table
    return own_copy(table)


def _position(run: Run, chosen: np.ndarray, steps: pd.DataFrame) -> list[np.ndarray]:
    x, y = steps["x"].to_numpy(), steps["y"].to_numpy()
    which = np.repeat(run.placement.track_of[chosen], run.episodes["steps"].to_numpy()[chosen])
    distance, offset = np.full((2, len(steps)), np.nan)
    for number, track in enumerate(run.placement.tracks):
        rows = np.flatnonzero(which == number)
        found = track.project(x[rows], y[rows])
        known = np.full(len(rows), True)
        if track.partial:
            # Beyond the end of a rebuilt stretch, the nearest known point is not the true one.
            before_start = np.isnan(track.center[found.segment - 1, 0]) & (found.fraction == 0)
            known = ~before_start & (found.fraction < 1) & (np.abs(found.offset) < track.width)
        distance[rows[known]], offset[rows[known]] = found.distance[known], found.offset[known]
    unsettled = stale(steps)
    distance[unsettled] = offset[unsettled] = np.nan
    return [distance, offset]


def stale(steps: pd.DataFrame) -> np.ndarray:
    """Mask of an episode's first one or two rows, if the car had not yet settled at its start."""
    x, y, progress, episode = (steps[n].to_numpy() for n in ("x", "y", "progress", "episode"))
    found = np.zeros(len(x), bool)
    first = np.flatnonzero(steps["status"] == "prepare")
    for ahead in 1, 2:
        rows = first[first + ahead < len(x)] + ahead
        move = np.hypot(x[rows] - x[rows - 1], y[rows] - y[rows - 1])
        jumps = (move > STALE_MOVE * ahead) | (progress[rows - 1] - progress[rows] > STALE_PROGRESS)
        rows = rows[jumps & (episode[rows] == episode[rows - ahead])]
        found[rows - 1] = found[rows - ahead] = True
    return found


def _dynamics(run: Run, chosen: np.ndarray, steps: pd.DataFrame) -> list[np.ndarray]:
    # Positions are read up to a third of a step early or late. That spoils a move's length but
    # not its direction, so directions come from single moves and rates from several.
    heading = np.radians(steps["heading"].to_numpy(np.float32))
    time, speed = steps["time"].to_numpy(float), steps["speed"].to_numpy(np.float32)
    dx, dy = (np.diff(steps[name].to_numpy()).astype(np.float32) for name in ("x", "y"))
    moving = driving(steps) & ~stale(steps)
    # Per move: the car really drove from the one step to the next.
    linked = (np.diff(steps["episode"].to_numpy()) == 0) & moving[1:] & moving[:-1]
    linked &= np.diff(time) <= stall_seconds(run.steps["time"].to_numpy())
    linked &= dx * dx + dy * dy < RESET**2
    linked &= np.isfinite(heading[1:] + heading[:-1])

    # Each move as the car sees it. The rear axle does not move sideways while the tyres grip.
    turn = _short_way(np.diff(heading))
    cos, sin = np.cos(heading[:-1] + turn / 2), np.sin(heading[:-1] + turn / 2)
    ahead = _both_sides(dx * cos + dy * sin, linked)
    aside = _both_sides(dy * cos - dx * sin - 2 * REAR_AXLE * np.sin(turn / 2), linked)
    rolling = (speed > CRAWL) & (ahead * ahead + aside * aside > MIN_MOVE**2)
    slip = np.arctan2(aside, ahead) * rolling

    # The direction of travel is the heading plus the slip, summed here so that it does not wrap.
    course_change = np.where(linked, _short_way(turn + np.diff(np.nan_to_num(slip))), 0)
    course = np.append(0, course_change.cumsum(dtype=float))
    lateral = speed * _rate(course, time, linked, TURN_REACH)
    forward = _rate(speed, time, linked, SPEED_REACH)
    return [np.where(rolling, np.degrees(slip), np.nan), lateral, forward]


def _rate(values: np.ndarray, time: np.ndarray, linked: np.ndarray, reach: int) -> np.ndarray:
    """Change per second, by central differences over `reach` steps each way.

    The window stops at a move that is not `linked`, and gives NaN if under half of it is left.
    """
    rows = np.arange(len(values))
    starts = np.flatnonzero(np.append(True, ~linked))
    sizes = np.diff(starts, append=len(rows))
    first, last = np.repeat(starts, sizes), np.repeat(starts + sizes - 1, sizes)
    low, high = np.maximum(rows - reach, first), np.minimum(rows + reach, last)
    seconds = time[high] - time[low]
    enough = seconds > (reach - 0.5) * STEP_SECONDS
    return (values[high] - values[low]) / np.where(enough, seconds, np.nan)


def _short_way(angle: np.ndarray) -> np.ndarray:
    """The same angle, between -π and π."""
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))


def _both_sides(moves: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """For each step, the sum of the moves into and out of it."""
    padded = np.pad(np.where(linked, moves, 0), 1)
    return padded[:-1] + padded[1:]
