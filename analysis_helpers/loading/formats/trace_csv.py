"""Trace CSVs, as the simulator writes them and as spreadsheets save them again."""

import codecs
import csv
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.loading.formats import trace

_REQUIRED = list(trace.FIELDS)[:15]
_HEADER = re.compile(rb"(?:^|\r)[^\r\n]*?all[_ ]wheels[_ ]on[_ ]track[^\r\n]*", re.I | re.M)
_PLAIN_START = b"episode,steps,X,Y,yaw,steer,throttle,action,reward,done,all_wheels_on_track,"
_BARE_ROW = re.compile(rb"\d+,\d+(\.0)?,(-?[\d.]+,){5}[^\n]{0,200}(True|False),(True|False),")


class Body(NamedTuple):
    layout: trace.Layout
    rows: memoryview


class Lines(NamedTuple):
    parsed: trace.Parsed
    numbers: list[int]  # The file's number for each line that was tried.
    headers: list[int]  # And for each repeat of the header.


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


def read_trace_csv(data: bytes) -> Lines:
    """Read one file line by line."""
    lines = data.replace(codecs.BOM_UTF8, b"").splitlines()  # Joined files each bring a mark.
    if _BARE_ROW.match(data):
        layout = trace.logged_layout(lines[0])
        if layout is None:
            raise UnreadableError("Its first row is cut short.")
        rows = {number: line for number, line in enumerate(lines, 1) if line.strip(b", ")}
        return Lines(trace.parse_lines(list(rows.values()), layout), list(rows), [])
    top = next(at for at, line in enumerate(lines) if _HEADER.search(line[:4096]))
    headers = [number for number, line in enumerate(lines, 1) if line == lines[top]][1:]
    rows = {n: line for n, line in enumerate(lines[top:], top + 1) if line and line != lines[top]}
    if body := plain_body(data):
        parsed = trace.parse_lines(list(rows.values()), body.layout)
        if not len(parsed.bad):
            return Lines(parsed, list(rows), headers)
    return Lines(*_read_resaved(lines[top].decode(errors="replace"), rows), headers)


def _read_resaved(header: str, lines: dict[int, bytes]) -> tuple[trace.Parsed, list[int]]:
    delimiter = _delimiter(header) or ","
    names = _names(header, delimiter)
    if missing := [field for field in _REQUIRED if trace.FIELDS[field] not in names]:
        raise UnreadableError(f"It has no column {', '.join(missing)}.")
    if twice := {name for name, count in Counter(names).items() if name and count > 1}:
        raise UnreadableError(f"It has more than one column for {', '.join(sorted(twice))}.")
    rows = {
        number: cells
        for number, line in lines.items()
        if any(cells := _cells(line.decode(errors="replace"), delimiter))
    }
    if not rows:
        return trace.Parsed(trace.no_rows(), np.empty(0, int)), []
    sample = sorted(list(rows.values())[:5], key=len)[min(len(rows), 5) // 2]
    layout = trace.layout_of(names, sample + [""] * (len(names) - len(sample)))
    if not _is_whole(layout):
        raise UnreadableError("Its rows do not fit its header.")
    width = max(at for at, name in enumerate(layout) if name) + 1
    # A row with more cells than the others may have shifted, so it keeps them and is refused.
    plain = [
        ",".join(cells if any(cells[len(layout) :]) else cells[:width]).encode()
        for cells in rows.values()
    ]
    return trace.parse_lines(plain, layout[:width]), list(rows)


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
