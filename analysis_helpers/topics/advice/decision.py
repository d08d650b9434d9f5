"""The one decision: continue, race, clone, restart or repair.

Findings only state facts. All that a racer is told to do with a model starts here.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice import changes, instructions
from analysis_helpers.topics.advice.checkpoints import (
    RACEABLE_EXITS,
    advised_row,
    check_raceable,
    checkpoint_table,
)
from analysis_helpers.topics.advice.findings import findings
from analysis_helpers.topics.advice.posterior import racing_draws
from analysis_helpers.topics.advice.race_format import LAPS, Race, race_format
from analysis_helpers.topics.advice.simulator_choice import alias_of, evaluated_checkpoint
from analysis_helpers.topics.advice.steering_range import steering_both_ways
from analysis_helpers.topics.advice.step import Change, Decision, NextStep
from analysis_helpers.topics.finding import exits_words
from analysis_helpers.topics.health.trust import failure
from analysis_helpers.topics.training.collapses import last_collapse
from analysis_helpers.topics.training.performance import late_tally, performance_of
from analysis_helpers.topics.training.stage import Stage, early_gain, gets_round, stage_of
from analysis_helpers.topics.training.trend_findings import rate_words
from analysis_helpers.topics.training.trends import exits_trend, lap_time_trend, trend_or_none
from analysis_helpers.track.corners import Sectors

COSTLY_EXITS = 0.05  # Of the race time. Above it, exits are the first thing to work on.
FEWEST_MORE, MOST_MORE = 10, 50  # Iterations to train before looking again.
LEARNING = ("safer", "faster", "early")  # The stages in which more training is worth its cost.
STATES = {
    "safer": "is still learning",
    "faster": "is still getting faster",
    "early": "needs longer to show whether it can still improve",
    "wilder": "is getting less safe",
    "slower": "is getting slower",
    "plateau": "has stopped improving",
}
# What it may give up meanwhile: the finding that would show it, and its name.
TRADE_OFFS = {"safer": ("pace_trend", "pace"), "faster": ("completion_trend", "safety")}


class Advice(NamedTuple):
    action: Decision
    do: str  # The first sentence,
    why: str  # and the second.
    changes: tuple[Change, ...] = ()


class Situation(NamedTuple):
    """What the decision on a training run is made from."""

    run: Run
    race: Race
    found: pd.DataFrame  # The findings, by topic.
    best: pd.Series | None  # The advised row of `checkpoint_table`.
    raceable: bool

    @property
    def checkpoint(self) -> str:
        return (
            "its last checkpoint" if self.best is None else f"checkpoint {self.best['checkpoint']}"
        )


def next_step(
    run: Run,
    laps: int = LAPS,
    penalty: float | None = None,
    *,
    sectors: Sectors | None = None,
    discount: float | None = None,
) -> NextStep:
    """What to do with this model now: `.action`, `.checkpoint`, `.changes` and `.text`.

    The race has `laps` laps. Each exit costs `penalty` seconds, or by default what the source says.
    Any job gets an answer, even one that crashed or has only metrics. docs/advice.md has the rules.
    """
    run = with_options(run, sectors, discount)
    race = race_format(run, laps, penalty)
    found = findings(run, laps=laps, penalty=penalty).set_index("topic")
    table, number, failed = None, None, failure(run)
    try:
        performance_of(run)
    except NoDataError:
        advice = _without_episodes(run)
    else:
        if run.kind == "training":
            table = checkpoint_table(run, laps=laps, penalty=penalty)
            situation = _situation(run, race, found, table)
            advice = _for_training(situation)
            if situation.best is not None and (situation.raceable or advice.action == "clone"):
                number = int(situation.best["checkpoint"])
        else:
            advice, number = _for_evaluation(run), evaluated_checkpoint(run)
    if advice.action == "restart":  # A repair would only bring back a model that is of no use.
        number = None
    elif failed:
        advice = Advice("repair", "Repair this job before you run it again.", failed.cause)
    alias = alias_of(run, number)
    return NextStep(
        label=run.label,
        action=advice.action,
        text=f"{advice.do} {advice.why}",
        checkpoint=number,
        alias=alias,
        changes=advice.changes,
        how=tuple(instructions.how(run, advice.action, number, alias, advice.changes)),
        notes=tuple(instructions.notes(run, advice.action, number, race, found, table)),
    )


def _situation(run: Run, race: Race, found: pd.DataFrame, table: pd.DataFrame) -> Situation:
    best, raceable = None, False
    with suppress(NoDataError):
        best = advised_row(table)
        check_raceable(run, table)
        raceable = True
    return Situation(run, race, found, best, raceable)


def _without_episodes(run: Run) -> Advice:
    if run.damage:
        return Advice("repair", "Fetch the logs again.", "Their archive is cut or damaged.")
    if received := len(run.trainer_episodes):
        return Advice(
            "continue",
            "Keep training, and add the job's traces or metrics to the source.",
            f"The trainer received {counted(received, 'episode')} with no error, but its log "
            "does not show how the car drove.",
        )
    return Advice(
        "repair",
        "Check that the job started, and add its logs to the source.",
        "The source holds no episode of it.",
    )


def _for_evaluation(run: Run) -> Advice:
    """An evaluation shows whether a model is fit to race, but not whether it could improve."""
    total = performance_of(run)[["episodes", "exits", "crashes", "driven"]].sum()
    if total["driven"] < 1 and not total["exits"]:
        return Advice(
            "continue", "Let this evaluation go on.", "It has not driven a whole lap yet."
        )
    tries = counted(total["episodes"], "lap" if total["driven"] == total["episodes"] else "attempt")
    why = f"In {tries} it {exits_words(total['exits'], total['crashes'])}."
    if total["exits"] >= RACEABLE_EXITS * total["driven"]:
        return Advice("continue", "Train this model more before you race it.", why)
    if not total["exits"]:
        why = f"It drove {counted(total['driven'], 'lap')} with no penalty."
    return Advice("race", "You can race this model.", why)


def _for_training(now: Situation) -> Advice:
    run, stage = now.run, stage_of(now.run)
    if cure := steering_both_ways(run):  # No amount of training gets it round.
        return _restart(run, cure.evidence, (cure,))
    why = _why(now, stage)
    if stage == "stuck":
        cures = changes.for_a_new_model(run)
        if not (run.settings.first_checkpoint and now.raceable):  # A clone may inherit real skill.
            return _restart(run, why, cures)
    elif stage in ("plateau", "slower") and _is_reliable(now):
        cures = changes.for_pace(run, reliable=True)
        return Advice("race", f"Stop training, and race {now.checkpoint}.", why, cures)
    elif stage in (*LEARNING, "slower") and _is_paid_to_slow(now):
        cures = changes.for_pace(run, reliable=False)
        why = f"It is getting slower, and its reward pays for that: {_lap_change(run)}."
    elif stage in LEARNING:
        more = _more_iterations(run)
        return Advice("continue", f"Keep training as it is, for about {more} more iterations.", why)
    else:
        cures = changes.for_safety(run)
    return Advice("clone", f"Stop this job, and clone {now.checkpoint}{_with(cures)}.", why, cures)


def _restart(run: Run, why: str, cures: tuple[Change, ...]) -> Advice:
    first = "Fix what made this job fail, then" if failure(run) else "Stop, and"
    return Advice("restart", f"{first} start a new model{_with(cures)}.", why, cures)


def _with(cures: tuple[Change, ...]) -> str:
    return f" with {listed(change.name for change in cures)}" if cures else ""


def _is_paid_to_slow(now: Situation) -> bool:
    verdicts = now.found["verdict"][["pace_trend", "reward_alignment"]].tolist()
    return now.raceable and verdicts == ["worsening", "pays_slow"]


def _is_reliable(now: Situation) -> bool:
    if now.best is None or not now.raceable:
        return False
    lost = now.race.laps * now.best["exits_per_lap"] * racing_draws(now.run).exit_cost(now.race)
    return bool(lost <= COSTLY_EXITS * now.best["race_time"])


def _more_iterations(run: Run) -> int:
    """Half as many again, in fives: that nearly halves the standard error of a trend."""
    return int(np.clip(5 * np.ceil(len(performance_of(run)) / 2 / 5), FEWEST_MORE, MOST_MORE))


def _why(now: Situation, stage: Stage) -> str:
    """One sentence with at most two numbers, since the first sentence has one."""
    run, collapse, late = now.run, last_collapse(now.run), late_tally(now.run)
    reach = f"{late['driven'] / late['episodes']:.0%} of the way round"
    episodes = counted(performance_of(run)["episodes"].sum(), "episode")
    if collapse and stage == "collapsed":
        return (
            f"It collapsed at iteration {collapse.first}, to as little as {collapse.lowest:.0f}% "
            "of a lap on average, and has not recovered."
        )
    if stage == "stuck":
        return f"After {episodes} it is not learning to finish, and gets {reach} on average."
    state = STATES[stage]
    if stage in TRADE_OFFS and now.found["verdict"][TRADE_OFFS[stage][0]] == "worsening":
        state += f", at some cost in {TRADE_OFFS[stage][1]}"
    if stage == "plateau" and not (now.raceable and gets_round(run)):
        state, figures = "has stopped getting further", f"it is on a plateau, {reach} on average"
        if (first := early_gain(run)) is not None:
            state = f"learnt at first, but {state}"
            figures += f", up from {first['driven'] / first['episodes']:.0%}"
    elif stage == "plateau":
        figures = _most_gain(now)
    elif stage == "early":
        figures = f"it has had {episodes}"
    else:
        figures = _exits_change(run) if stage in ("safer", "wilder") else _lap_change(run)
    if collapse:
        return f"It recovered from a collapse at iteration {collapse.first}, and {state}."
    return f"It {state}: {figures}."


def _exits_change(run: Run) -> str:
    late = late_tally(run)
    if 0 < late["crashes"] < late["exits"]:
        off = rate_words((late["exits"] - late["crashes"]) / late["driven"])
        crashes = rate_words(late["crashes"] / late["driven"])
        return f"in a lap of training it now goes off {off} times, and crashes {crashes} times"
    does = "crashes" if late["crashes"] else "goes off the track"
    before, after = map(rate_words, exits_trend(run).ends)
    way = "down" if exits_trend(run).change.estimate < 0 else "up"
    return f"it {does} {after} times a lap in training, {way} from {before}"


def _lap_change(run: Run) -> str:
    before, after = lap_time_trend(run).ends
    way = "down" if after < before else "up"
    return f"once up to speed, a lap takes {after:.2f} s, {way} from {before:.2f} s"


def _most_gain(now: Situation) -> str:
    """If the trends went on for as long again, at the best that their intervals allow together.

    Each is turned into seconds of a race. Their errors are taken as independent.
    """
    assert now.best is not None
    exits = exits_trend(now.run)
    at_stake = [(exits, now.best["exits_per_lap"] * racing_draws(now.run).exit_cost(now.race))]
    if pace := trend_or_none(lap_time_trend, now.run):
        at_stake.append((pace, now.best["lap_time"]))
    likely, most = np.transpose(
        [-now.race.laps * seconds * np.expm1(trend.change[:2]) for trend, seconds in at_stake]
    )
    gain = max(likely.sum() + np.linalg.norm(most - likely), 0)
    bound = (np.floor(10 * gain) + 1) / 10  # Up to the next tenth, so that it stays a bound.
    return (
        f"on this plateau, {exits.iterations} more iterations would save at most "
        f"{bound:.1f} s a race"
    )
