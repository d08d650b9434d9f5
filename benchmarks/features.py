"""Time the features that deepracer-utils lacks: `features.py SMALL_RUN LARGE_RUN LARGE_LOG`."""

import io
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inputs import write_fluentd

import analysis_helpers as ah


def seconds(work: Callable[..., object], *arguments: object) -> str:
    start = time.perf_counter()
    work(*arguments)
    return f"{time.perf_counter() - start:.2f} s"


def reward_function(params: dict[str, Any]) -> float:
    return float(params["speed"] * (1 - params["distance_from_center"] / params["track_width"]))


def main(small: str, large: str, log: str, scratch: Path) -> None:
    def new_folder() -> Path:
        return Path(tempfile.mkdtemp(dir=scratch))

    works: dict[str, Callable[[ah.Run], object]] = {
        "`findings`": ah.findings,
        "`next_step`": ah.next_step,
        "`export_job`": lambda run: ah.export_job(run, new_folder()),
        "`family`": lambda run: ah.family([run]),
        "`select`, the finished laps": lambda run: run.select(episodes="complete").steps,
        "`steering_table`": ah.steering_table,
        "`plot_steering`, as a PNG": lambda run: ah.plot_steering(run).savefig(io.BytesIO()),
        "`fit_car`": ah.fit_car,
        "`replay_reward`": lambda run: ah.replay_reward(run, reward_function),
        "`check_reward`": lambda run: ah.check_reward(run, reward_function),
        "`racing_line`": ah.racing_line,
        "`export_line`, with its line": lambda run: ah.export_line(
            ah.racing_line(run), new_folder()
        ),
        "`save_replay`, one lap as a GIF": lambda run: ah.save_replay([run], scratch / "lap.gif"),
    }
    for work in works.values():  # Imports.
        work(ah.load_run(small))
    works["`preview_reward`"] = lambda run: ah.preview_reward(run, reward_function)
    print("\n| Function | Small run | Large run |\n|---|---|---|")
    for name, work in works.items():
        print(f"| {name} | {' | '.join(seconds(work, ah.load_run(s)) for s in (small, large))} |")
    print(f"| `find_runs` | {seconds(ah.find_runs, small)} | {seconds(ah.find_runs, large)} |")
    folders = [write_fluentd(Path(log), scratch / str(size), size) for size in (44_000, 2_000_000)]
    print(
        f"| Cold load of fluentd files | {' | '.join(seconds(ah.load_run, f) for f in folders)} |"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:], Path(folder))
