"""Simulator and trainer logs: split the trace rows from the rest, and one job from the next."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.screen_lines import COLOUR
from analysis_helpers.loading.formats import events, log_facts, trace
from analysis_helpers.loading.formats.wrappers import ContainerLog, unwrap
from analysis_helpers.loading.records import Found, Record
from analysis_helpers.sources.cache import Columns
from analysis_helpers.sources.threads import in_threads

MARKER = b"SIM_TRACE_LOG:"
_EPISODE = re.compile(MARKER + rb"(\d{1,9}),")
_BARE_ROWS = re.compile(rb"\n[%s\n]*\n" % events.ROW)  # Most of a log, and they state no fact.
_CHUNK = 4 * 2**20  # Bytes for one thread at a time.
_SAMPLE_ROWS = 9  # They vote on a chunk's layout.
_TURN_ROWS = 6  # Among so many rows of a merged log, a worker that is still driving has one.
_LONGEST_DIGEST = 1000
_FIRST_STEPS = 2  # Any real episode holds one of these.
_LONGEST_PRINT = 20_000  # Bytes for one step.
_NOT_A_PRINT = re.compile(
    r"Training>|Testing>|Checkpoint|Reset agent|\[s3\]|\[BestModel|\[ ?(INFO|WARN|ERROR|DEBUG)"
    r"|s3://|s3 bucket|arn:aws|^## "
)


class _Split(NamedTuple):
    """A text, parted into its trace and the rest."""

    rows: Columns
    rest: bytes  # With all its line ends, and events.ROW in place of each row.
    bad_lines: np.ndarray  # Of the rows that could not be read, from 1.
    line_ends: int


def read_plain_log(data: bytes) -> Iterator[Found]:
    """A log as the container printed it."""
    return _read(ContainerLog(data))


def read_wrapped_log(data: bytes) -> Iterator[Found]:
    """A log inside fluentd's, Docker's or CloudWatch's lines."""
    logs, bad_lines = unwrap(data)
    if bad_lines:
        yield Found(bad_lines=bad_lines)
    for log in logs:
        if log.file_lines is not None:
            yield from _read(log)


def _read(log: ContainerLog) -> Iterator[Found]:
    """A record per launch, of which a simulator that was restarted into the log has several."""
    lines_before = 0
    for span, (rows, rest, bad, line_ends) in _split_launches(log.text):
        if _is_digest(rows):
            raise UnreadableError("It quotes single steps from a log, and is not a log itself.")
        count, facts = len(rows["step"]), log_facts.read_facts(_BARE_ROWS.sub(b"\n", rest))
        record = Record(
            "log",
            facts,
            container=log.container,
            began=log_facts.first_stamp(rest),
            span=span,
            events=events.read_events(rest, facts.private_names or [], rows["time"][:1]),
            trainer_lines=log_facts.trainer_lines(rest, has_rows=count > 0),
        )
        for event in record.events:
            event.line = log.file_line(lines_before + event.line)
        bad_lines = [log.file_line(lines_before + line) for line in bad.tolist()]
        lines_before += line_ends
        settings = facts.parameters or facts.hyperparameters or facts.action_space
        if count or record.events or record.trainer_lines or settings:
            yield Found([record], rows, [count], bad_lines)
        elif bad_lines or log.container:  # A collector also logs Redis and the like.
            yield Found(bad_lines=bad_lines)


def _is_digest(rows: Columns) -> bool:
    """A status script's output, such as the last row of each recent episode."""
    step = rows["step"]
    if not _FIRST_STEPS < len(step) < _LONGEST_DIGEST:
        return False
    return step.min() > _FIRST_STEPS and len(set(rows["episode"])) > len(step) / 2


def _split_launches(text: bytes) -> Iterator[tuple[tuple[int, int], _Split]]:
    """Few logs hold a second launch, and the rows rule it out sooner than a search of the text."""
    whole = _split(text, 0, len(text))
    begins = (whole.rows["episode"] == 0) & (whole.rows["step"] == 1)
    spans = list(_launches(text)) if begins[1:].any() or len(whole.bad_lines) else []
    if len(spans) < 2:
        yield (0, len(text)), whole
    else:
        del whole
        yield from ((span, _split(text, *span)) for span in spans)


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
        following = islice(_EPISODE.finditer(text, opening.start()), _TURN_ROWS)
        if int(last[1]) == 0 or all(int(row[1]) != int(last[1]) for row in following):
            yield start, cut or after
            start = cut or after
    yield start, len(text)


def _split(text: bytes, start: int, end: int) -> _Split:
    parts = list(in_threads(_split_chunk, _chunks(text, start, end)))
    bad_lines, line_ends = [np.empty(0, int)], 0
    for part in parts:
        bad_lines.append(line_ends + part.bad_lines)
        line_ends += part.line_ends
    rows = trace.join([part.rows for part in parts if len(part.rows["step"])])
    return _Split(rows, b"".join(part.rest for part in parts), np.concatenate(bad_lines), line_ends)


def _chunks(text: bytes, start: int, end: int) -> Iterator[memoryview]:
    while start < end:
        stop = text.find(b"\n", min(start + _CHUNK, end) - 1, end) + 1 or end
        yield memoryview(text)[start:stop]
        start = stop


def _split_chunk(text: memoryview) -> _Split:
    """In Arrow, this is several times as quick as a regular expression, and runs in parallel."""
    line_ends = np.flatnonzero(np.frombuffer(text, "u1") == ord("\n"))
    edges = np.r_[0, line_ends + 1, len(text)]
    marker_at = pc.find_substring(_cut(text, edges), MARKER).to_numpy()
    traced = np.flatnonzero(marker_at >= 0)
    starts = edges[traced] + marker_at[traced]
    cuts = np.column_stack([starts, starts + len(MARKER), edges[traced + 1]]).ravel()
    pieces = _cut(text, np.r_[0, cuts, len(text)])  # Other text, a marker, a row, other text...
    others, lines = (pieces.take(np.arange(first, len(pieces), 3)) for first in (0, 2))
    rows, bad = _parse(lines)
    rest = _joined(others, events.ROW + b"\n").to_pybytes()
    return _Split(rows, rest, np.unique(traced[bad]) + 1, len(line_ends))


def _cut(text: memoryview, edges: np.ndarray) -> pa.Array:
    """The stretches between the edges, with no copy made."""
    buffers = [None, pa.py_buffer(edges.astype("i8", copy=False)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, buffers)


def _joined(pieces: pa.Array, separator: bytes) -> pa.Buffer:
    as_one_list = pa.LargeListArray.from_arrays([0, len(pieces)], pieces)
    return pc.binary_join(as_one_list, pa.scalar(separator, pa.large_binary()))[0].as_buffer()


def _parse(lines: pa.Array) -> trace.Parsed:
    """`lines` have their line ends and lie end to end, so their buffer is a block of CSV."""
    sample = _without_ends(lines[:: len(lines) // _SAMPLE_ROWS + 1])
    layouts = Counter(layout for line in sample if (layout := trace.logged_layout(line)))
    if not layouts:
        return trace.Parsed(trace.no_rows(), np.arange(len(lines)))
    layout = max(layouts, key=lambda layout: (layouts[layout], len(layout)))
    rows = trace.parse_block(lines.buffers()[-1], layout)
    if rows is not None and len(rows["step"]) == len(lines):
        return trace.Parsed(rows, np.empty(0, int))
    return _parse_with_repairs(_without_ends(lines), layout)


def _without_ends(lines: pa.Array) -> list[bytes]:
    return [line.removesuffix(b"\n") for line in lines.to_pylist()]


def _parse_with_repairs(lines: list[bytes], layout: trace.Layout) -> trace.Parsed:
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
        earliest = max(line_start - _LONGEST_PRINT, 0)
        between = text[max(text.rfind(MARKER, earliest, line_start), earliest) : line_start]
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
