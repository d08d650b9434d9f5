"""The `advise` command."""

import json
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from analysis_helpers.cli.app import main, s3_options

if TYPE_CHECKING:
    from analysis_helpers.run.run import Run

WIDEST = 100  # Columns. Longer lines are hard to read.


@main.command()
@click.argument("source", default="demo")
@click.option("--model", "name", help="Only this model, or this job.")
@click.option("--track", help="A track's name or .npy file, if the logs' own will not do.")
@click.option(
    "--laps", type=click.IntRange(min=1), default=3, show_default=True,
    help="Laps in the race to advise on.",
)  # fmt: skip
@click.option(
    "--penalty", type=click.FloatRange(min=0),
    help="Its seconds for each exit.  [default: the source's, or the simulator's]",
)  # fmt: skip
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, with an item per model.")
@s3_options
def advise(
    source: str, name: str | None, laps: int, penalty: float | None, as_json: bool, **options: Any
) -> None:
    """Say what to do next with each model in SOURCE: a folder, archive, file or s3://bucket/prefix.

    With no SOURCE, it advises on the simulated demo.
    """
    runs = _main_jobs(source, name, **options)
    if as_json:
        click.echo(json.dumps([_as_data(run, laps, penalty) for run in runs], indent=2))
        return
    for number, run in enumerate(runs):
        click.echo("\n" * bool(number) + _as_text(run, laps, penalty))


def _main_jobs(source: str, name: str | None, track: str | None, **s3: Any) -> Iterator["Run"]:
    """Each model's latest training job, or with none, its latest evaluation. One at a time."""
    from analysis_helpers.load import find_runs, load_run, load_runs

    jobs = find_runs(source, **s3)
    models = [model for model in jobs["model"].unique() if name in (None, model)]
    if not models:  # It is a job's name. If not, this has the right message.
        yield load_run(source, name, track=track, **s3)
    for model in models:
        trained = "training" in set(jobs["kind"][jobs["model"] == model])
        runs = load_runs(source, "training" if trained else None, model=model, track=track, **s3)
        yield runs[-1]


def _as_data(run: "Run", laps: int, penalty: float | None) -> dict[str, Any]:
    from analysis_helpers.topics.advice.decision import next_step
    from analysis_helpers.topics.advice.findings import findings

    rows = json.loads(findings(run, laps=laps, penalty=penalty).to_json(orient="records"))
    about = {"model": run.model, "run": run.name, "kind": run.kind}
    return about | asdict(next_step(run, laps, penalty)) | {"findings": rows}


def _as_text(run: "Run", laps: int, penalty: float | None) -> str:
    from analysis_helpers.topics.advice.decision import next_step
    from analysis_helpers.topics.advice.findings import TOPICS, digest, unclear_line

    told, unclear = digest(run, laps, penalty)
    found = [f"{TOPICS[row.topic].question} {row.text}" for row in told.itertuples()]
    lines = [*str(next_step(run, laps, penalty)).split("\n"), "", "Findings:"]
    lines += [f"- {line}" for line in (*found, unclear_line(unclear)) if line]
    # Names from logs must not reach the terminal as control codes.
    lines = ["".join(c if c.isprintable() else "?" for c in line) for line in lines]
    width = min(shutil.get_terminal_size().columns, WIDEST)
    wrapped = [
        textwrap.fill(
            line, width, subsequent_indent="  " * line.startswith("- "),
            break_long_words=False, break_on_hyphens=False,
        )
        for line in lines
    ]  # fmt: skip
    wrapped[2] = click.style(wrapped[2], bold=True)
    return "\n".join(wrapped)
