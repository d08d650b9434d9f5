"""All the models in order of their forecast race time, on each track apart."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run, as_runs
from analysis_helpers.topics.advice.checkpoints import advised_row, checkpoint_table
from analysis_helpers.topics.advice.forecast import forecast_finding, race_forecast
from analysis_helpers.topics.advice.race_format import LAPS, Race, check_format, race_format
from analysis_helpers.topics.models.courses import Course, course_of, name_courses
from analysis_helpers.topics.models.lineage import main_runs
from analysis_helpers.topics.models.results import results

COLUMNS = [
    *("track", "rank", "model", "checkpoint", "race_time", "low", "high", "chance_best"),
    *("progress", "judged_on", "race"),
]


@dataclass(eq=False)
class Entrant:
    """All that ranking needs of a run. It is small, so a league can gather hundreds."""

    name: str
    course: Course
    race: Race
    figures: dict[str, Any]  # Its own columns of the ranking.
    expected: np.ndarray | None = None  # Draws of its mean race time.

    @property
    def order(self) -> tuple[float, float, str]:
        return self.figures.get("race_time", np.inf), -self.figures.get("progress", -1), self.name


def rank_models(
    runs: Run | list[Run], *, laps: int = LAPS, penalty: float | None = None
) -> pd.DataFrame:
    """A row per model, the best first on each `track`. The track with most models comes first.

    `race_time` is the median forecast in seconds for the advised `checkpoint`, and 8 races of 10
    lie from `low` to `high`. `chance_best`, from 0 to 1, is that it is the quickest on average.
    Models with no forecast follow, by `progress` in percent of a lap, over their last 100 episodes.
    """
    runs = as_runs(runs)
    return rank_runs(main_runs(runs), laps, penalty)


def rank_runs(names: dict[Run, str], laps: int, penalty: float | None) -> pd.DataFrame:
    """`rank_models` for just these runs, under these names."""
    check_format(laps, penalty)
    run_of = {name: run for run, name in names.items()}

    def again(field: list[Entrant], race: Race) -> list[Entrant]:
        return [entrant(e.name, entered_in(race, run_of[e.name]), laps, penalty) for e in field]

    return rank_entrants([entrant(name, run, laps, penalty) for run, name in names.items()], again)


def entrant(name: str, run: Run, laps: int, penalty: float | None) -> Entrant:
    made = Entrant(name, course_of(run), race_format(run, laps, penalty), {"judged_on": run.kind})
    with suppress(NoDataError):
        made.figures["progress"] = results(run).progress
        made.figures |= _forecast(run, laps, penalty)
        made.expected = race_forecast(run, laps=laps, penalty=penalty)["expected"].to_numpy()
    return made


def rank_entrants(
    entrants: list[Entrant], again: Callable[[list[Entrant], Race], list[Entrant]]
) -> pd.DataFrame:
    """`again` scores the entrants whose own penalties are not those of their track's race."""
    on_track: dict[str, list[Entrant]] = {}
    for each, track in name_courses({each: each.course for each in entrants}).items():
        on_track.setdefault(track, []).append(each)
    rows = []
    for track in sorted(on_track, key=lambda track: (-len(on_track[track]), track)):
        race = common_race([each.race for each in on_track[track]])
        field = [each for each in on_track[track] if _charge_alike(each.race, race)]
        field += again([each for each in on_track[track] if each not in field], race)
        rows += [row | {"track": track, "race": str(race)} for row in _ranked(field)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"rank": "Int64", "checkpoint": "Int64"})


def common_race(races: list[Race]) -> Race:
    """Models are compared in one race, with the commonest penalty for each kind of exit."""
    crashing = [race for race in races if race.has_crashes] or races
    return crashing[0]._replace(
        off_track=mode(sorted(race.off_track for race in races)),
        crash=mode(sorted(race.crash for race in crashing)),
    )


def entered_in(race: Race, run: Run) -> Run:
    """The run as if the race's penalties were its own."""
    if _charge_alike(race_format(run), race):
        return run
    twin = copy(run)
    twin.settings = replace(
        run.settings, off_track_penalty=race.off_track, collision_penalty=race.crash
    )
    return twin


def _charge_alike(own: Race, race: Race) -> bool:
    return own.off_track == race.off_track and (own.crash == race.crash or not own.has_crashes)


def _ranked(field: list[Entrant]) -> list[dict[str, Any]]:
    field, rng = sorted(field, key=lambda each: each.order), np.random.default_rng(0)
    # Every forecast has the same seed, so unshuffled they would share their luck.
    expected = {e.name: rng.permutation(e.expected) for e in field if e.expected is not None}
    wins = pd.DataFrame(expected).idxmin(axis=1) if expected else pd.Series()
    return [
        each.figures
        | {"model": each.name, "rank": place if "progress" in each.figures else None}
        | {"chance_best": (wins == each.name).mean() if each.name in expected else np.nan}
        for place, each in enumerate(field, 1)
    ]


def _forecast(run: Run, laps: int, penalty: float | None) -> dict[str, Any]:
    """Raises NoDataError where a race time would be only a guess."""
    finding = forecast_finding(run, laps, penalty)
    if finding.verdict != "estimated":
        raise NoDataError(finding.text)
    checkpoint = run.settings.first_checkpoint
    if run.kind == "training":
        checkpoint = advised_row(checkpoint_table(run, laps=laps, penalty=penalty))["checkpoint"]
    race_time, low, high = finding.number
    return {"checkpoint": checkpoint, "race_time": race_time, "low": low, "high": high}
