"""A report in a browser: on a phone, on paper, in the dark, and while it is watched."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.display import markup
from analysis_helpers.reports.league import write_league
from analysis_helpers.reports.live import Live
from analysis_helpers.reports.pages import render
from analysis_helpers.reports.publishing import ReportFolder
from analysis_helpers.reports.request import Request
from tests.notebooks.jupyter import CHROMIUM, chromium

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
NAME = "a-model-with-quite-a-long-name"
PHONE, A4 = 390, 703  # Pixels. A4 is less its margins.
RIGHT_EDGE = "cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"


@pytest.fixture(scope="module")
def browser_page():
    with chromium() as page:
        yield page


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screens")
    write_model(
        Scenario(NAME, iterations=4, episodes_per_iteration=8, evaluations=1), folder / "in"
    )
    write_league(Request(str(folder / "in")), folder / "out")
    return folder / "out"


@pytest.fixture
def visit(browser_page):
    def go(path, width=1280, media="screen", scheme="light"):
        browser_page.set_viewport_size({"width": width, "height": 800})
        browser_page.emulate_media(media=media, color_scheme=scheme)
        browser_page.goto(path.as_uri())
        return browser_page

    return go


def page_with(results):
    return render("notebook.html.j2", title="", subject="", links=[], sections=[], results=results)


def test_the_front_page_answers_in_one_screen_and_leads_to_the_charts(site, visit):
    page = visit(site / NAME / "index.html")
    for chart in page.locator(".chart img").all():
        expect(chart).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Can I trust it?").click()
    expect(page.locator("#plot_step_timing + .result img")).to_be_in_viewport()


def test_on_a_phone_nothing_is_squeezed_and_a_tap_enlarges_a_chart(site, visit):
    for path in site.rglob("*.html"):
        assert visit(path, PHONE).evaluate("document.documentElement.scrollWidth") <= PHONE, path
    name = visit(site / "index.html", PHONE).get_by_role("link", name=NAME)
    assert name.evaluate("link => link.getClientRects().length") == 1
    finding = visit(site / NAME / "index.html", PHONE).locator("div:has(> b > a)").first
    assert finding.bounding_box()["width"] > 0.85 * PHONE
    chart = visit(site / NAME / "run_health.html", PHONE).locator(".chart img").first
    chart.click()
    assert chart.bounding_box()["width"] >= 1000


def test_on_paper_no_column_is_lost(site, visit, tmp_path):
    wide = pd.DataFrame({"name": ["x" * 90]} | {f"lap_{n}": [43.46] for n in range(16)})
    (tmp_path / "wide.html").write_text(page_with(markup.table(wide).markup), "utf-8")
    for path in [tmp_path / "wide.html", *site.rglob("*.html")]:
        assert visit(path, A4, "print").locator("td, main").evaluate_all(RIGHT_EDGE) <= A4, path


def test_it_follows_dark_mode(site, visit):
    def grey(scheme, what):
        body = visit(site / "index.html", scheme=scheme).locator("body")
        return int(re.findall(r"\d+", body.evaluate(f"b => getComputedStyle(b).{what}"))[0])

    assert grey("dark", "backgroundColor") < 60 < 200 < grey("dark", "color")
    assert grey("light", "color") < 60 < 200 < grey("light", "backgroundColor")


def test_an_open_page_follows_the_watch_until_it_ends(visit, tmp_path):
    def write(words):
        page = page_with(f'<a href="#end">Down</a><p id="end">{words}</p>')
        ReportFolder(tmp_path, [], Live(0.1, 1.8e9)).finish({"index.html": page})

    write("First")
    page = visit(tmp_path / "index.html")
    page.get_by_text("Down").click()  # An address with an anchor must reload too.
    write("Second")
    expect(page.locator("main")).to_contain_text(re.compile("Data as of 2027-01-1.*Second", re.S))
    ReportFolder(tmp_path, []).set_refreshing()
    expect(page.locator("main")).to_contain_text("The watch has ended")
    assert page.locator("meta[http-equiv=refresh]").count() == 0
