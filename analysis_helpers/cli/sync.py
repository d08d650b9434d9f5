"""The `sync` command."""

from pathlib import Path

import click

from analysis_helpers.cli.app import main, s3_options
from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import counted


@main.command()
@click.argument("url")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@s3_options
def sync(url: str, folder: Path, profile: str | None, endpoint_url: str | None) -> None:
    """Keep a copy in FOLDER of the logs at s3://bucket/prefix, without checkpoints or videos."""
    from analysis_helpers.loading.grouping.layout import is_needed
    from analysis_helpers.sources.sync import REPLACED, sync_folder

    result = sync_folder(url, folder, is_needed, profile=profile, endpoint_url=endpoint_url)
    for problem in result.problems:
        click.echo(f"{problem.file!r}: {problem.reason}", err=True)
    click.echo(f"Fetched {result.fetched:,} files; {result.unchanged:,} were unchanged.")
    if result.set_aside:
        click.echo(
            f"The bucket rewrote {counted(len(result.set_aside), 'file')}, as a new job does. "
            f"The earlier versions are in {folder / REPLACED}."
        )
    if result.problems:
        raise PitwallError(f"The copy lacks {counted(len(result.problems), 'file')}, named above.")
