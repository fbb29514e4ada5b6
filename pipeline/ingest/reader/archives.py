"""The tables inside a file, however it is packed. Formats are known by content, not by name."""

import gzip
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

from pipeline.errors import DataError
from pipeline.ingest import limits
from pipeline.ingest.names import may_hold_trips

_BROKEN = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError)
_COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class Member:
    name: str
    opener: Callable[[], IO[bytes]]
    size_bytes: int  # of a gzip member, only the packed size is known
    is_parquet: bool = False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self._opened() as stream:
                yield stream
        except _BROKEN as error:
            raise _broken(self.name, error) from error
        except OSError as error:
            if error.errno is None:  # a decoder's complaint, not the disk's
                raise _broken(self.name, error) from error
            raise

    def _opened(self) -> IO[bytes]:
        try:
            return self.opener()
        except RuntimeError as error:  # a password, or a packing method that zipfile lacks
            raise DataError(f"Cannot open {self.name} ({error}). Unzip it first.") from error
        except (OSError, ValueError) as error:
            raise DataError(f"Cannot read {self.name}: {error}.") from error


class Unpacker:
    """Keeps archives open, and nested ones unpacked in `scratch`, until `stack` closes."""

    def __init__(self, path: Path, scratch: Path, stack: ExitStack) -> None:
        self._file = Member(path.name, _opener(path), path.stat().st_size)
        self._scratch, self._stack = scratch, stack
        by_ratio = max(limits.SMALL_BYTES, limits.PACKING_RATIO * self._file.size_bytes)
        self._limit_bytes = min(limits.UNPACKED_BYTES, by_ratio)
        self._bytes = self._members = 0

    def tables(self) -> list[Member]:
        return list(self._tables(self._file, 0))

    def _tables(self, member: Member, depth: int) -> Iterator[Member]:
        with member.open() as stream:
            magic = stream.read(4)
        is_zip, is_gzip = magic in (b"PK\3\4", b"PK\5\6"), magic[:2] == b"\x1f\x8b"
        if (is_zip or is_gzip) and depth == limits.NESTING:
            raise DataError(f"{member.name} nests archives past the limit of {limits.NESTING}.")
        if is_zip:
            for inner in self._zipped(self._on_disk(member, depth)):
                yield from self._tables(inner, depth + 1)
        elif is_gzip:
            yield from self._tables(self._gunzipped(member), depth + 1)
        elif magic == b"PAR1":
            yield Member(member.name, self._on_disk(member, depth).opener, member.size_bytes, True)
        else:
            yield member

    def _zipped(self, member: Member) -> list[Member]:
        try:
            archive = zipfile.ZipFile(self._stack.enter_context(member.opener()))
        except (*_BROKEN, OSError, ValueError, NotImplementedError) as error:
            raise _broken(member.name, error) from error
        if "[Content_Types].xml" in archive.NameToInfo:
            raise DataError(f"{member.name} is a workbook. Save its sheet of trips as CSV.")
        entries = [entry for entry in archive.infolist() if may_hold_trips(entry.filename)]
        self._spend(sum(entry.file_size for entry in entries), len(entries))
        return [
            Member(f"{member.name}/{e.filename}", partial(archive.open, e), e.file_size)
            for e in sorted(entries, key=lambda entry: entry.filename)
            if not e.is_dir()
        ]

    def _gunzipped(self, member: Member) -> Member:
        """Gzip does not say how large it unpacks, so it is unpacked here, and counted."""
        with member.open() as packed, gzip.open(packed) as stream, self._temporary() as file:
            while chunk := stream.read(_COPY_BYTES):
                self._spend(len(chunk), 0)
                file.write(chunk)
            return Member(member.name, _opener(Path(file.name)), file.tell())

    def _on_disk(self, member: Member, depth: int) -> Member:
        """Zip and Parquet are read out of order, which a packed stream does very slowly."""
        if depth == 0:
            return member
        with member.open() as stream, self._temporary() as file:
            shutil.copyfileobj(stream, file, _COPY_BYTES)
        return Member(member.name, _opener(Path(file.name)), member.size_bytes)

    def _temporary(self) -> IO[bytes]:
        return cast(IO[bytes], tempfile.NamedTemporaryFile(dir=self._scratch, delete=False))

    def _spend(self, size_bytes: int, members: int) -> None:
        self._bytes += size_bytes
        self._members += members
        if self._members > limits.MEMBERS:
            raise DataError(f"{self._file.name} holds over the limit of {limits.MEMBERS:,} files.")
        if self._bytes > self._limit_bytes:
            raise DataError(
                f"{self._file.name} unpacks past the limit of {self._limit_bytes:,} bytes for an "
                "archive of its size. If it really holds trips, unpack it first."
            )


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _broken(name: str, error: Exception) -> DataError:
    return DataError(f"{name} is cut off or damaged ({error}). Download or copy it again.")
