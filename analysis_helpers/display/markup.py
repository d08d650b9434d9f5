"""Tables and sentences as HTML, in which text from logs and file names stays text."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

MAX_ROWS = 60
CELL = "padding:3px 10px;border-bottom:1px solid #8884;vertical-align:top;text-align:"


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


def table(frame: pd.DataFrame, caption: str = "") -> Html:
    """The first MAX_ROWS rows. The index is shown only if it has a name."""
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    sides = ["right" if number else "left" for number in numeric]
    columns = [_cells(column) for _, column in frame.head(MAX_ROWS).items()]
    names = [str(name).replace("_", " ") for name in frame.columns]

    def row(tag: str, cells: Any) -> str:
        pairs = zip(cells, sides, strict=True)
        inside = "".join(f'<{tag} style="{CELL}{side}">{text(c)}</{tag}>' for c, side in pairs)
        return f"<tr>{inside}</tr>"

    body = "".join(row("td", cells) for cells in zip(*columns, strict=True))
    title = f'<p style="margin:10px 0 2px"><b>{text(caption)}</b></p>' if caption else ""
    more = f"<p>… and {len(frame) - MAX_ROWS:,} more rows.</p>" if len(frame) > MAX_ROWS else ""
    return Html(
        f'{title}<div style="overflow-x:auto"><table style="border-collapse:collapse;margin:0;'
        f'line-height:1.35;font-size:13px;table-layout:auto"><thead>{row("th", names)}</thead>'
        f"<tbody>{body}</tbody></table></div>{more}"
    )


def _cells(column: pd.Series) -> list[str]:
    """Floats get as many decimals as suit the column, so that they line up."""
    pattern = "{:.4g}"
    if column.dtype.kind == "f":
        size = np.abs(column.dropna().to_numpy(float))
        size = size[np.isfinite(size) & (size > 0)]
        if (size == size.round()).all() or np.median(size) >= 1000:
            pattern = "{:,.0f}"
        elif np.median(size) >= 0.05 or np.allclose(size, size.round(2), rtol=1e-6, atol=0):
            pattern = "{:,.2f}"
    return [_cell(value, pattern) for value in column]


def _cell(value: Any, pattern: str) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    # Adding 0 turns -0 into 0.
    return pattern.format(value + 0) if isinstance(value, float | np.floating) else str(value)
