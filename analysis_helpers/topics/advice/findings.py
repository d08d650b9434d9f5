"""All the answers for a run, as one table."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from analysis_helpers.common.wording import listed
from analysis_helpers.run.options import with_options
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import which_track
from analysis_helpers.topics.actions.limits import actions_finding
from analysis_helpers.topics.advice.checkpoints import checkpoint_finding
from analysis_helpers.topics.advice.forecast import forecast_finding
from analysis_helpers.topics.advice.race_format import LAPS, check_format
from analysis_helpers.topics.corners.exits_finding import exits_finding
from analysis_helpers.topics.corners.time_loss_finding import time_loss_finding
from analysis_helpers.topics.finding import Finding, ask, on_main_track
from analysis_helpers.topics.health.trust import health_finding
from analysis_helpers.topics.reward.alignment import alignment_finding
from analysis_helpers.topics.steering.finding import steering_finding
from analysis_helpers.topics.tracks.weakest import tracks_finding
from analysis_helpers.topics.training.trend_findings import completion_finding, pace_finding
from analysis_helpers.track.corners import Sectors


class Topic(NamedTuple):
    find: Callable[..., Finding]
    question: str
    subject: str  # As it reads after "No clear answer on".
    training_only: bool = False
    for_race: bool = False  # Then `find` takes the laps and the penalty too.
    one_track: bool = False  # Of several tracks, it is about the most driven.
    applies: Callable[[Run], bool] = lambda run: True  # If not, it has no row.


TOPICS = {
    "health": Topic(health_finding, "Can I trust it?", "the job's health"),
    "completion_trend": Topic(
        completion_finding, "Getting safer?", "its trend in safety", training_only=True
    ),
    "pace_trend": Topic(
        pace_finding, "Getting faster?", "its trend in pace", training_only=True, one_track=True
    ),
    "checkpoint": Topic(
        checkpoint_finding,
        "Which checkpoint?",
        "the best checkpoint",
        training_only=True,
        for_race=True,
        one_track=True,
    ),
    "time_loss": Topic(time_loss_finding, "Where is it slow?", "where it is slow", one_track=True),
    "exits": Topic(exits_finding, "Where does it fail?", "where it fails", one_track=True),
    "reward_alignment": Topic(
        alignment_finding,
        "What is rewarded?",
        "what is rewarded",
        training_only=True,
        one_track=True,
    ),
    "actions": Topic(actions_finding, "Do the actions fit?", "its actions"),
    "steering": Topic(steering_finding, "Does it weave?", "whether it weaves"),
    "forecast": Topic(
        forecast_finding, "What would it score?", "its race time", for_race=True, one_track=True
    ),
    "tracks": Topic(
        tracks_finding,
        "Which track is weakest?",
        "its weakest track",
        applies=lambda run: len(run.tracks) > 1,
    ),
}
# Every verdict and its tone, the most pressing first.
VERDICTS = {
    **dict.fromkeys(["failed", "worsening", "pays_slow"], "bad"),
    **dict.fromkeys(["weak", "found", "warning", "saturated"], "doubtful"),
    "improving": "good",
    **dict.fromkeys(["flat", "clear", "close", "estimated", "spread", "idle"], "neutral"),
    **dict.fromkeys(["pays_fast", "even", "none", "balanced", "ok"], "good"),
    "unclear": "unclear",
}


def findings(
    run: Run,
    *,
    laps: int = LAPS,
    penalty: float | None = None,
    sectors: Sectors | None = None,
    discount: float | None = None,
) -> pd.DataFrame:
    """A row for every topic: `topic`, `verdict`, `estimate`, `low`, `high` and `text`.

    The race has `laps` laps. Each exit costs `penalty` seconds, or by default what the source says.
    Where the data cannot say, the verdict is "unclear" and the text says why. Findings state
    facts, and `next_step` says what to do. `.attrs["label"]` names the model and job.
    `sectors` take the place of its corners, and `discount` of its own discount factor.
    docs/findings.md gives each topic's verdicts, unit and method. The table always repeats exactly.
    """
    check_format(laps, penalty)
    table = _table(with_options(run, sectors, discount), laps, penalty)
    table.attrs["label"] = run.label
    return table


@per_run
def _table(run: Run, laps: int, penalty: float | None) -> pd.DataFrame:
    finders = {
        name: partial(_find, topic, laps, penalty)
        for name, topic in TOPICS.items()
        if topic.applies(run)
    }
    return ask(finders, run)


def _find(topic: Topic, laps: int, penalty: float | None, run: Run) -> Finding:
    race = (laps, penalty) if topic.for_race else ()
    if not (topic.one_track and which_track(run)):
        return topic.find(run, *race)
    # Checkpoints are the whole run's, so the findings on a race pick their own part.
    found = topic.find(run if topic.for_race else on_main_track(run), *race)
    return found._replace(text=f"{found.text} That is{which_track(run)}.")


def by_urgency(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `findings`, the most important first."""
    return table.sort_values("verdict", key=lambda v: v.map(list(VERDICTS).index), kind="stable")


def digest(run: Run, laps: int, penalty: float | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The findings that apply to this kind of job, by urgency: those that tell, and the rest."""
    table = by_urgency(findings(run, laps=laps, penalty=penalty))
    if run.kind != "training":
        table = table[[not TOPICS[name].training_only for name in table["topic"]]]
    unclear = table["verdict"] == "unclear"
    return table[~unclear], table[unclear]


def unclear_line(unclear: pd.DataFrame) -> str:
    """All the unclear findings in one line, or nothing."""
    subjects = (TOPICS[name].subject for name in unclear["topic"])
    return f"No clear answer on {listed(subjects, len(TOPICS))}." if len(unclear) else ""
