"""Executed notebooks and indexes as self-contained HTML: no code, scripts or links outside."""

import re
from collections.abc import Sequence
from html import unescape
from typing import Any, NamedTuple

import jinja2
from nbformat import NotebookNode

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.display import markup

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("analysis_helpers.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_HEADING = re.compile(r'<h([12]) id="([^"]*)">(.*?)<a class="anchor-link"', re.DOTALL)


class Link(NamedTuple):
    href: str
    text: str
    about: str = ""


def render(template: str, **values: Any) -> str:
    """Fill one of the files in templates/. Values are escaped, unless they are `markup.Html`."""
    return _templates.get_template(template).render(**values)


def notebook_page(
    notebook: NotebookNode, subject: str, links: Sequence[Link], cleaner: Cleaner
) -> str:
    """The prose and results of an executed notebook. Only the results can be private."""
    from nbconvert.filters.markdown import markdown2html

    parts, title, sections = [], "", []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            parts.append(markdown2html(cell.source))
            for level, anchor, words in _HEADING.findall(parts[-1]):
                words = unescape(re.sub("<[^>]*>", "", words))
                if level == "1":
                    title = title or words
                else:
                    sections.append(Link(f"#{unescape(anchor)}", words))
        for output in cell.get("outputs", []):
            parts.append(_result(output, sections[-1].text if sections else title, cleaner))
    body = markup.Html("\n".join(filter(None, parts)))
    return render(
        "notebook.html.j2",
        title=title,
        subject=subject,
        links=links,
        sections=sections,
        body=body,
        hidden=cleaner.summary(),
    )


def _result(output: NotebookNode, about: str, cleaner: Cleaner) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        shown = cleaner.html(data["text/html"])
    elif "image/png" in data:
        picture = f"data:image/png;base64,{data['image/png'].strip()}"
        shown = f'<img alt="Chart: {markup.text(about)}" src="{picture}">'
    elif output.get("name") == "stdout":
        shown = markup.sentence(cleaner.text(output["text"])).markup
    elif "application/vnd.jupyter.widget-view+json" in data or "text/plain" not in data:
        return ""  # Progress bars, bare controls and stderr.
    else:
        shown = markup.sentence(cleaner.text(data["text/plain"])).markup
    return f'<div class="result">{shown}</div>'
