"""A button that writes the next job."""

from typing import Any

import ipywidgets as widgets

from analysis_helpers.display.choice import Choice
from analysis_helpers.display.picker import Control, Picker, explain, row
from analysis_helpers.display.source import typed_path
from analysis_helpers.topics.advice.race_format import LAPS
from analysis_helpers.topics.job.export import export_job

FOLDER = "next-job"
OFFER = "The button writes the files and commands that carry this decision out."


def export_button(choice: Choice, *, laps: int = LAPS, penalty: float | None = None) -> Picker:
    """`export_job` for the run in view. Nothing is written until the button is pressed."""
    folder = widgets.Text(FOLDER, description="Folder", style={"description_width": "initial"})
    button = widgets.Button(description="Write the next job", button_style="primary")
    outcome = Control(OFFER, row(folder, button))

    def press(_button: Any) -> None:
        try:
            place = typed_path(folder.value) or FOLDER
            page, *_ = export_job(choice.run, place, laps=laps, penalty=penalty)
            outcome.value = f"Wrote the next job for {choice.run.label}. Open {page.absolute()}"
        except Exception as error:  # A callback has no cell in which to raise.
            outcome.value = explain(error)

    button.on_click(press)
    choice.current.observe(lambda _: setattr(outcome, "value", OFFER), "value")
    return Picker(lambda outcome: outcome, outcome=outcome)
