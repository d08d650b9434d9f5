"""Stable-Baselines3's monitor files: one for each environment, with a row per episode."""

import re

import numpy as np

from analysis_helpers.experiments.formats.format import Fetched, Format, Found, NumericCsv, read_csv
from analysis_helpers.experiments.formats.headers import Layout
from analysis_helpers.experiments.formats.joining import (
    carried_on,
    changes,
    in_order_of,
    join_workers,
)
from analysis_helpers.experiments.trials import Columns, Trial, with_standard_columns
from analysis_helpers.sources.files import File

# Sorting by return sets the clock back on about half the rows. A restart does it on one.
MOST_RESTARTS_PER_ROW = 0.25

_LAYOUT = Layout("monitor", [{"r", "l", "t"}], ["r", "l", "t"])  # Return, length and time.
_FILE = re.compile(r"(?:(\d+)\.)?monitor\.csv")
# The first line is JSON, but a spreadsheet splits it into cells and doubles its quotes.
_START = re.compile(r't_start"*: *(\d+(?:\.\d+)?)')
_ENVIRONMENT = re.compile(r'env_id"*: *"+([^"]+)"')


def _claim(file: File, _files: list[File]) -> str | None:
    return "monitor" if _FILE.fullmatch(file.name) else None


def _read(found: Found, fetched: Fetched) -> list[Trial]:
    files = [read_csv(file, fetched, _LAYOUT) for file in found.data]
    trial = Trial(problems=[problem for numbers in files for problem in numbers.problems])
    files = [numbers for numbers in files if {"r", "l"} <= numbers.logged.keys()]
    starts = [float(match[1]) if (match := _START.search(n.preamble)) else None for n in files]
    earliest = min(filter(None, starts), default=0)
    workers = []
    for numbers, start in zip(files, starts, strict=True):
        delay = start - earliest if start else 0
        workers.append((_worker(numbers), _columns(numbers.logged, delay)))
        if environment := _ENVIRONMENT.search(numbers.preamble):
            trial.settings["env"] = environment[1]
    trial.columns = join_workers(workers)
    return [trial]


def _worker(numbers: NumericCsv) -> int:
    match = _FILE.fullmatch(numbers.file.name)
    return int(match[1] or 0) if match else 0


def _columns(logged: Columns, delay: float) -> Columns:
    time = logged.get("t")
    if time is not None:
        restarts = changes(time) < 0  # With override_existing=False, a later run appends.
        if restarts.sum() > max(1, MOST_RESTARTS_PER_ROW * len(time)):
            logged = in_order_of(time, logged)
            time = logged["t"] + delay
        else:
            time = carried_on(time, restarts) + delay
    return with_standard_columns(
        logged,
        step=np.nancumsum(logged["l"]),
        episode=np.arange(1.0, len(logged["l"]) + 1),
        time=time,
        episode_return=logged["r"],
        episode_length=logged["l"],
    )


FORMAT = Format("monitor", "Stable-Baselines3", _read, _LAYOUT, claim=_claim)
