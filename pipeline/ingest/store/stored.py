"""One source file's rides in the cache: built when missing, stale or damaged."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pipeline.errors import PipelineError, TryLater
from pipeline.ingest.options import Reading
from pipeline.ingest.sources import digest, stamp
from pipeline.ingest.store.file import Chunks, Damaged, read_columns, read_index
from pipeline.ingest.store.index import Index
from pipeline.ingest.store.rides import Columns

_LOCK_WAIT_S = 1800


@dataclass(frozen=True)
class Stored:
    source: Path
    reading: Reading
    path: Path
    index: Index

    def read(self, chunks: Chunks) -> Columns:
        try:
            return read_columns(self.path, chunks)
        except Damaged:  # a rebuild gives the same bytes, so the index in hand still holds
            with locked(self.path) as scratch:
                with suppress(Damaged):
                    return read_columns(self.path, chunks)
                _build(self.source, self.reading, self.path, scratch)
                return read_columns(self.path, chunks)


def open_stored(source: Path, reading: Reading, folder: Path) -> Stored:
    path = folder / _file_name(source, reading)
    if not (index := _index(path)):
        with locked(path) as scratch:
            if not (index := _index(path)):  # another run may have built it while this one waited
                _build(source, reading, path, scratch)
                index = Index.from_json(read_index(path))
    return Stored(source, reading, path, index)


def _index(path: Path) -> Index | None:
    try:
        return Index.from_json(read_index(path))
    except Damaged:
        return None


def slot_of(path: Path) -> str:
    """Cache files are named SLOT-VERSION.rides, and a new version replaces the slot's old ones."""
    return path.stem.partition("-")[0]


@contextmanager
def locked(path: Path) -> Iterator[Path]:
    """Hold a slot's lock and lend an empty scratch folder, clearing what a killed run left."""
    from filelock import FileLock, Timeout

    scratch = path.with_name(f"{slot_of(path)}.scratch")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(scratch.with_suffix(".lock"), timeout=_LOCK_WAIT_S):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except Timeout as error:
        raise TryLater(f"Another run still holds the lock on {path}.") from error
    except OSError as error:
        raise PipelineError(
            f"Cannot write to the cache in {path.parent}: {error.strerror}. "
            "Make room there, or set `cache` to another folder."
        ) from error


def remove_older_versions(path: Path) -> None:
    for other in path.parent.glob(f"{slot_of(path)}-*{path.suffix}"):
        if other != path:
            other.unlink(missing_ok=True)


def _build(source: Path, reading: Reading, path: Path, scratch: Path) -> None:
    from pipeline.ingest.reader.build import build

    try:
        build(source, reading, path, scratch)
    finally:
        if _file_name(source, reading) != path.name:
            path.unlink(missing_ok=True)
            raise TryLater(f"{source} changed while it was being read. Run again.")
    remove_older_versions(path)


def _file_name(source: Path, reading: Reading) -> str:
    options = (reading.timezone, reading.date_order, sorted(reading.columns.items()))
    slot = digest([str(source.resolve()), source.name, options])
    return f"{slot}-{digest([stamp(source), _reader_version()])}.rides"


@cache
def _reader_version() -> str:
    """The reader's own source, so that nobody has to remember to raise a number."""
    package = Path(__file__).parent.parent
    files = [
        path for folder in (".", "reader", "store") for path in (package / folder).glob("*.py")
    ]
    return digest(path.read_bytes() for path in sorted(files))
