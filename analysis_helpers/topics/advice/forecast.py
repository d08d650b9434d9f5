"""What a race would score: a posterior predictive simulation of its format.

Each race takes one draw from posterior.py as the truth, and adds luck: a Poisson number of exits,
and normal noise in the time. A binomial share of the exits are crashes, which have their own
penalty. Assumes that laps are independent.
"""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.intervals import percentile_interval
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.checkpoints import RACEABLE_EXITS, advised_row, checkpoint_table
from analysis_helpers.topics.advice.posterior import racing_draws
from analysis_helpers.topics.advice.race_format import LAPS, Race, race_format
from analysis_helpers.topics.finding import Finding, on_main_track, percent_words, when
from analysis_helpers.topics.training.performance import TOO_LITTLE, performance_of

RACES = 4000  # Enough to fix a share of them to within a percent.
RESET_SD = 0.25  # Seconds by which one reset's cost differs from the next.

MIN_LAPS = 2  # One lap shows no spread.
# An evaluation with fewer laps and fewer exits than these leaves the exit rate open.
ENOUGH_LAPS, ENOUGH_EXITS = 10, 5
# So many clean evaluation laps in a row speak against a forecast that most races have an exit.
CLEAN_STREAK = 5


def race_forecast(
    run: Run, *, laps: int = LAPS, penalty: float | None = None, checkpoint: int | None = None
) -> pd.DataFrame:
    """A row per simulated race: its total `time` in seconds, `exits`, and of those, `crashes`.

    The races differ by luck, and by the uncertainty about the model, which alone makes their
    `expected` times differ. A training run races `checkpoint`, by default the advised one. Raises
    NoDataError if the run has no pace.
    """
    race = race_format(run, laps, penalty)
    draws, row = racing_draws(run), _row(run, laps, penalty, checkpoint)
    if np.isnan(draws.lap).all():
        no_trace = "The metrics hold no clean lap to take a pace from. Add the job's traces."
        raise NoDataError(TOO_LITTLE if len(run.episodes) else no_trace)
    rng = np.random.default_rng(1)
    draw = rng.integers(draws.lap.shape[1], size=RACES)
    exits = rng.poisson(laps * draws.exits[row, draw])
    driving = laps * draws.lap[row, draw]
    sd = np.sqrt(draws.pace.noise * driving + RESET_SD**2 * exits)
    time = draws.pace.line_start + rng.normal(driving, sd) + exits * draws.pace.start
    crashes = rng.binomial(exits, draws.crash_share)
    time += (exits - crashes) * race.off_track + crashes * race.crash
    expected = draws.race_time(race)[row, draw]
    return pd.DataFrame({"time": time, "exits": exits, "expected": expected, "crashes": crashes})


def _row(run: Run, laps: int, penalty: float | None, checkpoint: int | None) -> int:
    """The checkpoint's row in `racing_draws`."""
    if run.kind != "training" and checkpoint is None:
        return 0
    table = checkpoint_table(run, laps=laps, penalty=penalty)
    if checkpoint is None:
        checkpoint = advised_row(table)["checkpoint"]
    chosen = table["checkpoint"] == checkpoint
    if not chosen.any():
        has = f"{table['checkpoint'].min()}-{table['checkpoint'].max()}"
        raise PitwallError(f"No checkpoint {checkpoint!r} drove in {run.name!r}; it has {has}.")
    return int(chosen.argmax())


def forecast_finding(run: Run, laps: int, penalty: float | None) -> Finding:
    """The estimate is the median race time in seconds, within the middle 80% of races."""
    races, performance = (
        race_forecast(run, laps=laps, penalty=penalty),
        performance_of(on_main_track(run)),
    )
    time = percentile_interval(races["time"].median(), races["time"].to_numpy(), 0.8)
    race, laps_driven = race_format(run, laps, penalty), performance["driven"].sum()

    guess = f"{time.low:.0f}-{time.high:.0f} s for {race}"
    finished = run.metrics["complete"].any() or run.episodes["complete"].any()
    if not finished and races["exits"].mean() > RACEABLE_EXITS * laps:
        text = f"No lap was finished, so a race time is only a guess. Part laps suggest {guess}."
        return Finding("unclear", text, time)
    if laps_driven < MIN_LAPS:
        text = f"It drove under two laps, so a race time is only a guess. They suggest {guess}."
        return Finding("unclear", text, time)

    who, doubt = f"Going by {when(run, performance)}, it", ""
    if run.kind == "training":
        table = checkpoint_table(run, laps=laps, penalty=penalty)
        who, streak = f"Checkpoint {advised_row(table)['checkpoint']}", _clean_streak(table)
        if streak >= CLEAN_STREAK and races["exits"].median() > 0:
            doubt = (
                f" Yet {streak} evaluation laps in a row were clean between iterations, so it may "
                "be quicker."
            )
    elif laps_driven < ENOUGH_LAPS and performance["exits"].sum() < ENOUGH_EXITS:
        doubt = " So few laps say little about exits."
    text = (
        f"{who} should take about {time.estimate:.1f} s for a race. That is "
        f"{race}: 8 races in 10 take {time.low:.1f}-{time.high:.1f} s, and "
        f"{_exits_words(races, race)}.{doubt}"
    )
    return Finding("estimated", text, time)


def _clean_streak(table: pd.DataFrame) -> int:
    """Evaluation laps with no exit between them, by the advised checkpoint and its neighbours."""
    clean = table["eval_laps"] == table["eval_episodes"]
    streak_number = (~clean).cumsum()
    streak_laps = table["eval_laps"].where(clean, 0).groupby(streak_number).transform("sum")
    return int(streak_laps[clean & table["advised"]].sum())


def _exits_words(races: pd.DataFrame, race: Race) -> str:
    if not race.has_crashes:
        return f"{percent_words((races['exits'] == 0).mean())} are clean"
    crash, off = (races["crashes"] > 0).mean(), (races["exits"] > races["crashes"]).mean()
    return f"it crashes in {percent_words(crash)} and goes off in {percent_words(off)}"
