"""A read-only S3 on loopback that answers 20 ms late.

moto spends more processor time on a request than either client does, which would hide their
difference on a small machine. This serves a folder as one bucket and does next to nothing.
"""

import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

DELAY = 0.02
ROOT = Path(sys.argv[1])
SIZES = {
    f"{ROOT.name}/{path.relative_to(ROOT).as_posix()}": path.stat().st_size
    for path in ROOT.rglob("*")
    if path.is_file()
}


def listing(query: dict[str, list[str]]) -> bytes:
    prefix = query.get("prefix", [""])[0]
    after = query.get("continuation-token", query.get("marker", [""]))[0]
    keys = [key for key in sorted(SIZES) if key.startswith(prefix) and key > after]
    items = "".join(
        f"<Contents><Key>{key}</Key><Size>{SIZES[key]}</Size><ETag>1</ETag>"
        "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
        for key in keys[:1000]
    )
    more = len(keys) > 1000
    token = f"<NextContinuationToken>{keys[999]}</NextContinuationToken>" if more else ""
    truncated = f"<IsTruncated>{str(more).lower()}</IsTruncated>"
    return f"<ListBucketResult>{truncated}{token}{items}</ListBucketResult>".encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(DELAY)
        url = urlsplit(self.path)
        key = unquote(url.path).lstrip("/").partition("/")[2]
        body = listing(parse_qs(url.query)) if not key else b""
        if key in SIZES:
            body = (ROOT.parent / key).read_bytes()
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", "1")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *args: object) -> None:
        pass


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_address[1], flush=True)
server.serve_forever()
