"""Pace from every metre driven, whether or not the lap was finished.

The method is indirect standardisation. The lap is cut into cells, and an episode's time is set
against the run's usual time for the cells that it drove, so one that only saw the straight does
not look fast. Assumes that an iteration is quicker or slower by one factor all round the lap.
Standing starts, penalties and the swerve before an exit are left out.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.run.motion import LAUNCH_SECONDS
from analysis_helpers.run.run import Run, driving, per_run
from analysis_helpers.run.selection import batches, select_episodes, steps_of
from analysis_helpers.run.steps import INCIDENTS, STEP_SECONDS
from analysis_helpers.topics.finding import recent

CELLS = 24  # Under a metre each on a short track, so a cell is one kind of road.
SWERVE = 6  # Steps before an exit, in which the car is already leaving the track.
# A step of more seconds, or more of a lap, is a gap in the log or a car put back elsewhere.
MAX_STEP_SECONDS, MAX_STEP_LAPS = 5, 0.15
BATCH_STEPS = 2**17  # Bounds the memory of a long run.

COVERAGE = 0.7  # The share of the lap that must have been driven at speed.
# Passes of a cell, which may be part ones, before its usual time is fitted,
FIT_PASSES = 0.2
# and before it counts as driven. Of a car that never gets far, the few passes that happened to
# last are not typical, so it needs more.
DRIVEN_PASSES, DRIVEN_PASSES_IF_NEVER_FAR = 0.6, 4
FIT_ROUNDS = 5

# With too few episodes to measure them: a 15 s lap varies by 3%, and a start costs half a second.
USUAL_NOISE, USUAL_START = 0.0135, 0.5
NOISE_PRIOR_FREEDOM = 2  # USUAL_NOISE weighs as much as this many episodes.
LINE_WAYPOINT = 2  # A start up to this waypoint is at the start line.
MIN_LINE_STARTS = 3  # The fewest whose median can ignore an odd one.


class Pace(NamedTuple):
    seconds: np.ndarray  # Per episode: time at speed.
    usual: np.ndarray  # Per episode: the run's usual time for the same ground.
    lap: float  # The run's usual flying lap. NaN if too little of the lap was driven.
    start: float  # Seconds that a standing start adds, on average round the lap.
    line_start: float  # The same at the start line, where races and evaluations begin.
    noise: float  # The variance of log(seconds / usual), times `usual`.


class _CellSums(NamedTuple):
    """Episodes by cells: seconds and laps driven at speed, and the same while launching."""

    seconds: np.ndarray
    laps: np.ndarray
    launch_seconds: np.ndarray
    launch_laps: np.ndarray


@per_run
def pace_of(run: Run) -> Pace:
    episodes = select_episodes(run)
    cell_of, cell_shares = _cells(run)
    parts = [_cell_sums(run, batch, cell_of) for batch in batches(episodes, BATCH_STEPS)]
    times, lap = _against_usual(run, episodes, _CellSums(*np.hstack(parts)), cell_shares)

    # Noise and starts are of the model as it drives now.
    late = times.loc[recent(run).index].query("usual > 0")
    totals = times.groupby("iteration")[["seconds", "usual"]].sum()
    late["slowness"] = late["iteration"].map(totals["seconds"] / totals["usual"])
    start, line_start = _start_costs(late, episodes.loc[late.index])
    seconds, usual = times["seconds"].to_numpy(), times["usual"].to_numpy()
    return Pace(seconds, usual, lap, start, line_start, _noise(late))


def _against_usual(
    run: Run, episodes: pd.DataFrame, sums: _CellSums, cell_shares: np.ndarray
) -> tuple[pd.DataFrame, float]:
    """Each episode's seconds and the usual ones, at speed and launching, and the usual lap."""
    iterations = episodes["iteration"].to_numpy()
    got_far = episodes["progress"].max() >= 100 * COVERAGE
    passes_needed = DRIVEN_PASSES if got_far else DRIVEN_PASSES_IF_NEVER_FAR
    seconds, usual, launch_usual = np.zeros((3, len(episodes)))
    lap = np.nan
    for track in np.unique(run.placement.track_of):  # 0 is `run.track`.
        own = run.placement.track_of == track
        laps = sums.laps[own]
        rates = _cell_rates(sums.seconds[own], laps, iterations[own])
        fitted = np.isfinite(rates)
        seconds[own] = sums.seconds[own][:, fitted].sum(axis=1, dtype=float)
        usual[own] = laps @ np.nan_to_num(rates)
        if usual[own].sum() <= 0:
            continue
        mean_rate = usual[own].sum() / laps[:, fitted].sum()
        if track == 0:
            driven = fitted & (laps.sum(axis=0) > passes_needed * cell_shares)
            rates = np.where(driven, rates, mean_rate)
            lap = cell_shares @ rates if cell_shares @ driven >= COVERAGE else np.nan
        elif run.track is None and got_far:
            lap = mean_rate
        launch_usual[own] = sums.launch_laps[own] @ np.nan_to_num(rates, nan=mean_rate)
    times = {
        "iteration": iterations,
        "seconds": np.where(usual > 0, seconds, 0),
        "usual": np.maximum(usual, 0),  # A car can go backwards.
        "launch_seconds": sums.launch_seconds.sum(axis=1),
        "launch_usual": launch_usual,
    }
    return pd.DataFrame(times, episodes.index), float(lap)


def _noise(times: pd.DataFrame) -> float:
    """The residual variance within iterations, per second driven, shrunk towards USUAL_NOISE."""
    freedom = len(times) - times["iteration"].nunique()
    residuals = times["seconds"] / times["slowness"] - times["usual"]
    squares = (residuals**2).sum() / times["usual"].mean() if freedom else 0
    return (squares + NOISE_PRIOR_FREEDOM * USUAL_NOISE) / (freedom + NOISE_PRIOR_FREEDOM)


def _start_costs(times: pd.DataFrame, episodes: pd.DataFrame) -> tuple[float, float]:
    """The median seconds that a launch takes beyond the same ground at speed: all, at the line."""
    taken = times["launch_seconds"] + STEP_SECONDS  # The first row has no interval of its own.
    costs = (taken - times["slowness"] * times["launch_usual"]).clip(0, LAUNCH_SECONDS)
    launched_once = episodes["standing_start"] & (episodes["resets"] == 0)
    at_line = launched_once & (episodes["start_waypoint"] <= LINE_WAYPOINT)
    start = float(costs[launched_once].median()) if launched_once.any() else USUAL_START
    return start, float(costs[at_line].median()) if at_line.sum() >= MIN_LINE_STARTS else start


def _cells(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Each waypoint's cell, and each cell's share of the lap."""
    if run.track is None:
        count = max(int(run.steps["waypoint"].max()), 0) + 1
        return np.arange(count) * CELLS // count, np.full(CELLS, 1 / CELLS)
    along = run.track.distances / run.track.length
    cell = np.minimum(along * CELLS, CELLS - 1).astype(int)
    edges = np.r_[0, (along[1:] + along[:-1]) / 2, 1]
    return cell, np.bincount(cell, np.diff(edges), CELLS)


def _cell_sums(run: Run, episodes: pd.DataFrame, cell_of: np.ndarray) -> np.ndarray:
    """The fields of `_CellSums` for these episodes, stacked."""
    steps = steps_of(run, episodes)
    time, progress = steps["time"].to_numpy(float), steps["progress"].to_numpy(float) / 100
    episode = np.repeat(np.arange(len(episodes)), episodes["steps"])
    first = np.diff(episode, prepend=-1) != 0
    standing_start = first & episodes["standing_start"].to_numpy()[episode]
    rolling_start = first & ~standing_start
    incident = steps["status"].isin(INCIDENTS).to_numpy()

    sets_off = first | ~driving(steps) | np.roll(incident, 1)
    set_off_at = np.maximum.accumulate(np.arange(len(steps)) * sets_off)
    launching = (time - time[set_off_at] < LAUNCH_SECONDS) & ~rolling_start[set_off_at]

    seconds = np.diff(time, prepend=time[0])
    # A first row can be stale, and the clock starts with the car just past its start point.
    laps = np.diff(np.where(standing_start, 0, progress), prepend=0)
    unbroken = (seconds >= 0) & (seconds < MAX_STEP_SECONDS) & (np.abs(laps) < MAX_STEP_LAPS)
    counts = unbroken & ~sets_off & ~_swerving(incident, episode)

    slot = episode * CELLS + cell_of.take(steps["waypoint"].to_numpy(), mode="clip")
    sums = [
        np.bincount(slot[chosen], values[chosen], len(episodes) * CELLS)
        for chosen in (counts & ~launching, counts & launching)
        for values in (seconds, laps)
    ]
    return np.reshape(sums, (len(sums), len(episodes), CELLS)).astype(np.float32)


def _swerving(incident: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """Per step: it is among the SWERVE steps of its episode that end with an exit."""
    swerving, exits = np.zeros(len(incident), bool), np.flatnonzero(incident)
    for back in range(SWERVE):
        rows = np.maximum(exits - back, 0)
        swerving[rows[episode[rows] == episode[exits]]] = True
    return swerving


def _cell_rates(seconds: np.ndarray, laps: np.ndarray, iterations: np.ndarray) -> np.ndarray:
    """Each cell's usual seconds per lap, or NaN, allowing for which iterations reached it.

    Fits seconds = laps x the cell's rate x the iteration's slowness, by iterative proportional
    fitting. A plain mean would make the cells that only late, quick iterations reach look short.
    """
    seconds = pd.DataFrame(seconds).groupby(iterations).sum().to_numpy(float)
    laps = pd.DataFrame(laps).groupby(iterations).sum().to_numpy(float)
    known = laps.sum(axis=0) > FIT_PASSES / CELLS
    seconds, laps = seconds[:, known], np.maximum(laps[:, known], 0)
    rates, slowness = np.full(CELLS, np.nan), np.ones(len(laps))
    for _ in range(FIT_ROUNDS):  # The floors are for a cell or an iteration with no ground.
        rates[known] = seconds.sum(axis=0) / np.maximum(slowness @ laps, 1e-9)
        slowness = seconds.sum(axis=1) / np.maximum(laps @ rates[known], 1e-3)
    return rates
