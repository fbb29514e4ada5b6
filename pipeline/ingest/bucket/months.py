"""Local copies of the bucket's months, under cache/downloads/SERIES/MONTH/VERSION/.

VERSION stands for the key, size and ETag, so a republished file gets a new path and an unchanged
one is never touched.
"""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from filelock import FileLock

from pipeline.errors import DataError, NetworkDown, NotCovered, NotPublished, PipelineError
from pipeline.ingest.bucket.http import RangeIgnored, Republished
from pipeline.ingest.bucket.listing import Listing, is_yearly, list_bucket, remembered
from pipeline.ingest.bucket.remote import Remote, Series
from pipeline.ingest.bucket.settings import Download
from pipeline.ingest.bucket.transfer import NoMonthlyMembers, copy_month, copy_whole, is_intact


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
            return _obtain(part, remote, partial(copy_month, remote, month, download=download))
    return _obtain(whole, remote, partial(copy_whole, remote, download=download))


def _fetch_listed(
    series: Series, months: Sequence[date], cache: Path, download: Download, listing: Listing
) -> list[Path]:
    published = listing.months(series)
    last = max(published, default=date.min)
    held = {month: published[month] for month in sorted(months) if month in published}
    for month in months:
        is_lacking = month > last or (
            month in held and not _local(series, month, held[month], cache)
        )
        if listing.outage and is_lacking:
            raise NetworkDown(f"{month:%B %Y} of {series} is not in the cache. {listing.outage}")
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
        if is_intact(part):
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
    if intact := is_intact(path):
        note.write_text(_stamp(path))
    return intact


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
