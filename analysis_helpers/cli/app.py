"""The `pitwall` command group, and the options that its commands share."""

import atexit
import gc
from collections.abc import Callable
from typing import Any

import click

from analysis_helpers.common.errors import PitwallError


class FixableError(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one.
        except PitwallError as error:
            raise FixableError(str(error)) from error
        except OSError as error:
            where = f"Cannot use {error.filename}: " if error.filename else ""
            raise FixableError(f"{where}{error.strerror or error}.") from error


@click.group(cls=Commands)
@click.version_option(package_name="deepracer-pitwall")
def main() -> None:
    """What a DeepRacer training run did, and what to do next."""
    # At exit Python would search all of pandas' objects for cycles, which takes 0.2 s.
    atexit.register(gc.freeze)


def s3_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --profile and --endpoint-url."""
    command = click.option("--endpoint-url", help="S3 endpoint, for MinIO.")(command)
    return click.option("--profile", help="AWS profile.")(command)


track_option = click.option(
    "--track", help="A track's name or .npy file, if the logs' own will not do."
)
laps_option = click.option(
    "--laps", type=click.IntRange(min=1), default=3, show_default=True,
    help="Laps in the race to advise on.",
)  # fmt: skip
penalty_option = click.option(
    "--penalty", type=click.FloatRange(min=0),
    help="Its seconds for each exit. By default the source's, or else the simulator's.",
)  # fmt: skip
interval_option = click.option(
    "--interval", type=click.FloatRange(min=0.1), default=30, show_default=True,
    help="Seconds between looks at the source, with --watch.",
)  # fmt: skip
