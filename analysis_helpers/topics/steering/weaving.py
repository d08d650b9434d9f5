"""How much the car weaves: now, on each straight, and over training."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.statistics.intervals import (
    Estimate,
    Interval,
    jackknife_ratio,
    t_interval,
)
from analysis_helpers.common.wording import counted
from analysis_helpers.run.obstacles import traffic
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.selection import sampled
from analysis_helpers.topics.corners.stints import recent_stints, stints_of
from analysis_helpers.topics.finding import MIN_GROUPS, groups_of, recent, when
from analysis_helpers.topics.steering.passes import (
    MIN_STRAIGHT,
    REGULAR,
    straight_passes,
    straight_steps,
    straights,
)
from analysis_helpers.topics.training.performance import check_traced

# Passes of a straight. Exploring ones need more, since their noise must average out.
MIN_PASSES, MIN_EXPLORING_PASSES = 3, 12
# Degrees from which it is weaving. On real runs, smooth models stay under these and weaving ones
# are over. Exploring blurs a swing, so less of it shows.
LIMIT, EXPLORING_LIMIT = 10.0, 8.0
MOST_EVALUATIONS = 5  # Of one checkpoint. It drives each much like the last.
TREND_STEPS = 60_000  # Sampled from all of training. More would hardly narrow the intervals.
PERIODS = 3  # Into which training is cut.


class SteeringSample(NamedTuple):
    """The driving by which the steering is judged."""

    straights: pd.DataFrame
    steps: pd.DataFrame  # As `straight_steps`.
    passes: pd.DataFrame  # As `straight_passes`.
    exploring: bool
    source: str  # Such as "3 evaluation laps of checkpoint 27".

    @property
    def limit(self) -> float:
        return EXPLORING_LIMIT if self.exploring else LIMIT


@per_run
def sample_of(run: Run) -> SteeringSample:
    """The model's evaluations if they hold enough, and else the run's own recent episodes."""
    if traffic(run):
        raise NoDataError(f"Weaving cannot be told from steering round {traffic(run)}.")
    if races := _evaluations(run):
        laps = counted(sum(len(recent(race)) for race in races), "evaluation lap")
        checkpoint = races[0].settings.first_checkpoint
        with suppress(NoDataError):
            return _sample(
                races, laps if checkpoint is None else f"{laps} of checkpoint {checkpoint}"
            )
    check_traced(run)
    period = when(run, recent(run))
    if run.kind == "training":
        return _sample([run], f"the exploring episodes of {period}")
    return _sample([run], f"{period} of evaluation")


def _evaluations(run: Run) -> list[Run]:
    """Those of the latest evaluated checkpoint on this track. A part of a run stands alone."""
    if run.selection or run.left_out:
        return []
    try:
        races = [race for race in run.evaluations() if len(race.steps)]
    except (PitwallError, OSError):  # The source has gone since the run was loaded.
        return []
    races.sort(key=lambda race: race.settings.first_checkpoint or -1)
    chosen: list[Run] = []
    for race in reversed(races):
        checkpoint = race.settings.first_checkpoint
        if chosen and (checkpoint is None or checkpoint != chosen[0].settings.first_checkpoint):
            break
        road = chosen[0].track if chosen else run.track or race.track
        if road and race.track and race.track.direction_on(road) == 1 and not traffic(race):
            chosen.append(race)
        if len(chosen) == MOST_EVALUATIONS:
            break
    return chosen


def _sample(jobs: list[Run], source: str) -> SteeringSample:
    table, exploring = straights(jobs[0]), jobs[0].kind == "training"
    if table.empty:
        raise NoDataError(f"Weaving is measured on straights, and none is {MIN_STRAIGHT} m long.")
    each = [straight_steps(job, recent_stints(job), table) for job in jobs]
    steps = pd.concat(each, keys=range(len(jobs)), names=["job"]).reset_index("job")
    steps = steps.assign(**{"pass": steps.groupby(["job", "pass"]).ngroup()}).reset_index(drop=True)
    count, fewest = steps["pass"].nunique(), MIN_EXPLORING_PASSES if exploring else MIN_PASSES
    if count < fewest:
        raise NoDataError(
            "It has not driven enough straights at speed to judge its steering. It made "
            f"{counted(count, 'pass')} in {source}, and it takes {fewest}."
        )
    return SteeringSample(table, steps, straight_passes(steps), exploring, source)


def variance_of(passes: pd.DataFrame, exploring: bool) -> Estimate:
    """Of the steering. While exploring only the regular part counts, at its strongest lag."""
    totals = passes["swing"].to_numpy()
    if exploring:
        totals = max((passes[lag].to_numpy() for lag in REGULAR), key=lambda each: abs(each.sum()))
        totals = totals * np.sign(totals.sum())
    groups = groups_of(passes)
    if groups.max() + 1 < MIN_GROUPS:
        groups = np.arange(len(passes))
    top, bottom = np.bincount(groups, totals), np.bincount(groups, passes["steps"])
    return Estimate(*jackknife_ratio(top, bottom), len(top))


def degrees_of(passes: pd.DataFrame, exploring: bool) -> Interval:
    """The root mean square of the swing, with a 95% interval."""
    value, error, groups = variance_of(passes, exploring)
    return Interval(*np.sqrt(np.maximum(t_interval(value, error, groups - 1), 0)))


@per_run
def steering_table(run: Run) -> pd.DataFrame:
    """A row per straight of 1.5 m or more that has three `passes`.

    `weave` is the degrees by which the steering swings each way (root mean square), from `low` to
    `high`. `extra_path` (m) and `extra_time` (s) are per lap, against a straight line.
    `.attrs["source"]` says which laps these are: the model's evaluations, if it has any.
    """
    sample = sample_of(run)
    table = sample.straights.set_index("section")[["first_waypoint", "last_waypoint", "length"]]
    rows = {}
    for name, passes in sample.passes.groupby("section"):
        if len(passes) >= MIN_PASSES:
            extra, path, time = passes[["extra", "path", "time"]].sum()
            extra_path = table["length"][name] * extra / path
            weave = degrees_of(passes, sample.exploring)
            rows[name] = len(passes), *weave, extra_path, extra_path * time / path
    columns = ["passes", "weave", "low", "high", "extra_path", "extra_time"]
    table = table.join(pd.DataFrame.from_dict(rows, "index", columns=columns), how="inner")
    table = table.reset_index(names="section")
    table.attrs["source"] = sample.source
    return table


def worst_straight(run: Run) -> pd.Series:
    """A row of `steering_table`, by the interval's lower end so that a fluke is not chosen."""
    return steering_table(run).sort_values(["low", "weave"]).iloc[-1]


@per_run
def periods_of(run: Run) -> list[pd.DataFrame]:
    """The passes of each third of training that has enough. Empty unless the last is one."""
    episodes = run.episodes[run.placement.track_of == 0]
    iterations = np.unique(episodes["iteration"])
    if run.kind != "training" or len(iterations) < PERIODS:
        return []
    episodes = sampled(episodes, TREND_STEPS)
    try:
        steps = straight_steps(run, stints_of(run, episodes), straights(run))
    except NoDataError:  # The car hardly drove, though its evaluations may have.
        return []
    if steps.empty:
        return []
    passes = straight_passes(steps)
    thirds = [passes[passes["iteration"].isin(own)] for own in np.array_split(iterations, PERIODS)]
    enough = [third for third in thirds if len(third) >= MIN_EXPLORING_PASSES]
    return enough if len(enough) > 1 and enough[-1] is thirds[-1] else []
