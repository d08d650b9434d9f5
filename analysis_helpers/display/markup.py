"""Tables and sentences as HTML, in which text from logs and file names stays text."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

MAX_ROWS = 60  # About two screens.
LARGE, SMALL = 1000, 0.05  # Above one, decimals are noise. Below the other, two hide the value.
TABLE = "border-collapse:collapse;margin:0;line-height:1.35;font-size:13px;table-layout:auto"
RIGHT = "text-align:right"
CELL = (
    "padding:3px 10px;border-bottom:1px solid #8884;vertical-align:top;white-space:pre-line;"
    "text-align:"
)


class Html:
    """Markup that is safe to show. As a cell's last value, it displays itself."""

    def __init__(self, markup: str) -> None:
        # The classes stop JupyterLab from reading $...$ in a name as mathematics.
        # The grid makes a wide table scroll, where it would push the text beside it off the page.
        self.markup = (
            '<div class="tex2jax_ignore mathjax_ignore" '
            f'style="display:grid;grid-template-columns:minmax(0,1fr)"><div>{markup}</div></div>'
        )

    def _repr_html_(self) -> str:
        return self.markup

    def __repr__(self) -> str:
        return "<Pitwall text>"


def text(value: object) -> str:
    """Escape anything for use in HTML."""
    return escape(str(value)).encode(errors="replace").decode()


def sentence(words: object, *, fault: bool = False) -> Html:
    """A paragraph of plain text. A fault is marked in red."""
    mark = "border-left:4px solid #D55E00;padding-left:8px;" if fault else ""
    kind = ' role="alert"' if fault else ""
    look = f"{mark}margin:6px 0;line-height:1.45;white-space:pre-wrap;overflow-wrap:anywhere"
    return Html(f'<p{kind} style="{look}">{text(words)}</p>')


def caption(words: str) -> Html:
    """A small line that says what a result is about."""
    return Html(f'<p style="margin:2px 0;font-size:12px;color:gray">{text(words)}</p>')


def table(frame: pd.DataFrame, caption: str = "") -> Html:
    """The first MAX_ROWS rows. The index is shown only if it has a name."""
    from pandas.io.formats.style import Styler  # It imports pyplot, which is slow.

    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    shown = frame.head(MAX_ROWS)
    cells = pd.DataFrame({at: _cells(column) for at, (_, column) in enumerate(shown.items())})
    numeric = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf"]
    looks = {"": TABLE, "th, td": f"{CELL}left"} | {f".col{at}": RIGHT for at in numeric}
    looks |= {f"td.col{at}": "white-space:nowrap" for at in numeric}
    # Tables that are aligned alike share a name, so the same table always gives the same page.
    styler = Styler(cells, uuid="".join(f"c{at}" for at in numeric), cell_ids=False).hide()
    styler.format(text).format_index(lambda at: text(frame.columns[at]).replace("_", " "), axis=1)
    styler.set_table_styles([{"selector": part, "props": look} for part, look in looks.items()])
    title = f'<p style="margin:10px 0 2px"><b>{text(caption)}</b></p>' if caption else ""
    more = f"<p>… and {len(frame) - MAX_ROWS:,} more rows.</p>" if len(frame) > MAX_ROWS else ""
    return Html(f'{title}<div style="overflow-x:auto">{styler.to_html()}</div>{more}')


def _cells(column: pd.Series) -> list[str]:
    pattern = _number_pattern(column) if column.dtype.kind == "f" else "{:.4g}"
    return [_cell(value, pattern) for value in column]


def _number_pattern(column: pd.Series) -> str:
    """As many decimals as suit the whole column, so that its numbers line up."""
    size = np.abs(column.dropna().to_numpy(float))
    size = size[np.isfinite(size) & (size > 0)]
    if (size == size.round()).all() or np.median(size) >= LARGE:
        return "{:,.0f}"
    if np.allclose(size, size.round(2), rtol=1e-6, atol=0):
        return "{:,.2f}"
    if np.median(size) < SMALL:
        return "{:.4g}"
    # Official times and small rewards are logged in thousandths, which two decimals would lose.
    thousandths = np.abs(size - size.round(3)) < 1e-9
    return "{:,.3f}" if (thousandths & (size.round(3) != size.round(2))).any() else "{:,.2f}"


def _cell(value: Any, pattern: str) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    # Adding 0 turns -0 into 0.
    return pattern.format(value + 0) if isinstance(value, float | np.floating) else str(value)


def folded(line: str, inside: str) -> str:
    """One line that opens to show markup."""
    return f'<details><summary style="cursor:pointer">{text(line)}</summary>{inside}</details>'
