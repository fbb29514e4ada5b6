"""The tables inside a file, however it is packed. Formats are known by content, not by name."""

import csv
import gzip
import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal

from pipeline.errors import DataError
from pipeline.ingest.sources import may_hold_trips

# Limits, each far above real use.
UNPACKED_BYTES = 64 << 30  # of one file; the largest yearly archive unpacks to about 8 GB
PACKING_RATIO = 200  # trips pack about 6 to 1
SMALL_BYTES = 64 << 20  # below this, any ratio is allowed
NESTING = 4  # archives within archives; the operator uses 2
MEMBERS = 10_000  # files in one archive

ZIP = (b"PK\3\4", b"PK\5\6")
_BROKEN = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError)
_COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class Member:
    name: str
    opener: Callable[[], IO[bytes]]
    size_bytes: int
    format: Literal["text", "parquet", "sheet"] = "text"  # a sheet opens as CSV

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self._opened() as stream:
                yield stream
        except _BROKEN as error:
            raise damaged(self.name, error) from error
        except OSError as error:
            if error.errno is None:  # a decoder's complaint, not the disk's
                raise damaged(self.name, error) from error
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
        self._file = _member(path.name, path)
        self._scratch, self._stack = scratch, stack
        self._bytes = self._members = 0

    def tables(self) -> list[Member]:
        return list(self._tables(self._file, 0))

    def _tables(self, member: Member, depth: int) -> Iterator[Member]:
        with member.open() as stream:
            magic = stream.read(4)
        is_gzip = magic[:2] == b"\x1f\x8b"
        if (magic in ZIP or is_gzip) and depth == NESTING:
            raise DataError(f"{member.name} nests archives past the limit of {NESTING}.")
        if depth and magic in (
            *ZIP,
            b"PAR1",
        ):  # read out of order, which a packed stream is slow at
            with member.open() as stream:
                member = self._on_disk(member.name, _chunks(stream))
        if magic in ZIP:
            yield from self._zipped(member, depth)
        elif is_gzip:  # it does not say how large it unpacks, so it is unpacked here, and counted
            with member.open() as packed, gzip.open(packed) as unpacked:
                member = self._on_disk(member.name, map(self._counted, _chunks(unpacked)))
            yield from self._tables(member, depth + 1)
        elif magic == b"PAR1":
            yield Member(member.name, member.opener, member.size_bytes, "parquet")
        else:
            yield member

    def _zipped(self, member: Member, depth: int) -> Iterator[Member]:
        try:
            archive = zipfile.ZipFile(self._stack.enter_context(member.opener()))
        except (*_BROKEN, OSError, ValueError, NotImplementedError) as error:
            raise damaged(member.name, error) from error
        if "[Content_Types].xml" in archive.NameToInfo:
            with member.open() as stream:
                for title, text in sheets_of(stream, member.name):
                    sheet = self._on_disk(f"{member.name} ({title})", [text.encode("utf-8-sig")])
                    yield Member(sheet.name, sheet.opener, sheet.size_bytes, "sheet")
            return
        entries = [e for e in archive.infolist() if may_hold_trips(e.filename) and not e.is_dir()]
        self._spend(sum(entry.file_size for entry in entries), len(entries))
        for entry in sorted(entries, key=lambda entry: entry.filename):
            name = f"{member.name}/{entry.filename}"
            inner = Member(name, partial(archive.open, entry), entry.file_size)
            yield from self._tables(inner, depth + 1)

    def _on_disk(self, name: str, chunks: Iterable[bytes]) -> Member:
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as file:
            file.writelines(chunks)
        return _member(name, Path(file.name))

    def _counted(self, chunk: bytes) -> bytes:
        self._spend(len(chunk), 0)
        return chunk

    def _spend(self, size_bytes: int, members: int) -> None:
        self._bytes += size_bytes
        self._members += members
        if self._members > MEMBERS:
            raise DataError(f"{self._file.name} holds over the limit of {MEMBERS:,} files.")
        _limit_unpacking(self._file.name, self._file.size_bytes, self._bytes)


def sheets_of(stream: IO[bytes], name: str) -> Iterator[tuple[str, str]]:
    """The title of each sheet of a workbook, and its cells as CSV, a line for each row."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(stream) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        _limit_unpacking(name, stream.seek(0, io.SEEK_END), unpacked)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        for title in book.sheet_names:
            text = io.StringIO()
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
            csv.writer(text, lineterminator="\n").writerows(map(_as_shown, row) for row in rows)
            yield title, text.getvalue()
    except (CalamineError, *_BROKEN) as error:
        raise DataError(
            f"{name} is a damaged workbook, or no .xlsx file ({error}). Save it again, or as CSV."
        ) from error


def _as_shown(cell: object) -> object:
    """A workbook holds every number as a float, ids too, and line breaks within cells."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return " ".join(cell.splitlines()) if isinstance(cell, str) else cell


def _limit_unpacking(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    limit = min(UNPACKED_BYTES, max(SMALL_BYTES, PACKING_RATIO * packed_bytes))
    if unpacked_bytes > limit:
        raise DataError(
            f"{name} unpacks past the limit of {limit:,} bytes for an archive of its size. "
            "If it really holds trips, unpack it first."
        )


def _chunks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(stream.read, _COPY_BYTES), b"")


def _member(name: str, path: Path) -> Member:
    return Member(name, lambda: path.open("rb"), path.stat().st_size)


def damaged(name: str, error: Exception) -> DataError:
    return DataError(
        f"{name} is cut off or damaged ({str(error)[:200]}). Download or copy it again."
    )
