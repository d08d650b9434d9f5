"""A league of simulated models, some broken, on a local Dask cluster: is each accounted for?

python benchmarks/league.py [MODELS]    # 200 by default
"""

import sys
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster

from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model
from analysis_helpers.reports.league import write_league
from analysis_helpers.reports.request import Request

BROKEN_EVERY = 10
# Each kind's file, by the entry's name, and its text.
BROKEN = [
    ("{}.tar.gz", "not an archive"),
    ("{}/training-simtrace/0-iteration.csv", ""),
    ("{}/training-simtrace/0-iteration.csv", "spoiled"),
]


def write_entries(source: Path, count: int) -> dict[str, bool]:
    """Returns whether each entry is sound."""
    sound = {}
    for number in range(count):
        name = f"racer-{number:03}"
        if (number + 1) % BROKEN_EVERY:
            size = {"iterations": 4, "episodes_per_iteration": 10}
            write_model(Scenario(name, seed=number, pace=0.8 + number / count / 2, **size), source)
            sound[name] = True
        else:
            pattern, text = BROKEN[number // BROKEN_EVERY % len(BROKEN)]
            path = source / pattern.format(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            sound[path.relative_to(source).parts[0]] = False
    return sound


def main(folder: Path, count: int) -> None:
    sound, times = write_entries(folder / "club", count), []

    def tell(news: str) -> None:
        times.append(time.perf_counter() - start)
        print(f"{times[-1]:.0f} s: {news}", file=sys.stderr)

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(local_directory=folder / "dask", **options) as cluster:
        start, request = time.perf_counter(), Request(str(folder / "club"))
        table = write_league(
            request, folder / "out", scheduler=cluster.scheduler_address, tell=tell
        )
    found = {
        row.model: bool(row.folder) and not row.error and row.rank > 0 for row in table.itertuples()
    }
    right = sum(found.get(name) == is_sound for name, is_sound in sound.items())
    print(f"{right} of {count} entries are accounted for, in {len(table)} rows.")
    print(
        f"{sum(found.values())} are ranked and have pages. {sum(table['error'] != '')} say why not."
    )
    print(f"The ranking took {times[0]:.0f} s, and the whole {times[-1]:.0f} s.")
    sys.exit(right != count or len(table) != count)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200)
