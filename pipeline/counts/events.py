"""The returns and departures that fall in a window."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from pipeline.arrays import Ints
from pipeline.counts.identity import Places
from pipeline.counts.station_counts import Events
from pipeline.counts.window import Window, days_touched
from pipeline.errors import DataError
from pipeline.ingest.labels import BIKES, RIDERS
from pipeline.ingest.store.rides import DAY_MS, Columns, day_number, select
from pipeline.ingest.trips import Trips

_HOUR_MS = 3_600_000
_PIECE_ROWS = 32_000  # so that temporaries stay in the processor's cache
_CHANGES = {"end": 1, "start": -1}


@dataclass(frozen=True)
class _Calendar:
    """Finds the date of the window that a moment falls in."""

    first_ms: int
    index: Ints  # days since the first date, plus one -> index into the dates, or -1

    @staticmethod
    def of(window: Window) -> "_Calendar":
        numbers = np.array([*map(day_number, window.dates)])
        index = np.full(np.ptp(numbers) + 3, -1)
        index[numbers - numbers.min() + 1] = np.arange(len(numbers))
        return _Calendar(int(numbers.min() - 1) * DAY_MS, index)

    def locate(self, times_ms: Ints, start_ms: int, end_ms: int) -> tuple[Ints, Ints, Ints]:
        """The rows between these hours of some date, that date, and the time since its midnight."""
        since_first = times_ms - self.first_ms
        days = (since_first - start_ms) // DAY_MS
        clock_ms, index = since_first - days * DAY_MS, self.index.take(days, mode="clip")
        rows = np.flatnonzero((clock_ms < end_ms) & (index >= 0))
        return rows, index[rows], clock_ms[rows]


def window_events(trips: Trips, window: Window, places: Places) -> tuple[Events, dict[str, Ints]]:
    """The window's events at every place, and hours x places totals over its whole days."""
    calendar, size = _Calendar.of(window), len(places.stations) + 1
    start_ms, end_ms = (time // timedelta(milliseconds=1) for time in (window.start, window.end))
    hourly: dict[str, Ints] = {end: np.zeros((24, size), np.int64) for end in _CHANGES}
    pieces = []
    for rides in _filtered(trips, window):
        for end, change in _CHANGES.items():
            place = places.of_code.take(rides[f"{end}_station"])
            rows, day, clock_ms = calendar.locate(rides[end], start_ms, end_ms)
            pieces.append((place[rows], day, clock_ms / 1000, np.full(len(rows), change)))
            rows, _, clock_ms = calendar.locate(rides[end], 0, DAY_MS)
            cells = clock_ms // _HOUR_MS * size + place[rows]
            np.add.at(hourly[end].ravel(), cells, 1)
    return Events(*map(np.concatenate, zip(*pieces, strict=True))), hourly


def _filtered(trips: Trips, window: Window) -> Iterator[Columns]:
    filters = {"rider": (window.riders, RIDERS), "bike": (window.bikes, BIKES)}
    wanted = {f: [kinds.index(k) for k in own] for f, (own, kinds) in filters.items() if own}
    fields = ["start", "end", "start_station", "end_station", *wanted]
    rows, unknown = 0, dict.fromkeys(wanted, 0)
    for rides in trips.rides({*map(day_number, days_touched(window))}, fields):
        rows += len(rides["end"])
        for field in wanted:
            unknown[field] += int((rides[field] == 0).sum())
        keep = [np.isin(rides[field], codes) for field, codes in wanted.items()]
        rides = select(rides, np.flatnonzero(np.all(keep, axis=0))) if keep else rides
        for top in range(0, len(rides["end"]) + 1, _PIECE_ROWS):  # one piece even if empty
            yield {field: column[top : top + _PIECE_ROWS] for field, column in rides.items()}
    for field in wanted:
        if unknown[field] > rows / 2:
            raise DataError(
                f"These trips do not give the {field} type ({', '.join(filters[field][1][1:])}) "
                f"of most rides. Remove `window.{field}s`, or set `columns.{field}`."
            )


def daily(events: Events, change: int, shape: tuple[int, int]) -> Ints:
    cells = (events.day * shape[1] + events.station)[events.change == change]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def only_at(events: Events, kept: Ints, places: int) -> Events:
    station = np.full(places, -1)
    station[kept] = np.arange(len(kept))
    rows = np.flatnonzero(station[events.station] >= 0)
    columns = events.day[rows], events.seconds[rows], events.change[rows]
    return Events(station[events.station[rows]], *columns)
