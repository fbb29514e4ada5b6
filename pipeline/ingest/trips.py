"""Trip files as one set of rides, each given once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np

from pipeline.errors import ConfigError, DataError
from pipeline.ingest.options import Reading
from pipeline.ingest.sources import MIXED, SIMULATED_CREDIT, TripFiles, digest
from pipeline.ingest.station_table import ListedStation, read_stations
from pipeline.ingest.store.index import Day
from pipeline.ingest.store.overlaps import Overlaps
from pipeline.ingest.store.rides import DAY_MS, UNKNOWN, Columns, day_number, join, select
from pipeline.ingest.store.shelf import Shelf
from pipeline.ingest.store.stored import Stored, open_stored
from pipeline.ingest.store.visits import VISIT, summarise
from pipeline.progress import log

REPEATED = "repeated ride"


@dataclass(frozen=True)
class Input:
    name: str
    size_bytes: int
    rows: int
    layouts: tuple[str, ...]


@dataclass(frozen=True)
class Tally:
    """rows_read = rows_kept + the sum of set_aside."""

    rows_read: int
    rows_kept: int
    set_aside: dict[str, int]  # by reason
    dockless: int  # kept rides that lack a station at either end


@dataclass(frozen=True)
class Trips:
    """A handle on the cache: rides are read a day at a time, when asked for."""

    simulated: bool
    credit: str
    inputs: tuple[Input, ...]
    tally: Tally
    listed: tuple[ListedStation, ...] = field(repr=False)
    shelf: Shelf = field(repr=False)
    overlaps: Overlaps = field(repr=False)

    def fingerprint(self, days: Iterable[date]) -> str:
        """Changes only with the station table and the files that hold rides on these days."""
        files = sorted({file for file, _ in self._touching({*map(day_number, days)})})
        return digest([*(self.shelf.files[file].path.name for file in files), self.listed])

    def rides(self, days: set[int], fields: Sequence[str]) -> Iterator[Columns]:
        """In pieces, the rides that start or end on these day numbers."""
        for file, day in self._touching(days):
            rides = self.shelf.rides(file, day, {"end", *fields})
            repeats = self.overlaps.rows(file, day)
            if day.number in days and not len(repeats):
                yield rides
                continue
            wanted = np.full(day.rows, day.number in days)
            for end_day in days.intersection(day.end_days):
                wanted |= (rides["end"] >= end_day * DAY_MS) & (
                    rides["end"] < (end_day + 1) * DAY_MS
                )
            wanted[repeats] = False
            yield select(rides, np.flatnonzero(wanted))

    def visits(self, days: set[int], fields: Iterable[str] = VISIT) -> Columns:
        """Rows by station and day, to be added up: repeated rides come as negative rows."""
        pieces = []
        for file, day in self._touching(days):
            repeats = self.overlaps.rows(file, day)
            if len(repeats) < day.rows:
                pieces.append(self.shelf.visits(file, day))
            if 0 < len(repeats) < day.rows:
                rides = self.shelf.rides(file, day, ("end", "start_station", "end_station"))
                pieces.append(_taken_back(select(rides, repeats), day, len(self.shelf.stations)))
        visits = join(pieces, {field: VISIT[field] for field in ("day", *fields)})
        return select(visits, np.isin(visits["day"], list(days)))

    def _touching(self, days: set[int]) -> list[tuple[int, Day]]:
        held = self.shelf.days
        return [(n, day) for n, day in held if day.number in days or days & set(day.end_days)]


def load_trips(files: TripFiles, reading: Reading, cache: Path) -> Trips:
    listed = read_stations(reading.stations) if reading.stations else ()
    table = reading.stations.resolve() if reading.stations else None
    stored = [open_stored(p, reading, cache / "rides") for p in files.paths if p.resolve() != table]
    if not any(file.index.days for file in stored):
        names = ", ".join(path.name for path in files.paths[:3])
        raise DataError(f"Found no trips in {names}. Name a file with a row for each ride.")
    shelf = Shelf(stored)
    simulated = {files.simulated or part.simulated for part in shelf.parts if part.rows}
    if len(simulated) > 1:
        raise ConfigError(MIXED)
    listed += tuple(station for file in stored for station in file.index.listed)
    overlaps = Overlaps(shelf)
    for part in shelf.parts:
        for reason, rows in part.set_aside.items():
            log.warning("%s: set aside %s of %s rows: %s", part.name, rows, part.rows, reason)
    credit = SIMULATED_CREDIT if True in simulated else files.credit
    inputs, tally = tuple(map(_input, stored)), _tally(shelf, overlaps)
    return Trips(True in simulated, credit, inputs, tally, listed, shelf, overlaps)


def _input(file: Stored) -> Input:
    parts = file.index.parts
    layouts = {part.layout for part in parts} | ({"station table"} if file.index.listed else set())
    rows = sum(part.rows for part in parts)
    return Input(file.source.name, file.source.stat().st_size, rows, tuple(sorted(layouts)))


def _tally(shelf: Shelf, overlaps: Overlaps) -> Tally:
    days = [day for _, day in shelf.days]
    repeats = sum(rows for rows, _ in overlaps.counts.values())
    set_aside = sum((Counter(part.set_aside) for part in shelf.parts), Counter[str]())
    set_aside += Counter({REPEATED: repeats + sum(day.repeats for day in days)})
    return Tally(
        rows_read=sum(part.rows for part in shelf.parts),
        rows_kept=sum(day.rows for day in days) - repeats,
        set_aside=dict(sorted(set_aside.items())),
        dockless=sum(day.dockless for day in days) - sum(n for _, n in overlaps.counts.values()),
    )


def _taken_back(rides: Columns, day: Day, stations: int) -> Columns:
    unknown = np.full(len(rides["end"]), UNKNOWN, np.int32)
    fields = [f"{end}_{f}" for end in ("start", "end") for f in ("name", "longitude", "latitude")]
    visits = summarise(rides | dict.fromkeys(fields, unknown), day.number, stations)
    negative = {name: -visits[name] for name in ("departures", "returns")}
    return visits | negative | {"name": np.zeros_like(visits["name"])}
