"""Run a suite's named commands in parallel, and leave no process behind."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import yaml

from analysis_helpers.common.errors import PitwallError, UnreadableError
from analysis_helpers.common.text import to_utf8
from analysis_helpers.experiments.folders import new_dated_folder
from analysis_helpers.experiments.formats.settings import read_document

OUTPUT = "output.txt"
POLL_SECONDS = 0.02  # Between looks at whether a command has ended.
SURVEY_SECONDS = 0.25  # Between searches for its descendants, which read every process.
_EXAMPLE = "Write `name: python train.py`, or `name: {command: python train.py, timeout: 60}`."


@dataclass(frozen=True)
class Command:
    name: str
    words: list[str]
    timeout: float
    folder: Path  # The suite file's, in which it runs.


@dataclass(frozen=True)
class Finished:
    name: str
    output: Path  # The new folder that was given to this run alone.
    seconds: float
    fault: str  # Empty on success.


def read_suite(path: Path, timeout: float) -> dict[str, Command]:
    """The commands in a YAML file. `timeout` is for those that give none."""
    data = path.read_bytes()
    try:
        document = read_document(data, "suite.yaml")
        # YAML lets a repeated name replace the earlier one, which would drop a test unseen.
        root: Any = yaml.compose(to_utf8(data).decode(errors="replace"), yaml.SafeLoader)
        names = [str(key.value) for key, _ in root.value]
        if len({name.lower() for name in names}) != len(names) or len(names) != len(document):
            raise UnreadableError("Two commands have the same name.")
        if not names:
            raise UnreadableError("It has no commands.")
        entries = zip(names, document.values(), strict=True)
        return {name: _command(name, entry, timeout, path.parent) for name, entry in entries}
    except UnreadableError as error:
        raise PitwallError(f"{path}: {error} {_EXAMPLE}") from None


def _command(name: str, entry: Any, timeout: Any, folder: Path) -> Command:
    if not re.fullmatch(r"\w[\w.=-]{0,99}", name):
        raise UnreadableError(f"{name!r} cannot name a folder: use letters, digits, _ . = and -.")
    if isinstance(entry, dict):
        if unknown := sorted(entry.keys() - {"command", "timeout"}):
            raise UnreadableError(f"{name} has an unknown key {unknown[0]!r}.")
        entry, timeout = entry.get("command"), entry.get("timeout", timeout)
    if type(timeout) not in (int, float) or not timeout > 0:
        raise UnreadableError(f"The timeout of {name} must be a number of seconds above 0.")
    words = _split(name, entry) if isinstance(entry, str) else entry
    is_list = isinstance(words, list) and all(isinstance(w, str | int | float) for w in words)
    if not (is_list and words):
        raise UnreadableError(f'{name} needs a command. One that starts with "{{" needs quotes.')
    return Command(name, [str(word) for word in words], timeout, folder)


def _split(name: str, command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.name == "nt":
        lexer.escape = ""  # There, "\" is part of a path.
    try:
        words = list(lexer)
    except ValueError as error:
        raise UnreadableError(f"The command of {name} cannot be split: {error}.") from None
    if needs_shell := {"&&", "||", "|", ">", ">>", "<", ";", "2>&1"}.intersection(words):
        raise UnreadableError(f"{name} uses {min(needs_shell)}, but no shell runs it.")
    return words


class _Running:
    """One command's process, and every process seen below it."""

    def __init__(self, command: Command, new: Path) -> None:
        self.command = command
        self.output = new_dated_folder(new / command.name).resolve()
        self.started = self.surveyed = time.monotonic()
        self.process: subprocess.Popen[bytes] | None = None
        self.processes: set[psutil.Process] = set()
        self.fault = ""

    def start(self) -> None:
        words = [word.replace("{output}", str(self.output)) for word in self.command.words]
        words[0] = sys.executable if words[0] == "python" else words[0]
        with (self.output / OUTPUT).open("wb") as log:
            try:
                self.process = subprocess.Popen(
                    words,
                    cwd=self.command.folder,
                    env={**os.environ, "PITWALL_OUTPUT": str(self.output), "PYTHONUNBUFFERED": "1"},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                self.fault = f"Could not start {words[0]}: {getattr(error, 'strerror', error)}."
                return
        with suppress(psutil.Error):
            self.processes.add(psutil.Process(self.process.pid))

    def finished(self) -> Finished | None:
        now = time.monotonic()
        if self.process is not None:
            status = self.process.poll()
            if status is None and now - self.started < self.command.timeout:
                if now - self.surveyed > SURVEY_SECONDS:
                    self._survey()
                return None
            if status is None:
                self.fault = f"Timed out after {self.command.timeout:g} s."
            elif status:
                self.fault = f"The command ended with status {status}."
        self.stop()
        return Finished(self.command.name, self.output, now - self.started, self.fault)

    def _survey(self) -> None:
        """Note descendants while they can be traced: they may leave the group and be orphaned."""
        self.surveyed = time.monotonic()
        self.processes = {process for process in self.processes if process.is_running()}
        below: set[psutil.Process] = set()
        for process in sorted(self.processes, key=lambda process: process.pid):
            if process not in below:
                with suppress(psutil.Error):
                    below.update(process.children(recursive=True))
        self.processes |= below

    def stop(self) -> None:
        if self.process is None:
            return
        self._survey()
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        for process in self.processes:
            with suppress(psutil.Error):
                process.kill()
        self.process.kill()
        self.process.wait()
        self.process = None


def run_commands(commands: list[Command], new: Path, jobs: int) -> Generator[Finished, None, None]:
    """Yield each command as it ends. Closing the generator, or Ctrl-C, kills the rest."""
    waiting = list(commands)
    running: list[_Running] = []
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                running.append(_Running(waiting.pop(0), new))
                running[-1].start()
            time.sleep(POLL_SECONDS)
            for one in running[:]:
                if finished := one.finished():
                    running.remove(one)
                    yield finished
    finally:
        while running:
            with suppress(KeyboardInterrupt):  # An impatient second Ctrl-C must not spare any.
                running[-1].stop()
                running.pop()
