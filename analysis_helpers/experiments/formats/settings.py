"""A trial's settings, from JSON or YAML, as one flat mapping."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import yaml

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.text import to_text

# Real settings stay under 100 KB, 1,000 values and 10 levels.
MAX_BYTES = 4 * 2**20
MAX_VALUES = 200_000
MAX_DEPTH = 64
MAX_MERGED_ALIASES = 30

_NAMED_SETTING = re.compile(r"\b(\w+)=([^,/=]+?)(?=,|/|_\d{4}-\d\d-\d\d|$)")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def read_document(data: bytes, name: str) -> dict[str, Any]:
    """The mapping in a JSON or YAML file, holding only what JSON can."""
    text = settings_text(data)
    # PyYAML copies what `<<` merges, so a few lines of them can fill the memory.
    merges = name.endswith(".yaml") and re.search(r"<<\s*:|!!merge|:merge", text)
    if merges and len(re.findall(r"(?<![\w/])\*[\w-]", text)) > MAX_MERGED_ALIASES:
        raise UnreadableError(f"Refused: it merges over {MAX_MERGED_ALIASES} aliases.")
    try:
        document = json.loads(text) if name.endswith(".json") else yaml.safe_load(text)
    except (ValueError, LookupError, AttributeError, yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).split())[:160]
        raise UnreadableError(f"Cannot be parsed: {reason}.") from None
    if not isinstance(document, dict):
        raise UnreadableError("It should hold names with their values.")
    return plain(document)


def settings_text(data: bytes) -> str:
    """The text of a settings file, if it is small enough to be one."""
    if len(data) > MAX_BYTES:
        raise UnreadableError(f"Refused: it is larger than {MAX_BYTES >> 20} MiB.")
    return to_text(data)


def plain(document: Mapping[Any, Any]) -> dict[str, Any]:
    """A copy made of JSON's types. The limits stop YAML aliases that loop or multiply."""
    count = 0

    def copy(value: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise UnreadableError(f"Refused: over {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, Mapping):
            return {valid_text(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, depth + 1) for item in value]
        return value if value is None or isinstance(value, int | float) else valid_text(value)

    return copy(document, 0)


def valid_text(value: object) -> str:
    """As text that can be written: JSON may hold half of a surrogate pair."""
    return str(value).encode(errors="replace").decode()


def flatten(nested: dict[str, Any], prefix: str = "", into: Any = None) -> dict[str, Any]:
    """Join nested keys with "/", as Ray does."""
    flat = {} if into is None else into
    for key, value in nested.items():
        if type(value) is dict:
            flatten(value, f"{prefix}{key}/", flat)
        else:
            flat[prefix + key] = value
    return flat


def comparable(nested: dict[str, Any]) -> dict[str, Any]:
    """Flat settings that are equal between repeats: hashable, and without memory addresses."""
    settings = {}
    for key, value in flatten(nested).items():
        if isinstance(value, list) or value != value:  # NaN would not equal itself.
            value = json.dumps(value, sort_keys=True)
        settings[key] = _ADDRESS.sub("", value) if isinstance(value, str) else value
    return settings


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name, or its end after a "/", is one of the patterns or fits its wildcards."""
    return any(f"/{name}".endswith(f"/{p}") or fnmatchcase(name, p) for p in patterns)


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """A list from a list, or from "a, b" as typed into a notebook's parameters."""
    parts = names.split(",") if isinstance(names, str) else () if names is None else names
    return [str(part).strip() for part in parts if str(part).strip()]


def differing(settings: Iterable[Mapping[str, Any]]) -> list[str]:
    """The keys whose value is not the same everywhere. An absent key counts as None."""
    rows = list(settings)
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if len({row.get(key) for row in rows}) > 1]


def short_names(keys: list[str]) -> dict[str, str]:
    """For each key, the shortest end that tells it from the others."""
    parts = {key: key.split("/") for key in keys}
    ends = {key: ["/".join(own[at:]) for at in range(len(own))] for key, own in parts.items()}
    uses = Counter(end for own in ends.values() for end in own)
    return {
        key: next((end for end in own[::-1] if uses[end] == 1 and end[:1].isalpha()), key)
        for key, own in ends.items()
    }


def fill_from_names(settings: Mapping[str, dict[str, Any]]) -> None:
    """Give a trial those settings of other trials that it lacks but that its name states.

    Tune names a trial after what was swept, as in `DDPG_Ant_use_pytorch=False`, while RLlib's
    cleanup script drops from the config whatever has its default value.
    """
    keys = defaultdict(set)
    for own in settings.values():
        for key in own:
            keys[key.rpartition("/")[2]].add(key)
    for name, own in settings.items():
        for words, text in _NAMED_SETTING.findall(name) if own else ():
            parts = words.split("_")
            ends = ("_".join(parts[at:]) for at in range(len(parts)))
            meant = next((keys[end] for end in ends if end in keys), set())  # The longest end.
            if len(meant) == 1:
                own.setdefault(min(meant), _named_value(text))


def _named_value(text: str) -> Any:
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, list | dict) else value


def require_version(document: Mapping[str, Any], known: int) -> None:
    """Refuse a stored format that a later release wrote."""
    if document.get("version") not in range(1, known + 1):
        raise UnreadableError(
            f"It has format version {document.get('version')!r}, and this release reads up to"
            f" {known}. Upgrade Pitwall."
        )
