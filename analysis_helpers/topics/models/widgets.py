"""Choose several models of a source, and two of them to set against each other."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as widgets

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.common.wording import some_of
from analysis_helpers.display import markup
from analysis_helpers.display.overview import overview
from analysis_helpers.display.picker import Control, Picker, dropdown, set_options
from analysis_helpers.display.source import SourceBar, source_of
from analysis_helpers.load import find_runs, load_run
from analysis_helpers.run.run import Run
from analysis_helpers.sources.files import Source
from analysis_helpers.topics.advice.race_format import LAPS, PENALTY
from analysis_helpers.topics.advice.widgets import QUESTIONS, verdict_table
from analysis_helpers.topics.models.compare import (
    LUCK,
    compare_models,
    model_names,
)
from analysis_helpers.topics.models.settings import settings_differences

AT_FIRST = 6  # Models loaded when none is named.
NEEDS_TWO = "Comparing takes two training runs. Choose more, or a source that holds several models."


class Models:
    """Loads training runs, and as a cell's last value shows the controls that choose them.

    `models` is a list of names, or one text with commas between them. By default it is the
    source's first six. A and B start as the first two.
    """

    def __init__(
        self,
        source: Source | None = "demo",
        models: str | Iterable[Any] | None = None,
        *,
        track: Any = None,
        bucket: Any = None,
        prefix: Any = None,
        profile: str | None = None,
        endpoint_url: str | None = None,
    ) -> None:
        self.bar = SourceBar(
            source_of(source, bucket, prefix), load=self._open, clear=self._clear,
            profile=profile, endpoint_url=endpoint_url,
        )  # fmt: skip
        self._track = track or None
        self.list_box = widgets.SelectMultiple(
            description="Models", style={"description_width": "initial"}, layout={"width": "36em"}
        )
        self.a_box, self.b_box = dropdown("A", []), dropdown("B", [])
        self.chosen, self._loaded = Control([]), dict[str, Run]()
        self._named = models if models is None or isinstance(models, str) else [*map(str, models)]
        last = self.bar.memory.recalled
        same = last and last.get("named") == self._named  # Editing MODELS overrules the list.
        self.bar.start(lambda: self._open(last["models"] if same else self._named))
        self.bar.add({self.list_box: self._load})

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
        return self._loaded[self.a_box.value], self._loaded[self.b_box.value]

    def show(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(runs, **controls)`."""

        def drawn(_runs: list[Run], **values: Any) -> Any:
            if not _runs:
                raise NoDataError(NEEDS_TWO)
            return draw(_runs, **values)

        return Picker(drawn, self._subject, _runs=self.chosen, **controls)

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
        return "Simulated data" * any(run.simulated for run in self.runs)

    def _open(self, models: str | Iterable[Any] | None = None) -> None:
        """List the source's training runs, and load those named."""
        jobs = find_runs(self.bar.source, **self.bar.access)
        table = jobs[jobs["kind"] == "training"]
        labels = table["model"].where(~table["model"].duplicated(keep=False), table["name"])
        options = dict(zip(labels, table["name"], strict=True))
        known = dict(zip(table["model"], table["name"], strict=True))
        known |= {name: name for name in table["name"]}
        if isinstance(models, str):
            models = (
                [models] if models in known else filter(None, map(str.strip, models.split(",")))
            )
        wanted = [str(name) for name in models or []]
        for name in wanted:
            if name not in known and name not in set(jobs["model"]):
                raise PitwallError(
                    f"No model {name!r}. The source has: {some_of(list(options), near=name)}."
                )
        kept = [name for name in self.list_box.value if name in known]
        self._loaded.clear()
        self.list_box.options, self.list_box.rows = options, max(min(len(options), 8), 2)
        # A model with only evaluations has nothing to compare.
        names = [known[name] for name in wanted if name in known]
        names = names if wanted else kept or list(options.values())[:AT_FIRST]
        self.list_box.value = tuple(dict.fromkeys(names))
        self._load()

    def _load(self) -> None:
        names, options = self.list_box.value, {"track": self._track, **self.bar.access}
        self._loaded = {
            name: self._loaded.get(name) or load_run(self.bar.source, name, **options)
            for name in names
        }
        runs, was = list(self._loaded.values()), (self.a_box.value, self.b_box.value)
        pair = was if set(was) <= set(names) and was[0] != was[1] else (*names, *names)[:2]
        for at, box in enumerate([self.a_box, self.b_box]):
            set_options(box, dict(zip(model_names(runs), names, strict=True)))
            box.value = pair[at] if pair else None
        self.chosen.value = runs
        words = "\n".join(overview(run) for run in runs) or NEEDS_TWO
        self.bar.loaded(words, named=self._named, models=list(names))

    def _clear(self) -> None:
        self.chosen.value = []

    def _ipython_display_(self) -> None:
        self.bar.screen.display()


def head_to_head(a: Run, b: Run, *, laps: int = LAPS, penalty: float = PENALTY) -> list[Any]:
    """`compare_models` in words, for a picker to show."""
    table = compare_models(a, b, laps=laps, penalty=penalty).drop_duplicates("text")
    names = markup.sentence("A is {}. B is {}.".format(*model_names([a, b])))
    return [
        names,
        verdict_table(table, QUESTIONS | {"exits": "Who is safer?"}),
        markup.sentence(LUCK),
    ]


def differences(runs: list[Run]) -> markup.Html:
    """`settings_differences` as a table, or a sentence if there are none."""
    table = settings_differences(runs)
    if table.empty:
        return markup.sentence("No setting that the source tells differs between these models.")
    return markup.table(table)
