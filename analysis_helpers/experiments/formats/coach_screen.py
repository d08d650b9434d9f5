"""What Coach shows on the screen, for runs that kept no signal CSV."""

import re
from collections import defaultdict
from datetime import datetime

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.screen_lines import screen_lines
from analysis_helpers.common.spreadsheet import require_few_lines
from analysis_helpers.common.text import to_text, to_utf8
from analysis_helpers.experiments.formats.coach_settings import PARAMETER_DUMP, add_settings
from analysis_helpers.experiments.formats.format import Fetched, Format, Found, content
from analysis_helpers.experiments.formats.joining import join_workers
from analysis_helpers.experiments.trials import Columns, Trial, with_standard_columns
from analysis_helpers.sources.files import File

COACH_LOG = "log.txt"  # Coach's own name for it.
MAX_START_UP_BYTES = 4 * 2**20  # Start-up messages before the first episode take some 100 KB.
MAX_WORKERS = 1_000_000  # A higher number is a garbled line.

_EPISODE_SIGN = re.compile("Total [Rr]eward")
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)-(\d\d:\d\d:\d\d\.\d{6})")
_Row = dict[str, float]


def _text_files(folder: str, files: list[File]) -> list[Found]:
    """Any text file may be a screen log. The folder's settings go with the likeliest."""
    logs = sorted(filter(_may_be_a_log, files), key=lambda file: file.name != COACH_LOG)
    found = [Found("screen", folder, file.name, [file]) for file in logs]
    if found:
        settings = [f for f in files if f.name == "params.json" or PARAMETER_DUMP.fullmatch(f.name)]
        found[0].extras = settings[:1]
    return found


def _may_be_a_log(file: File) -> bool:
    if not file.name.lower().endswith((".txt", ".log", ".out")) or file.name == "error.txt":
        return False
    if file.size <= MAX_START_UP_BYTES or file.read_start is None:
        return True
    try:
        return bool(_EPISODE_SIGN.search(to_text(file.read_start(MAX_START_UP_BYTES))))
    except UnreadableError:
        return True  # So that reading it reports the fault.


def _read(found: Found, fetched: Fetched) -> list[Trial]:
    data = content(found.data[0], fetched)
    rows = _episodes(data) if _EPISODE_SIGN.search(to_text(data)) else {}
    start = min((row["Time"] for own in rows.values() for row in own if "Time" in row), default=0)
    learners = defaultdict(list)
    for (learner, worker), own in rows.items():
        learners[learner].append((worker, _columns(own, start)))
    trials = [Trial(join_workers(workers), learner=name) for name, workers in learners.items()]
    for file in found.extras:
        trials = trials or [Trial()]  # Settings show that a trial was started here.
        for trial in trials:
            add_settings(trial, file, fetched)
    return trials


def _episodes(data: bytes) -> dict[tuple[str, int], list[_Row]]:
    """A row per episode, by learner and worker. An evaluation's mean joins the row before it."""
    require_few_lines(data)
    rows: dict[tuple[str, int], list[_Row]] = defaultdict(list)
    evaluations: dict[tuple[str, int], list[float]] = defaultdict(list)  # Since the last row.
    latest: _Row = {}
    for line in to_text(to_utf8(data)).splitlines():
        for phase, pairs in screen_lines(line):
            named = {key.capitalize(): value for key, value in pairs.items()}
            row = {key: n for key, text in named.items() if (n := _number(text)) is not None}
            worker = row.pop("Worker", 0)
            who = named.get("Name", ""), int(worker) if 0 <= worker < MAX_WORKERS else 0
            if phase == "Policy training":
                latest.update({f"Policy training/{name}": value for name, value in row.items()})
            elif phase == "Checkpoint" or not {"Episode", "Total reward"} <= row.keys():
                continue
            elif phase == "Testing":
                reward = row.pop("Total reward")
                if not rows[who] or rows[who][-1]["Episode"] != row["Episode"]:
                    rows[who].append(row | _time(line))
                    evaluations[who].clear()
                evaluations[who].append(reward)
                rows[who][-1]["Evaluation reward"] = sum(evaluations[who]) / len(evaluations[who])
            else:
                evaluations[who].clear()
                latest = row | _time(line) | {"In heatup": float(phase == "Heatup")}
                rows[who].append(latest)
    return rows


def _number(text: str) -> float | None:
    try:
        return float(text.strip("[]"))
    except ValueError:
        return None


def _time(line: str) -> _Row:
    try:
        match = _STAMP.search(line)
        stamp = match and datetime.fromisoformat(f"{match[1]}T{match[2]}+00:00")
    except ValueError:
        return {}
    return {"Time": stamp.timestamp()} if stamp else {}


def _columns(rows: list[_Row], start: float) -> Columns:
    logged = {str(name): column.to_numpy(float) for name, column in pd.DataFrame(rows).items()}
    steps, time = logged.get("Steps"), logged.pop("Time", None)
    training = logged.get("In heatup", np.ones(len(rows))) == 0
    follows = np.diff(logged["Episode"], prepend=0) == 1
    lengths = None if steps is None else np.where(follows, np.diff(steps, prepend=0), np.nan)
    return with_standard_columns(
        logged,
        step=steps,
        episode=logged["Episode"],
        time=None if time is None else time - start,
        episode_return=np.where(training, logged.get("Total reward", np.nan), np.nan),
        evaluation_return=logged.get("Evaluation reward"),
        episode_length=lengths,
    )


FORMAT = Format("screen", "Coach screen log", _read, last_resort=_text_files)
