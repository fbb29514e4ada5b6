"""Invented stations, scattered over the land that the network of 2019 served."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import shapely

from pipeline.arrays import Floats
from pipeline.geo.layers import shipped_layer
from pipeline.geo.projection import Projection
from pipeline.ingest.simulator.truth import HOMES, JOBS, SEED

STATIONS = 790
APPEAL_SD = 0.35  # of log appeal: the noise that no smooth surface can explain

_PROJECTION = Projection(32618)
_SPACING_M, _INLAND_M, _ISLET_M2 = 235, 40, 5e6
_SERVED = (
    (-74.025, 40.700), (-74.015, 40.760), (-73.962, 40.820), (-73.931, 40.806), (-73.925, 40.785),
    (-73.906, 40.777), (-73.914, 40.755), (-73.935, 40.742), (-73.940, 40.725), (-73.922, 40.704),
    (-73.929, 40.680), (-73.948, 40.662), (-73.962, 40.660), (-73.985, 40.659), (-74.005, 40.654),
    (-74.022, 40.675),
)  # fmt: skip
_PARKS = (
    ((-73.9812, 40.7684), (-73.9582, 40.8001), (-73.9499, 40.7968), (-73.9735, 40.7651)),
    ((-73.9700, 40.6725), (-73.9620, 40.6620), (-73.9620, 40.6500), (-73.9795, 40.6610)),
)
_FIRST_WORDS = """Acorn Badger Comet Dahlia Ember Falcon Garnet Heron Indigo Juniper Kestrel Lantern
Marble Nutmeg Otter Pebble Quince Raven Saffron Thistle Umber Velvet Walrus Yarrow Zephyr Anvil
Biscuit Cricket Dragon Easel Fiddle Gecko Hazel Iris Jasper Kettle Lemon Magpie Nectar Opal"""
_SECOND_WORDS = """Arch Bend Corner Cross Gate Green Grove Hill Landing Lane Market Mews Parade
Quay Rise Row Square Steps Walk Way"""


@cache
def simulated_stations() -> pd.DataFrame:
    """`appeal` is a station's rides over a typical station's in the same place; 1 on average."""
    rng = np.random.default_rng(SEED)
    longitude, latitude = _positions(rng).round(6).T
    appeal = rng.lognormal(-(APPEAL_SD**2) / 2, APPEAL_SD, STATIONS)
    docks = (
        27 * (_bustle(longitude, latitude) * appeal**2) ** 0.3 * rng.lognormal(0, 0.15, STATIONS)
    )
    words = rng.permutation(list(product(_FIRST_WORDS.split(), _SECOND_WORDS.split())))
    return pd.DataFrame(
        {
            "station_id": [f"SIM{number:03}" for number in range(1, STATIONS + 1)],
            "name": [f"Simulated {first} {second}" for first, second in words[:STATIONS]],
            "longitude": longitude,
            "latitude": latitude,
            "capacity": docks.clip(12, 79).round().astype(int),
            "appeal": appeal,
        }
    )


def _bustle(longitude: Floats, latitude: Floats) -> Floats:
    return HOMES(longitude, latitude) + JOBS(longitude, latitude)


def _positions(rng: np.random.Generator) -> Floats:
    """Points of a shaken lattice, more of them kept where the ground is busy."""
    ground = _served_land()
    west, south, east, north = ground.bounds
    axes = np.arange(west, east, _SPACING_M), np.arange(south, north, _SPACING_M)
    lattice = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    points = lattice + rng.uniform(-0.35, 0.35, lattice.shape) * _SPACING_M
    # Drawn before the land is consulted, so that a redrawn shore moves few stations.
    luck = rng.random(len(points))
    degrees = _PROJECTION.to_degrees(points)
    rank = np.where(
        shapely.contains_xy(ground, *points.T), luck / _bustle(*degrees.T) ** 0.35, np.inf
    )
    return degrees[np.sort(np.argsort(rank)[:STATIONS])]


def _served_land() -> shapely.Geometry:
    served, *parks = (
        shapely.Polygon(_PROJECTION.to_metres(*np.array(ring).T)) for ring in (_SERVED, *_PARKS)
    )
    parts = shapely.get_parts(shipped_layer("borough", _PROJECTION).geometry.to_numpy())
    land = shapely.intersection(parts[shapely.area(parts) > _ISLET_M2], served)
    inland = shapely.union_all(shapely.buffer(land, -_INLAND_M, quad_segs=2))
    return inland.difference(shapely.union_all(parks))
