"""A logger for people's own training loops. It writes Coach's layout, so all else can read it."""

import io
import json
import math
import os
import sys
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import local_path, replacing
from analysis_helpers.experiments.folders import new_dated_folder, safe_name
from analysis_helpers.experiments.formats.cells import csv_line
from analysis_helpers.experiments.formats.coach import COACH_NAMES, DUMP_NAMES
from analysis_helpers.experiments.formats.coach_settings import LOG_MANIFEST, LOG_VERSION
from analysis_helpers.experiments.formats.settings import plain

_STEM = "worker_0.signal_log"
_STATISTICS = ("/Mean", "/Stdev", "/Max", "/Min")


class SignalLogger:
    """Logs a training loop into a new folder, `root/name/YYYY-MM-DD_HH-MM-SS`.

    Call `step` for each step, if you wish, and `episode` at the end of each episode. `root` is
    PITWALL_OUTPUT, which `pitwall check --suite` sets, or else "experiments". With `keep_steps`
    each episode's steps get a file of their own. Use it in a `with` block, or call `close`.
    """

    def __init__(
        self,
        name: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        root: str | os.PathLike[str] | None = None,
        screen: bool = True,
        keep_steps: bool = False,
    ) -> None:
        self._manifest = {
            "format": "pitwall-signal-log",
            "version": LOG_VERSION,
            "name": str(name),
            "started": datetime.now().astimezone().isoformat(),
            "parameters": plain(parameters or {}),
        }
        parent = local_path(root or os.environ.get("PITWALL_OUTPUT") or "experiments")
        self._name = safe_name(str(name))
        self.folder = new_dated_folder(parent.resolve() / self._name)
        self._write_manifest()
        self._screen, self._keep_steps = screen, keep_steps
        self._rows = _GrowingTable(self.folder / f"{_STEM}_0.csv", COACH_NAMES)
        self._dump: _GrowingTable | None = None
        self._started = time.monotonic()
        self._episodes = self._total_steps = self._steps = 0
        self._return = 0.0
        self._samples: dict[str, list[float]] = {}
        self._best: dict[str, float] = {}
        self._names: set[str] = set()
        self._closed = False

    def step(
        self, reward: float = 0.0, signals: Mapping[str, Any] | None = None, **more: Any
    ) -> None:
        """Count one step. Each signal gives its episode's row a /Mean, /Stdev, /Max and /Min."""
        values, reward = self._checked(signals, more), _number("reward", reward)
        self._steps += 1
        self._return += reward
        for name, value in values.items():
            self._samples.setdefault(name, []).append(value)
        if self._keep_steps:
            if self._dump is None:
                path = self.folder / _STEM / f"episode_{self._episodes + 1}.csv"
                self._dump = _GrowingTable(path, DUMP_NAMES)
            counts = self._steps, self._total_steps + self._steps, reward
            self._dump.append(dict(zip(DUMP_NAMES, counts, strict=True)) | values)

    def episode(
        self,
        reward: float | None = None,
        signals: Mapping[str, Any] | None = None,
        *,
        steps: int | None = None,
        evaluation: float | None = None,
        heatup: bool = False,
        **more: Any,
    ) -> None:
        """End an episode and write its row. Each signal is a column.

        `reward` and `steps` default to the totals of this episode's `step` calls. `evaluation` is
        the mean return of an evaluation that you ran after it. A heatup row has no return.
        If the disk is full this raises OSError: the episode has ended, but has no row.
        """
        values = self._checked(signals, more)
        if reward is None and self._steps:
            reward = self._return
        reward = None if reward is None else _number("reward", reward)
        evaluation = None if evaluation is None else _number("evaluation", evaluation)
        length = self._steps if steps is None else _number("steps", steps)
        if not (length >= 0 and float(length).is_integer()):
            raise PitwallError(f"`steps` must be a whole number from 0 up, not {steps!r}.")
        row = {
            "Episode #": self._episodes + 1,
            "In Heatup": int(bool(heatup)),
            "Episode Length": int(length) or None,
            "Total steps": self._total_steps + int(length) or None,
            "Training Reward": None if heatup else reward,
            "Wall-Clock Time": round(time.monotonic() - self._started, 6),
            "Evaluation Reward": evaluation,
        }
        for name, samples in self._samples.items():
            row |= zip((name + end for end in _STATISTICS), _statistics(samples), strict=True)
        if twice := values.keys() & row.keys():
            raise PitwallError(f"{min(twice)!r} is already a statistic of a step signal.")
        self._episodes += 1
        self._total_steps += int(length)
        self._end_steps()
        for kind in ("Training", "Evaluation"):
            value = row[f"{kind} Reward"]
            if value is not None and value > self._best.get(kind, -math.inf):
                self._best[kind] = value
        self._rows.append(row | values)
        if self._screen:
            self._show("Heatup" if heatup else "Training", reward, values)
            if evaluation is not None:
                self._show("Testing", evaluation, {})

    def video(self, frames: Iterable[np.ndarray], kind: str = "gif", *, fps: float = 30) -> Path:
        """Write uint8 frames as a "gif" or "mp4", named after the last episode logged."""
        from analysis_helpers.display.video import write_video

        if kind not in ("gif", "mp4"):
            raise PitwallError(f"A video is a 'gif' or an 'mp4', not {kind!r}.")
        folder = self.folder / ("gifs" if kind == "gif" else "videos")
        path, count = folder / f"episode-{self._episodes}.{kind}", 1
        while path.exists():
            count += 1
            path = folder / f"episode-{self._episodes}-{count}.{kind}"
        return write_video(frames, path, fps)

    def close(self) -> dict[str, Any]:
        """Finish the log and return its summary. An unfinished episode gets no row."""
        if not self._closed:
            self._closed = True
            self._end_steps()
            self._rows.close()
            self._summary = {
                "episodes": self._episodes,
                "steps": self._total_steps,
                "run_time": round(time.monotonic() - self._started, 3),
                "best_return": self._best.get("Training"),
                "best_evaluation": self._best.get("Evaluation"),
            }
            self._write_manifest(summary=self._summary)
            if self._screen:
                best = "".join(f", best {k.lower()} return {v:g}" for k, v in self._best.items())
                sys.stdout.write(
                    f"## {self._episodes:,} episodes in {self._summary['run_time']:,.1f} s{best}.\n"
                    f"## Results are in {self.folder}\n"
                )
        return self._summary

    def __enter__(self) -> "SignalLogger":
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def _checked(self, signals: Mapping[str, Any] | None, more: dict[str, Any]) -> dict[str, float]:
        """Refuse bad input before anything has changed."""
        if self._closed:
            raise PitwallError(f"The log in {self.folder} is closed. Start a new SignalLogger.")
        given = {**signals, **more} if signals else more
        for name in given.keys() - self._names:
            if not (isinstance(name, str) and name.isprintable() and name and name == name.strip()):
                raise PitwallError(f"{name!r} cannot name a signal: use one line, without margins.")
            if name in COACH_NAMES or name in DUMP_NAMES:
                raise PitwallError(
                    f"The log fills the column {name!r} itself. Choose another name."
                )
            self._names.add(name)
        return {name: _number(name, value) for name, value in given.items() if value is not None}

    def _end_steps(self) -> None:
        self._steps, self._return, self._samples = 0, 0.0, {}
        if self._dump:
            self._dump.close()
            self._dump = None

    def _show(self, phase: str, reward: float | None, values: dict[str, float]) -> None:
        total = "nan" if reward is None else round(reward, 2)
        rest = "".join(f", {name}={value:.6g}" for name, value in values.items())
        sys.stdout.write(
            f"{phase}> Name={self._name}, Worker=0, Episode={self._episodes},"
            f" Total reward={total}, Steps={self._total_steps}{rest}\n"
        )

    def _write_manifest(self, **more: Any) -> None:
        with replacing(self.folder / LOG_MANIFEST) as scratch:
            scratch.write_text(json.dumps(self._manifest | more, indent=2) + "\n", "utf-8")


def _number(name: str, value: Any) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise PitwallError(f"{name!r} must be one number, not {value!r:.60}.") from None


def _statistics(samples: list[float]) -> tuple[float, float, float, float]:
    """Mean, population deviation, maximum and minimum, as Coach has them."""
    mean = sum(samples) / len(samples)
    if math.isnan(mean):
        return mean, mean, mean, mean
    variance = sum((sample - mean) * (sample - mean) for sample in samples) / len(samples)
    return mean, math.sqrt(variance), max(samples), min(samples)


class _GrowingTable:
    """A CSV file of whole rows. Each reaches the operating system before `append` returns."""

    def __init__(self, path: Path, names: Iterable[str]) -> None:
        self.path, self.names = path, dict.fromkeys(names)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(csv_line(self.names).encode())
        self.stream = self._open()

    def _open(self) -> io.FileIO:
        # A buffer would keep a row that failed, and write it after all with the next one.
        return self.path.open("ab", buffering=0)

    def append(self, row: Mapping[str, float | None]) -> None:
        if not row.keys() <= self.names.keys():
            self._widen(self.names | dict.fromkeys(row))
        cells = ["" if (value := row.get(name)) is None else repr(value) for name in self.names]
        line = f"{','.join(cells)}\n".encode()
        written = 0
        try:
            while written < len(line):  # A disk that fills up takes a part, and then fails.
                written += self.stream.write(line[written:])
        except OSError:
            self.stream.truncate(self.stream.seek(0, io.SEEK_END) - written)
            raise

    def _widen(self, names: dict[str, None]) -> None:
        """The header must name a late signal, so the file is copied and swapped in whole."""
        ending = b"," * (len(names) - len(self.names)) + b"\n"
        self.stream.close()  # Windows cannot replace an open file.
        try:
            with (
                replacing(self.path) as scratch,
                self.path.open("rb") as old,
                scratch.open("wb") as new,
            ):
                old.readline()
                new.write(csv_line(names).encode())
                while block := old.read(2**20):
                    new.write(block.replace(b"\n", ending))
            self.names = names
        finally:
            self.stream = self._open()

    def close(self) -> None:
        self.stream.close()
