"""Keep a report up to date with a run that is still training."""

from collections.abc import Callable
from time import sleep

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import RefusedError
from analysis_helpers.load import fingerprint
from analysis_helpers.load_trials import holds_experiments
from analysis_helpers.reports.request import Request
from analysis_helpers.sources.listing import list_files


def follow(
    request: Request, write: Callable[[], None], interval: float, tell: Callable[[str], None]
) -> None:
    """Call `write` now and after every change of the source, until interrupted.

    A job that has logged nothing yet, or a dropped connection, is waited out with the last report
    left in place. It ends if the source cannot be listed at first, or a user's file is in the way.
    """
    state, written, complaint = _state(request), None, ""
    try:
        while True:
            try:
                if state != written:
                    write()
                    written, complaint = state, ""
                    tell("Watching for changes. Press Ctrl+C to stop.")
            except RefusedError:
                raise
            except PitwallError as error:
                if str(error) != complaint:
                    tell(f"{error}\nTrying again every {interval:g} s.")
                complaint = str(error)
            sleep(interval)
            try:
                state = _state(request)
            except PitwallError:
                written = None  # Writing will meet the same fault, and tell of it.
    except KeyboardInterrupt:
        tell("Stopped.")


def _state(request: Request) -> object:
    if not holds_experiments(request.source, **request.access):
        return fingerprint(request.source, **request.access)
    listing = list_files(request.source, **request.access)
    return [(file.path, file.version) for file in listing.files if not file.name.endswith(".html")]
