"""Rides waiting on disk between parsing and grouping by day, so that memory stays flat."""

import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.ingest.store.rides import DAY_MS, Columns

_WIDE = ("start", "end", "tag")
_NARROW = (
    *(f"{end}_{f}" for end in ("start", "end") for f in ("id", "name", "longitude", "latitude")),
    "rider",
    "bike",
)
_WIDE_BYTES = 8 * len(_WIDE)
_ROW_BYTES = _WIDE_BYTES + 4 * len(_NARROW)


class Segment(NamedTuple):
    """The rides of one block that start on one day."""

    day: int
    offset: int
    rows: int


class Spill:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        path.touch()

    def add(self, rides: Columns) -> list[Segment]:
        if not len(rides["start"]):
            return []
        day = (rides["start"] // DAY_MS).astype(np.uint16)
        order = np.argsort(day, kind="stable")  # a radix sort, for so narrow a type
        groups = np.split(order, np.flatnonzero(np.diff(day[order])) + 1)
        wide = np.stack([rides[name] for name in _WIDE])
        narrow = np.stack([rides[name] for name in _NARROW], dtype=np.int32)
        pieces = [table.take(rows, axis=1).data for rows in groups for table in (wide, narrow)]
        data = b"".join(pieces)
        with self._lock, self._path.open("ab") as file:
            offset = file.tell()
            file.write(data)
        offsets = offset + _ROW_BYTES * np.cumsum([0, *map(len, groups[:-1])])
        pairs = zip(groups, offsets.tolist(), strict=True)
        return [Segment(int(day[rows[0]]), start, len(rows)) for rows, start in pairs]

    def read(self, segments: list[Segment]) -> Columns:
        wide, narrow = [], []
        with self._path.open("rb", buffering=0) as file:
            for _, offset, rows in segments:
                file.seek(offset)
                data = file.read(rows * _ROW_BYTES)
                wide.append(np.ndarray((len(_WIDE), rows), np.int64, data))
                narrow.append(np.ndarray((len(_NARROW), rows), np.int32, data, rows * _WIDE_BYTES))
        columns = (*np.concatenate(wide, axis=1), *np.concatenate(narrow, axis=1))
        return dict(zip(_WIDE + _NARROW, columns, strict=True))
