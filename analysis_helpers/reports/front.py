"""What a model's front page shows, as HTML with nothing private in it."""

import base64
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.wording import counted
from analysis_helpers.display import markup, style
from analysis_helpers.display.markup import folded
from analysis_helpers.display.overview import overview
from analysis_helpers.display.render import describe_chart
from analysis_helpers.reports import plots
from analysis_helpers.reports.pages import chart
from analysis_helpers.reports.request import Request
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.cards import QUESTIONS, decision_card, verdict_table
from analysis_helpers.topics.advice.decision import next_step
from analysis_helpers.topics.advice.findings import digest, findings, unclear_line
from analysis_helpers.topics.advice.race_format import race_format
from analysis_helpers.topics.evaluation.tables import job_table
from analysis_helpers.topics.models.results import RECENT_EPISODES, results

# For each finding, the notebooks' results that show it, the best first.
CHARTS = {
    "health": ["plot_step_timing"],
    "completion_trend": ["plot_trends"],
    "pace_trend": ["plot_trends"],
    "checkpoint": ["plot_checkpoints"],
    "time_loss": ["plot_time_loss", "plot_best_lap"],
    "exits": ["plot_exit_rates"],
    "reward_alignment": ["plot_reward_alignment"],
    "actions": ["plot_action_limits", "plot_actions"],
    "steering": ["plot_steering", "inspect_episode"],
    "forecast": ["plot_forecast"],
    "tracks": ["track_table"],
}


class Figure(NamedTuple):
    name: str
    value: str
    about: str


class Front(NamedTuple):
    decision: str
    figures: list[Figure]
    charts: list[str]
    how: str
    overview: str
    races: str


def front_of(main: Run, runs: list[Run], request: Request, cleaner: Cleaner) -> Front:
    """`main` is the job that stands for the model, and `runs` are all of its jobs."""
    step = next_step(main, **request.race)
    brief = decision_card(replace(step, changes=(), how=(), notes=())).markup
    how = races = ""
    if step.changes or step.how or step.notes:
        how = decision_card(replace(step, label="", text="")).markup
    with suppress(NoDataError):
        table = job_table([run for run in runs if run.kind != "training"])
        races = markup.table(table).markup
    return Front(
        decision=cleaner.html(brief),
        figures=_figures(main, request),
        charts=_charts(main, request),
        how=cleaner.html(how),
        overview=cleaner.html(markup.sentence(overview(main)).markup),
        races=cleaner.html(races),
    )


def _figures(run: Run, request: Request) -> list[Figure]:
    try:
        best_lap, completion_rate, _, episodes = results(run)
    except NoDataError:
        return []
    forecast = findings(run, **request.race).set_index("topic").loc["forecast"]
    time = f"{forecast['estimate']:.1f} s" if forecast["verdict"] == "estimated" else "unknown"
    tries = "episode" if run.kind == "training" else "lap"
    # Else it can look slower than the decision's usual lap, which is one at speed.
    driven = "in training, from a standing start" if run.kind == "training" else f"in {run.kind}"
    recent = f"the last {RECENT_EPISODES} {tries}s"
    return [
        Figure("Expected race time", time, str(race_format(run, **request.race))),
        Figure("Best lap", "none" if math.isnan(best_lap) else f"{best_lap:.2f} s", driven),
        Figure(
            "Laps finished",
            f"{completion_rate:.0%}",
            f"of {recent if episodes > RECENT_EPISODES else counted(episodes, tries)}",
        ),
    ]


def _charts(run: Run, request: Request) -> list[str]:
    charts = []
    for plot in plots.plot_trouble, plots.plot_learning:
        with suppress(NoDataError), plots.hiding(request.private_names), style.offscreen():
            figure: Any = plot(run).figure
            figure.set_dpi(2 * style.DPI)  # Sharp on a phone, and worth enlarging.
            png = base64.b64encode(style.to_png(style.to_pixels(figure))).decode()
            charts.append(chart(f"data:image/png;base64,{png}", describe_chart(figure)))
    return charts


class Findings:
    """A job's findings, kept until the pages that they lead to are there."""

    def __init__(self, run: Run, request: Request) -> None:
        self.told, self.unclear = digest(run, request.laps, request.penalty)

    def linked_to(self, pages: Mapping[str, str]) -> str:
        """Each question leads to its chart, in the first of `pages` that has it."""
        questions = dict(QUESTIONS)
        for topic, anchors in CHARTS.items():
            places = (f"{n}#{a}" for a in anchors for n in pages if f'id="{a}"' in pages[n])
            if place := next(places, None):
                questions[topic] = f'<a href="{place}">{QUESTIONS[topic]}</a>'
        shown = verdict_table(self.told, questions).markup
        if len(self.unclear):  # One cause can silence many topics.
            unclear = verdict_table(self.unclear.drop_duplicates("text"), questions)
            shown += folded(unclear_line(self.unclear), unclear.markup)
        return shown
