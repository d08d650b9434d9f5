"""A Source box for whatever one function loads, such as experiments or checked traces."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from analysis_helpers.display.picker import Control, Picker
from analysis_helpers.display.source import NOTHING, SourceBar, path_box, source_of, typed_path
from analysis_helpers.sources.files import Source


class Loaded(Control):
    """Something that was loaded, or None. `label` is written on the results drawn from it."""

    label = ""

    def get(self) -> Any:
        """The value. Raises NoDataError if nothing is loaded."""
        return self.require(NOTHING)

    def show(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """A picker of `draw(value, **controls)`."""
        return Picker(
            lambda _, **values: draw(self.get(), **values), lambda: self.label, _=self, **controls
        )


def as_loaded(given: Any) -> Loaded:
    """Lets a view take either a SourceBox or what one would load."""
    return given if isinstance(given, Loaded) else Loaded(given)


class SourceBox(Loaded):
    """Holds `load(source, **options)`, and as a cell's last value shows the box that changes it.

    With a `baseline` there is a second box, and it holds `load(baseline, source, **options)`.
    """

    def __init__(
        self,
        load: Callable[..., Any],
        source: Source | None = "demo",
        *,
        baseline: Source | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._load, self._options = load, options
        self._given = None if baseline is None else str(baseline)
        self.bar = SourceBar(source_of(source), load=self._read, clear=self._clear)
        last = self.bar.memory.recalled
        typed = last["baseline"] if last and last.get("given") == self._given else self._given
        self.baseline = path_box("Baseline", typed or "")
        self.bar.start(self._read)
        if self._given is not None:
            self.bar.add({self.baseline: self._read})

    def _read(self) -> None:
        sources = [self.bar.source]
        if self._given is not None:
            sources.insert(0, typed_path(self.baseline.value))
        self._clear()  # So that an equal value is a change too.
        value = self._load(*sources, **self._options)
        self.label = " against ".join(map(_short_name, reversed(sources)))
        self.value = value
        self.bar.loaded(f"Loaded {self.label}.", given=self._given, baseline=self.baseline.value)

    def _clear(self) -> None:
        self.label, self.value = "", None

    def _ipython_display_(self) -> None:
        self.bar.screen.display()


def _short_name(source: str) -> str:
    """The last part of a path. A bucket's name is left out, as pages are passed on."""
    if source == "demo":
        return "the demo (simulated)"
    if source.startswith("s3://"):
        return PurePath(source.removeprefix("s3://").partition("/")[2]).name or "a bucket"
    return PurePath(source).name or source
