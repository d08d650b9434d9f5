"""Choose episodes: by number, by iteration, or with a named filter."""

import copy
import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import listed, numbered
from analysis_helpers.run.choosing import Numbers, numbers_in
from analysis_helpers.run.edits import own_copy
from analysis_helpers.run.motion import episode_rows, steps_at
from analysis_helpers.run.run import Run, per_run
from analysis_helpers.run.sections import sections
from analysis_helpers.run.steps import INCIDENTS
from analysis_helpers.track.corners import section_at

Iterations: TypeAlias = Numbers | None  # A tuple of two is the first and the last. None is all.
Filter: TypeAlias = str | Numbers  # One of `filter_names(run)`, or episode numbers.

RANKED = ("best", "fastest", "furthest", "most rewarded")
TOP_ONE_IN = 10  # The ranked filters but "best" keep one episode in this many.
START_LINE = 0.5  # Metres within which a start counts as on the line.
SAMPLE_STEPS = 300_000  # Means and shares have settled by then.


def filter_names(run: Run) -> list[str]:
    """The names that `select_episodes` takes for this run."""
    names = ["all", "complete", "incomplete", *RANKED, "from the start line"]
    names += sorted({str(name).replace("_", " ") for name in run.episodes["outcome"].unique()})
    if run.episodes["worker"].nunique() > 1:
        names += [f"worker {number}" for number in np.unique(run.episodes["worker"])]
    if run.track is not None:
        corners = sections(run).query("kind == 'corner'")["section"]
        names += [f"{verb} {corner}" for verb in ("ending in", "passing") for corner in corners]
    return [name for name in names if name != "lap complete"]


def select_episodes(
    run: Run, episodes: Filter = "all", *, iteration: Iterations = None
) -> pd.DataFrame:
    """The rows of `run.episodes` that match. Raises NoDataError if none does.

    Filters: all, complete, incomplete, from the start line, an outcome such as "off track",
    "worker 1", "ending in T3" and "passing T3". These four are sorted, best first: best (laps by
    time, then the rest by progress), and the top tenth of fastest, furthest and most rewarded.
    `episodes` and `iteration` also take numbers or a mask, as in `Run.select`.
    """
    table = own_copy(run.episodes)
    if table.empty:
        raise NoDataError(
            run.damage or "This job logged no steps. The run_health notebook may say why."
        )
    if iteration is not None:
        table = table[table["iteration"].isin(iterations_in(run, iteration))]
        if table.empty:
            raise NoDataError("The traces hold no episode of these iterations.")
    if isinstance(episodes, str):
        chosen = _filtered(run, table, episodes.replace("_", " "))
    else:
        chosen = run.episodes.iloc[episode_rows(run, episodes)]
        if iteration is not None:
            chosen = chosen[chosen.index.isin(table.index)]
    if chosen.empty:
        where = "this run" if iteration is None else iteration_span(table)
        if isinstance(episodes, str) and episodes in ("complete", "fastest"):
            raise NoDataError(f"No lap was finished in {where}.")
        what = repr(episodes) if isinstance(episodes, str) else "this choice"
        raise NoDataError(f"No episode of {where} matches {what}.")
    return chosen


def one_episode(run: Run, episode: int | None = None) -> pd.Series:
    """A row of `run.episodes`. By default the fastest lap, or else the furthest episode."""
    return select_episodes(run, "best" if episode is None else episode).iloc[0]


def iterations_in(run: Run, iteration: Iterations) -> np.ndarray:
    """The numbers of the run's iterations that a choice takes in. There is at least one."""
    known = np.union1d(run.episodes["iteration"], run.metrics["iteration"])
    wanted = numbers_in(iteration, "iteration", run.iterations)
    if isinstance(iteration, tuple) and len(iteration) == 2:
        found, asked = known[(known >= wanted[0]) & (known <= wanted[-1])], str(iteration)
    else:
        found, asked = np.intersect1d(known, wanted), listed(wanted)
    if len(found):
        return found
    if not len(wanted) or not len(known):
        raise NoDataError(f"No iteration of {run.name!r} matches this choice.")
    if known[0] <= wanted[0] <= known[-1]:
        raise NoDataError(f"The logs hold no episode of iteration {asked}.")
    raise PitwallError(f"No iteration {asked} in {run.name!r}; it has {known[0]}-{known[-1]}.")


def _filtered(run: Run, table: pd.DataFrame, name: str) -> pd.DataFrame:
    if name == "all":
        return table
    if name in RANKED:
        ranked = _ranked(table, name)
        return ranked if name == "best" else ranked.head(math.ceil(len(ranked) / TOP_ONE_IN))
    if name in ("complete", "lap complete"):
        return table[table["complete"]]
    if name == "incomplete":
        return table[~table["complete"]]
    if name == "from the start line":
        return table[_from_line(run)[table.index]]
    outcome = name.replace(" ", "_")
    if outcome not in (*INCIDENTS, "time_up", "unfinished") and name not in filter_names(run):
        raise PitwallError(
            f"No filter called {name!r}. Choose from: {', '.join(filter_names(run))}."
        )
    verb, _, which = name.rpartition(" ")
    if verb == "worker":
        return table[table["worker"] == int(which)]
    if verb in ("ending in", "passing"):
        return table[_at_corner(run, verb, which)[table.index]]
    return table[table["outcome"] == outcome]


def _ranked(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if name == "most rewarded":
        return table.sort_values("reward", ascending=False, kind="stable")
    if name == "fastest":
        table = table[table["complete"] & table["time"].notna()]
    progress = np.where(table["complete"], np.inf, table["progress"])
    cut_short = table["outcome"] == "unfinished"  # Its progress may span a gap in the log.
    # The last key counts most: whole logs first, then the furthest, then the quickest.
    return table.iloc[np.lexsort([table["time"].to_numpy(float), -progress, cut_short])]


@per_run
def _start_and_end(run: Run) -> np.ndarray:
    """Per episode, metres along `run.track` to its start and to its end. NaN on other tracks."""
    assert run.track is not None
    first, size = run.episodes["first_row"].to_numpy(), run.episodes["steps"].to_numpy()
    last = first + size - 1
    second = np.minimum(first + 1, last)  # A first row can be stale.
    rows = np.concatenate([second, last])
    found = run.track.project(run.steps["x"].to_numpy()[rows], run.steps["y"].to_numpy()[rows])
    return np.where(run.placement.track_of == 0, found.distance.reshape(2, -1), np.nan)


def _from_line(run: Run) -> np.ndarray:
    """Mask of the episodes that began on the start line: by distance, or else by waypoint."""
    near = (run.episodes["start_waypoint"] <= 1).to_numpy(bool)
    if run.track is None:
        return near
    start, _ = _start_and_end(run)
    return np.where(np.isnan(start), near, np.minimum(start, run.track.length - start) < START_LINE)


def _at_corner(run: Run, verb: str, name: str) -> np.ndarray:
    assert run.track is not None
    table, (start, end) = sections(run), _start_and_end(run)
    number = table["section"].tolist().index(name)
    complete = run.episodes["complete"].to_numpy(bool)
    if verb == "ending in":
        return (section_at(table, end) == number) & ~complete
    length, corner = run.track.length, table.iloc[number]
    to_exit = (corner["start"] - start) % length + corner["length"]
    driven = run.episodes["progress"].to_numpy(float) / 100 * length
    return (driven >= to_exit) | (complete & ~np.isnan(start))


def clean_laps(run: Run) -> pd.DataFrame:
    """The rows of `run.episodes` for the timed laps of `run.track` that needed no reset."""
    episodes = run.episodes[run.placement.track_of == 0]
    return episodes[episodes["complete"] & (episodes["resets"] == 0)].dropna(subset="time")


def episodes_on_map(run: Run, chosen: pd.DataFrame) -> pd.DataFrame:
    """Those episodes that belong on a map of `run.track`, whichever way they drove round it."""
    if run.track is None:
        return chosen
    kept = chosen[run.placement.on_road(run.track)[chosen.index]]
    if kept.empty:
        raise NoDataError(f"These episodes were not driven on {run.track.name}.")
    return kept


def on_track_of(run: Run, chosen: pd.DataFrame) -> Run:
    """The run, or a copy whose `track` is the first one that any of these episodes drove."""
    driven = run.placement.track_of[chosen.index]
    return _with_first_track(run, int(driven.min())) if (driven > 0).all() else run


@per_run
def _with_first_track(run: Run, number: int) -> Run:
    twin = copy.copy(run)
    twin.placement = run.placement.with_first(number)
    return twin


def thinned(chosen: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` episodes, drawn with a fixed seed and kept in order."""
    if len(chosen) <= most:
        return chosen
    return chosen.iloc[np.sort(np.random.default_rng(0).choice(len(chosen), most, replace=False))]


def sampled(chosen: pd.DataFrame, steps: int = SAMPLE_STEPS) -> pd.DataFrame:
    """The episodes thinned to about so many steps, for measures that are slow to derive."""
    return thinned(chosen, int(steps / chosen["steps"].mean()) + 1)


def batches(chosen: pd.DataFrame, steps: int = 2**18) -> Iterator[pd.DataFrame]:
    """The episodes in order, in groups of about `steps` steps, which bounds memory."""
    chosen = chosen.sort_index()
    for _, batch in chosen.groupby(chosen["steps"].to_numpy(np.int64).cumsum() // steps):
        yield batch


def steps_of(run: Run, chosen: pd.DataFrame) -> pd.DataFrame:
    """The rows of `run.steps` of these episodes, in the run's order."""
    return steps_at(run, np.sort(chosen.index.to_numpy()))


def episodes_words(chosen: pd.DataFrame) -> str:
    """Such as "40 episodes of iterations 3-4", for titles."""
    if len(chosen) == 1:
        return f"episode {chosen['episode'].iloc[0]}"
    return f"{len(chosen):,} episodes of {iteration_span(chosen)}"


def iteration_span(chosen: pd.DataFrame) -> str:
    """Such as "iterations 3-4"."""
    return numbered("iteration", chosen["iteration"].min(), chosen["iteration"].max())
