"""Names to print on maps. Where two would collide, the earlier one wins."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.arrays import Floats
from pipeline.geo.layers import DATA
from pipeline.geo.projection import Projection

Kind = Literal["borough", "water", "neighbourhood", "locality"]  # a large city is a "borough"

CITY = 300  # thousands of people
AROUND_DEGREES = 0.1  # how far past the stations towns are looked for

# name, longitude, latitude, and the angle of the lettering in degrees anticlockwise.
# A name with several rows is printed once, at the first position that the map has room for.
_NEW_YORK: dict[Kind, list[tuple[str, float, float, float]]] = {
    "borough": [
        ("Manhattan", -73.9655, 40.7825, 61),
        ("Brooklyn", -73.935, 40.632, 0),
        ("Brooklyn", -73.925, 40.658, 0),
        ("Brooklyn", -73.965, 40.680, 0),
        ("Queens", -73.858, 40.718, 0),
        ("Queens", -73.905, 40.738, 0),
        ("Bronx", -73.858, 40.850, 0),
        ("Bronx", -73.905, 40.822, 0),
        ("New Jersey", -74.015, 40.830, 0),
        ("New Jersey", -74.030, 40.790, 0),
        ("Staten Island", -74.140, 40.590, 0),
    ],
    "water": [
        ("Hudson River", -73.9775, 40.8095, 60),
        ("Hudson River", -74.0185, 40.7380, 82),
        ("East River", -73.8700, 40.7935, -12),
        ("East River", -73.9665, 40.7290, 72),
        ("Upper Bay", -74.0450, 40.6680, 0),
        ("Upper Bay", -74.0330, 40.6850, 0),
        ("Jamaica Bay", -73.8680, 40.6120, 50),
        ("Newark Bay", -74.1310, 40.6760, 58),
        ("Lower Bay", -74.0500, 40.5400, 0),
        ("Long Island Sound", -73.7000, 40.9100, 40),
        ("Atlantic Ocean", -73.8000, 40.5200, 0),
    ],
    "neighbourhood": [
        ("Midtown", -73.984, 40.755, 0),
        ("Financial District", -74.009, 40.708, 0),
        ("Harlem", -73.945, 40.811, 0),
        ("Williamsburg", -73.953, 40.713, 0),
        ("Jersey City", -74.066, 40.722, 0),
        ("Hoboken", -74.033, 40.746, 0),
        ("Astoria", -73.920, 40.767, 0),
        ("Park Slope", -73.980, 40.671, 0),
        ("Bedford-Stuyvesant", -73.940, 40.686, 0),
        ("Greenwich Village", -74.000, 40.733, 0),
        ("Washington Heights", -73.938, 40.843, 0),
        ("Fordham", -73.896, 40.862, 0),
        ("Mott Haven", -73.917, 40.810, 0),
        ("Jackson Heights", -73.884, 40.754, 0),
        ("Long Island City", -73.943, 40.746, 0),
        ("Sunset Park", -74.008, 40.648, 0),
        ("Flatbush", -73.957, 40.648, 0),
        ("Ridgewood", -73.904, 40.703, 0),
        ("Red Hook", -74.010, 40.676, 0),
        ("Bay Ridge", -74.026, 40.624, 0),
        ("Flushing", -73.826, 40.762, 0),
        ("East New York", -73.880, 40.667, 0),
        ("Union City", -74.031, 40.772, 0),
        ("Fort Lee", -73.975, 40.853, 0),
        ("Journal Square", -74.063, 40.733, 0),
        ("The Heights", -74.050, 40.748, 0),
        ("Greenville", -74.090, 40.699, 0),
        ("Liberty State Park", -74.055, 40.703, 0),
        ("Bayonne", -74.114, 40.666, 0),
        ("Newark", -74.172, 40.736, 0),
        ("Jamaica", -73.795, 40.702, 0),
        ("Coney Island", -73.982, 40.577, 0),
    ],
}


@dataclass(frozen=True)
class Place:
    name: str
    kind: Kind
    xy_m: tuple[float, float]
    angle: float


def new_york_places(projection: Projection) -> tuple[Place, ...]:
    rows = [(kind, *row) for kind, group in _NEW_YORK.items() for row in group]
    xy_m = projection.to_metres(*np.array([row[2:4] for row in rows]).T)
    return tuple(
        Place(name, kind, (east, north), angle)
        for (kind, name, _, _, angle), (east, north) in zip(rows, xy_m.tolist(), strict=True)
    )


def towns_around(projection: Projection, stations_m: Floats) -> tuple[Place, ...]:
    """Towns and districts anywhere in the world, from the largest down."""
    degrees, towns = projection.to_degrees(stations_m), pd.read_parquet(DATA / "towns.parquet")
    low, high = degrees.min(axis=0) - AROUND_DEGREES, degrees.max(axis=0) + AROUND_DEGREES
    near = towns.longitude.between(low[0], high[0]) & towns.latitude.between(low[1], high[1])
    towns = towns[near].sort_values("thousands", ascending=False, kind="stable")
    xy_m = projection.to_metres(*towns[["longitude", "latitude"]].to_numpy(float).T).tolist()
    return tuple(
        Place(name, "borough" if thousands >= CITY else "locality", (east, north), 0)
        for name, thousands, (east, north) in zip(towns["name"], towns.thousands, xy_m, strict=True)
    )
