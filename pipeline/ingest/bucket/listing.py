"""Which file in the bucket holds each month. Names are read from the listing, never made up."""

import json
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from datetime import date
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from pipeline.errors import NetworkDown
from pipeline.ingest.bucket.http import Interrupted, bare_etag, get, retrying
from pipeline.ingest.bucket.remote import Remote, Series
from pipeline.ingest.bucket.settings import Download
from pipeline.progress import log
from pipeline.publish import write_whole

_PREFIXES: Mapping[Series, str] = {"citibike": "", "citibike-jc": "JC-"}
_KEY = r"(20\d\d)(0[1-9]|1[0-2])?[-_ ]citi?bike\w*[-_ ]tripdata(\.csv)?\.zip"
_FIRST_MONTH = date(2013, 6, 1)  # the 2013 archive starts with the service


@dataclass(frozen=True)
class Listing:
    """`files` are oldest first. `outage` is set if they were remembered rather than fetched."""

    files: tuple[Remote, ...]
    outage: NetworkDown | None = None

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


def list_bucket(cache: Path, download: Download) -> Listing:
    """The bucket's listing or, when it does not answer, the last one seen."""
    try:
        files = _fetch(download)
    except NetworkDown as outage:
        if not (files := remembered(cache).files):
            raise
        log.warning("The bucket did not answer, so only what is already downloaded is used.")
        return Listing(files, outage)
    if files != remembered(cache).files:
        write_whole(_memory(cache), json.dumps([astuple(remote) for remote in files]).encode())
    return Listing(files)


def remembered(cache: Path) -> Listing:
    try:
        return Listing(tuple(Remote(*row) for row in json.loads(_memory(cache).read_bytes())))
    except (OSError, ValueError, TypeError):
        return Listing(())


def _memory(cache: Path) -> Path:
    return cache / "downloads" / "listing.json"


def _fetch(download: Download) -> tuple[Remote, ...]:
    entries: list[tuple[str, Remote]] = []
    tokens: list[str | None] = [None]
    while True:
        page, token = retrying(partial(_page, tokens, download), download)
        entries += page
        if token is None:
            return tuple(remote for _, remote in sorted(entries, key=lambda entry: entry[0]))
        tokens.append(token)


def _page(
    tokens: list[str | None], download: Download
) -> tuple[list[tuple[str, Remote]], str | None]:
    """(upload time, file) for the page after the last token, and the next page's token."""
    with get("", download, params={"list-type": 2, "continuation-token": tokens[-1]}) as reply:
        if reply.status_code != 200:
            raise Interrupted(f"HTTP {reply.status_code} for the bucket's listing")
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
    return uploaded, Remote(key, int(size), bare_etag(etag))
