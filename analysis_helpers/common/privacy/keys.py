"""Which settings are private, going by their names."""

import re
from functools import lru_cache
from typing import Any

SECRET, ACCOUNT, BUCKET, HOST = "secret", "account number", "bucket name", "host name"

_LONGEST_NAME = 80  # Only a name's end matters.
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def _ending(words: str) -> re.Pattern[str]:
    """A name's last words say what it holds: `api_key` is a key, and `api_key_file` is not."""
    return re.compile(rf"(?:^|_)(?:{words})$")


# Private even as a number.
_PASSWORD = _ending(r"[a-z]*passw(or)?ds?(_hash)?|pwd|pass_?phrase|(db|user|smtp|redis)_pass")
_ACCOUNT = _ending(r"account(_id|_number)?")
# Private only as text, so `time_per_token: 0.2` and `num_nodes: 4` stay.
_SECRET = _ending(
    r"[a-z]*secrets?|[a-z]*token|(api|access|auth)_tokens|credentials?|auth|authorization|cookie"
    r"|signature|webhook(_url)?|connection_string|dsn"
    r"|(api|access|secret|private|auth|app|account|client|license|licence|signing|encryption|ssh"
    r"|master|subscription|aws|wandb|comet|neptune|openai)_?keys?(_id|_base)?"
)
_VOCABULARY = _ending(
    r"([be]os|eo[dt]|pad|padding|unk|sep|cls|mask|start|end|stop|special|image|per|next)_token"
)
_BUCKET = _ending(r"s_bucket|bucket(_name)?")  # Words hold no digits, so s3_bucket is s_bucket.
_HOST = _ending(r"host_?(name)?s?|node(_ip|_name)?|ip|address|addr|server|machine|master|head")


def kind_of(key: str, value: Any) -> str | None:
    """What a setting of this name and value gives away, if anything. `key` may be a path."""
    if value is None or value == "" or isinstance(value, bool):
        return None
    is_text = isinstance(value, str)
    if _kind(key.rpartition("/")[0][-_LONGEST_NAME:], is_text) == SECRET:  # As in credentials/user.
        return SECRET
    return _kind(key[-_LONGEST_NAME:], is_text)


@lru_cache(4096)
def _kind(key: str, is_text: bool) -> str | None:
    words = "_".join(_WORDS.findall(key)).lower()
    if _PASSWORD.search(words):
        return SECRET
    if _ACCOUNT.search(words):
        return ACCOUNT
    if not is_text:
        return None
    if _SECRET.search(words) and not _VOCABULARY.search(words):
        return SECRET
    if _BUCKET.search(words):
        return BUCKET
    return HOST if _HOST.search(words) else None
