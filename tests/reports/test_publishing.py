"""A report replaces the last report, and nothing else."""

import json

import pytest

from tests.experiments.files import pitwall
from tests.reports.test_report import texts
from tests.steady import Drive, write_trace
from tests.writers import write


@pytest.fixture
def club(tmp_path, asked):
    for name, share in [("a", 0.1), ("b", 0.2)]:
        write_trace(tmp_path / "club" / name, [[Drive(share=share)]])
    return tmp_path / "club"


def first_release_page(body=""):
    title = "<title>Report · old · Pitwall</title>"
    return f"<!doctype html>\n<html>\n<head>\n{title}\n</head>\n<body>{body}\n</body>\n</html>"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("index.html", []),
        ("findings.json", []),
        ("index.html", ["--watch"]),
        ("league.csv", ["--all"]),
    ],
)
def test_the_users_file_is_named_before_any_work(club, tmp_path, asked, name, options):
    folder = write(tmp_path / "out", {name: "mine"})
    result = pitwall("report", club, "-o", folder, *options)
    assert (result.exit_code, name in result.output, asked) == (2, True, [])
    assert texts(folder) == {name: "mine"}


def test_an_edited_page_stops_the_report(club, tmp_path):
    folder = tmp_path / "out"
    pitwall("report", club / "a", "-o", folder)
    page = folder / "run_health.html"
    page.write_bytes(page.read_bytes().replace(b"<main>", b"<main>My notes"))
    before = texts(folder)
    result = pitwall("report", club / "b", "-o", folder)
    assert (result.exit_code, "run_health.html" in result.output) == (2, True)
    assert texts(folder) == before


def test_a_second_report_removes_the_pages_of_the_first(club, tmp_path):
    folder = write(tmp_path / "out", {"b/notes.txt": "mine"})
    pitwall("report", club, "-o", folder)
    assert "compare_models.html" in texts(folder)
    pitwall("report", club / "a", "-o", folder)
    pitwall("report", club / "a", "-o", tmp_path / "fresh")
    assert texts(folder) == texts(tmp_path / "fresh") | {"b/notes.txt": "mine"}


def test_a_report_of_the_first_release_is_replaced_but_not_copies_of_it(club, tmp_path):
    finding = dict.fromkeys(["model", "run", "kind", "topic", "verdict", "text"], "x")
    copies = dict.fromkeys(["saved.html", "monday/index.html"], first_release_page())
    old = dict.fromkeys(["experiments.html", "old/run_health-2.html"], first_release_page())
    old["index.html"] = first_release_page('<a href="old/findings.json">')
    old["findings.json"] = old["old/findings.json"] = json.dumps([finding], indent=1)
    for name, text in (old | copies).items():
        (tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "out" / name).write_bytes(text.encode())
    assert pitwall("report", club / "a", "-o", tmp_path / "out").exit_code == 0
    pitwall("report", club / "a", "-o", tmp_path / "fresh")
    assert texts(tmp_path / "out") == texts(tmp_path / "fresh") | copies
