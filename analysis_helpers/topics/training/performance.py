"""How each iteration drove: how often it left the track, and how fast it was in between."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.steps import INCIDENTS
from analysis_helpers.topics.finding import recent
from analysis_helpers.topics.training.learning import ends_short
from analysis_helpers.topics.training.pace import USUAL_NOISE, USUAL_START, Pace, pace_of

MAX_BLOCKS = 24
BLOCK_EPISODES = 8
TOO_LITTLE = (
    "The car has not driven most of the lap at speed, so it has no pace to measure. "
    "Look again once it gets further round."
)


def pace_or_usual(run: Run) -> Pace:
    """`pace_of`, which a job with only a metrics file lacks."""
    if len(run.episodes):
        return pace_of(run)
    return Pace(np.empty(0), np.empty(0), np.nan, USUAL_START, USUAL_START, USUAL_NOISE)


def tally(rows: pd.DataFrame) -> pd.DataFrame:
    """By iteration: `episodes`, `exits`, `driven` (laps), `finished`, `time`."""
    resets = rows["resets"].fillna(0).to_numpy(float)
    parts = pd.DataFrame(
        {
            "episodes": 1,
            "exits": resets + rows["outcome"].isin(INCIDENTS).to_numpy(),
            "driven": rows["progress"].fillna(0).clip(0.5, 100).to_numpy(float) / 100,
            "finished": rows["complete"].to_numpy(bool) & (resets == 0),
        },
        index=rows["iteration"].to_numpy(),
    )
    clean = pd.Series(rows["time"].to_numpy(float), parts.index).where(parts["finished"])
    return parts.groupby(level=0).sum().assign(time=clean.groupby(level=0).median())


@per_run
def performance_of(run: Run) -> pd.DataFrame:
    """`tally` of the exploring episodes, with the flying `lap_time` and its logarithm's `variance`.

    Where the metrics outlast the traces, they supply the later iterations: `traced` is False.
    """
    pace, parts = pace_or_usual(run), []
    if len(run.episodes):
        table = tally(run.episodes)
        sums = pd.DataFrame({"seconds": pace.seconds, "usual": pace.usual})
        sums = sums.groupby(run.episodes["iteration"].to_numpy()).sum()
        sums = sums.where(sums["usual"] > 0.5)
        lap_time = pace.lap * sums["seconds"] / sums["usual"]
        parts.append(
            table.assign(lap_time=lap_time, variance=pace.noise / sums["usual"], traced=True)
        )
    wanted = run.metrics["phase"] == ("training" if run.kind == "training" else "evaluation")
    later = run.metrics[wanted & (run.metrics["iteration"] > (parts[0].index[-1] if parts else -1))]
    # Metrics are saved more often than traces, so they often hold the start of one more iteration.
    if later["iteration"].nunique() > (2 if parts else 0):
        table = tally(later)
        lap_time = (table["time"] - pace.start).where(table["time"] > 2 * pace.start)
        variance = pace.noise / (lap_time * table["finished"])
        parts.append(table.assign(lap_time=lap_time, variance=variance, traced=False))
    if not parts:
        raise NoDataError("This job logged no episodes. See its health, then start it again.")
    return pd.concat(parts).rename_axis("iteration").reset_index()


def last_iterations(form: pd.DataFrame) -> tuple[int, int]:
    """The last iteration in the traces, and the last in the traces or metrics."""
    return form["iteration"][form["traced"]].max(), form["iteration"].max()


def check_traced(run: Run) -> None:
    """Raise NoDataError if the traces show only the first half of what the metrics do."""
    form = performance_of(run)
    if 0 < form["traced"].mean() < 0.5:
        traced, last = last_iterations(form)
        raise NoDataError(
            f"The traces stop at iteration {traced} of {last}, too early to show how it drives "
            "now. Add the later traces to the source."
        )


def blocks_of(form: pd.DataFrame, most: int = MAX_BLOCKS) -> pd.DataFrame:
    """Pool neighbouring rows of `performance_of` into at most `most`, each with enough episodes."""
    size = max(np.ceil(len(form) / most), np.ceil(BLOCK_EPISODES / form["episodes"].median()))
    weight = (1 / form["variance"]).where(form["lap_time"].notna(), 0)
    parts = form.assign(weight=weight, level=weight * np.log(form["lap_time"]))
    whole = len(form) - ends_short(form["episodes"])
    groups = parts.groupby((np.arange(len(form)) - whole).clip(max=-1) // size)
    table = groups[["episodes", "exits", "driven", "finished", "weight", "level"]].sum()
    table["first"], table["last"] = groups["iteration"].min(), groups["iteration"].max()
    weight = table.pop("weight").replace(0, np.nan)
    table = table.assign(lap_time=np.exp(table.pop("level") / weight), variance=1 / weight)
    return table.assign(iteration=(table["first"] + table["last"]) / 2).reset_index(drop=True)


def pace_estimate(run: Run) -> pd.Series:
    """How long a lap takes now, in seconds, even if none was finished.

    `flying_lap` has a 95% interval from `low` to `high`. `standing_lap` adds the `start_cost`,
    and is what a training episode would show. Raises NoDataError until the car has driven 70%
    of the lap at speed, in any number of pieces.
    """
    pace, late = pace_of(run), recent(run)
    if np.isnan(pace.lap) or not pace.usual[late.index].any():
        raise NoDataError(TOO_LITTLE)
    sums = pd.DataFrame({"seconds": pace.seconds, "usual": pace.usual}).loc[late.index]
    usual = sums["usual"].sum()
    lap = pace.lap * sums["seconds"].sum() / usual
    by_iteration = sums.groupby(late["iteration"]).sum()
    misfit = by_iteration["seconds"] * pace.lap / lap - by_iteration["usual"]
    reach = 2 * lap * np.sqrt(max(pace.noise / usual, (misfit**2).sum() / usual**2))
    numbers = {"flying_lap": lap, "low": lap - reach, "high": lap + reach, "start_cost": pace.start}
    return pd.Series(numbers | {"standing_lap": lap + pace.start}, name="seconds")
