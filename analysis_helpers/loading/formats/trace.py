"""Comma-separated trace rows to columns. CSVs and logs both end up here."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from analysis_helpers.run.steps import CODE, STATUSES, is_unix_time
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.threads import in_threads

# The simulator's names, in its order, and ours. A log has them by position, a CSV by header.
FIELDS = {
    **{"episode": "episode", "steps": "step", "x": "x", "y": "y", "yaw": "heading"},
    **{"steer": "steering", "throttle": "throttle", "action": "action", "reward": "reward"},
    **{"done": "done", "all_wheels_on_track": "on_track", "progress": "progress"},
    **{"closest_waypoint": "waypoint", "track_len": "track_length", "tstamp": "time"},
    **{"episode_status": "status", "pause_duration": "", "obstacle_crash_counter": ""},
    "wall_clock": "wall_clock",
}
DTYPES = {
    **{"episode": "i4", "step": "i4", "action": "i2", "waypoint": "i2", "status": "i1"},
    **dict.fromkeys(["x", "y", "heading", "steering", "throttle", "reward", "progress"], "f8"),
    **{"time": "f8", "track_length": "f4", "done": "?", "on_track": "?"},
}
# A larger number is garbled, and would not fit its column's type.
_LARGEST = {"action": 32000, "waypoint": 32000, "time": 1e11}
_LARGEST_OTHER = 1e9
_LARGEST_REWARD = 1e100  # Sums and squares of larger ones would overflow.
_LOGGED_ROUNDING = 0.006  # Just over half of a log's last decimal of steering and throttle.
_HALF_TURN, _QUARTER_TURN = 3.15, 1.6  # Radians, rounded up.
_UNKNOWN, _GARBLED = -1, -2  # In place of a status's or an action's code.
_TYPES = {
    "done": pa.bool_(),
    "on_track": pa.bool_(),
    "status": pa.dictionary(pa.int32(), pa.utf8()),
}
_PAIR = ("pair", "pair_end")
_TYPES |= dict.fromkeys(_PAIR, pa.utf8())
_FLAG = "(?:True|False|TRUE|FALSE|true|false|0|1)"
_PATTERNS = {"done": _FLAG, "on_track": _FLAG, "status": r"[A-Za-z_ ]+", "": r"[^,\r]*"}
_PATTERNS |= {"pair": r"\[[ -+\--~]+", "pair_end": r"[ -+\--~]+\]"}  # ASCII but the comma.
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
# A reward function can return anything, and its step was driven all the same.
_NO_NUMBER = r"(?i:[-+]?(?:nan|inf|infinity)|none|null|n/?a|#[a-z/0]+[!?]?|)"
_PATTERNS["reward"] = f"(?:{_NUMBER}|{_FLAG}|{_NO_NUMBER})"

Layout = tuple[str, ...]  # Our name for each field of a row; "" for one that is not needed.


class Parsed(NamedTuple):
    rows: Columns
    bad: np.ndarray  # Positions of the lines that were not trace rows.


def layout_of(names: list[str], row: list[str], pair: Layout = ("", "")) -> Layout:
    """Fit field names to a sample row. An unquoted `[a, b]` action takes two fields."""
    names = list(names)
    at = names.index("action")
    if at < len(row) and row[at].lstrip().startswith("["):
        names[at : at + 1] = pair[:1] if row[at].rstrip().endswith("]") else pair
    return tuple(names[: len(row)] + [""] * (len(row) - len(names)))


def logged_layout(line: bytes) -> Layout | None:
    """The layout of a row that has no header, or None if it is too short to be one."""
    row = line.decode(errors="replace").split(",")
    layout = layout_of(list(FIELDS.values()), row, _PAIR)
    if "time" not in layout:
        return None
    if "status" in layout and not re.match("[a-z]", row[at := layout.index("status")]):
        return layout[:at] + ("",) * (len(layout) - at)  # 2019, with a patch's extra fields.
    return layout


def parse_block(block: bytes | pa.Buffer, layout: Layout) -> Columns | None:
    """The columns of a block of rows, or None unless every line of it is sound."""
    try:
        rows, sound = _parse(block, layout, _TYPES)
    except pa.ArrowInvalid:
        return None
    return rows if sound.all() else None


def parse_lines(lines: list[bytes], layout: Layout) -> Parsed:
    """The columns of the sound lines, and the positions of the others."""
    rows = parse_block(b"\n".join(lines) + b"\n", layout)
    if rows is not None and len(rows["step"]) == len(lines):
        return Parsed(rows, np.empty(0, int))
    pattern = "^" + ",".join(_PATTERNS.get(name, _NUMBER) for name in layout) + "\r?$"
    fits = pc.match_substring_regex(pa.array(lines, pa.large_binary()), pattern)
    good = fits.to_numpy(zero_copy_only=False).copy()
    if not good.any():
        return Parsed(no_rows(), np.arange(len(lines)))
    block = b"\n".join(lines[at] for at in np.flatnonzero(good)) + b"\n"
    rows, sound = _parse(block, layout, _TYPES | {"reward": pa.utf8()})
    good[good] = sound
    return Parsed(take(rows, sound), np.flatnonzero(~good))


def _parse(
    block: bytes | pa.Buffer, layout: Layout, types: dict[str, pa.DataType]
) -> tuple[Columns, np.ndarray]:
    used = [name for name in layout if name]
    table = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(
            column_names=[name or f"_{at}" for at, name in enumerate(layout)],
            use_threads=False,  # Callers run whole blocks side by side, which is faster.
            block_size=min(len(block) + 1, 2**30),
        ),
        csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types={name: types.get(name, pa.float64()) for name in used},
            include_columns=used,
            null_values=[],
        ),
    )
    sound = np.ones(len(table), bool)
    rows = {name: np.full(len(table), _UNKNOWN, DTYPES[name]) for name in ("action", "status")}
    for name in [name for name in used if name not in _PAIR]:
        column = table[name].combine_chunks()
        if name == "status":
            codes = np.array([_status_code(word) for word in column.dictionary.to_pylist()], "i1")
            rows[name] = codes[column.indices.to_numpy()]
            sound &= rows[name] != _GARBLED
            continue
        if name == "reward":
            rows |= _rewards(column)
            continue
        values = column.to_numpy(zero_copy_only=False)
        if name not in _TYPES and name != "wall_clock":
            fits = np.abs(values) < _LARGEST.get(name, _LARGEST_OTHER)
            if not fits.all():
                sound &= fits
                values = np.where(fits, values, 0)
        rows[name] = values.astype(DTYPES.get(name, "f8"), copy=False)
    if "pair" in layout:
        _from_pair(rows, [table[name].combine_chunks() for name in _PAIR if name in layout])
    if "status" not in layout:
        _from_radians(rows)
        # The clock is the last field, so a row cut short still parses.
        sound &= is_unix_time(rows["time"]) | ~is_unix_time(np.median(rows["time"]))
    _derive_status(rows)
    return rows, sound


def _rewards(cells: pa.Array) -> Columns:
    """True is 1, as to Python. `odd_reward` marks the cells that were no finite number."""
    flags = False
    if cells.type == pa.utf8():
        text = pc.replace_substring(pc.ascii_lower(cells), "true", "1")
        text = pc.replace_substring(text, "false", "0")
        flags = pc.match_substring_regex(cells, "(?i)true|false").to_numpy(zero_copy_only=False)
        cells = pc.replace_substring_regex(text, f"^{_NO_NUMBER}$", "nan").cast(pa.float64())
    values = cells.to_numpy()
    missing = ~(np.abs(values) < _LARGEST_REWARD)
    values = np.where(missing, np.nan, values) if missing.any() else values
    return {"reward": values, "odd_reward": missing | flags}


def _status_code(word: str) -> int:
    """A status that is unknown may be newer than this code. One that is cut short is garbled."""
    word = word.strip().lower().replace(" ", "_")
    garbled = any(status.startswith(word) for status in STATUSES) or re.search("[^a-z_]", word)
    return CODE.get(word, _GARBLED if garbled else _UNKNOWN)


def _from_pair(rows: Columns, halves: list[pa.Array]) -> None:
    """A log rounds steering and throttle to two decimals, but not the pair that repeats them."""
    halves = [pc.ascii_trim(half, "[] ") for half in halves]
    try:
        if len(halves) == 1:
            words = pc.ascii_split_whitespace(halves[0])
            halves = [pc.list_element(words, at) for at in (0, 1)]
        exact = [half.cast(pa.float64()).to_numpy() for half in halves]
    except pa.ArrowInvalid:
        return
    for name, values in zip(("steering", "throttle"), exact, strict=True):
        agree = np.abs(values - rows[name]) < _LOGGED_ROUNDING
        rows[name] = np.where(agree, values, rows[name])


def _from_radians(rows: Columns) -> None:
    # A later CSV whose status column was deleted has no status either, but is in degrees.
    heading, steering = np.abs(rows["heading"]), np.abs(rows["steering"])
    if np.median(heading) < _HALF_TURN and steering.max() < _QUARTER_TURN:
        rows["heading"] = np.degrees(rows["heading"])
        # Two decimals of a radian leave the angle 0.3 degrees out, and actions were whole degrees.
        rows["steering"] = np.degrees(rows["steering"]).round()


def _derive_status(rows: Columns) -> None:
    unknown = rows["status"] == _UNKNOWN
    if unknown.any():
        done, on_track = rows["done"], rows["on_track"]
        cases = {
            "lap_complete": rows["progress"] >= 100,
            "off_track": done & ~on_track,
            "immobilized": done,  # Being stuck was the only other way to end.
            "prepare": rows["step"] == np.where(is_unix_time(rows["time"]), 0, 1),
        }
        derived = np.select(list(cases.values()), [CODE[name] for name in cases], 0)
        rows["status"] = np.where(unknown, derived, rows["status"]).astype("i1")


def no_rows() -> Columns:
    return {name: np.empty(0, dtype) for name, dtype in DTYPES.items()}


def take(rows: Columns, which: np.ndarray | slice) -> Columns:
    return {name: column[which] for name, column in rows.items()}


def join(parts: list[Columns]) -> Columns:
    """Rows end to end, with the columns that all parts have."""
    if len(parts) == 1:
        return parts[0]
    parts = parts or [no_rows()]
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    columns = ([part[name] for part in parts] for name in shared)
    return dict(zip(shared, in_threads(np.concatenate, columns), strict=True))


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each stretch of equal values begins."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])
