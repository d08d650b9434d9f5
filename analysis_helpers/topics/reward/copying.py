"""Independent copies of a reward function that has no file of its own, as in a notebook's cell.

A cell cannot be run again as a file can: it may load data, or rely on cells that have changed
since. So the function is copied, with all that it uses from its own module: variables, helpers,
classes and their objects. What comes from other modules, such as a DataFrame, is shared.

The copying is pickle's, in memory: one dump, then a quick load for each copy. cloudpickle does not
serve, since within one process it hands back the original classes, and splits shared closures.
"""

import dis
import io
import pickle
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from inspect import isgetsetdescriptor, ismemberdescriptor
from itertools import pairwise
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

COLLECTIONS = {list, set, dict, deque, defaultdict, OrderedDict, Counter}
ALWAYS_COPIED = COLLECTIONS | {
    int, float, str, bytes, tuple, bytearray, np.ndarray, SimpleNamespace,
    partial, MethodType, staticmethod, classmethod, property,
}  # fmt: skip
ADDING_METHODS = {"append", "extend", "add", "update"}


def copier(function: Callable[..., Any]) -> Callable[[], Callable[..., Any]]:
    """A maker of copies of `function` as it is now. Calling one changes no other, nor the original.

    The one exception is a collection that it only adds to. That cannot change a reward, so it is
    shared, and a function can record what it sees.
    """
    dump = io.BytesIO()
    pickler = _Pickler(dump, _module_of(function))
    pickler.dump(function)

    def make() -> Callable[..., Any]:
        scopes = {key: _new_scope(scope) for key, scope in pickler.scopes.items()}
        return _Unpickler(io.BytesIO(dump.getvalue()), pickler.shared | scopes).load()

    return make


class _Pickler(pickle.Pickler):
    """Writes the functions and classes of `module` by value, and other modules' objects by id."""

    def __init__(self, file: io.BytesIO, module: str | None) -> None:
        super().__init__(file)
        self.module = module
        self.shared: dict[int, Any] = {}
        # Dicts of globals, and cells of closures. A copy's functions share one new set of them.
        self.scopes: dict[int, Any] = {}

    def persistent_id(self, thing: Any) -> int | None:
        if id(thing) not in self.scopes:
            if type(thing) in ALWAYS_COPIED or self._is_own(thing):
                return None
            self.shared[id(thing)] = thing
        return id(thing)

    def _is_own(self, thing: Any) -> bool:
        if isinstance(thing, type) and issubclass(thing, Enum | tuple):  # These hold no state.
            return False
        definition = thing if isinstance(thing, FunctionType | type) else type(thing)
        return definition.__module__ == self.module

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, FunctionType):
            return self._reduce_function(thing)
        if isinstance(thing, type):
            return _reduce_class(thing)
        if isinstance(thing, MethodType):
            return MethodType, (thing.__func__, thing.__self__)
        if isinstance(thing, staticmethod | classmethod):
            return type(thing), (thing.__func__,)
        if isinstance(thing, property):
            return property, (thing.fget, thing.fset, thing.fdel)
        return NotImplemented

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        code, namespace, cells = function.__code__, function.__globals__, _cells(function)
        self.scopes |= {id(scope): scope for scope in (namespace, *cells.values())}
        visible = namespace | {name: value for name in cells for value in _contents(cells[name])}
        uses = [*_variable_uses(code), ("__class__", None)]  # super() reads that one unseen.
        variables = {
            name: visible[name]
            for name, attribute in uses
            if name in visible
            and not (attribute in ADDING_METHODS and type(visible[name]) in COLLECTIONS)
        }
        kept = "__defaults__", "__kwdefaults__", "__dict__"
        state = variables, {name: getattr(function, name) for name in kept}
        arguments = code, namespace, function.__name__, None, function.__closure__
        return FunctionType, arguments, state, None, None, _fill_function


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, by_id: dict[int, Any]) -> None:
        super().__init__(file)
        self.by_id = by_id

    def persistent_load(self, key: int) -> Any:
        return self.by_id[key]


def _module_of(function: Any) -> str | None:
    """The racer's module. None for a callable of the standard library, such as an itemgetter."""
    if isinstance(function, partial):
        return _module_of(function.func)
    module = getattr(function, "__module__", None)
    return None if str(module).partition(".")[0] in sys.stdlib_module_names else module


def _variable_uses(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Each read of a global or enclosed variable, and the attribute that is taken of it, if any."""
    for step, following in pairwise(dis.get_instructions(code)):
        if isinstance(step.argval, CodeType):
            yield from _variable_uses(step.argval)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME"):
            is_attribute = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
            yield step.argval, following.argval if is_attribute else None


def _cells(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _contents(cell: CellType) -> list[Any]:
    """The cell's value in a list, which is empty if the variable is not set yet."""
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _new_scope(scope: dict[str, Any] | CellType) -> dict[str, Any] | CellType:
    return CellType(*_contents(scope)) if isinstance(scope, CellType) else dict(scope)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    variables, attributes = state
    cells = _cells(function)
    for name, value in variables.items():
        if name in cells:
            cells[name].cell_contents = value
        else:
            function.__globals__[name] = value
    _set_attributes(function, attributes)


def _reduce_class(cls: type) -> tuple[Any, ...]:
    """An empty class that is filled afterwards, since its methods may refer to it."""
    attributes = {
        name: value
        for name, value in vars(cls).items()
        # Python makes these for each new class.
        if not (name == "_abc_impl" or isgetsetdescriptor(value) or ismemberdescriptor(value))
    }
    needed_at_once = attributes.keys() & {"__module__", "__slots__", "__orig_bases__"}
    arguments = cls.__name__, cls.__bases__, {name: attributes[name] for name in needed_at_once}
    return type(cls), arguments, attributes, None, None, _set_attributes


def _set_attributes(thing: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(thing, name, value)
