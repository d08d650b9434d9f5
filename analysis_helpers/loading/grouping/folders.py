"""Split a source's files into folders that each look like one model's, by their paths alone."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from analysis_helpers.loading.grouping.layout import (
    TRACE_FOLDER,
    WORKER_FOLDER,
    is_needed,
    is_trace_folder,
)
from analysis_helpers.sources.archives import SUFFIX
from analysis_helpers.sources.cache import make_key
from analysis_helpers.sources.files import File, Listing

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# A name such as "evaluations" or "race-2", which says what a folder holds but not whose it is.
OF_EVALUATIONS = re.compile(r"(eval(uation)?|race|leaderboard|submission)s?(?![a-z])", re.I)
_OF_JOBS = re.compile(r"(train(ing)?|eval(uation)?s?|leaderboard)([-_ ]logs?)?", re.IGNORECASE)
# The folders that the platforms make inside a model's.
_STANDARD = re.compile(
    rf"{TRACE_FOLDER}|sim-trace|metrics|logs?|ip|model|model-artifacts|sim_inference_logs|videos"
    r"|sagemaker(-robomaker)?-artifacts|iteration-data|training|evaluation|leaderboard|submission"
    r"|mp4|output|agent|robomaker|sagemaker"
    r"|(evaluation-)?\d{14}(-[\w-]+)?|\d{4}-\d\d-\d\dT.*-deepracerindy-.*",
    re.IGNORECASE,
)
_ONLY_IN_A_MODEL = {"ip", "metrics", "sim-trace"}
_DOWNLOAD_ENDING = re.compile(r"-(training|evaluation|leaderboard)_job_.*|[-_ ]training[-_ ]logs$")
_REWARD = "reward_function.py"  # At the top only: one in custom_files/ is for the next job.
_CHECKPOINT = re.compile(r"(\d{1,9})_Step-(\d{1,12})\.ckpt")
_GRAPH = re.compile(r"model_\d+\.pb")


class Member(NamedTuple):
    file: File
    inner_path: str  # Inside the model's folder.


@dataclass(eq=False)
class Folder:
    """A model's folder, with any archives of the same name."""

    label: str  # Its path, less whatever does not name a model. Unique in the source.
    roots: set[str] = field(default_factory=set)  # The real paths. "" is the source itself.
    files: dict[str, Member] = field(default_factory=dict)
    weights: list[File] = field(default_factory=list)  # Checkpoints and graphs. Loading reads none.

    @property
    def checkpoints(self) -> dict[int, int]:
        """Each one's number, and the steps trained before it was saved."""
        names = filter(None, (_CHECKPOINT.match(file.name) for file in self.weights))
        return {int(name[1]): int(name[2]) for name in names}

    def version(self) -> str:
        """A text that changes whenever a file does."""
        return make_key(*(path + member.file.version for path, member in self.files.items()))


def split_folders(listing: Listing) -> list[Folder]:
    """The folders with any file that could be a trace, a log, metrics or settings."""
    files_in: dict[str, list[File]] = defaultdict(list)
    for file in listing.files:
        files_in[file.folder].append(file)
    tree = _Tree(list(files_in))
    roots = _roots(tree, in_model=listing.name == "sim-trace")
    labels = _labels({roots[path] for path in files_in}, tree, listing)
    # A source may itself be one of a model's folders, such as `training-simtrace`.
    above = f"{listing.name}/" if _STANDARD.fullmatch(listing.name) else ""
    folders = {label: Folder(label) for label in sorted(set(labels.values()))}
    for path, files in files_in.items():
        root = roots[path]
        folder = folders[labels[root]]
        folder.roots.add(root)
        for file in files:
            inner_path = file.path[len(root) + 1 :] if root else above + file.path
            if file.path.endswith((".npy", ".py")) and inner_path.removeprefix(above) != _REWARD:
                continue
            if is_needed(file.path) or len(listing.files) == 1:
                folder.files[file.path] = Member(file, inner_path)
            elif _CHECKPOINT.match(file.name) or _GRAPH.fullmatch(file.name):
                folder.weights.append(file)
    return [folder for folder in folders.values() if folder.files]


def folders_of_users(path: str) -> int:
    """How many of the folders on a file's path are not a platform's own."""
    return sum(not _STANDARD.fullmatch(name) for name in path.split("/")[:-1])


class _Tree:
    """Every folder of a source, and the names of the folders in it."""

    def __init__(self, paths: list[str]) -> None:
        children: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            while path:
                path, _, name = path.rpartition("/")
                children[path].add(name.lower())
        self.paths = sorted({*paths, *children} - {""}, key=len)  # Parents come first.
        self.with_model_parts = {p for p, names in children.items() if names & _ONLY_IN_A_MODEL}
        self.with_training = {p for p, names in children.items() if "training-simtrace" in names}
        self.with_traces = {p for p, names in children.items() if any(map(is_trace_folder, names))}
        self.like_models = self.with_model_parts | self.with_traces


def _roots(tree: _Tree, in_model: bool) -> dict[str, str]:
    """The model folder that each folder lies in. `in_model` says that the source lies in one."""
    roots, inside = {"": ""}, {"": in_model}
    for path in tree.paths:
        parent, _, name = path.rpartition("/")
        inside[path] = inside[parent] or parent in tree.like_models
        if re.fullmatch(WORKER_FOLDER, name) and path in tree.with_traces:
            # A worker's folder. But a model named "1" has metrics or settings of its own.
            is_part = parent in tree.with_model_parts or path not in tree.with_model_parts
            inside[path] = True
        elif _STANDARD.fullmatch(name):
            # One of the platform's folders. But people also name models "model", or by date.
            is_model = path in tree.with_model_parts or path in tree.with_training
            is_part = inside[path] or not is_model or name.endswith("-artifacts")
        else:
            # A folder of the user's own belongs to the model around it, unless it is one itself.
            is_part = inside[path] and path not in tree.like_models
        roots[path] = roots[parent] if is_part else path
    return roots


def _labels(roots: set[str], tree: _Tree, listing: Listing) -> dict[str, str]:
    """Each root takes the path of the nearest folder whose name is a model's."""
    roots_in = Counter(dirname(root) for root in roots if root)
    models_in = defaultdict(set)
    for path in tree.like_models - {""}:
        name = _plain(basename(path))
        if not (_OF_JOBS.fullmatch(name) or OF_EVALUATIONS.match(name)):
            models_in[dirname(path)].add(path)

    def names_no_model(path: str) -> bool:
        parent, _, name = path.rpartition("/")
        # A download's one top folder is an id. The download has the name that its owner knows.
        is_top = SUFFIX.search(parent) or parent == listing.name or UUID.fullmatch(name)
        if is_top and parent and path in roots and roots_in[parent] == 1:
            return True
        # As in oval/training/logs. But beside other models, it is a model of that name.
        generic = _OF_JOBS.fullmatch(_plain(name)) or name.lower() == "logs"
        return bool(generic) and models_in[parent] <= {path}

    labels = {}
    for root in roots:
        path = root
        while path and names_no_model(path):
            path = dirname(path)
        labels[root] = "/".join(map(_plain, (path or _source_name(listing)).split("/")))
    return labels


def _source_name(listing: Listing) -> str:
    """The source oval/training/logs is called oval, unless that is a bucket or a home folder."""
    ending = r"(.+)[/\\](training[/\\]logs|logs[/\\]training)"
    above = re.fullmatch(ending, listing.location)
    if not above or Path(above[1]) == Path.home() or re.fullmatch(r"\w+://[^/]+/[^/]+", above[1]):
        return listing.name
    return Path(above[1]).name


def _plain(name: str) -> str:
    name = re.sub(r"\.(log|txt|csv|json)$", "", SUFFIX.sub("", name))
    return _DOWNLOAD_ENDING.sub("", name) or "model"
