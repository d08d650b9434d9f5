"""Copy a TensorBoard event file, less the records that hold private text.

A record carries checksums, so it is left out whole and never edited.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from analysis_helpers.common.privacy import Cleaner
from analysis_helpers.common.privacy.keys import SECRET, kind_of
from analysis_helpers.experiments.formats import events

_TUNE_TAG = events.TAG.encode()
_TAG_WITHIN = 48  # Only an event's time, its step and three lengths come before its first tag.
_SCALAR, _IMAGE, _HISTOGRAM = b"\x15", b"\x22", b"\x2a"  # How those fields of a summary begin.
_SCALAR_BYTES = 5
_SETTINGS_TAG = "_hparams_/session_start_info"  # Of the record that holds the swept settings.
_DEEPEST = 12  # A swept setting's value lies 10 messages deep.


def without_private_records(data: bytes, cleaner: Cleaner) -> tuple[bytes, int]:
    """The file's bytes, and how many records were left out."""

    @cache
    def is_private(text: bytes) -> bool:
        decoded = text.decode(errors="replace")
        return cleaner.text(decoded) != decoded

    kept, start = [], 0
    for at, end in events.records(data):
        event = data[at + events.BEFORE_EVENT : end - events.AFTER_EVENT]
        if end > len(data):  # Cut off, so its fields cannot be told apart.
            private = is_private(data[at:end])
        elif tag := _tag_of_numbers(event):
            private = is_private(tag)
        else:
            texts = list(dict.fromkeys(_texts(event, _DEEPEST)))
            private = _holds_a_secret_setting(texts) or is_private("\n".join(texts).encode())
        if private:
            kept.append(data[start:at])
            start = end
    return b"".join([*kept, data[start:]]), len(kept)


def _tag_of_numbers(event: bytes) -> bytes:
    """The tag of an event of Tune's that has no other text. Nearly all are such, so be quick."""
    start = event.find(_TUNE_TAG, 0, _TAG_WITHIN)
    if start < 1:
        return b""
    end = start + event[start - 1]
    kind = event[end : end + 1]
    is_one_scalar = kind == _SCALAR and len(event) == end + _SCALAR_BYTES
    return event[start:end] if is_one_scalar or kind in (_IMAGE, _HISTOGRAM) else b""


def _texts(message: bytes, depth: int) -> Iterator[str]:
    """Protobuf does not mark which fields are text and which are messages, so try each as both."""
    with suppress(UnicodeDecodeError):
        yield message.decode()
    if depth:
        with suppress(ValueError, IndexError):
            for _, value in events.fields(message):
                if isinstance(value, bytes):
                    yield from _texts(value, depth - 1)


def _holds_a_secret_setting(texts: list[str]) -> bool:
    """A setting's name and its value are separate texts, so the name alone must tell."""
    return _SETTINGS_TAG in texts and any(kind_of(text, "text") == SECRET for text in texts)
