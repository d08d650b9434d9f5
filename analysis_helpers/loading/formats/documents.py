"""The small JSON and YAML files of a job: metrics, settings and checkpoints."""

import math
import re
from typing import Any

import orjson
import yaml

from analysis_helpers.common.errors import UnreadableError

MAX_YAML_BYTES = 100_000

# Only these parameters are kept, so that no account, bucket or person can reach a report.
_RACING = re.compile(
    r"WORLD_NAME|RACE_TYPE|NUM_WORKERS|MULTI_CONFIG|REVERSE_DIR|IS_CONTINUOUS|MIN_EVAL_TRIALS"
    r"|BEST_MODEL_METRIC|NUMBER_OF_\w+|\w+_PENALTY|PENALTY_SECONDS|\w*DIRECTION\w*|ENABLE_\w+"
    r"|\w*START_POS\w*|ROUND_ROBIN_\w+|\w*(OBSTACLE|OBJECT_POS|BOT_CAR|LANE_CHANGE)\w*"
)
_PRIVATE = re.compile(r"s3|bucket|prefix|aws|arn$|account|key$|secret|token|url", re.IGNORECASE)
_METRICS = {
    **{"episode": "episode", "trial": "trial", "start": "start_time", "reward": "reward_score"},
    **{"time": "elapsed_time_in_milliseconds", "progress": "completion_percentage"},
    "resets": "reset_count",
}


def read_document(data: bytes) -> tuple[str, dict[str, Any]] | None:
    """The type and facts of a JSON or YAML file, or None if it is not one of ours."""
    head = data[:4096].lstrip()
    if re.match(rb'\{\s*"', head):
        return _read_json(data)
    if len(data) < MAX_YAML_BYTES and re.search(rb"(?m)^['\"]?WORLD_NAME['\"]? ?:", data):
        try:
            raw = yaml.load(data.decode(errors="replace"), yaml.BaseLoader)  # Text only, no tags.
        except (yaml.YAMLError, RecursionError) as error:
            raise UnreadableError(f"It is not valid YAML ({type(error).__name__}).") from None
        return ("settings", job_facts(raw)) if isinstance(raw, dict) else None
    return None


def _read_json(data: bytes) -> tuple[str, dict[str, Any]] | None:
    try:
        raw = _lower_keys(orjson.loads(data.decode(errors="replace")))
    except orjson.JSONDecodeError as error:
        if "after document" in error.msg:
            return None  # A log that opens with a line of JSON.
        raise UnreadableError(f"It is cut or is not valid JSON ({error}).") from None
    if isinstance(raw.get("metrics"), list):
        return "metrics", _metrics(raw["metrics"])
    if "action_space" in raw:
        return "settings", model_facts(raw)
    if "discount_factor" in raw or "num_episodes_between_training" in raw:
        parent = raw.get("pretrained_s3_prefix")
        facts = {"parent": model_of(str(parent))} if parent else {}
        return "settings", facts | {"hyperparameters": hyperparameters(raw)}
    if "best_checkpoint" in raw or "last_checkpoint" in raw:
        return "settings", _checkpoints(raw)
    if "world_name" in raw:
        return "settings", job_facts({key.upper(): value for key, value in raw.items()})
    return None


def _lower_keys(raw: Any) -> dict[str, Any]:
    return {str(k).strip().lower(): v for k, v in raw.items()} if isinstance(raw, dict) else {}


def _metrics(rows: list[Any]) -> dict[str, Any]:
    if not all(isinstance(row, dict) and "completion_percentage" in row for row in rows):
        rows = [_lower_keys(row) for row in rows]
    columns: dict[str, list[Any]] = {
        name: _numbers([row.get(key) for row in rows]) for name, key in _METRICS.items()
    }
    training = any("reward_score" in row for row in rows)
    kind = "training" if training else "evaluation"
    columns["phase"] = [str(row.get("phase") or kind).strip().lower() for row in rows]
    statuses = (str(row.get("episode_status") or "") for row in rows)
    columns["outcome"] = ["_".join(status.lower().split()) for status in statuses]
    for name in ("time", "progress", "episode" if training else "trial"):
        for at, value in enumerate(columns[name], 1):
            if not abs(value) < 1e9:
                raise UnreadableError(f"Entry {at} has no number for {_METRICS[name]}.")
    for at, phase in enumerate(columns["phase"], 1):
        if phase not in ("training", "evaluation"):
            raise UnreadableError(f"Entry {at} has the unknown phase {phase[:30]!r}.")
    if not training:
        columns["episode"] = columns["trial"]
    columns["traced"] = [phase == kind for phase in columns["phase"]]
    return {"metrics": columns} | ({"kind": kind} if rows else {})


def _numbers(values: list[Any]) -> list[Any]:
    return values if set(map(type, values)) <= {int, float} else [number(v) for v in values]


def _checkpoints(raw: dict[str, Any]) -> dict[str, Any]:
    facts: dict[str, Any] = {"saves": []}
    for key in ("best_checkpoint", "last_checkpoint"):
        entry = _lower_keys(raw.get(key))
        if name := re.match(r"(\d{1,9})_Step-(\d{1,12})", str(entry.get("name"))):
            facts[key] = int(name[1])
            facts["saves"].append([int(name[1]), int(name[2]), number(entry.get("time_stamp"))])
    return facts


def model_facts(raw: dict[str, Any]) -> dict[str, Any]:
    """Settings from the keys of model_metadata.json."""
    facts: dict[str, Any] = {}
    space, keys = raw.get("action_space"), ("steering_angle", "speed")
    if isinstance(space, list) and space:
        actions = [_lower_keys(action) for action in space]
        facts["action_space"] = [
            {key: number(action.get(key)) for key in keys} for action in actions
        ]
    elif isinstance(space, dict):
        ranges = {key: _lower_keys(_lower_keys(space).get(key)) for key in keys}
        facts["action_space"] = {
            key: {end: number(ranges[key].get(end)) for end in ("low", "high")} for key in keys
        }
    if isinstance(raw.get("sensor"), list):
        facts["sensors"] = [str(sensor) for sensor in raw["sensor"]]
    names = {"network": "neural_network", "algorithm": "training_algorithm"}
    return facts | {name: str(raw[key]) for name, key in names.items() if raw.get(key)}


def hyperparameters(raw: dict[str, Any]) -> dict[str, Any]:
    return {key: typed(value) for key, value in raw.items() if not _PRIVATE.search(key)}


def job_facts(raw: dict[str, Any]) -> dict[str, Any]:
    """Settings, and clues to the job, from the simulator's upper-case parameters."""
    facts: dict[str, Any] = {}
    if parameters := {key: typed(value) for key, value in raw.items() if _RACING.fullmatch(key)}:
        if "WORLD_NAME" in parameters:
            parameters["WORLD_NAME"] = _text(raw["WORLD_NAME"])
        facts["parameters"] = parameters
    metrics_key = _text(raw.get("METRICS_S3_OBJECT_KEY"))
    if metrics_key:
        facts["metrics_name"] = metrics_key.rpartition("/")[2]
    if prefix := _text(raw.get("SAGEMAKER_SHARED_S3_PREFIX") or raw.get("MODEL_S3_PREFIX")):
        facts["prefix"] = model_of(prefix)
    if (kind := _text(raw.get("JOB_TYPE")).lower()) in ("training", "evaluation"):
        facts["kind"] = "leaderboard" if metrics_key.startswith("leaderboard/") else kind
    return facts


def secrets(raw: dict[str, Any]) -> list[str]:
    """The bucket names among a job's parameters."""
    return [name for key, value in raw.items() if "BUCKET" in key and (name := _text(value))]


def model_of(prefix: str) -> str:
    """The model's own name in an S3 prefix."""
    parts = [part for part in prefix.split("/") if part and not part.endswith("-artifacts")]
    return parts[-1] if parts else ""


def _text(value: Any) -> str:
    value = value[0] if isinstance(value, list) and value else value
    return str(value).strip() if isinstance(value, str | int | float) else ""


def typed(value: Any) -> Any:
    """A setting as a bool, number or text, however it was quoted. A list of one is its item."""
    if isinstance(value, list):
        items = [typed(_text(item)) for item in value]
        return items[0] if len(items) == 1 else items
    text = _text(value)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    return text if math.isnan(number(text)) else number(text)


def number(value: Any) -> float:
    """A finite number, or NaN."""
    if value is None:
        return math.nan
    try:
        return result if math.isfinite(result := float(value)) else math.nan
    except (TypeError, ValueError, OverflowError):
        return math.nan
