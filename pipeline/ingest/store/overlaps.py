"""Rides that one file repeats from another. Only hours that two files share are compared."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from pipeline.arrays import Ints
from pipeline.ingest.sources import digest
from pipeline.ingest.store.file import (
    Damaged,
    read_columns,
    read_index,
    write_columns,
    write_index,
    writing,
)
from pipeline.ingest.store.index import Day
from pipeline.ingest.store.repeats import SLACK_MS, find_repeats
from pipeline.ingest.store.rides import DAY_MS, RIDE, Columns, join, select
from pipeline.ingest.store.shelf import Shelf
from pipeline.ingest.store.stored import locked, remove_older_versions, slot_of

Held = tuple[int, Day]  # a file's number on the shelf, and one of its days


class Overlaps:
    """The repeated rows of each file and day. They are worked out once and kept in the cache."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._groups = _overlapping(shelf)
        self.counts: dict[str, tuple[int, int]] = {}  # rows, and the dockless among them
        if self._groups:
            paths = [file.path for file in shelf.files]
            name = f"{digest(map(slot_of, paths))}-{digest(path.name for path in paths)}.repeats"
            self._path = paths[0].with_name(name)
            try:
                self._chunks, self.counts = read_index(self._path)
            except Damaged:
                self._find()

    def rows(self, file: int, day: Day) -> Ints:
        key = f"{file}/{day.number}"
        if key not in self.counts:
            return np.empty(0, np.int32)
        with suppress(Damaged):
            return read_columns(self._path, {key: self._chunks[key]})[key]
        self._find()
        return read_columns(self._path, {key: self._chunks[key]})[key]

    def _find(self) -> None:
        self._chunks = {}
        with locked(self._path) as scratch, writing(self._path, scratch) as file:
            for number, group in self._groups.items():
                for key, rides in _repeats(self._shelf, number, group).items():
                    self._chunks |= write_columns(file, {key: rides["row"]})
                    dockless = (rides["start_station"] == 0) | (rides["end_station"] == 0)
                    self.counts[key] = len(dockless), int(dockless.sum())
            write_index(file, [self._chunks, self.counts])
            remove_older_versions(self._path)


def _overlapping(shelf: Shelf) -> dict[int, list[Held]]:
    """For each day, the files with rides on it or just across its midnights, if there are two."""
    groups: dict[int, list[Held]] = defaultdict(list)
    for file, day in shelf.days:
        first, last = (day.first_ms - SLACK_MS) // DAY_MS, (day.last_ms + SLACK_MS) // DAY_MS
        for number in range(first, last + 1):
            groups[number].append((file, day))
    return {
        number: group
        for number, group in sorted(groups.items())
        if len({file for file, _ in group}) > 1 and any(day.number == number for _, day in group)
    }


def _repeats(shelf: Shelf, number: int, group: list[Held]) -> dict[str, Columns]:
    pieces = []
    for file, day in group:
        rides = shelf.rides(file, day, RIDE)
        rides |= {"row": np.arange(day.rows, dtype=np.int32), "file": np.full(day.rows, file)}
        if day.number != number:
            from_noon = np.abs(rides["start"] - number * DAY_MS - DAY_MS // 2)
            rides = select(rides, from_noon <= DAY_MS // 2 + SLACK_MS)
        pieces.append(rides)
    rides = join(pieces, RIDE | {"row": np.int32, "file": np.int64})
    rides = select(rides, find_repeats(rides, shelf.parts) & (rides["start"] // DAY_MS == number))
    files = np.flatnonzero(np.bincount(rides["file"]))
    return {f"{file}/{number}": select(rides, rides["file"] == file) for file in files}
