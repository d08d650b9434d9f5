"""How the speed benchmark times a piece of work or a command, each in a new process."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
SAMPLES = Path(os.environ.get("PITWALL_SAMPLES") or HERE.parents[1] / "shared" / "real")
TRACK = SAMPLES / "tracks" / "reinvent_base.npy"
PEER = Path(sys.prefix, "peer")  # Its environment lies inside Pitwall's.
PYTHONS = {"pitwall": sys.executable, "peer": PEER / "bin" / "python"}
LOOK_SECONDS = 0.05  # Between looks at a running command.


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    whole_seconds: float  # With Python's start and the imports.


def forget() -> None:
    shutil.rmtree(os.environ["PITWALL_CACHE"], ignore_errors=True)


def work(tool: str, task: str, source: object) -> list[float]:
    """The numbers that work.py prints."""
    words = [PYTHONS[tool], HERE / "work.py", tool, task, str(source), TRACK]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [float(word) for word in output.split()[-3 if task == "growth" else -2 :]]


def measure(tool: str, task: str, source: object, times: int = 1, cold: bool = True) -> Cost:
    """The median of several runs."""
    costs = []
    for _ in range(times):
        if cold and tool == "pitwall":
            forget()
        start = time.perf_counter()
        seconds, megabytes = work(tool, task, source)
        costs.append(Cost(seconds, megabytes, time.perf_counter() - start))
    return sorted(costs)[times // 2]


def command(*arguments: object, look: Callable[[psutil.Popen], object] | None = None) -> float:
    """Seconds of a whole command from an empty cache. `look` is called while it runs."""
    forget()
    words = [Path(sys.executable).with_name(str(arguments[0])), *map(str, arguments[1:])]
    log = Path(os.environ["PITWALL_CACHE"]).with_name("command.txt")
    with log.open("w") as output:
        start = time.perf_counter()
        process = psutil.Popen(words, stdout=output, stderr=output)
        while look and process.poll() is None:
            look(process)
            time.sleep(LOOK_SECONDS)
        if process.wait():
            raise ChildProcessError(f"{arguments} failed: {log.read_text()[-1000:]}")
    return time.perf_counter() - start


def megabytes_of(process: psutil.Popen) -> float:
    """The memory of a process and its children now."""
    try:
        family = [process, *process.children(recursive=True)]
        return sum(member.memory_info().rss for member in family) / 2**20
    except psutil.Error:  # One of them has just ended.
        return 0
