"""Longitudes and latitudes as files give them."""

from typing import Any

import numpy as np

from pipeline.arrays import Floats, Ints
from pipeline.errors import DataError

CELLS = 36_001 * 18_001  # squares of a hundredth of a degree: about 1 km
METRES_PER_DEGREE = 111_195
# West, south, east and north of the ice and sea on which cities land when exchanged.
_UNINHABITED = (
    (-90, -180, 90, -56),  # the Americas
    (-35, -56, 0, -34),  # Brazil
    (-90, 79, 90, 180),  # east Asia and Australia
    (40, -10, 71, 19),  # western Europe
    (59.8, 19, 66, 25.1),  # Finland
)


def on_earth(longitude: Floats, latitude: Floats) -> tuple[Floats, Floats]:
    """NaN for what is not in degrees, and for zero, which files write for unknown."""
    known = (np.abs(longitude) <= 180) & (np.abs(latitude) <= 90) & (longitude * latitude != 0)
    return np.where(known, longitude, np.nan), np.where(known, latitude, np.nan)


def refuse_exchanged(longitude: Floats, latitude: Floats, name: str, fix: str) -> None:
    """Most positions make sense only with their two numbers exchanged."""
    given = np.abs(longitude * latitude) > 0
    x, y = longitude[given], latitude[given]
    inside = [(w < x) & (x < e) & (s < y) & (y < n) for w, s, e, n in _UNINHABITED]
    if np.any(inside, axis=0).sum() > len(x) / 2:
        raise DataError(
            f"Latitude and longitude are exchanged in {name}: nobody rides at latitude "
            f"{np.median(y):.2f}, longitude {np.median(x):.2f}. {fix}"
        )


def cells_of(longitude: Floats, latitude: Floats) -> Ints:
    """-1 for an unknown position."""
    cells: Floats = np.floor(longitude * 100 + 18_000) * 18_001 + np.floor(latitude * 100 + 9_000)
    return np.where(np.isnan(cells), -1, cells).astype(np.int64)


def distance_m(longitude: Any, latitude: Any, to_longitude: Any, to_latitude: Any) -> Floats:
    """On a flat earth, which is enough to tell near from far. Broadcasts."""
    east = (longitude - to_longitude) * np.cos(np.radians(latitude))
    distance: Floats = np.sqrt(east**2 + (latitude - to_latitude) ** 2) * METRES_PER_DEGREE
    return distance
