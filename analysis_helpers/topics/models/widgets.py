"""Choose several models of a source, and two of them to set against each other."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as widgets
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import some_of
from analysis_helpers.display import markup
from analysis_helpers.display.overview import overview
from analysis_helpers.display.picker import Control, Picker, dropdown, set_options
from analysis_helpers.display.source import SourceBar, source_of
from analysis_helpers.load import find_runs, load_runs
from analysis_helpers.run.run import Run
from analysis_helpers.sources.files import Source
from analysis_helpers.topics.advice.cards import QUESTIONS, verdict_table
from analysis_helpers.topics.advice.race_format import LAPS
from analysis_helpers.topics.models.compare import LUCK, compare_models
from analysis_helpers.topics.models.lineage import main_runs, model_names
from analysis_helpers.topics.models.ranking import rank_models
from analysis_helpers.topics.models.settings import settings_differences

CHARTED = 6  # When none is named. More curves than this cannot be told apart.
NEEDS_TWO = "Comparing takes two training runs. Choose more, or a source that holds several models."


class Models:
    """Loads models, and as a cell's last value shows the controls that choose which to chart.

    `models` is a list of names, or one text with commas between them. By default all are loaded,
    and the best six in a race of `laps` are chosen. A and B start as the best two.
    """

    def __init__(
        self,
        source: Source | None = "demo",
        models: str | Iterable[Any] | None = None,
        *,
        track: Any = None,
        laps: int = LAPS,
        penalty: float | None = None,
        bucket: Any = None,
        prefix: Any = None,
        profile: str | None = None,
        endpoint_url: str | None = None,
    ) -> None:
        self.bar = SourceBar(
            source_of(source, bucket, prefix), load=self._reopen, clear=self._clear,
            profile=profile, endpoint_url=endpoint_url,
        )  # fmt: skip
        self._track = track or None
        self._race: dict[str, Any] = {"laps": laps, "penalty": penalty}
        self.list_box = widgets.SelectMultiple(
            description="Models", style={"description_width": "initial"}, layout={"width": "36em"}
        )
        self.a_box, self.b_box = dropdown("A", []), dropdown("B", [])
        self.chosen, self.loaded = Control([]), Control([])
        self._jobs: dict[str, list[Run]] = {}  # By model.
        self._unread: dict[str, PitwallError] = {}
        self._named = models if models is None or isinstance(models, str) else [*map(str, models)]
        self._asked: list[str] = []
        last = self.bar.memory.recalled
        if last and last.get("named") == self._named:  # Editing MODELS overrules the list.
            self._asked = last.get("asked", [])
            self.bar.start(lambda: self._reopen(last["models"]))
        else:
            self.bar.start(self._open_named)
        self.bar.add({self.list_box: self._choose})

    @property
    def runs(self) -> list[Run]:
        """The chosen models' training runs."""
        return self.chosen.value

    @property
    def pair(self) -> tuple[Run, Run]:
        """A and B. Raises NoDataError unless they are two different models."""
        if len(self.runs) < 2:
            raise NoDataError(NEEDS_TWO)
        if self.a_box.value == self.b_box.value:
            raise NoDataError("A and B are the same model. Choose two.")
        return self._training()[self.a_box.value], self._training()[self.b_box.value]

    def show(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(runs, **controls)`."""

        def drawn(_runs: list[Run], **values: Any) -> Any:
            if not _runs:
                raise NoDataError(NEEDS_TWO)
            return draw(_runs, **values)

        return Picker(drawn, self._subject, _runs=self.chosen, **controls)

    def show_all(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(runs, **controls)`, for every job of every model that is loaded."""
        return Picker(lambda _runs, **values: draw(_runs, **values), _runs=self.loaded, **controls)

    def show_pair(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(a, b, **controls)`."""
        shared = {"_runs": self.chosen, "_a": self.a_box, "_b": self.b_box}
        return Picker(
            lambda _runs, _a, _b, **values: draw(*self.pair, **values),
            self._subject,
            **shared,
            **controls,
        )

    def _subject(self) -> str:
        """Results name the models themselves, so only this is left to say."""
        return "Simulated data" if any(run.simulated for run in self.runs) else ""

    def _open_named(self) -> None:
        jobs = find_runs(self.bar.source, **self.bar.access)
        self._asked = _names(self._named, jobs)
        self._open(jobs, [])

    def _reopen(self, chosen: Iterable[str] | None = None) -> None:
        """The source may be another one now, so names that it lacks are dropped."""
        jobs = find_runs(self.bar.source, **self.bar.access)
        self._asked = [name for name in self._asked if name in {*jobs["model"], *jobs["name"]}]
        self._open(jobs, self.list_box.value if chosen is None else chosen)

    def _open(self, jobs: pd.DataFrame, chosen: Iterable[str]) -> None:
        """Load the models asked for, or all, and fill the list with the source's training runs."""
        model_of = dict(zip(jobs["name"], jobs["model"], strict=True))
        self._jobs.clear()
        self._unread.clear()
        self._read(model_of.get(name, name) for name in self._asked or jobs["model"])
        table = jobs[(jobs["kind"] == "training") & ~jobs["model"].isin(self._unread)]
        self._model_of = dict(zip(table["name"], table["model"], strict=True))
        names = [name for name in chosen if name in self._model_of] or self._at_first()
        labels = table["model"].where(~table["model"].duplicated(keep=False), table["name"])
        self.list_box.options = dict(zip(labels, table["name"], strict=True))
        self.list_box.rows, self.list_box.value = max(min(len(table), 8), 2), tuple(names)
        self._choose()

    def _at_first(self) -> list[str]:
        """The training runs to chart, the best first. Two that are asked for keep their order."""
        run_of = {name: run for run, name in main_runs(self.loaded.value).items()}
        order = [run_of[name] for name in rank_models(self.loaded.value, **self._race)["model"]]
        ranked = [run.name for run in order if run.kind == "training"]
        job_of = {model: name for name, model in self._model_of.items()}
        asked = dict.fromkeys(job_of.get(name, name) for name in self._asked)
        names = [name for name in asked if name in ranked]  # Evaluations show no learning.
        return names if len(names) == 2 else sorted(names, key=ranked.index) or ranked[:CHARTED]

    def _read(self, models: Iterable[str]) -> None:
        new = [model for model in dict.fromkeys(models) if model not in self._jobs]
        for model in new:
            try:
                self._jobs[model] = self._jobs_of(model)
            except PitwallError as error:
                if self._asked or len(new) == 1:
                    raise
                self._unread[model] = error  # One broken model must not hide the others.
        if new and not self._jobs:
            raise self._unread[new[0]]
        if new:
            self.loaded.value = [run for runs in self._jobs.values() for run in runs]

    def _jobs_of(self, model: str) -> list[Run]:
        runs = load_runs(self.bar.source, model=model, **self.bar.access)
        if self._track is None:
            return runs
        options = {"model": model, "track": self._track, **self.bar.access}
        others = [run for run in runs if run.kind != "training"]  # They may be on other tracks.
        return load_runs(self.bar.source, "training", **options) + others

    def _training(self) -> dict[str, Run]:
        return {run.name: run for run in self.loaded.value if run.kind == "training"}

    def _choose(self) -> None:
        names, was = self.list_box.value, (self.a_box.value, self.b_box.value)
        self._read(self._model_of[name] for name in names)
        runs = [self._training()[name] for name in names]
        pair = was if set(was) <= set(names) and was[0] != was[1] else (*names, *names)[:2]
        for at, box in enumerate([self.a_box, self.b_box]):
            set_options(box, dict(zip(model_names(runs), names, strict=True)))
            box.value = pair[at] if pair else None
        self.chosen.value = runs
        words = "\n".join(overview(run) for run in runs) or NEEDS_TWO
        if runs and len(self._jobs) > 2:  # The tree says more, and should be on the first screen.
            words = f"{len(self._jobs)} models are loaded. The charts show the {len(runs)} chosen."
        words += "".join(f"\n{model} is left out. {why}" for model, why in self._unread.items())
        self.bar.loaded(words, named=self._named, asked=self._asked, models=list(names))

    def _clear(self) -> None:
        self.chosen.value, self.loaded.value = [], []

    def _ipython_display_(self) -> None:
        self.bar.screen.display()


def _names(models: str | Iterable[Any] | None, jobs: pd.DataFrame) -> list[str]:
    """The models or training runs that are asked for, which must be among `jobs`."""
    known = {*jobs["model"], *jobs["name"][jobs["kind"] == "training"]}
    if isinstance(models, str):
        models = [models] if models in known else filter(None, map(str.strip, models.split(",")))
    names = [str(name) for name in models or []]
    for name in names:
        if name not in known:
            has = some_of(list(jobs["model"].unique()), near=name)
            raise PitwallError(f"No model {name!r}. The source has: {has}.")
    return names


def head_to_head(a: Run, b: Run, *, laps: int = LAPS, penalty: float | None = None) -> list[Any]:
    """`compare_models` in words, for a picker to show."""
    table = compare_models(a, b, laps=laps, penalty=penalty).drop_duplicates("text")
    names = markup.sentence("A is {}. B is {}.".format(*model_names([a, b])))
    return [
        names,
        verdict_table(table, QUESTIONS | {"exits": "Who is safer?"}),
        markup.sentence(LUCK),
    ]


def differences(runs: Run | list[Run]) -> markup.Html:
    """`settings_differences` as a table, or a sentence if there are none."""
    table = settings_differences(runs)
    if table.empty:
        return markup.sentence("No setting that the source tells differs between these models.")
    return markup.table(table)
