"""The format of a cache file: checksummed columns, a compressed JSON index, the index's offset."""

import json
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pipeline.arrays import Ints
from pipeline.ingest.store.rides import Columns

Chunks = dict[str, tuple[str, int, int, int]]  # column -> type, length, offset, checksum
_OFFSET = struct.Struct("<Q")


class Damaged(Exception):
    """The file is gone, or is not what was written."""


@contextmanager
def writing(path: Path, scratch: Path) -> Iterator[BinaryIO]:
    """Readers see the whole file or none of it."""
    draft = scratch / path.name
    with draft.open("wb") as file:
        yield file
    draft.replace(path)


def write_columns(file: BinaryIO, columns: Columns) -> Chunks:
    chunks = {}
    for name, column in columns.items():
        column = np.ascontiguousarray(column)
        chunks[name] = (column.dtype.str, len(column), file.tell(), _checksum(column))
        file.write(column.data)
    return chunks


def write_index(file: BinaryIO, index: Any) -> None:
    file.write(zlib.compress(json.dumps(index).encode(), 1) + _OFFSET.pack(file.tell()))


def read_index(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            end = file.seek(-_OFFSET.size, os.SEEK_END)
            file.seek(min(end, *_OFFSET.unpack(file.read())))
            return json.loads(zlib.decompress(file.read()[: -_OFFSET.size]))
    except (OSError, ValueError, zlib.error) as error:
        raise Damaged(path) from error


def read_columns(path: Path, chunks: Chunks) -> Columns:
    columns: Columns = {}
    try:
        with path.open("rb") as file:
            for name, (kind, length, offset, checksum) in chunks.items():
                columns[name] = column = np.empty(length, kind)
                file.seek(offset)
                if file.readinto(column.data) != column.nbytes or _checksum(column) != checksum:
                    raise Damaged(path)
    except OSError as error:
        raise Damaged(path) from error
    return columns


def _checksum(column: Ints) -> int:
    """A sum of 64-bit words, which runs at the speed of memory."""
    data = column.view(np.uint8)
    whole = len(data) // 8 * 8
    return int(data[:whole].view(np.uint64).sum()) + int(data[whole:].sum())
