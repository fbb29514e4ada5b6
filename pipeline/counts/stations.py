"""Which docks of the rides are one station. Position and name decide, not spelling."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from pipeline.arrays import Floats, Ints
from pipeline.counts.joining import distance_m, flat_m, join_table
from pipeline.counts.labels import key_of, plain_id
from pipeline.errors import DataError
from pipeline.ingest.trips import Trips

_POSITION = ["longitude", "latitude"]
_ENOUGH_FIXES = 5  # on the window's own days, to do without the days around them
_SAME_STATION_M = np.array([60, 250, 500])  # where neither, one or both of id and name are alike
_ROUNDING_M = 800  # of a position given to two decimals
_RENUMBERED_M, _SAME_SPOT_M, _STRAY_FIX_M = 150, 25, 1500
_NO_STATIONS = "No ride of these days names a station. Dockless rides alone cannot be mapped."
_NO_PAIRS = pd.DataFrame({0: [], 1: []}, dtype=int)
_LISTED_M = 300  # a table that puts a station further off than this means another one


@dataclass(frozen=True)
class Places:
    """Everywhere that rides start or end, public or not."""

    table: pd.DataFrame  # by id: station_id, name, longitude, latitude, capacity, ambiguous
    of_dock: Ints  # dock -> row of the table; len(table) for no station, as for dock -1

    def totals(self, visits: pd.DataFrame) -> pd.DataFrame:
        """The table, with each place's departures and returns among these visits."""
        place, size = self.of_dock[visits["dock"]], len(self.table) + 1
        ends = ("departures", "returns")
        return self.table.assign(**{e: np.bincount(place, visits[e], size)[:-1] for e in ends})

    def rides_by_day(self, visits: pd.DataFrame) -> pd.DataFrame:
        """Days x places: departures plus returns."""
        row, days = pd.factorize(visits["day"], sort=True)
        size = len(self.table) + 1
        cells = row * size + self.of_dock[visits["dock"]]
        rides = np.bincount(cells, visits["departures"] + visits["returns"], len(days) * size)
        return pd.DataFrame(rides.reshape(-1, size)[:, :-1].astype(np.int64), days)


def identify(trips: Trips, visits: pd.DataFrame, own_days: Collection[date]) -> Places:
    """Stations move and are renamed, so `own_days` count for more than the other days visited."""
    visits = visits.assign(own=visits["day"].isin(pd.to_datetime(list(own_days))))
    if visits.empty:
        raise DataError(_NO_STATIONS)
    docks = _describe_docks(trips, visits)
    listed = join_table(docks, trips.station_table)
    docks = docks.join(listed.add_prefix("listed_"))
    docks = docks[~_is_no_station(docks)]
    if docks.empty:
        raise DataError(_NO_STATIONS)
    of_dock = np.full(len(trips.docks) + 1, -1)

    def gather(leader: pd.Series) -> pd.DataFrame:
        of_dock[docks.index] = leader
        return _describe_stations(docks.assign(leader=leader), visits, of_dock)

    leader = _split_by_place(docks)
    table = gather(leader)
    if len(aliases := _aliases(table)):
        table = gather(leader.map(aliases).fillna(leader).astype(int))
    table = table.assign(station_id=_unique_ids(table)).sort_values("station_id")
    row = table.index.get_indexer(of_dock)
    columns = ["station_id", "name", *_POSITION, "capacity", "ambiguous"]
    return Places(table[columns].reset_index(drop=True), np.where(row < 0, len(table), row))


def _describe_docks(trips: Trips, visits: pd.DataFrame) -> pd.DataFrame:
    """The docks in use, with the best claim to speak for a station first."""
    rides = visits["departures"] + visits["returns"]
    sums = visits[["departures", "returns", "fixes"]].assign(
        rides=rides,
        own_rides=rides * visits["own"],
        own_starts=visits["departures"] * visits["own"],
    )
    docks = sums.groupby(visits["dock"]).sum().join(trips.docks[["station_id", "name"]])
    docks[["first_day", "last_day"]] = visits.groupby("dock")["day"].agg(["min", "max"])
    docks[_POSITION] = _positions(visits, visits["dock"].to_numpy(), len(trips.docks))[docks.index]
    ids, names = (docks[field].astype("category") for field in ("station_id", "name"))
    docks = docks.assign(
        has_id=ids != "", spelling=ids.map(plain_id).astype(str), name_key=names.map(key_of)
    ).astype({"name_key": str, "station_id": str, "name": str})
    docks["key"] = ids.map(key_of).astype(str).where(docks["has_id"], docks["name_key"])
    return docks.sort_values(["has_id", "own_rides", "rides"], ascending=False, kind="stable")


def _positions(visits: pd.DataFrame, group: Ints, groups: int) -> Floats:
    """Medians of daily medians, weighted by their fixes; NaN for a group with none."""
    fixes, own = visits["fixes"].to_numpy() * (group >= 0), visits["own"].to_numpy()
    group = group.clip(0)
    has_enough = np.bincount(group, fixes * own, groups) >= _ENOUGH_FIXES
    rows = np.flatnonzero(fixes * (own | ~has_enough[group]))
    group, fixes = group[rows], fixes[rows]
    totals, medians = np.bincount(group, fixes, groups), []
    for values in visits[_POSITION].to_numpy(float)[rows].T:
        order = np.argsort(group * 512.0 + values)
        middle = np.searchsorted(fixes[order].cumsum(), totals.cumsum() - totals / 2)
        medians.append(np.where(totals > 0, np.append(values[order], np.nan)[middle], np.nan))
    return np.column_stack(medians)


def _is_no_station(docks: pd.DataFrame) -> pd.Series:
    """Words in place of a station, as "BIKE 70123" is for a bike left in the street."""
    has_id, rides = docks["has_id"], docks["rides"]
    is_bike = docks["name_key"].str.fullmatch(r"(bike\W*\d+)?")
    known = has_id | docks["longitude"].notna() | (docks["listed_name"] != "")
    known = known.groupby(docks["name_key"]).transform("any") | docks["listed_longitude"].notna()
    return ~has_id & (is_bike | ~known & (rides[has_id].sum() > rides.sum() / 2))


def _split_by_place(docks: pd.DataFrame) -> pd.Series:
    """Each dock's leading dock: one for each id, or name without an id, at each of its places."""
    family = docks.groupby(["has_id", "key"]).ngroup()
    leader = docks.index.to_series().groupby(family).transform("first")
    unplaced = docks["fixes"].groupby(family).transform("sum") == 0
    positions = {axis: docks[axis].mask(unplaced, docks[f"listed_{axis}"]) for axis in _POSITION}
    columns = ["spelling", "name_key", "fixes", "departures", "returns"]
    docks = docks[columns].assign(family=family, rank=np.arange(len(docks)), **positions)
    founders = docks[_shows_a_place(docks)]
    first = founders.groupby("family")[_POSITION].transform("first")
    is_apart = distance_m(founders, first) > _SAME_STATION_M[0]
    founders = founders[is_apart | ~founders.duplicated("family")]
    founders = founders[founders.duplicated("family", keep=False)]
    if founders.empty:
        return leader
    pairs = _pairs(founders, founders)
    founders = founders.drop(pairs.loc[pairs["near"] & (pairs["rank_to"] < pairs["rank"]), "dock"])
    pairs = _pairs(docks, founders[founders.duplicated("family", keep=False)])
    order = ["near", "same_name", "same_id", "rank_to"]
    best = pairs.sort_values(order, ascending=[False] * 3 + [True]).drop_duplicates("dock")
    leader.loc[best["dock"]] = best["dock_to"].to_numpy()
    return leader


def _shows_a_place(docks: pd.DataFrame) -> pd.Series:
    """The main position under each name, and any other with too many rides to be stray fixes."""
    named = docks["name_key"] != ""
    label = [docks["family"], docks["name_key"].where(named, docks["spelling"])]
    fixes = docks["fixes"].groupby(label)
    is_main = docks["fixes"] == fixes.transform("max")
    is_main &= named | ~named.groupby(docks["family"]).transform("any")
    is_main &= ~docks.assign(label=label[1], main=is_main).duplicated(["family", "label", "main"])
    share = docks["fixes"] / fixes.transform("sum")
    both_ways = docks[["departures", "returns"]].min(axis=1) > 0
    attested = (docks["fixes"] >= 3) & (share >= np.where(both_ways, 0.03, 0.25))
    return docks["longitude"].notna() & (is_main | attested)


def _pairs(docks: pd.DataFrame, founders: pd.DataFrame) -> pd.DataFrame:
    here, there = (
        table[["family", "rank"]].reset_index(names="dock") for table in (docks, founders)
    )
    pairs = here.merge(there, on="family", suffixes=("", "_to"))
    columns = ["spelling", "name_key", *_POSITION]
    a, b = (docks.loc[pairs[end], columns].reset_index() for end in ("dock", "dock_to"))
    pairs["same_id"] = a["spelling"] == b["spelling"]
    pairs["same_name"] = a["name_key"] == b["name_key"]
    rounded = [
        (end[_POSITION] - end[_POSITION].round(2)).abs().max(axis=1) < 1e-6 for end in (a, b)
    ]
    alike = pairs["same_id"].astype(int) + pairs["same_name"]
    reach_m = _SAME_STATION_M[alike] + _ROUNDING_M * (rounded[0] ^ rounded[1])
    return pairs.assign(near=distance_m(a, b) <= reach_m)


def _describe_stations(docks: pd.DataFrame, visits: pd.DataFrame, leader_of: Ints) -> pd.DataFrame:
    """A row for each leader. The station table gives capacities, and what the rides leave out."""
    stations = docks.groupby("leader", sort=False).agg(
        {"rides": "sum", "own_rides": "sum", "first_day": "min", "last_day": "max"}
        | {"listed_ambiguous": "any", "departures": "sum", "returns": "sum"}
    )
    stations = stations.join(docks[["has_id", "key"]])
    stations[_POSITION] = _positions(visits, leader_of[visits["dock"]], len(leader_of))[
        stations.index
    ]
    entry = docks.set_index("leader").filter(like="listed_").rename(columns=lambda c: c[7:])
    entry = entry[~(distance_m(entry, stations.loc[entry.index, _POSITION]) > _LISTED_M)]
    entry = entry.replace({"name": {"": None}}).groupby("leader").first().reindex(stations.index)
    stations[_POSITION] = stations[_POSITION].fillna(entry[_POSITION])
    own = docks[docks["key"] == docks["leader"].map(stations["key"])]
    own = own.assign(spelling=own["spelling"].where(own["has_id"], own["name"]))
    longest = own.iloc[np.argsort(-own["spelling"].str.len() * own["has_id"], kind="stable")]
    stations["station_id"] = longest.groupby("leader")["spelling"].first()  # 007 before 7
    # Toronto has given the start's name at both ends, so a name at the end counts for least.
    weights = ["own_starts", "own_rides", "departures", "rides"]
    names = docks[docks["name"] != ""].groupby(["leader", "name"], sort=False)[weights].sum()
    names = names.sort_values(weights, ascending=False, kind="stable").reset_index("name")
    names = names[~names.index.duplicated()].reindex(stations.index)
    name = names["name"].where(names["departures"] > 0).fillna(entry["name"]).fillna(names["name"])
    return stations.assign(
        name=name.fillna(stations["station_id"]).astype(str),
        named=name.notna(),
        capacity=entry["capacity"],
        ambiguous=stations["listed_ambiguous"] & stations["longitude"].isna(),
    ).sort_values(["has_id", "own_rides", "rides"], ascending=False, kind="stable")


def _aliases(stations: pd.DataFrame) -> pd.Series:
    """Leader -> the better leader of the same station, for those known in two ways."""
    stations = stations.assign(whole=stations["has_id"] & stations["key"].str.isdigit())
    stations = stations.reset_index()
    pairs = pd.concat([_namesakes(stations), _across_schemes(stations)])
    better = pairs.max(axis=1).to_frame("worse").assign(better=pairs.min(axis=1))
    better = better.drop_duplicates("worse").set_index("worse")["better"]
    while better.isin(better.index).any():
        better = better.map(better).fillna(better).astype(int)
    leader = stations["leader"].to_numpy()
    return pd.Series(leader[better], leader[better.index])


def _namesakes(stations: pd.DataFrame) -> pd.DataFrame:
    """Rows that are one station by name: one lacks an id, or it was renumbered. Nearest first."""
    names = stations.loc[stations["named"], "name"].map(key_of).rename("name").reset_index()
    names = names[names.groupby("name")["name"].transform("size").between(2, 20)]
    if names.empty:
        return _NO_PAIRS
    pairs = names.merge(names, on="name").query("index_x < index_y")[["index_x", "index_y"]]
    a, b = (stations.loc[pairs[end]].set_axis(pairs.index) for end in pairs)
    apart_m = pd.Series(distance_m(a, b), pairs.index)

    def precedes(early: pd.DataFrame, late: pd.DataFrame) -> pd.Series:
        changeover = (early["first_day"] < early["last_day"]) & (
            late["first_day"] < late["last_day"]
        )
        same_day = early["last_day"] == late["first_day"]
        return (early["last_day"] < late["first_day"]) | same_day & changeover

    renumbered = precedes(a, b) | precedes(b, a) | (a["whole"] != b["whole"])
    by_name = a["has_id"] & ~b["has_id"] & ~(apart_m > _STRAY_FIX_M)
    is_one = by_name | b["has_id"] & renumbered & (apart_m <= _RENUMBERED_M)
    return pairs.loc[apart_m[is_one].sort_values(kind="stable").index].set_axis([0, 1], axis=1)


def _across_schemes(stations: pd.DataFrame) -> pd.DataFrame:
    """A whole-number id and another kind on one spot, as where the operator changed scheme."""
    placed = stations.dropna(subset=_POSITION)
    whole, other = placed[placed["whole"]], placed[~placed["whole"]]
    if whole.empty or other.empty:
        return _NO_PAIRS
    here, there = (flat_m(placed)[rows] for rows in (placed["whole"], ~placed["whole"]))
    apart_m, nearest = KDTree(there).query(here)
    return pd.DataFrame({0: whole.index, 1: other.index[nearest]})[apart_m <= _SAME_SPOT_M]


def _unique_ids(stations: pd.DataFrame) -> pd.Series:
    """Of several places under one id, the busiest that is in use keeps it: 308, 308 (2)."""
    order = stations.assign(used=stations["own_rides"] > 0)
    ids = order.sort_values(["used", "rides"], ascending=False, kind="stable")["station_id"]
    while (repeated := ids.duplicated()).any():
        number = ids.groupby(ids).cumcount() + 1
        ids = ids.mask(repeated, ids + " (" + number.astype(str) + ")")
    return ids
