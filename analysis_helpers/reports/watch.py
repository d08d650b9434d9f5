"""Keep a report up to date with a run that is still training."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import sleep

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import RefusedError
from analysis_helpers.load import fingerprint
from analysis_helpers.load_trials import holds_experiments
from analysis_helpers.reports.live import Live
from analysis_helpers.reports.publishing import INDEX, ReportFolder
from analysis_helpers.reports.request import Request
from analysis_helpers.sources.listing import list_files

_REPORT_FILES = (".html", "findings.json", "league.csv")  # The report may lie inside its source.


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


def live_now(request: Request, interval: float) -> Live:
    """What a page that is written now should say of its data."""
    files = list_files(request.place, **request.access).files
    logged = (file.modified for file in files if not file.name.endswith(_REPORT_FILES))
    return Live(interval, max(logged, default=0))


@contextmanager
def refreshing(folder: Path) -> Iterator[None]:
    """However the watch ends, short of being killed outright, its pages then stop refreshing."""
    with ExitStack() as restore:
        for name in "SIGTERM", "SIGHUP":
            with suppress(AttributeError, ValueError):  # Windows, or not the main thread.
                number = getattr(signal, name)
                if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` must still work.
                    signal.signal(number, signal.default_int_handler)
                    restore.callback(signal.signal, number, signal.SIG_DFL)
        try:
            yield
        finally:
            if (folder / INDEX).is_file():
                ReportFolder(folder, []).set_refreshing()


def _state(request: Request) -> object:
    if not holds_experiments(request.source, **request.access):
        return fingerprint(request.source, **request.access)
    listing = list_files(request.source, **request.access)
    return [
        (file.path, file.version) for file in listing.files if not file.name.endswith(_REPORT_FILES)
    ]
