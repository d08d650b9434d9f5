"""The cleaner: it hides by a setting's name, by shape, and by the names that it is told."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from analysis_helpers.common.privacy.keys import ACCOUNT, HOST, SECRET, kind_of
from analysis_helpers.common.privacy.shapes import SHAPES, Shape, host_shapes, name_shape
from analysis_helpers.common.wording import counted, listed

HIDDEN = "[hidden]"
HIDDEN_HOST = "HOST"

# These identify nobody, and hiding them wherever they stand would garble ordinary sentences.
_COMMON_NAMES = {
    *("none", "default", "value", "test", "localhost", "127.0.0.1", "0.0.0.0", "bucket", "data"),
    *("logs", "model", "models", "training", "evaluation", "league", "deepracer", "racer", "car"),
}
_SHORTEST_NAME = 3  # As for a bucket.
_SHORTEST_SECRET = 6  # A shorter one would turn up in ordinary text by chance.
_MARKUP = re.compile(r"(<style\b[^<]*</style>|<[^<>]*>)")
_SHOWN_ATTRIBUTE = re.compile(r'( (?:title|alt)=")([^"]*)')


class Cleaner:
    """Returns copies with what is private hidden, and keeps a list of what it hid.

    `names`, such as buckets and folders, are hidden wherever they stand. `hosts` are machines.
    """

    def __init__(self, names: Iterable[str] = (), hosts: Iterable[str] = ()) -> None:
        self.hidden: Counter[str] = Counter()  # How often, by kind, such as "host name".
        self.hidden_settings: set[str] = set()  # The paths of those that changed, with "/".
        self._hosts = {host for host in _telling(hosts) if not host.isdecimal()}
        shapes = [name_shape(name) for name in _telling(names)]
        shapes += [shape for host in self._hosts for shape in host_shapes(host)]
        self._shapes = [(shape, re.compile(shape.pattern)) for shape in [*SHAPES, *shapes]]

    def text(self, text: str) -> str:
        """Free text: a message, a name or a path."""
        parts, done = [], 0
        for start, end, shape in sorted(self._find(text), key=lambda hit: (hit[0], -hit[1])):
            if start >= done:  # Otherwise it overlaps the last, and both go as one.
                parts += [text[done:start], self._hide(shape.kind)]
            done = max(done, end)
        return "".join(parts) + text[done:]

    def html(self, markup: str) -> str:
        """The text that a page shows. Tags, styles and pictures stay as they are."""
        parts = _MARKUP.split(markup)
        parts[::2] = map(self._escaped_text, parts[::2])
        parts[1::2] = [
            _SHOWN_ATTRIBUTE.sub(lambda match: match[1] + self._escaped_text(match[2]), tag)
            for tag in parts[1::2]
        ]
        return "".join(parts)

    def settings(self, value: Any, key: str = "") -> Any:
        """Nested or flat settings, or the one value or column that is named `key`."""
        if isinstance(value, Mapping):
            return {
                self._key(name, value): self.settings(item, f"{key}/{name}" if key else str(name))
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.settings(item, name) for name, item in _named(value, key)]
        cleaned = self._setting(key, value)
        if cleaned is not value and cleaned != value:
            self.hidden_settings.add(key)
        return cleaned

    def summary(self) -> str:
        return describe(self.hidden)

    def _setting(self, key: str, value: Any) -> Any:
        kind = kind_of(key, value)
        if value in (HIDDEN, HIDDEN_HOST):
            return value
        if kind == HOST:  # The name alone is weak evidence: `head: linear` is no machine.
            kind = HOST if value in self._hosts else None
        if kind == ACCOUNT and not re.fullmatch(r"[\d -]{10,14}", str(value)):
            kind = None
        if kind:
            return self._hide(kind)
        return self.text(value) if isinstance(value, str) and not value.isdecimal() else value

    def _key(self, name: Any, siblings: Mapping[Any, Any]) -> Any:
        """Keys can be paths or addresses too. Two that are hidden alike must stay two."""
        if not isinstance(name, str) or name.isdecimal() or (cleaned := self.text(name)) == name:
            return name
        return f"{cleaned} ({list(siblings).index(name) + 1})"

    def _find(self, text: str) -> Iterable[tuple[int, int, Shape]]:
        for shape, pattern in self._shapes:
            for match in pattern.finditer(text):
                if shape.applies(match) and match["it"] not in (HIDDEN, HIDDEN_HOST):
                    yield *match.span("it"), shape

    def _hide(self, kind: str) -> str:
        self.hidden[kind] += 1
        return HIDDEN_HOST if kind == HOST else HIDDEN

    def _escaped_text(self, escaped: str) -> str:
        text = html.unescape(escaped)
        cleaned = self.text(text) if text.strip() else text
        return escaped if cleaned == text else html.escape(cleaned)


def _named(items: Sequence[Any], key: str) -> Iterator[tuple[str, Any]]:
    """A list's items and their keys. One that follows an option such as --api-key goes by that."""
    for before, item in pairwise([None, *items]):
        option = isinstance(before, str) and re.fullmatch(r"--[\w-]+", before)
        yield f"{key}/{before}" if option and not str(item).startswith("--") else key, item


def _telling(names: Iterable[str]) -> set[str]:
    return {n for n in names if len(n) >= _SHORTEST_NAME and n.lower() not in _COMMON_NAMES}


def describe(hidden: Counter[str]) -> str:
    """Such as "2 secrets and 1 home folder", or "" if nothing was hidden."""
    return listed((counted(count, kind) for kind, count in hidden.most_common()), most=len(hidden))


def secrets_in(value: Any, key: str = "") -> set[str]:
    """The values of secret settings. As a Cleaner's `names`, they go from other text as well."""
    if isinstance(value, Mapping):
        return set().union(*(secrets_in(item, f"{key}/{name}") for name, item in value.items()))
    if isinstance(value, list | tuple):
        return set().union(*(secrets_in(item, name) for name, item in _named(value, key)))
    is_secret = isinstance(value, str) and kind_of(key, value) == SECRET
    return {value} if is_secret and len(value) >= _SHORTEST_SECRET and value != HIDDEN else set()
