"""Sliders for the car, and the views of the racing line that follow them."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd

from analysis_helpers.common.errors import NoDataError, PitwallError
from analysis_helpers.display import markup
from analysis_helpers.display.choice import Choice
from analysis_helpers.display.picker import Control, Picker, dropdown, explain, row, slider
from analysis_helpers.run.run import Run
from analysis_helpers.topics.line import plots
from analysis_helpers.topics.line.actions import COUNTS, propose_actions, propose_ranges
from analysis_helpers.topics.line.car_limits import measure_limits
from analysis_helpers.topics.line.export import export_line
from analysis_helpers.topics.line.racing_line import MARGIN, RacingLine, describe_line, racing_line
from analysis_helpers.topics.line.speed_profile import Limits

# Each slider's label, least and most.
SLIDERS = {
    "grip": ("Grip (m/s²)", 0.3, 10.0),
    "acceleration": ("Acceleration (m/s²)", 0.3, 6.0),
    "braking": ("Braking (m/s²)", 0.3, 6.0),
    "top_speed": ("Top speed (m/s)", 0.3, 4.0),
    "turn_radius": ("Tightest turn (m)", 0.3, 1.2),
    "margin": ("Margin from the border (m)", 0.0, 0.4),
}
HEADINGS = {"steering_angle": "steering (°)", "speed": "speed (m/s)", "share": "share of lap (%)"}


class LineLab:
    """The racing line for the run in view. Each method but `line` is a view for a notebook cell.

    `actions` is a number, or "continuous". `given` replaces measured limits, or the margin.
    """

    def __init__(self, choice: Choice, *, actions: int | str = 12, **given: float | None) -> None:
        if unknown := given.keys() - SLIDERS.keys():
            raise PitwallError(
                f"No limit called {min(unknown)!r}. There are: {', '.join(SLIDERS)}."
            )
        if actions != "continuous" and actions not in COUNTS:
            raise PitwallError(f'ACTIONS must be from 3 to 100, or "continuous", not {actions!r}.')
        self.choice = choice
        self.given = {name: _number(name, v) for name, v in given.items() if v is not None}
        self.sliders = {name: slider(SLIDERS[name][0], widgets.FloatSlider) for name in SLIDERS}
        self.actions = dropdown("Actions", ["continuous", *COUNTS])
        self.actions.value = actions
        self.values = Control({})  # Changes once, however many sliders move.
        self._solved: tuple[Any, Any, RacingLine] | None = None
        self._busy = False
        for widget in self.sliders.values():
            widget.step = 0.01
            widget.observe(self._read, "value")
        self.reset = widgets.Button(description="Back to measured")
        self.reset.on_click(self._back_to_measured)
        choice.on_run(lambda run: self._set(run, self.given))

    @property
    def line(self) -> RacingLine:
        """The line for the sliders as they stand."""
        run, values = self.choice.run, self.values.value
        if self._solved is None or self._solved[:2] != (run, values):
            self._solved = run, values, racing_line(run, **values)
        return self._solved[2]

    def car(self) -> Picker:
        """The measured limits beside those in use."""

        def draw(run: Run) -> list[Any]:
            measured, remark = _measured(run)
            table = pd.DataFrame({
                "limit": [label for label, _, _ in SLIDERS.values()],
                "measured": pd.Series(measured, index=SLIDERS, dtype=float).to_numpy(),
                "in use": list(self.values.value.values()),
            })  # fmt: skip
            return [remark, table]

        return self._show(draw)

    def track(self) -> Picker:
        """The sliders, and the line on the track beside the run's best lap."""

        def draw(run: Run, **_: Any) -> list[Any]:
            return [describe_line(run, self.line), plots.plot_racing_line(self.line, run)]

        return self._show(draw, sliders=Control(None, row(*self.sliders.values(), self.reset)))

    def speeds(self) -> Picker:
        """Speed along the lap."""
        return self._show(lambda run: plots.plot_line_speeds(self.line, run))

    def gaps(self) -> Picker:
        """The time that the best lap loses in each section."""
        return self._show(lambda run: plots.plot_ideal_gaps(self.line, run))

    def action_space(self) -> Picker:
        """The proposed actions or ranges."""

        def draw(run: Run, **_: Any) -> list[Any]:
            actions = self._count
            if actions is None:
                table = pd.DataFrame(propose_ranges(self.line)).T.rename_axis("range")
            else:
                table = propose_actions(self.line, actions)
                table = table.assign(share=100 * table["share"]).rename(columns=HEADINGS)
            return [plots.plot_line_actions(self.line, actions), table]

        return self._show(draw, actions=self.actions)

    def export(self, folder: str | PathLike[str] | None = None, overwrite: bool = False) -> Picker:
        """A button that writes the files. With a `folder`, they are also written at once."""
        name = widgets.Text(
            str(folder or "racing-line"), description="Folder",
            style={"description_width": "initial"},
        )  # fmt: skip
        replace = widgets.Checkbox(overwrite is True, description="Overwrite", indent=False)
        button = widgets.Button(description="Write the files", button_style="primary")
        outcome = Control("Nothing is written yet.", row(name, button, replace))

        def write() -> str:
            paths = export_line(self.line, name.value, actions=self._count, overwrite=replace.value)
            return f"Wrote {', '.join(path.name for path in paths)} to {Path(name.value)}."

        def press(_button: Any) -> None:
            try:
                outcome.value = write()
            except Exception as error:  # A callback has no cell in which to raise.
                outcome.value = explain(error)

        def outdate(_change: Any) -> None:
            outcome.value = markup.sentence("Nothing is written yet for these settings.")

        if folder:
            outcome.value = write()
        button.on_click(press)
        for control in (self.values, self.actions, self.choice.current):
            control.observe(outdate, "value")
        return Picker(lambda outcome: outcome, outcome=outcome)

    @property
    def _count(self) -> int | None:
        """None for a continuous space. As a dropdown's value, that would leave it blank."""
        return None if self.actions.value == "continuous" else self.actions.value

    def _show(self, draw: Callable[..., Any], **controls: Any) -> Picker:
        return self.choice.show(
            lambda run, car, **values: draw(run, **values), car=self.values, **controls
        )

    def _set(self, run: Run, given: dict[str, float]) -> None:
        values = vars(Limits()) | {"margin": MARGIN} | _measured(run)[0] | given
        self._busy = True
        for name, widget in self.sliders.items():
            _, least, most = SLIDERS[name]
            widget.min, widget.max = min(least, values[name]), max(most, values[name])
            widget.value = values[name]
        self._busy = False
        self._read()

    def _back_to_measured(self, _button: Any) -> None:
        if self.choice.current.value is not None:
            self._set(self.choice.run, {"margin": self.sliders["margin"].value})

    def _read(self, _change: Any = None) -> None:
        if not self._busy:
            self.values.value = {name: widget.value for name, widget in self.sliders.items()}


def _measured(run: Run) -> tuple[dict[str, float], str | None]:
    try:
        return vars(measure_limits(run)), None
    except NoDataError as error:
        return {}, f"{error} The sliders start from a typical car."


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise PitwallError(f"{name} must be a number or None, not {value!r}.") from None
