"""Recognise a trainer's column names, however a person has since cased or spaced them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from analysis_helpers.common.errors import UnreadableError

_SPACING = re.compile(r"[\s_-]")


class Layout(NamedTuple):
    """The header of one kind of CSV file."""

    name: str
    signs: list[set[str]]  # A header is recognised by holding all the names of one of these.
    columns: Sequence[str]  # Those that its reader looks for, which get their own spelling back.


def recognise(header: Collection[str], layouts: Sequence[Layout]) -> Layout | None:
    """The first layout that these names fit. An exact spelling outranks a changed one."""
    for spell in (str, _folded):
        names = set(map(spell, header))
        for layout in layouts:
            if any(names.issuperset(map(spell, sign)) for sign in layout.signs):
                return layout
    return None


def respelled(header: list[str], layout: Layout) -> list[str]:
    """The header with the trainer's own spelling of each name that it does not already hold."""
    lacking = {_folded(name): name for name in layout.columns if name not in header}
    names = [lacking.get(_folded(name), name) for name in header]
    for name in lacking.values():
        if names.count(name) > 1:
            rivals = [given for given, own in zip(header, names, strict=True) if own == name]
            raise UnreadableError(f"Its columns {rivals} could each be {name!r}. Rename one.")
    return names


def _folded(name: str) -> str:
    return _SPACING.sub("", name).casefold()
