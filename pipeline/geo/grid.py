"""The map's square cells. Row 0 is the northernmost, as in an image or a GeoTIFF."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Floats, Ints
from pipeline.geo.projection import Projection

Bounds = tuple[float, float, float, float]  # west, south, east, north


@dataclass(frozen=True)
class Grid:
    projection: Projection
    west_m: float
    north_m: float
    cell_m: float
    shape: tuple[int, int]  # rows, columns

    @classmethod
    def covering(cls, projection: Projection, bounds_m: Bounds, cells: int) -> "Grid":
        """About `cells` cells over a rectangle."""
        west, south, east, north = bounds_m
        cell_m = float(np.sqrt((east - west) * (north - south) / cells))
        shape = int(np.ceil((north - south) / cell_m)), int(np.ceil((east - west) / cell_m))
        return cls(projection, float(west), float(north), cell_m, shape)

    @property
    def bounds_m(self) -> Bounds:
        height, width = (self.cell_m * cells for cells in self.shape)
        return self.west_m, self.north_m - height, self.west_m + width, self.north_m

    @property
    def axes_m(self) -> tuple[Floats, Floats]:
        """Cell centres: the east of each column, and the north of each row."""
        down, across = ((np.arange(cells) + 0.5) * self.cell_m for cells in self.shape)
        return self.west_m + across, self.north_m - down

    @property
    def centres_m(self) -> Floats:
        """(east, north) of every cell, row by row."""
        return np.stack(np.meshgrid(*self.axes_m), axis=-1).reshape(-1, 2)

    def cells(self, xy_m: Floats) -> tuple[Ints, Ints]:
        """The row and column under each position, or the nearest."""
        across_down = (xy_m - (self.west_m, self.north_m)) * (1, -1) / self.cell_m
        columns, rows = np.clip(across_down, 0, np.array(self.shape[::-1]) - 1).astype(int).T
        return rows, columns
