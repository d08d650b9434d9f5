"""Pace from every metre driven, whether or not the lap was finished.

Time is compared cell by cell along the lap, so an episode that only saw the straight does not
look fast. Standing starts, penalties and the swerve before an exit are left out.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.selection import batches, select_episodes, steps_of
from analysis_helpers.run.steps import INCIDENTS, STEP_SECONDS
from analysis_helpers.topics.finding import recent

CELLS = 24
LAUNCH = 1.5  # Seconds from a standstill until the car is up to speed.
SWERVE = 6  # Steps before an exit.
COVERAGE = 0.7  # The share of the lap that must have been driven at speed.
# With too few episodes to measure them: a 15 s lap varies by 3%, and a start costs half a second.
USUAL_NOISE, USUAL_START = 0.0135, 0.5


class Pace(NamedTuple):
    seconds: np.ndarray  # Per episode: time at speed.
    usual: np.ndarray  # Per episode: the run's usual time for the same ground.
    lap: float  # The run's usual flying lap. NaN if too little of the lap was driven.
    start: float  # Seconds that a standing start adds, on average round the lap.
    line_start: float  # The same at the start line, where races and evaluations begin.
    noise: float  # The variance of log(seconds / usual), times `usual`.


@per_run
def pace_of(run: Run) -> Pace:
    episodes = select_episodes(run)
    cell_of, share = _cells(run)
    parts = [_sums(run, batch, cell_of) for batch in batches(episodes, 2**17)]
    seconds, ground, launch_seconds, launch_ground = np.concatenate(parts, axis=1)
    group = pd.factorize(episodes["iteration"])[0]
    usual, launch_usual, lap = np.zeros(len(episodes)), np.zeros(len(episodes)), np.nan
    # Of a car that never gets far, the few passes that happened to last are not typical.
    passes = 0.6 if episodes["progress"].max() >= 100 * COVERAGE else 4
    for number in np.unique(run.placement.track_of):
        own = run.placement.track_of == number
        rate = _rates(seconds[own], ground[own], group[own])
        seconds[np.ix_(own, np.isnan(rate))] = 0
        usual[own] = ground[own] @ np.nan_to_num(rate)
        if usual[own].sum() <= 0:
            continue
        mean = usual[own].sum() / ground[own][:, np.isfinite(rate)].sum()
        if number == 0:
            driven = np.isfinite(rate) & (ground[own].sum(axis=0) > passes * share)
            rate = np.where(driven, rate, mean)
            lap = share @ rate if share @ driven >= COVERAGE else np.nan
        elif run.track is None and episodes["progress"].max() >= 100 * COVERAGE:
            lap = mean
        launch_usual[own] = launch_ground[own] @ np.nan_to_num(rate, nan=mean)

    taken = seconds.sum(axis=1, dtype=float)
    taken[usual <= 0] = usual[usual <= 0] = 0
    late = np.zeros(len(episodes), bool)
    late[recent(run).index] = True
    late &= usual > 0
    ratio = (np.bincount(group, taken) / np.maximum(np.bincount(group, usual), 1e-9))[group]
    freedom = late.sum() - len(np.unique(group[late]))
    misfit = (taken[late] / ratio[late] - usual[late]) ** 2
    measured = misfit.sum() / usual[late].sum() * late.sum() if freedom else 0
    # An episode with a reset has a second launch, and one cut short may not have ended its first.
    launched = late & episodes["standing_start"].to_numpy() & (episodes["resets"].to_numpy() == 0)
    costs = np.clip(launch_seconds.sum(axis=1) + STEP_SECONDS - ratio * launch_usual, 0, LAUNCH)
    at_line = launched & (episodes["start_waypoint"].to_numpy() <= 2)
    start = float(np.median(costs[launched])) if launched.any() else USUAL_START
    line_start = float(np.median(costs[at_line])) if at_line.sum() >= 3 else start
    noise = (measured + 2 * USUAL_NOISE) / (freedom + 2)
    return Pace(taken, usual, float(lap), start, line_start, noise)


def _cells(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Each waypoint's cell, and each cell's share of the lap."""
    if run.track is None:
        count = max(int(run.steps["waypoint"].max()), 0) + 1
        return np.arange(count) * CELLS // count, np.full(CELLS, 1 / CELLS)
    along = run.track.distances / run.track.length
    cell = np.minimum(along * CELLS, CELLS - 1).astype(int)
    edges = np.r_[0, (along[1:] + along[:-1]) / 2, 1]
    return cell, np.bincount(cell, np.diff(edges), CELLS)


def _sums(run: Run, episodes: pd.DataFrame, cell_of: np.ndarray) -> np.ndarray:
    """Seconds and laps driven at speed, then the same while launching: 4 by episodes by cells."""
    steps, sizes = steps_of(run, episodes), episodes["steps"].to_numpy()
    time, progress = steps["time"].to_numpy(float), steps["progress"].to_numpy(float) / 100
    owner, rows = np.repeat(np.arange(len(sizes)), sizes), np.arange(len(steps))
    first = np.diff(owner, prepend=-1) != 0
    held, incident = ~driving(steps), steps["status"].isin(INCIDENTS).to_numpy()
    rolling = first & ~episodes["standing_start"].to_numpy()[owner]
    stopped = first | held | np.roll(incident, 1)
    origin = np.maximum.accumulate(rows * stopped)
    launching = (time - time[origin] < LAUNCH) & ~rolling[origin]
    next_exit = np.minimum.accumulate(np.where(incident, rows, 2 * len(rows) + SWERVE)[::-1])[::-1]
    swerving = (next_exit - rows < SWERVE) & (owner[np.minimum(next_exit, rows[-1])] == owner)

    interval = np.diff(time, prepend=time[0])
    # A first row can be stale, and the clock starts with the car a little way past its mark.
    gain = np.diff(np.where(first & ~rolling, 0, progress), prepend=0)
    sound = ~stopped & ~swerving & (interval >= 0) & (interval < 5) & (np.abs(gain) < 0.15)
    cell = owner * CELLS + cell_of.take(steps["waypoint"].to_numpy(), mode="clip")
    sums = [
        np.bincount(cell[chosen], values[chosen], len(sizes) * CELLS)
        for chosen in (sound & ~launching, sound & launching)
        for values in (interval, gain)
    ]
    return np.reshape(sums, (4, -1, CELLS)).astype(np.float32)


def _rates(seconds: np.ndarray, ground: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Seconds per lap in each cell, allowing for which iterations reached it."""
    seconds, ground = (
        pd.DataFrame(values).groupby(group).sum().to_numpy(float) for values in (seconds, ground)
    )
    known = ground.sum(axis=0) > 0.2 / CELLS
    seconds, ground, ratio = (
        seconds[:, known],
        np.maximum(ground[:, known], 0),
        np.ones(len(ground)),
    )
    for _ in range(5):
        rate = seconds.sum(axis=0) / np.maximum(ratio @ ground, 1e-9)
        ratio = seconds.sum(axis=1) / np.maximum(ground @ rate, 1e-3)
    rates = np.full(CELLS, np.nan)
    rates[known] = rate
    return rates
