"""Time the experiment features on simulated data, small and large, in CPU seconds.

Run: python benchmarks/experiments.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from inputs import write_sweep

import analysis_helpers as ah

SIZES = {"small": (6, 100, 1_000), "large": (60, 2_000, 1_000_000)}  # Trials, iterations, episodes.


def seconds(work: Callable[[], object]) -> float:
    def spent() -> float:
        return time.process_time() + sum(os.times()[2:4])  # Commands count too, except on Windows.

    start = spent()
    work()
    return spent() - start


def write_log(root: Path, episodes: int, drift: float = 0) -> None:
    with ah.SignalLogger("run", root=root, screen=False) as log:
        for episode in range(episodes):
            log.episode(episode % 97 / 7, steps=20, Loss=1 / (1 + episode) + drift)


def pitwall(*words: object) -> None:
    command = [sys.executable, "-c", "from analysis_helpers.cli import main; main()"]
    status = subprocess.run([*command, *map(str, words)], stdout=subprocess.DEVNULL).returncode
    assert status in (0, 1), words


def measure(folder: Path, trials: int, iterations: int, episodes: int) -> dict[str, float]:
    sweep, log, changed = folder / "sweep", folder / "log", folder / "changed"
    write_sweep(sweep, trials, iterations)
    write_log(changed, episodes, drift=1e-6)
    times = {
        "Log a tenth of the episodes": seconds(lambda: write_log(folder / "tenth", episodes // 10)),
        "Log the episodes": seconds(lambda: write_log(log, episodes)),
    }
    for name, source in {"sweep": sweep, "log": log}.items():
        times[f"Load the {name}"] = seconds(lambda s=source: ah.load_experiments(s))
        times[f"Load the {name} again"] = seconds(lambda s=source: ah.load_experiments(s))
        choice = ah.TrialChoice(ah.load_experiments(source))
        times[f"Draw the {name}'s curves"] = seconds(choice.curves)
        times[f"Tabulate the {name}"] = seconds(lambda c=choice: (c.table(), c.chances()))
    results = ah.check_traces(log, changed)
    times["Draw the divergence"] = seconds(lambda: ah.pick_divergence(results))
    archive = "archive", "--experiment-dir", sweep, "--output-dir"
    for name, words in {
        "pitwall check --update": ("check", folder / "golden", log, "--update"),
        "pitwall check": ("check", folder / "golden", changed),
        "pitwall archive": (*archive, folder / "whole"),
        "pitwall archive, 30 KB": (*archive, folder / "thinned", "--results-max-size", 30),
    }.items():
        times[name] = seconds(lambda w=words: pitwall(*w))
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PITWALL_CACHE"] = str(Path(scratch, "cache"))
        ah.TrialChoice(ah.load_experiments("demo")).curves()  # Imports are not timed in Python.
        ah.pick_divergence(ah.check_traces("demo", "demo"))
        small, large = (measure(Path(scratch, name), *size) for name, size in SIZES.items())
    print("| Task | Small | Large |\n|---|---|---|")
    for task in small:
        print(f"| {task} | {small[task]:.2f} | {large[task]:.2f} |")
    ratio = large["Log the episodes"] / large["Log a tenth of the episodes"]
    print(f"\nA million logged rows take {ratio:.1f} times as long as 100,000.")


if __name__ == "__main__":
    main()
