"""Large inputs for the speed benchmark: real runs repeated end to end."""

import json
import shutil
from pathlib import Path

import numpy as np


def repeat_run(source: Path, target: Path, times: int) -> None:
    """Copy a DeepRacer-for-Cloud training run, with episodes, iterations and clocks running on."""
    for folder in ("ip", "model"):
        shutil.copytree(source / folder, target / folder, copy_function=shutil.copyfile)
    (target / "metrics").mkdir()
    for worker in sorted(source.glob("*/training-simtrace")):
        files = sorted(worker.iterdir(), key=lambda path: int(path.name.split("-")[0]))
        header = files[0].read_text().partition("\n")[0]
        tables = [[_cut(line) for line in f.read_text().splitlines()[1:]] for f in files]
        episodes, seconds = tables[-1][-1][0] + 1, round(tables[-1][-1][2]) + 20
        folder = target / worker.relative_to(source)
        folder.mkdir(parents=True)
        for turn in range(times):
            for number, rows in enumerate(tables, turn * len(files)):
                lines = (
                    f"{episode + turn * episodes},{middle},{time + turn * seconds:.3f},{end}\n"
                    for episode, middle, time, end in rows
                )
                (folder / f"{number}-iteration.csv").write_text(f"{header}\n{''.join(lines)}")
        name = f"metrics/TrainingMetrics_{worker.parent.name}.json".replace("_0", "")
        entries = json.loads((source / name).read_text())["metrics"]
        repeated = [
            entry
            | {"episode": entry["episode"] + turn * episodes}
            | {key: entry[key] + turn * seconds * 1000 for key in ("start_time", "metric_time")}
            for turn in range(times)
            for entry in entries
            if entry["episode"] <= episodes
        ]
        (target / name).write_text(json.dumps({"metrics": repeated}))


def _cut(line: str) -> tuple[int, str, float, str]:
    episode, rest = line.split(",", 1)
    middle, time, status, pause = rest.rsplit(",", 3)
    return int(episode), middle, float(time), f"{status},{pause}"


def respell_pairs(folder: Path) -> None:
    """Write `[a, b]` as `[a b]`, as 2026 does: deepracer-utils misreads the comma."""
    for path in folder.rglob("*-iteration.csv"):
        path.write_bytes(path.read_bytes().replace(b", ", b" "))


def write_log(run: Path, target: Path) -> None:
    """One simulator log with all the steps of a discrete run, as if one worker drove them."""
    files = sorted(run.rglob("*-iteration.csv"), key=lambda path: int(path.name.split("-")[0]))
    digits = {2: 4, 3: 4, 4: 4, 5: 2, 6: 2, 8: 4, 11: 4, 13: 2, 16: 2, 1: 0}
    episode, clock = -1, 0.0
    pauses = iter(np.random.default_rng(0).normal(1 / 15, 0.008, 2_000_000).tolist())
    with target.open("w") as log:
        for path in files:
            for row in (line.split(",") for line in path.read_text().splitlines()[1:]):
                if row[1] == "1.0":
                    episode += 1
                    log.write("Reset agent finished\n")
                clock += next(pauses)
                for at, places in digits.items():
                    row[at] = f"{float(row[at]):.{places}f}"
                row[0], row[14] = str(episode), f"{clock:.3f}"
                log.write(f"SIM_TRACE_LOG:{','.join(row)}\n\n")
