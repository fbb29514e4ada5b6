"""Local copies of the bucket's months, under cache/downloads/SERIES/MONTH/VERSION/.

VERSION stands for the key, size and ETag, so a republished file gets a new path and an unchanged
one is never touched.
"""

import hashlib
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from filelock import FileLock

from pipeline.connection import Download
from pipeline.errors import DataError, NotCovered, NotPublished, PipelineError
from pipeline.ingest.bucket import (
    SERIES,
    BucketListing,
    RangeIgnored,
    Remote,
    RemoteFile,
    Republished,
    Series,
    copy_span,
    is_yearly,
    list_bucket,
    remembered,
)
from pipeline.progress import advance

__all__ = ["SERIES", "Remote", "Series", "fetch_month", "fetch_months", "list_bucket"]


class NoMonthlyMembers(Exception):
    """The members' names do not say which month each holds."""


def fetch_months(
    series: Series, months: Sequence[date], cache: Path, download: Download
) -> list[Path]:
    """Zips that hold the months. One that will never come is left out, unless all are such."""
    known = remembered(cache).months(series)
    at_hand = all(m in known and _local(series, m, known[m], cache) for m in months)
    first_try = replace(download, retries=0) if at_hand else download  # be quick when offline
    fetch = partial(_fetch_listed, series, months, cache, download)
    for _ in range(download.retries):
        with suppress(Republished):
            return fetch(list_bucket(cache, first_try))
    return fetch(list_bucket(cache, download))


def fetch_month(
    series: Series, month: date, remote: Remote, cache: Path, download: Download
) -> Path:
    """The local copy of one listed month. The network is used only if there is none."""
    if path := _local(series, month, remote, cache):
        return path
    part, whole = _paths(series, month, remote, cache)
    if is_yearly(remote):
        with suppress(NoMonthlyMembers, RangeIgnored):
            return _obtain(part, remote, partial(_copy_month, remote, month, download=download))
    return _obtain(whole, remote, partial(_copy_whole, remote, download=download))


def _fetch_listed(
    series: Series, months: Sequence[date], cache: Path, download: Download, listing: BucketListing
) -> list[Path]:
    published = listing.months(series)
    last = max(published, default=date.min)
    held = {month: published[month] for month in sorted(months) if month in published}
    for month in months:
        is_lacking = month > last or (
            month in held and not _local(series, month, held[month], cache)
        )
        if listing.outage and is_lacking:
            lacking = f"{month:%B %Y} of {series} is not in the cache."
            raise type(listing.outage)(f"{lacking} {listing.outage}")
        if month > last:
            raise _absent(series, month, list(published))
    for month, remote in held.items():
        with suppress(NotCovered):  # a yearly zip may lack a month
            fetch_month(series, month, remote, cache, download)
    paths = [path for month in held if (path := _local(series, month, held[month], cache))]
    if not paths:
        raise _absent(series, min(months), list(published))
    return list(dict.fromkeys(paths))


def _absent(series: Series, month: date, published: list[date]) -> PipelineError:
    if not published:
        return NotPublished(
            f"{month:%B %Y} is not published yet: the bucket has no {series} files."
        )
    if month > published[-1]:
        return NotPublished(
            f"{month:%B %Y} is not published yet: {series} ends with {published[-1]:%B %Y}. "
            "A month usually appears by the 9th of the next."
        )
    return NotCovered(
        f"The bucket has no {series} file for {month:%B %Y}. Its files run from "
        f"{published[0]:%B %Y} to {published[-1]:%B %Y}. Choose another date."
    )


def _paths(series: Series, month: date, remote: Remote, cache: Path) -> tuple[Path, Path]:
    """Where the month alone belongs, and where the whole file does: the same unless yearly."""
    folder = cache / "downloads" / series
    version = hashlib.sha256(repr(remote).encode()).hexdigest()[:12]
    alone = folder / f"{month:%Y-%m}" / version
    if not is_yearly(remote):
        return alone / remote.key, alone / remote.key
    name = remote.key.replace(f"{month:%Y}", f"{month:%Y%m}")
    return alone / name, folder / f"{month:%Y}" / version / remote.key


def _local(series: Series, month: date, remote: Remote, cache: Path) -> Path | None:
    """A whole year is preferred, so that no month is handed over twice."""
    return next(filter(_is_verified, reversed(_paths(series, month, remote, cache))), None)


def _obtain(path: Path, remote: Remote, copy: Callable[[Path], None]) -> Path:
    """Download beside the target, verify, rename, and drop earlier versions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.parent.parent.with_suffix(".lock")):
        if not _is_verified(path):
            _download(path, remote, copy)
        for version in set(path.parent.parent.iterdir()) - {path.parent}:
            shutil.rmtree(version, ignore_errors=True)
    return path


def _download(path: Path, remote: Remote, copy: Callable[[Path], None]) -> None:
    part = path.with_suffix(".part")
    for _ in range(2):  # damage that repeats is in the published file
        copy(part)
        if _is_intact(part):
            part.replace(path)
            path.with_suffix(".verified").write_text(_stamp(path))
            return
        part.unlink()
    raise DataError(
        f"{remote.key} was downloaded twice and is damaged or cut off both times. "
        "Run again once the operator has republished it."
    )


def _is_verified(path: Path) -> bool:
    """A file is checked again only if it has been touched since its last check."""
    note = path.with_suffix(".verified")
    with suppress(OSError, ValueError):
        if note.read_text() == _stamp(path):
            return True
    if intact := _is_intact(path):
        note.write_text(_stamp(path))
    return intact


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _copy_whole(remote: Remote, part: Path, download: Download) -> None:
    _copy_spans(remote, [range(remote.size)], part, download, remote.key)


def _copy_month(remote: Remote, month: date, part: Path, download: Download) -> None:
    """Copy the month's members still compressed, and give them a zip directory of their own."""
    members, spans = _locate(remote, month, download)
    _copy_spans(remote, spans, part, download, f"{month:%Y-%m} from {remote.key}")
    with part.open("r+b") as file:
        for member, span in zip(members, spans, strict=True):
            member.header_offset = file.tell()
            file.seek(len(span), 1)
        with zipfile.ZipFile(file, "w") as archive:
            archive.filelist.extend(members)


def _is_intact(path: Path) -> bool:
    """Whether every member matches its CRC. ETags cannot serve: multipart ones are no MD5s."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
        return False


def _locate(
    remote: Remote, month: date, download: Download
) -> tuple[list[zipfile.ZipInfo], list[range]]:
    """The month's members, and the bytes from each one's header up to whatever follows it."""
    file = RemoteFile(remote, download)
    file.read(1)  # finds out cheaply if the server ignores ranges
    try:
        with zipfile.ZipFile(cast(IO[bytes], file)) as archive:
            members = sorted(archive.infolist(), key=lambda member: member.header_offset)
            ends = [*(member.header_offset for member in members[1:]), archive.start_dir]
    except zipfile.BadZipFile:
        raise NoMonthlyMembers from None
    wanted = {
        member: range(member.header_offset, end)
        for member, end in zip(members, ends, strict=False)
        if _month_of(member) == f"{month:%Y%m}"
    }
    if not wanted:
        raise NotCovered(f"{remote.key} holds no file for {month:%B %Y}. Choose another date.")
    return list(wanted), list(wanted.values())


def _month_of(member: zipfile.ZipInfo) -> str | None:
    """YYYYMM, or None for folders and other junk."""
    name = PurePosixPath(member.filename).name.lower()
    if member.is_dir() or name.startswith(".") or not name.endswith((".csv", ".zip", ".gz")):
        return None
    if match := re.search(r"(20\d\d)-?(0[1-9]|1[0-2])", name):
        return match[1] + match[2]
    raise NoMonthlyMembers


def _copy_spans(
    remote: Remote, spans: list[range], part: Path, download: Download, name: str
) -> None:
    """Make `part` the spans end to end, keeping what it already holds of them."""
    total = sum(map(len, spans))
    with part.open("ab") as file:
        held = file.seek(file.truncate(min(file.tell(), total)))
        for span in spans:
            copy_span(
                file,
                remote,
                span[held:],
                download,
                lambda: advance(f"Downloading {name}", file.tell(), total),
            )
            held = max(held - len(span), 0)
