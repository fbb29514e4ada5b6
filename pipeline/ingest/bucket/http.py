"""Requests to the bucket that time out, retry, resume and notice a swapped file."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import requests
import urllib3

from pipeline.errors import NetworkDown, TryLater
from pipeline.ingest.bucket.remote import Remote
from pipeline.ingest.bucket.settings import Download

T = TypeVar("T")
_HEADERS = {"User-Agent": "bikeshare-demand-maps", "Accept-Encoding": "identity"}
_CHUNK_BYTES = 1 << 20
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 8.0


class Interrupted(Exception):
    """One request failed; another may not."""


class Republished(TryLater):
    """The file is no longer the one that was listed."""


class RangeIgnored(Exception):
    """The server sends whole files only."""


def retrying(attempt: Callable[[], T], download: Download) -> T:
    failures = 0
    while True:
        try:
            return attempt()
        except Interrupted as cause:
            if failures >= download.retries:
                host = urlsplit(download.url).netloc.rpartition("@")[2]
                raise NetworkDown(
                    f"The network is down or {host} is not answering: {cause}. "
                    "Check the connection and download.url, then run again; a download resumes."
                ) from None
        time.sleep(min(_FIRST_PAUSE_S * 2**failures, _LONGEST_PAUSE_S))
        failures += 1


@contextmanager
def get(key: str, download: Download, **options: Any) -> Iterator[requests.Response]:
    """A streamed reply. Any network failure while it is open becomes `Interrupted`."""
    url = f"{download.url.rstrip('/')}/{quote(key)}"
    try:
        with requests.Session() as session:
            session.headers.update(_HEADERS)
            with session.get(url, stream=True, timeout=download.timeout_s, **options) as reply:
                yield reply
    except (requests.Timeout, urllib3.exceptions.ReadTimeoutError):
        raise Interrupted(f"timed out after {download.timeout_s:g} s") from None
    except requests.exceptions.SSLError:
        raise Interrupted("no secure connection could be made") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError):
        raise Interrupted("the connection failed or was cut off") from None


def append(
    file: io.BufferedIOBase,
    remote: Remote,
    span: range,
    download: Download,
    on_chunk: Callable[[], None] = lambda: None,
) -> None:
    """Write a span of the remote file. Only attempts that bring nothing count as failures."""
    origin = file.tell() - span.start

    def attempt() -> None:
        start = file.tell() - origin
        try:
            for chunk in _chunks(remote, range(start, span.stop), download):
                file.write(chunk)
                on_chunk()
        except Interrupted:
            if file.tell() - origin == start:
                raise

    while file.tell() - origin < span.stop:
        retrying(attempt, download)


def _chunks(remote: Remote, span: range, download: Download) -> Iterator[bytes]:
    headers = {"Range": f"bytes={span.start}-{span.stop - 1}", "If-Match": f'"{remote.etag}"'}
    with get(remote.key, download, headers=headers) as reply:
        position = _first_byte(reply, remote, span)
        while position < span.stop:
            chunk = reply.raw.read1(min(_CHUNK_BYTES, span.stop - position))
            if not chunk:
                raise Interrupted("the reply was cut off")
            yield chunk[max(span.start - position, 0) :]
            position += len(chunk)


def _first_byte(reply: requests.Response, remote: Remote, span: range) -> int:
    """Where in the file the reply starts, once it is known to be the listed file."""
    changed = Republished(f"{remote.key} keeps changing in the bucket. Run again later.")
    if reply.status_code in (404, 412, 416):
        raise changed
    if reply.status_code not in (200, 206):
        raise Interrupted(f"HTTP {reply.status_code} for {remote.key}")
    if bare_etag(reply.headers.get("ETag", remote.etag)) != remote.etag:
        raise changed
    if reply.status_code == 206:
        if not reply.headers.get("Content-Range", "").startswith(f"bytes {span.start}-"):
            raise Interrupted("the reply was not the range asked for")
        return span.start
    if span.stop < remote.size:
        raise RangeIgnored
    return 0


def bare_etag(etag: str) -> str:
    return etag.removeprefix("W/").strip('"')


class RemoteFile(io.RawIOBase):
    """Enough of a file for zipfile to read a directory by range requests."""

    def __init__(self, remote: Remote, download: Download) -> None:
        self._remote, self._download, self._position = remote, download, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._remote.size)[whence] + offset, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        span = range(self._position, self._remote.size)[: None if size < 0 else size]
        buffer = io.BytesIO()
        append(buffer, self._remote, span, self._download)
        self._position += len(span)
        return buffer.getvalue()
