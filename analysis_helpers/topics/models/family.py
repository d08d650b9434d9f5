"""The family tree: what each clone changed, and what came of it."""

from difflib import unified_diff
from typing import Any

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import NoDataError
from analysis_helpers.common.wording import counted, listed
from analysis_helpers.run.run import Run, as_runs
from analysis_helpers.topics.models.courses import courses
from analysis_helpers.topics.models.lineage import (
    ancestry,
    cloned_checkpoint,
    main_runs,
    parents_of,
)
from analysis_helpers.topics.models.settings import changed_actions, changed_settings, untold
from analysis_helpers.topics.training.performance import (
    LATE_EPISODES,
    blocks_of,
    iterations_holding,
    performance_of,
)

OPENING_EPISODES = 20  # One usual iteration, which a clone drives just as its parent would.
MOST_NAMED = 2  # Changed settings. More are only counted, to fit a cell.
COLUMNS = [
    *("model", "parent", "from_checkpoint", "generation", "track", "iterations", "changes"),
    *("lap_time_before", "lap_time", "exits_per_lap_before", "exits_per_lap", "before_from"),
    *("settings_changed", "actions_changed", "reward_diff", "not_compared", "parent_id"),
]


def family(runs: Run | list[Run]) -> pd.DataFrame:
    """A row per model, each clone under its `parent`. docs/family.md describes the columns.

    `lap_time` (flying, in seconds) and `exits_per_lap` are from the end of its training, and those
    `_before` are from the parent at `from_checkpoint`. No reward function is run.
    """
    runs = as_runs(runs)
    names = main_runs(runs)
    parents, tracks = parents_of(list(names)), courses(list(names))
    lines = {run: [names[each] for each in reversed(ancestry(run, parents))] for run in names}
    rows = []
    for run in sorted(names, key=lines.__getitem__):
        driven, parent = _driven(run), parents.get(run)
        row = {
            "model": names[run],
            "from_checkpoint": cloned_checkpoint(run),
            "generation": len(lines[run]) - 1,
            "track": tracks[run],
            "iterations": len(driven) if run.kind == "training" else 0,
            "parent_id": run.settings.parent,
            **_figures(_latest(driven)),
        }
        if parent:
            row |= {"parent": names[parent], **_changes(parent, run, names)}
        if run.settings.parent and run.kind == "training":
            row |= _before(run, parent if parent and tracks[parent] == tracks[run] else None)
        rows.append(row)
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"from_checkpoint": "Int64"})
    words = ["changes", "before_from", "settings_changed", "actions_changed", "reward_diff"]
    for name in [*words, "not_compared"]:
        table[name] = table[name].astype(object).where(table[name].notna(), "")
    return table


def _changes(parent: Run, clone: Run, names: dict[Run, str]) -> dict[str, str]:
    settings, actions = changed_settings(parent, clone), changed_actions(parent, clone)
    diff, unknown = "", untold(parent, clone)
    if parent.settings.reward_code and clone.settings.reward_code:
        old, new = (
            [line.rstrip() for line in run.settings.reward_code.strip().splitlines()]
            for run in (parent, clone)
            if run.settings.reward_code
        )
        diff = "\n".join(unified_diff(old, new, names[parent], names[clone], n=2, lineterm=""))
    actions_words = (
        "action ranges" if clone.settings.continuous else counted(len(actions), "action")
    )
    named = list(settings) if len(settings) <= MOST_NAMED else [counted(len(settings), "setting")]
    changed = [name for name, differs in (("reward", diff), (actions_words, actions)) if differs]
    return {
        "changes": listed(changed + named) or ("nothing known" if unknown else "nothing"),
        "settings_changed": "\n".join(f"{name}: {change}" for name, change in settings.items()),
        "actions_changed": "\n".join(f"{name}: {change}" for name, change in actions.items()),
        "reward_diff": diff,
        "not_compared": listed(unknown),
    }


def _before(clone: Run, parent: Run | None) -> dict[str, Any]:
    """The parent up to the cloned checkpoint, if it drove this track. Else the clone's start."""
    earlier = pd.DataFrame()
    if parent and parent.kind == "training" and len(driven := _driven(parent)):
        given, first = cloned_checkpoint(clone), parent.settings.first_checkpoint
        last = driven["iteration"].max() if given is None or first is None else given - first
        if last <= driven["iteration"].max() + 1:  # Otherwise its logs stop too early.
            earlier = driven[driven["iteration"] <= last]
    if len(earlier):
        return {"before_from": "parent", **_figures(_latest(earlier), "_before")}
    if len(driven := _driven(clone)):
        opening = driven.head(iterations_holding(driven, OPENING_EPISODES))
        return {"before_from": "own start", **_figures(opening, "_before")}
    return {}


def _driven(run: Run) -> pd.DataFrame:
    try:
        return performance_of(run)
    except NoDataError:
        return pd.DataFrame()


def _latest(driven: pd.DataFrame) -> pd.DataFrame:
    """Enough for an exit rate, but never the first half of the training."""
    if driven.empty:
        return driven
    return driven.tail(min(iterations_holding(driven, LATE_EPISODES), (len(driven) + 1) // 2))


def _figures(driven: pd.DataFrame, ending: str = "") -> dict[str, float]:
    lap_time = exits = np.nan
    if len(driven):
        pooled = blocks_of(driven, most=1).iloc[0]
        lap_time, exits = pooled["lap_time"], pooled["exits"] / pooled["driven"]
    return {f"lap_time{ending}": lap_time, f"exits_per_lap{ending}": exits}
