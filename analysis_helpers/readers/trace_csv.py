"""Trace CSVs, as the simulator writes them and as spreadsheets save them again."""

import csv
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from analysis_helpers.readers import trace
from analysis_helpers.sources.files import UnreadableError

_REQUIRED = list(trace.FIELDS)[:15]
_HEADER = re.compile(rb"(?:^|\r)[^\r\n]*?all[_ ]wheels[_ ]on[_ ]track[^\r\n]*", re.I | re.M)
_PLAIN_START = b"episode,steps,X,Y,yaw,steer,throttle,action,reward,done,all_wheels_on_track,"
_BARE_ROW = re.compile(rb"\d+,\d+(\.0)?,(-?[\d.]+,){5}[^\n]{0,200}(True|False),(True|False),")


class Body(NamedTuple):
    layout: trace.Layout
    rows: memoryview


def plain_body(data: bytes) -> Body | None:
    """The rows of a file that looks untouched, ready to be parsed in bulk with others."""
    if not (data.startswith(_PLAIN_START) and data.endswith(b"\n")):
        return None
    start = data.find(b"\n") + 1
    first = data[start : data.find(b"\n", start)].decode(errors="replace").split(",")
    layout = trace.layout_of(_names(data[:start].decode(errors="replace"), ","), first)
    return Body(layout, memoryview(data)[start:]) if _is_whole(layout) else None


def is_trace_csv(data: bytes) -> bool:
    header = _HEADER.search(data[:4096])
    return bool(
        _BARE_ROW.match(data) or (header and _delimiter(header[0].decode(errors="replace")))
    )


def read_trace_csv(data: bytes) -> tuple[trace.Parsed, list[int]]:
    """Read one file line by line. Also gives the file's line number of each line tried."""
    if _BARE_ROW.match(data):
        lines = data.splitlines()
        layout = trace.logged_layout(lines[0])
        if layout is None:
            raise UnreadableError("Its first row is cut short.")
        return trace.parse_lines(lines, layout), list(range(1, len(lines) + 1))
    text = [line.decode(errors="replace") for line in data.splitlines()]
    top = next(at for at, line in enumerate(text) if _HEADER.search(line[:4096].encode()))
    delimiter = _delimiter(text[top]) or ","
    names = _names(text[top], delimiter)
    if missing := [field for field in _REQUIRED if trace.FIELDS[field] not in names]:
        raise UnreadableError(f"It has no column {', '.join(missing)}.")
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise UnreadableError(f"It has more than one column for {', '.join(sorted(twice))}.")
    rows = {
        number: cells
        for number, line in enumerate(text[top + 1 :], top + 2)
        if line != text[top] and any(cells := _cells(line, delimiter))
    }
    if not rows:
        return trace.Parsed(trace.no_rows(), np.empty(0, int)), []
    sample = sorted(list(rows.values())[:5], key=len)[min(len(rows), 5) // 2]
    layout = trace.layout_of(names, sample + [""] * (len(names) - len(sample)))
    width = max(at for at, name in enumerate(layout) if name) + 1
    if not _is_whole(layout):
        raise UnreadableError("Its rows do not fit its header.")
    # A row with more cells than the others may have shifted, so it keeps them and is refused.
    lines = [
        ",".join(cells if any(cells[len(layout) :]) else cells[:width]).encode()
        for cells in rows.values()
    ]
    return trace.parse_lines(lines, layout[:width]), list(rows)


def _is_whole(layout: trace.Layout) -> bool:
    needed = {trace.FIELDS[field] for field in _REQUIRED} - {"action"}
    named = [name for name in layout if name]
    return needed <= set(named) and len(named) == len(set(named))


def _delimiter(header: str) -> str | None:
    return next((mark for mark in ",;\t|" if sum(map(bool, _names(header, mark))) >= 8), None)


@lru_cache(64)
def _names(header: str, delimiter: str) -> list[str]:
    cells = _cells(header.strip("\r\n"), delimiter)
    return [trace.FIELDS.get(re.sub(r"[\s-]", "_", cell.lower()), "") for cell in cells]


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return ["?"]
    # Beside another separator a comma is the decimal mark. Within quotes it could also group
    # thousands, so there it is made unreadable instead of being guessed.
    comma = "?" if delimiter == "," else "."
    return [cell.strip().replace(",", comma).replace("\N{MINUS SIGN}", "-") for cell in cells]
