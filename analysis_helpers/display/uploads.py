"""A Jupyter server extension that lets the Upload button take a real archive.

An upload travels as one websocket message. Jupyter drops any over 10 MB, and tells nobody.
"""

import os
from typing import Any

SETTING = "websocket_max_message_size"
VARIABLE = "PITWALL_UPLOAD_BYTES"  # How the server tells its kernels.
USUAL, RAISED = 10_000_000, 1_000_000_000


def megabytes() -> int:
    """The most that this kernel's server takes, as far as is known."""
    return int(os.environ.get(VARIABLE, USUAL)) // 1_000_000


def _load_jupyter_server_extension(server: Any) -> None:
    os.environ[VARIABLE] = str(int(server.web_app.settings.setdefault(SETTING, RAISED)))


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
