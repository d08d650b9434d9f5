"""The `report` and `init` commands."""

from pathlib import Path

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
from analysis_helpers.common.writing import local_path


@main.command()
@click.argument("source", default="demo")
@click.option(
    "-o", "--output", "folder", type=click.Path(file_okay=False, path_type=Path),
    default="report", show_default=True, help="Folder for index.html and its pages.",
)  # fmt: skip
@click.option("--model", "models", multiple=True, help="Only this model. Can be repeated.")
@click.option("--all", "league", is_flag=True, help="Every model, with a ranked index and a CSV.")
@click.option("--jobs", type=click.IntRange(min=1), help="Models at a time, with --all.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster to do the work of --all.")
@track_option
@laps_option
@penalty_option
@click.option("--watch", is_flag=True, help="Write it again whenever the source changes.")
@interval_option
@s3_options
def report(
    source: str,
    folder: Path,
    models: tuple[str, ...],
    league: bool,
    jobs: int | None,
    scheduler: str | None,
    track: str | None,
    laps: int,
    penalty: float | None,
    watch: bool,
    interval: float,
    profile: str | None,
    endpoint_url: str | None,
) -> None:
    """Write HTML pages about SOURCE: a folder, archive, file or s3://bucket/prefix.

    With no SOURCE, it reports on the simulated demo.
    """
    if league and models:
        raise click.UsageError("--all reports on every model, so it cannot take --model.")
    if not league and (jobs or scheduler):
        raise click.UsageError("--jobs and --scheduler need --all.")

    from analysis_helpers.reports import tuning  # noqa: F401
    from analysis_helpers.reports.workers import FOR_PAGES, FOR_RANKING, warm_up

    folder = local_path(folder)
    if not scheduler:  # The workers import their libraries while this process loads the source.
        warm_up(FOR_RANKING if league else FOR_PAGES)

    from analysis_helpers.reports.league import write_league
    from analysis_helpers.reports.request import Request
    from analysis_helpers.reports.site import write_report
    from analysis_helpers.reports.watch import follow, live_now, refreshing

    request = Request(source, track, profile, endpoint_url, laps, penalty)

    def tell(news: str) -> None:
        click.echo(news, err=True)

    def write() -> None:
        live = live_now(request, interval) if watch else None
        if not league:
            click.echo(write_report(request, folder, models, tell, live))
            return
        table = write_league(request, folder, jobs=jobs, scheduler=scheduler, tell=tell, live=live)
        click.echo(folder / "index.html")
        if failed := (table["error"] != "").sum():
            news = f"{failed} of {len(table)} models failed; the index says why."
            if not watch:
                raise PitwallError(news)
            tell(news)

    if watch:
        with refreshing(folder):
            follow(request, write, interval, tell)
    else:
        write()


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Copy the notebooks into FOLDER, overwriting nothing."""
    from analysis_helpers.reports.notebooks import hand_out

    for name, written in hand_out(folder).items():
        click.echo(f"{'Wrote' if written else 'Kept your'} {folder / name}.ipynb")
    click.echo(f'Open them with: jupyter lab "{folder}"')
