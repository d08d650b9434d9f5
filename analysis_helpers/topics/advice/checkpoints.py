"""Which checkpoint to race: the one with the least expected race time.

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
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.posterior import evaluations_of, racing_draws
from analysis_helpers.topics.advice.race_format import LAPS, PENALTY, check_format
from analysis_helpers.topics.advice.simulator_choice import simulator_choice
from analysis_helpers.topics.finding import Finding, race_words
from analysis_helpers.topics.training.performance import performance_of

CLEAR_CHANCE = 0.6  # Of being the best. It leaves all the others together well behind.
RACEABLE_EXITS = 1  # Per lap. With more, and no clean lap yet, a race time is only a guess.
RIVALS = 2  # Named in a close call: few enough to evaluate.


def checkpoint_table(run: Run, *, laps: int = LAPS, penalty: float = PENALTY) -> pd.DataFrame:
    """A row per checkpoint that drove, with its expected `race_time` in seconds.

    `low` to `high` is an 80% interval for that, and `chance_best` runs from 0 to 1. `lap_time`
    (flying) and `exits_per_lap` are for racing, without exploration. `advised` marks the best,
    `simulator_choice` the simulator's own, and `on_disk` is missing if the source does not say.
    A run with no pace is ranked by its exits alone.
    """
    check_format(laps, penalty)
    if run.kind != "training":
        raise NoDataError("One checkpoint drove this job. Open its training run to compare them.")
    iterations = performance_of(run)["iteration"]
    numbers = iterations + (run.settings.first_checkpoint or 0)
    draws, evaluations = racing_draws(run), evaluations_of(run)
    times = draws.race_time(laps, penalty)
    loss = draws.exits if np.isnan(times).all() else times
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
            "advised": numbers.index == loss.mean(axis=1).argmin(),
            "simulator_choice": numbers == simulator_choice(run),
            "on_disk": _on_disk(run, numbers).array,
        }
    )


def _on_disk(run: Run, numbers: pd.Series) -> pd.Series:
    """A source that tells of any checkpoint's files tells of all: one that it omits is gone."""
    files = run.checkpoints.set_index("checkpoint")["on_disk"].astype("boolean")
    return files.reindex(numbers, fill_value=False if files.notna().any() else pd.NA)


def advised_row(table: pd.DataFrame) -> pd.Series:
    """The advised checkpoint's row of `checkpoint_table`."""
    return table[table["advised"]].iloc[0]


def check_raceable(run: Run, table: pd.DataFrame) -> None:
    """Raise NoDataError if no checkpoint of `checkpoint_table` can be expected to get round."""
    best = advised_row(table)
    clean_laps = performance_of(run)["finished"].sum() + table["eval_laps"].sum()
    if np.isnan(best["race_time"]) or (not clean_laps and best["exits_per_lap"] > RACEABLE_EXITS):
        furthest = np.nanmax(np.r_[run.episodes["progress"], run.metrics["progress"]])
        raise NoDataError(
            f"No checkpoint has driven a clean lap, and the furthest episode got {furthest:.0f}% "
            "round. Choose one to race once they finish laps."
        )


def checkpoint_finding(run: Run, laps: int, penalty: float) -> Finding:
    """The estimate is a checkpoint's number, in a range that is 80% sure to hold the best."""
    table = checkpoint_table(run, laps=laps, penalty=penalty)
    if len(table) == 1:
        raise NoDataError("Only one checkpoint has driven so far. Train more iterations.")
    check_raceable(run, table)
    best = advised_row(table)
    name = f"Checkpoint {best['checkpoint']}"
    if run.settings.first_checkpoint is None:
        name += " (counting this run's first as 0)"
    verdict = "clear" if best["chance_best"] >= CLEAR_CHANCE else "close"
    text = (
        f"{name} is the best bet for {race_words(laps, penalty)}: "
        f"{best['race_time']:.1f} s on average ({best['low']:.1f}-{best['high']:.1f}), and "
        f"{best['chance_best']:.0%} likely to be the best{_against_simulator(table)}. "
    )
    return Finding(verdict, text + _what_to_do(table, verdict), _range_of_best(table))


def _range_of_best(table: pd.DataFrame) -> Interval:
    """The 80% credible interval for the number of the truly best checkpoint."""
    per_thousand = np.round(1000 * table["chance_best"]).astype(int)
    winners = np.repeat(table["checkpoint"].to_numpy(), per_thousand)
    advised, low, high = percentile_interval(advised_row(table)["checkpoint"], winners, 0.8)
    return Interval(advised, np.floor(low), np.ceil(high))


def _against_simulator(table: pd.DataFrame) -> str:
    if not table["simulator_choice"].any():
        return ""
    theirs = table[table["simulator_choice"]].iloc[0]
    if theirs["advised"]:
        return "; the simulator chose it too"
    return f"; the simulator chose {theirs['checkpoint']} ({theirs['race_time']:.1f} s)"


def _what_to_do(table: pd.DataFrame, verdict: str) -> str:
    files_known, ranked = table["on_disk"].notna().any(), table.sort_values("race_time")
    kept = ranked[ranked["on_disk"].fillna(True).to_numpy(bool)]
    if kept.empty:
        return "It is no longer on disk, nor is any other that drove: restore it from a backup."
    if not kept["advised"].any():
        next_best = kept.iloc[0]
        return (
            f"It is no longer on disk: of {listed(sorted(kept['checkpoint']))}, which are, "
            f"race {next_best['checkpoint']} ({next_best['race_time']:.1f} s)."
        )
    race = "It is on disk: race it" if files_known else "Race it if it is still on disk"
    rivals = kept.loc[~kept["advised"], "checkpoint"].head(RIVALS)
    if verdict == "clear" or rivals.empty:
        return f"{race}."
    return f"{race}, or evaluate it against {listed(rivals)} first."
