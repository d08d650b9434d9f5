"""Large inputs for the benchmarks: real runs repeated end to end, and a simulated sweep."""

import json
import shutil
import time
from itertools import count, islice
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
                    f"{episode + turn * episodes},{middle},{clock + turn * seconds:.3f},{end}\n"
                    for episode, middle, clock, end in rows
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
    middle, clock, status, pause = rest.rsplit(",", 3)
    return int(episode), middle, float(clock), f"{status},{pause}"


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


def gather_league(runs: list[Path], folder: Path) -> None:
    """Copy each model's folder or archive, under a name of its own."""
    folder.mkdir()
    for number, run in enumerate(runs):
        target = folder / f"racer{number}-{run.name}"
        if run.is_dir():
            shutil.copytree(run, target, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(run, target)


def write_sweep(folder: Path, trials: int, iterations: int) -> None:
    """Rows like RLlib's: 50 metrics, the last 100 returns, and a config of 200 keys."""
    random = np.random.default_rng(0)
    for number in range(trials):
        config = {f"setting_{key}": key for key in range(200)} | {"lr": number % 3, "seed": number}
        (folder / f"t{number}").mkdir(parents=True)
        with (folder / f"t{number}" / "result.json").open("w") as stream:
            returns = random.normal(0.1, 1, iterations + 100).cumsum().round(3).tolist()
            for row in range(iterations):
                record = {
                    "episode_reward_mean": returns[row],
                    "timesteps_total": 1000 * (row + 1),
                    "training_iteration": row + 1,
                    "hist_stats": {"episode_reward": returns[row : row + 100]},
                    "info": {f"m{key}": v for key, v in enumerate(random.random(50).tolist())},
                    "config": config,
                }
                stream.write(json.dumps(record) + "\n")
