"""A racer's reward function, from a file or a callable, fresh for each worker."""

import contextlib
import io
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from os import PathLike
from pathlib import Path
from typing import Any

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.text import to_utf8
from analysis_helpers.topics.reward.state import Memory

Function = Callable[[dict[str, Any]], Any]
Reward = Function | str | PathLike[str]

MAX_BYTES = 5_000_000
KEPT_CHARACTERS = 1500
MODULE = "pitwall_reward_function"


class RewardError(PitwallError):
    """The function would stop a training job. `params` are those of the step, if it got to one."""

    def __init__(self, message: str, params: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.params = params or {}


class Prints(io.TextIOBase):
    """Takes the place of stdout and stderr, and keeps only the start of what is written."""

    def __init__(self) -> None:
        self.text = ""

    def write(self, text: str) -> int:
        if len(self.text) < KEPT_CHARACTERS:
            self.text = (self.text + text)[:KEPT_CHARACTERS]
        return len(text)

    @contextlib.contextmanager
    def captured(self) -> Iterator[None]:
        stream: Any = self
        with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
            yield


@contextlib.contextmanager
def fresh_copies(reward: Reward) -> Iterator[Callable[[], Function]]:
    """Yield a maker of the function in its starting state: a file is run anew, a callable reset."""
    if callable(reward):
        memory = Memory(reward)

        def reset() -> Function:
            memory.reset()
            return reward

        try:
            yield reset
        finally:
            memory.leave()
    elif isinstance(reward, str | PathLike):
        path = Path(reward).expanduser()
        source = _read(path)
        try:
            yield lambda: _run_file(source, path)
        finally:
            sys.modules.pop(MODULE, None)
    else:
        raise PitwallError(f"Give a reward function or the path of its file, not {reward!r:.80}.")


def describe(error: BaseException) -> str:
    """The error, and the last line of the racer's own code that it passed through."""
    what = f"{type(error).__name__}: {error}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not _is_ours(f.filename)]
    if not frames:
        return what
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{what}, at line {last.lineno} of {_place(last.filename)}: {last.line}"


def _is_ours(filename: str) -> bool:
    return Path(filename).parent == Path(__file__).parent


def _place(filename: str) -> str:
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


def _run_file(source: bytes, path: Path) -> Function:
    spec: Any = spec_from_loader(MODULE, SourceFileLoader(MODULE, str(path)))
    module = sys.modules[MODULE] = module_from_spec(spec)
    try:
        # The loader itself would write a .pyc beside the file, and could miss a quick second edit.
        exec(compile(source, str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise RewardError(f"{path.name} cannot be imported. {describe(error)}") from error
    if not callable(function := getattr(module, "reward_function", None)):
        raise RewardError(f"{path.name} does not define reward_function(params).")
    return function
