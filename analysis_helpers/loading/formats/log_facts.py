"""Settings, checkpoints and the trainer's lines, from the text of a log."""

import ast
import json
import re
from itertools import islice
from typing import Any

from analysis_helpers.common.screen_lines import COLOUR, screen_lines
from analysis_helpers.loading.formats import documents

# What collectors and ROS 2 put before a line.
PREFIX = re.compile(r"^ ?(\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)? ?)?(\[[\w.-]+-\d+\] ?)*")
_LONGEST_LINE = 100_000
_UPDATE_KEYS = ["training epoch", "Surrogate loss", "KL divergence", "Entropy", "learning_rate"]
_EPISODE_KEYS = ["Episode", "Total reward", "Steps", "Training iteration"]


def read_facts(text: bytes, *, has_rows: bool) -> dict[str, Any]:
    """What a log says of its job. A key is absent where it says nothing."""
    raw = _parameters(text)
    facts = documents.job_facts(raw) | {"secrets": documents.secrets(raw)}
    facts |= _model(text) | _checkpoints(text)
    if hyperparameters := _hyperparameters(text):
        facts["hyperparameters"] = documents.hyperparameters(hyperparameters)
    if worker := _first(text, rb"Starting as worker (\d{1,3})", rb"--rollout_idx (\d{1,3})"):
        facts["worker"] = int(worker)
    if parent := _first(text, rb'"pretrained_s3_prefix": ?"([^"\n]+)"'):
        facts["parent"] = documents.model_of(parent)
    if prefix := _first(text, rb'"s3_prefix": ?"([^"\n]+)"'):
        facts.setdefault("prefix", documents.model_of(prefix))
    if launch := _first(text, rb"environment (evaluation|\w*training)\.launch", rb"(Training)>"):
        facts.setdefault("kind", "evaluation" if launch == "evaluation" else "training")
    if size := _iteration_size(text):
        facts["iteration_size"] = size
    facts["began"] = _first(text[:200], rb"^(\d{4}-\d\d-\d\d[T ][\d:.]+)") or ""
    # The simulator prints episode lines too, and the trace already holds what they say.
    if not has_rows or b"Policy training" in text:
        facts["screen"] = _screen(text, episodes=not has_rows)
    return facts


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


def _model(text: bytes) -> dict[str, Any]:
    metadata = {}
    for line in _lines_from(text, b"ction space from file:"):
        metadata["action_space"] = _literal(line.partition("file:")[2])
    for line in _lines_from(text, b"Sensor list "):
        metadata["sensor"] = re.findall(r"'(\w+)'", line.partition("]")[0])
        for key, word in {"neural_network": "network", "training_algorithm": "algorithm"}.items():
            if match := re.search(rf"{word} (\w+)", line):
                metadata[key] = match[1]
    return documents.model_facts(metadata)


def _hyperparameters(text: bytes) -> dict[str, Any]:
    found = {}
    # Line by line, since other threads print between them.
    for line in _lines_from(text, b"Using the following hyper-parameters", 60)[1:]:
        if match := re.search(r'"(\w+)": ("[^"\\]*"|-?\d+(\.\d+)?(e[-+]?\d+)?|true|false)', line):
            found[match[1]] = json.loads(match[2], strict=False, parse_int=documents.typed)
        if line.strip() == "}":
            break
    return found


def _checkpoints(text: bytes) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    saved = rb"Saving in path[^\n]{0,200}?(\d{1,9})_Step-0\."
    loaded = rb"(?:Restoring from path|Loading checkpoint)[=: ]+\./checkpoint[^\n]{0,200}?"
    if first := _first(text, saved, rb"/(\d{1,9})_Step-0\.ckpt"):
        facts["first_checkpoint"] = int(first)
    if number := _first(text[:2_000_000], loaded + rb"(\d{1,9})_Step-"):
        facts["loaded_checkpoint"] = int(number)
    choices = re.findall(
        rb"Best checkpoint number: (\d{1,9}), Last checkpoint number: (\d{1,9})", text
    )
    if choices:
        facts["best_checkpoint"], facts["last_checkpoint"] = map(int, choices[-1])
    elif best := re.findall(rb'Updating the best checkpoint to "(\d{1,9})_Step', text):
        facts["best_checkpoint"] = int(best[-1])
    return facts


def _iteration_size(text: bytes) -> int | None:
    """Episodes between two uploads of the trace. File numbers will not do: some began at 1."""
    ends = [0] if re.search(rb"Training>[^\n]*Episode=1,", text[:1_000_000]) else []
    for upload in islice(re.finditer(rb"uploaded simtrace_training[^\n]*-iteration", text), 2):
        at = text.rfind(b"Training>", 0, upload.start())
        if at >= 0 and (last := _first(text[at : at + 200], rb"Episode=(\d{1,9})")):
            ends.append(int(last))
    return max(ends[-1] - ends[-2], 0) if len(ends) > 1 else None


def _screen(text: bytes, episodes: bool) -> list[list[Any]]:
    """In order, ["update", *_UPDATE_KEYS] and ["episode", *_EPISODE_KEYS]."""
    lines = []
    for prefix, pairs in screen_lines(text.decode(errors="replace")):
        if prefix == "Policy training" and "training epoch" in pairs:
            lines.append(["update", *(documents.number(pairs.get(key)) for key in _UPDATE_KEYS)])
        elif prefix == "Training" and episodes and "Training iteration" in pairs:
            lines.append(["episode", *(documents.number(pairs.get(key)) for key in _EPISODE_KEYS)])
    return lines
