"""Fit a trial's table into a zip file of a given size, losing as little as can be."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.experiments.formats.cells import csv_bytes
from analysis_helpers.experiments.formats.ray import live_rows, standard_columns
from analysis_helpers.experiments.formats.ray_files import RAY_NAMES
from analysis_helpers.experiments.trials import Columns

ENOUGH_ROWS = 200  # Below this, columns go before more rows do.
ESSENTIAL = {"training_iteration", "event_step", "event_time"}.union(*RAY_NAMES.values())


@dataclass
class Packed:
    """results.zip, and the rows and columns of the table that are in it."""

    data: bytes
    rows: np.ndarray
    columns: list[str]


def pack(cells: pa.Table, rows: np.ndarray, columns: list[str]) -> Packed:
    """Zip those rows and columns as progress.csv. The same table gives the same bytes."""
    stream = io.BytesIO()
    member = zipfile.ZipInfo("progress.csv")
    member.external_attr = 0o644 << 16
    text = csv_bytes(cells.select(columns).take(rows))
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(member, text, zipfile.ZIP_DEFLATED)
    return Packed(stream.getvalue(), rows, columns)


def pack_within(cells: pa.Table, logged: Columns, limit: int) -> Packed:
    """Give up array cells first, then rows, then other columns. Ends and extremes always stay."""
    count, columns = cells.num_rows, cells.column_names
    size = {name: pc.unique(cells[name]).nbytes for name in columns}
    text = [name for name in columns if name not in logged]
    arrays = [name for name in text if pc.any(pc.starts_with(cells[name], "[")).as_py()]
    for kept in [columns] + [[n for n in columns if n not in arrays]] * bool(arrays):
        if _may_fit(cells, kept, limit):
            packed = pack(cells, np.arange(count), kept)
            if len(packed.data) <= limit:
                return packed
    columns = kept
    live = live_rows(logged, count)
    order, required = by_importance({name: values[live] for name, values in logged.items()}, limit)
    order = live[order]

    def first(rows: int, names: list[str]) -> Packed:
        return pack(cells, np.sort(order[:rows]), names)

    # The least telling columns go first: timings, then whichever cost most.
    spare = sorted(
        (name for name in columns if name not in ESSENTIAL),
        key=lambda name: (_worth(name, logged), -size[name]),
    )
    enough = max(required, min(ENOUGH_ROWS, len(order)))

    def without(dropped: int) -> list[str]:
        gone = set(spare[:dropped])
        return [name for name in columns if name not in gone]

    def fits_with(kept: int) -> bool:
        return len(first(enough, without(len(spare) - kept)).data) <= limit

    least = int(len(spare) == len(columns))
    columns = without(len(spare) - _most(fits_with, least, len(spare)))
    rows = _most(lambda rows: len(first(rows, columns).data) <= limit, required, len(order))
    packed = first(rows, columns)
    if len(packed.data) > limit:
        need = -(-len(packed.data) // 100) / 10
        raise PitwallError(f"Its first, last, best and worst rows alone need {need:g} KB.")
    return packed


def _may_fit(cells: pa.Table, columns: list[str], limit: int) -> bool:
    """False when a part of the table is already too large, which spares packing all of it."""
    rows = 256
    while rows < cells.num_rows // 2:
        if len(pack(cells, np.arange(rows), columns).data) > limit:
            return False
        rows *= 4
    return True


def _worth(name: str, logged: Columns) -> int:
    if name not in logged or any(w in name for w in ("time", "perf/", "throughput", "_restore")):
        return 0
    return 2 if "reward" in name or "return" in name else 1


def _most(fits: Callable[[int], bool], least: int, most: int) -> int:
    """The largest count that fits, or `least`. Small counts cost least, so they come first."""
    step = 64
    while least < most and fits(trial := min(least + step, most)):
        least, step = trial, step * 2
    most = min(least + step - 1, most)
    while least < most:
        middle = (least + most + 1) // 2
        least, most = (middle, most) if fits(middle) else (least, middle - 1)
    return least


def by_importance(logged: Columns, most: int) -> tuple[np.ndarray, int]:
    """Row positions, those that matter most first, and how many of them must be kept.

    After the ends and extremes, rounds take turns: one halves the longest stretches, so that no
    part of the run goes blank; the next adds the rows that straight lines miss by most.
    """
    standard = standard_columns(logged)
    count = len(standard["step"])
    curves = [standard[name] for name in ("episode_return", "evaluation_return")]
    curves = [curve for curve in curves if np.isfinite(curve).any()]
    ends = [
        logged[n]
        for n in logged
        if n.endswith(("reward_max", "return_max", "reward_min", "return_min"))
        and "policy" not in n
    ]
    if not curves:  # Not RLlib: any metric may be the one that was tuned.
        ends = [values for name, values in logged.items() if _worth(name, logged)][:20]
    must = [0, count - 1]
    for values in (values for values in curves + ends if not np.isnan(values).all()):
        must += [int(np.nanargmax(values)), int(np.nanargmin(values))]
    for curve in curves:
        must += np.flatnonzero(~np.isnan(curve))[[0, -1]].tolist()
    order = list(dict.fromkeys(must))
    required, turn = len(order), 0
    while len(order) < min(count, most):
        kept = np.sort(order)
        urgency = _misses(curves, kept, count) if turn % 2 else np.zeros(count)
        if not urgency.any():
            rows = np.arange(count)
            after = kept.searchsorted(rows)
            urgency = np.minimum(kept[after] - rows, rows - kept[np.maximum(after - 1, 0)])
        ranked = np.argsort(-urgency, kind="stable")[: np.count_nonzero(urgency)]
        _, worst = np.unique(kept.searchsorted(ranked), return_index=True)  # One for each stretch.
        order += ranked[np.sort(worst)[: len(order) // 4 + 1]].tolist()
        turn += 1
    return np.array(order), required


def _misses(curves: list[np.ndarray], kept: np.ndarray, count: int) -> np.ndarray:
    """How far each row lies from the lines between kept rows, as a share of the curve's range."""
    misses = np.zeros(count)
    for curve in curves:
        finite = np.isfinite(curve)
        known = kept[finite[kept]]
        if len(known) and (span := np.ptp(curve[finite])):
            line = np.interp(np.arange(count), known, curve[known])
            misses = np.fmax(misses, np.where(finite, np.abs(curve - line) / span, 0))
    misses[kept] = 0
    return misses
