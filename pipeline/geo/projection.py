"""Degrees to metres. Positions are (longitude, latitude) or (east, north), in that order."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from pyproj import Transformer

from pipeline.arrays import Floats


@dataclass(frozen=True)
class Projection:
    """A UTM zone, whose metres are true to 0.1% across any city."""

    epsg: int

    @classmethod
    def around(cls, longitude: Floats, latitude: Floats) -> "Projection":
        zone = int((np.median(longitude) + 180) // 6) % 60 + 1
        return cls((32600 if np.median(latitude) >= 0 else 32700) + zone)

    @property
    def region(self) -> tuple[float, float, float, float]:
        """West, south, east and north, in degrees, of the zone and its two neighbours."""
        meridian = self.epsg % 100 * 6 - 183
        south, north = (-5, 84) if self.epsg < 32700 else (-80, 5)
        return meridian - 9, south, meridian + 9, north

    def to_metres(self, longitude: Floats, latitude: Floats) -> Floats:
        """Rows of (east, north)."""
        return np.column_stack(_transformer(4326, self.epsg).transform(longitude, latitude))

    def to_degrees(self, xy_m: Floats) -> Floats:
        """Rows of (longitude, latitude)."""
        return np.column_stack(_transformer(self.epsg, 4326).transform(*xy_m.T))


@cache
def _transformer(source: int, target: int) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)
