"""Dismiss a file that cannot be DeepRacer's from its first bytes."""

import re

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.text import to_utf8

# Control characters that no terminal prints, and bytes that are not UTF-8.
_NOT_TEXT = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\N{REPLACEMENT CHARACTER}]")
# They are half of compressed data or video, and more of a disk image. A log has a stray few.
_BINARY_SHARE = 0.25


def refuse_binary(head: bytes) -> None:
    """Raise UnreadableError unless these are the first bytes of text, as every format here is."""
    text = to_utf8(head).decode(errors="replace")
    if len(_NOT_TEXT.findall(text)) > _BINARY_SHARE * len(text):
        raise UnreadableError("Skipped. It is not text, so it is no trace, log or settings file.")
