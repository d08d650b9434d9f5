"""The decision and the findings as HTML. Colours are only borders, so any theme can show it."""

import re
from collections.abc import Iterable

import pandas as pd

from analysis_helpers.display import markup
from analysis_helpers.topics.advice.findings import TOPICS, VERDICTS
from analysis_helpers.topics.advice.step import Change, NextStep
from analysis_helpers.topics.finding import answer_and_figures

QUESTIONS = {name: topic.question for name, topic in TOPICS.items()} | {
    "race": "Who wins a race?",
    "pace": "Who is faster?",
}
_TONES = VERDICTS | {"race": "good", "clone": "doubtful", "restart": "bad", "repair": "bad"}
# As in the charts, whose module would bring matplotlib with it.
_COLOURS = {
    "bad": "#D55E00",
    "doubtful": "#E69F00",
    "good": "#009E73",
    "neutral": "#0072B2",
    "unclear": "#999999",
}
_BLOCK = "line-height:1.4;overflow-wrap:anywhere;padding:4px 10px;border-left:5px solid "
_QUIET = "opacity:0.75"
_CODE = "margin:4px 0;padding:6px 0;white-space:pre;overflow-x:auto;background:#8882"


def _block(verdict: str, inside: str, look: str = "") -> str:
    colour = _COLOURS[_TONES.get(verdict, "neutral")]
    return f'<div style="{_BLOCK}{colour};{look}">{inside}</div>'


def _bullets(items: Iterable[str]) -> str:
    lines = "".join(f"<li>{item}</li>" for item in items)
    return f'<ul style="margin:2px 0 6px;padding-left:20px">{lines}</ul>'


def _with_code(words: str) -> str:
    return re.sub("`(.+?)`", r"<code>\1</code>", markup.text(words))


def _change(change: Change) -> str:
    why = f'<span style="{_QUIET}">Why: {markup.text(change.evidence)}</span>'
    code = f'<pre style="{_CODE}">{markup.text(change.code)}</pre>' if change.code else ""
    return f"{_with_code(change.text)} {why}{code}"


def heading(label: str) -> str:
    return f'<div style="font-size:13px;{_QUIET}">{markup.text(label)}</div>'


def decision_card(step: NextStep) -> markup.Html:
    do, why = map(markup.text, answer_and_figures(step.text))
    inside = f'{heading(step.label)}<p style="font-size:17px;margin:4px 0"><b>{do}</b> {why}</p>'
    if step.changes:
        inside += f"<b>{step.changes_heading}</b>{_bullets(map(_change, step.changes))}"
    if step.how:
        inside += f"<b>How</b>{_bullets(map(_with_code, step.how))}"
    if step.notes:
        inside += f'<div style="{_QUIET}">{_with_code(" ".join(step.notes))}</div>'
    return markup.Html(
        _block(step.action, inside, "margin:6px 0 12px;font-size:13px;background:#8881")
    )


def verdict_table(table: pd.DataFrame, questions: dict[str, str] = QUESTIONS) -> markup.Html:
    """Rows of `topic`, `verdict` and `text`: each question, its plain answer, then the figures."""
    rows = []
    for row in table.itertuples():
        answer, figures = map(markup.text, answer_and_figures(row.text))
        inside = f'<b>{questions[row.topic]}</b> {answer} <span style="{_QUIET}">{figures}</span>'
        rows.append(_block(row.verdict, inside, "margin:4px 0;font-size:13px"))
    return markup.Html("".join(rows))
