"""The source, model, job, track, iteration and episode that a notebook's pickers follow."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import marked, some_of
from analysis_helpers.display.episodes import EpisodeChoice, IterationRange
from analysis_helpers.display.lending import borrow
from analysis_helpers.display.overview import interest, overview
from analysis_helpers.display.picker import Control, Picker, dropdown, row, set_options
from analysis_helpers.display.source import NOTHING, SourceBar, source_of
from analysis_helpers.load import find_runs, load_runs
from analysis_helpers.run.actions_taken import action_list, action_rows
from analysis_helpers.run.laps import job_name
from analysis_helpers.run.measures import MEASURES, measure_of
from analysis_helpers.run.run import Run
from analysis_helpers.run.selection import filter_names
from analysis_helpers.sources.files import Source

KINDS = {
    "training": ("training",),
    "evaluation": ("evaluation", "leaderboard"),
    None: ("training", "evaluation", "leaderboard"),
}
ALL_TRACKS = "all tracks"
SOUGHT = {"training": "training job", "evaluation": "evaluation or race", None: "job"}
ELSEWHERE = {"training": "evaluation_analysis", "evaluation": "training_analysis"}


class Choice:
    """Loads a source, and as a cell's last value shows the controls that change what is loaded.

    `run` names a job or a model. `kind` is "training", "evaluation" (with races) or None for any.
    """

    def __init__(
        self,
        source: Source | None = "demo",
        run: Any = None,
        *,
        kind: str | None = "training",
        track: Any = None,
        iteration: int | None = None,
        episode: int | None = None,
        bucket: Any = None,
        prefix: Any = None,
        profile: str | None = None,
        endpoint_url: str | None = None,
    ) -> None:
        if kind not in KINDS:
            raise PitwallError(f"kind must be 'training', 'evaluation' or None, not {kind!r}.")
        self.kind = kind
        self.bar = SourceBar(
            source_of(source, bucket, prefix), load=self._reload, clear=self._clear,
            profile=profile, endpoint_url=endpoint_url,
        )  # fmt: skip
        self.options = {"track": track or None, **self.bar.access}
        self.model_box, self.job_box = dropdown("Model", []), dropdown("Job", [])
        self.track_box = dropdown("Track", [])
        self.place = EpisodeChoice()
        # Among evaluations some charts cover every job, so the others say which one they show.
        self.current = Control(None, self.job_box if kind == "evaluation" else None)
        self.jobs = Control([])
        self._bars = row().layout  # Shared by the pickers' controls, to hide them all at once.
        self._absent = NOTHING
        self._given = _whole(iteration, "ITERATION"), _whole(episode, "EPISODE")
        self._named = "" if run is None else str(run)
        self.source = self.bar.source
        self.bar.start(self._first_load)
        turning = dict.fromkeys([self.job_box, self.track_box], self._turn)
        self.bar.add({self.model_box: self._other_model, **turning})

    @property
    def run(self) -> Run:
        """The job in view. Raises NoDataError if the model has none of this kind."""
        return self.current.require(self._absent)

    @property
    def runs(self) -> list[Run]:
        """The model's jobs of this kind."""
        return self.jobs.value

    @property
    def iteration(self) -> int | None:
        return self.place.iteration.value

    @property
    def episode(self) -> int | None:
        return self.place.episode.value

    def show(self, draw: Callable[..., Any], /, *shared: str, **controls: Any) -> Picker:
        """A picker of `draw(run, **controls)`. `shared` adds "iteration" or "episode" to them."""
        place = {name: getattr(self.place, name) for name in shared}
        return self._picker(
            lambda _, **values: draw(self.run, **values),
            lambda: self.run.label,
            {"_": self.current, **place, **controls},
        )

    def show_all(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(runs, **controls)`, for all the model's jobs of this kind."""
        return self._picker(
            lambda _, **values: draw(self.runs or [self.run], **values),
            lambda: marked(self.run.model, self.run.simulated),
            {"_": self.jobs, **controls},
        )

    def dropdown(self, description: str, options: Callable[[Run], Any]) -> widgets.Dropdown:
        """A control whose options, a list or a dict of label to value, follow the run."""
        widget = dropdown(description, [])

        def fill(run: Run) -> None:
            try:
                set_options(widget, options(run))
            except NoDataError:
                set_options(widget, [])

        self.on_run(fill)
        return widget

    def measures(self, first: str, *, cells: bool = False) -> widgets.Dropdown:
        """A control for a plot's `value`. Visits are offered only for a map of `cells`."""
        keys = [key for key in (first, *MEASURES) if cells or key != "visits"]
        return dropdown("Colour by", {measure_of(key).name: key for key in keys})

    def actions(self) -> widgets.Dropdown:
        """A control for `action`, with the most used first."""

        def options(run: Run) -> dict[str, int]:
            taken = pd.Series(action_rows(run, run.steps)).value_counts()
            table = action_list(run).assign(steps=taken)
            table = table.sort_values("steps", ascending=False, kind="stable")
            return {f"{row.action}: {row.label}": row.action for row in table.itertuples()}

        return self.dropdown("Action", options)

    def filter(self, first: Any = "all") -> widgets.Dropdown:
        """A control for `episodes`. It opens on `first`: a filter's name, or an episode."""
        name = first if isinstance(first, str) else f"episode {first}"
        opening = self.current.value and self.run.label

        def options(run: Run) -> dict[str, Any]:
            lead = {name: first} if isinstance(first, str) or run.label == opening else {}
            return lead | {name: name for name in filter_names(run)}

        return self.dropdown("Episodes", options)

    def filters(self, *, as_given: bool = False) -> dict[str, Any]:
        """Controls for `iteration` and `episodes`: a range of iterations, and a filter.

        They open on everything, or with `as_given` on the iteration or episode given to Choice.
        """
        iterations = IterationRange()
        self.on_run(iterations.fit)
        iteration, episode = self._given if as_given else (None, None)
        if iteration is not None:
            iterations.view.value = (iteration, iteration)
        return {
            "iteration": iterations,
            "episodes": self.filter("all" if episode is None else episode),
        }

    def on_run(self, follow: Callable[[Run], None]) -> None:
        """Call `follow` with the run in view, now and before pickers redraw for another."""
        self.current.follow(follow)

    def _picker(
        self, draw: Callable[..., Any], subject: Callable[[], str], controls: dict[str, Any]
    ) -> Picker:
        picker = Picker(draw, lambda: subject() if self.current.value else "", **controls)
        picker.bar.layout = self._bars
        return picker

    def _first_load(self) -> None:
        """Open on the model and job chosen last time, unless RUN has been edited since."""
        last = self.bar.memory.recalled
        self._open()
        if last.get("named") == self._named:
            self._find(last["model"])
            self._load(last["job"])
            set_options(self.track_box, [last["track"]])  # It stays there if the job still has it.
        else:
            self._load(self._find(self._named))
        self._turn(*self._given)

    def _open(self) -> None:
        """List the source's models, and choose the first that has a job of this kind."""
        self.source = self.bar.source
        set_options(self.model_box, [])  # If this fails, the last source's models must be gone.
        self.table = table = find_runs(self.source, **self.bar.access)
        set_options(self.model_box, list(table["model"].unique()))
        self.model_box.value = table["model"][table["kind"].isin(KINDS[self.kind]).idxmax()]

    def _find(self, name: str) -> str | None:
        """Choose the model that `name` points to. Returns a job's name if it points to one."""
        if name in self.table["model"].to_numpy():
            self.model_box.value = name
        elif name:
            names = self.table["name"]
            found = self.table[
                names == name if (names == name).any() else names.str.contains(name, regex=False)
            ]
            if found["model"].nunique() != 1:
                raise PitwallError(
                    f"No single run {name!r}. The source has: {some_of(list(names), near=name)}."
                )
            self.model_box.value = found["model"].iloc[0]
            return found["name"].iloc[0]
        return None

    def _load(self, name: str | None) -> None:
        """Load the chosen model's jobs. Choose `name`, or else the most interesting."""
        model = self.model_box.value
        held = set(self.table.loc[self.table["model"] == model, "kind"])
        runs = []
        for kind in KINDS[self.kind]:
            if kind in held:
                lent = borrow(self.source, model, kind)
                runs += lent or load_runs(self.source, kind, model=model, **self.options)
        self.jobs.value = runs
        self._absent = f"This model has no {SOUGHT[self.kind]} in the source."
        set_options(self.job_box, {job_name(run): run.name for run in runs})
        self.job_box.layout.display = None if len(runs) > 1 else "none"
        if runs:
            chosen = max(runs[::-1], key=lambda run: (run.name == name, interest(run)))
            self.job_box.value = chosen.name

    def _turn(self, iteration: int | None = None, episode: int | None = None) -> None:
        """Put the chosen job in view."""
        job = next((run for run in self.runs if run.name == self.job_box.value), None)
        run = self._on_chosen_track(job)
        self.place.follow(run, iteration, episode)
        self.current.value = run
        self._bars.display = "none" if run is None else None
        if run is None:  # Every model has a job, so this one's are of the other kind.
            words = f"{self._absent} Open it in the {ELSEWHERE[str(self.kind)]} notebook."
        else:
            words = overview(run)
        self.bar.loaded(
            words,
            named=self._named,
            model=self.model_box.value,
            job=self.job_box.value,
            track=self.track_box.value,
        )

    def _on_chosen_track(self, job: Run | None) -> Run | None:
        """Offer the job's tracks if it has several, and keep the part driven on the one chosen."""
        tracks = list(job.tracks) if job and len(job.tracks) > 1 else []
        set_options(self.track_box, [ALL_TRACKS, *tracks])
        self.track_box.layout.display = None if tracks else "none"
        if job is None or self.track_box.value == ALL_TRACKS:
            return job
        return job.select(track=self.track_box.value)

    def _other_model(self) -> None:
        self._load(None)
        self._turn()

    def _reload(self) -> None:
        """Read the source again. If it is the same one, stay on the same job and episode."""
        again, model, job = self.bar.source == self.source, self.model_box.value, self.job_box.value
        self._open()
        if again and model in self.table["model"].to_numpy():
            self.model_box.value = model
        self._load(job if again else None)
        stays = again and any(
            run.name == job and (run.episodes["episode"] == self.episode).any() for run in self.runs
        )
        self._turn(episode=self.episode if stays else None)

    def _clear(self) -> None:
        self._absent, self.jobs.value, self.current.value = NOTHING, [], None
        self.place.follow(None)
        for layout in (self.job_box.layout, self.track_box.layout, self._bars):
            layout.display = "none"

    def _ipython_display_(self) -> None:
        self.bar.screen.display()


def _whole(value: Any, name: str) -> int | None:
    if value is None or value == "":
        return None
    if not str(value).strip().isdecimal():
        raise PitwallError(f"{name} must be a whole number or None, not {value!r}.")
    return int(value)
