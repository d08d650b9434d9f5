"""The manual's snippets run as written, its links lead somewhere, and it names the whole API."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import analysis_helpers as ah
from analysis_helpers.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python|sh")])
def test_snippets_run_in_order_from_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for language, code in blocks(page, "python|sh"):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            done = subprocess.run(["bash", "-e"], input=code, text=True, capture_output=True)
            assert done.returncode == 0, done.stdout + done.stderr


def test_commands_that_need_your_own_files_have_real_options():
    lines = [
        line for page in PAGES for _, code in blocks(page, "text") for line in code.split("\n")
    ]
    commands = [line.removeprefix(".venv/bin/") for line in lines]
    commands = [shlex.split(line, comments=True) for line in commands if line[:8] == "pitwall "]
    assert commands
    for _, name, *arguments in commands:
        command = main.commands[name]
        command.make_parser(command.context_class(command)).parse_args(arguments)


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
