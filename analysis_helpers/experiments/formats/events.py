"""Scalars from Ray's TensorBoard event files, for trials that kept nothing else."""

import struct
from collections.abc import Iterator
from typing import Any

TAG = "ray/tune/"
# A record is its length (8 bytes), a checksum (4), the event and another checksum (4).
BEFORE_EVENT, AFTER_EVENT = 12, 4
# Protobuf's wire types, which are the low three bits of a field's key.
_VARINT, _FIXED_64, _SIZED = 0, 1, 2
# Field numbers in TensorFlow's event.proto and summary.proto.
_WALL_TIME, _STEP, _SUMMARY = 1, 2, 5
_VALUE_TAG, _SIMPLE_VALUE = 1, 2


def read_scalars(data: bytes, notes: list[str]) -> list[dict[str, Any]]:
    """A row per training iteration, with the event's `event_step` and `event_time`."""
    rows: list[dict[str, Any]] = []
    at = 0
    try:
        for start, end in records(data):
            if end > len(data):
                raise ValueError("cut record")
            _add(rows, dict(fields(data[start + BEFORE_EVENT : end - AFTER_EVENT])))
            at = end
    except (ValueError, IndexError, TypeError, struct.error):
        notes.append(f"It is cut or damaged at byte {at:,}; the rest was skipped.")
    return rows


def records(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each record starts and ends. A cut one ends beyond the data."""
    start = 0
    while start < len(data):
        size = int.from_bytes(data[start : start + 8], "little")
        end = start + BEFORE_EVENT + size + AFTER_EVENT
        yield start, end
        start = end


def _add(rows: list[dict[str, Any]], event: dict[int, Any]) -> None:
    step = float(event.get(_STEP, 0))
    for _, entry in fields(event.get(_SUMMARY, b"")):
        value = dict(fields(entry))
        tag = str(value.get(_VALUE_TAG, b""), errors="replace")
        if tag.startswith(TAG) and _SIMPLE_VALUE in value:
            name = tag.removeprefix(TAG)
            if not rows or rows[-1]["event_step"] != step or name in rows[-1]:
                (time,) = struct.unpack("<d", event.get(_WALL_TIME, b""))
                rows.append({"event_step": step, "event_time": time})
            (rows[-1][name],) = struct.unpack("<f", value[_SIMPLE_VALUE])


def fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """The number and raw value of each field of a protobuf message."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, wire_type = key >> 3, key & 7
        if wire_type == _VARINT:
            value, at = _varint(message, at)
            yield number, value
            continue
        if wire_type == _SIZED:
            size, at = _varint(message, at)
        else:
            size = 8 if wire_type == _FIXED_64 else 4
        yield number, message[at : at + size]
        at += size


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, lowest first, and the place after it."""
    value = 0
    for place in range(10):
        value |= (message[at + place] & 127) << 7 * place
        if message[at + place] < 128:
            return value, at + place + 1
    raise ValueError("overlong number")
