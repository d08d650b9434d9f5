"""Take a log out of what a collector put around it: fluentd, Docker or CloudWatch."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from typing import Any, NamedTuple

import msgspec
import numpy as np

from analysis_helpers.common.errors import UnreadableError

_JSON_LINE = re.compile(rb'^(?:[^{\n]{0,200}\t)?\{[^\n]*"(?:log|container_name)" ?:', re.M)
_EVENTS = re.compile(rb'\s*\{[^\n]{0,200}?\s*"events" ?: ?\[|\s*\[\s*\{\s*"@?timestamp"')
_MESSAGE_HEADER = re.compile(
    rb'(?:"?@?\w*"?([,;\t]))+"?@?message"?(?:[,;\t]"?@?\w+"?)*\r?\n', re.IGNORECASE
)
_SPACE = re.compile(r"\s*")
_SERVICE = re.compile(rb"^(?:\x1b\[\d+m)?([\w.@-]+) +\|(?:\x1b\[0m)? ?", re.M)

_SAMPLE_BYTES = 20_000
_UNIX_MS = re.compile(r"[0-9]{13}")

# The container, the file's line number, and the text. A plain tuple, as there are millions.
_Line = tuple[str, int, str]


class ContainerLog(NamedTuple):
    """One container's plain lines, each after its time where the wrapper has one."""

    text: bytes
    container: str = ""
    file_lines: np.ndarray | None = None  # The file's number for each line, if it was wrapped.

    def file_line(self, line: int) -> int:
        """Where a line of the text is in the file. Both count from 1."""
        return line if self.file_lines is None else int(self.file_lines[line - 1])


class _JsonLine(msgspec.Struct):
    """fluentd's fields, and Docker's `log` and `time`."""

    log: Any = ""
    container_id: Any = ""
    container_name: Any = ""
    log_time: Any = ""
    time: Any = ""


def unwrap(data: bytes) -> tuple[list[ContainerLog], list[int]]:
    """The plain logs in a file, and the numbers of the lines that could not be unwrapped."""
    head, bad = data[:_SAMPLE_BYTES], list[int]()
    most_lines = head.count(b"\n") // 2 + 1
    if _EVENTS.match(head):
        lines = _in_time_order(_cli_events(data))
    elif header := _MESSAGE_HEADER.match(head):
        lines = _in_time_order(_csv_events(data, header[1].decode()))
    elif len(_JSON_LINE.findall(head)) >= most_lines:
        lines = _json_lines(data, bad)
    elif len(_SERVICE.findall(head)) >= most_lines:
        lines = _service_lines(data)
    else:
        return [ContainerLog(data)], bad
    containers: dict[str, tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
    for container, number, text in lines:
        numbers, texts = containers[container]
        numbers.append(number)
        texts.append(text)
    return [_container_log(name, *own) for name, own in containers.items()], bad


def _container_log(container: str, numbers: list[int], texts: list[str]) -> ContainerLog:
    text = "\n".join([*texts, ""]).encode(errors="replace")
    one_line_each = text.count(b"\n") == len(texts)
    heights = 1 if one_line_each else [message.count("\n") + 1 for message in texts]
    return ContainerLog(text, container, np.repeat(numbers, heights))


def _json_lines(data: bytes, bad: list[int]) -> Iterator[_Line]:
    decode = msgspec.json.Decoder(_JsonLine).decode
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            # fluentd can put a time and a tag before the JSON.
            record = decode(line if line[:1] == b"{" else line[line.find(b"{") :])
        except (ValueError, RecursionError, msgspec.DecodeError):
            if line.strip():
                bad.append(number)
            continue
        text = f"{record.log_time or record.time or ''} {record.log or ''}".rstrip()
        yield str(record.container_id or record.container_name or ""), number, text


def _service_lines(data: bytes) -> Iterator[_Line]:
    """`docker compose logs` and `docker service logs` open each line with `container |`."""
    for number, line in enumerate(io.BytesIO(data), 1):
        if match := _SERVICE.match(line):
            yield match[1].decode(), number, line[match.end() :].decode(errors="replace").rstrip()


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


def _in_time_order(events: Iterable[tuple[int, dict[str, Any]]]) -> Iterable[_Line]:
    lines = [
        (_iso(event.get("timestamp", "")), number, event)
        for number, event in events
        if "message" in event
    ]
    lines.sort(key=lambda line: line[0])  # Stable: lines of one instant keep the file's order.
    for time, number, event in lines:
        container = event.get("logstreamname") or event.get("logstream") or ""
        yield str(container), number, f"{time} {event['message']}".rstrip()


def _iso(time: Any) -> str:
    text = str(time)
    if _UNIX_MS.fullmatch(text):
        moment = datetime.fromtimestamp(int(text) / 1000, timezone.utc)
        return moment.isoformat(timespec="milliseconds")
    return text
