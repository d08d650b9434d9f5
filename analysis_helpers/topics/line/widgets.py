"""Sliders for the car, and the views of the racing line that follow them."""

from collections.abc import Callable, Iterator
from functools import partial
from os import PathLike
from typing import Any

import ipywidgets as widgets
import pandas as pd

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.display import markup
from analysis_helpers.display.choice import Choice
from analysis_helpers.display.picker import Control, Picker, dropdown, explain, row, slider
from analysis_helpers.display.source import typed_path
from analysis_helpers.run.run import Run
from analysis_helpers.topics.car.fit import car_for
from analysis_helpers.topics.line import plots
from analysis_helpers.topics.line.actions import (
    COUNTS,
    Actions,
    action_count,
    check_actions,
    propose_actions,
    propose_ranges,
)
from analysis_helpers.topics.line.export import describe_export, export_line, preview_export
from analysis_helpers.topics.line.racing_line import (
    MARGIN,
    RacingLine,
    describe_line,
    limits_of,
    racing_line,
)
from analysis_helpers.topics.reward.preview.preview import Preview
from analysis_helpers.topics.reward.widgets.background import Background, Progress

# Each slider's label, least and most.
SLIDERS = {
    "grip": ("Grip (m/s²)", 0.3, 10.0),
    "acceleration": ("Acceleration (m/s²)", 0.3, 6.0),
    "braking": ("Braking (m/s²)", 0.3, 6.0),
    "top_speed": ("Top speed (m/s)", 0.3, 4.0),
    "turn_radius": ("Tightest turn (m)", 0.3, 1.2),
    "margin": ("Margin from the border (m)", 0.0, 0.4),
}
HEADINGS = {
    "steering_angle": "steering (°)", "speed": "speed (m/s)", "share": "share of lap (%)",
    "parent_steering": "steering now (°)", "parent_speed": "speed now (m/s)",
}  # fmt: skip


class LineLab:
    """The racing line for the run in view. Each method but `line` is a view for a notebook cell.

    `actions` is "parent", a number, or "continuous". `given` replaces fitted limits, or the margin.
    """

    def __init__(
        self, choice: Choice, *, actions: Actions = "parent", **given: float | None
    ) -> None:
        if unknown := given.keys() - SLIDERS.keys():
            raise PitwallError(
                f"No limit called {min(unknown)!r}. There are: {', '.join(SLIDERS)}."
            )
        check_actions(actions)
        self.choice = choice
        self.given = {name: _number(name, v) for name, v in given.items() if v is not None}
        self.sliders = {name: slider(SLIDERS[name][0], widgets.FloatSlider) for name in SLIDERS}
        self.actions = dropdown("Actions", ["parent", "continuous", *COUNTS])
        self.actions.value = actions or "continuous"  # None would leave it blank.
        self.values = Control({})  # Changes once, however many sliders move.
        self._moved: dict[str, float] = {}  # What the user has set for the run called `_label`.
        self._label: str | None = None
        self._solved: tuple[Any, Any, RacingLine] | None = None
        self._busy = False
        for name, widget in self.sliders.items():
            widget.step = 0.01
            widget.observe(partial(self._slid, name), "value")
        self.reset = widgets.Button(description="Back to measured")
        self.reset.on_click(self._back_to_measured)
        choice.on_run(self._follow)

    @property
    def line(self) -> RacingLine:
        """The line for the sliders as they stand."""
        run, values = self.choice.run, self.values.value
        if self._solved is None or self._solved[:2] != (run, values):
            self._solved = run, values, racing_line(run, **values)
        return self._solved[2]

    def show(self, draw: Callable[..., Any], /, **controls: Any) -> Picker:
        """As `Choice.show`, of `draw(line, run, **controls)`."""
        return self._show(lambda run, **values: draw(self.line, run, **values), **controls)

    def car(self) -> Picker:
        """The fitted limits beside those in use."""

        def draw(run: Run) -> list[Any]:
            table = pd.DataFrame({
                "limit": [label for label, _, _ in SLIDERS.values()],
                "measured": [getattr(limits_of(run), name, None) for name in SLIDERS],
                "in use": list(self.values.value.values()),
            })  # fmt: skip
            return [str(car_for(run)), table]

        return self._show(draw)

    def track(self) -> Picker:
        """The sliders, and the line on the track beside the run's best lap."""

        def draw(run: Run, **_: Any) -> list[Any]:
            return [describe_line(run, self.line), plots.plot_racing_line(self.line, run)]

        return self._show(draw, sliders=Control(None, row(*self.sliders.values(), self.reset)))

    def speeds(self) -> Picker:
        """Speed along the lap."""
        return self.show(plots.plot_line_speeds)

    def gaps(self) -> Picker:
        """The time that the best lap loses in each section."""
        return self.show(plots.plot_ideal_gaps)

    def action_space(self) -> Picker:
        """The proposed actions or ranges."""

        def draw(line: RacingLine, _run: Run, actions: Actions) -> list[Any]:
            if action_count(line, actions) is None:
                table = pd.DataFrame(propose_ranges(line)).T.rename_axis("range")
            else:
                table = propose_actions(line, actions)
                table = table.assign(share=100 * table["share"]).rename(columns=HEADINGS)
            return [describe_export(line, actions), plots.plot_line_actions(line, actions), table]

        return self.show(draw, actions=self.actions)

    def export(
        self,
        folder: str | PathLike[str] | None = None,
        overwrite: bool = False,
        preview: bool = True,
    ) -> Picker:
        """A button that writes the files and then previews them. A `folder` waits for no press."""
        name = widgets.Text(
            str(folder or "racing-line"), description="Folder",
            style={"description_width": "initial"},
        )  # fmt: skip
        replace = widgets.Checkbox(overwrite is True, description="Overwrite", indent=False)
        button = widgets.Button(description="Write the files", button_style="primary")
        written = Control("Nothing is written yet.", row(name, button, replace))

        def write(wait: bool) -> None:
            place, actions = typed_path(name.value), self.actions.value
            paths = export_line(self.line, place, actions=actions, overwrite=replace.value)
            names = ", ".join(path.name for path in paths)
            written.value = (
                f"Wrote {names} to {paths[0].parent}. {describe_export(self.line, actions)}"
            )
            if preview:
                self.preview.start(wait=wait)

        def press(_button: Any) -> None:
            try:
                write(wait=False)
            except Exception as error:  # A callback has no cell in which to raise.
                written.value = explain(error)

        def outdate(_change: Any) -> None:
            written.value = markup.sentence("Nothing is written yet for these settings.")

        def work(progress: Progress) -> Iterator[tuple[RacingLine, Preview]]:
            line = self.line
            yield line, preview_export(line, self.actions.value, progress=progress)

        def draw(run: Run, outcome: Any, previewed: tuple[Any, Any]) -> list[Any]:
            remark, result = previewed
            return [outcome, remark, *(_beside_the_ideal(*result) if result else [])]

        follows = [self.values, self.actions, self.choice.current]
        idle = "Preview trains a quick learner on the files, in about 10 s. It writes nothing."
        self.preview = Background("Preview", work, idle, follows)
        if folder:
            write(wait=True)
        button.on_click(press)
        for control in follows:
            control.observe(outdate, "value")
        return self._show(draw, outcome=written, previewed=self.preview.outcome)

    def _show(self, draw: Callable[..., Any], **controls: Any) -> Picker:
        return self.choice.show(
            lambda run, car, **values: draw(run, **values), car=self.values, **controls
        )

    def _follow(self, run: Run) -> None:
        if run.label != self._label:  # Otherwise it is a Refresh.
            self._label, self._moved = run.label, dict(self.given)
        self._set(run)

    def _set(self, run: Run) -> None:
        limits = limits_of(run)
        values = {name: getattr(limits, name, MARGIN) for name in SLIDERS} | self._moved
        self._busy = True
        for name, widget in self.sliders.items():
            _, least, most = SLIDERS[name]
            widget.min, widget.max = min(least, values[name]), max(most, values[name])
            widget.value = values[name]
        self._busy = False
        self.values.value = values

    def _back_to_measured(self, _button: Any) -> None:
        if self.choice.current.value is not None:
            self._moved = {"margin": self.sliders["margin"].value}
            self._set(self.choice.run)

    def _slid(self, name: str, change: Any) -> None:
        if not self._busy:
            self._moved[name] = change.new
            self.values.value = self.values.value | {name: change.new}


def _beside_the_ideal(line: RacingLine, preview: Preview) -> list[Any]:
    table = pd.DataFrame({
        "lap": ["the ideal lap, from a flying start", "the export's preview, from rest"],
        "time (s)": [line.lap_time, preview.lap_time],
        "laps finished (%)": [None, 100 * preview.completion_rate],
    })  # fmt: skip
    return [preview.text, table, plots.plot_export_preview(line, preview)]


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise PitwallError(f"{name} must be a number or None, not {value!r}.") from None
