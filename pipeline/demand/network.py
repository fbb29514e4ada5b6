"""Where the stations stand, and other places seen from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from pipeline.arrays import Floats, Ints
from pipeline.geo.projection import Projection

_NEIGHBOURS = 16


@dataclass(frozen=True)
class Network:
    projection: Projection
    xy_m: Floats
    capacity: Floats  # docks; NaN where unknown

    @classmethod
    def of(cls, stations: pd.DataFrame) -> "Network":
        longitude, latitude = stations[["longitude", "latitude"]].to_numpy(float).T
        projection, capacity = Projection.around(longitude, latitude), stations["capacity"]
        return cls(projection, projection.to_metres(longitude, latitude), capacity.to_numpy(float))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.xy_m)

    @cached_property
    def stations(self) -> "Places":
        return Places(self, self.xy_m, "stations", self.capacity)

    @cached_property
    def spacing_m(self) -> float:
        """The median distance from a station to the next place that has one."""
        places = np.unique(self.xy_m, axis=0)
        return float(np.median(KDTree(places).query(places, k=[2])[0]))

    @property
    def reach_m(self) -> float:
        """How far from a station the model still speaks: two station spacings, within reason."""
        return float(np.clip(round(2 * self.spacing_m, -2), 700, 1500))

    def project(self, points: pd.DataFrame) -> Floats:
        return self.projection.to_metres(*points[["longitude", "latitude"]].to_numpy(float).T)

    def distance_m(self, xy_m: Floats) -> Floats:
        """To the nearest station."""
        return np.asarray(self.tree.query(xy_m)[0])


@dataclass(frozen=True)
class Places:
    """The network's own stations, candidate sites that would join it, or a map's cells."""

    network: Network
    xy_m: Floats
    kind: Literal["stations", "sites", "cells"]
    capacity: Floats | float = np.nan

    @cached_property
    def neighbours(self) -> tuple[Floats, Ints]:
        """Distances to the nearest other stations, and their rows."""
        own = self.kind == "stations"
        ranks = range(1 + own, 1 + min(_NEIGHBOURS + own, len(self.network.xy_m)))
        distance_m, rows = self.network.tree.query(self.xy_m, k=list(ranks))
        return distance_m, rows

    def typical(self, values: Floats) -> Floats:
        """A weighted mean of the neighbours' known values that varies smoothly with position."""
        distance_m, rows = self.neighbours
        closeness = 1 / (distance_m + self.network.spacing_m)
        weights = (closeness - closeness[:, -1:]) ** 2 * np.isfinite(values)[rows]
        nudge = 1e-6 * closeness[:, 0] ** 2  # toward the median, where no neighbour is known
        total = (weights * np.nan_to_num(values)[rows]).sum(axis=1) + nudge * np.nanmedian(values)
        return np.asarray(total / (weights.sum(axis=1) + nudge))


def nearest_values(known_m: Floats, values: Floats, xy_m: Floats, blend_m: float) -> Floats:
    """The value at the nearest known point, blended with those up to about `blend_m` further."""
    ranks = list(range(1, 1 + min(_NEIGHBOURS, len(known_m))))
    distance_m, rows = KDTree(known_m).query(xy_m, k=ranks)
    weights = np.exp((distance_m[:, :1] - distance_m) / blend_m)
    return np.asarray(np.average(values[rows], axis=1, weights=weights))
