"""Fetch one track file: checked, cached, and quick to give up."""

import concurrent.futures
import hashlib
import io
import os
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.writing import replacing
from analysis_helpers.sources.cache import cache_folder
from analysis_helpers.track.geometry import MAX_BYTES

PATIENCE = 3.0  # Seconds for one file. The largest is 21 KB, and a rebuild takes under a second.
RETRY_AFTER = 15 * 60  # Seconds for which a server that did not answer is left alone.

_silent_since: dict[Path, float] = {}  # Serves when the cache cannot be written.


def download(url: str, checksum: str | None) -> bytes | None:
    """The bytes of a file, or None if the server has no such file.

    Only a file with a known SHA-256 is cached, since any other may change. Messages leave out the
    address, which can be private and would end up in reports.
    """
    import pooch
    from requests import HTTPError

    pooch.get_logger().setLevel("WARNING")  # It would print the address.
    name, cache = unquote(url.rpartition("/")[2]), cache_folder() / "tracks"
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        folder = cache if checksum and os.access(cache, os.W_OK) else scratch
        try:
            path = pooch.retrieve(url, checksum, f"{checksum}.npy", folder, downloader=_fetch)
            return Path(path).read_bytes()
        except HTTPError as error:
            status = error.response.status_code
            if status == HTTPStatus.NOT_FOUND:
                return None
            fault = f"The track server answered {name} with HTTP status {status}."
        except OSError as error:
            fault = f"Cannot keep the download of {name}: {error.strerror}."
        except ValueError:
            fault = f"The download of {name} has the wrong checksum and is not used."
    raise PitwallError(fault)


class _Capped(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > MAX_BYTES:
            raise PitwallError("The track server sent a file that is too large to be a track.")
        return super().write(data)


def _fetch(url: str, path: Any, *_: Any, **__: Any) -> None:
    """Pooch's downloader with a deadline. A server that misses it is not asked again for a time."""
    import pooch
    from requests import HTTPError

    silent = PitwallError("The track server does not answer, so no track was downloaded.")
    server = hashlib.sha256(urlsplit(url).netloc.encode()).hexdigest()[:16]
    marker = cache_folder() / "tracks" / f"silent-{server}"  # Tells the other processes.
    with suppress(OSError):
        _silent_since[marker] = marker.stat().st_mtime
    if 0 <= time.time() - _silent_since.get(marker, 0) < RETRY_AFTER:
        raise silent

    answer: concurrent.futures.Future[bytes] = concurrent.futures.Future()

    def get() -> None:
        try:
            pooch.HTTPDownloader(timeout=PATIENCE)(url, data := _Capped(), None)
            answer.set_result(data.getvalue())
        except Exception as error:
            answer.set_exception(error)

    # A socket's timeout covers neither a hanging name lookup nor a server that trickles.
    threading.Thread(target=get, daemon=True).start()
    try:
        data = answer.result(PATIENCE)
    except HTTPError:
        raise  # It did answer.
    except (OSError, ValueError, concurrent.futures.TimeoutError) as error:
        _silent_since[marker] = time.time()
        with suppress(OSError), replacing(marker) as scratch:
            scratch.touch()
        raise silent from error
    Path(path).write_bytes(data)
