"""Where uploads are kept, and a Jupyter server extension that lets one be a real archive.

An upload travels as one websocket message. Jupyter drops any over 10 MB, and tells nobody.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from analysis_helpers.common.writing import Output

SETTING = "websocket_max_message_size"
VARIABLE = "PITWALL_UPLOAD_BYTES"  # How the server tells its kernels.
USUAL, RAISED = 10_000_000, 1_000_000_000


def megabytes() -> int:
    """The most that this kernel's server takes, as far as is known."""
    return int(os.environ.get(VARIABLE, USUAL)) // 1_000_000


def save_upload(files: Sequence[tuple[str, memoryview]], within: Path) -> Path:
    """Write the names and contents of one upload. Returns the lone file, or the folder of them.

    The folder is named by what it holds, so sending the same again takes no more room.
    """
    seen, contents, digest = Counter[str](), {}, hashlib.sha256()
    for given, content in files:
        name = PureWindowsPath(given).name.lstrip(".") or "file"
        seen[name.casefold()] += 1
        # A name tells what a log is, so a second file of that name gets a folder, not a new name.
        copy = seen[name.casefold()]
        contents[name if copy == 1 else f"{copy}/{name}"] = bytes(content)
        digest.update(name.encode(errors="replace") + hashlib.sha256(content).digest())
    folder = within / "uploads" / digest.hexdigest()[:12] / "upload"
    Output(folder).write(contents)
    return folder if len(files) > 1 else folder / next(iter(contents))


def _load_jupyter_server_extension(server: Any) -> None:
    os.environ[VARIABLE] = str(int(server.web_app.settings.setdefault(SETTING, RAISED)))


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
