"""Names for new models, which are safe in a shell and valid on both platforms."""

import hashlib
import re

# DeepRacer on AWS takes 63 letters, digits and hyphens. This leaves room for an ending.
_LONGEST_STEM = 40
_COPY_ENDING = re.compile(r"-checkpoint-\d+$")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")  # No folder can be called so.


def plain_name(name: str) -> str:
    """Its letters and digits, with hyphens for the rest."""
    words = "-".join(re.findall("[A-Za-z0-9]+", name))
    return words[:_LONGEST_STEM].rstrip("-") or "model"


def distinct_name(name: str, identity: bytes = b"") -> str:
    """A plain name that no other name or `identity` gives, even where case is ignored."""
    plain = plain_name(name)
    if plain.lower() == name and not identity and not _RESERVED_ON_WINDOWS.fullmatch(name):
        return plain
    return f"{plain}-{hashlib.sha256(identity or name.encode(errors='replace')).hexdigest()[:6]}"


def copy_name(name: str, checkpoint: int) -> str:
    """For a model that holds just one checkpoint of the model `name`."""
    return f"{name}-checkpoint-{checkpoint}"


def original_name(name: str) -> str:
    """Undo `copy_name`. Any other name stays as it is."""
    return _COPY_ENDING.sub("", name)


def next_name(name: str) -> str:
    """For the job after `name`: oval is followed by oval-v2, and oval-v2 by oval-v3.

    DeepRacer-for-Cloud uploads to oval-1 and counts on from there, so those names are often taken.
    """
    if counted := re.fullmatch(r"(.*-v)(\d{1,6})", name):
        return f"{counted[1]}{int(counted[2]) + 1:0{len(counted[2])}}"
    return f"{name}-v2"
