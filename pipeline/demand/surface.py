"""The model on the map's grid."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Flags, Floats
from pipeline.demand.scale import Scale
from pipeline.geo.grid import Grid


@dataclass(frozen=True)
class Surface:
    """Bands have the grid's shape and a value in every cell, shown or not.

    `mean`, `variance` and `sample` come first, in the scale's units, and describe the surface
    without noise. `p05` and `p95` (and any other quantile asked for, named alike) bound a station's
    rides per open day, noise included, in rides. `chance`, if asked for, is the probability that a
    station passes the threshold.
    """

    grid: Grid
    scale: Scale
    bands: Mapping[str, Floats]
    shown: Flags  # land within reach of a station
    station_distance_m: Floats
    reach_m: float

    def masked(self, band: str) -> Floats:
        return np.where(self.shown, self.bands[band], np.nan)
