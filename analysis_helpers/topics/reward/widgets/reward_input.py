"""Which function is meant: a file that is typed in, or the one that a cell last defined."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython

from analysis_helpers.display import cells
from analysis_helpers.display.memory import Memory
from analysis_helpers.display.picker import Control, row, together
from analysis_helpers.display.source import typed_path
from analysis_helpers.topics.reward.function import Reward, RewardError, code_of

PASTED = "reward_function"  # What the simulator calls it, and so what a racer pastes.


@dataclass(frozen=True, eq=False)  # So that each press is a change, even to the same function.
class Chosen:
    """A function or a file's path, or the fault of the cell that should have defined one."""

    name: str
    reward: Reward | None
    fault: str | None = None

    def usable(self) -> Reward:
        if self.fault or self.reward is None:
            raise RewardError(self.fault or "No function is given. Type the path of its file.")
        return self.reward

    @property
    def is_file(self) -> bool:
        """Whether its text is a whole reward_function.py, as that of a pasted cell is."""
        if not callable(self.reward):
            return True
        filename, _ = code_of(self.reward)
        return self.name == PASTED and filename is not None and not Path(filename).is_file()


class RewardInput:
    """A box for a file's path and a Replay button. An empty box means the function of a cell.

    Running a cell that defines the given function again, or one of `also`, replays that at once.
    """

    def __init__(self, label: str, given: Reward | None, also: tuple[str, ...] = ()) -> None:
        shell = get_ipython()
        self._namespace = getattr(given, "__globals__", shell.user_ns if shell else {})
        names = [name for name, value in self._namespace.items() if value is given]
        own = [name for name in names if callable(given) and not name.startswith("_")][:1]
        self._seen = {name: self._namespace.get(name) for name in (*own, *also)}
        name = own[0] if own else getattr(given, "__name__", "the function")
        self._from_cell = Chosen(name, given if callable(given) else None)

        file = "" if callable(given) or given is None else str(given)
        self._memory = Memory(f"{label} file", file)
        self.path = widgets.Text(
            self._memory.recalled.get("file", file), description=f"{label} file",
            placeholder="Empty: the function in its cell" if own else "reward_function.py",
            continuous_update=False,
            style={"description_width": "initial"}, layout={"width": "480px"},
        )  # fmt: skip
        self.button = widgets.Button(
            description="Replay", button_style="primary", icon="play",
            layout={"margin": "2px 14px 2px 2px"},
        )  # fmt: skip
        self.control = Control(self._current(), row(self.path, self.button))
        self.follower = Control(self.control.value)  # For views that do not show the box.
        self.button.on_click(self._replay)
        self.path.observe(self._replay, "value")
        self.path.on_msg(self._replay)  # Enter on an unchanged path, after the file was edited.
        if shell:
            shell.events.register("post_run_cell", self._after_cell)
            cells.when_run_again(lambda: shell.events.unregister("post_run_cell", self._after_cell))

    def _current(self) -> Chosen:
        self._take_new_definition()
        if path := typed_path(self.path.value):
            return Chosen(Path(path).name, path)
        return Chosen(**vars(self._from_cell))

    def _take_new_definition(self) -> None:
        for name, seen in self._seen.items():
            if (now := self._namespace.get(name)) is not seen and callable(now):
                self._seen[name], self._from_cell = now, Chosen(name, now)

    def _after_cell(self, result: Any) -> None:
        before = self._from_cell
        self._take_new_definition()
        error = result and (result.error_before_exec or result.error_in_exec)
        for name in self._seen if error else ():
            if re.search(rf"^\s*def\s+{name}\b", result.info.raw_cell, re.MULTILINE):
                fault = f"The cell that defines {name} failed. {type(error).__name__}: {error}"
                self._from_cell = Chosen(name, None, fault)
        if self._from_cell is before:
            return
        if not self.path.value:
            self._replay()
        elif _text(self._from_cell) != _text(before):  # An edit, and not just Run All.
            self.path.value = ""

    def _replay(self, *_event: Any) -> None:
        self._memory.keep({"file": self.path.value})
        self.button.disabled = True
        try:
            with together():
                self.control.value = self.follower.value = self._current()
        finally:
            self.button.disabled = False


def _text(chosen: Chosen) -> str | None:
    return code_of(chosen.reward)[1] if chosen.reward else chosen.fault
