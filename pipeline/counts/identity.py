"""One identity for each station, with its name and a robust position."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pipeline.arrays import Flags, Floats, Ints
from pipeline.counts.station_counts import Stations
from pipeline.ingest.labels import BY_NAME, name_key
from pipeline.ingest.station_table import ListedStation
from pipeline.ingest.store.rides import UNKNOWN, Columns, degrees, distance_m
from pipeline.ingest.trips import Trips

_ENOUGH_FIXES = 5  # on the window's own days, to do without the days around them
_SAME_NAME_M = 150
_SAME_SPOT_M = 25


@dataclass(frozen=True)
class Places:
    """Everywhere that rides start or end, public or not. Positions are NaN where unknown."""

    stations: Stations
    of_code: Ints  # a ride's station code -> its place; len(stations) for none


def identify(trips: Trips, visits: Columns, own_days: set[int]) -> Places:
    keys = trips.shelf.stations
    own = np.isin(visits["day"], list(own_days))
    station, rides = visits["station"], visits["departures"] + visits["returns"]
    totals = np.bincount(station, rides, len(keys))
    used = (np.flatnonzero(totals[1:] > 0) + 1).tolist()
    names, longitude, latitude = _describe(trips, visits, station, len(keys), own)
    first, last = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
    np.minimum.at(first, station, visits["day"].astype(float))
    np.maximum.at(last, station, visits["day"].astype(float))
    own_rides = np.bincount(station, rides * own, len(keys))
    has_no_id = np.array([key.startswith(BY_NAME) for key in keys])
    rank = np.lexsort((-totals, -own_rides, has_no_id)).argsort()
    same = _Aliases(keys, names, longitude, latitude, first, last).leaders(used, rank)
    leaders = sorted(set(same.values()), key=lambda code: keys[code].removeprefix(BY_NAME))
    place = {code: number for number, code in enumerate(leaders)}
    of_code = np.full(len(keys), len(leaders))
    of_code[used] = [place[same[code]] for code in used]
    if len(leaders) < len(used):
        names, longitude, latitude = _describe(trips, visits, of_code[station], len(place) + 1, own)
        rows = list(range(len(leaders)))
    else:
        rows = leaders
    ids = [keys[code].removeprefix(BY_NAME) for code in leaders]
    found = ids, [names[row] for row in rows], longitude[rows], latitude[rows]
    return Places(_completed(*found, trips.listed), of_code)


def _describe(
    trips: Trips, visits: Columns, group: Ints, groups: int, own: Flags
) -> tuple[list[str], Floats, Floats]:
    """Medians of daily medians. Ids are reused elsewhere, so the window's own days come first."""

    def typical(field: str, weight: Ints, enough: int) -> Ints:
        is_enough = np.bincount(group, weight * own, groups) >= enough
        return _weighted_medians(group, visits[field], weight * (own | ~is_enough[group]), groups)

    named = (visits["departures"] + visits["returns"]) * (visits["name"] > 0)
    names = [trips.shelf.names[code] for code in typical("name", named, 1).clip(0).tolist()]
    x, y = (typical(field, visits["fixes"], _ENOUGH_FIXES) for field in ("longitude", "latitude"))
    return names, degrees(x), degrees(y)


def _weighted_medians(group: Ints, values: Ints, weights: Ints, groups: int) -> Ints:
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort((group[rows].astype(np.int64) << 32) + values[rows])]
    totals = np.bincount(group, weights, groups)
    middle = np.searchsorted(np.cumsum(weights[rows]), np.cumsum(totals) - totals / 2)
    return np.where(totals > 0, np.append(values[rows], UNKNOWN)[middle], UNKNOWN)


@dataclass(frozen=True)
class _Aliases:
    """Finds the codes that are one station: by name alone, renumbered, or in two id schemes."""

    keys: Sequence[str]
    names: Sequence[str]
    longitude: Floats
    latitude: Floats
    first_day: Floats
    last_day: Floats

    def leaders(self, used: list[int], rank: Ints) -> dict[int, int]:
        """Each code -> the code of best rank that is the same station."""
        leader = {code: code for code in used}
        for a, b in sorted(self._pairs(used), key=lambda pair: (rank[pair[0]], rank[pair[1]])):
            better, worse = sorted((a, b), key=lambda code: rank[code])
            if leader[worse] == worse:
                leader[worse] = better
        for code in sorted(used, key=lambda code: rank[code]):
            leader[code] = leader[leader[code]]
        return leader

    def _pairs(self, used: list[int]) -> list[tuple[int, int]]:
        by_name = defaultdict(list)
        for code in used:
            by_name[name_key(self.names[code])].append(code)
        groups = [codes for name, codes in by_name.items() if name and 1 < len(codes) < 20]
        pairs = [pair for codes in groups for pair in combinations(codes, 2)]
        return [p for p in pairs if self._namesakes_are_one(*p)] + self._across_schemes(used)

    def _namesakes_are_one(self, a: int, b: int) -> bool:
        x, y = self.longitude, self.latitude
        apart_m = distance_m(x[a], y[a], x[b], y[b])
        if self.keys[a].startswith(BY_NAME) or self.keys[b].startswith(BY_NAME):
            return not apart_m > 10 * _SAME_NAME_M  # a few GPS fixes may be all that it has
        early, late = sorted((self.first_day[code], self.last_day[code]) for code in (a, b))
        succeeds = early[1] < late[0] or early[0] < early[1] == late[0] < late[1]
        two_schemes = self.keys[a].isdigit() != self.keys[b].isdigit()
        return bool(apart_m <= _SAME_NAME_M and (succeeds or two_schemes))

    def _across_schemes(self, used: list[int]) -> list[tuple[int, int]]:
        """A whole-number id and another kind on one spot, as where the operator changed scheme."""
        whole = np.array([code for code in used if self.keys[code].isdigit()], int)
        other = np.array([code for code in used if not self.keys[code].isdigit()], int)
        x, y, pairs = self.longitude, self.latitude, []
        other = other[np.argsort(y[other])]
        bands = np.searchsorted(y[other], y[whole, None] + [-0.0003, 0.0003]).tolist()
        for code, (low, high) in zip(whole.tolist(), bands, strict=True):
            if low < high:
                near = other[low:high]
                apart_m = distance_m(x[code], y[code], x[near], y[near])
                if apart_m.min() <= _SAME_SPOT_M:
                    pairs.append((code, int(near[apart_m.argmin()])))
        return pairs


def _completed(
    ids: list[str],
    names: list[str],
    longitude: Floats,
    latitude: Floats,
    listed: Sequence[ListedStation],
) -> Stations:
    """The station table gives capacities, and whatever the rides leave out."""
    by_id = {s.station_id: s for s in listed[::-1]} | {s.short_name: s for s in listed[::-1]}
    by_name = {name_key(s.name): s for s in listed[::-1] if s.name}
    unlisted = ListedStation("", "", "", math.nan, math.nan, math.nan)
    rows = [
        by_id.get(key) or by_name.get(name_key(name or key), unlisted) if listed else unlisted
        for key, name in zip(ids, names, strict=True)
    ]
    x, y, capacity = np.array([row[3:] for row in rows]).reshape(-1, 3).T
    capacity[distance_m(longitude, latitude, x, y) > 2 * _SAME_NAME_M] = np.nan  # a reused id
    from_table = np.isnan(longitude) & (x != 0) & (y != 0)
    return Stations(
        tuple(ids),
        tuple(name or row.name or key for key, name, row in zip(ids, names, rows, strict=True)),
        np.where(from_table, x, longitude),
        np.where(from_table, y, latitude),
        np.where(capacity > 0, capacity, np.nan),  # feeds give 0 for a station out of service
    )
