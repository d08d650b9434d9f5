"""Settings, checkpoints and the trainer's lines, from the text of a log."""

import ast
import json
import re
from itertools import islice
from typing import Any

from msgspec.structs import replace

from analysis_helpers.common.screen_lines import COLOUR, screen_lines
from analysis_helpers.loading.formats import documents
from analysis_helpers.loading.records import EpisodeLine, Facts, UpdateLine, first_stated

# What collectors and ROS 2 put before a line.
PREFIX = re.compile(r"^ ?(\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)? ?)?(\[[\w.-]+-\d+\] ?)*")
_LONGEST_LINE = 100_000
_START_UP_BYTES = 2_000_000  # The first episode has begun by then.
_QUOTED_VALUE = rb"""(?:": ?"|=')([^"'\n]+)"""  # In JSON, or among a script's arguments.
_CHOICE = rb"Best checkpoint number: (\d{1,9}), Last checkpoint number: (\d{1,9})"
# Buckets and accounts. Each pattern opens with fixed text, which keeps the search quick.
_BUCKET = rb"""\\?['"]?([\w.-]{2,62}\w)(?![\w-]|\.\.)"""  # ROS cuts long values short with dots.
_ADDRESSES = [
    re.compile(rb"s3://" + _BUCKET),
    re.compile(rb"s3 bucket " + _BUCKET + rb" with"),
    re.compile(rb"""s3_(?:ros_log_)?bucket(?:\\?['"] ?[:,] ?| value |[ =:] ?)""" + _BUCKET),
    re.compile(rb"""_BUCKET(?:['"]: ?\[?|=|: )""" + _BUCKET),
    re.compile(rb"arn:aws[\w-]*:[\w-]+:[\w-]*:(\d{12})"),
]
_METADATA_WORDS = {
    "neural_network": "network",
    "training_algorithm": "algorithm",
    "action_space_type": "action_space_type",
    "version": "simapp_version",
}
_UPDATE_KEYS = ["training epoch", "Surrogate loss", "KL divergence", "Entropy", "learning_rate"]
_EPISODE_KEYS = ["Episode", "Total reward", "Steps", "Training iteration"]


def read_facts(text: bytes) -> Facts:
    """What a log says of its job."""
    parameters = _parameters(text)
    worker = _first(text, rb"Starting as worker (\d{1,3})", rb"--rollout_idx (\d{1,3})")
    parent = _first(text, rb"pretrained_s3_prefix" + _QUOTED_VALUE)
    if b"pretrained_s3_bucket=None" in text:  # No clone. The prefix beside it is only a default.
        parent = None
    prefix = _first(text, rb"s3_prefix(?<!_s3_prefix)" + _QUOTED_VALUE)
    launch = _first(text, rb"environment (evaluation|\w*training)\.launch", rb"(Training)>")
    printed = Facts(
        kind=launch and ("evaluation" if launch == "evaluation" else "training"),
        prefix=prefix and documents.model_of(prefix),
        full_prefix=prefix and prefix.strip("/"),
        parent=parent and documents.model_of(parent),
        worker=int(worker) if worker else None,
        hyperparameters=documents.hyperparameters(_hyperparameters(text)) or None,
        iteration_size=_iteration_size(text) or None,
    )
    private = Facts(private_names=documents.private_names(parameters, *_addresses(text)))
    job = documents.job_facts(parameters)
    return first_stated([private, job, printed, _model(text), _checkpoints(text)])


def first_stamp(text: bytes) -> str:
    """The time that a collector put before the first line, if it did."""
    return _first(text[:200], rb"^(\d{4}-\d\d-\d\d[T ][\d:.]+)") or ""


def trainer_lines(text: bytes, *, has_rows: bool) -> list[EpisodeLine | UpdateLine]:
    """In order. The simulator prints episode lines too, but its trace holds what they say."""
    if has_rows and b"Policy training" not in text:
        return []
    lines: list[EpisodeLine | UpdateLine] = []
    for prefix, pairs in screen_lines(text.decode(errors="replace")):
        if prefix == "Policy training" and "training epoch" in pairs:
            lines.append(UpdateLine(*(documents.number(pairs.get(key)) for key in _UPDATE_KEYS)))
        elif prefix == "Training" and not has_rows and "Training iteration" in pairs:
            lines.append(EpisodeLine(*(documents.number(pairs.get(key)) for key in _EPISODE_KEYS)))
    return lines


def _addresses(text: bytes) -> set[str]:
    found = {name for pattern in _ADDRESSES for name in pattern.findall(text)}
    return {name.decode().rstrip(".") for name in found}


def _first(text: bytes, *patterns: bytes) -> str | None:
    match = next(filter(None, (re.search(pattern, text) for pattern in patterns)), None)
    return match[1].decode(errors="replace") if match else None


def _lines_from(text: bytes, needle: bytes, count: int = 1) -> list[str]:
    """The first line that holds `needle` and those after it, without prefixes or colours."""
    at = text.find(needle)
    if at < 0:
        return []
    start = text.rfind(b"\n", 0, at) + 1
    lines = text[start : start + _LONGEST_LINE].split(b"\n", count)[:count]
    return [PREFIX.sub("", COLOUR.sub("", line.decode(errors="replace"))) for line in lines]


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _parameters(text: bytes) -> dict[str, Any]:
    listed = re.findall(rb" \* /([A-Z0-9_]+): ([^\r\n]*)", text)
    raw = {key.decode(): value.decode(errors="replace") for key, value in listed}
    raw = {key: value for key, value in raw.items() if not value.endswith("...")}  # ROS cuts them.
    for line in _lines_from(text, b"'WORLD_NAME'"):
        if isinstance(whole := _literal(line[line.find("{") : line.rfind("}") + 1]), dict):
            raw |= {str(key): value for key, value in whole.items()}
    return raw


def _model(text: bytes) -> Facts:
    """The simulator prints model_metadata.json in two lines."""
    metadata: dict[str, Any] = {}
    for line in _lines_from(text, b"ction space from file:"):
        metadata["action_space"] = _literal(line.partition("file:")[2])
    for line in _lines_from(text, b"Sensor list "):
        metadata["sensor"] = re.findall(r"'(\w+)'", line.partition("]")[0])
        for key, word in _METADATA_WORDS.items():
            if match := re.search(rf"{word} (\w+)", line):
                metadata[key] = match[1]
        if lidar := re.findall(r"'(\w+)': ([\d.]+)", line.partition("lidar_config")[2]):
            metadata["lidar_config"] = {key: documents.typed(value) for key, value in lidar}
    facts = documents.model_facts(metadata)
    if not facts.action_space:
        return facts
    return replace(facts, model_metadata=metadata | {"action_space": facts.action_space})


def _hyperparameters(text: bytes) -> dict[str, Any]:
    found = {}
    # Line by line, since other threads print between them.
    for line in _lines_from(text, b"Using the following hyper-parameters", 60)[1:]:
        if match := re.search(r'"(\w+)": ("[^"\\]*"|-?\d+(\.\d+)?(e[-+]?\d+)?|true|false)', line):
            found[match[1]] = json.loads(match[2], strict=False, parse_int=documents.typed)
        if line.strip() == "}":
            break
    return found


def _checkpoints(text: bytes) -> Facts:
    saving = rb"Saving in path[^\n]{0,200}?(\d{1,9})_Step-"
    loading = rb"(?:Restoring from path|Loading checkpoint)[=: ]+(?:\S{1,4}\[0m)?\./checkpoint"
    first = _first(text, saving + rb"0\.", rb"/(\d{1,9})_Step-0\.ckpt")
    loaded = _first(text[:_START_UP_BYTES], loading + rb"[^\n]{0,200}?(\d{1,9})_Step-")
    deletions = re.findall(rb"Deleting the frozen models in s3 for the iterations: (.*)", text)
    deleted = re.findall(rb"'(\d{1,9})'", b" ".join(deletions))
    best = last = None
    if choices := re.findall(_CHOICE, text):
        best, last = map(int, choices[-1])
    elif updates := re.findall(rb'Updating the best checkpoint to "(\d{1,9})_Step', text):
        best = int(updates[-1])
    return Facts(
        first_checkpoint=int(first) if first else None,
        loaded_checkpoint=int(loaded) if loaded else None,
        best_checkpoint=best,
        last_checkpoint=last,
        saved_checkpoints=list(map(int, re.findall(saving, text))) or None,
        deleted_checkpoints=list(map(int, deleted)) or None,
    )


def _iteration_size(text: bytes) -> int | None:
    """Episodes between two uploads of the trace. File numbers will not do: some began at 1."""
    ends = [0] if re.search(rb"Training>[^\n]*Episode=1,", text[:_START_UP_BYTES]) else []
    for upload in islice(re.finditer(rb"uploaded simtrace_training[^\n]*-iteration", text), 2):
        at = text.rfind(b"Training>", 0, upload.start())
        if at >= 0 and (last := _first(text[at : at + 200], rb"Episode=(\d{1,9})")):
            ends.append(int(last))
    return max(ends[-1] - ends[-2], 0) if len(ends) > 1 else None
