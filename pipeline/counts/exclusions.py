"""Places in the trips that are not public stations of the system being mapped."""

import re
from collections.abc import Callable
from statistics import median

import numpy as np

from pipeline.arrays import Flags, Floats
from pipeline.counts.station_counts import Stations
from pipeline.ingest.store.rides import distance_m

NOT_PUBLIC = "depot, workshop or test dock"
NO_POSITION = "no position"
FAR_OFF = "far from every other station"
OTHER_SYSTEM = "belongs to another system"
STRAY = "outside the system: ridden to, but hardly from"

# Whole words and the operators' own phrases only: Wallabout St, Home Depot and Test Rd are real.
_PRIVATE_START = re.compile(
    r"(?:nycbs|jcbs|8d|mtl-\w+|lab - nyc|shop morgan|lpi facility|la metro demo|sys\d+|jcsys"
    r"|morgan (?:bike mechanics|loading docks?|hct charging)|1234\.56)\b"
    r"|(?:depot|warehouse|test(?: station| dock)?[ \d]*)$"
)
_TEST_END = re.compile(r"\btest(?: \d+)?\)?$")
_NEW_JERSEY_ID = re.compile(r"(JC|HB)\d+")
_FAR_M = 50_000
_STRAY_M = 1000
_STRAY_SPACINGS = 3
_FEW = 0.25
_ODD_RIDES, _ODD_SHARE = 2, 0.02  # next to no departures: in all, and beside a typical station


def reasons(
    stations: Stations, departures: Floats, returns: Floats, in_months: Callable[[], Floats]
) -> list[str]:
    """Why each place stays out of the model; an empty string for a public station.

    `in_months` gives departures and returns over the window's whole months.
    """
    reason = np.full(len(stations), "", object)
    reason[np.isnan(stations.longitude)] = NO_POSITION
    reason[np.array([*map(_is_private, stations.ids, stations.names)], bool)] = NOT_PUBLIC
    x, y = stations.longitude, stations.latitude
    rest = np.flatnonzero(reason == "")
    reason[rest[_far_off(x[rest], y[rest], departures[rest])]] = FAR_OFF
    rest = np.flatnonzero(reason == "")
    in_new_jersey = np.array([bool(_NEW_JERSEY_ID.fullmatch(stations.ids[n])) for n in rest], bool)
    reason[rest[_other_series(in_new_jersey, departures[rest], returns[rest])]] = OTHER_SYSTEM
    rest = np.flatnonzero(reason == "")
    strays = _only_ridden_to(x[rest], y[rest], departures[rest], returns[rest])
    if strays.any():  # a quiet station at the fringe can look like one for a week, but not a month
        strays &= _only_ridden_to(x[rest], y[rest], *in_months()[:, rest])
    reason[rest[strays]] = STRAY
    return list(reason)


def _is_private(station_id: str, name: str) -> bool:
    station_id, name = station_id.lower(), name.lower()
    is_test = "test" in name and _TEST_END.search(name)
    return bool(is_test or _PRIVATE_START.match(station_id) or _PRIVATE_START.match(name))


def _far_off(x: Floats, y: Floats, departures: Floats) -> Flags:
    """Lone points. Two stations together with departures of their own are a cluster, and stay."""
    if len(x) <= 2:
        return np.zeros(len(x), bool)
    busiest_first = np.argsort(-departures, kind="stable")
    far = distance_m(x, y, x[busiest_first[0]], y[busiest_first[0]]) > _FAR_M
    for n in busiest_first[far[busiest_first]]:
        if not far[n]:
            continue
        near = distance_m(x, y, x[n], y[n]) <= _FAR_M
        far[n] = near.sum() == 1 or not departures[near].any()
        if departures[n] and not far[n]:  # it vouches for all around it, which need no look
            far[near] = False
    return far


def _other_series(in_new_jersey: Flags, departures: Floats, returns: Floats) -> Flags:
    """Citi Bike's ids tell its two systems apart. One that is hardly ever left was not loaded."""
    series: Flags
    for series in (in_new_jersey, ~in_new_jersey):
        left, reached = departures[series].sum(), returns[series].sum()
        if left < _FEW * reached and left < departures[~series].sum() and reached < returns.sum():
            return series
    return np.zeros_like(in_new_jersey)


def _only_ridden_to(x: Floats, y: Floats, departures: Floats, returns: Floats) -> Flags:
    """A few returns, next to no departures, and well away from every station that has some."""
    leaves = departures > 0
    if leaves.sum() < 2 or returns[~leaves].sum() > _FEW * returns.sum():
        return np.zeros_like(leaves)
    typical = median(departures[leaves].tolist())
    strays: Flags = departures <= min(_ODD_RIDES, _ODD_SHARE * typical)
    if strays.any():
        reach_m = max(_STRAY_M, _STRAY_SPACINGS * _spacing_m(x[leaves], y[leaves]))
        for n in np.flatnonzero(strays):
            near = distance_m(x[n], y[n], x, y) <= reach_m
            strays[n] = departures[near].sum() == departures[n]
    return strays


def _spacing_m(x: Floats, y: Floats) -> float:
    """The median distance to the nearest neighbour, over a sample of stations."""
    sample = range(0, len(x), len(x) // 50 + 1)
    return float(median(np.partition(distance_m(x[n], y[n], x, y), 1)[1] for n in sample))
