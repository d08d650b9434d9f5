"""Time the features that deepracer-utils lacks: `features.py SMALL_RUN LARGE_RUN LARGE_LOG`."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path

import analysis_helpers as ah


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> str:
    start = time.perf_counter()
    work(*arguments, **options)
    return f"{time.perf_counter() - start:.2f} s"


def write_fluentd(log: Path, folder: Path, lines: int) -> Path:
    folder.mkdir()
    with log.open() as stream:
        rows = islice((line.rstrip() for line in stream if line.strip()), lines)
        for number in count():
            stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1.6e9 + 180 * number))
            record = {"container_name": "/dr-simulation", "log_time": stamp}
            part = [json.dumps(record | {"log": row}) + "\n" for row in islice(rows, 2700)]
            if not part:
                return folder
            (folder / f"{number}.log").write_text("".join(part))
    return folder


def main(small: str, large: str, log: str, scratch: Path) -> None:
    works = {
        "`findings`": ah.findings,
        "`racing_line`": ah.racing_line,
        "`save_replay`, one lap as a GIF": lambda run: ah.save_replay([run], scratch / "lap.gif"),
    }
    for work in works.values():  # Imports.
        work(ah.load_run(small))
    print("\n| Feature | Small run | Large run |\n|---|---|---|")
    for name, work in works.items():
        print(f"| {name} | {' | '.join(seconds(work, ah.load_run(s)) for s in (small, large))} |")
    print(f"| `find_runs` | {seconds(ah.find_runs, small)} | {seconds(ah.find_runs, large)} |")
    folders = [write_fluentd(Path(log), scratch / str(size), size) for size in (44_000, 2_000_000)]
    print(
        f"| Cold load of fluentd files | {' | '.join(seconds(ah.load_run, f) for f in folders)} |"
    )
    importing = [sys.executable, "-c", "from analysis_helpers import load_run"]
    print(f"| Starting Python and importing `load_run` | {seconds(subprocess.run, importing)} | |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:], Path(folder))
