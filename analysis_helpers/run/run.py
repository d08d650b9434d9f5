"""The Run: one training, evaluation or leaderboard job. docs/columns.md describes its tables."""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import Problem
from analysis_helpers.common.wording import listed, marked
from analysis_helpers.run import edits
from analysis_helpers.run.driven_track import DrivenTracks
from analysis_helpers.run.iterations import summarise_iterations
from analysis_helpers.run.settings import Settings
from analysis_helpers.run.steps import HELD
from analysis_helpers.run.track_search import find_tracks
from analysis_helpers.track.corners import Sectors
from analysis_helpers.track.geometry import Track

if TYPE_CHECKING:
    from analysis_helpers.run.parts import Tracks
    from analysis_helpers.run.selection import Filter, Iterations, Numbers

T = TypeVar("T")
P = ParamSpec("P")

SEVERAL_TRACKS = (
    "The run drove {}. Corners and distances along the lap are those of the first. "
    "For another, use the Track picker or run.select(track=...)."
)


class _Table:
    """A field that holds one of the run's frames. Reading it first catches up with any edit.

    Users may sort a table, and get it back as they left it. Pitwall's own code takes the next row
    for what happened next, so it is handed every table in driving order.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, run: "Run | None", owner: type) -> pd.DataFrame:
        if run is None:
            raise AttributeError(self.name)  # Tells `dataclass` that the field has no default.
        run._follow_edits()
        if self.name in run._resorted and _is_read_by_pitwall():
            return run._resorted[self.name]
        return vars(run)[self.name]

    def __set__(self, run: "Run", table: pd.DataFrame) -> None:
        if self.name in vars(run) and run._seen is None:
            run._follow_edits()  # The edit must have something to be compared with.
        vars(run)[self.name] = table


def _is_read_by_pitwall() -> bool:
    reader = sys._getframe(2).f_globals  # Above this function and `_Table.__get__`.
    return reader.get("__name__", "").startswith("analysis_helpers.")


def _no_evaluations() -> "list[Run]":
    return []


def _no_prints(episode: int) -> dict[int, str]:
    return {}


@dataclass(eq=False, repr=False)
class Run:
    """One job, as plain frames that you may edit: every later result follows them.

    `steps` and `episodes` always hold the same episodes. However you sort them, the index is each
    row's place in driving order.
    """

    model: str
    name: str
    kind: str
    settings: Settings
    steps: _Table = _Table()
    episodes: _Table = _Table()
    metrics: _Table = _Table()
    updates: _Table = _Table()
    trainer_episodes: _Table = _Table()
    events: _Table = _Table()
    checkpoints: _Table = _Table()
    load_problems: list[Problem] = field(default_factory=list)
    given_track: Any = None  # The caller's `track=`.
    track_files: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)
    # The reward function's prints by step, for one episode. Read from the log on demand.
    prints: Callable[[int], dict[int, str]] = _no_prints
    # Loads the evaluations and races of a training job's model, from the same source.
    evaluations: "Callable[[], list[Run]]" = _no_evaluations
    simulated: bool = False  # The demo or a preview made it, and not DeepRacer's simulator.
    sectors: Sectors | None = None  # They stand in for its corners and straights.
    selection: str = ""  # What `select` kept, in words.
    # Each (worker, iteration) that lost episodes to `select` or an edit, and so is no gap.
    left_out: frozenset[tuple[int, int]] = frozenset()
    # For a part, the whole job's metrics: the simulator kept and chose checkpoints by those.
    job_metrics: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        self._seen: edits.Snapshot | None = None
        self._memo: dict[Hashable, Any] = {}
        self._resorted: dict[str, pd.DataFrame] = {}  # The user's sorted tables, in driving order.
        self._busy = False  # A `per_run` function is at work, so no user can be editing.
        self._placement: DrivenTracks | None = None

    def select(
        self,
        *,
        iteration: "Iterations" = None,
        episodes: "Filter" = "all",
        worker: "Numbers | None" = None,
        track: "Tracks" = None,
    ) -> "Run":
        """The part of the run that meets all of these, as a Run of its own.

        Each takes a number, a list, range, array or Series of them, or a mask. `iteration` also
        takes the tuple (first, last), `episodes` a filter of `select_episodes`, and `track` a name
        in `tracks`. Episodes keep their numbers. Raises NoDataError if nothing is left.
        """
        from analysis_helpers.run.parts import part_of

        return part_of(self, iteration, episodes, worker, track)

    @property
    def label(self) -> str:
        """What charts and findings call it: model, job and selection, and if it is simulated."""
        job = self.name.removeprefix(f"{self.model}/")
        names = ", ".join(dict.fromkeys(filter(None, [self.model, job, self.selection])))
        return marked(names, self.simulated)

    @property
    def own_reward(self) -> bool:
        """Whether `reward` is from the racer's function. Evaluations pay a built-in one."""
        return self.kind in ("training", "preview")

    @property
    def placement(self) -> DrivenTracks:
        """Worked out on first use, since finding a track can mean a download or a rebuild."""
        steps, episodes = self.steps, self.episodes
        if self._placement is None:
            self._placement = find_tracks(
                steps, episodes, self.settings, self.given_track, self.track_files
            )
        return self._placement

    @placement.setter
    def placement(self, tracks: DrivenTracks) -> None:
        self._follow_edits()
        self._placement, self._memo = tracks, {}

    @property
    def track(self) -> Track | None:
        """The first of `tracks`, or None if none fits and none can be rebuilt."""
        return self.placement.track

    @property
    def tracks(self) -> dict[str, Track]:
        """Each track and direction that it drove, by name, the most driven first."""
        return dict(zip(self.placement.names, self.placement.tracks, strict=True))

    @property
    def obstacles(self) -> pd.DataFrame:
        """A row per fixed box on `track`: `x`, `y`, `lane` (1 inner, -1 outer) and `distance`.

        It is empty if there are none, or if they are placed at random.
        """
        from analysis_helpers.run.obstacles import boxes_of

        return boxes_of(self)[["x", "y", "lane", "distance"]]

    @property
    def iterations(self) -> pd.DataFrame:
        """A row per iteration."""
        return _iterations(self)

    @property
    def problems(self) -> pd.DataFrame:
        """Everything skipped, repaired or doubtful: `file`, `reason` and `line`."""
        rows = [*self.load_problems, *self.placement.problems]
        if len(self.tracks) > 1:
            rows.append(Problem("", SEVERAL_TRACKS.format(listed(self.tracks))))
        return pd.DataFrame(rows, columns=Problem._fields).astype({"line": "Int64"})

    @property
    def damage(self) -> str:
        """A sentence for each cut archive, or "". One can take any part of a run with it."""
        cut = [problem for problem in self.load_problems if "cut or damaged" in problem.reason]
        return " ".join(f"{file}: {reason}" for file, reason, _ in cut)

    @property
    def memo(self) -> dict[Hashable, Any]:
        """The results that are kept until the run is next edited. See `per_run`."""
        self._follow_edits()
        return self._memo

    def _follow_edits(self) -> None:
        """If any field has changed, make the tables agree again and forget every result."""
        own, seen = vars(self), self._seen
        if seen is not None and seen.matches(own, trusting=self._busy):
            return
        own |= edits.reconciled(own, seen.values if seen else None)
        tables = {name: value for name, value in own.items() if isinstance(value, pd.DataFrame)}
        ordered = {name: edits.in_driving_order(table) for name, table in tables.items()}
        self._resorted = {name: table for name, table in ordered.items() if table is not own[name]}
        if self._placement is not None and seen is not None:
            before = pd.Index(edits.in_driving_order(seen.values["episodes"])["episode"])
            rows = before.get_indexer(ordered["episodes"]["episode"])
            still_holds = (rows >= 0).all() and self.given_track is seen.values["given_track"]
            self._placement = self._placement.of_rows(rows) if still_holds else None
        self._seen, self._memo = edits.Snapshot({f.name: own[f.name] for f in fields(self)}), {}

    def __copy__(self) -> "Run":
        """A run whose tables can be edited apart from these. No data is copied until one is."""
        self._follow_edits()
        twin = replace(
            self, **{f.name: edits.own_copy(getattr(self, f.name)) for f in fields(self)}
        )
        twin._follow_edits()
        twin._placement = self._placement
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """For pickle. The source's files cannot go along, so the track is found first."""
        placement = self.placement
        cut = {"prints": _no_prints, "evaluations": _no_evaluations, "track_files": {}}
        cut |= {"_seen": None, "_memo": {}, "_resorted": {}}
        return vars(self) | cut | {"_placement": placement}

    def __repr__(self) -> str:
        size = f"{len(self.episodes):,} episodes, {len(self.steps):,} steps"
        part = f", {self.selection}" if self.selection else ""
        return f"<Run {self.name!r} of model {self.model!r}{part}: {size}>"


def as_sorted(run: Run, name: str) -> pd.DataFrame:
    """`steps` or `episodes` in the user's order, which an array made from them has too."""
    run._follow_edits()
    return vars(run)[name]


def per_run(function: Callable[Concatenate[Run, P], T]) -> Callable[Concatenate[Run, P], T]:
    """Keep `function(run, ...)` until the run is edited. Other arguments must be hashable.

    A frame or Series is handed out as a copy. Callers must not change any other result.
    """

    @wraps(function)
    def remembered(run: Run, *args: P.args, **options: P.kwargs) -> T:
        memo, key = run.memo, (function, *args, *options.items())
        if key not in memo:
            was_busy, run._busy = run._busy, True
            try:
                memo[key] = function(run, *args, **options)
            finally:
                run._busy = was_busy
        return edits.own_copy(memo[key])

    return remembered


@per_run
def _iterations(run: Run) -> pd.DataFrame:
    return summarise_iterations(run.episodes, run.metrics, run.settings.first_checkpoint)


def as_runs(runs: Run | Iterable[Run]) -> list[Run]:
    return [runs] if isinstance(runs, Run) else list(runs)


def driving(steps: pd.DataFrame) -> np.ndarray:
    """Mask of the rows where the action was applied and the reward function called."""
    return ~steps["status"].isin(HELD).to_numpy()
