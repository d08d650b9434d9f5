"""The decision and the findings as a one-screen summary, and each finding with its chart."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.display import markup
from analysis_helpers.display.markup import folded
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run
from analysis_helpers.topics.actions.plots.use import plot_action_limits
from analysis_helpers.topics.advice import plots
from analysis_helpers.topics.advice.cards import QUESTIONS, decision_card, heading, verdict_table
from analysis_helpers.topics.advice.decision import next_step
from analysis_helpers.topics.advice.findings import TOPICS, digest, findings, unclear_line
from analysis_helpers.topics.advice.race_format import LAPS
from analysis_helpers.topics.corners.best_lap import lap_words
from analysis_helpers.topics.corners.plots import plot_best_lap, plot_exit_rates, plot_time_loss
from analysis_helpers.topics.health.plots import plot_step_timing
from analysis_helpers.topics.reward.plots import plot_reward_alignment
from analysis_helpers.topics.steering.plots import plot_steering
from analysis_helpers.topics.training.plots.trends import plot_trends
from analysis_helpers.track.corners import Sectors


def summary(
    run: Run,
    *,
    laps: int = LAPS,
    penalty: float | None = None,
    sectors: Sectors | None = None,
    discount: float | None = None,
) -> markup.Html:
    """What to do next, then the findings, the most important first. Unclear ones are folded."""
    run = with_options(run, sectors, discount)
    told, unclear = digest(run, laps, penalty)
    page = decision_card(next_step(run, laps, penalty)).markup + verdict_table(told).markup
    if len(unclear):  # One cause can silence many topics.
        page += folded(unclear_line(unclear), verdict_table(unclear.drop_duplicates("text")).markup)
    return markup.Html(page)


def answer(
    run: Run,
    topic: str,
    *,
    laps: int = LAPS,
    penalty: float | None = None,
    sectors: Sectors | None = None,
    discount: float | None = None,
) -> list[Any]:
    """A finding's words and, if the run can give one, its chart, for a picker to show.

    `topic` is one of `findings`, or "trends" for both of those, or "best_lap".
    """
    run = with_options(run, sectors, discount)
    race: dict[str, Any] = {"laps": laps, "penalty": penalty}
    charts: dict[str, Callable[[Run], Any]] = {
        "health": plot_step_timing,
        **dict.fromkeys(["trends", "completion_trend", "pace_trend"], plot_trends),
        "checkpoint": partial(plots.plot_checkpoints, **race),
        "time_loss": plot_time_loss,
        "exits": plot_exit_rates,
        "reward_alignment": plot_reward_alignment,
        "actions": plot_action_limits,
        "steering": plot_steering,
        "forecast": partial(plots.plot_forecast, **race),
        "best_lap": plot_best_lap,
    }
    if topic not in (known := TOPICS | charts):
        raise PitwallError(f"No topic called {topic!r}. Choose from {', '.join(known)}.")
    if topic == "best_lap":
        words = markup.sentence(lap_words(run))
    else:
        table = findings(run, laps=laps, penalty=penalty)
        wanted = (
            table["topic"].str.endswith("_trend") if topic == "trends" else table["topic"] == topic
        )
        if not wanted.any():
            raise NoDataError(f"This job has no finding on {TOPICS[topic].subject}.")
        # A lone finding stands under a heading that already asks its question.
        questions = QUESTIONS if topic == "trends" else {topic: ""}
        words = verdict_table(table[wanted].drop_duplicates("text"), questions)
    shown: list[Any] = [markup.Html(heading(run.label) + words.markup)]
    if topic in charts:
        with suppress(NoDataError):  # The words already say why.
            shown.append(charts[topic](run))
    return shown
