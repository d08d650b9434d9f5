"""The views of the trace regression notebook."""

from typing import Any

import pandas as pd

from analysis_helpers.display import markup
from analysis_helpers.display.picker import Picker, dropdown, together
from analysis_helpers.experiments.regression.compare import TraceCheck
from analysis_helpers.experiments.regression.plots import plot_divergence, plottable_columns


def trace_summary(results: list[TraceCheck]) -> markup.Html:
    """A row for each trace, failures first, under "N of M passed"."""
    ordered = sorted(results, key=lambda result: result.passed)
    rows = [(r.name, "pass" if r.passed else "FAIL", " ".join(r.findings())) for r in ordered]
    caption = f"{sum(result.passed for result in results)} of {len(results)} passed"
    return markup.table(pd.DataFrame(rows, columns=["trace", "result", "what changed"]), caption)


def pick_divergence(results: list[TraceCheck]) -> Picker:
    """Choose a trace and a column, and see where it leaves its baseline."""
    ordered = sorted(results, key=lambda result: (not result.changed, bool(result.fault)))
    trace = dropdown("Trace", {result.name: at for at, result in enumerate(ordered)})
    column = dropdown("Column", plottable_columns(ordered[0]))

    def offer(_change: Any) -> None:
        with together():
            column.options = names = plottable_columns(ordered[trace.value])
            column.value = names[0] if names else None

    def draw(trace: int, column: str | None) -> list[Any]:
        result = ordered[trace]
        figure = plot_divergence(result, column)
        if not result.changed:
            return [figure, "No value differs in the rows and columns that both traces have."]
        where = f"At {result.unit} {result.first_episode}"
        return [figure, markup.table(result.first_values, where)]

    trace.observe(offer, "value")
    return Picker(draw, trace=trace, column=column)
