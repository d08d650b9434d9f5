"""Find the trials in a source by their files. Folder names are only labels."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from analysis_helpers.common.errors import Problem, UnreadableError
from analysis_helpers.common.spreadsheet import HEADER_BYTES
from analysis_helpers.experiments.formats.tables import layout_of
from analysis_helpers.sources.files import File, Listing, Source
from analysis_helpers.sources.listing import list_files, open_archives

ARCHIVE_MANIFEST = "manifest.json"
LOG_MANIFEST = "signal_log.json"
LOG_VERSION = 1
EVENTS = "events.out.tfevents."

# Coach 0.9 wrote worker[_N][_date]_K.csv; later ones worker_N.graph.level.learner_K.csv.
_COACH = re.compile(r"worker(?:_(\d+))?(?:_\d+_\d+_\d{4}-\d+_\d+)?(\..+)?_(\d+)\.csv")
_COACH_SETTINGS = re.compile(r"worker_\d+\.[^.]+_(\d+)\.json")
_DUMP = re.compile(r"(?:(.*)/)?worker(?:_(\d+))?([^/]*)/episode_(\d+)\.csv")
_MONITOR = re.compile(r"(\d+\.)?monitor\.csv")
_SIM_TRACE = re.compile(r"\d+-iteration\.csv|.*-(simtrace|SimTraceData)\.csv")


@dataclass
class Found:
    """The files of one trial."""

    format: str  # "ray", "coach", "screen", "monitor" or "sb3"
    folder: str
    part: str  # Tells it from other trials in the same folder.
    data: list[File]
    extras: list[File] = field(default_factory=list)  # Settings and manifests.
    events: list[File] = field(default_factory=list)
    dumps: dict[tuple[int, int], File] = field(default_factory=dict)  # By worker and episode.
    name: str = ""


def list_experiments(source: Source, profile: str | None, endpoint_url: str | None) -> Listing:
    """List a source, with `results.zip` and other archives opened but not checkpoints."""
    listing = list_files(source, profile=profile, endpoint_url=endpoint_url)
    open_archives(listing, keep_shut=lambda path: bool(re.search(r"checkpoint[^/]*/", path)))
    return listing


def holds_experiments(
    source: Source, *, profile: str | None = None, endpoint_url: str | None = None
) -> bool:
    """Whether a source holds trials. Screen logs count only under Coach's own name for them."""
    if source == "demo":
        return False
    trials = find_trials(list_experiments(source, profile, endpoint_url))
    return any(t.format != "screen" or t.data[0].name == "log.txt" for t in trials)


def find_trials(listing: Listing) -> list[Found]:
    """The trials, sorted by name. Settings with no results beside them are added to `problems`."""
    folders: dict[str, list[File]] = defaultdict(list)
    dumps: dict[tuple[str, str], dict[tuple[int, int], File]] = defaultdict(dict)
    for file in listing.files:
        if dump := _DUMP.fullmatch(file.path):
            dumps[dump[1] or "", dump[3]][int(dump[2] or 0), int(dump[4])] = file
        else:
            folders[re.sub(r"(^|/)results\.zip$", "", file.folder)].append(file)
    trials = []
    for folder, files in folders.items():
        found = _in_folder(folder, files)
        for trial in found:
            part = f"/{trial.part}" * (len(found) > 1 and bool(trial.part))
            trial.name = (folder + part).lstrip("/") or listing.name
            if trial.format == "coach" and (match := _COACH.fullmatch(trial.data[0].name)):
                trial.dumps = dumps.get((folder, match[2] or ""), {})
        trials += found
        lone = [f for f in files if f.name == "params.json" or _COACH_SETTINGS.fullmatch(f.name)]
        if lone and all(trial.format == "screen" for trial in found):
            if found:
                found[0].extras = lone[:1]
            else:
                reason = "Settings with no results beside them: the trial logged nothing."
                listing.problems.append(Problem(lone[0].path, reason))
    seen: Counter[str] = Counter()
    for trial in trials:
        seen[trial.name] += 1
        trial.name += f" ({seen[trial.name]})" * (seen[trial.name] > 1)
    return sorted(trials, key=lambda trial: trial.name)


def _in_folder(folder: str, files: list[File]) -> list[Found]:
    parts: dict[tuple[str, str], list[File]] = defaultdict(list)
    beside_results = any(file.name == "result.json" for file in files)
    for file in files:
        if kind := _kind(file, beside_results):
            parts[kind].append(file)
    events = [file for file in files if file.name.startswith(EVENTS)]
    if not parts and events and _is_ray_folder(files, events[0]):
        parts["ray", ""] = []
    if not parts:
        logs = [file for file in files if file.name.lower().endswith((".txt", ".log", ".out"))]
        return [Found("screen", folder, f.name, [f]) for f in logs if f.name != "error.txt"]
    trials = [Found(format, folder, part, data) for (format, part), data in parts.items()]
    for trial in trials:
        if trial.format == "ray":
            names = ("params.json", "config.yaml", ARCHIVE_MANIFEST)
            trial.extras = [file for file in files if file.name in names]
            trial.events = [] if trial.part else events
        elif trial.format == "coach":
            trial.extras = _coach_settings(trial, files)
    return trials


def _kind(file: File, beside_results: bool) -> tuple[str, str] | None:
    """The format of a file with results, and which of its folder's trials it belongs to."""
    if match := _COACH.fullmatch(file.name):
        return "coach", f"{match[2] or 'worker'}_{match[3]}".lstrip(".")
    if _MONITOR.fullmatch(file.name):
        return "monitor", "monitor"
    if file.name == "result.json":
        return "ray", ""
    if file.name == "progress.csv":
        sb3 = not (beside_results or file.folder.endswith(".zip")) and _layout(file) == "sb3"
        return ("sb3", "progress") if sb3 else ("ray", "")
    if file.name in ("trace.csv", "trace_new.csv"):
        return "coach", file.name[:-4]
    if file.name.lower().endswith((".csv", ".tsv")) and not _SIM_TRACE.fullmatch(file.name):
        layout = _layout(file)
        return (layout, file.name[:-4]) if layout and layout != "dump" else None
    return None


def _head(file: File) -> bytes:
    try:
        if not file.on_disk:
            return file.read()[:HEADER_BYTES]
        with Path(file.on_disk).open("rb") as stream:
            return stream.read(HEADER_BYTES)
    except (OSError, UnreadableError):
        return b""


def _layout(file: File) -> str | None:
    return layout_of(_head(file))


def _is_ray_folder(files: list[File], events: File) -> bool:
    return any(file.name == "params.json" for file in files) or b"ray/tune/" in _head(events)


def _coach_settings(trial: Found, files: list[File]) -> list[File]:
    own = [file for file in files if file.name == LOG_MANIFEST]
    dumps = [file for file in files if _COACH_SETTINGS.fullmatch(file.name)]
    number = trial.part.rpartition("_")[2]
    same = [file for file in dumps if file.name.endswith(f"_{number}.json")]
    return (own or same or (dumps if len(dumps) == 1 else []))[:1]


def worker_of(file: File) -> int:
    """The number of the worker or environment that wrote a file."""
    if match := _COACH.fullmatch(file.name):
        return int(match[1] or 0)
    return int(file.name.partition(".")[0]) if re.match(r"\d+\.monitor", file.name) else 0
