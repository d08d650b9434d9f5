"""Intel Coach's signal CSVs, which SignalLogger writes too: one per worker, a row per episode."""

import re
from collections import defaultdict
from functools import partial

import numpy as np

from analysis_helpers.experiments.formats.coach_settings import (
    LOG_MANIFEST,
    PARAMETER_DUMP,
    add_settings,
)
from analysis_helpers.experiments.formats.format import Fetched, Format, Found, NumericCsv, read_csv
from analysis_helpers.experiments.formats.headers import Layout
from analysis_helpers.experiments.formats.joining import in_order_of, join_workers
from analysis_helpers.experiments.formats.tables import read_numbers, read_table
from analysis_helpers.experiments.trials import Columns, Dumps, Trial, with_standard_columns
from analysis_helpers.sources.files import File

COACH_NAMES = (
    *("Episode #", "In Heatup", "Episode Length", "Total steps", "Training Reward"),
    *("Wall-Clock Time", "Evaluation Reward"),
)
DUMP_NAMES = ("Episode Steps", "Total steps", "Reward")
# A dump holds the steps of one episode, in a folder named like its worker's signal CSV.
DUMP_PATH = re.compile(
    r"(?:(?P<folder>.*)/)?worker(?:_(?P<worker>\d+))?(?P<learner>[^/]*)"
    r"/episode_(?P<episode>\d+)\.csv"
)

_LAYOUT = Layout(
    "coach",
    [{"Episode #"}],
    [*COACH_NAMES, "Shaped Training Reward", "Shaped Evaluation Reward", "Loss/Mean"],
)
_DUMP_LAYOUT = Layout("dump", [{"Episode Steps"}], [*DUMP_NAMES, "Wall-Clock Time"])
# Coach 0.9 wrote worker[_N][_date]_K.csv; later ones worker_N.graph.level.learner_K.csv.
_FILE = re.compile(
    r"worker(?:_(?P<worker>\d+))?(?:_\d+_\d+_\d{4}-\d+_\d+)?(?P<learner>\..+)?_(?P<run>\d+)\.csv"
)


def _claim(file: File, _files: list[File]) -> str | None:
    if match := _FILE.fullmatch(file.name):
        return f"{match['learner'] or 'worker'}_{match['run']}".lstrip(".")
    return file.name.removesuffix(".csv") if file.name in ("trace.csv", "trace_new.csv") else None


def _complete(found: Found, files: list[File]) -> None:
    """The settings are SignalLogger's, or Coach's for the run of that number, or the only ones."""
    manifests = [file for file in files if file.name == LOG_MANIFEST]
    dumps = [file for file in files if PARAMETER_DUMP.fullmatch(file.name)]
    run = found.part.rpartition("_")[2]
    same_run = [file for file in dumps if file.name.endswith(f"_{run}.json")]
    found.extras = (manifests or same_run or (dumps if len(dumps) == 1 else []))[:1]


def _read(found: Found, fetched: Fetched) -> list[Trial]:
    files = [read_csv(file, fetched, _LAYOUT) for file in found.data]
    columns = join_workers([(_worker(numbers.file), _columns(numbers)) for numbers in files])
    trial = Trial(columns, problems=[problem for numbers in files for problem in numbers.problems])
    for file in found.extras:
        add_settings(trial, file, fetched)
    return [trial]


def _worker(file: File) -> int:
    match = _FILE.fullmatch(file.name)
    return int(match["worker"] or 0) if match else 0


def _columns(numbers: NumericCsv) -> Columns:
    if "Episode #" not in numbers.logged:
        return {}
    logged = _episodes_in_order(numbers.logged, numbers.notes)
    kind = ""
    if _logs_only_shaped_rewards(logged, numbers.file.name):
        kind = "Shaped "
        numbers.notes.append(
            "'Training Reward' is always 0, so returns are 'Shaped Training Reward'."
        )
    returns = logged.get(f"{kind}Training Reward")
    return with_standard_columns(
        logged,
        step=logged.get("Total steps"),
        episode=logged["Episode #"],
        time=logged.get("Wall-Clock Time"),
        episode_return=returns,
        evaluation_return=logged.get(f"{kind}Evaluation Reward"),
        episode_length=_lengths(logged, returns),
    )


def _episodes_in_order(logged: Columns, notes: list[str]) -> Columns:
    numbered = ~np.isnan(logged["Episode #"])
    if not numbered.all():
        notes.append(f"{np.sum(~numbered):,} rows have no episode number and were skipped.")
        logged = {name: values[numbered] for name, values in logged.items()}
    episodes = logged["Episode #"]
    if (np.diff(episodes) < 0).any():
        if len(np.unique(episodes)) == len(episodes):
            return in_order_of(episodes, logged)
        notes.append("Episode numbers start again: it seems to hold several runs.")
    return logged


def _logs_only_shaped_rewards(logged: Columns, name: str) -> bool:
    """DeepRacer's later Coach leaves the plain reward at 0. Elsewhere 0 may be a true return."""
    # A renamed file no longer names its graph, but DeepRacer's have no loss.
    deepracer = "multi_agent_graph" in name or ("_graph" not in name and "Loss/Mean" not in logged)
    plain, shaped = logged.get("Training Reward"), logged.get("Shaped Training Reward")
    if not deepracer or plain is None or shaped is None:
        return False
    return bool(np.nan_to_num(shaped).any() and not np.nan_to_num(plain).any())


def _lengths(logged: Columns, returns: np.ndarray | None) -> np.ndarray | None:
    """An evaluation overwrites the row before it, but the step count still gives that length."""
    lengths = logged.get("Episode Length")
    if lengths is None or returns is None or "Total steps" not in logged:
        return lengths
    overwritten = np.isnan(returns) & (np.diff(logged["Episode #"], prepend=0) == 1)
    return np.where(overwritten, np.diff(logged["Total steps"], prepend=0), lengths)


def find_dumps(trials: list[Found], files: list[File]) -> dict[str, Dumps]:
    """The dumps of each trial that has any, by the trial's name."""
    dumps: dict[tuple[str, str], Dumps] = defaultdict(dict)
    for file in files:
        if match := DUMP_PATH.fullmatch(file.path):
            own = dumps[match["folder"] or "", match["learner"]]
            own[int(match["worker"] or 0), int(match["episode"])] = partial(_read_dump, file)
    return {
        found.name: dumps[found.folder, match["learner"] or ""]
        for found in trials
        if found.format == "coach" and (match := _FILE.fullmatch(found.data[0].name))
        if (found.folder, match["learner"] or "") in dumps
    }


def _read_dump(file: File) -> Columns:
    return read_numbers(read_table(file.read(), [_DUMP_LAYOUT]))


FORMAT = Format("coach", "Coach", _read, _LAYOUT, claim=_claim, complete=_complete)
