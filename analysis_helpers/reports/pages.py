"""Executed notebooks and indexes as self-contained HTML: no code, scripts or links outside."""

import re
from collections.abc import Sequence
from html import unescape
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.display import markup

if TYPE_CHECKING:
    from nbformat import NotebookNode

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("analysis_helpers.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_HEADING = re.compile(r'<h([123]) id="([^"]*)">(.*?)<a class="anchor-link"', re.DOTALL)
_CALLED = re.compile(r"\bah\.(\w+)")
_PICTURE = re.compile(r'<img alt="([^"]*)"[^>]* src="(data:image/[^"]*)">')


class Link(NamedTuple):
    href: str
    text: str
    about: str = ""


def render(template: str, **values: Any) -> str:
    """Fill one of the files in templates/. Values are escaped, but for those marked `safe`."""
    return _templates.get_template(template).render(**values)


def chart(address: str, description: str) -> str:
    """A picture that a tap or the space bar enlarges, with no script."""
    return (
        '<label class="chart"><input type="checkbox" aria-label="Enlarge the chart">'
        f'<img alt="{markup.text(description)}" src="{address}"></label>'
    )


def notebook_page(
    notebook: "NotebookNode", subject: str, links: Sequence[Link], cleaner: Cleaner
) -> str:
    """The prose and results of an executed notebook. Only the results can be private.

    The first cell that calls `ah.plot_x` gets the anchor `#plot_x`.
    """
    from nbconvert.filters.markdown import markdown2html

    parts, title, sections, anchors = [], "", [], set()
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            parts.append(markdown2html(cell.source))
            for level, anchor, words in _HEADING.findall(parts[-1]):
                words = unescape(re.sub("<[^>]*>", "", words))
                if level == "1":
                    title = title or words
                else:
                    sections.append(Link(f"#{unescape(anchor)}", words, f"level-{level}"))
        elif (called := _CALLED.search(cell.source)) and called[1] not in anchors:
            anchors.add(called[1])
            parts.append(f'<div class="anchor" id="{called[1]}"></div>')
        for output in cell.get("outputs", []):
            parts.append(_result(output, sections[-1].text if sections else title, cleaner))
    return render(
        "notebook.html.j2",
        title=title,
        subject=subject,
        links=links,
        sections=sections,
        results="\n".join(filter(None, parts)),
        hidden=cleaner.summary(),
    )


def _result(output: "NotebookNode", section: str, cleaner: Cleaner) -> str:
    def described(address: str, words: str) -> str:
        return chart(address, words if words.startswith("Chart: ") else f"Chart: {section}")

    data = output.get("data", {})
    if "text/html" in data:
        shown = cleaner.html(data["text/html"])
        shown = _PICTURE.sub(lambda found: described(found[2], unescape(found[1])), shown)
    elif "image/png" in data:
        words = cleaner.text(data.get("text/plain", ""))
        shown = described(f"data:image/png;base64,{data['image/png'].strip()}", words)
    elif output.get("name") == "stdout":
        shown = markup.sentence(cleaner.text(output["text"])).markup
    elif "application/vnd.jupyter.widget-view+json" in data or "text/plain" not in data:
        return ""  # Progress bars and bare controls.
    else:
        shown = markup.sentence(cleaner.text(data["text/plain"])).markup
    return f'<div class="result">{shown}</div>'
