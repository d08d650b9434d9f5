"""Which rows and columns of a trial matter most, when not all can be kept."""

import numpy as np

from analysis_helpers.experiments.formats.ray import standard_columns
from analysis_helpers.experiments.formats.ray_files import RAY_NAMES
from analysis_helpers.experiments.trials import Columns

ESSENTIAL_COLUMNS = {"training_iteration", "event_step", "event_time"}.union(*RAY_NAMES.values())
TEXT_OR_TIMING, METRIC, RETURN = 0, 1, 2
# Each has its best and worst row kept, so this bounds the smallest possible archive.
MOST_TUNED_METRICS = 20
# Rows ranked in one round, as a share of those ranked before. Less is finer, and slower.
GROWTH = 0.25
_TIMING_WORDS = ("time", "perf/", "throughput", "_restore")
_EXTREME_RETURNS = ("reward_max", "return_max", "reward_min", "return_min")


def column_worth(name: str, numbers: Columns) -> int:
    if name not in numbers or any(word in name for word in _TIMING_WORDS):
        return TEXT_OR_TIMING
    return RETURN if "reward" in name or "return" in name else METRIC


def rows_by_importance(numbers: Columns, most: int) -> tuple[np.ndarray, int]:
    """Row positions, those that matter most first, and how many of them must be kept.

    After the ends and extremes, two kinds of round take turns. One halves the longest gaps, so
    that no part of the run goes blank. The other adds the rows that straight lines between kept
    rows miss by most, as the Ramer-Douglas-Peucker algorithm does.
    """
    standard = standard_columns(numbers)
    count = len(standard["step"])
    returns = [standard[name] for name in ("episode_return", "evaluation_return")]
    returns = [curve for curve in returns if np.isfinite(curve).any()]
    order = _required_rows(numbers, returns, count)
    required, follow_shape = len(order), False
    while len(order) < min(count, most):
        kept = np.sort(order)
        need = _line_errors(returns, kept, count) if follow_shape else np.zeros(count)
        if not need.any():
            need = _distances(kept, count)
        order += _neediest_in_each_gap(need, kept)[: int(GROWTH * len(order)) + 1].tolist()
        follow_shape = not follow_shape
    return np.array(order), required


def _required_rows(numbers: Columns, returns: list[np.ndarray], count: int) -> list[int]:
    """The first and last rows, and the first, last, best and worst of each return."""
    if returns:
        names = [n for n in numbers if n.endswith(_EXTREME_RETURNS) and "policy" not in n]
    else:  # Not RLlib: any metric may be the one that was tuned.
        names = [n for n in numbers if column_worth(n, numbers) >= METRIC][:MOST_TUNED_METRICS]
    rows = [0, count - 1]
    for values in returns + [numbers[name] for name in names]:
        if not np.isnan(values).all():
            rows += [int(np.nanargmax(values)), int(np.nanargmin(values))]
    for curve in returns:
        logged = np.flatnonzero(~np.isnan(curve))
        rows += [int(logged[0]), int(logged[-1])]
    return list(dict.fromkeys(rows))


def _distances(kept: np.ndarray, count: int) -> np.ndarray:
    """How many rows lie between each row and the nearest kept one."""
    rows = np.arange(count)
    after = kept.searchsorted(rows)
    before = np.maximum(after - 1, 0)
    return np.minimum(kept[after] - rows, rows - kept[before])


def _line_errors(curves: list[np.ndarray], kept: np.ndarray, count: int) -> np.ndarray:
    """How far each row lies from the lines between kept rows, as a share of the curve's range."""
    errors = np.zeros(count)
    for curve in curves:
        finite = np.isfinite(curve)
        known = kept[finite[kept]]
        if len(known) and (span := np.ptp(curve[finite])):
            line = np.interp(np.arange(count), known, curve[known])
            errors = np.fmax(errors, np.where(finite, np.abs(curve - line) / span, 0))
    errors[kept] = 0
    return errors


def _neediest_in_each_gap(need: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """One row from each gap between kept rows, in order of falling need."""
    ranked = np.argsort(-need, kind="stable")[: np.count_nonzero(need)]
    _, first_of_gap = np.unique(kept.searchsorted(ranked), return_index=True)
    return ranked[np.sort(first_of_gap)]
