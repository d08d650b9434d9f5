"""The manual's links lead somewhere, and it names the whole API."""

import re
from pathlib import Path

import pytest

import analysis_helpers as ah

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page])
    assert [target for target in targets if not (folder / target).exists()] == []


def test_the_reference_lists_every_public_name_and_no_other():
    assert set(re.findall(r"`(\w+)`", PAGES["reference.md"].split("## Commands")[0])) == set(
        ah.__all__
    )
    assert all(getattr(ah, name).__doc__ for name in ah.__all__)
