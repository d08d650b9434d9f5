"""How each iteration drove: how often it left the track, and how fast it was in between."""

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.steps import INCIDENTS
from analysis_helpers.topics.finding import recent
from analysis_helpers.topics.training.learning import ends_short
from analysis_helpers.topics.training.pace import USUAL_NOISE, USUAL_START, Pace, pace_of

MIN_PROGRESS = 0.5  # Percent credited to any episode, so that exits per lap stay finite.
MIN_TIMED_SECONDS = 0.5  # At speed, in an iteration. Less is a few steps of the clock's jitter.
# Metrics are saved more often than traces, so they are often this many iterations ahead.
METRICS_LEAD = 2
MIN_TRACED_SHARE = 0.5  # Of the iterations. With less, the traces miss the whole later half.
MOST_MISSED = 2  # Iterations. So few that a worker lacks are left out, and with more, the worker.
MAX_BLOCKS = 24  # Pooling a long run also weakens the correlation between neighbours.
FIRST_ITERATIONS = 3  # They show where training began.
LATE_EPISODES = 80  # Enough to fix an exit rate to about a fifth.
BLOCK_EPISODES = 8  # The fewest whose exit rate is worth a point on a trend.
TOO_LITTLE = "The car has not driven most of the lap at speed, so it has no pace to measure."


def pace_or_usual(run: Run) -> Pace:
    """`pace_of`, which a job with only a metrics file lacks."""
    if len(run.episodes):
        return pace_of(run)
    return Pace(np.empty(0), np.empty(0), np.nan, USUAL_START, USUAL_START, USUAL_NOISE)


def tally(rows: pd.DataFrame) -> pd.DataFrame:
    """By iteration: `episodes`, `exits`, laps `driven`, clean laps `finished`, their median `time`.

    `rows` are episodes, from the traces or the metrics. `crashes` are among the exits.
    """
    resets = rows["resets"].fillna(0).to_numpy(float)
    crashes = rows["crashes"].fillna(0).to_numpy(float)
    parts = pd.DataFrame(
        {
            "episodes": 1,
            "exits": resets + rows["outcome"].isin(INCIDENTS).to_numpy(),
            "crashes": crashes + (rows["outcome"] == "crashed").to_numpy(),
            "driven": rows["progress"].fillna(0).clip(MIN_PROGRESS, 100).to_numpy(float) / 100,
            "finished": rows["complete"].to_numpy(bool) & (resets == 0),
        },
        index=rows["iteration"].to_numpy(),
    )
    clean = pd.Series(rows["time"].to_numpy(float), parts.index).where(parts["finished"])
    return parts.groupby(level=0).sum().assign(time=clean.groupby(level=0).median())


def flying_laps(table: pd.DataFrame, start_cost: float, noise: float) -> pd.DataFrame:
    """A `tally`, with the flying `lap_time` of its clean laps and its logarithm's `variance`."""
    plausible = table["time"] > 2 * start_cost  # No real lap is mostly its start.
    lap_time = (table["time"] - start_cost).where(plausible)
    return table.assign(lap_time=lap_time, variance=noise / (lap_time * table["finished"]))


@per_run
def performance_of(run: Run) -> pd.DataFrame:
    """`tally` of the exploring episodes, with the flying `lap_time` and its logarithm's `variance`.

    Where the metrics outlast the traces, they supply the later iterations: `traced` is False.
    """
    pace, parts = pace_or_usual(run), []
    phase = "training" if run.kind == "training" else "evaluation"
    untraced = run.metrics[run.metrics["phase"] == phase]
    if len(run.episodes):
        parts.append(_from_traces(run, pace).assign(traced=True))
        untraced = untraced[untraced["iteration"] > run.episodes["iteration"].max()]
    if untraced["iteration"].nunique() > (METRICS_LEAD if parts else 0):
        parts.append(flying_laps(tally(untraced), pace.start, pace.noise).assign(traced=False))
    if not parts and len(run.trainer_episodes):
        raise NoDataError(
            f"The trainer received {counted(len(run.trainer_episodes), 'episode')}, but the source "
            "has only its log. Add the job's traces, metrics or simulator log."
        )
    if not parts:
        raise NoDataError("This job logged no episodes.")
    return pd.concat(parts).rename_axis("iteration").reset_index()


def _from_traces(run: Run, pace: Pace) -> pd.DataFrame:
    alike = _same_tracks(run)
    episodes = run.episodes[alike]
    times = pd.DataFrame({"seconds": pace.seconds, "usual": pace.usual})[alike]
    sums = times.groupby(episodes["iteration"].to_numpy()).sum()
    sums = sums.where(sums["usual"] > MIN_TIMED_SECONDS)
    return tally(episodes).assign(
        lap_time=pace.lap * sums["seconds"] / sums["usual"], variance=pace.noise / sums["usual"]
    )


def _same_tracks(run: Run) -> np.ndarray:
    """A mask of episodes that gives every iteration the same workers, if their tracks differ.

    Otherwise a worker that stops on the easier track would look like a collapse.
    """
    workers, iterations = run.episodes["worker"], run.episodes["iteration"]
    if workers.nunique() == 1 or len(run.tracks) < 2:
        return np.ones(len(workers), bool)
    driven = iterations.groupby(workers).transform("nunique")
    stayed = driven >= driven.max() - MOST_MISSED
    present = workers.where(stayed).groupby(iterations).transform("nunique")
    return (stayed & (present == present.max())).to_numpy()


@per_run
def late_tally(run: Run) -> pd.Series:
    """The counts of `tally`, over the last iterations that hold about LATE_EPISODES."""
    performance = performance_of(run)
    late = performance.tail(iterations_holding(performance, LATE_EPISODES))
    return late[["episodes", "exits", "crashes", "driven", "finished"]].sum()


def last_iterations(performance: pd.DataFrame) -> tuple[int, int]:
    """The last iteration in the traces, and the last in the traces or metrics."""
    iterations = performance["iteration"]
    return iterations[performance["traced"]].max(), iterations.max()


def check_traced(run: Run) -> None:
    """Raise NoDataError if the traces show only the first half of what the metrics do."""
    performance = performance_of(run)
    if 0 < performance["traced"].mean() < MIN_TRACED_SHARE:
        traced, last = last_iterations(performance)
        raise NoDataError(
            f"The traces stop at iteration {traced} of {last}, too early to show how it drives "
            "now. Add the later traces to the source."
        )


def iterations_holding(performance: pd.DataFrame, episodes: int) -> int:
    """How many iterations of the usual size it takes to hold so many episodes."""
    return int(np.ceil(episodes / performance["episodes"].median()))


def blocks_of(performance: pd.DataFrame, most: int = MAX_BLOCKS) -> pd.DataFrame:
    """Pool neighbouring rows of `performance_of` into at most `most`, each with enough episodes.

    A block runs from iteration `first` to `last`. Its counts are sums, and its `lap_time` is the
    inverse-variance mean on a log scale.
    """
    rows = len(performance)
    size = max(np.ceil(rows / most), iterations_holding(performance, BLOCK_EPISODES))
    # Counted back from the end, so that the latest block is full. A last iteration that was
    # barely begun joins it.
    last_whole = rows - 1 - ends_short(performance["episodes"])
    block = -(np.maximum(last_whole - np.arange(rows), 0) // size)

    starts = np.flatnonzero(np.diff(block, prepend=-np.inf))
    weight = (1 / performance["variance"]).where(performance["lap_time"].notna(), 0)

    def sums(values: pd.Series) -> np.ndarray:
        return np.add.reduceat(values.fillna(0).to_numpy(), starts)

    counts = {name: sums(performance[name]) for name in ("episodes", "exits", "driven", "finished")}
    iterations = performance["iteration"].to_numpy()
    first, last = iterations[starts], np.maximum.reduceat(iterations, starts)
    variance = 1 / np.where(sums(weight) > 0, sums(weight), np.nan)
    lap_time = np.exp(sums(weight * np.log(performance["lap_time"])) * variance)
    rest = {"first": first, "last": last, "lap_time": lap_time, "variance": variance}
    return pd.DataFrame(counts | rest | {"iteration": (first + last) / 2})


def pace_estimate(run: Run) -> pd.Series:
    """How long a lap takes now, in seconds, even if none was finished.

    `flying_lap` has a 95% interval from `low` to `high`. `standing_lap` adds the `start_cost`,
    and is what a training episode would show. Raises NoDataError until the car has driven 70%
    of the lap at speed, in any number of pieces.
    """
    pace, late = pace_of(run), recent(run)
    if np.isnan(pace.lap) or not pace.usual[late.index].any():
        raise NoDataError(TOO_LITTLE)
    times = pd.DataFrame({"seconds": pace.seconds, "usual": pace.usual}).loc[late.index]
    sums = times.groupby(late["iteration"]).sum()
    usual = sums["usual"].sum()
    slowness = sums["seconds"].sum() / usual
    lap = pace.lap * slowness
    # A ratio estimator's relative variance, cluster-robust by iteration. Few iterations can agree
    # by luck, so it is never less than the episodes' own noise would give.
    residuals = sums["seconds"] / slowness - sums["usual"]
    variance = max((residuals**2).sum() / usual**2, pace.noise / usual)
    margin = 2 * lap * np.sqrt(variance)  # Two standard errors.
    numbers = {
        "flying_lap": lap,
        "low": lap - margin,
        "high": lap + margin,
        "start_cost": pace.start,
        "standing_lap": lap + pace.start,
    }
    return pd.Series(numbers, name="seconds")
