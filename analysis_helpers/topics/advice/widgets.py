"""The findings as a one-screen summary, and each with its chart."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.display import markup, style
from analysis_helpers.run.run import Run
from analysis_helpers.topics.actions.plots.use import plot_action_limits
from analysis_helpers.topics.advice import plots
from analysis_helpers.topics.advice.findings import by_urgency, findings
from analysis_helpers.topics.advice.race_format import LAPS, PENALTY
from analysis_helpers.topics.corners.best_lap import lap_words
from analysis_helpers.topics.corners.plots import plot_best_lap, plot_exit_rates, plot_time_loss
from analysis_helpers.topics.health.plots import plot_step_timing
from analysis_helpers.topics.reward.plots import plot_reward_alignment
from analysis_helpers.topics.training.plots.trends import plot_trends

QUESTIONS = {
    "health": "Can I trust it?",
    "completion_trend": "Getting safer?",
    "pace_trend": "Getting faster?",
    "checkpoint": "Which checkpoint?",
    "time_loss": "Where is it slow?",
    "exits": "Where does it go off?",
    "reward_alignment": "What is rewarded?",
    "actions": "Do the actions fit?",
    "forecast": "What would it score?",
    "race": "Who wins a race?",
    "pace": "Who is faster?",
}
TRAINING_ONLY = ["completion_trend", "pace_trend", "checkpoint", "reward_alignment"]
_COLOURS = {
    style.RED: ("failed", "worsening", "pays_slow"),
    style.ORANGE: ("warning", "found", "saturated", "idle"),
    style.GREEN: ("ok", "improving", "pays_fast", "none", "even", "balanced"),
    style.GREY: ("unclear",),
}
_WORDS = {"pays_slow": "slowness", "pays_fast": "speed", "close": "close call", "a": "A", "b": "B"}


def verdict_table(table: pd.DataFrame, questions: dict[str, str] = QUESTIONS) -> markup.Html:
    """Rows of `topic`, `verdict` and `text`, each under its question."""
    rows, cell = [], f"{markup.CELL}left"
    for row in table.itertuples():
        colour = next(
            (c for c, verdicts in _COLOURS.items() if row.verdict in verdicts), style.BLUE
        )
        rows.append(
            f'<tr style="background:none"><th style="{cell};white-space:nowrap;'
            f'border-left:5px solid {colour}">{questions[row.topic]}</th>'
            f'<td style="{cell};white-space:nowrap">'
            f'{_WORDS.get(row.verdict, row.verdict)}</td><td style="{cell};max-width:none">'
            f"{markup.text(row.text)}</td></tr>"
        )
    look = "border-collapse:collapse;margin:6px 0;font-size:13px;line-height:1.35;table-layout:auto"
    return markup.Html(f'<table style="{look}"><tbody>{"".join(rows)}</tbody></table>')


def summary(run: Run, *, laps: int = LAPS, penalty: float = PENALTY) -> markup.Html:
    """The run's findings on one screen, the most important first."""
    table = by_urgency(findings(run, laps=laps, penalty=penalty))
    if run.kind != "training":
        table = table[~table["topic"].isin(TRAINING_ONLY)]
    return verdict_table(table.drop_duplicates("text"))  # One cause can silence many topics.


def answer(run: Run, topic: str, *, laps: int = LAPS, penalty: float = PENALTY) -> list[Any]:
    """A finding's words and, if the run can give one, its chart, for a picker to show.

    `topic` is one of `findings`, or "trends" for both of those, or "best_lap".
    """
    race: dict[str, Any] = {"laps": laps, "penalty": penalty}
    charts: dict[str, Callable[[Run], Any]] = {
        "health": plot_step_timing,
        **dict.fromkeys(["trends", "completion_trend", "pace_trend"], plot_trends),
        "checkpoint": partial(plots.plot_checkpoints, **race),
        "time_loss": plot_time_loss,
        "exits": plot_exit_rates,
        "reward_alignment": plot_reward_alignment,
        "actions": plot_action_limits,
        "forecast": partial(plots.plot_forecast, **race),
        "best_lap": plot_best_lap,
    }
    if topic not in charts:
        raise PitwallError(f"No topic called {topic!r}. Choose from {', '.join(charts)}.")
    if topic == "best_lap":
        shown: list[Any] = [markup.sentence(lap_words(run))]
    else:
        table = findings(run, laps=laps, penalty=penalty)
        wanted = (
            table["topic"].str.endswith("_trend") if topic == "trends" else table["topic"] == topic
        )
        # A lone finding stands under a heading that already asks its question.
        questions = QUESTIONS if topic == "trends" else {topic: ""}
        shown = [verdict_table(table[wanted].drop_duplicates("text"), questions)]
    with suppress(NoDataError):  # The words already say why.
        shown.append(charts[topic](run))
    return shown
