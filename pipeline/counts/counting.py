"""Count a window's rides at each open station."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from pipeline.arrays import Flags, Ints
from pipeline.counts.coverage import covered_days, require_coverage
from pipeline.counts.exclusions import NO_POSITION, reasons
from pipeline.counts.identity import Places, identify
from pipeline.counts.station_counts import Events, ExcludedStation, StationCounts, Stations
from pipeline.counts.window import DAY, OPEN_DAYS, Measure, Window, days_needed, days_touched
from pipeline.errors import DataError
from pipeline.ingest.labels import BIKES, RIDERS
from pipeline.ingest.store.rides import DAY_MS, Columns, day_number, select
from pipeline.ingest.trips import Trips

_HOUR_MS = 3_600_000
_CHANGES = {"end": 1, "start": -1}


def count_stations(trips: Trips, window: Window, measure: Measure) -> StationCounts:
    require_coverage(trips, window, measure)
    needed = days_needed(window)
    visits = trips.visits({*map(day_number, needed)})
    places = identify(trips, visits, {*map(day_number, days_touched(window))})
    reason = exclusion_reasons(places, visits)
    events, hourly = _events(trips, window, places)
    shape = len(window.dates), len(places.stations) + 1  # the last column is "no station"
    returns, departures = (_daily(events, change, shape) for change in _CHANGES.values())
    rides = _rides_by_day(visits, places, needed)
    months = {day.replace(day=1) for day in needed} & {
        d.replace(day=1) for d in covered_days(trips)
    }
    is_open = np.array([_is_open(day, rides, months) for day in window.dates])
    is_open |= (returns + departures)[:, :-1] > 0
    kept = np.flatnonzero(is_open.any(axis=0) & np.array([not why for why in reason], bool))
    if not len(kept):
        raise _no_stations(reason)
    totals = {"returns": returns.sum(axis=0), "departures": departures.sum(axis=0)}
    totals["net"] = totals["returns"] + totals["departures"]
    ids, names = places.stations.ids, places.stations.names
    return StationCounts(
        window=window,
        measure=measure,
        stations=_subset(places.stations, kept),
        is_open=is_open[:, kept],
        daily_returns=returns[:, kept],
        daily_departures=departures[:, kept],
        day_rides=np.array([rides[day] for day in window.dates])[:, kept],
        hourly_returns=hourly["end"][:, kept].sum(axis=1),
        hourly_departures=hourly["start"][:, kept].sum(axis=1),
        events=_at(events, kept, shape[1]),
        excluded=tuple(
            ExcludedStation(ids[n], names[n], reason[n], int(totals["net"][n]))
            for n in np.flatnonzero(is_open.any(axis=0))
            if reason[n]
        ),
        dockless=int(totals[measure][-1]),
    )


def exclusion_reasons(places: Places, visits: Columns) -> list[str]:
    place, size = places.of_code[visits["station"]], len(places.stations) + 1
    totals = (np.bincount(place, visits[field], size)[:-1] for field in ("departures", "returns"))
    return reasons(places.stations, *(total.astype(float) for total in totals))


def _rides_by_day(visits: Columns, places: Places, days: tuple[date, ...]) -> dict[date, Ints]:
    size = len(places.stations) + 1
    row = np.searchsorted([*map(day_number, days)], visits["day"])
    cell = row * size + places.of_code[visits["station"]]
    rides = np.bincount(cell, visits["departures"] + visits["returns"], len(days) * size)
    return dict(zip(days, rides.astype(np.int64).reshape(-1, size)[:, :-1], strict=True))


def _is_open(day: date, rides: dict[date, Ints], months: set[date]) -> Flags:
    """A ride that day, or on both sides of it. At the edge of the months, one side is enough."""
    sides = []
    for step in (-DAY, DAY):
        near = (day + n * step for n in range(1, OPEN_DAYS + 1))
        if side := [rides[other] > 0 for other in near if other.replace(day=1) in months]:
            sides.append(np.any(side, axis=0))
    is_open: Flags = (rides[day] > 0) | np.all(sides, axis=0)
    return is_open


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


def _events(trips: Trips, window: Window, places: Places) -> tuple[Events, dict[str, Ints]]:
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
            hourly[end] += np.bincount(cells, minlength=24 * size).reshape(24, size)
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
        yield select(rides, np.flatnonzero(np.all(keep, axis=0))) if keep else rides
    for field in wanted:
        if unknown[field] > rows / 2:
            raise DataError(
                f"These trips do not give the {field} type ({', '.join(filters[field][1][1:])}) "
                f"of most rides. Remove `window.{field}s`, or set `columns.{field}`."
            )


def _daily(events: Events, change: int, shape: tuple[int, int]) -> Ints:
    cells = (events.day * shape[1] + events.station)[events.change == change]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _at(events: Events, kept: Ints, places: int) -> Events:
    station = np.full(places, -1)
    station[kept] = np.arange(len(kept))
    rows = np.flatnonzero(station[events.station] >= 0)
    columns = events.day[rows], events.seconds[rows], events.change[rows]
    return Events(station[events.station[rows]], *columns)


def _subset(stations: Stations, kept: Ints) -> Stations:
    ids, names = (
        tuple(texts[n] for n in kept.tolist()) for texts in (stations.ids, stations.names)
    )
    numbers = stations.longitude, stations.latitude, stations.capacity
    return Stations(ids, names, *(column[kept] for column in numbers))


def _no_stations(reason: list[str]) -> DataError:
    if NO_POSITION in reason:
        return DataError(
            "The trips give no station positions. Set `stations` to a table with station_id (or "
            "name), longitude and latitude, or name the positions' headings under `columns`."
        )
    return DataError("No public station has a ride on the window's days.")
