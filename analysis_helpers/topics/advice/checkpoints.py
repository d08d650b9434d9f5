"""Which checkpoint to race: of those that still exist, the one with the least expected race time.

posterior.py gives draws of each checkpoint's lap time and exits per lap when racing, and so of
its time for a race. The advice is the Bayes decision: the least mean over the draws. A
checkpoint's chance of being the best is the share of the draws in which it is the quickest. That
decides only how firmly the advice is worded.
"""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, percentile_interval
from analysis_helpers.common.wording import listed
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.advice.posterior import evaluations_of, racing_draws
from analysis_helpers.topics.advice.race_format import LAPS, Race, race_format
from analysis_helpers.topics.advice.simulator_choice import existence, simulator_choice
from analysis_helpers.topics.finding import Finding, on_main_track, percent_words
from analysis_helpers.topics.training.performance import performance_of

CLEAR_CHANCE = 0.6  # Of being the best. It leaves all the others together well behind.
RACEABLE_EXITS = 1  # Per lap. With more, and no clean lap yet, a race time is only a guess.


def checkpoint_table(run: Run, *, laps: int = LAPS, penalty: float | None = None) -> pd.DataFrame:
    """A row per checkpoint that drove, with its expected `race_time` in seconds.

    `low` to `high` is an 80% interval for that, and `chance_best` runs from 0 to 1. `lap_time`
    (flying) and `exits_per_lap` are for racing, without exploration. `on_disk` is missing if the
    source does not say, and `kept` then goes by the simulator's rule. `advised` marks the best
    that is kept, `quickest` the best of all, and `simulator_choice` the simulator's own. A run
    with no pace is ranked by its exits alone.
    """
    return _table(run, race_format(run, laps, penalty))


@per_run
def _table(run: Run, race: Race) -> pd.DataFrame:
    if run.kind != "training":
        raise NoDataError("One checkpoint drove this job. Open its training run to compare them.")
    iterations = performance_of(on_main_track(run))["iteration"]
    numbers = iterations + (run.settings.first_checkpoint or 0)
    draws, evaluations = racing_draws(run), evaluations_of(on_main_track(run))
    times, loss, files = draws.race_time(race), _loss(run, race), existence(run, numbers)
    mean_loss = pd.Series(loss.mean(axis=1))
    wins = np.bincount(loss.argmin(axis=0), minlength=len(numbers))
    low, high = np.quantile(times, [0.1, 0.9], axis=1)
    return pd.DataFrame(
        {
            "checkpoint": numbers,
            "iteration": iterations,
            "race_time": times.mean(axis=1),
            "low": low,
            "high": high,
            "chance_best": wins / wins.sum(),
            "lap_time": draws.lap.mean(axis=1),
            "exits_per_lap": draws.exits.mean(axis=1),
            "eval_episodes": evaluations["episodes"].astype(int),
            "eval_laps": evaluations["finished"].astype(int),
            "advised": files["kept"]
            & (numbers.index == mean_loss.where(files["kept"], np.inf).argmin()),
            "simulator_choice": numbers == simulator_choice(run),
            "on_disk": files["on_disk"],
            "kept": files["kept"],
            "quickest": numbers.index == mean_loss.argmin(),
        }
    )


def _loss(run: Run, race: Race) -> np.ndarray:
    """What the advice minimises, checkpoints by draws."""
    draws = racing_draws(run)
    times = draws.race_time(race)
    return draws.exits if np.isnan(times).all() else times


def advised_row(table: pd.DataFrame) -> pd.Series:
    """The advised checkpoint's row of `checkpoint_table`. Raises NoDataError if there is none."""
    if not table["advised"].any():
        raise NoDataError("None of the checkpoints that drove in this job still exists.")
    return table[table["advised"]].iloc[0]


def check_raceable(run: Run, table: pd.DataFrame) -> None:
    """Raise NoDataError if no checkpoint of `checkpoint_table` can be expected to get round."""
    best = advised_row(table)
    clean_laps = performance_of(run)["finished"].sum() + table["eval_laps"].sum()
    if np.isnan(best["race_time"]) or (not clean_laps and best["exits_per_lap"] > RACEABLE_EXITS):
        furthest = np.nanmax(np.r_[run.episodes["progress"], run.metrics["progress"]])
        raise NoDataError(
            "No checkpoint has driven a clean lap, and the furthest episode got "
            f"{np.floor(furthest):.0f}% round."
        )


def checkpoint_finding(run: Run, laps: int, penalty: float | None) -> Finding:
    """The estimate is a checkpoint's number, in a range 80% sure to hold the best that is kept."""
    table, race = checkpoint_table(run, laps=laps, penalty=penalty), race_format(run, laps, penalty)
    if len(table) == 1:
        raise NoDataError("Only one checkpoint has driven so far.")
    check_raceable(run, table)
    best, kept = advised_row(table), table["kept"].to_numpy()
    winners = table["checkpoint"].to_numpy()[kept][_loss(run, race)[kept].argmin(axis=0)]
    chance = np.mean(winners == best["checkpoint"])
    verdict = "clear" if chance >= CLEAR_CHANCE else "close"
    text = (
        f"Checkpoint {best['checkpoint']} is {'' if verdict == 'clear' else 'narrowly '}the best "
        f"that still exists. It is {percent_words(chance)} likely to be the quickest of "
        f"{listed(table['checkpoint'][kept])}{_against_simulator(table)}."
    )
    if kept.sum() == 1:
        text = f"Checkpoint {best['checkpoint']} is the only one that drove and still exists."
    advised, low, high = percentile_interval(best["checkpoint"], winners, 0.8)
    return Finding(verdict, text, Interval(advised, np.floor(low), np.ceil(high)))


def _against_simulator(table: pd.DataFrame) -> str:
    if not table["simulator_choice"].any():
        return ""
    theirs = table[table["simulator_choice"]].iloc[0]
    if theirs["advised"]:
        return ", and the simulator chose it too"
    gap = theirs["race_time"] - advised_row(table)["race_time"]
    return f"; the simulator chose {theirs['checkpoint']}, about {gap:.1f} s a race slower"
