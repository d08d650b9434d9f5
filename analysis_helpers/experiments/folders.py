"""Names for the folders that Pitwall makes."""

import re
from datetime import datetime
from itertools import count
from pathlib import Path

MAX_NAME_BYTES = 150
_DATE = re.compile(r"(.*?)_(\d{4}-\d\d-\d\d)(_\d\d-\d\d-\d\d.*)?")
# What follows the environment in a trial's name: an id, its number, or both.
_TRIAL_ID = re.compile(r"(_[0-9a-f]{5}_\d{5}_\d+|_[0-9a-f]{8}(_\d+)?|_\d+)(?=$|_[^=]*=)")


def safe_name(text: str) -> str:
    """One path part that no file system, shell or spreadsheet gives a meaning to."""
    name = re.sub(r"[^\w=,.+-]+", "_", text).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    name = name.strip("_=,.+-") or "unnamed"
    return f"{name}_" if re.fullmatch(r"(?i)con|prn|aux|nul|com\d|lpt\d", name) else name


def tidy_name(trial: str) -> str:
    """ALGO_ENV[_k=v,...]_YYYY-MM-DD, from a trial folder of any era. Other names stay."""
    name = trial.rpartition("/")[2][-255:]
    if not (match := _DATE.fullmatch(name)):
        return safe_name(re.sub(r"^\d{2,}_(?=\D)", "", name))
    # A name without a time of day is already tidy, but for its number.
    head = _TRIAL_ID.sub("", match[1], 1) if match[3] else re.sub(r"^\d+_", "", match[1])
    if twice := re.fullmatch(r"([^_]+_(.+?))_(.*?,)??env=\2(,.*)?", head):
        head = f"{twice[1]}_{((twice[3] or '')[:-1] + (twice[4] or '')).strip(',')}"
    return f"{safe_name(head)}_{match[2]}"


def new_dated_folder(parent: Path) -> Path:
    """Make `parent/YYYY-MM-DD_HH-MM-SS`, with a counter if another process got there first."""
    parent.mkdir(parents=True, exist_ok=True)
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for attempt in count():
        folder = parent / (f"{stamp}_{attempt}" if attempt else stamp)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder
