"""What paths say: which model a file belongs to, and clues to its job, worker and iteration."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import File, Listing

_TRACES = r"(?:training|evaluation)[-_]simtrace"
_STRUCTURE = re.compile(
    rf"{_TRACES}|sim-trace|metrics|logs?|ip|model|model-artifacts|sagemaker(-robomaker)?-artifacts"
    r"|sim_inference_logs|iteration-data|training|evaluation|leaderboard|videos|mp4|output|agent"
    r"|(evaluation-)?\d{14}(-[\w-]+)?|\d{4}-\d\d-\d\dT.*-deepracerindy-.*",
    re.IGNORECASE,
)
_BULK = re.compile(
    r"\.(mp4|avi|mkv|mov|gif|png|jpe?g|svg|pdf|pb|pkl|onnx|tflite|bin|xml|so|pyc|ipynb|html|md|sh"
    r"|env|css|js|pitwall)$|\.ckpt|(^|/)(model|output)\.tar\.gz$|tfevents"
    r"|(^|/)(findings\.json|league\.csv|worker_\d+\.[^/]*graph[^/]*|ip\.json|done|checkpoint|LICENSE)$",
    re.IGNORECASE,
)
_JOB = re.compile(
    r"(?P<iso>\d{4}-\d\d-\d\dT\d\d.?\d\d.?\d\d)[\d.]*Z-deepracerindy-[a-z]+-(?P<new>[A-Za-z0-9_]+)"
    r"|(?<!\d)(?P<stamp>20\d{12})(?!\d)(?:-(?P<console>[\w-]{22})(?![A-Za-z0-9]))?"
)
_WORKER = re.compile(
    rf"(?:^|/)(\d\d?)[/_-]{_TRACES}|TrainingMetrics_(\d\d?)\b"
    r"|robomaker[._-](\d\d?)\b|training_params_(\d\d?)\.",
    re.IGNORECASE,
)
_ITERATION = re.compile(r"(\d{1,7})-iteration", re.IGNORECASE)
_CHECKPOINT = re.compile(r"(\d{1,9})_Step-(\d{1,12})\.ckpt")


class Clues(NamedTuple):
    kind: str | None = None
    job: str | None = None  # The console's job id, or DeepRacer-for-Cloud's time stamp.
    stamp: str | None = None
    worker: int | None = None
    iteration: int | None = None
    in_trace_folder: bool = False


@dataclass
class Model:
    """The files of one model, each under its path inside the model's folder."""

    name: str
    folder: str  # Ends in a slash, or is empty.
    files: dict[str, tuple[File, str]] = field(default_factory=dict)
    checkpoints: dict[int, int] = field(default_factory=dict)  # Number to steps before the save.


def is_needed(path: str) -> bool:
    """False for checkpoints, videos and the other files that no analysis reads."""
    return path.endswith("-iteration.csv") or not _BULK.search(path)


def clues(path: str) -> Clues:
    """Read a path inside a model's folder. Content overrules whatever it suggests."""
    folder, _, name = path.rpartition("/")
    if iteration := _ITERATION.fullmatch(name.removesuffix(".csv")):
        return Clues(*_clues(f"{folder}/")[:4], int(iteration[1]), _in_trace_folder(folder))
    iteration = _ITERATION.search(name)
    return _clues(path)._replace(iteration=iteration and int(iteration[1]))


@lru_cache(256)
def _in_trace_folder(folder: str) -> bool:
    return bool(re.search(f"{_TRACES}$", folder, re.IGNORECASE))


@lru_cache(256)
def _clues(path: str) -> Clues:
    words = re.findall("leaderboard|evaluation|eval(?![a-z])|training", path.lower())
    kind = {"eval": "evaluation"}.get(words[0], words[0]) if words else None
    job = stamp = worker = None
    if found := _JOB.search(path):
        stamp = found["stamp"] or re.sub(r"\D", "", found["iso"])
        job = found["new"] or found["console"] or (stamp if kind == "evaluation" else None)
    if named := _WORKER.search(path):
        # Containers and parameter files count from 1.
        worker = max(int(named[named.lastindex or 0]) - ((named.lastindex or 0) > 2), 0)
    return Clues(kind, job, stamp, worker)


def split_models(listing: Listing) -> list[Model]:
    """Sort a source's files into models, by folder."""
    folders: dict[str, list[File]] = defaultdict(list)
    for file in listing.files:
        folders[file.folder].append(file)
    roots = _roots(list(folders))
    names = _names(set(roots.values()), listing.name)
    models: dict[str, Model] = {}
    for folder, files in folders.items():
        root = roots[folder]
        model = models.setdefault(names[root], Model(names[root], root and f"{root}/"))
        # A source may itself be one of a model's folders, such as `training-simtrace`.
        above = f"{listing.name}/" if not root and _STRUCTURE.fullmatch(listing.name) else ""
        for file in files:
            if is_needed(file.path):
                if not file.path.endswith((".npy", ".py")):
                    model.files[file.path] = file, above + file.path[len(root) :].lstrip("/")
            elif saved := _CHECKPOINT.match(file.name):
                model.checkpoints[int(saved[1])] = int(saved[2])
    return [models[name] for name in sorted(models) if models[name].files]


def _roots(folders: list[str]) -> dict[str, str]:
    """The model folder that each folder lies in."""
    roots = {folder: _without_structure(folder) for folder in folders}
    traced = {roots[folder] for folder in folders if _in_trace_folder(folder)}
    furnished = {roots[f] for f in folders if f != roots[f] and not _in_trace_folder(f)}
    for folder, root in roots.items():
        if re.search(r"(^|/)\d\d?$", root) and root in traced - furnished:  # A worker's folder.
            roots[folder] = _without_structure(root.rpartition("/")[0])
    traced = {roots[folder] for folder in folders if _in_trace_folder(folder)}
    for folder, root in roots.items():  # A folder of the user's own, inside a model's.
        parent = root
        while parent and parent not in traced:
            parent = parent.rpartition("/")[0]
        if parent in traced and root not in furnished:
            roots[folder] = parent
    return roots


def _without_structure(folder: str) -> str:
    parts = folder.split("/")
    while parts and _STRUCTURE.fullmatch(parts[-1]):
        parts.pop()
    return "/".join(parts)


def _names(roots: set[str], source_name: str) -> dict[str, str]:
    """The shortest telling name of each model folder. Archives of one model share theirs."""
    siblings = Counter(root.rpartition("/")[0] for root in roots)
    paths = {}
    for root in roots:
        parent = root.rpartition("/")[0]
        # An archive's one top folder is an id, and the archive has the name that its owner knows.
        is_top = (SUFFIX.search(parent) or parent == source_name) and siblings[parent] == 1
        path = parent if is_top and parent else root or source_name
        paths[root] = "/".join(map(_plain, path.split("/")))
    taken = Counter(path.rpartition("/")[2] for path in set(paths.values()))
    short = {path: path.rpartition("/")[2] for path in paths.values()}
    return {root: short[path] if taken[short[path]] == 1 else path for root, path in paths.items()}


def _plain(name: str) -> str:
    name = re.sub(r"\.(log|txt|csv|json)$", "", SUFFIX.sub("", name))
    return re.sub(r"-(training|evaluation)_job_.*", "", name) or "model"
