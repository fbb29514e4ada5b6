"""A row for each station and day: how busy it was, where it stood and what it was called."""

from typing import Any

import numpy as np

from pipeline.arrays import Ints
from pipeline.ingest.store.rides import DAY_MS, UNKNOWN, Columns

VISIT: dict[str, type[np.integer[Any]]] = dict.fromkeys(
    ("day", "station", "departures", "returns", "name", "longitude", "latitude", "fixes"), np.int32
)


def summarise(rides: Columns, day: int, stations: int) -> Columns:
    """Rides that start on `day`. Those that end on another day make rows for that day."""
    end_day = rides["end"] // DAY_MS
    other = np.flatnonzero(end_day != day)
    others, index = np.unique(
        end_day[other] * stations + rides["end_station"][other], return_inverse=True
    )
    keys = np.concatenate([day * stations + np.arange(stations), others])
    group = np.concatenate([rides["start_station"], rides["end_station"]], dtype=np.int64)
    group[len(end_day) + other] = stations + index
    sizes = np.bincount(group, minlength=len(keys))
    departures = np.bincount(group[: len(end_day)], minlength=len(keys))
    visits: Columns = {"day": keys // stations, "station": keys % stations}
    visits |= {"departures": departures, "returns": sizes - departures}
    high_bits = group << 32
    for field in ("name", "longitude", "latitude"):
        values = np.concatenate([rides[f"start_{field}"], rides[f"end_{field}"]])
        visits[field], visits["fixes"] = _medians(high_bits, values, sizes)
    return {name: visits[name][sizes > 0].astype(np.int32) for name in VISIT}


def _medians(high_bits: Ints, values: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Each group's median and number of known values, from one sort of (group, value) pairs."""
    pairs = high_bits + values
    pairs.sort()
    ends = np.cumsum(sizes)
    first_known = np.searchsorted(pairs, (np.arange(len(sizes)) << 32) + UNKNOWN, side="right")
    known = ends - first_known
    middle = pairs.take(first_known + (known - 1) // 2, mode="clip").astype(np.int32)
    return np.where(known > 0, middle, UNKNOWN), known
