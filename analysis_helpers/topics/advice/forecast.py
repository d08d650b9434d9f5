"""What a race would score: a posterior predictive simulation of its format.

Each race takes one draw from posterior.py as the truth, and adds luck: a Poisson number of exits,
and normal noise in the time. Assumes that laps are independent, and that every exit has the same
penalty.
"""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.intervals import percentile_interval
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.checkpoints import RACEABLE_EXITS, advised_row, checkpoint_table
from analysis_helpers.topics.advice.posterior import racing_draws
from analysis_helpers.topics.advice.race_format import LAPS, PENALTY, check_format
from analysis_helpers.topics.finding import Finding, percent_words, race_words, when
from analysis_helpers.topics.training.performance import TOO_LITTLE, performance_of

RACES = 4000  # Enough to fix a share of them to within a percent.
RESET_SD = 0.25  # Seconds by which one reset's cost differs from the next.

MIN_LAPS = 2  # One lap shows no spread.
# An evaluation with fewer laps and fewer exits than these leaves the exit rate open.
ENOUGH_LAPS, ENOUGH_EXITS = 10, 5
# So many clean evaluation laps in a row speak against a forecast that most races have an exit.
CLEAN_STREAK = 5
COSTLY_EXITS = 0.05  # Of the race time. Above it, exits are the first thing to work on.
# Between these chances of a clean race, another entry may well bring one that the first did not.
RETRY_FROM, RETRY_TO = 0.05, 0.7


def race_forecast(
    run: Run, *, laps: int = LAPS, penalty: float = PENALTY, checkpoint: int | None = None
) -> pd.DataFrame:
    """A row per simulated race: its total `time` in seconds and its `exits`.

    The races differ by luck, and by the uncertainty about the model, which alone makes their
    `expected` times differ. A training run races `checkpoint`, by default the advised one. Raises
    NoDataError if the run has no pace.
    """
    check_format(laps, penalty)
    draws, row = racing_draws(run), _row(run, laps, penalty, checkpoint)
    if np.isnan(draws.lap).all():
        no_trace = "The metrics hold no clean lap to take a pace from. Add the job's traces."
        raise NoDataError(TOO_LITTLE if len(run.episodes) else no_trace)
    rng = np.random.default_rng(1)
    draw = rng.integers(draws.lap.shape[1], size=RACES)
    exits = rng.poisson(laps * draws.exits[row, draw])
    driving = laps * draws.lap[row, draw]
    sd = np.sqrt(draws.pace.noise * driving + RESET_SD**2 * exits)
    time = draws.pace.line_start + rng.normal(driving, sd) + exits * draws.exit_cost(penalty)
    expected = draws.race_time(laps, penalty)[row, draw]
    return pd.DataFrame({"time": time, "exits": exits, "expected": expected})


def _row(run: Run, laps: int, penalty: float, checkpoint: int | None) -> int:
    """The checkpoint's row in `racing_draws`."""
    if run.kind != "training" and checkpoint is None:
        return 0
    table = checkpoint_table(run, laps=laps, penalty=penalty)
    chosen = table["advised"] if checkpoint is None else table["checkpoint"] == checkpoint
    if not chosen.any():
        has = f"{table['checkpoint'].min()}-{table['checkpoint'].max()}"
        raise PitwallError(f"No checkpoint {checkpoint!r} drove in {run.name!r}; it has {has}.")
    return int(chosen.argmax())


def forecast_finding(run: Run, laps: int, penalty: float) -> Finding:
    """The estimate is the median race time in seconds, within the middle 80% of races."""
    races, performance = race_forecast(run, laps=laps, penalty=penalty), performance_of(run)
    time = percentile_interval(races["time"].median(), races["time"].to_numpy(), 0.8)
    race, exits = race_words(laps, penalty), races["exits"].mean()
    laps_driven = performance["driven"].sum()

    guess = f"{time.low:.0f}-{time.high:.0f} s for {race} is a guess"
    finished = run.metrics["complete"].any() or run.episodes["complete"].any()
    if not finished and exits > RACEABLE_EXITS * laps:
        text = (
            f"No lap was finished, so {guess} from part laps, with about {exits:.0f} exits. "
            "Look again once it finishes laps."
        )
        return Finding("unclear", text, time)
    if laps_driven < MIN_LAPS:
        text = f"It drove under two laps in all, so {guess}. Evaluate it for longer."
        return Finding("unclear", text, time)

    if run.kind == "training":
        table = checkpoint_table(run, laps=laps, penalty=penalty)
        who = f"Checkpoint {advised_row(table)['checkpoint']}"
        ending = _exits_words(run, races, penalty, _clean_streak(table))
    else:
        who = f"Going by {when(run, performance)}, it"
        ending = _exits_words(run, races, penalty, streak=0)
        if laps_driven < ENOUGH_LAPS and performance["exits"].sum() < ENOUGH_EXITS:
            ending = ". So few laps say little about exits: evaluate 20 before you count on it."
    text = (
        f"{who} should take a median {time.estimate:.1f} s for {race} "
        f"({time.low:.1f}-{time.high:.1f} in 8 races of 10){ending}"
    )
    return Finding("estimated", text, time)


def _clean_streak(table: pd.DataFrame) -> int:
    """Evaluation laps with no exit between them, by the advised checkpoint and its neighbours."""
    clean = table["eval_laps"] == table["eval_episodes"]
    streak_number = (~clean).cumsum()
    streak_laps = table["eval_laps"].where(clean, 0).groupby(streak_number).transform("sum")
    return int(streak_laps[clean & table["advised"]].sum())


def _exits_words(run: Run, races: pd.DataFrame, penalty: float, streak: int) -> str:
    """The end of the forecast: what exits cost, and what to do about it."""
    clean = (races["exits"] == 0).mean()
    cost = races["exits"].mean() * racing_draws(run).exit_cost(penalty)
    if streak >= CLEAN_STREAK and clean < 0.5:
        return (
            f". That allows {cost:.1f} s for exits, yet {streak} evaluation laps in a row were "
            "clean around it, so it may well be quicker: evaluate it for 20 laps."
        )
    text = f", and race clean {percent_words(clean, 'about ')} of the time. "
    if cost > COSTLY_EXITS * races["time"].median():
        retry = ", and enter more than once" if RETRY_FROM < clean < RETRY_TO else ""
        return f"{text}Exits cost {cost:.1f} s a race: cut those first{retry}."
    next_tenth = np.floor(10 * cost + 1) / 10
    return f"{text}Exits cost under {next_tenth:.1f} s a race: look for pace."
