"""Trace CSVs, as the simulator writes them and as spreadsheets save them again."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from analysis_helpers.common import spreadsheet
from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.loading.formats import joined, trace
from analysis_helpers.loading.formats.log import MARKER
from analysis_helpers.loading.records import Found, Record

_REQUIRED = list(trace.FIELDS)[: list(trace.FIELDS).index("tstamp") + 1]  # Every era has these.
_FEWEST_KNOWN_NAMES = 8  # Over half of them, so that a trace that lacks some is told which.
_HEADER_BYTES = 2**13
_QUOTING_BYTES = 100_000  # A log that quotes a CSV's header shows a trace line by then.
_MOST_BAD_SHARE, _FEW_BAD_ROWS = 0.1, 2  # Past both, the rows left would be a biased sample.
_SAMPLE_ROWS = 5  # Enough to outvote a cut row or two.
_PLAIN_START = b"episode,steps,X,Y,yaw,steer,throttle,action,reward,done,all_wheels_on_track,"
_BARE_ROW = re.compile(rb"\d+,\d+(\.0)?,(-?[\d.]+,){5}[^\n]{0,200}(True|False),(True|False),")
_FINE_CLOCK = re.compile(r"\d+\.\d\d+\s*")
_NO_BREAKS = bytes.maketrans(b"\r\n", b"??")
# A clock in tenths of a second gives a third of the steps the time of the step before.
_ROUNDED_SHARE, _FEWEST_REPEATS = 0.1, 3


class Body(NamedTuple):
    layout: trace.Layout
    rows: memoryview


class _Lines(NamedTuple):
    parsed: trace.Parsed
    numbers: list[int]  # The file's number for each line that was tried.
    headers: list[int]  # And for each repeat of the header.


def plain_body(data: bytes) -> Body | None:
    """The rows of a file that looks untouched, ready to be parsed in bulk with others."""
    if not (data.startswith(_PLAIN_START) and data.endswith(b"\n")):
        return None
    start = data.find(b"\n") + 1
    first = _row_at(data, start)
    layout = trace.layout_of(_plain_names(data[:start]), first)
    if not _is_whole(layout):
        return None
    clock = layout.index("time")
    ends = first, _row_at(data, data.rfind(b"\n", 0, -1) + 1)
    if not any(_FINE_CLOCK.fullmatch(cell) for row in ends for cell in row[clock : clock + 1]):
        return None
    return Body(layout, memoryview(data)[start:])


def read_trace_csv(data: bytes) -> Iterator[Found]:
    """Read one file line by line. Yields nothing if it is no trace CSV."""
    header = _find_header(data)
    if not (header or _BARE_ROW.match(data)) or MARKER in data[:_QUOTING_BYTES]:
        return
    spreadsheet.require_few_lines(data)
    lines = (_read_joined(data) or _read_resaved(data, header)) if header else _read_bare(data)
    (rows, bad), numbers, headers = lines
    _require_fine_clock(rows["time"])
    if len(bad) > max(_FEW_BAD_ROWS, _MOST_BAD_SHARE * len(numbers)):
        line = data.splitlines()[numbers[bad[0]] - 1][:300].decode(errors="replace")
        raise UnreadableError(
            f"{len(bad):,} of its {len(numbers):,} rows have a cell that is empty or not a"
            f" plain number. The first is line {numbers[bad[0]]}: {line}"
        )
    yield Found(bad_lines=[numbers[at] for at in bad])
    if not len(rows["step"]):
        raise UnreadableError("It has a header but no steps.")
    after_headers = np.searchsorted(np.delete(numbers, bad), headers)
    if parts := joined.take_apart(rows, after_headers[after_headers < len(rows["step"])].tolist()):
        rows = trace.take(rows, np.concatenate([part.rows for part in parts]))
        records = [Record("csv", car=part.car) for part in parts]
        yield Found(records, rows, [len(part.rows) for part in parts])
        if (cars := parts[-1].car + 1) > 1:
            doubt = (
                f"It joins the traces of {cars} workers or jobs, and no row says whose it is. They"
                " were told apart by their clocks and order: the separate files would be surer."
            )
            yield Found(doubts=[doubt])
    else:
        yield Found([Record("csv")], rows, [len(rows["step"])])


def _read_bare(data: bytes) -> _Lines:
    """Rows that were cut out of a log, and have no header."""
    rows = {number: line for number, line in _numbered_lines(data) if line.strip(b", ")}
    layout = trace.logged_layout(rows[1])
    if layout is None:
        raise UnreadableError("Its first row is cut short.")
    return _Lines(trace.parse_lines(list(rows.values()), layout), list(rows), [])


def _read_joined(data: bytes) -> _Lines | None:
    """The simulator's own rows, joined or out of order. They need no splitting into cells."""
    body = plain_body(data)
    if body is None:
        return None
    (_, header), *lines = _numbered_lines(data)
    rows = {number: line for number, line in lines if line and line != header}
    parsed = trace.parse_lines(list(rows.values()), body.layout)
    headers = [number for number, line in lines if line == header]
    return None if len(parsed.bad) else _Lines(parsed, list(rows), headers)


def _read_resaved(data: bytes, header: spreadsheet.Header) -> _Lines:
    names = _our_names(header.names)
    if missing := [field for field in _REQUIRED if trace.FIELDS[field] not in names]:
        raise UnreadableError(f"It has no column {', '.join(missing)}.")
    if twice := {name for name, count in Counter(names).items() if name and count > 1}:
        raise UnreadableError(f"It has more than one column for {', '.join(sorted(twice))}.")
    sheet = spreadsheet.read_sheet(data, header)
    rows = sheet.rows()
    if not rows:
        return _Lines(trace.Parsed(trace.no_rows(), np.empty(0, int)), [], [])
    by_length = sorted(islice(rows.values(), _SAMPLE_ROWS), key=len)
    usual = by_length[len(by_length) // 2]
    layout = trace.layout_of(names, usual + [""] * (len(names) - len(usual)))
    if not _is_whole(layout):
        raise UnreadableError("Its rows do not fit its header.")
    width = max(at for at, name in enumerate(layout) if name) + 1
    # A row with more cells than the others may have shifted, so it keeps them and is refused.
    lines = [_line(row if any(row[len(layout) :]) else row[:width]) for row in rows.values()]
    return _Lines(trace.parse_lines(lines, layout[:width]), list(rows), sheet.repeated_headers)


def _require_fine_clock(time: np.ndarray) -> None:
    """Refuse a clock in tenths of a second or coarser: speeds and lap times would all be wrong."""
    if not np.allclose(time, time.round(1), rtol=0, atol=1e-5):
        return
    repeats = len(time) - len(np.unique(time))
    if repeats >= max(_ROUNDED_SHARE * len(time), _FEWEST_REPEATS):
        raise UnreadableError(
            f"Its clock, the column tstamp, was rounded (to values like {time[0]:.12g}), as happens"
            " when a spreadsheet saves it. Steps are 0.067 s apart, so their speeds and times are"
            " lost. Use the file as the simulator wrote it, or the simulator's log."
        )


def _find_header(data: bytes) -> spreadsheet.Header | None:
    def is_header(cells: list[str]) -> bool:
        names = _our_names(cells)
        return "on_track" in names and sum(map(bool, names)) >= _FEWEST_KNOWN_NAMES

    return spreadsheet.find_header(data[:_HEADER_BYTES], is_header)


def _our_names(cells: list[str]) -> list[str]:
    return [trace.FIELDS.get(re.sub(r"[\s-]", "_", cell.strip().lower()), "") for cell in cells]


@lru_cache(64)
def _plain_names(header: bytes) -> list[str]:
    return _our_names(_row_at(header, 0))


def _is_whole(layout: trace.Layout) -> bool:
    needed = {trace.FIELDS[field] for field in _REQUIRED} - {"action"}
    named = [name for name in layout if name]
    return needed <= set(named) and len(named) == len(set(named))


def _row_at(data: bytes, start: int) -> list[str]:
    return data[start : data.find(b"\n", start)].decode(errors="replace").split(",")


def _numbered_lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    lines = data.replace(codecs.BOM_UTF8, b"").splitlines()  # Joined files each bring a mark.
    return enumerate(lines, 1)


def _line(cells: list[str]) -> bytes:
    """Cells as the simulator would write them. A comma or line break in one becomes "?"."""
    line = ",".join([cell.strip().replace(",", "?") for cell in cells])
    return line.encode().translate(_NO_BREAKS)
