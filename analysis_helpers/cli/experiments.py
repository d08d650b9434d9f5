"""The `check` and `archive` commands."""

import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from analysis_helpers.cli.app import main, s3_options
from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.screen_lines import printable

if TYPE_CHECKING:  # The rest is imported by each command, so that --help is quick.
    from analysis_helpers.experiments.regression.compare import Tolerance

LARGEST = 1e12  # Beyond any real number of seconds or KB. It keeps `inf` out.
ABOVE_ZERO = click.FloatRange(0, LARGEST, min_open=True)


@main.command()
@click.argument("baseline")
@click.argument("new")
@click.option("--update", is_flag=True, help="Write the new traces as the baselines.")
@click.option(
    "--tolerance",
    "tolerances",
    multiple=True,
    metavar="COLUMN=AMOUNT",
    help="Allow a difference, such as 'Loss/*=0.01' or 'Q/Mean=1%'. Repeatable.",
)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave out columns. Repeatable.")
@click.option("--select", multiple=True, metavar="NAME", help="Check only these. Repeatable.")
@click.option("--exclude", multiple=True, metavar="NAME", help="Leave these out. Repeatable.")
@click.option("-x", "--fail-fast", is_flag=True, help="Stop at the first failure.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML.")
@click.option(
    "--suite",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file of named commands to run first. They write below NEW.",
)
@click.option("-j", "--jobs", type=click.IntRange(1), help="Commands at once. Default: one a core.")
@click.option(
    "--timeout", type=ABOVE_ZERO, default=3600, show_default=True, help="Seconds for each command."
)
@s3_options
def check(
    baseline: str,
    new: str,
    update: bool,
    tolerances: tuple[str, ...],
    ignore: tuple[str, ...],
    select: tuple[str, ...],
    exclude: tuple[str, ...],
    fail_fast: bool,
    junit: Path | None,
    suite: Path | None,
    jobs: int | None,
    timeout: float,
    profile: str | None,
    endpoint_url: str | None,
) -> None:
    """Compare training traces with golden ones.

    BASELINE and NEW are each a CSV file, a folder or an s3:// prefix. Names and columns may hold
    the wildcards * and ?. Exits with 1 if anything differs or a trace has no baseline.
    """
    from analysis_helpers.demo.experiments import resolve_demo
    from analysis_helpers.experiments.regression import checking
    from analysis_helpers.experiments.regression.junit import junit_folder, write_junit
    from analysis_helpers.experiments.regression.pairing import chosen, pair_traces
    from analysis_helpers.experiments.regression.store import Baselines
    from analysis_helpers.experiments.regression.suite import read_suite
    from analysis_helpers.sources.s3 import is_s3

    if update and baseline == "demo":
        raise PitwallError("The demo's baselines cannot be updated. Name a folder of your own.")
    # A typing slip should show now, and not after an hour's training.
    rules = checking.Rules(_tolerances(tolerances), list(ignore), update)
    if junit:
        junit_folder(junit).check([junit.name])
    baselines = Baselines(str(resolve_demo(baseline, "golden")), profile, endpoint_url)
    try:
        if not update:
            baselines.require()
    except PitwallError as error:
        if not suite:
            raise
        click.echo(f"{error}\nThe commands run all the same, and their traces stay in {new}.")
    if suite:
        if is_s3(new) or baselines.is_file or baselines.is_archive:
            raise PitwallError(
                "With --suite, BASELINE is a folder or prefix and NEW a local folder."
            )
        commands = read_suite(suite, timeout)
        names = chosen(commands, select, exclude)
        wanted = [commands[name] for name in names]
        jobs = jobs or os.cpu_count() or 1
        results = checking.check_commands(baselines, wanted, Path(new).expanduser(), jobs, rules)
    else:
        pairs = pair_traces(baselines, resolve_demo(new, "new"))
        names = chosen((pair.name for pair in pairs), select, exclude)
        results = checking.check_pairs(baselines, [p for p in pairs if p.name in names], rules)
    outcomes = []
    with _interruptible(), closing(results):
        for outcome in results:
            outcomes.append(outcome)
            _say("PASS" if outcome.passed else "FAIL", outcome.name, outcome.lines)
            if fail_fast and not outcome.passed:
                break
    skipped = sorted(set(names) - {outcome.name for outcome in outcomes})
    if junit:
        write_junit(junit, outcomes, skipped)
    if skipped:
        click.echo(f"Stopped at the first failure, with {len(skipped)} not finished.")
    passed = sum(outcome.passed for outcome in outcomes)
    click.echo(f"{passed} of {len(names)} passed")
    if passed < len(names):
        raise click.exceptions.Exit(2 if update else 1)


def _tolerances(options: Iterable[str]) -> dict[str, "Tolerance"]:
    from analysis_helpers.experiments.regression.compare import parse_tolerances

    amounts = {}
    for text in options:
        pattern, equals, amount = text.rpartition("=")
        if not equals:
            raise PitwallError(f"Write --tolerance as COLUMN=AMOUNT, such as '*={text}'.")
        amounts[pattern] = amount
    return parse_tolerances(amounts)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Treat a cancelled CI job or a closed terminal like Ctrl-C, so that cleaning up happens."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _say(word: str, title: str, lines: Iterable[str]) -> None:
    colour = "blue" if word in ("PASS", "DONE") else "red"
    click.echo(f"{click.style(word, fg=colour, bold=True)} {printable(title)}")
    for line in lines:
        click.echo(f"     {printable(line)}")


@main.command()
@click.option(
    "--experiment-dir", required=True, help="A folder, archive or s3:// prefix of trials."
)
@click.option("--output-dir", required=True, help="Gets a folder for each trial.")
@click.option(
    "--results-filter",
    default="",
    metavar="COLUMNS",
    help="Columns to drop besides machine identifiers, with commas between. Wildcards work.",
)
@click.option(
    "--results-max-size",
    type=click.FloatRange(0, LARGEST),
    default=0,
    metavar="KB",
    help="The most that each results.zip may weigh. Default, or 0: keep everything.",
)
@s3_options
def archive(
    experiment_dir: str,
    output_dir: str,
    results_filter: str,
    results_max_size: float,
    profile: str | None,
    endpoint_url: str | None,
) -> None:
    """Pack Ray Tune trials for keeping or sharing.

    Secrets, home folders and host names are hidden. The source is never changed, and an earlier
    archive is replaced only if nothing in it is lost. Exits with 2 if any trial could not be
    archived whole.
    """
    from analysis_helpers.demo.experiments import resolve_demo
    from analysis_helpers.experiments.archive.archiving import archive_trials
    from analysis_helpers.experiments.formats.settings import as_names

    results = archive_trials(
        resolve_demo(experiment_dir, "sweep"),
        output_dir,
        dropped=as_names(results_filter),
        limit=int(results_max_size * 1000) if results_max_size > 0 else None,
        profile=profile,
        endpoint_url=endpoint_url,
    )
    whole = []
    with _interruptible():
        for result in results:
            whole.append(not result.faults)
            if result.folder:
                word = "PART" if result.faults else "DONE"
                title = f"{result.folder.name}: {result.summary}"
                _say(word, title, result.faults + result.notes)
            else:
                _say("FAIL", result.trial, result.faults)
    click.echo(f"{sum(whole)} of {len(whole)} archived")
    if not all(whole):
        raise click.exceptions.Exit(2)
