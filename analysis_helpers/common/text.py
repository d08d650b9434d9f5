"""Bytes to text."""

import codecs


def to_utf8(data: bytes) -> bytes:
    """Drop a byte-order mark. PowerShell and Excel write UTF-16, and always mark it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)
