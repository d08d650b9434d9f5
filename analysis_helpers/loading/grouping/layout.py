"""What paths say: which model a file belongs to, and clues to its job, worker and iteration."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from analysis_helpers.loading.records import Clues
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.files import File, Listing

_TRACES = r"(?:training|evaluation)[-_]simtrace"
_WORKER_FOLDER = r"(?:worker[-_]?)?(\d\d?)"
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
    rf"(?:^|/){_WORKER_FOLDER}[/_-]{_TRACES}|TrainingMetrics_(\d\d?)\b"
    r"|robomaker[._-](\d\d?)\b|training_params_(\d\d?)\.",
    re.IGNORECASE,
)
_ITERATION = re.compile(r"(\d{1,7})-iteration", re.IGNORECASE)
_CHECKPOINT = re.compile(r"(\d{1,9})_Step-(\d{1,12})\.ckpt")


class ModelFile(NamedTuple):
    file: File
    inner_path: str  # Inside the model's folder.


@dataclass
class Model:
    """The files of one model, each under its path inside the model's folder."""

    name: str
    folder: str  # Ends in a slash, or is empty.
    files: dict[str, ModelFile] = field(default_factory=dict)
    checkpoints: dict[int, int] = field(default_factory=dict)  # Number to steps before the save.

    def versions(self) -> list[str]:
        """A text per file, which changes whenever the file does."""
        return [path + file.version for path, (file, _) in self.files.items()]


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
    roots = _roots(list(folders), listing.name == "sim-trace")
    names = _names({roots[folder] for folder in folders}, listing.name)
    models: dict[str, Model] = {}
    for folder, files in folders.items():
        root = roots[folder]
        model = models.setdefault(names[root], Model(names[root], root and f"{root}/"))
        # A source may itself be one of a model's folders, such as `training-simtrace`.
        above = f"{listing.name}/" if not root and _STRUCTURE.fullmatch(listing.name) else ""
        for file in files:
            if is_needed(file.path) or len(listing.files) == 1:
                if not file.path.endswith((".npy", ".py")):
                    inner_path = above + file.path[len(root) :].lstrip("/")
                    model.files[file.path] = ModelFile(file, inner_path)
            elif saved := _CHECKPOINT.match(file.name):
                model.checkpoints[int(saved[1])] = int(saved[2])
    return [models[name] for name in sorted(models) if models[name].files]


def _roots(folders: list[str], in_model: bool) -> dict[str, str]:
    """The model folder that each folder lies in. `in_model` says that the source lies in one."""
    holds: dict[str, set[str]] = defaultdict(set)
    for folder in folders:
        while folder:
            folder, _, name = folder.rpartition("/")
            holds[folder].add(name.lower())
    furnished = {
        folder for folder, names in holds.items() if names & {"ip", "metrics", "sim-trace"}
    }
    trained = {folder for folder, names in holds.items() if "training-simtrace" in names}
    traced = {folder for folder, names in holds.items() if any(map(_in_trace_folder, names))}
    roots, inside = {"": ""}, {"": in_model}
    for folder in sorted({*folders, *holds} - {""}, key=len):
        parent, _, name = folder.rpartition("/")
        inside[folder] = inside[parent] or parent in furnished or parent in traced
        if re.fullmatch(_WORKER_FOLDER, name) and folder in traced:
            is_part = parent in furnished or folder not in furnished
            inside[folder] = True
        elif _STRUCTURE.fullmatch(name):  # But people also name models "training", or by date.
            is_model = folder in furnished or folder in trained
            is_part = inside[folder] or not is_model or name.endswith("-artifacts")
        else:  # A folder of the user's own, if it lies in a model's and holds no other.
            is_part = inside[folder] and folder not in furnished and folder not in traced
        roots[folder] = roots[parent] if is_part else folder
    return roots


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
