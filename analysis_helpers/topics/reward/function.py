"""A racer's reward function, from a file or a callable, fresh for each worker."""

import contextlib
import io
import linecache
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from os import PathLike
from pathlib import Path
from types import CodeType
from typing import Any

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.text import to_text, to_utf8
from analysis_helpers.topics.reward.copying import copier

Function = Callable[[dict[str, Any]], Any]
Reward = Function | str | PathLike[str]

LIMIT = 1e5  # The simulator stops the job at a reward beyond this, either way.
MAX_BYTES = 5_000_000  # A function that holds a long racing line is under a hundredth of this.
KEPT_CHARACTERS = 1500  # Of its prints: about a screenful.
MODULE = "pitwall_reward_function"


class RewardError(PitwallError):
    """The function would stop a training job. `params` are those of the step, if it got to one."""

    def __init__(self, message: str, params: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.params = params or {}


class Prints:
    """Keeps the start of what a function writes to stdout and stderr, and drops the rest."""

    def __init__(self) -> None:
        self.text = ""

    @contextlib.contextmanager
    def captured(self) -> Iterator[None]:
        """Only this thread's prints, as a preview runs while the notebook goes on."""
        taps = {name: _Tap(self, getattr(sys, name)) for name in ("stdout", "stderr")}
        for name, tap in taps.items():
            setattr(sys, name, tap)
        try:
            yield
        finally:
            for name, tap in taps.items():
                tap.thread = None
                if getattr(sys, name) is tap:  # Or another thread has redirected it since.
                    setattr(sys, name, tap.stream)


class _Tap(io.TextIOBase):
    def __init__(self, prints: Prints, stream: Any) -> None:
        self.prints, self.stream = prints, stream
        self.thread: int | None = threading.get_ident()

    def write(self, text: str) -> int:
        if threading.get_ident() != self.thread:
            return self.stream.write(text)
        if len(self.prints.text) < KEPT_CHARACTERS:
            self.prints.text = (self.prints.text + text)[:KEPT_CHARACTERS]
        return len(text)


def fresh_copies(reward: Reward) -> Callable[[], Function]:
    """A cheap maker of independent copies of the function, each in its starting state.

    A file is compiled once and run anew for each copy. A callable is copied, and never called.
    """
    if callable(reward):
        try:
            return copier(reward)
        except Exception as error:  # Its own classes take part, and may raise anything.
            raise PitwallError(
                f"Cannot copy the reward function for each worker ({error}). "
                "Save it in a .py file, and give the path."
            ) from error
    if not isinstance(reward, str | PathLike):
        raise PitwallError(f"Give a reward function or the path of its file, not {reward!r:.80}.")
    path = Path(reward).expanduser()
    source = _read(path)
    with _importing(path):
        # Python's own loader would write a .pyc beside the file, and could miss a quick edit.
        code = compile(source, str(path), "exec")
    return partial(_run_file, code, path)


def code_of(reward: Reward) -> tuple[str | None, str]:
    """The name and text of the file or cell that holds the function, if Python knows them."""
    if not callable(reward):
        path = Path(reward).expanduser()
        return str(path), to_text(_read(path))
    code = getattr(reward, "__code__", None)
    lines = linecache.getlines(code.co_filename) if code else []
    return (code.co_filename if code and lines else None), "".join(lines)


def describe(error: BaseException) -> str:
    """The error, and the last line of the racer's own code that it passed through."""
    what = f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not _is_ours(f.filename)]
    if not frames:
        return what
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{what}, at line {last.lineno} of {_file_or_cell(last.filename)}: {last.line}"


def _is_ours(filename: str) -> bool:
    return Path(__file__).parent in Path(filename).parents


def _file_or_cell(filename: str) -> str:
    return Path(filename).name if Path(filename).is_file() else "its cell"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            source = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise PitwallError(
            f"Cannot read the reward function {path!s:.200}. Give the path of a local .py file."
        ) from error
    if len(source) > MAX_BYTES:
        raise PitwallError(f"{path} is over {MAX_BYTES:,} bytes: too large for a reward function.")
    linecache.checkcache(str(path))  # So that an error quotes the line as it is now.
    return to_utf8(source)


@contextlib.contextmanager
def _importing(path: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise RewardError(f"{path.name} cannot be imported. {describe(error)}") from error
    finally:
        sys.modules.pop(MODULE, None)


def _run_file(code: CodeType, path: Path) -> Function:
    spec: Any = spec_from_loader(MODULE, SourceFileLoader(MODULE, str(path)))
    module = sys.modules[MODULE] = module_from_spec(spec)  # Where dataclasses look for it.
    with _importing(path):
        exec(code, vars(module))
    if not callable(function := getattr(module, "reward_function", None)):
        raise RewardError(f"{path.name} does not define reward_function(params).")
    return function
