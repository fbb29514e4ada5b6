"""Bring a zip, or one month's members of it, into a partial file that a later run can resume."""

import re
import zipfile
import zlib
from datetime import date
from pathlib import Path, PurePosixPath
from typing import IO, cast

from pipeline.errors import NotCovered
from pipeline.ingest.bucket.http import RemoteFile, append
from pipeline.ingest.bucket.remote import Remote
from pipeline.ingest.bucket.settings import Download
from pipeline.progress import advance


class NoMonthlyMembers(Exception):
    """The members' names do not say which month each holds."""


def copy_whole(remote: Remote, part: Path, download: Download) -> None:
    _copy_spans(remote, [range(remote.size)], part, download, remote.key)


def copy_month(remote: Remote, month: date, part: Path, download: Download) -> None:
    """Copy the month's members still compressed, and give them a zip directory of their own."""
    members, spans = _locate(remote, month, download)
    _copy_spans(remote, spans, part, download, f"{month:%Y-%m} from {remote.key}")
    with part.open("r+b") as file:
        for member, span in zip(members, spans, strict=True):
            member.header_offset = file.tell()
            file.seek(len(span), 1)
        with zipfile.ZipFile(file, "w") as archive:
            archive.filelist.extend(members)


def is_intact(path: Path) -> bool:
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
            append(
                file,
                remote,
                span[held:],
                download,
                lambda: advance(f"Downloading {name}", file.tell(), total),
            )
            held = max(held - len(span), 0)
