"""The `advise` command."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from analysis_helpers.cli.app import (
    interval_option,
    laps_option,
    main,
    penalty_option,
    s3_options,
    track_option,
)
from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.screen_lines import printable

if TYPE_CHECKING:
    from analysis_helpers.run.run import Run
    from analysis_helpers.topics.advice.step import NextStep

WIDEST = 100  # Columns. Longer lines are hard to read.
_HELD_SPACE = "\0"  # No line is broken at it, and no printable text holds it.
_FOLDER = click.Path(file_okay=False, path_type=Path)


@main.command()
@click.argument("source", default="demo")
@click.option("--model", "name", help="Only this model, or this job.")
@track_option
@laps_option
@penalty_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, with an item per model.")
@click.option("-o", "--output", type=_FOLDER, help="Write the next job's files into this folder.")
@click.option("--keep", type=_FOLDER, help="Save the advised checkpoint here, as a whole model.")
@click.option("--watch", is_flag=True, help="Do it again whenever the source changes.")
@interval_option
@s3_options
def advise(
    source: str,
    name: str | None,
    track: str | None,
    laps: int,
    penalty: float | None,
    as_json: bool,
    output: Path | None,
    keep: Path | None,
    watch: bool,
    interval: float,
    **s3: Any,
) -> None:
    """Say what to do next with each model in SOURCE: a folder, archive, file or s3://bucket/prefix.

    With no SOURCE, it advises on the simulated demo.
    """
    from analysis_helpers.topics.advice.decision import next_step
    from analysis_helpers.topics.job.keeping import Keeper

    keeper = Keeper(source, keep, laps, penalty, s3, _tell) if keep else None
    shown = ""

    def once() -> None:
        nonlocal shown
        answers: list[Any] = []
        faults: list[str] = []
        for job, is_alone in _main_jobs(source, name, track, **s3):
            run, step, saved = job, None, None
            if keeper:
                with _noting(faults):
                    keeper.keep(job)
                run, step, saved = keeper.decide(job)
            step = step or next_step(run, laps, penalty)
            answers.append((_as_data if as_json else _as_text)(run, step, laps, penalty))
            if output:
                with _noting(faults):
                    _export(
                        run, output, is_alone, laps=laps, penalty=penalty, step=step, saved=saved
                    )
        text = json.dumps(answers, indent=2) if as_json else "\n\n".join(answers)
        if text != shown:
            click.echo(shown := text)
        if faults:
            raise PitwallError(printable(" ".join(faults)))

    if watch:
        from analysis_helpers.reports.request import Request
        from analysis_helpers.reports.watch import follow

        follow(Request(source, **s3), once, interval, _tell)
    else:
        once()


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    """A file that cannot be written stops neither the advice nor the saving of checkpoints."""
    try:
        yield
    except PitwallError as error:
        faults.append(str(error))


def _export(run: "Run", folder: Path, is_alone: bool, **options: Any) -> None:
    """Of several models, each gets a folder of its own."""
    from analysis_helpers.run.prefixes import distinct_name
    from analysis_helpers.topics.job.export import write_job

    place = folder if is_alone else folder / distinct_name(run.model)
    _tell(f"Wrote the next job. Read {write_job(run, place, **options)[0]}")


def _tell(news: str) -> None:
    click.echo("\n".join(map(printable, news.split("\n"))), err=True)


def _main_jobs(
    source: str, name: str | None, track: str | None, **s3: Any
) -> Iterator[tuple["Run", bool]]:
    """Each model's latest training job, or else evaluation, and whether it is the only model."""
    from analysis_helpers.load import find_runs, load_run, load_runs

    jobs = find_runs(source, **s3)
    models = [model for model in jobs["model"].unique() if name in (None, model)]
    if not models:  # It is a job's name. If not, this has the right message.
        yield load_run(source, name, track=track, **s3), True
    for model in models:
        trained = "training" in set(jobs["kind"][jobs["model"] == model])
        runs = load_runs(source, "training" if trained else None, model=model, track=track, **s3)
        yield runs[-1], len(models) == 1


def _as_data(run: "Run", step: "NextStep", laps: int, penalty: float | None) -> dict[str, Any]:
    from analysis_helpers.topics.advice.findings import findings

    rows = json.loads(findings(run, laps=laps, penalty=penalty).to_json(orient="records"))
    about = {"model": run.model, "run": run.name, "kind": run.kind}
    return about | asdict(step) | {"findings": rows}


def _as_text(run: "Run", step: "NextStep", laps: int, penalty: float | None) -> str:
    from analysis_helpers.topics.advice.findings import TOPICS, digest, unclear_line

    told, unclear = digest(run, laps, penalty)
    found = [f"{TOPICS[row.topic].question} {row.text}" for row in told.itertuples()]
    lines = [*str(step).split("\n"), "", "Findings:"]
    lines += [f"- {line}" for line in (*found, unclear_line(unclear)) if line]
    width = min(shutil.get_terminal_size().columns, WIDEST)
    wrapped = [_wrap(printable(line), width) for line in lines]
    wrapped[2] = click.style(wrapped[2], bold=True)
    return "\n".join(wrapped)


def _wrap(line: str, width: int) -> str:
    """Code and commands stay whole, as they cannot be pasted once broken over two lines."""
    if line.startswith("    "):
        return line
    held = re.sub("`.+?`", lambda command: command[0].replace(" ", _HELD_SPACE), line)
    return textwrap.fill(
        held, width, subsequent_indent="  " * line.startswith("- "),
        break_long_words=False, break_on_hyphens=False,
    ).replace(_HELD_SPACE, " ")  # fmt: skip
