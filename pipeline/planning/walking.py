"""The walking-choice model: which station a rider walks to, if any.

A rider on a cell of land picks a station d metres away with odds exp((walk - d) / decay) against
not riding. So a station `walk` metres off is a toss-up, and each further `decay` metres divides
its odds by e.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine

from pipeline.arrays import Floats, Ints

CELL_M = 50.0
_AFLOAT = 1e-6  # riders on water, against land; not 0, so that a site in a river still has shares


@dataclass(frozen=True)
class Walking:
    walk_m: float
    decay_m: float

    @property
    def reach_m(self) -> float:
        """Past this, the odds are under 2% and are ignored."""
        return self.walk_m + 4 * self.decay_m

    def odds(self, distance_m: Floats) -> Floats:
        odds = np.exp((self.walk_m - distance_m) / self.decay_m)
        return np.asarray(odds * (distance_m <= self.reach_m))


class Ground:
    """Square cells, numbered row by row, that cover everything within reach of some places."""

    def __init__(self, places_m: Floats, reach_m: float, water: shapely.Geometry) -> None:
        steps = int(np.ceil(reach_m / CELL_M)) + 1
        self._corner_m = (np.floor(places_m.min(axis=0) / CELL_M) - steps) * CELL_M
        width, height = self._column_and_row(places_m).max(axis=0) + steps + 1
        square = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1)
        self._disc = square[:, np.hypot(*square) <= reach_m / CELL_M + 0.71]
        self._width, self.size = width, int(width * height)
        self._is_water = np.zeros((height, width), np.uint8)
        far_corner_m = self._corner_m + CELL_M * np.array([width, height])
        if water := shapely.clip_by_rect(water, *self._corner_m, *far_corner_m):
            northward = Affine(CELL_M, 0, self._corner_m[0], 0, CELL_M, self._corner_m[1])
            rasterize(
                [water.simplify(CELL_M / 10, preserve_topology=False)],
                out=self._is_water,
                transform=northward,
            )

    def around(self, xy_m: Floats) -> tuple[Ints, Floats]:
        """For each place, the cells within reach and their distances."""
        home = self._column_and_row(xy_m)
        east_m, north_m = (self._corner_m + (home + 0.5) * CELL_M - xy_m).T[:, :, None]
        across, up = self._disc
        cells = (home @ [1, self._width])[:, None] + (across + up * self._width)
        return cells, np.sqrt((east_m + across * CELL_M) ** 2 + (north_m + up * CELL_M) ** 2)

    def centres_m(self, cells: Ints) -> Floats:
        row, column = np.divmod(cells, self._width)
        return np.asarray(self._corner_m + (np.column_stack([column, row]) + 0.5) * CELL_M)

    def riders(self, cells: Ints) -> Floats:
        """Would-be riders are spread evenly over the land near a station."""
        return np.where(self._is_water.ravel()[cells], _AFLOAT, 1.0)

    def _column_and_row(self, xy_m: Floats) -> Ints:
        return np.asarray((xy_m - self._corner_m) // CELL_M, int)
