"""Count a window's rides at each open station."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd

from pipeline.arrays import Flags, Ints
from pipeline.counts.coverage import Coverage
from pipeline.counts.events import window_events
from pipeline.counts.exclusions import LISTED_TWICE, NO_POSITION, is_among, reasons
from pipeline.counts.stations import Places, identify
from pipeline.counts.window import (
    DAY,
    NO_CHOICES,
    OPEN_DAYS,
    Choices,
    Measure,
    Window,
    days_needed,
    days_touched,
    describe_days,
)
from pipeline.errors import DataError
from pipeline.ingest.trips import Trips

Sides = list[list[list[date]]]

_CHANGE = {"returns": 1, "departures": -1}
_WORTH_SAYING = 0.01  # of the window's rides, off the map


@dataclass(frozen=True, repr=False)
class WindowCounts:
    """What happened at each open station in a window. `station` is a row of `stations`."""

    window: Window  # less its missing days
    measure: Measure
    stations: gpd.GeoDataFrame  # sorted by id; `count` is the measure
    daily: pd.DataFrame  # every date by every station; `day_rides` is over the whole calendar day
    events: pd.DataFrame  # each return (`change` 1) and departure (-1), at `date` + `time`
    hourly: pd.DataFrame  # every station by 24 clock hours, inside the window or not
    excluded: pd.DataFrame  # places off the map; `rides` are their returns and departures
    dockless: int  # rides of this measure that have no station
    missing_days: tuple[date, ...] = ()
    cautions: tuple[str, ...] = ()
    choices: Choices = NO_CHOICES

    def only(self, flags: Flags) -> "WindowCounts":
        """The flagged stations, renumbered."""
        flags = np.asarray(flags, bool)
        row = flags.cumsum(dtype=np.int32) - 1

        def at_flagged(table: pd.DataFrame) -> pd.DataFrame:
            table = table[flags[table["station"]]].reset_index(drop=True)
            return table.assign(station=row[table["station"]])

        daily, events, hourly = map(at_flagged, (self.daily, self.events, self.hourly))
        stations = self.stations[flags].reset_index(drop=True)
        return replace(self, stations=stations, daily=daily, events=events, hourly=hourly)

    def __repr__(self) -> str:
        return (
            f"<WindowCounts: {self.stations['count'].sum():,} {self.measure} at "
            f"{len(self.stations):,} stations, {self.window.date_label}, {self.window.hours_label}>"
        )


def count_window(
    trips: Trips, window: Window, measure: Measure = "returns", choices: Choices = NO_CHOICES
) -> WindowCounts:
    trips = trips.for_days(days_needed(window))
    trips.require_whole(days_touched(window))
    coverage, asked = Coverage(trips.hours), window
    window = coverage.require(asked, measure)
    sides = _sides(window, coverage)
    beside = {day for both in sides for side in both for day in side}
    visits = trips.visits(sorted({*days_needed(window), *beside}))
    places = identify(trips, visits, days_touched(window))
    table = places.totals(visits)
    months = _whole_months(window)
    table["reason"] = reasons(table, lambda: places.totals(trips.visits(months)), choices)
    _require_positions(table)
    events, hourly = window_events(trips, window, places, choices.ride_types)
    own = events if measure == "net" else events[events["change"] == _CHANGE[measure]]
    missing = tuple(day for day in asked.dates if day not in window.dates)
    cautions = (
        *_missing_days(missing),
        *_off_the_map(own, table, measure),
        *coverage.cautions(window, measure),
        *_unheeded(table, choices),
    )
    dockless = int((~own["unclassed"] & (own["station"] == len(table))).sum())
    events = events[~events["unclassed"] & (events["station"] < len(table))]
    daily = _daily(events, visits, places, window, sides, measure)
    table = table.assign(**_totals(daily, len(table)))
    is_open, is_public = table["open_days"] > 0, table["reason"] == ""
    if not (is_open & is_public).any():
        raise DataError("No public station has a ride on the window's days.")
    excluded = table[is_open & ~is_public].assign(rides=lambda t: t["returns"] + t["departures"])
    dates = pd.to_datetime(list(window.dates)).to_numpy()
    events = events.assign(date=dates[events["day"]])
    everywhere = WindowCounts(
        window=window,
        measure=measure,
        stations=_as_points(table, measure),
        daily=daily,
        events=events[["station", "date", "time", "change", "rider", "bike"]],
        hourly=_long(
            {"station": table.index, "hour": range(24)},
            returns=hourly[:-1, :, 0],
            departures=hourly[:-1, :, 1],
        ),
        excluded=excluded[["station_id", "name", "reason", "rides"]].reset_index(drop=True),
        dockless=dockless,
        missing_days=missing,
        cautions=cautions,
        choices=choices,
    )
    return everywhere.only(is_open & is_public)


def _whole_months(window: Window) -> list[date]:
    months = {day.replace(day=1) for day in days_needed(window)}
    return sorted(m + n * DAY for m in months for n in range(31) if (m + n * DAY).month == m.month)


def _sides(window: Window, coverage: Coverage) -> Sides:
    """For each date, the days before and the days after that show whether a station was open.

    Only the window's months are looked at. A side with no data says nothing, and is left out; one
    that a gap cuts short is made up from beyond the gap.
    """
    held = sorted(coverage.days_with_rides.intersection(_whole_months(window)))

    def telling(day: date) -> Iterator[list[date]]:
        for side in (held[: bisect_left(held, day)][::-1], held[bisect_right(held, day) :]):
            days = side[:OPEN_DAYS]
            if any(abs(other - day).days <= OPEN_DAYS for other in coverage.days & {*days}):
                yield days

    return [list(telling(day)) for day in window.dates]


def _daily(
    events: pd.DataFrame,
    visits: pd.DataFrame,
    places: Places,
    window: Window,
    sides: Sides,
    measure: Measure,
) -> pd.DataFrame:
    size = len(places.table)
    cells = events["day"].to_numpy(np.int64) * size + events["station"].to_numpy()
    returns, departures = (
        np.bincount(cells[events["change"] == change], minlength=len(window.dates) * size)
        for change in _CHANGE.values()
    )
    rides = places.rides_by_day(visits).rename(index=pd.Timestamp.date)
    day_rides = rides.reindex(window.dates, fill_value=0).to_numpy()

    def is_ridden(days: list[date]) -> Flags:
        return np.asarray(rides.reindex(days, fill_value=0).to_numpy().any(axis=0))

    around = [np.all([*map(is_ridden, both)] or [np.zeros(size, bool)], axis=0) for both in sides]
    counts = {"returns": returns, "departures": departures, "net": returns - departures}
    return _long(
        {"date": pd.to_datetime(list(window.dates)), "station": range(size)},
        is_open=np.ravel(around) | (day_rides.ravel() + returns + departures > 0),
        returns=returns,
        departures=departures,
        count=counts[measure],
        day_rides=day_rides,
    )


def _long(axes: dict[str, object], **columns: Ints | Flags) -> pd.DataFrame:
    table = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    return table.assign(**{name: np.ravel(values) for name, values in columns.items()})


def _totals(daily: pd.DataFrame, size: int) -> dict[str, Ints]:
    columns = {"open_days": "is_open"} | {name: name for name in ("count", *_CHANGE)}
    return {
        name: daily[of].to_numpy().reshape(-1, size).sum(axis=0) for name, of in columns.items()
    }


def _as_points(table: pd.DataFrame, measure: Measure) -> gpd.GeoDataFrame:
    columns = ["station_id", "name", "longitude", "latitude", "count", "open_days", "capacity"]
    points = gpd.points_from_xy(table["longitude"], table["latitude"], crs=4326)
    stations = gpd.GeoDataFrame(table[[*columns, *_CHANGE]], geometry=points)
    stations.attrs["measure"] = measure
    return stations


def _require_positions(table: pd.DataFrame) -> None:
    rides = table["departures"] + table["returns"]
    if rides[table["reason"].isin([NO_POSITION, LISTED_TWICE])].sum() > rides.sum() / 2:
        raise DataError(
            "Most rides are at stations with no readable position. Set `stations` to a table with "
            "the rides' station ids (or names), each once, with longitude and latitude, or give "
            "the positions' headings under `columns`. Positions are degrees, such as -73.98."
        )


def _missing_days(days: tuple[date, ...]) -> Iterator[str]:
    if days:
        yield f"Left out, because the trips do not cover them: {describe_days(days, len(days))}."


def _off_the_map(events: pd.DataFrame, table: pd.DataFrame, measure: Measure) -> Iterator[str]:
    noun = "returns and departures" if measure == "net" else measure
    rides = np.bincount(events.loc[~events["unclassed"], "station"], minlength=len(table) + 1)
    places = table.assign(rides=rides[:-1]).query("rides > 0 and reason != ''")
    causes = {
        "at no station (dockless)": rides[-1],
        "with no rider or bike type for the filter to go by": events["unclassed"].sum(),
    }
    for reason, own in places.sort_values("rides", ascending=False).groupby("reason"):
        where = f"{len(own):,} station{'s' * (len(own) > 1)}"
        where += " with no position" if reason == NO_POSITION else f" ({reason})"
        causes[f"at {where}: {_some(own['name'])}"] = own["rides"].sum()
    lost = sum(causes.values())
    if (share := lost / max(len(events), 1)) > _WORTH_SAYING:
        listed = "; ".join(
            f"{n:,} {why}" for why, n in sorted(causes.items(), key=lambda c: -c[1]) if n
        )
        yield (
            f"{lost:,} of the window's {len(events):,} {noun} ({share:.{int(share < 0.1)}%}) "
            f"are not on the map: {listed}."
        )


def _unheeded(table: pd.DataFrame, choices: Choices) -> Iterator[str]:
    """What the user's table and config say of stations, but could not be acted on."""
    if len(twice := table.loc[table["reason"] == LISTED_TWICE, "station_id"]):
        yield (
            f"The station table lists {_some(twice)} at two or more places, and the rides do not "
            "show which is meant. Delete the wrong entries to put the station on the map."
        )
    for key in ("keep_stations", "exclude_stations"):
        if unknown := [w for w in getattr(choices, key) if not is_among(table, [w]).any()]:
            yield f"`{key}` names no station in use near the window's dates: {', '.join(unknown)}."


def _some(names: pd.Series, most: int = 3) -> str:
    return ", ".join(names.iloc[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
