"""A small bucket on loopback that can be told to misbehave, and zips to put in it."""

import hashlib
import io
import random
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from pipeline.connection import Download


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def noise(seed, size=100_000):
    return random.Random(seed).randbytes(size)


def etag(content):
    return f'"{hashlib.md5(content).hexdigest()}-3"'


class Handler(BaseHTTPRequestHandler):
    """Each request for a file takes the next of `server.faults`; a callable one is called."""

    def do_GET(self):
        url = urlsplit(self.path)
        with suppress(ConnectionError):
            if key := unquote(url.path).removeprefix("/tripdata/"):
                self.send_file(key, next(self.server.faults, None))
            else:
                self.send_listing(int(parse_qs(url.query).get("continuation-token", [0])[0]))

    def do_CONNECT(self):
        """As a proxy, it lets nobody through."""
        self.reply(403, b"")

    def send_listing(self, first):
        if isinstance(self.server.listing, int):
            return self.reply(self.server.listing, b"")
        files = sorted(self.server.files.items())
        rows = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(data)}</Size><ETag>{etag(data)}</ETag></Contents>"
            for key, data in files[first : first + 2]
        )
        if first + 2 < len(files):
            rows += "<IsTruncated>true</IsTruncated>"
            rows += f"<NextContinuationToken>{first + 2}</NextContinuationToken>"
        return self.reply(
            200, self.server.listing or f"<ListBucketResult>{rows}</ListBucketResult>".encode()
        )

    def send_file(self, key, fault):
        if callable(fault):
            fault()
        if isinstance(fault, int):
            return self.reply(fault, b"")
        data = self.server.files[key]
        status, headers = 200, {"ETag": etag(data)}
        if self.server.ranges:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            status, headers["Content-Range"] = 206, f"bytes {first}-{last}/{len(data)}"
            data = data[first : last + 1]
        if fault == "garble":
            data = data[:500] + bytes(50) + data[550:]
        self.reply(status, data, headers, 30_000 if fault in ("cut", "stall") else None)
        if fault == "stall":
            self.server.closing.wait(10)
        return None

    def reply(self, status, data, headers=None, limit=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.server.sent += len(data[:limit]) if headers else 0
        self.wfile.write(data[:limit])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.ranges, server.listing = {}, iter(()), True, None
        server.sent, server.closing = 0, threading.Event()
        server.download = Download(f"http://127.0.0.1:{server.server_port}/tripdata", 2, 2)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
