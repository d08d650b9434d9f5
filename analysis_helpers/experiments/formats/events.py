"""Scalars from Ray's TensorBoard event files, for trials that kept nothing else."""

import struct
from collections.abc import Iterator
from typing import Any

_TAG = "ray/tune/"
# Field numbers in TensorFlow's event.proto and summary.proto.
_WALL_TIME, _STEP, _SUMMARY = 1, 2, 5
_VALUE_TAG, _SIMPLE_VALUE = 1, 2


def read_events(data: bytes, notes: list[str]) -> list[dict[str, Any]]:
    """A record per training iteration, with the event's `event_step` and `event_time`."""
    records: list[dict[str, Any]] = []
    at = 0
    try:
        while at < len(data):
            (size,) = struct.unpack_from("<Q", data, at)
            if at + size + 16 > len(data):
                raise ValueError("cut record")
            _add(records, dict(_fields(data[at + 12 : at + 12 + size])))
            at += size + 16  # The length, the event, and a checksum for each.
    except (ValueError, IndexError, TypeError, struct.error):
        notes.append(f"It is cut or damaged at byte {at:,}; the rest was skipped.")
    return records


def _add(records: list[dict[str, Any]], event: dict[int, Any]) -> None:
    step = float(event.get(_STEP, 0))
    for _, entry in _fields(event.get(_SUMMARY, b"")):
        value = dict(_fields(entry))
        tag = str(value.get(_VALUE_TAG, b""), errors="replace")
        if tag.startswith(_TAG) and _SIMPLE_VALUE in value:
            name = tag.removeprefix(_TAG)
            if not records or records[-1]["event_step"] != step or name in records[-1]:
                (time,) = struct.unpack("<d", event.get(_WALL_TIME, b""))
                records.append({"event_step": step, "event_time": time})
            (records[-1][name],) = struct.unpack("<f", value[_SIMPLE_VALUE])


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """The number and raw value of each field of a protobuf message."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 == 0:
            number, at = _varint(message, at)
            yield key >> 3, number
        else:
            size, at = _varint(message, at) if key & 7 == 2 else (8 if key & 7 == 1 else 4, at)
            yield key >> 3, message[at : at + size]
            at += size


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (message[at + place] & 127) << 7 * place
        if message[at + place] < 128:
            return value, at + place + 1
    raise ValueError("overlong number")
