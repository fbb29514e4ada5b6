"""The cache folder: naming and locking its entries, and listing and clearing it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache as once
from pathlib import Path

from pipeline.errors import PipelineError, TryLater
from pipeline.ingest.sources import digest

SOURCE = "source.txt"  # in an entry, says what it was made from
_LOCK_WAIT_S = 1800
_OUTDATED = r"[0-9a-f]{16}-[0-9a-f]{16}\.(rides|repeats)"  # formats that nothing reads
# The cache may be a folder that users keep their own files in, so ours are known by name.
_OURS = {
    "rides": rf"[0-9a-f]{{16}}(-[0-9a-f]{{16}}\.(trips|overlaps)|\.scratch)|{_OUTDATED}",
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
        for path in sorted((cache / kind).rglob("*"))
        if re.fullmatch(_OURS[kind], path.relative_to(cache / kind).as_posix())
    )


def clear_cache(cache: Path, downloads: bool = False) -> tuple[CacheEntry, ...]:
    """Returns what was removed. Downloads are slow to replace, so they go only when asked."""
    entries = tuple(entry for entry in list_cache(cache) if downloads or entry.kind != "downloads")
    for entry in entries:
        if entry.kind == "rides":
            with locked(entry.path):  # waits for a run that is writing, and clears its scratch
                _remove(entry.path)
        else:
            _remove(entry.path)
    return entries


def entry_path(cache: Path, slot: object, version: object, suffix: str) -> Path:
    """Entries are named SLOT-VERSION, and a new version replaces the slot's old ones."""
    return cache / "rides" / f"{digest([slot])}-{digest([version, _reader_version()])}{suffix}"


def slot_of(path: Path) -> str:
    return path.stem.partition("-")[0]


@contextmanager
def locked(path: Path) -> Iterator[Path]:
    """Hold a slot's lock and lend an empty scratch folder, clearing what a killed run left."""
    from filelock import FileLock, Timeout

    scratch = path.with_name(f"{slot_of(path)}.scratch")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(scratch.with_suffix(".lock"), timeout=_LOCK_WAIT_S):
            _remove(scratch)
            scratch.mkdir()
            try:
                yield scratch
            finally:
                _remove(scratch)
    except Timeout as error:
        raise TryLater(f"Another run still holds the lock on {path}.") from error
    except OSError as error:
        raise PipelineError(
            f"Cannot write to the cache in {path.parent}: {error.strerror}. "
            "Make room there, or set `cache` to another folder."
        ) from error


def put_in_place(draft: Path, path: Path) -> None:
    """Under the slot's lock: replaces all its versions, and clears out outdated formats."""
    for other in path.parent.iterdir():
        is_version = other.name.startswith(f"{slot_of(path)}-") and other.suffix == path.suffix
        if is_version or re.fullmatch(_OUTDATED, other.name):
            _remove(other)
    draft.rename(path)


def code_in(source: str) -> str:
    """Python less its comments, docstrings and spacing."""
    return "".join(re.sub(r'(?s)""".*?"""|(?m:(^|  )# [^\n]*)', "", source).split())


@once
def _reader_version() -> str:
    """The reader's own code, so that nobody has to remember to raise a number."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return digest(code_in(path.read_text(encoding="utf-8")) for path in files)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _describe(path: Path) -> str:
    if (path / SOURCE).is_file():
        return (path / SOURCE).read_text(encoding="utf-8", errors="replace")
    kinds = {".overlaps": "rides repeated between files", ".scratch": "an unfinished read"}
    kinds |= dict.fromkeys((".rides", ".repeats"), "rides in an outdated format")
    return kinds.get(path.suffix, "damaged" if path.suffix == ".trips" else path.name)
