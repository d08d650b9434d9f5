"""All the models in order of their forecast race time, on each track apart."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.checkpoints import advised_row, checkpoint_table
from analysis_helpers.topics.advice.forecast import forecast_finding, race_forecast
from analysis_helpers.topics.advice.race_format import LAPS, Race, check_format, race_format
from analysis_helpers.topics.models.courses import Course, course_of, name_courses
from analysis_helpers.topics.models.lineage import as_list, main_runs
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
    runs = as_list(runs)
    return rank_runs(main_runs(runs), laps, penalty)


def rank_runs(names: dict[Run, str], laps: int, penalty: float | None) -> pd.DataFrame:
    """`rank_models` for just these runs, under these names."""
    check_format(laps, penalty)
    run_of = {name: run for run, name in names.items()}

    def again(field: list[Entrant], penalty: float) -> list[Entrant]:
        return [entrant(each.name, run_of[each.name], laps, penalty) for each in field]

    return rank_entrants([entrant(name, run, laps, penalty) for run, name in names.items()], again)


def entrant(name: str, run: Run, laps: int, penalty: float | None) -> Entrant:
    made = Entrant(name, course_of(run), race_format(run, laps, penalty), {"judged_on": run.kind})
    with suppress(NoDataError):
        made.figures["progress"] = results(run).progress
        made.figures |= _forecast(run, laps, penalty)
        made.expected = race_forecast(run, laps=laps, penalty=penalty)["expected"].to_numpy()
    return made


def rank_entrants(
    entrants: list[Entrant], again: Callable[[list[Entrant], float], list[Entrant]]
) -> pd.DataFrame:
    """`again` scores a track's entrants with one penalty, where their own differ."""
    on_track: dict[str, list[Entrant]] = {}
    for each, track in name_courses({each: each.course for each in entrants}).items():
        on_track.setdefault(track, []).append(each)
    rows = []
    for track in sorted(on_track, key=lambda track: (-len(on_track[track]), track)):
        field = on_track[track]
        if (penalty := _common_penalty([each.race for each in field])) is not None:
            field = again(field, penalty)
        rows += [row | {"track": track, "race": str(field[0].race)} for row in _ranked(field)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"rank": "Int64", "checkpoint": "Int64"})


def shared_penalty(runs: list[Run], penalty: float | None) -> float | None:
    """Models are compared in one race. Where their own penalties differ, the commonest holds."""
    common = _common_penalty([race_format(run, LAPS, penalty) for run in runs])
    return penalty if common is None else common


def _common_penalty(races: list[Race]) -> float | None:
    """None if they agree already."""
    if len({(race.off_track, race.crash if race.has_crashes else 0) for race in races}) < 2:
        return None
    return mode(sorted(race.off_track for race in races))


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
