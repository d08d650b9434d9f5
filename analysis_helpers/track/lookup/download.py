"""Fetch one track file: checked, cached, and quick to give up."""

import hashlib
import threading
import time
from concurrent.futures import Future
from concurrent.futures import TimeoutError as TookTooLong
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import replacing
from analysis_helpers.sources.cache import cache_folder
from analysis_helpers.track.geometry import MAX_BYTES

PATIENCE = 3.0  # Seconds for one file.
RETRY_AFTER = 15 * 60  # Seconds for which a server that did not answer is left alone.

_silent_since: dict[Path, float] = {}  # Serves when the cache cannot be written.


def download(base_url: str, name: str, checksum: str | None) -> bytes | None:
    """The bytes of NAME.npy, or None if the server has no such file.

    Only a file with a known `checksum` is cached, since any other may change. Messages leave out
    the address, which can be private and would end up in reports.
    """
    cached = cache_folder() / "tracks" / f"{checksum}.npy"
    with suppress(OSError):
        if checksum and _sha256(data := cached.read_bytes()) == checksum:
            return data
    status, data = _ask(base_url, name)
    if status == 404:
        return None
    if status != 200:
        raise PitwallError(f"The track server answered {name}.npy with HTTP status {status}.")
    if checksum:
        if _sha256(data) != checksum:
            raise PitwallError(
                f"The download of {name}.npy has the wrong checksum and is not used."
            )
        with suppress(OSError), replacing(cached) as scratch:
            scratch.write_bytes(data)
    return data


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _ask(base_url: str, name: str) -> tuple[int, bytes]:
    silent = PitwallError("The track server does not answer, so no track was downloaded.")
    marker = cache_folder() / "tracks" / f"silent-{_sha256(base_url.encode())[:16]}"
    with suppress(OSError):
        _silent_since[marker] = marker.stat().st_mtime
    if 0 <= time.time() - _silent_since.get(marker, 0) < RETRY_AFTER:
        raise silent

    import requests

    answer: Future[tuple[int, bytes]] = Future()

    def get() -> None:
        url = f"{base_url.rstrip('/')}/{quote(name, safe='')}.npy"
        try:
            with requests.get(url, timeout=PATIENCE, stream=True) as response:
                data = b""
                for chunk in response.iter_content(2**16):
                    data += chunk
                    if len(data) > MAX_BYTES:
                        break
                answer.set_result((response.status_code, data))
        except Exception as error:
            answer.set_exception(error)

    # A socket's timeout covers neither a hanging name lookup nor a server that trickles.
    threading.Thread(target=get, daemon=True).start()
    try:
        return answer.result(PATIENCE)
    except (OSError, ValueError, TookTooLong) as error:
        _silent_since[marker] = time.time()
        with suppress(OSError), replacing(marker) as scratch:
            scratch.touch()
        raise silent from error
