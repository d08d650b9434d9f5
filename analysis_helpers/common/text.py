"""Bytes to text."""

import codecs
import re

from analysis_helpers.common.errors import UnreadableError

# PowerShell and Excel write UTF-16, and begin the file with one of these marks.
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
# The end of a line of plain characters, in each encoding.
_UTF16_LINE_END = re.compile(rb"\n\0(?<=(?:[ -~\r]\0){8}\n\0)")
_UTF8_LINE_END = re.compile(rb"\n(?<=[ -~\r]{32}\n)")


def to_text(data: bytes) -> str:
    """The text of a file, or of its first bytes."""
    return data.decode("utf-16" if data.startswith(_UTF16_MARKS) else "utf-8-sig", "replace")


def to_utf8(data: bytes) -> bytes:
    """A whole file as UTF-8 with no byte-order mark. One that mixes encodings is refused."""
    utf16 = data.startswith(_UTF16_MARKS)
    if b"\0" in data and (_UTF8_LINE_END if utf16 else _UTF16_LINE_END).search(data):
        raise UnreadableError(
            "It mixes UTF-16 and UTF-8 text, as when PowerShell's >> adds to a file that another"
            " program began. Save the parts as separate files, or all of it as UTF-8."
        )
    return to_text(data).encode() if utf16 else data.removeprefix(codecs.BOM_UTF8)
