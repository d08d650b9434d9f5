"""Time Pitwall against deepracer-utils on the same files, and print the tables of docs/speed.md.

Run `make bench` with PITWALL_SAMPLES set to the folder of real logs. It takes under ten minutes
and 6 GB of scratch disk, and runs on Linux and macOS.
"""

import argparse
import csv
import os
import platform
import subprocess
import sys
import tempfile
import time
import traceback
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median

import inputs
from measuring import (
    HERE,
    PEER,
    PYTHONS,
    SAMPLES,
    TRACK,
    Cost,
    command,
    measure,
    megabytes_of,
    work,
)
from work import MOVES, PICKS

SMALL = SAMPLES / "deepracer" / "2022-drfc-3-workers"
CONTINUOUS = SAMPLES / "deepracer" / "2023-drfc-6-workers-reversed"
LONG_RUNS = [
    *(SMALL.with_name(name) for name in (SMALL.name, "2022-drfc-1-worker", "2022-console")),
    *(SAMPLES / "more" / name for name in ("converged.tar.gz", "expert.tar.gz")),
    *(SAMPLES / "more" / "clone-chain" / f"2018capstonv00{number}" for number in (2, 3, 4)),
]


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |")


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def aim(form: str, value: float, target: float | None, *, most: bool = False) -> str:
    """A target, and whether the value reaches it."""
    if target is None:
        return ""
    is_met = value <= target if most else value >= target
    return f"{form.format(f'{target:g}')}, {'met' if is_met else 'MISSED'}"


class Benchmark:
    """Each public method prints some lines. `quick` shrinks the inputs, to try the script."""

    def __init__(self, folder: Path, quick: bool) -> None:
        self.folder, self.quick = folder, quick
        self.times = 1 if quick else 3
        self.large, self.log = folder / "large", folder / "large.log"
        self.repeats = 1 if quick else 25
        inputs.repeat_run(SMALL, self.large, self.repeats)
        inputs.write_log(self.large, self.log)
        os.sync()
        self.cost = cache(self._cost)

    def _cost(self, tool: str, task: str, source: object, once: bool = False) -> Cost:
        return measure(tool, task, source, 1 if once else self.times)

    def _peer_heatmap(self) -> Cost:
        return self.cost("peer", "heatmap", self.large)

    def _against_p(self, name: str, seconds: float, least: float, goal: float) -> None:
        ratio = self._peer_heatmap().whole_seconds / seconds
        aims = (aim("P / {}", ratio, target) for target in (least, goal))
        row(name, f"{seconds:.2f} s: P / {ratio:.1f}", *aims)

    def p(self) -> None:
        print(f"P is {self._peer_heatmap().whole_seconds:.1f} s.")
        heading("Work, from an empty cache", "Measured", "At least", "Goal")

    def report(self) -> None:
        outputs = (self.folder / f"report-{turn}" for turn in range(self.times))
        seconds = median(command("pitwall", "report", self.large, "-o", to) for to in outputs)
        self._against_p("`pitwall report`, large run", seconds, 4, 7)

    def advise(self) -> None:
        seconds = median(command("pitwall", "advise", self.large) for _ in range(self.times))
        self._against_p("`pitwall advise`, large run", seconds, 10, 15)

    def _league(self, name: str, runs: list[Path]) -> tuple[int, float, float]:
        """The models ranked, the seconds until they all were, and the seconds of the whole."""
        source, output = self.folder / name, self.folder / f"{name}-report"
        inputs.gather_league(runs[:2] if self.quick else runs, source)
        first_seen: dict[int, float] = {}

        def look(_process: object) -> None:
            if (output / "index.html").exists():
                first_seen.setdefault(_ranked(output), time.perf_counter())

        seconds = command("pitwall", "report", source, "--all", "-o", output, look=look)
        end, models = time.perf_counter(), _ranked(output)
        return models, seconds - (end - first_seen.get(models, end)), seconds

    def league(self) -> None:
        def ranking(models: int, wait: float, seconds: float) -> None:
            name, share = f"The league's ranking is readable, {models} models", 100 * wait / seconds
            measured = f"After {wait:.1f} of {seconds:.0f} s: {share:.0f}%"
            row(name, measured, aim("{}%", share, 10, most=True), "")

        models, wait, seconds = self._league("long", LONG_RUNS)
        name = f"A league of {models} long real runs, for each model"
        self._against_p(name, seconds / models, 6, 10)
        ranking(models, wait, seconds)
        ranking(*self._league("every", sorted({*LONG_RUNS, *SMALL.parent.iterdir()})))

    def loads(self) -> None:
        for name, task, source, least, goal in [
            ("Cold load, against the peer's", "load", self.large, 10, 12),
            ("One text log, against the peer's", "log", self.log, 8, 10),
        ]:
            theirs, ours = (self.cost(tool, task, source).seconds for tool in ("peer", "pitwall"))
            aims = (aim("{}x", theirs / ours, target) for target in (least, goal))
            row(name, f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x", *aims)

    def _move(self, unit: str, source: Path) -> float:
        return self.cost("pitwall", unit, source, True).seconds / MOVES

    def inspector(self) -> None:
        rate, seconds = 1 / self._move("step", self.large), self._move("episode", self.large)
        name = "Stepping or playing in the inspector"
        row(name, f"{rate:.0f} steps a second", aim("{}", rate, 15), "")
        aims = (aim("{} s", seconds, target, most=True) for target in (0.08, 0.05))
        row("Picking another episode", f"{seconds:.3f} s", *aims)

    def against_the_peer(self) -> None:
        def line(name: str, theirs: float, ours: float, least: float | None, unit: str) -> None:
            sides = (f"{value:.3g} {unit}" for value in (theirs, ours))
            row(name, *sides, f"{theirs / ours:.1f}x", aim("{}x", theirs / ours, least))

        heading("Work", "deepracer-utils", "Pitwall", "Ratio", "At least")
        theirs, ours = self._peer_heatmap(), self.cost("pitwall", "heatmap", self.large)
        line("From cold to the first reward heatmap", theirs.seconds, ours.seconds, 12, "s")
        line("Peak memory up to there", theirs.megabytes, ours.megabytes, 2, "MiB")
        again = measure("pitwall", "load", self.large, self.times + 2, cold=False)
        theirs = self.cost("peer", "load", self.large)
        line("Opening it again in a new process", theirs.seconds, again.seconds, 30, "s")
        continuous = self.folder / "continuous"
        inputs.repeat_run(CONTINUOUS, continuous, 1 if self.quick else 90)
        inputs.respell_pairs(continuous)
        os.sync()
        with _slow_s3(self.large):
            for name, task, source, least in [
                ("Cold load from S3, 20 ms a request", "s3", "s3://bucket/large", 2),
                ("Cold load of the continuous run", "load", continuous, None),
                ("Cold load of the small run", "load", SMALL, 2),
                ("Reward replay with a trivial function, small run", "replay", SMALL, 30),
            ]:
                theirs = self.cost("peer", task, source, True)
                ours = self.cost("pitwall", task, source, task == "s3")
                line(name, theirs.seconds, ours.seconds, least, "s")

    def scaling(self) -> None:
        def line(name: str, value: float, most: float, unit: str) -> None:
            row(name, f"{value:.3g}{unit}", aim("{}" + unit, value, most, most=True))

        huge = self.folder / "huge"
        inputs.repeat_run(SMALL, huge, 2 if self.quick else 10 * self.repeats)
        os.sync()
        heading("Scale", "Measured", "At most")
        one = self.cost("pitwall", "heatmap", self.large)
        ten = self.cost("pitwall", "heatmap", huge)
        line("Cold to heatmap at ten times the size", ten.seconds / one.seconds, 12, "x")
        line("Its peak memory", ten.megabytes / 1024, 2.5, " GiB")
        for unit in ("episode", "iteration"):
            small, big = (work("pitwall", unit, source)[0] / MOVES for source in (SMALL, huge))
            line(f"Picking another {unit}, small run", small, 0.2, " s")
            line("At 250 times its size, against that", big / small, 1.5, "x")
        line(f"Memory gained over {PICKS} picks", work("pitwall", "growth", SMALL)[0], 10, " MiB")
        sizes: list[float] = []
        notebook = HERE.parent / "notebooks" / "training_analysis.ipynb"
        words = notebook, self.folder / "out.ipynb", "-r", "SOURCE", self.large
        command("papermill", *words, look=lambda process: sizes.append(megabytes_of(process)))
        line("Memory of the large run's training notebook", max(sizes) / 1024, 2, " GiB")

    def commands(self) -> None:
        def seconds(*words: object) -> str:
            return f"{command('pitwall', *words):.2f} s"

        heading("Command", "Small", "Large")
        row("`pitwall --help`", seconds("--help"), "")
        row("`pitwall report`", seconds("report", SMALL, "-o", self.folder / "small"), "Above")
        row("`pitwall advise`", seconds("advise", SMALL), "Above")
        jobs = {self.folder / "small-job": SMALL, self.folder / "large-job": self.large}
        row("`pitwall advise -o`", *(seconds("advise", run, "-o", to) for to, run in jobs.items()))
        cells = []
        for trials, iterations in [(6, 100), (2, 100) if self.quick else (60, 2000)]:
            sweep = self.folder / f"sweep-{trials}"
            inputs.write_sweep(sweep, trials, iterations)
            cells.append(seconds("archive", "--experiment-dir", sweep, "--output-dir", f"{sweep}a"))
        row("`pitwall archive`, 600 and 120,000 rows", *cells)

    def features(self) -> None:
        words = [sys.executable, "-u", HERE / "features.py", SMALL, self.large, self.log]
        subprocess.run(words, check=True)


def _ranked(report: Path) -> int:
    """How many models have a rank in a league's table."""
    try:
        lines = (report / "league.csv").read_text().splitlines()
    except FileNotFoundError:
        return 0
    return sum(bool(model["rank"]) for model in csv.DictReader(lines))


@contextmanager
def _slow_s3(folder: Path) -> Iterator[None]:
    serve = [sys.executable, HERE / "slow_s3.py", folder]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        os.environ.pop("AWS_PROFILE", None)
        os.environ.update(
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{int(server.stdout.readline())}",
            AWS_ACCESS_KEY_ID="testing",
            AWS_SECRET_ACCESS_KEY="testing",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
        )
        try:
            yield
        finally:
            server.kill()


def _install_peer() -> None:
    if not PEER.exists():
        venv.create(PEER, with_pip=True)
    install = [PYTHONS["peer"], "-m", "pip", "install", "-q", "deepracer-utils==1.5.6"]
    subprocess.run(install, check=True)


def _succeeds(part: Callable[[], None]) -> bool:
    """One broken line should not cost the minutes that the others took."""
    try:
        part()
    except Exception:
        traceback.print_exc()
        return False
    return True


def main() -> None:
    parts = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="shrink the inputs, to try the script")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="parts to run")
    options = parser.parse_args()
    if not SMALL.is_dir():
        sys.exit("The benchmark repeats real logs: set PITWALL_SAMPLES to their folder.")
    _install_peer()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(
            PITWALL_CACHE=str(Path(scratch, "cache")),
            PITWALL_TRACKS=str(TRACK.parent),
            MPLBACKEND="agg",
        )
        benchmark = Benchmark(Path(scratch), options.quick)
        failed = [name for name in options.only if not _succeeds(getattr(benchmark, name))]
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
