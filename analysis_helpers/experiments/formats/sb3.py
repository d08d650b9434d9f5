"""Stable-Baselines3: monitor files and the logger's progress.csv."""

import re

import numpy as np

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.experiments.formats.tables import read_numbers, read_table
from analysis_helpers.experiments.trials import Columns, with_standard_columns


def read_monitor(data: bytes, notes: list[str]) -> tuple[Columns, float | None, str | None]:
    """One environment's episodes, when it started (Unix seconds), and its name."""
    table = read_table(data)
    if table.layout != "monitor":
        raise UnreadableError("Its header has no columns r, l and t.")
    logged = read_numbers(table)
    notes += table.notes
    # Not json.loads: a spreadsheet splits this line into cells and doubles its quotes.
    start = re.search(r't_start"*: *(\d+(?:\.\d+)?)', table.preamble)
    env = re.search(r'env_id"*: *"+([^"]+)"', table.preamble)
    if not {"r", "l"} <= logged.keys():
        return {}, None, None
    columns = with_standard_columns(
        logged,
        step=np.nancumsum(logged["l"]),
        episode=np.arange(1.0, len(logged["l"]) + 1),
        time=logged.get("t"),
        episode_return=logged["r"],
        episode_length=logged["l"],
    )
    return columns, float(start[1]) if start else None, env[1] if env else None


def read_progress(data: bytes, notes: list[str]) -> Columns:
    """A row per dump of the logger."""
    table = read_table(data)
    logged = read_numbers(table)
    notes += table.notes
    if not logged:
        return {}
    return with_standard_columns(
        logged,
        step=logged.get("time/total_timesteps"),
        episode=logged.get("time/episodes"),
        time=logged.get("time/time_elapsed"),
        episode_return=logged.get("rollout/ep_rew_mean"),
        evaluation_return=logged.get("eval/mean_reward"),
        episode_length=logged.get("rollout/ep_len_mean"),
    )
