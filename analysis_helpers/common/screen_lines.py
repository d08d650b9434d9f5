"""Coach's screen lines, such as `Training> Name=agent, Episode=1`, plain or coloured."""

import re
from collections.abc import Iterator

_START = re.compile(r"(Heatup|Training|Testing|Checkpoint|Policy training)(> |\x1b\[0m - )(.*)")
_PLAIN_KEY = re.compile(r"(?:^|, )([A-Za-z][\w /#()-]{0,80})=")
# Keys contain spaces, so only the colour codes tell where a value ends.
_COLOURED_KEY = re.compile(r"\x1b\[94m([^\x1b]*?): \x1b\[0m")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def screen_lines(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The prefix and the pairs of each screen line, whatever a launcher put in front of it."""
    for prefix, joint, rest in (match.groups() for match in _START.finditer(text)):
        _, *parts = (_PLAIN_KEY if joint == "> " else _COLOURED_KEY).split(rest)
        values = (COLOUR.sub("", value).strip() for value in parts[1::2])
        if parts:
            yield prefix, dict(zip(parts[::2], values, strict=True))


def printable(text: str) -> str:
    """Text without the characters that steer a terminal or break XML."""
    return "".join(c if c.isprintable() or c == "\t" else "?" for c in COLOUR.sub("", text))
