"""What a race would score, by simulating its format."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.intervals import percentile_interval
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.checkpoints import (
    LAPS,
    PENALTY,
    belief_of,
    check_format,
    checkpoint_table,
)
from analysis_helpers.topics.finding import Finding, race_words, when
from analysis_helpers.topics.training.performance import TOO_LITTLE, performance_of

RACES = 4000
STREAK = 5  # This many clean evaluation laps cast doubt on a forecast of frequent exits.
RESET_SPREAD = 0.25  # Seconds by which one reset's cost differs from the next.


def race_forecast(
    run: Run, *, laps: int = LAPS, penalty: float = PENALTY, checkpoint: int | None = None
) -> pd.DataFrame:
    """A row per simulated race: its total `time` in seconds and its `exits`.

    The races differ by luck, and by the doubt about the model, which alone makes their `expected`
    times differ. A training run races `checkpoint`, by default the advised one. Raises
    NoDataError if the run has no pace.
    """
    check_format(laps, penalty)
    belief, row = belief_of(run), _row(run, laps, penalty, checkpoint)
    if np.isnan(belief.lap).all():
        no_trace = "The metrics hold no clean lap to take a pace from. Add the job's traces."
        raise NoDataError(TOO_LITTLE if len(run.episodes) else no_trace)
    rng = np.random.default_rng(1)
    draw = rng.integers(belief.lap.shape[1], size=RACES)
    driving, exits = laps * belief.lap[row, draw], rng.poisson(laps * belief.exits[row, draw])
    spread = np.sqrt(belief.pace.noise * driving + RESET_SPREAD**2 * exits)
    time = (
        belief.pace.line_start + rng.normal(driving, spread) + exits * (penalty + belief.pace.start)
    )
    expected = belief.race_time(laps, penalty)[row, draw]
    return pd.DataFrame({"time": time, "exits": exits, "expected": expected})


def _row(run: Run, laps: int, penalty: float, checkpoint: int | None) -> int:
    if run.kind != "training" and checkpoint is None:
        return 0
    table = checkpoint_table(run, laps=laps, penalty=penalty)
    chosen = table["advised"] if checkpoint is None else table["checkpoint"] == checkpoint
    if not chosen.any():
        has = f"{table['checkpoint'].min()}-{table['checkpoint'].max()}"
        raise PitwallError(f"No checkpoint {checkpoint!r} drove in {run.name!r}; it has {has}.")
    return int(chosen.argmax())


def _clean_streak(table: pd.DataFrame) -> int:
    """Evaluation laps with no exit between them, by the advised checkpoint and its neighbours."""
    clean = table["eval_laps"] == table["eval_episodes"]
    laps = table["eval_laps"].where(clean, 0).groupby((~clean).cumsum()).transform("sum")
    return int(laps[clean & table["advised"]].sum())


def forecast_finding(run: Run, laps: int, penalty: float) -> Finding:
    """The estimate is the median race time in seconds, within the middle 80% of races."""
    races, form = race_forecast(run, laps=laps, penalty=penalty), performance_of(run)
    time = percentile_interval(races["time"].median(), races["time"].to_numpy(), 0.8)
    exits, clean = races["exits"].mean(), (races["exits"] == 0).mean()
    finished = (
        form["finished"].sum() + run.metrics["complete"].sum() + run.episodes["complete"].sum()
    )
    who, streak = f"Going by {when(run, form)}, it", 0
    if run.kind == "training":
        table = checkpoint_table(run, laps=laps, penalty=penalty)
        who = f"Checkpoint {table.loc[table['advised'], 'checkpoint'].iloc[0]}"
        streak = _clean_streak(table)
    race = race_words(laps, penalty)
    if not finished and exits > laps:
        text = (
            f"No lap was finished, so {time.low:.0f}-{time.high:.0f} s for {race} is a guess from "
            f"part laps, with about {exits:.0f} exits. Look again once it finishes laps."
        )
        return Finding("unclear", text, time)
    if form["driven"].sum() < 2:
        guess = f"{time.low:.0f}-{time.high:.0f} s for {race} is a guess"
        text = f"It drove under two laps in all, so {guess}. Evaluate it for longer."
        return Finding("unclear", text, time)
    chance = "under 1%" if clean < 0.01 else "over 99%" if clean > 0.99 else f"about {clean:.0%}"
    text = (
        f"{who} should take a median {time.estimate:.1f} s for {race} "
        f"({time.low:.1f}-{time.high:.1f} in 8 races of 10)"
    )
    if run.kind != "training" and form["driven"].sum() < 10 and form["exits"].sum() < 5:
        text += ". So few laps say little about exits: evaluate 20 before you count on it."
        return Finding("estimated", text, time)
    cost = exits * (penalty + belief_of(run).pace.start)
    if streak >= STREAK and clean < 0.5:
        text += f". That allows {cost:.1f} s for exits, yet {streak} evaluation laps in a row were "
        text += "clean around it, so it may well be quicker: evaluate it for 20 laps."
        return Finding("estimated", text, time)
    text += f", and race clean {chance} of the time. "
    if cost > 0.05 * time.estimate:
        text += f"Exits cost {cost:.1f} s a race: cut those first"
        text += ", and enter more than once." if 0.05 < clean < 0.7 else "."
    else:
        text += f"Exits cost under {np.floor(10 * cost + 1) / 10:.1f} s a race: look for pace."
    return Finding("estimated", text, time)
