"""Count a window's rides at each open station."""

from datetime import date

import numpy as np

from pipeline.arrays import Flags, Floats, Ints
from pipeline.counts.coverage import covered_months, require_coverage
from pipeline.counts.events import daily, only_at, window_events
from pipeline.counts.exclusions import NO_POSITION, reasons
from pipeline.counts.identity import Places, identify
from pipeline.counts.station_counts import ExcludedStation, StationCounts, Stations
from pipeline.counts.window import DAY, OPEN_DAYS, Measure, Window, days_needed, days_touched
from pipeline.errors import DataError
from pipeline.ingest.store.rides import Columns, day_number
from pipeline.ingest.trips import Trips


def count_stations(trips: Trips, window: Window, measure: Measure) -> StationCounts:
    require_coverage(trips, window, measure)
    needed = days_needed(window)
    visits = trips.visits({*map(day_number, needed)})
    places = identify(trips, visits, {*map(day_number, days_touched(window))})
    months = {day.replace(day=1) for day in needed} & covered_months(trips)
    reason = exclusion_reasons(trips, places, visits, _days_of(months))
    _require_positions(places, visits, reason)
    events, hourly = window_events(trips, window, places)
    shape = len(window.dates), len(places.stations) + 1  # the last column is "no station"
    returns, departures = daily(events, 1, shape), daily(events, -1, shape)
    rides = _rides_by_day(visits, places, needed)
    is_open = np.array([_is_open(day, rides, months) for day in window.dates])
    is_open |= (returns + departures)[:, :-1] > 0
    kept = np.flatnonzero(is_open.any(axis=0) & np.array([not why for why in reason], bool))
    if not len(kept):
        raise DataError("No public station has a ride on the window's days.")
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
        events=only_at(events, kept, shape[1]),
        excluded=tuple(
            ExcludedStation(ids[n], names[n], reason[n], int(totals["net"][n]))
            for n in np.flatnonzero(is_open.any(axis=0))
            if reason[n]
        ),
        dockless=int(totals[measure][-1]),
    )


def exclusion_reasons(
    trips: Trips, places: Places, visits: Columns, month_days: set[int]
) -> list[str]:
    def totals(visits: Columns) -> Floats:
        place, size = places.of_code[visits["station"]], len(places.stations) + 1
        return np.array(
            [np.bincount(place, visits[f], size)[:-1] for f in ("departures", "returns")]
        )

    def in_months() -> Floats:
        return totals(trips.visits(month_days, ("station", "departures", "returns")))

    departures, returns = totals(visits)
    return reasons(places.stations, departures, returns, in_months)


def _days_of(months: set[date]) -> set[int]:
    return {day_number(m) + n for m in months for n in range(31) if (m + n * DAY).month == m.month}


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


def _subset(stations: Stations, kept: Ints) -> Stations:
    ids, names = (
        tuple(texts[n] for n in kept.tolist()) for texts in (stations.ids, stations.names)
    )
    numbers = stations.longitude, stations.latitude, stations.capacity
    return Stations(ids, names, *(column[kept] for column in numbers))


def _require_positions(places: Places, visits: Columns, reason: list[str]) -> None:
    lacking = np.array([why == NO_POSITION for why in (*reason, "")])
    rides = (visits["departures"] + visits["returns"]) * (visits["station"] > 0)
    if rides[lacking[places.of_code[visits["station"]]]].sum() > rides.sum() / 2:
        raise DataError(
            "Most rides are at stations with no readable position. Set `stations` to a table with "
            "station_id (or name), longitude and latitude, or give the positions' headings under "
            "`columns`. Positions are degrees, such as -73.98."
        )
