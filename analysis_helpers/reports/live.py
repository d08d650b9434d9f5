"""Pages that reload themselves while a watch runs. They need no script for it."""

import math
import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

SOONEST = 2  # Seconds. A page that reloaded more often could not be read.
_HEAD_BYTES = 1000
_REFRESH = '<meta http-equiv="refresh" '
_FOLLOWING = "This page refreshes itself while the watch runs."
_ENDED = "The watch has ended."


class Live(NamedTuple):
    interval: float  # Seconds between looks at the source.
    newest: float  # The Unix time of its newest file.


def as_live(name: str, text: str, live: Live) -> str:
    """The file `name`, if it is a page, with a reload and the time of its data."""
    if not name.endswith(".html"):
        return text
    # Without its own address, a page that was opened at an anchor would only scroll there again.
    seconds, address = max(math.ceil(live.interval), SOONEST), name.rpartition("/")[2]
    text = text.replace("<title>", f'{_REFRESH}content="{seconds}; url={address}">\n<title>', 1)
    when = datetime.fromtimestamp(live.newest).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    line = f'<p class="live">Data as of {when}, when the source last changed. {_FOLLOWING}</p>\n'
    return re.sub('<main>\n(<p class="live">.*\n)?', lambda _: f"<main>\n{line}", text, count=1)


def as_ended(page: str) -> str:
    return re.sub(f"{_REFRESH}.*\n", "", page, count=1).replace(_FOLLOWING, _ENDED, 1)


def refreshes(path: Path) -> bool:
    with path.open("rb") as page:
        return _REFRESH.encode() in page.read(_HEAD_BYTES)
