"""Rides waiting on disk between parsing and grouping by day, so that memory stays flat."""

import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Ints
from pipeline.ingest.store.rides import DAY_MS, Columns

_TABLES = (
    ("start", "end", "tag"),
    ("start_longitude", "start_latitude", "end_longitude", "end_latitude"),
    ("start_id", "start_name", "end_id", "end_name", "rider", "bike"),
)


class Segment(NamedTuple):
    """The rides of one block that start on one day."""

    day: int
    offset: int
    rows: int
    types: tuple[str, ...]  # of its tables


class Spill:
    """A file a day, removed once read, so that the growing cache file takes over its room."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        folder.mkdir()

    def add(self, rides: Columns) -> list[Segment]:
        if not len(rides["start"]):
            return []
        day = (rides["start"] // DAY_MS).astype(np.uint16)
        order = np.argsort(day, kind="stable")  # a radix sort, for so narrow a type
        groups = np.split(order, np.flatnonzero(np.diff(day[order])) + 1)
        *tables, codes = (np.stack([rides[name] for name in names]) for names in _TABLES)
        tables.append(codes.astype(np.min_scalar_type(codes.max())))
        return [
            self._append(int(day[rows[0]]), [table.take(rows, axis=1) for table in tables])
            for rows in groups
        ]

    def take(self, day: int, segments: list[Segment]) -> Columns:
        path, pieces = self._folder / str(day), []
        with path.open("rb") as file:
            for _, offset, rows, types in segments:
                file.seek(offset)
                shapes = ((len(names), rows) for names in _TABLES)
                pieces.append(tables := list(map(np.empty, shapes, types)))
                for table in tables:
                    file.readinto(table.data)
        path.unlink()
        return {
            name: column
            for names, own in zip(_TABLES, zip(*pieces, strict=True), strict=True)
            for name, column in zip(names, np.concatenate(own, axis=1), strict=True)
        }

    def _append(self, day: int, tables: list[Ints]) -> Segment:
        with self._lock, (self._folder / str(day)).open("ab") as file:
            offset = file.tell()
            file.writelines(table.data for table in tables)
        return Segment(day, offset, tables[0].shape[1], tuple(t.dtype.str for t in tables))
