"""Intel Coach: signal CSVs and screen logs."""

import re
from collections import defaultdict
from datetime import datetime

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.screen_lines import screen_lines
from analysis_helpers.common.text import to_utf8
from analysis_helpers.experiments.formats.tables import read_numbers, read_table
from analysis_helpers.experiments.trials import Columns, with_standard_columns

_STAMP = re.compile(r"(\d{4}-\d\d-\d\d)-(\d\d:\d\d:\d\d\.\d{6})")


def read_signals(data: bytes, name: str, notes: list[str]) -> Columns:
    """One worker's signal CSV, a row per episode. Heatup rows have no return."""
    table = read_table(data)
    if table.layout != "coach":
        raise UnreadableError("Its header has no column 'Episode #'.")
    logged = read_numbers(table)
    notes += table.notes
    if "Episode #" not in logged:
        return {}
    numbered = ~np.isnan(logged["Episode #"])
    if not numbered.all():
        notes.append(f"{np.sum(~numbered):,} rows have no episode number and were skipped.")
        logged = {name: values[numbered] for name, values in logged.items()}
    if (np.diff(logged["Episode #"]) < 0).any():
        if len(np.unique(logged["Episode #"])) == numbered.sum():  # Sorted in a spreadsheet.
            order = np.argsort(logged["Episode #"])
            logged = {name: values[order] for name, values in logged.items()}
        else:
            notes.append("Episode numbers start again: it seems to hold several runs.")
    prefix = "Shaped " * _pays_only_shaped(logged, name)
    if prefix:
        notes.append("'Training Reward' is always 0, so returns are 'Shaped Training Reward'.")
    returns = logged.get(f"{prefix}Training Reward")
    return with_standard_columns(
        logged,
        step=logged.get("Total steps"),
        episode=logged["Episode #"],
        time=logged.get("Wall-Clock Time"),
        episode_return=returns,
        evaluation_return=logged.get(f"{prefix}Evaluation Reward"),
        episode_length=_lengths(logged, returns),
    )


def _pays_only_shaped(logged: Columns, name: str) -> bool:
    """DeepRacer's later Coach leaves the plain reward at 0. Elsewhere 0 may be a true return."""
    deepracer = "multi_agent_graph" in name or ("_graph" not in name and "Loss/Mean" not in logged)
    plain, shaped = (logged.get(f"{kind}Training Reward") for kind in ("", "Shaped "))
    if not deepracer or plain is None or shaped is None:
        return False
    return bool(np.nan_to_num(shaped).any() and not np.nan_to_num(plain).any())


def _lengths(logged: Columns, returns: np.ndarray | None) -> np.ndarray | None:
    """An evaluation overwrites the row before it, but the step count still gives that length."""
    lengths = logged.get("Episode Length")
    if lengths is None or returns is None or "Total steps" not in logged:
        return lengths
    overwritten = np.isnan(returns) & (np.diff(logged["Episode #"], prepend=0) == 1)
    return np.where(overwritten, np.diff(logged["Total steps"], prepend=0), lengths)


def read_screen(data: bytes) -> dict[str, dict[int, Columns]]:
    """Each learner's workers, a row per episode. An evaluation's mean joins the row before it."""
    rows: dict[tuple[str, int], list[dict[str, float]]] = defaultdict(list)
    tests: dict[tuple[str, int], list[float]] = defaultdict(list)
    latest: dict[str, float] = {}
    for line in to_utf8(data).decode(errors="replace").splitlines():
        for prefix, pairs in screen_lines(line):
            named = {key.capitalize(): value for key, value in pairs.items()}
            row = {k: n for k, v in named.items() if (n := _number(v)) is not None}
            worker = row.pop("Worker", 0)
            key = named.get("Name", ""), int(worker) if 0 <= worker < 1e6 else 0
            if prefix == "Policy training":
                latest.update({f"Policy training/{name}": value for name, value in row.items()})
            elif prefix == "Checkpoint" or not {"Episode", "Total reward"} <= row.keys():
                continue
            elif prefix == "Testing":
                tests[key].append(row.pop("Total reward"))
                if not rows[key] or rows[key][-1]["Episode"] != row["Episode"]:
                    rows[key].append(row | _time(line))
                    del tests[key][:-1]
                rows[key][-1]["Evaluation reward"] = sum(tests[key]) / len(tests[key])
            else:
                tests[key].clear()
                latest = row | _time(line) | {"In heatup": float(prefix == "Heatup")}
                rows[key].append(latest)
    start = min((row["Time"] for own in rows.values() for row in own if "Time" in row), default=0)
    learners: dict[str, dict[int, Columns]] = defaultdict(dict)
    for (learner, number), own in rows.items():
        learners[learner][number] = _screen_columns(own, start)
    return learners


def _number(text: str) -> float | None:
    try:
        return float(text.strip("[]"))
    except ValueError:
        return None


def _time(line: str) -> dict[str, float]:
    try:
        match = _STAMP.search(line)
        stamp = match and datetime.fromisoformat(f"{match[1]}T{match[2]}+00:00")
    except ValueError:
        return {}
    return {"Time": stamp.timestamp()} if stamp else {}


def _screen_columns(rows: list[dict[str, float]], start: float) -> Columns:
    logged = {str(name): column.to_numpy(float) for name, column in pd.DataFrame(rows).items()}
    steps, time = logged.get("Steps"), logged.pop("Time", None)
    training = logged.get("In heatup", np.ones(len(rows))) == 0
    follows = np.diff(logged["Episode"], prepend=0) == 1
    with np.errstate(invalid="ignore"):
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
