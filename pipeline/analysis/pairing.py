"""The window's stations and the baseline's, on one list."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pipeline.arrays import Flags, Floats, Ints
from pipeline.counts.station_counts import StationCounts, Stations
from pipeline.geo.projection import Projection

_SAME_ID_M = 500  # further than this, the id was reused elsewhere
_SAME_SPOT_M = 60


@dataclass(frozen=True)
class Period:
    """Dates x stations, with zeros where a station is absent."""

    is_open: Flags
    count: Floats  # the measure; for net, the same as `activity`
    activity: Floats  # returns and departures in the window's hours
    day_rides: Floats


def pair(now: StationCounts, before: StationCounts) -> tuple[Stations, Period, Period]:
    """The window's stations in their order, and then those that only the baseline has."""
    ours, theirs = now.stations, before.stations
    rows = _rows_in(ours, theirs)
    gone = np.flatnonzero(rows < 0)
    rows[gone] = len(ours) + np.arange(len(gone))
    stations = Stations(
        (*ours.ids, *(theirs.ids[n] for n in gone)),
        (*ours.names, *(theirs.names[n] for n in gone)),
        np.append(ours.longitude, theirs.longitude[gone]),
        np.append(ours.latitude, theirs.latitude[gone]),
        np.append(ours.capacity, theirs.capacity[gone]),
    )
    size = len(stations)
    return stations, _period(now, np.arange(len(ours)), size), _period(before, rows, size)


def _rows_in(ours: Stations, theirs: Stations) -> Ints:
    """By id, or else by position, since stations are renumbered; -1 for neither."""
    projection = Projection.around(ours.longitude, ours.latitude)
    here, there = (projection.to_metres(s.longitude, s.latitude) for s in (ours, theirs))
    by_id = {key: row for row, key in enumerate(ours.ids)}
    rows = np.array([by_id.get(key, -1) for key in theirs.ids])
    rows[np.hypot(*(here[rows] - there).T) > _SAME_ID_M] = -1
    free, lost = np.setdiff1d(np.arange(len(ours)), rows), np.flatnonzero(rows < 0)
    if len(free) and len(lost):
        distance_m, nearest = KDTree(here[free]).query(there[lost])
        close = distance_m <= _SAME_SPOT_M
        rows[lost[close]] = free[nearest[close]]
    return rows


def _period(counts: StationCounts, rows: Ints, size: int) -> Period:
    def placed(values: Ints | Flags) -> Floats:
        return np.array([np.bincount(rows, day, size) for day in values])

    activity = placed(counts.daily_returns + counts.daily_departures)
    count = activity if counts.measure == "net" else placed(counts.daily)
    return Period(placed(counts.is_open) > 0, count, activity, placed(counts.day_rides))
