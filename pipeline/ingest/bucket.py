"""The operator's S3 bucket: which file holds each month, and requests for its bytes.

Names are read from the listing, never made up. Requests time out, retry, resume and notice a
swapped file.
"""

import io
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

import requests
import urllib3

from pipeline.connection import Download
from pipeline.errors import ConfigError, NetworkDown, TryLater
from pipeline.progress import log
from pipeline.publish import write_whole

Series = Literal["citibike", "citibike-jc"]
SERIES: tuple[Series, ...] = get_args(Series)

_PREFIXES: Mapping[Series, str] = {"citibike": "", "citibike-jc": "JC-"}
_KEY = r"(20\d\d)(0[1-9]|1[0-2])?[-_ ]citi?bike\w*[-_ ]tripdata(\.csv)?\.zip"
_FIRST_MONTH = date(2013, 6, 1)  # the 2013 archive starts with the service
_HEADERS = {"User-Agent": "bikeshare-demand-maps", "Accept-Encoding": "identity"}
_CHUNK_BYTES = 1 << 20
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 8.0

T = TypeVar("T")


@dataclass(frozen=True)
class Remote:
    """One version of a file in the bucket."""

    key: str
    size: int
    etag: str


class Interrupted(Exception):
    """One request failed; another may not."""


class Refused(ConfigError):
    """The server answered, and would say the same to another try."""


class Republished(TryLater):
    """The file is no longer the one that was listed."""


class RangeIgnored(Exception):
    """The server sends whole files only."""


@dataclass(frozen=True)
class BucketListing:
    """`files` are oldest first. `outage` is set if they were remembered rather than fetched."""

    files: tuple[Remote, ...]
    outage: NetworkDown | Refused | None = None

    def months(self, series: Series) -> dict[date, Remote]:
        """By first day. A month's own file beats a yearly one, and a newer upload an older."""
        found: dict[date, Remote] = {}
        for remote in sorted(self.files, key=lambda remote: not is_yearly(remote)):
            if match := re.fullmatch(_PREFIXES[series] + _KEY, remote.key, re.IGNORECASE):
                numbers = [int(match[2])] if match[2] else range(1, 13)
                found |= {date(int(match[1]), number, 1): remote for number in numbers}
        return {month: found[month] for month in sorted(found) if month >= _FIRST_MONTH}


def is_yearly(remote: Remote) -> bool:
    return not re.search(r"\d{6}", remote.key)


def list_bucket(cache: Path, download: Download) -> BucketListing:
    """The bucket's listing or, when it does not answer, the last one seen."""
    try:
        files = _fetch(download)
    except (NetworkDown, Refused) as outage:
        if not (files := remembered(cache).files):
            raise
        failure = "refused the request" if isinstance(outage, Refused) else "did not answer"
        log.warning("The bucket %s, so only what is already downloaded is used.", failure)
        return BucketListing(files, outage)
    if files != remembered(cache).files:
        write_whole(_memory(cache), json.dumps([astuple(remote) for remote in files]).encode())
    return BucketListing(files)


def remembered(cache: Path) -> BucketListing:
    try:
        return BucketListing(tuple(Remote(*row) for row in json.loads(_memory(cache).read_bytes())))
    except (OSError, ValueError, TypeError):
        return BucketListing(())


def _memory(cache: Path) -> Path:
    return cache / "downloads" / "listing.json"


def _fetch(download: Download) -> tuple[Remote, ...]:
    entries: list[tuple[str, Remote]] = []
    tokens: list[str | None] = [None]
    while True:
        page, token = _retrying(partial(_page, tokens, download), download)
        entries += page
        if token is None:
            return tuple(remote for _, remote in sorted(entries, key=lambda entry: entry[0]))
        tokens.append(token)


def _page(
    tokens: list[str | None], download: Download
) -> tuple[list[tuple[str, Remote]], str | None]:
    """(upload time, file) for the page after the last token, and the next page's token."""
    with _get("", download, params={"list-type": 2, "continuation-token": tokens[-1]}) as reply:
        if reply.status_code != 200:
            raise _failure(reply.status_code, "the bucket's listing")
        text = reply.content
    try:
        root = ElementTree.fromstring(text)
        entries = [_entry(element) for element in root.iterfind("{*}Contents")]
    except (ElementTree.ParseError, ValueError, LookupError):
        raise Interrupted("the reply is not a bucket listing") from None
    more = root.findtext("{*}IsTruncated") == "true"
    token = root.findtext("{*}NextContinuationToken") if more else None
    if not root.tag.endswith("ListBucketResult") or (more and token in tokens):
        raise Interrupted("the reply is not a bucket listing")
    return entries, token


def _entry(element: ElementTree.Element) -> tuple[str, Remote]:
    uploaded, key, size, etag = (
        element.findtext("{*}" + name, "") for name in ("LastModified", "Key", "Size", "ETag")
    )
    return uploaded, Remote(key, int(size), _bare_etag(etag))


def _retrying(attempt: Callable[[], T], download: Download) -> T:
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
def _get(key: str, download: Download, **options: Any) -> Iterator[requests.Response]:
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
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        if tunnel := re.search(r"Tunnel connection failed: (\d+)", str(error)):
            raise _failure(int(tunnel[1]), "the proxy's connection to the bucket") from None
        raise Interrupted("the connection failed or was cut off") from None


def copy_span(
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
        _retrying(attempt, download)


def _chunks(remote: Remote, span: range, download: Download) -> Iterator[bytes]:
    headers = {"Range": f"bytes={span.start}-{span.stop - 1}", "If-Match": f'"{remote.etag}"'}
    with _get(remote.key, download, headers=headers) as reply:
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
        raise _failure(reply.status_code, remote.key)
    if _bare_etag(reply.headers.get("ETag", remote.etag)) != remote.etag:
        raise changed
    if reply.status_code == 206:
        if not reply.headers.get("Content-Range", "").startswith(f"bytes {span.start}-"):
            raise Interrupted("the reply was not the range asked for")
        return span.start
    if span.stop < remote.size:
        raise RangeIgnored
    return 0


def _failure(status: int, subject: str) -> Interrupted | Refused:
    if status // 100 != 4 or status in (408, 429):  # those two ask for patience
        return Interrupted(f"HTTP {status} for {subject}")
    return Refused(
        f"Access is refused: HTTP {status} for {subject}. Check download.url and any proxy or "
        "firewall, or download the files yourself and give their paths as `trips`."
    )


def _bare_etag(etag: str) -> str:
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
        copy_span(buffer, self._remote, span, self._download)
        self._position += len(span)
        return buffer.getvalue()
