"""Several stored files read as one, with common codes for stations, names and parts."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from pipeline.arrays import Ints
from pipeline.ingest.store.index import Day
from pipeline.ingest.store.rides import UNKNOWN, Columns
from pipeline.ingest.store.stored import Stored


class Shelf:
    def __init__(self, files: Sequence[Stored]) -> None:
        self.files = tuple(files)
        self.days = [(n, day) for n, file in enumerate(files) for day in file.index.days]
        self.parts = [part for file in files for part in file.index.parts]
        self.stations, self._stations = _union([file.index.stations for file in files])
        self.names, self._names = _union([file.index.names for file in files])
        self._first_part = [0, *accumulate(len(file.index.parts) for file in files)]

    def rides(self, file: int, day: Day, fields: Iterable[str]) -> Columns:
        rides = self.files[file].read({field: day.rides[field] for field in fields})
        if len(self.files) > 1:
            for field in rides.keys() & {"start_station", "end_station"}:
                rides[field] = self._stations[file].take(rides[field])
            if "part" in rides:
                rides["part"] += self._first_part[file]
        return rides

    def visits(self, file: int, day: Day) -> Columns:
        visits = self.files[file].read(day.visits)
        visits["station"] = self._stations[file][visits["station"]]
        visits["name"] = self._names[file][np.where(visits["name"] == UNKNOWN, 0, visits["name"])]
        return visits


def _union(lists: Sequence[Sequence[str]]) -> tuple[list[str], list[Ints]]:
    labels = sorted({""}.union(*lists))
    codes = {label: code for code, label in enumerate(labels)}
    return labels, [np.array([codes[label] for label in own], np.int32) for own in lists]
