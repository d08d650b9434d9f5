"""Numbers and lists as they read in a sentence."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


def numbered(noun: str, first: float, last: float) -> str:
    return f"{noun} {first:.0f}" if first == last else f"{noun}s {first:.0f}-{last:.0f}"


def counted(number: float, noun: str) -> str:
    if (round(number), noun) == (1, "time"):
        return "once"
    plural = "" if round(number) == 1 else "es" if noun.endswith(("s", "x", "sh")) else "s"
    return f"{number:,.0f} {noun}{plural}"


def between(low: float, high: float, digits: int = 1) -> str:
    """Such as "0.3-0.6", or "-0.3 to +0.6"."""
    if low < 0:
        return f"{low:+.{digits}f} to {high:+.{digits}f}"
    return f"{low:.{digits}f}-{high:.{digits}f}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """Such as "a, b and c"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def mid_sentence(words: str) -> str:
    """The start of a sentence, as it reads inside another."""
    return words[:1].lower() + words[1:]


def marked(name: str, simulated: bool) -> str:
    """The name of a model or job, which says so if it is simulated."""
    return f"{name} (simulated)" if simulated else name


def action_label(steering: float, speed: float) -> str:
    return f"{steering:.3g}° {speed:.3g} m/s"


def some_of(names: list[str], near: str = "", most: int = 12) -> str:
    """Names for an error message, those most like `near` first."""
    ordered = list(dict.fromkeys([*get_close_matches(near, names), *names]))
    rest = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + rest or "nothing"


def natural_order(label: str) -> list[Any]:
    """A sorting key under which "n=9" comes before "n=10"."""
    parts = re.split(r"([0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?)", label)
    return [[float(part) if at % 2 else part for at, part in enumerate(parts)], label]
