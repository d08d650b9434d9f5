"""What every answer has in common: its shape, its wording, and which episodes count as recent."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.statistics.intervals import Interval
from analysis_helpers.common.wording import counted
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.selection import iteration_span, select_episodes

NO_NUMBER = Interval(np.nan, np.nan, np.nan)
# Episodes: enough to compare corners, yet few enough to be quick and to show the model as it is.
FEWEST_RECENT, MOST_RECENT = 100, 800
FALSE_ALARMS = 0.05  # The level of a test that picks the worst of several, over them all.
MIN_GROUPS = 8  # With fewer, a t interval is too wide to be of use.


class Finding(NamedTuple):
    """A fact about a run: the plain answer in one sentence, and then the figures behind it.

    It never says what to do with the model. That is decided once, from all the findings.
    """

    verdict: str
    text: str
    number: Interval = NO_NUMBER


def answer_and_figures(text: str) -> tuple[str, str]:
    """The first sentence, and the rest."""
    answer, stop, figures = text.partition(". ")
    return answer + stop.strip(), figures


def ask(topics: Mapping[str, Callable[..., Finding]], *runs: Run) -> pd.DataFrame:
    """A row per topic. One that raises NoDataError is "unclear", with that reason."""
    rows = []
    for topic, find in topics.items():
        try:
            finding = find(*runs)
        except NoDataError as error:
            finding = Finding("unclear", str(error))
        rows.append((topic, finding.verdict, *map(float, finding.number), finding.text))
    return pd.DataFrame(rows, columns=["topic", "verdict", "estimate", "low", "high", "text"])


@per_run
def recent(run: Run) -> pd.DataFrame:
    """The episodes that show how the model drives now: the later half, in whole iterations."""
    episodes = select_episodes(run)
    wanted = min(max(len(episodes) // 2, FEWEST_RECENT), MOST_RECENT, len(episodes))
    first = np.sort(episodes["iteration"].to_numpy())[-wanted]
    # One huge iteration must not undo the limit.
    return episodes[episodes["iteration"] >= first].tail(2 * MOST_RECENT)


@per_run
def on_main_track(run: Run) -> Run:
    """The part that drove `run.track`. Corners and race times mean nothing across tracks."""
    return run.select(track=0) if len(run.tracks) > 1 else run


def groups_of(table: pd.DataFrame) -> np.ndarray:
    """Number the rows' clusters, taken as independent: iterations, or episodes if those are few."""
    by = "iteration" if table["iteration"].nunique() >= MIN_GROUPS else "episode"
    return pd.factorize(table[by])[0]


def when(run: Run, table: pd.DataFrame) -> str:
    """Such as "iterations 15-29" or "these 3 laps"."""
    if run.kind != "training":
        noun = "lap" if run.episodes["complete"].all() else "trial"
        count = len(run.episodes) or len(run.metrics)
        return f"this job's {counted(count, noun)}"
    return iteration_span(table)


def can_crash(run: Run) -> bool:
    """Whether the track holds boxes or other cars."""
    crashed = any((table["outcome"] == "crashed").any() for table in (run.episodes, run.metrics))
    solo = run.settings.race_type in (None, "TIME_TRIAL")
    return bool(crashed or run.episodes["crashes"].any() or not solo)


def exits_words(exits: float, crashes: float) -> str:
    """Such as "went off the track 3 times and crashed once". `exits` include the `crashes`."""
    counts = {"went off the track": exits - crashes, "crashed": crashes}
    parts = [f"{verb} {counted(count, 'time')}" for verb, count in counts.items() if count]
    return " and ".join(parts) or "had no exit"


def percent_words(share: float) -> str:
    """A simulated chance, which is never called certain or impossible."""
    if share < 0.01:
        return "under 1%"
    return "over 99%" if share > 0.99 else f"{share:.0%}"


def place(section: Any) -> str:
    """Such as "T3 (waypoints 41-52)"."""
    name, first, last = (section[key] for key in ("section", "first_waypoint", "last_waypoint"))
    if first > last:
        return f"{name} (from waypoint {first}, over the start line, to {last})"
    return f"{name} (waypoints {first}-{last})"
