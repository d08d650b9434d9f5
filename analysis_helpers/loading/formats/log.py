"""Simulator and trainer logs: split the trace rows from the rest, and one job from the next."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from analysis_helpers.common.screen_lines import COLOUR
from analysis_helpers.loading.formats import events, log_facts, trace
from analysis_helpers.loading.formats.wrappers import Stream
from analysis_helpers.loading.records import Event, Record
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.threads import in_threads

MARKER = b"SIM_TRACE_LOG:"
_ROW = re.compile(MARKER + rb"([^\n]*)")
_EPISODE = re.compile(MARKER + rb"(\d{1,9}),")
_CHUNK = 4 * 2**20
_NOT_A_PRINT = re.compile(
    r"Training>|Testing>|Checkpoint|Reset agent|\[s3\]|\[BestModel|\[ ?(INFO|WARN|ERROR|DEBUG)"
    r"|s3://|s3 bucket|arn:aws|^## "
)


class Log(NamedTuple):
    """One launch of one container."""

    record: Record
    rows: Columns
    bad_lines: list[int]


def read_log(stream: Stream) -> Iterator[Log]:
    """Read a plain log. A simulator that was restarted into it gives one Log per launch."""
    first_line = 0
    for start, end in _launches(stream.text):
        rows, rest, bad = _split_rows(stream.text, start, end)

        def file_line(line: int, before: int = first_line) -> int:
            return stream.numbers[before + line - 1] if stream.numbers else before + line

        facts = log_facts.read_facts(rest)
        found = events.read_events(rest, facts.private_names or [], rows["time"][:1])
        record = Record(
            "log",
            facts,
            container=stream.container,
            began=log_facts.first_stamp(rest),
            span=(start, end),
            events=[
                Event(
                    e["side"], e["event"], file_line(e["line"]), e["time"], e["message"], e["sure"]
                )
                for e in found
            ],
            trainer_lines=log_facts.trainer_lines(rest, has_rows=len(rows["step"]) > 0),
        )
        yield Log(record, rows, [file_line(line) for line in bad])
        first_line += rest.count(b"\n") if end < len(stream.text) else 0


def _launches(text: bytes) -> Iterator[tuple[int, int]]:
    """Cut where the episode number goes back to the start and stays there."""
    start = 0
    for opening in re.finditer(MARKER + rb"0,1,", text):
        before = text.rfind(MARKER, start, opening.start())
        if text.startswith(MARKER + b"0,0,", max(before, 0)):  # 2019 opens with step 0.
            before = text.rfind(MARKER, start, before)
        last = _EPISODE.match(text, before) if before >= 0 else None
        if not last:
            continue
        after = text.find(b"\n", before) + 1
        cut = events.launch_start(text, after, opening.start())
        if int(last[1]) == 0 and cut is None:
            continue  # A spare reset, or a second car.
        first = _EPISODE.search(text, start)
        if first and int(first[1]) > int(last[1]):
            continue  # An export with the newest lines first.
        # If the earlier episode goes on, this is a second worker joining a merged log.
        following = [int(row[1]) for row in islice(_EPISODE.finditer(text, opening.start()), 6)]
        if int(last[1]) == 0 or int(last[1]) not in following:
            yield start, cut or after
            start = cut or after
    yield start, len(text)


def _split_rows(text: bytes, start: int, end: int) -> tuple[Columns, bytes, list[int]]:
    """The trace, the text without it but with all its line ends, and the bad rows' lines."""
    rests: list[bytes] = []

    def chunks() -> Iterator[tuple[int, list[bytes]]]:
        at = start
        while at < end:
            stop = text.find(b"\n", min(at + _CHUNK, end) - 1, end) + 1 or end
            parts = _ROW.split(memoryview(text)[at:stop])
            rests.append(b"\0".join(parts[::2]))  # A zero byte stands for each row.
            yield at, parts[1::2]
            at = stop

    parts, bad, line, counted = [], [], 1, start
    for at, parsed in in_threads(lambda chunk: (chunk[0], _parse(chunk[1])), chunks()):
        parts.append(parsed.rows)
        unsound = set(parsed.bad.tolist())
        for place, row in enumerate(islice(_ROW.finditer(text, at), max(unsound, default=-1) + 1)):
            if place in unsound:
                line += text.count(b"\n", counted, row.start())
                counted = row.start()
                bad.append(line)
    return trace.join([part for part in parts if len(part["step"])]), b"".join(rests), bad


def _parse(lines: list[bytes]) -> trace.Parsed:
    sample = lines[:: len(lines) // 9 + 1]
    layouts = Counter(layout for line in sample if (layout := trace.logged_layout(line)))
    if not layouts:
        return trace.Parsed(trace.no_rows(), np.arange(len(lines)))
    layout = max(layouts, key=lambda layout: (layouts[layout], len(layout)))
    parsed = trace.parse_lines(lines, layout)
    if not len(parsed.bad):
        return parsed
    # Colour codes, quotes, another thread's print or even the next row can trail a sound row.
    unsound, mended, origins = set(parsed.bad.tolist()), [], []
    for at, line in enumerate(lines):
        rows = [_trimmed(row, layout) for row in line.split(MARKER)] if at in unsound else [line]
        mended += rows
        origins += [at] * len(rows)
    rows_read, bad = trace.parse_lines(mended, layout)
    return trace.Parsed(rows_read, np.array(origins, int)[bad])


def _trimmed(row: bytes, layout: trace.Layout) -> bytes:
    fields = re.split(rb'[\x1b"\t\r\\]', row, maxsplit=1)[0].rstrip().split(b",")
    return b",".join(fields[: len(layout)] if layout[-1] == "" else fields)


def read_prints(text: bytes, episode: int) -> dict[int, str]:
    """What the reward function printed before each step of one episode."""
    prints = {}
    for row in re.finditer(MARKER + rb"%d,(\d{1,9})," % episode, text):
        line_start = text.rfind(b"\n", 0, row.start()) + 1
        previous = text.rfind(MARKER, max(line_start - 20_000, 0), line_start)
        between = text[previous if previous >= 0 else max(line_start - 20_000, 0) : line_start]
        lines = COLOUR.sub("", between.decode(errors="replace")).splitlines()[1:]
        own: list[str] = []
        for line in (log_facts.PREFIX.sub("", line).rstrip() for line in lines):
            if not _NOT_A_PRINT.search(line):
                own.append(line)
            elif int(row[1]) <= 1:
                own = []  # What came before belongs to the start-up, or to an untraced evaluation.
        if printed := "\n".join(filter(None, own)):
            prints[int(row[1])] = printed
    return prints
