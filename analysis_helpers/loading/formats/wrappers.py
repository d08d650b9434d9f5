"""Take a log out of what a collector put around it: fluentd, Docker or CloudWatch."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple

import orjson

from analysis_helpers.common.errors import UnreadableError

_JSON_LINE = re.compile(rb'^(?:[^{\n]{0,200}\t)?\{[^\n]*"(?:log|container_name)" ?:', re.M)
_EVENTS = re.compile(rb'\s*\{[^\n]{0,200}?\s*"events" ?: ?\[|\s*\[\s*\{\s*"@?timestamp"')
_MESSAGE_HEADER = re.compile(
    rb'(?:"?@?\w*"?([,;\t]))+"?@?message"?(?:[,;\t]"?@?\w+"?)*\r?\n', re.IGNORECASE
)
_SPACE = re.compile(r"\s*")
_SERVICE = re.compile(rb"^(?:\x1b\[\d+m)?([\w.@-]+) +\|(?:\x1b\[0m)? ?", re.M)

Line = tuple[str, int, bytes]  # Container, the file's line number, text.


class Stream(NamedTuple):
    """One container's plain lines, each after its time where the wrapper has one."""

    text: bytes
    container: str = ""
    numbers: Sequence[int] | None = None  # The file's number for each line, where they differ.


def unwrap(data: bytes) -> tuple[list[Stream], list[int]]:
    """The plain logs in a file, and the numbers of the lines that could not be unwrapped."""
    head, bad = data[:20_000], list[int]()
    sample = head.count(b"\n") // 2 + 1
    if _EVENTS.match(head):
        lines = _in_time_order(_cli_events(data))
    elif header := _MESSAGE_HEADER.match(head):
        lines = _in_time_order(_csv_events(data, header[1].decode()))
    elif len(_JSON_LINE.findall(head)) >= sample:
        lines = _json_lines(data, bad)
    elif len(_SERVICE.findall(head)) >= sample:
        lines = _service_lines(data)
    else:
        return [Stream(data)], bad
    texts: dict[str, list[bytes]] = defaultdict(list)
    numbers: dict[str, list[int]] = defaultdict(list)
    for container, number, text in lines:
        texts[container].append(text)
        numbers[container] += [number] * (text.count(b"\n") + 1)
    return [Stream(b"\n".join([*texts[name], b""]), name, numbers[name]) for name in texts], bad


def _json_lines(data: bytes, bad: list[int]) -> Iterator[Line]:
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            record = orjson.loads(line[max(line.find(b"{"), 0) :])
            container = record.get("container_id") or record.get("container_name") or ""
            time = record.get("log_time") or record.get("time") or ""
            yield str(container), number, f"{time} {record.get('log') or ''}".rstrip().encode()
        except (ValueError, AttributeError):
            if line.strip():
                bad.append(number)


def _service_lines(data: bytes) -> Iterator[Line]:
    """`docker compose logs` and `docker service logs` open each line with `container |`."""
    for number, line in enumerate(io.BytesIO(data), 1):
        if match := _SERVICE.match(line):
            yield match[1].decode(), number, line[match.end() :].rstrip()


def _cli_events(data: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        text, at = data.decode(errors="replace").strip(), 0
        events: list[dict[str, Any]] = []
        while at < len(text):  # Pages may have been appended to one file.
            page, at = json.JSONDecoder().raw_decode(text, _SPACE.match(text, at).end())  # type: ignore[union-attr]
            events += page if isinstance(page, list) else page["events"]
        for number, event in enumerate(events, 1):
            yield number, {key.lstrip("@").lower(): value for key, value in event.items()}
    except (ValueError, AttributeError, KeyError, TypeError, RecursionError) as error:
        raise UnreadableError(f"It is a cut or damaged CloudWatch export ({error}).") from None


def _csv_events(data: bytes, delimiter: str) -> Iterator[tuple[int, dict[str, Any]]]:
    reader = csv.reader(io.StringIO(data.decode(errors="replace"), newline=""), delimiter=delimiter)
    try:
        names = [name.lstrip("@").lower() for name in next(reader)]
        for row in reader:
            yield reader.line_num, dict(zip(names, row, strict=False))
    except csv.Error as error:
        raise UnreadableError(f"Line {reader.line_num} is not valid CSV ({error}).") from None


def _in_time_order(events: Iterable[tuple[int, dict[str, Any]]]) -> Iterable[Line]:
    lines = [
        (_iso(event.get("timestamp", "")), number, event)
        for number, event in events
        if "message" in event
    ]
    lines.sort(key=lambda line: line[0])  # Stable: lines of one instant keep the file's order.
    for time, number, event in lines:
        container = event.get("logstreamname") or event.get("logstream") or ""
        yield str(container), number, f"{time} {event['message']}".rstrip().encode(errors="replace")


def _iso(time: Any) -> str:
    text = str(time)
    if len(text) == 13 and text.isascii() and text.isdigit():
        moment = datetime.fromtimestamp(int(text) / 1000, timezone.utc)
        return moment.isoformat(timespec="milliseconds")
    return text
