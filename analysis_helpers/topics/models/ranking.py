"""All the models in order of their forecast race time, on each track apart."""

from contextlib import suppress
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run
from analysis_helpers.topics.advice.checkpoints import advised_row, checkpoint_table
from analysis_helpers.topics.advice.forecast import forecast_finding, race_forecast
from analysis_helpers.topics.advice.race_format import LAPS, check_format, race_format
from analysis_helpers.topics.models.courses import courses
from analysis_helpers.topics.models.lineage import main_runs
from analysis_helpers.topics.training.performance import late_tally

COLUMNS = [
    *("track", "rank", "model", "checkpoint", "race_time", "low", "high", "chance_best"),
    *("progress", "judged_on", "race"),
]


def rank_models(runs: list[Run], *, laps: int = LAPS, penalty: float | None = None) -> pd.DataFrame:
    """A row per model, the best first on each `track`. The track with most models comes first.

    `race_time` is the median forecast in seconds for the advised `checkpoint`, and 8 races of 10
    lie from `low` to `high`. `chance_best`, from 0 to 1, is that it is the quickest on average.
    Models with no forecast follow, by their late `progress` in percent of a lap.
    """
    return rank_runs(main_runs(list(runs)), laps, penalty)


def rank_runs(names: dict[Run, str], laps: int, penalty: float | None) -> pd.DataFrame:
    """`rank_models` for just these runs, under these names."""
    check_format(laps, penalty)
    on_track: dict[str, list[Run]] = {}
    for run, track in courses(list(names)).items():
        on_track.setdefault(track, []).append(run)
    rows = []
    for track in sorted(on_track, key=lambda track: (-len(on_track[track]), track)):
        field = on_track[track]
        shared = shared_penalty(field, penalty)
        ranked = _ranked({names[run]: run for run in field}, laps, shared)
        race = str(race_format(field[0], laps, shared))
        rows += [row | {"track": track, "race": race} for row in ranked]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"rank": "Int64", "checkpoint": "Int64"})


def shared_penalty(runs: list[Run], penalty: float | None) -> float | None:
    """Models are compared in one race. Where their own penalties differ, the commonest holds."""
    races = [race_format(run, LAPS, penalty) for run in runs]
    if len({(race.off_track, race.crash * race.has_crashes) for race in races}) < 2:
        return penalty
    return mode(sorted(race.off_track for race in races))


def _ranked(field: dict[str, Run], laps: int, penalty: float | None) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    expected, rng = {}, np.random.default_rng(0)
    for name, run in sorted(field.items()):
        rows[name] = row = {"model": name, "judged_on": run.kind}
        with suppress(NoDataError):
            late = late_tally(run)
            row["progress"] = 100 * late["driven"] / late["episodes"]
            row |= _forecast(run, laps, penalty)
            # Every forecast has the same seed, so unshuffled they would share their luck.
            expected[name] = rng.permutation(
                race_forecast(run, laps=laps, penalty=penalty).expected
            )
    wins = pd.DataFrame(expected).idxmin(axis=1) if expected else pd.Series()
    for name in expected:
        rows[name]["chance_best"] = (wins == name).mean()
    order = sorted(
        rows.values(), key=lambda r: (r.get("race_time", np.inf), -r.get("progress", -1))
    )
    return [row | {"rank": at if "progress" in row else None} for at, row in enumerate(order, 1)]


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
