"""How each checkpoint would race: posterior draws of its lap time and its exits per lap.

A checkpoint drives in two ways. It *explores*, with random actions, in many training episodes.
It *races*, without them, in the few evaluation episodes between iterations. So for lap time and
for exits alike:

    racing = exploring x (racing / exploring)

Exploring episodes give the first factor, and evaluations the second. Each is smoothed over the
iterations on a log scale (see statistics/levels.py), so a checkpoint borrows from its neighbours
and one lucky evaluation does not make it the best. With no evaluations, the ratio is its prior.

Assumes that exits are a Poisson process along the distance driven, that lap times are
log-normal, and that the four factors are independent. Crashes take the same share of the exits
as they did in the last episodes.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.statistics.levels import PSEUDO_COUNT, Normal, level_draws, rate_draws
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.topics.advice.race_format import Race
from analysis_helpers.topics.finding import on_main_track
from analysis_helpers.topics.training.pace import NOISE_PRIOR_FREEDOM, Pace
from analysis_helpers.topics.training.performance import (
    FIRST_ITERATIONS,
    flying_laps,
    late_tally,
    pace_or_usual,
    performance_of,
    tally,
)

# Priors for log(racing / exploring). They are rough figures from the evaluations of real runs,
# in which models race safer, and often slower.
EXITS_RATIO_PRIOR = Normal(np.log(0.45), 0.7)
LAP_RATIO_PRIOR = Normal(0.02, 0.07)
# Racing also sheds its exits sooner: the ratio for exits goes as exploring's to this power.
POWER_PRIOR = Normal(0.4, 0.3)
POWERS = np.linspace(-0.5, 1.3, 37)  # Three standard deviations either way.
# In the fit of that power, two exits count as one, as a checkpoint repeats its own. The rates
# need no such factor, since the smoother fits each checkpoint's departure from its neighbours.
POWER_OVERDISPERSION = 2

# Exploring starts from what the first iterations show, with a prior too wide to matter.
FIRST_EXITS_SD, FIRST_LAP_SD = 1.5, 0.3
# A typical change in the logarithm between iterations. These are rough: the smoother lets the
# data choose from a thirtieth of each to over one and a half times it.
EXITS_SCALE, EXITS_RATIO_SCALE = 0.35, 0.2
LAP_SCALE, LAP_RATIO_SCALE = 0.025, 0.012

MAX_EXITS = 60  # Per lap. It keeps a log-normal's tail from ruling the mean.
MIN_DRAWS, MAX_DRAWS = 100, 1000  # Per checkpoint,
TOTAL_DRAWS = 500_000  # and in all, which bounds the time and memory of a long run.


class RacingDraws(NamedTuple):
    """A row per row of `performance_of`, and a column per draw."""

    lap: np.ndarray  # Flying, in seconds. NaN if the run has no pace.
    exits: np.ndarray  # Per lap.
    crash_share: float  # Of the exits.
    pace: Pace

    def exit_cost(self, race: Race) -> float:
        """Seconds lost to the average exit: the penalty, and then a start from rest."""
        penalty = race.off_track + self.crash_share * (race.crash - race.off_track)
        return penalty + self.pace.start

    def race_time(self, race: Race) -> np.ndarray:
        """The expected seconds for a race, under each draw."""
        return self.pace.line_start + race.laps * (self.lap + self.exits * self.exit_cost(race))


@per_run
def racing_draws(run: Run) -> RacingDraws:
    """Seeded, so one run always gives the same advice."""
    run = on_main_track(run)
    performance, pace = performance_of(run), pace_or_usual(run)
    rng = np.random.default_rng(0)
    count = int(np.clip(TOTAL_DRAWS // len(performance), MIN_DRAWS, MAX_DRAWS))
    if run.kind == "training":
        evaluations = evaluations_of(run)
        exits = _racing_exits(performance, evaluations, rng, count)
        lap = _racing_laps(performance, evaluations, pace, rng, count)
    else:
        exits, lap = _raced_already(performance, rng, count)
    late = late_tally(run)
    crash_share = late["crashes"] / max(late["exits"], 1)
    return RacingDraws(lap, np.minimum(exits, MAX_EXITS), crash_share, pace)


@per_run
def evaluations_of(run: Run) -> pd.DataFrame:
    """`tally` of the evaluations between iterations, in the rows of `performance_of`."""
    table = tally(run.metrics[run.metrics["phase"] == "evaluation"])
    table = table.reindex(performance_of(run)["iteration"]).astype(float)
    counts = table.columns.drop("time")
    table[counts] = table[counts].fillna(0)
    return table.reset_index(drop=True)


def _racing_exits(
    performance: pd.DataFrame, evaluations: pd.DataFrame, rng: np.random.Generator, count: int
) -> np.ndarray:
    exits, driven = performance["exits"].to_numpy(), performance["driven"].to_numpy()
    first_rate = (exits[:FIRST_ITERATIONS].sum() + PSEUDO_COUNT) / driven[:FIRST_ITERATIONS].sum()
    prior = Normal(np.log(first_rate), FIRST_EXITS_SD)
    exploring = np.exp(rate_draws(exits, driven, prior, EXITS_SCALE, rng, count))

    raced_exits, raced_laps = evaluations["exits"].to_numpy(), evaluations["driven"].to_numpy()
    baseline = (
        exploring * power_law_factor(raced_exits, raced_laps, exploring.mean(axis=1))[:, None]
    )
    # With the exits that the baseline predicts as the exposure, the Poisson rate is the ratio.
    predicted = raced_laps * baseline.mean(axis=1)
    log_ratio = rate_draws(raced_exits, predicted, EXITS_RATIO_PRIOR, EXITS_RATIO_SCALE, rng, count)
    return baseline * np.exp(log_ratio)


def power_law_factor(exits: np.ndarray, laps: np.ndarray, exploring: np.ndarray) -> np.ndarray:
    """Per checkpoint, (its `exploring` rate / the run's typical one) to a fitted power.

    The power is the posterior mode in a quasi-Poisson regression of the evaluations' `exits` in
    `laps` on the log of the exploring rate, with the intercept profiled out.
    """
    if not exits.any():
        return np.ones(len(exits))
    predicted = laps * exploring
    centred = np.log(exploring) - np.average(np.log(exploring), weights=predicted)
    totals = np.exp(np.outer(POWERS, centred)) @ predicted
    log_likelihood = POWERS * (exits @ centred) - exits.sum() * np.log(totals)
    log_prior = -(((POWERS - POWER_PRIOR.mean) / POWER_PRIOR.sd) ** 2) / 2
    power = POWERS[np.argmax(log_likelihood / POWER_OVERDISPERSION + log_prior)]
    return np.exp(power * centred)


def _racing_laps(
    performance: pd.DataFrame,
    evaluations: pd.DataFrame,
    pace: Pace,
    rng: np.random.Generator,
    count: int,
) -> np.ndarray:
    explored, raced = performance, flying_laps(evaluations, pace.line_start, pace.noise)
    if explored["lap_time"].isna().all():  # The evaluations stand in, and the ratio has no data.
        explored, raced = raced, explored
    log_lap, variance = np.log(explored["lap_time"].to_numpy()), explored["variance"].to_numpy()
    known = log_lap[np.isfinite(log_lap)]
    if not len(known):
        return np.full((len(performance), count), np.nan)
    exploring = level_draws(
        log_lap, variance, Normal(known[0], FIRST_LAP_SD), LAP_SCALE, rng, count
    )

    seen_ratio = np.log(raced["lap_time"].to_numpy()) - exploring.mean(axis=1)
    seen_variance = raced["variance"].to_numpy() + exploring.var(axis=1)
    log_ratio = level_draws(seen_ratio, seen_variance, LAP_RATIO_PRIOR, LAP_RATIO_SCALE, rng, count)
    return np.exp(exploring + log_ratio)


def _raced_already(
    performance: pd.DataFrame, rng: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Exits per lap and lap time for an evaluation or a race, whose one checkpoint raced.

    The rate has the gamma posterior of Jeffreys' prior. The log lap time has Student's t, since
    with few laps their variance is itself uncertain.
    """
    laps, shape = performance["driven"].sum(), (1, count)
    exits = rng.gamma(performance["exits"].sum() + 0.5, 1 / laps, shape)
    lap_time, variance = performance[["lap_time", "variance"]].iloc[0]
    error = np.sqrt(variance) * rng.standard_t(laps + NOISE_PRIOR_FREEDOM, shape)
    return exits, lap_time * np.exp(error)
