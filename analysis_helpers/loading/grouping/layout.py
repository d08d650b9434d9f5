"""What one path says: whether the file is needed, and clues to its job, worker and iteration."""

import re
from functools import lru_cache

from analysis_helpers.loading.records import Clues

TRACE_FOLDER = r"(?:training|evaluation)[-_]simtrace"
WORKER_FOLDER = r"(?:worker[-_]?)?(?P<folder>\d\d?)"
_NEVER_READ_ENDINGS = (
    *(".mp4", ".avi", ".mkv", ".mov", ".gif", ".png", ".jpg", ".jpeg", ".svg", ".pdf"),
    *(".ckpt", ".pb", ".pkl", ".onnx", ".tflite", ".bin", ".xml", ".so", ".pyc", ".pitwall"),
    *(".ipynb", ".html", ".md", ".sh", ".env", ".css", ".js", "_job_status.json"),
)
_NEVER_READ_NAMES = re.compile(
    r".*\.ckpt\.(index|meta|data-.*)|.*tfevents.*|(model|output)\.tar\.gz|worker_\d+\..*graph.*"
    r"|findings\.json|league\.csv|ip\.json|done|checkpoint|license"
)
_KIND_WORDS = {
    "leaderboard": "leaderboard",
    "deepracerindy-submission": "leaderboard",  # DeepRacer on AWS calls a race a submission.
    "evaluation": "evaluation",
    "eval": "evaluation",
    "training": "training",
}
_KIND = re.compile("leaderboard|deepracerindy-submission|evaluation|eval(?![a-z])|training")
_JOB = re.compile(
    r"(?P<iso>\d{4}-\d\d-\d\dT\d\d.?\d\d.?\d\d)[\d.]*Z-deepracerindy-[a-z]+-(?P<on_aws>[A-Za-z0-9_]+)"
    r"|(?<!\d)(?P<stamp>20\d{12})(?!\d)(?:-(?P<console>[\w-]{22})(?![A-Za-z0-9]))?"
)
_WORKER = re.compile(
    rf"(?:^|/){WORKER_FOLDER}[/_-]{TRACE_FOLDER}|TrainingMetrics_(?P<metrics>\d\d?)\b"
    r"|robomaker[._-](?P<container>\d\d?)\b|training_params_(?P<parameters>\d\d?)\.",
    re.IGNORECASE,
)
_ITERATION = re.compile(r"(\d{1,7})-iteration", re.IGNORECASE)


def is_needed(path: str) -> bool:
    """False for checkpoints, videos and the other files that no analysis reads."""
    if path.endswith("-iteration.csv"):  # Nearly every file, so it is worth asking first.
        return True
    name = path.rpartition("/")[2].lower()
    return not (name.endswith(_NEVER_READ_ENDINGS) or _NEVER_READ_NAMES.fullmatch(name))


def clues(path: str) -> Clues:
    """Read a path inside a model's folder."""
    folder, _, name = path.rpartition("/")
    if iteration := _ITERATION.fullmatch(name.removesuffix(".csv")):
        said = _clues(f"{folder}/")  # The same for thousands of files, so it is worked out once.
        in_folder = is_trace_folder(folder)
        return Clues(said.kind, said.job, said.stamp, said.worker, int(iteration[1]), in_folder)
    iteration = _ITERATION.search(name)
    return _clues(path)._replace(iteration=iteration and int(iteration[1]))


@lru_cache(256)
def is_trace_folder(folder: str) -> bool:
    return bool(re.search(f"{TRACE_FOLDER}$", folder, re.IGNORECASE))


@lru_cache(256)
def _clues(path: str) -> Clues:
    word = _KIND.search(path.lower())
    kind = _KIND_WORDS[word[0]] if word else None
    job = stamp = worker = None
    if found := _JOB.search(path):
        stamp = found["stamp"] or re.sub(r"\D", "", found["iso"])
        job = found["on_aws"] or found["console"] or (stamp if kind == "evaluation" else None)
    if named := _WORKER.search(path):
        from_1 = named["container"] or named["parameters"]
        worker = max(int(from_1) - 1, 0) if from_1 else int(named["folder"] or named["metrics"])
    return Clues(kind, job, stamp, worker)
