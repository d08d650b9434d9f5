"""The small files of a job: metrics, settings, checkpoints and the reward function."""

import math
import re
from collections.abc import Iterator
from typing import Any

import orjson
import yaml
from msgspec.structs import replace

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.loading.records import Facts, Found, Metrics, Record, Save

MAX_YAML_BYTES = 100_000
MAX_CODE_BYTES = 2_000_000  # DeepRacer on AWS takes 140,000 characters.
_LARGEST_VALUE = 1e9  # Of an entry's episode, progress or milliseconds: more is damage.

# Only these parameters are kept, so that no account, bucket or person can reach a report.
_RACING = re.compile(
    r"WORLD_NAME|RACE_TYPE|NUM_WORKERS|MULTI_CONFIG|REVERSE_DIR|IS_CONTINUOUS|MIN_EVAL_TRIALS"
    r"|BEST_MODEL_METRIC|NUMBER_OF_\w+|\w+_PENALTY|PENALTY_SECONDS|\w*DIRECTION\w*|ENABLE_\w+"
    r"|\w*START_POS\w*|ROUND_ROBIN_\w+|\w*(OBSTACLE|OBJECT_POS|BOT_CAR|LANE_CHANGE)\w*"
)
_PRIVATE = re.compile(r"s3|bucket|prefix|aws|arn$|account|key$|secret|token|url", re.IGNORECASE)
_NAMES_SOMEONE = re.compile(r"(bucket(_name)?|account_id|racer_name|display_name)$", re.IGNORECASE)
# The platforms' defaults name nobody, and hiding them would garble ordinary sentences.
_DEFAULT_NAMES = {
    "",
    "bucket",
    "default",
    "none",
    "null",
    "racer",
    "deepracer",
    "dummy",
    "not-defined",
}
_RACE_METRICS = re.compile(r"^leaderboard/|deepracerindy-submission-")
_JSON_START = re.compile(rb'\s*(\{\s*"|\[\s*\{[^}]*"completion_percentage")', re.IGNORECASE)
_NOT_FINITE = re.compile(r":\s*(NaN|-?Infinity)\b")  # Python writes these, though JSON has none.
_METRICS_KEYS = {
    "episode": "episode",
    "trial": "trial",
    "start": "start_time",
    "time": "elapsed_time_in_milliseconds",
    "progress": "completion_percentage",
    "reward": "reward_score",
    "resets": "reset_count",
    "crashes": "crash_count",
}


def read_yaml(data: bytes) -> Iterator[Found]:
    """The simulator's parameters."""
    if len(data) >= MAX_YAML_BYTES or not re.search(rb"(?m)^['\"]?WORLD_NAME['\"]? ?:", data):
        return
    try:
        raw = yaml.load(data.decode(errors="replace"), yaml.BaseLoader)  # Text only, no tags.
    except (yaml.YAMLError, RecursionError) as error:
        raise UnreadableError(f"It is not valid YAML ({type(error).__name__}).") from None
    if isinstance(raw, dict):
        yield Found([Record("settings", job_facts(raw))])


def read_reward_function(data: bytes) -> Iterator[Found]:
    """Kept as text. It is never run."""
    if len(data) < MAX_CODE_BYTES and re.search(rb"(?m)^(def +)?reward_function\b", data):
        yield Found([Record("settings", Facts(reward_code=data.decode(errors="replace")))])


def read_json(data: bytes) -> Iterator[Found]:
    """Metrics, model metadata, hyperparameters, checkpoints or the simulator's parameters."""
    if not _JSON_START.match(data[:4096]):
        return
    text = data.decode(errors="replace")
    if "NaN" in text or "Infinity" in text:
        text = _NOT_FINITE.sub(": null", text)
    try:
        raw = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "after document" in error.msg:
            return  # A log that opens with a line of JSON.
        raise UnreadableError(f"It is cut or is not valid JSON ({error}).") from None
    raw = {"metrics": raw} if isinstance(raw, list) else _lower_keys(raw)
    if isinstance(raw.get("metrics"), list):
        yield _read_metrics(raw["metrics"], _text(raw.get("best_model_metric")) or None)
    elif facts := _json_settings(raw):
        yield Found([Record("settings", facts)])


def _json_settings(raw: dict[str, Any]) -> Facts | None:
    if "action_space" in raw:
        return replace(model_facts(raw), model_metadata=raw)
    if "discount_factor" in raw or "num_episodes_between_training" in raw:
        parent = raw.get("pretrained_s3_prefix")
        return Facts(
            hyperparameters=hyperparameters(raw),
            parent=model_of(str(parent)) if parent else None,
            private_names=private_names(raw),
        )
    if "best_checkpoint" in raw or "last_checkpoint" in raw:
        best, last = _save(raw.get("best_checkpoint")), _save(raw.get("last_checkpoint"))
        return Facts(
            best_checkpoint=best.number if best else None,
            last_checkpoint=last.number if last else None,
            saves=[save for save in (best, last) if save],
        )
    if "world_name" in raw:
        return job_facts({key.upper(): value for key, value in raw.items()})
    return None


def _lower_keys(raw: Any) -> dict[str, Any]:
    return {str(k).strip().lower(): v for k, v in raw.items()} if isinstance(raw, dict) else {}


def _read_metrics(entries: list[Any], best_model_metric: str | None) -> Found:
    if not all(isinstance(entry, dict) and "completion_percentage" in entry for entry in entries):
        entries = [_lower_keys(entry) for entry in entries]
    kind = "training" if any("reward_score" in entry for entry in entries) else "evaluation"
    columns = {
        name: _numbers([entry.get(key) for entry in entries]) for name, key in _METRICS_KEYS.items()
    }
    phases = [str(entry.get("phase") or kind).strip().lower() for entry in entries]
    statuses = (str(entry.get("episode_status") or "") for entry in entries)
    columns["phase"] = phases
    columns["traced"] = [phase == kind for phase in phases]
    columns["outcome"] = ["_".join(status.lower().split()) for status in statuses]
    doubts = []
    if faults := _faulty_entries(columns, kind):
        first = f"Entry {min(faults) + 1} {faults[min(faults)]}."
        if len(faults) == len(entries):
            raise UnreadableError(first)
        doubts.append(f"Skipped {len(faults):,} of its {len(entries):,} entries. {first}")
        for name, values in columns.items():
            columns[name] = [value for at, value in enumerate(values) if at not in faults]
    if kind == "evaluation":
        columns["episode"] = columns["trial"]
    facts = Facts(kind=kind if entries else None, best_model_metric=best_model_metric)
    return Found([Record("metrics", facts, Metrics(**columns))], doubts=doubts)


def _faulty_entries(columns: dict[str, list[Any]], kind: str) -> dict[int, str]:
    """The place of each entry that cannot be used, with the reason."""
    faults = {
        at: f"has the unknown phase {phase[:30]!r}"
        for at, phase in enumerate(columns["phase"])
        if phase not in ("training", "evaluation")
    }
    for name in ("episode" if kind == "training" else "trial", "progress", "time"):
        for at, value in enumerate(columns[name]):
            if not abs(value) < _LARGEST_VALUE:
                faults[at] = f"has no number for {_METRICS_KEYS[name]}"
    return faults


def _numbers(values: list[Any]) -> list[Any]:
    return values if set(map(type, values)) <= {int, float} else [number(v) for v in values]


def _save(raw: Any) -> Save | None:
    entry = _lower_keys(raw)
    name = re.match(r"(\d{1,9})_Step-(\d{1,12})", str(entry.get("name")))
    return Save(int(name[1]), int(name[2]), number(entry.get("time_stamp"))) if name else None


def model_facts(raw: dict[str, Any]) -> Facts:
    """Settings from the keys of model_metadata.json."""
    sensors = raw.get("sensor")
    return Facts(
        action_space=_action_space(raw.get("action_space")),
        sensors=list(map(str, sensors)) if isinstance(sensors, list) else None,
        network=_text(raw.get("neural_network")) or None,
        algorithm=_text(raw.get("training_algorithm")) or None,
    )


def _action_space(space: Any) -> list[dict[str, float]] | dict[str, dict[str, float]] | None:
    keys = ("steering_angle", "speed")
    if isinstance(space, list) and space:
        return [
            {key: number(action.get(key)) for key in keys} for action in map(_lower_keys, space)
        ]
    if isinstance(space, dict):
        ranges = {key: _lower_keys(_lower_keys(space).get(key)) for key in keys}
        return {key: {end: number(ranges[key].get(end)) for end in ("low", "high")} for key in keys}
    return None


def hyperparameters(raw: dict[str, Any]) -> dict[str, Any]:
    return {key: typed(value) for key, value in raw.items() if not _PRIVATE.search(key)}


def job_facts(raw: dict[str, Any]) -> Facts:
    """Settings, and clues to the job, from the simulator's upper-case parameters."""
    parameters = {key: typed(value) for key, value in raw.items() if _RACING.fullmatch(key)}
    if "WORLD_NAME" in parameters:
        parameters["WORLD_NAME"] = _text(raw["WORLD_NAME"])
    if "OBJECT_POSITIONS" in parameters:  # Always a list of "fraction,lane", even of one.
        pairs = re.findall(r"([\d.]{1,20}) ?, ?(-?\d)", str(raw["OBJECT_POSITIONS"]))
        parameters["OBJECT_POSITIONS"] = [",".join(pair) for pair in pairs]
    metrics_key = _text(raw.get("METRICS_S3_OBJECT_KEY"))
    prefix = _text(raw.get("SAGEMAKER_SHARED_S3_PREFIX") or raw.get("MODEL_S3_PREFIX"))
    facts = Facts(
        parameters=parameters or None,
        metrics_name=metrics_key.rpartition("/")[2] or None,
        prefix=model_of(prefix) or None,
        full_prefix=prefix.strip("/") or None,
        private_names=private_names(raw),
    )
    if (kind := _text(raw.get("JOB_TYPE")).lower()) not in ("training", "evaluation"):
        return facts
    return replace(facts, kind="leaderboard" if _RACE_METRICS.search(metrics_key) else kind)


def private_names(raw: dict[str, Any], *also: str) -> list[str]:
    """The buckets, accounts and racers among these settings, and `also`."""
    names = set(also)
    for key, value in raw.items():
        if _NAMES_SOMEONE.search(key):
            names.update(map(_text, value if isinstance(value, list) else [value]))
        names.update(re.findall(r"s3://([\w.-]+)", _text(value)))
    return sorted(name for name in names if name.lower() not in _DEFAULT_NAMES)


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
