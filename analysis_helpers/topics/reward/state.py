"""Undo what a reward function remembers, so that a callable can start afresh like a reloaded file.

Its memory is whatever it can reach in its own module: globals, closures, default arguments, and
attributes of functions, classes and objects. A collection that it only adds to cannot change a
reward and is left alone, so a function can record what it sees.
"""

import dis
import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

ABSENT = object()
OUTER = {"LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_DEREF", "STORE_DEREF"}
COLLECTIONS = (dict, list, set, deque)
ADDERS = {"append", "extend", "add", "update"}


class Slot(NamedTuple):
    """One named value of `owner`, or with no name, all that it contains."""

    owner: Any
    name: str | None = None

    def read(self) -> list[Any]:
        owner = self.owner
        if self.name is not None:
            return [owner.get(self.name, ABSENT)]
        if isinstance(owner, CellType):
            return [] if owner == CellType() else [owner.cell_contents]
        if isinstance(owner, np.ndarray):
            return [owner.tobytes()]
        if isinstance(owner, dict | type):
            items = owner.items() if isinstance(owner, dict) else _class_items(owner)
            return [part for item in items for part in item]
        return list(owner)

    def holds(self, values: list[Any]) -> bool:
        now = self.read()
        if isinstance(self.owner, np.ndarray):
            return now == values
        return [*map(id, now)] == [*map(id, values)]

    def write(self, values: list[Any]) -> None:
        owner, pairs = self.owner, zip(values[::2], values[1::2], strict=False)
        if self.name is not None:
            owner[self.name] = values[0]
            if values[0] is ABSENT:
                del owner[self.name]
        elif isinstance(owner, CellType):
            owner.cell_contents = values[0] if values else None
        elif isinstance(owner, np.ndarray):
            owner[...] = np.frombuffer(values[0], owner.dtype).reshape(owner.shape)
        elif isinstance(owner, type):
            for name, _ in _class_items(owner):
                delattr(owner, name)
            for name, value in pairs:
                setattr(owner, name, value)
        else:
            owner.clear()
            fill = owner.update if isinstance(owner, dict | set) else owner.extend
            fill(dict(pairs) if isinstance(owner, dict) else values)


# What earlier replays left behind, by slot: the slot, and its values before and after.
_left: dict[tuple[int, str | None], tuple[Slot, list[Any], list[Any]]] = {}


class Memory:
    """The state of a callable as its author set it, without the traces of earlier replays."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.saved = []
        for slot in _slots(function, _home(function), {}):
            if left := _left.pop((id(slot.owner), slot.name), None):
                _, before, after = left
                if slot.holds(after):
                    slot.write(before)
            self.saved.append((slot, slot.read()))

    def reset(self) -> None:
        for slot, values in self.saved:
            if not slot.holds(values):
                slot.write(values)

    def leave(self) -> None:
        """Let the caller look at the final state. The next replay that meets it undoes it."""
        for slot, values in self.saved:
            if not slot.holds(values):
                _left[id(slot.owner), slot.name] = slot, values, slot.read()


def _home(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _home(function.func)
    return getattr(function, "__module__", "")


def _slots(thing: Any, home: str, seen: dict[int, Any]) -> Iterator[Slot]:
    """Every slot within reach. Each is yielded before it is looked into, so it may be reset."""
    if id(thing) in seen or isinstance(thing, float | int | str | ModuleType):
        return
    seen[id(thing)] = thing
    inside: list[Any] = []
    if isinstance(thing, COLLECTIONS):
        yield Slot(thing)
        inside = Slot(thing).read()
    elif isinstance(thing, np.ndarray):
        if thing.flags.writeable and not thing.dtype.hasobject:
            yield Slot(thing)
    elif isinstance(thing, tuple):
        inside = list(thing)
    elif isinstance(thing, functools.partial):
        inside = [thing.func, thing.args, thing.keywords]
    elif isinstance(thing, MethodType | staticmethod | classmethod):
        inside = [thing.__func__, getattr(thing, "__self__", None)]
    elif isinstance(thing, FunctionType) and thing.__module__ == home:
        cells = dict(zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True))
        inside = [vars(thing), thing.__defaults__, thing.__kwdefaults__]
        for name, only_adds in set(_outer_names(thing.__code__)):
            slot = Slot(cells[name]) if name in cells else Slot(thing.__globals__, name)
            if not (only_adds and all(type(value) in COLLECTIONS for value in slot.read())):
                yield slot
                inside += slot.read()
    elif isinstance(thing, type) and thing.__module__ == home:
        yield Slot(thing)
        inside = [*vars(thing).values(), thing.__bases__]
    elif type(thing).__module__ in (home, "types"):
        inside = [getattr(thing, "__dict__", None), type(thing)]
    for part in inside:
        yield from _slots(part, home, seen)


def _class_items(owner: type) -> list[tuple[str, Any]]:
    return [item for item in sorted(vars(owner).items()) if not item[0].startswith("__")]


def _outer_names(code: CodeType) -> Iterator[tuple[str, bool]]:
    """Each use of a global or enclosed name, and whether that use just adds to it."""
    for step, following in itertools.pairwise(dis.get_instructions(code)):
        if isinstance(step.argval, CodeType):
            yield from _outer_names(step.argval)
        elif step.opname in OUTER:
            is_attribute = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
            yield step.argval, is_attribute and following.argval in ADDERS
