"""Time Pitwall against deepracer-utils on the same files, and print the tables of docs/speed.md.

Run `make bench` with PITWALL_SAMPLES set to the folder of real logs. It takes about 15 minutes
and 6 GB of scratch disk, and runs on Linux and macOS.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from typing import NamedTuple

import inputs
import psutil

HERE = Path(__file__).parent
SAMPLES = Path(os.environ.get("PITWALL_SAMPLES") or HERE.parents[1] / "shared" / "real")
PEER = HERE.parent / ".venv" / "peer"
PYTHONS = {"pitwall": sys.executable, "peer": PEER / "bin" / "python"}
SMALL = SAMPLES / "deepracer" / "2022-drfc-3-workers"
TRACK = SAMPLES / "tracks" / "reinvent_base.npy"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def forget() -> None:
    shutil.rmtree(os.environ["PITWALL_CACHE"], ignore_errors=True)


def work(tool: str, task: str, source: object) -> list[float]:
    command = [PYTHONS[tool], HERE / "work.py", tool, task, str(source), TRACK]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [float(word) for word in output.split()[-3 if task == "redraws" else -2 :]]


def measure(tool: str, task: str, source: object, times: int = 3, cold: bool = True) -> Cost:
    """The median of several runs, each in a new process."""
    costs = []
    for _ in range(times):
        if cold:
            forget()
        costs.append(Cost(*work(tool, task, source)))
    return sorted(costs)[times // 2]


def command(*arguments: object, cold: bool = True) -> Cost:
    """A whole command, imports included. Memory is the peak sum over its processes."""
    if cold:
        forget()
    words = [Path(sys.executable).with_name(str(arguments[0])), *map(str, arguments[1:])]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.Error:
            continue
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{arguments} failed")
    return Cost(time.perf_counter() - start, peak / 2**20)


def ratio(name: str, theirs: float, ours: float, least: float | None, unit: str = "s") -> None:
    verdict = (
        "" if least is None else f"{least:g}x, {'met' if theirs / ours >= least else 'MISSED'}"
    )
    print(
        f"| {name} | {theirs:.3g} {unit} | {ours:.3g} {unit} | {theirs / ours:.1f}x | {verdict} |"
    )


def bound(name: str, value: float, most: float, unit: str) -> None:
    print(
        f"| {name} | {value:.3g}{unit} | {most:g}{unit}, {'met' if value <= most else 'MISSED'} |"
    )


def against_the_peer(folder: Path) -> None:
    large = folder / "large"
    print("| Work | deepracer-utils | Pitwall | Ratio | At least |\n|---|---|---|---|---|")

    def both(task: str, source: object, times: int = 3) -> tuple[Cost, Cost]:
        return measure("peer", task, source, times), measure("pitwall", task, source)

    theirs, ours = both("load", large)
    ratio("Cold load, with the episode table", theirs.seconds, ours.seconds, 6)
    again = measure("pitwall", "load", large, cold=False)
    ratio("Opening it again in a new process", theirs.seconds, again.seconds, 30)
    theirs, ours = both("heatmap", large, 1)
    ratio("From cold to the first reward heatmap", theirs.seconds, ours.seconds, 12)
    ratio("Peak memory up to there", theirs.megabytes / 1024, ours.megabytes / 1024, 2, "GiB")
    name = "All of `training_analysis` under papermill, against that heatmap"
    ratio(name, theirs.seconds, notebook(large, folder).seconds, 2)
    for name, task, source, times, least in [
        ("One text log", "log", folder / "large.log", 3, 4),
        ("Reward replay with a trivial function", "replay", large, 1, 30),
        ("Cold load from S3, 20 ms a request", "s3", "s3://bucket/large", 1, 2),
        ("Cold load of the small real run", "load", SMALL, 3, 2),
        ("Cold load of the continuous run", "load", folder / "continuous", 1, None),
    ]:
        theirs, ours = both(task, source, times)
        ratio(name, theirs.seconds, ours.seconds, least)


def notebook(source: Path, folder: Path) -> Cost:
    path = HERE.parent / "notebooks" / "training_analysis.ipynb"
    return command("papermill", path, folder / "out.ipynb", "-r", "SOURCE", source)


def scaling(folder: Path) -> None:
    large, huge = folder / "large", folder / "huge"
    print("\n| Scale | Measured | At most |\n|---|---|---|")
    one, ten = (measure("pitwall", "heatmap", source) for source in (large, huge))
    bound("Cold to heatmap at ten times the size", ten.seconds / one.seconds, 12, "x")
    bound("Its peak memory", ten.megabytes / 1024, 2.5, " GiB")
    bound("Memory of the large run's notebook", notebook(large, folder).megabytes / 1024, 2, " GiB")
    for unit in ("episode", "iteration"):
        small, big, biggest = (work("pitwall", unit, s)[0] / 20 for s in (SMALL, large, huge))
        bound(f"Picking another {unit}, small run", small, 0.2, " s")
        bound("The large run against the small", big / small, 1.5, "x")
        bound("172,500 episodes against the small", biggest / small, 1.5, "x")
    bound("Memory gained over 1,000 redraws", work("pitwall", "redraws", SMALL)[0], 10, " MiB")

    print("\n| Command | Seconds | Written |\n|---|---|---|")
    print(f"| `pitwall --help` | {command('pitwall', '--help').seconds:.2f} | |")
    for name, source in [("small run", SMALL), ("large run", large), ("demo", "demo")]:
        cost = command("pitwall", "report", source, "-o", folder / name)
        size = sum(path.stat().st_size for path in (folder / name).rglob("*.*")) / 2**20
        print(f"| `pitwall report`, {name} | {cost.seconds:.1f} | {size:.1f} MiB |")


def main(folder: Path) -> None:
    if not SMALL.is_dir():
        sys.exit("The benchmark repeats real logs: set PITWALL_SAMPLES to their folder.")
    if not PEER.exists():
        venv.create(PEER, with_pip=True)
    subprocess.run(
        [PYTHONS["peer"], "-m", "pip", "install", "-q", "deepracer-utils==1.5.6"], check=True
    )
    inputs.repeat_run(SMALL, folder / "large", 25)
    inputs.repeat_run(SMALL, folder / "huge", 250)
    inputs.repeat_run(SMALL.with_name("2023-drfc-6-workers-reversed"), folder / "continuous", 90)
    inputs.respell_pairs(folder / "continuous")
    inputs.write_log(folder / "large", folder / "large.log")
    os.sync()
    serve = [sys.executable, HERE / "slow_s3.py", folder / "large"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        os.environ.pop("AWS_PROFILE", None)
        os.environ.update(
            PITWALL_CACHE=str(folder / "cache"),
            PITWALL_TRACKS=str(TRACK.parent),
            MPLBACKEND="agg",
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{int(server.stdout.readline())}",
            AWS_ACCESS_KEY_ID="testing",
            AWS_SECRET_ACCESS_KEY="testing",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
        )
        print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
        try:
            against_the_peer(folder)
            scaling(folder)
            sources = [SMALL, folder / "large", folder / "large.log"]
            subprocess.run([sys.executable, HERE / "features.py", *sources], check=True)
        finally:
            server.kill()


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
