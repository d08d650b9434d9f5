"""The views of the trace regression notebook."""

from typing import Any

import pandas as pd

from analysis_helpers.display import markup
from analysis_helpers.display.picker import Picker, dropdown, set_options
from analysis_helpers.display.source_box import Loaded, as_loaded
from analysis_helpers.experiments.regression.compare import TraceCheck
from analysis_helpers.experiments.regression.plots import plot_divergence, plottable_columns


def trace_summary(results: list[TraceCheck]) -> markup.Html:
    """A row for each trace, failures first, under "N of M passed"."""
    ordered = sorted(results, key=lambda result: result.passed)
    rows = [(r.name, "pass" if r.passed else "FAIL", " ".join(r.findings())) for r in ordered]
    caption = f"{sum(result.passed for result in results)} of {len(results)} passed"
    return markup.table(pd.DataFrame(rows, columns=["trace", "result", "what changed"]), caption)


def pick_divergence(results: list[TraceCheck] | Loaded) -> Picker:
    """Choose a trace and a column, and see where it leaves its baseline.

    `results` comes from `check_traces`, or is a SourceBox of it.
    """
    source = as_loaded(results)
    trace, column = dropdown("Trace", []), dropdown("Column", [])

    def named(name: str) -> TraceCheck:
        return next(result for result in source.get() if result.name == name)

    def offer_traces(results: list[TraceCheck]) -> None:
        ordered = sorted(results, key=lambda result: (not result.changed, bool(result.fault)))
        set_options(trace, [result.name for result in ordered])
        offer_columns()

    def offer_columns(_change: Any = None) -> None:
        if trace.value is not None and source.value is not None:
            set_options(column, plottable_columns(named(trace.value)), keep=False)

    def draw(_: list[TraceCheck], trace: str, column: str | None) -> list[Any]:
        result = named(trace)
        figure = plot_divergence(result, column)
        if not result.changed:
            return [figure, "No value differs in the rows and columns that both traces have."]
        where = f"At {result.unit} {result.first_episode}"
        return [figure, markup.table(result.first_values, where)]

    source.follow(offer_traces)
    trace.observe(offer_columns, "value")
    return source.show(draw, trace=trace, column=column)
