"""Listing and clearing the cache."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.ingest.store.file import Damaged, read_index
from pipeline.ingest.store.stored import locked

# The cache may be a folder that users keep their own files in, so ours are known by name.
_OURS = {
    "rides": r"[0-9a-f]{16}(-[0-9a-f]{16}\.(rides|repeats)|\.scratch)",
    "simulated": r"v\d+/(\d{4}-\d\d-\d\d-simulated-tripdata\.csv|simulated-station_\w+\.json)",
    "downloads": r"listing\.json"
    r"|citibike(-jc)?/\d{4}(-\d\d)?/[0-9a-f]{12}/[^/]+\.(zip|part|verified)",
}


@dataclass(frozen=True)
class CacheEntry:
    kind: str  # "rides", "simulated" or "downloads"
    path: Path
    size_bytes: int
    description: str


def list_cache(cache: Path) -> tuple[CacheEntry, ...]:
    return tuple(
        CacheEntry(kind, path, _size(path), _describe(path))
        for kind in _OURS
        for path in _ours(cache, kind)
    )


def clear_cache(cache: Path, downloads: bool = False) -> tuple[CacheEntry, ...]:
    """Returns what was removed. Downloads are slow to replace, so they go only when asked."""
    entries = tuple(entry for entry in list_cache(cache) if downloads or entry.kind != "downloads")
    for entry in entries:
        if entry.kind == "rides":
            with locked(entry.path):  # waits for a run that is writing, and clears its scratch
                if entry.path.is_file():
                    entry.path.unlink()
        else:
            entry.path.unlink(missing_ok=True)
    return entries


def _ours(cache: Path, kind: str) -> Iterator[Path]:
    for path in sorted((cache / kind).rglob("*")):
        if re.fullmatch(_OURS[kind], path.relative_to(cache / kind).as_posix()):
            yield path


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _describe(path: Path) -> str:
    if path.suffix != ".rides":
        others = {".repeats": "rides repeated between files", ".scratch": "an unfinished read"}
        return others.get(path.suffix, path.name)
    try:
        return str(read_index(path)["source"])
    except Damaged:
        return "damaged"
