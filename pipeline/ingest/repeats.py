"""Which rows repeat a ride that another row already gives."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.arrays import Flags, Ints
from pipeline.ingest.labels import id_key, name_key
from pipeline.ingest.layouts import TIMES
from pipeline.ingest.parts import Part
from pipeline.ingest.positions import distance_m

SLACK_MS = 15 * 60_000  # how far two rows of one ride may differ
_SAME_PLACE_M = 500
_SAME_TOWN_M = 1500  # a dock's position is one ride's fix, which may be a stray
# Friends ride together, so some rows of two tables look alike by chance. By the precision of the
# times, this is the share of rows beyond which the tables must hold the same rides.
_CHANCE = {60_000: 0.25, 1000: 0.05}


class RepeatFinder:
    """Rides come with the codes of these parts, docks and words, in the order of their parts."""

    def __init__(
        self, parts: Sequence[Part], docks: pd.DataFrame, words: dict[str, list[str]]
    ) -> None:
        self._parts, self._docks, self._words = parts, docks, words

    def find(self, rides: pa.Table) -> Flags:
        """Of the rows of one ride, that with the finest times is kept, and then the first."""
        present = {n: self._parts[n] for n in rides["part"].unique().to_pylist()}
        tags = rides["tag"].drop_null()
        has_ids = any(part.has_ride_ids for part in present.values())
        shares_ids = has_ids and len(tags.unique()) < len(tags)
        first, *others = present.values()
        is_one_scheme = len(tags) == len(rides) and all(_one_scheme(first, p) for p in others)
        repeated = np.zeros(len(rides), bool)
        if not shares_ids and (is_one_scheme or not others):
            return repeated
        frame = self._comparable(rides)
        if shares_ids:
            repeated[_repeated_ids(frame[frame["has_id"]])] = True
        earlier: dict[object, tuple[Part, pd.DataFrame]] = {}
        by_part = dict(list(frame[~repeated].groupby("part")))
        for number in sorted(by_part, key=lambda n: present[n].resolution_ms):
            part, own = present[number], by_part[number]
            for other, kept in earlier.values():
                repeated[_copies(own, part, kept, other)] = True
                own = own[~repeated[own.index]] if repeated.any() else own
            kind = (*part.headings, part.is_numbered, part.resolution_ms)
            earlier[kind] = part, pd.concat([earlier[kind][1], own]) if kind in earlier else own
        return repeated

    @cached_property
    def _places(self) -> pd.DataFrame:
        """Each dock's station and name as numbers, which are -1 for none, as in the last row."""
        ids, names = self._docks["station_id"].map(id_key), self._docks["name"].map(name_key)
        keys = {"station": ids.where(ids != "", names), "name": names.where(names != "")}
        places = pd.DataFrame({field: pd.factorize(key)[0] for field, key in keys.items()})
        places = places.join(self._docks[["longitude", "latitude"]])
        return places.reindex(range(len(places) + 1)).fillna({"station": -1, "name": -1})

    def _comparable(self, rides: pa.Table) -> pd.DataFrame:
        tags = rides["tag"].dictionary_encode().combine_chunks().indices.fill_null(-1)
        columns = {"part": np.asarray(rides["part"]), "tag": np.asarray(tags)}
        for field in ("has_ride_ids", "is_numbered", "resolution_ms"):
            columns[field] = np.array([getattr(p, field) for p in self._parts])[columns["part"]]
        columns["has_id"] = columns.pop("has_ride_ids") & (columns["tag"] >= 0)
        for side, time in TIMES.items():
            columns[side] = np.asarray(rides[time].cast(pa.int64()).fill_null(0))
            docks = np.asarray(rides[f"{side}_dock"])
            columns |= {f"{side}_{f}": own.to_numpy()[docks] for f, own in self._places.items()}
        for field, words in self._words.items():
            columns[field] = pd.factorize(np.array([*map(name_key, words), ""]))[0][rides[field]]
        return pd.DataFrame(columns, copy=False)


def _one_scheme(part: Part, other: Part) -> bool:
    """Whether two different ride ids in these tables must be two rides."""
    are_row_numbers = part.is_numbered and other.is_numbered
    return part.has_ride_ids and part.headings == other.headings and not are_row_numbers


def _repeated_ids(rides: pd.DataFrame) -> pd.Index:
    """One id is one ride if the rest of the row agrees: ids may be row numbers.

    Where most rows that share an id do agree, the ids are to be trusted, and near is enough.
    """
    rides = rides[rides["tag"].duplicated(keep=False)].sort_values(["tag", "start"])
    before = rides.shift()
    same_id = rides["tag"] == before["tag"]
    apart_ms = (rides[["start", "end"]] - before[["start", "end"]]).abs()
    stations = pd.DataFrame({side: _same_station(rides, before, side) for side in ("start", "end")})
    precision_ms = np.maximum(rides["resolution_ms"], before["resolution_ms"]).clip(lower=2000)
    agrees = stations.all(axis=1) & (apart_ms.max(axis=1) <= precision_ms)
    is_close = stations.sum(axis=1) + (apart_ms <= SLACK_MS).sum(axis=1) >= 3
    if is_close[same_id].mean() > 0.5:
        agrees |= (apart_ms.min(axis=1) <= SLACK_MS) & ~rides["is_numbered"]
    rides["ride"] = (~(same_id & agrees)).cumsum()
    best_first = rides.sort_index().sort_values("resolution_ms", kind="stable")
    return best_first.index[best_first["ride"].duplicated()]


def _same_station(a: pd.DataFrame, b: pd.DataFrame, side: str) -> pd.Series:
    station, name = f"{side}_station", f"{side}_name"
    return (a[station] == b[station]) | ((a[name] == b[name]) & (a[name] >= 0))


def _copies(new: pd.DataFrame, part: Part, old: pd.DataFrame, other: Part) -> Ints:
    """The new rows that pair off with old ones. Only the hours that both hold are compared."""
    unit = max(part.resolution_ms, other.resolution_ms)
    first = max(new["start"].min(), old["start"].min()) - unit
    last = min(new["start"].max(), old["start"].max()) + unit
    a, b = (rides["start"].between(first, last).to_numpy() for rides in (new, old))
    sides = [(a, b)]
    if _one_scheme(part, other):  # one of a pair must lack its id
        a_id, b_id = new["has_id"].to_numpy(), old["has_id"].to_numpy()
        sides = [(a & ~a_id, b), (a & a_id, b & ~b_id)]
    by_bike = part.tagged_by == other.tagged_by == "bike_id"
    chance = 0 if by_bike else _CHANCE.get(unit, 0) * sum(min(a.sum(), b.sum()) for a, b in sides)
    shifts = (0,) if part.resolution_ms == other.resolution_ms else (0, unit // 2)  # cut, rounded
    times = [(_times(new, unit, shift), _times(old, unit, shift)) for shift in shifts]
    copies, used = np.empty(0, np.intp), np.empty(0, np.intp)
    if sum(ours.isin(theirs).sum() for ours, theirs in times) < max(chance, 1):
        return copies
    evidence = [["tag"]] if by_bike else _evidence(part, other)
    for (a, b), (ours, theirs), fields in product(sides, times, evidence):
        a, b = a & ~new.index.isin(copies), b & ~old.index.isin(used)
        a, b = a & ours.isin(theirs[b]), b & theirs.isin(ours[a])
        if a.any():
            pairs = _paired(
                new[a].assign(times=ours[a]), old[b].assign(times=theirs[b]), fields, unit
            )
            copies, used = np.append(copies, pairs["row_a"]), np.append(used, pairs["row_b"])
    return copies if len(copies) >= chance else copies[:0]


def _times(rides: pd.DataFrame, unit: int, shift: int) -> pd.Index:
    """A hash of each ride's start and end, to this precision."""
    start, end = ((rides[side].to_numpy() + shift) // unit for side in ("start", "end"))
    return pd.Index(pd.util.hash_array(start).view(np.int64) + end)


def _evidence(part: Part, other: Part) -> list[list[str]]:
    """What twins share besides their times, surest first. Between layouts, ids may not join."""
    stations = [[f"start_{field}", f"end_{field}"] for field in ("station", "name")]
    if part.headings == other.headings:
        return [[*fields, "rider", "bike"] for fields in stations]
    return [*stations, []]


def _paired(a: pd.DataFrame, b: pd.DataFrame, fields: list[str], unit: int) -> pd.DataFrame:
    """Rows that pair off one to one, by their times and these fields, and start in one place."""
    keys = ["times", *fields]

    def ranked(rides: pd.DataFrame) -> pd.DataFrame:
        rides = rides[rides["start_name"] >= 0] if "start_name" in fields else rides
        rides = rides[[*keys, "start_longitude", "start_latitude"]].sort_values("start_latitude")
        return rides.assign(rank=rides.groupby(keys, sort=False).cumcount(), row=rides.index)

    pairs = ranked(a).merge(ranked(b), on=[*keys, "rank"], suffixes=("_a", "_b"))
    places = [f"start_{axis}_{own}" for own in "ab" for axis in ("longitude", "latitude")]
    apart_m = distance_m(*pairs[places].to_numpy(float).T)
    is_unplaced = np.isnan(apart_m) & (bool(fields) or unit <= 1000)
    return pairs[is_unplaced | (apart_m <= (_SAME_TOWN_M if fields else _SAME_PLACE_M))]
