"""Rides as columns of integers, and what is known of the table that they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from pipeline.arrays import Flags, Floats, Ints

DAY_MS = 86_400_000
EPOCH = date(1970, 1, 1)
PER_DEGREE = 10_000_000  # positions are integers, good to a centimetre
UNKNOWN = np.iinfo(np.int32).min
METRES_PER_DEGREE = 111_195

Columns = dict[str, Ints]
RIDE: dict[str, type[np.integer[Any]]] = {
    "start": np.int64,  # milliseconds since 1970 on the wall clock
    "end": np.int64,
    "tag": np.int64,  # a hash of the ride's id, or failing that the bike's; 0 for none
    "start_station": np.int32,  # 0 for none
    "end_station": np.int32,
    "start_longitude": np.int32,
    "start_latitude": np.int32,
    "part": np.int32,
    "rider": np.int8,
    "bike": np.int8,
}


@dataclass(frozen=True)
class Part:
    """One table of trips: a file, or a member of an archive."""

    name: str
    layout: str
    tagged_by: str  # "ride_id", "bike_id" or ""
    resolution_ms: int
    simulated: bool
    rows: int
    set_aside: dict[str, int]


def day_number(day: date) -> int:
    return (day - EPOCH).days


def day_of(number: int) -> date:
    return EPOCH + timedelta(number)


def select(columns: Columns, rows: Ints | Flags) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def join(pieces: Sequence[Columns], types: dict[str, type[np.integer[Any]]]) -> Columns:
    return {
        name: np.concatenate([np.empty(0, kind), *(piece[name] for piece in pieces)])
        for name, kind in types.items()
    }


def degrees(position: Ints) -> Floats:
    return np.where(position == UNKNOWN, np.nan, position / PER_DEGREE)


def distance_m(longitude: Any, latitude: Any, to_longitude: Any, to_latitude: Any) -> Floats:
    """On a flat earth, which is enough to tell near from far. Broadcasts."""
    east = (longitude - to_longitude) * np.cos(np.radians(latitude))
    distance: Floats = np.sqrt(east**2 + (latitude - to_latitude) ** 2) * METRES_PER_DEGREE
    return distance
