"""Dismiss a file that cannot be DeepRacer's from its first bytes."""

import re

from analysis_helpers.common.text import to_text
from analysis_helpers.sources.files import UnrelatedError

# Control characters that no terminal prints, and bytes that are not UTF-8.
_NOT_TEXT = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\N{REPLACEMENT CHARACTER}]")
# They are half of compressed data or video, and more of a disk image. A log has a stray few.
_BINARY_SHARE = 0.25
# A false match costs only time, so this errs on the side of reading.
_OWN_WORDS = re.compile(
    r"deepracer|robomaker|sagemaker|sim.?trace|-iteration|_step-\d|model_metadata|reward_function"
    r"|all_wheels_on_track|completion_percentage|training>|(training|evaluation)[-_]?(job|logs|metrics)"
    r"|\.log\b|(^|/)(logs|metrics)/|,(true|false),(true|false),"
)


def refuse_binary(head: bytes) -> None:
    """Raise UnrelatedError unless these are the first bytes of text, as every format here is."""
    text = to_text(head)
    if len(_NOT_TEXT.findall(text)) > _BINARY_SHARE * len(text):
        raise UnrelatedError("Skipped. It is not text, so it is no trace, log or settings file.")


def is_related(path: str, head: bytes) -> bool:
    """Whether a path, or the start of its file, shows any sign of DeepRacer."""
    return bool(_OWN_WORDS.search(f"{path}\n{to_text(head)}".lower()))
