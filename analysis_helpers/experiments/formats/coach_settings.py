"""The settings beside Coach's results: its own parameter dump, or SignalLogger's manifest."""

import json
import re
from typing import Any

from analysis_helpers.common.errors import Problem, UnreadableError
from analysis_helpers.experiments.formats.format import Fetched, content
from analysis_helpers.experiments.formats.settings import (
    comparable,
    plain,
    read_document,
    require_version,
    settings_text,
)
from analysis_helpers.experiments.trials import Trial
from analysis_helpers.sources.files import File

PARAMETER_DUMP = re.compile(r"worker_\d+\.[^.]+_(\d+)\.json")
LOG_MANIFEST = "signal_log.json"
LOG_VERSION = 1

_SECTION = re.compile(r'^(\w+): *\r?\n(?:0: )?"(\w+)" (?=\{)', re.MULTILINE)
# Where a run kept its files says nothing of how it learned, and names private buckets.
_NOT_A_SETTING = re.compile(
    r"(^|/)_?(experiment_path|checkpoint_save_dir|task_index|worker_hosts|parameters_server_hosts"
    r"|__objclass__|_value_|agents_params|model_metadata|\w*(s3|bucket|aws|boto)\w*)(/|$)"
    r"|^agent_params/(task_parameters|visualization)/",
    re.IGNORECASE,
)


def add_settings(trial: Trial, file: File, fetched: Fetched) -> None:
    """Give the trial the settings in this file, or else a problem that says why not."""
    try:
        data = content(file, fetched)
        if PARAMETER_DUMP.fullmatch(file.name):
            trial.settings = _read_parameter_dump(data)
            return
        document = read_document(data, file.name)
    except UnreadableError as error:
        trial.problems.append(Problem(file.path, f"Settings unknown. {error}"))
        return
    if file.name == LOG_MANIFEST:
        require_version(document, LOG_VERSION)
        trial.started = str(document.get("started") or "")
        parameters = document.get("parameters")
        document = {"experiment": document.get("name")}
        document |= parameters if isinstance(parameters, dict) else {}
    trial.settings = comparable(document)


def _read_parameter_dump(data: bytes) -> dict[str, Any]:
    """The hyperparameters in `worker_N.graph_K.json`, which is not JSON but holds some."""
    text, sections = settings_text(data), {}
    for match in _SECTION.finditer(text):
        name, class_name = match.groups()
        if name in ("agent_params", "agents_params", "env_params", "task_parameters"):
            try:
                section, _ = json.JSONDecoder().raw_decode(text, match.end())
            except (ValueError, RecursionError):
                raise UnreadableError(f"Its section {name} is cut or damaged.") from None
            sections[name.replace("agents", "agent")] = section | {"__class__": class_name}
    if not sections:
        raise UnreadableError("It holds none of Coach's parameter sections.")
    flat = comparable(plain(sections))
    settings = {"algorithm": flat.pop("agent_params/__class__", None)}
    kept = {key: value for key, value in flat.items() if not _NOT_A_SETTING.search(key)}
    return settings | {key.removesuffix("/_name_"): value for key, value in kept.items()}
