"""Which checkpoint to race, weighing pace against exits for a race format."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval, percentile_interval
from analysis_helpers.common.statistics.levels import level_draws, rate_draws
from analysis_helpers.common.wording import listed
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.advice.race_format import LAPS, PENALTY, check_format
from analysis_helpers.topics.finding import Finding, race_words
from analysis_helpers.topics.training.pace import Pace
from analysis_helpers.topics.training.performance import pace_or_usual, performance_of, tally

# How a checkpoint races compared with how it explores, until its own evaluations say otherwise:
# the mean and standard deviation of the logarithm. Real models race safer, and often slower.
RACING_EXITS, RACING_PACE = (np.log(0.45), 0.7), (0.02, 0.07)
# Within a run, racing sheds its exits sooner than exploring does: when exploring's halve, the
# ratio of the two falls by 2 to this power. The mean and standard deviation.
RACING_LEAD = (0.4, 0.3)
MOST_EXITS = 60  # Per lap.
CLEAR = 0.6  # The chance of being best that settles it.


class Belief(NamedTuple):
    """Draws of how each checkpoint would race, checkpoints by draws."""

    lap: np.ndarray  # Flying, in seconds. NaN if the run has no pace.
    exits: np.ndarray  # Per lap.
    pace: Pace

    def race_time(self, laps: int, penalty: float) -> np.ndarray:
        """The expected time. After each penalty the car starts from rest again."""
        return self.pace.line_start + laps * (self.lap + self.exits * (penalty + self.pace.start))


@per_run
def _tests(run: Run) -> pd.DataFrame:
    """`tally` of the evaluations between iterations, in the rows of `performance_of`."""
    table = tally(run.metrics[run.metrics["phase"] == "evaluation"])
    table = table.reindex(performance_of(run)["iteration"]).astype(float)
    return table.fillna(dict.fromkeys(table.columns.drop("time"), 0)).reset_index(drop=True)


@per_run
def belief_of(run: Run) -> Belief:
    """Exploring episodes give each checkpoint's level. Evaluations, kept apart, adjust it."""
    form, pace, rng = performance_of(run), pace_or_usual(run), np.random.default_rng(0)
    count = int(np.clip(500_000 // len(form), 100, 1000))
    exits, driven, lap_time, variance = (
        form[["exits", "driven", "lap_time", "variance"]].to_numpy().T
    )
    if run.kind != "training":
        rate = rng.gamma(exits.sum() + 0.5, 1 / driven.sum(), (1, count))
        # With few laps the spread is itself in doubt.
        error = np.sqrt(variance[0]) * rng.standard_t(driven.sum() + 2, (1, count))
        return Belief(lap_time[0] * np.exp(error), np.minimum(rate, MOST_EXITS), pace)

    tests = _tests(run)
    opening = np.log((exits[:3].sum() + 0.5) / driven[:3].sum())
    rate = np.exp(rate_draws(exits, driven, (opening, 1.5), 0.35, rng, count))
    seen, tried = tests[["exits", "driven"]].to_numpy().T
    rate *= _lead(seen, tried, rate.mean(axis=1))[:, None]
    rate *= np.exp(rate_draws(seen, tried * rate.mean(axis=1), RACING_EXITS, 0.2, rng, count))

    tested = (tests["time"] - pace.line_start).where(tests["time"] > 2 * pace.line_start).to_numpy()
    tested_variance = pace.noise / (tested * tests["finished"].to_numpy())
    if np.isnan(lap_time).all():
        lap_time, variance, tested = tested, tested_variance, lap_time
    lap = np.full(rate.shape, np.nan)
    if len(known := np.log(lap_time[np.isfinite(lap_time)])):
        level = level_draws(np.log(lap_time), variance, (known[0], 0.3), 0.025, rng, count)
        gap, doubt = np.log(tested) - level.mean(axis=1), tested_variance + level.var(axis=1)
        lap = np.exp(level + level_draws(gap, doubt, RACING_PACE, 0.012, rng, count))
    return Belief(lap, np.minimum(rate, MOST_EXITS), pace)


def _lead(exits: np.ndarray, driven: np.ndarray, exploring: np.ndarray) -> np.ndarray:
    """The factor by which racing departs from a fixed ratio to `exploring`, by its evaluations."""
    if not exits.any():
        return np.ones(len(exits))
    level = np.log(exploring) - np.average(np.log(exploring), weights=driven * exploring)
    powers = np.linspace(-0.5, 1.3, 37)[:, None]
    share = driven * exploring * np.exp(powers * level)
    fit = powers[:, 0] * (exits @ level) - exits.sum() * np.log(share.sum(axis=1))
    # A checkpoint repeats its own exits, so they count as half as many independent ones.
    odds = fit / 2 - ((powers[:, 0] - RACING_LEAD[0]) / RACING_LEAD[1]) ** 2 / 2
    return np.exp(powers[odds.argmax()] * level)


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
    form, belief, tests = performance_of(run), belief_of(run), _tests(run)
    times = belief.race_time(laps, penalty)
    score = belief.exits if np.isnan(times).all() else times
    numbers = form["iteration"] + (run.settings.first_checkpoint or 0)
    low, high = np.quantile(times, [0.1, 0.9], axis=1)
    files = run.checkpoints.set_index("checkpoint")["on_disk"].astype("boolean")
    on_disk = files.reindex(numbers, fill_value=False if files.notna().any() else pd.NA)
    return pd.DataFrame(
        {
            "checkpoint": numbers,
            "iteration": form["iteration"],
            "race_time": times.mean(axis=1),
            "low": low,
            "high": high,
            "chance_best": np.bincount(score.argmin(axis=0), minlength=len(form)) / score.shape[1],
            "lap_time": belief.lap.mean(axis=1),
            "exits_per_lap": belief.exits.mean(axis=1),
            "eval_episodes": tests["episodes"].astype(int),
            "eval_laps": tests["finished"].astype(int),
            "advised": form.index == score.mean(axis=1).argmin(),
            "simulator_choice": numbers == _simulator_choice(run),
            "on_disk": on_disk.array,
        }
    )


def _simulator_choice(run: Run) -> float:
    """As the source names it, or else by the simulator's rule, in which a tie goes to the later."""
    named, last = (
        run.checkpoints["checkpoint"][run.checkpoints[c].astype(bool)] for c in ("best", "last")
    )
    tests, first = (
        run.metrics[run.metrics["phase"] == "evaluation"],
        run.settings.first_checkpoint or 0,
    )
    # A log that stops early names the best up to then.
    if len(named) and (tests.empty or last.max() >= first + tests["iteration"].max() - 2):
        return named.iloc[-1]
    metric = str(run.settings.parameters.get("BEST_MODEL_METRIC")).lower()
    scores = {
        "reward": tests["reward"],
        "laptime": -tests["time"].where(tests["complete"], 999.999),
    }
    means = scores.get(metric, tests["progress"]).groupby(tests["iteration"]).mean().dropna()
    return means[::-1].idxmax() + first if len(means) else np.nan


def check_raceable(run: Run, table: pd.DataFrame) -> None:
    """Raise NoDataError if no checkpoint of `checkpoint_table` can be expected to get round."""
    best = table[table["advised"]].iloc[0]
    finished = performance_of(run)["finished"].sum() + table["eval_laps"].sum()
    if np.isnan(best["race_time"]) or (not finished and best["exits_per_lap"] > 1):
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
    best = table[table["advised"]].iloc[0]
    share = np.round(1000 * table["chance_best"]).astype(int)
    likely = percentile_interval(
        best["checkpoint"], np.repeat(table["checkpoint"].to_numpy(), share), 0.8
    )
    number = Interval(likely.estimate, np.floor(likely.low), np.ceil(likely.high))
    name = f"Checkpoint {best['checkpoint']}"
    if run.settings.first_checkpoint is None:
        name += " (counting this run's first as 0)"
    verdict = "clear" if best["chance_best"] >= CLEAR else "close"
    text = (
        f"{name} is the best bet for {race_words(laps, penalty)}: "
        f"{best['race_time']:.1f} s on average ({best['low']:.1f}-{best['high']:.1f}), and "
        f"{best['chance_best']:.0%} likely to be the best{_against_simulator(table, best)}. "
    )
    return Finding(verdict, text + _what_to_do(table, best, verdict), number)


def _against_simulator(table: pd.DataFrame, best: pd.Series) -> str:
    if best["simulator_choice"]:
        return "; the simulator chose it too"
    for theirs in table[table["simulator_choice"]].itertuples():
        return f"; the simulator chose {theirs.checkpoint} ({theirs.race_time:.1f} s)"
    return ""


def _what_to_do(table: pd.DataFrame, best: pd.Series, verdict: str) -> str:
    told, ranked = table["on_disk"].notna().any(), table.sort_values("race_time")
    kept = ranked[ranked["on_disk"].fillna(True).to_numpy(bool)]
    if told and not best["on_disk"]:
        if kept.empty:
            return "It is no longer on disk, nor is any other that drove: restore it from a backup."
        second = kept.iloc[0]
        return (
            f"It is no longer on disk: of {listed(sorted(kept['checkpoint']))}, which are, "
            f"race {second['checkpoint']} ({second['race_time']:.1f} s)."
        )
    race = "It is on disk: race it" if told else "Race it if it is still on disk"
    rivals = kept["checkpoint"].iloc[1:3]
    if verdict == "clear" or rivals.empty:
        return f"{race}."
    return f"{race}, or evaluate it against {listed(rivals)} first."
