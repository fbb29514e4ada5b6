"""The map's rectangle at one printed size: everything that does not depend on the values shown.

Positions are inches from the map's top left corner.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from matplotlib.path import Path as Outline
from PIL import Image
from scipy.spatial import KDTree

from pipeline.arrays import Flags, Floats, Ints
from pipeline.demand.surface import Surface
from pipeline.geo.land import Geography
from pipeline.render.labels import Name, Room, place_names, station_names
from pipeline.render.sheet import Box

DETAIL = 1 / 400  # inches of shoreline wiggle that are not worth drawing


@dataclass(frozen=True)
class View:
    surface: Surface
    geography: Geography
    stations_m: Floats
    landmarks: list[tuple[str, Floats]]  # stations to name where we know no places, best first
    metres_per_inch: float
    _reaches: dict[tuple[int, int], Image.Image] = field(default_factory=dict)

    @classmethod
    def fitting(
        cls,
        inches: tuple[float, float],
        surface: Surface,
        geography: Geography,
        stations_m: Floats,
        landmarks: list[tuple[str, Floats]],
    ) -> "View":
        sides_m = np.array(surface.grid.shape[::-1]) * surface.grid.cell_m
        return cls(surface, geography, stations_m, landmarks, float((sides_m / inches).max()))

    @cached_property
    def box(self) -> Box:
        grid = self.surface.grid
        height, width = (cells * grid.cell_m / self.metres_per_inch for cells in grid.shape)
        return Box(0, 0, width, height)

    def inches(self, xy_m: Floats) -> Floats:
        grid = self.surface.grid
        return (xy_m - (grid.west_m, grid.north_m)) * (1, -1) / self.metres_per_inch

    def holds(self, xy: Floats) -> Flags:
        return np.asarray(((xy > 0) & (xy < (self.box.width, self.box.height))).all(axis=1))

    @cached_property
    def stations(self) -> Floats:
        return self.inches(self.stations_m)

    @cached_property
    def spacing_points(self) -> float:
        """The usual gap between neighbouring stations on the page, which sizes their symbols."""
        gaps = KDTree(self.stations).query(self.stations, k=[2])[0]
        return 72 * float(np.median(gaps))

    def cells(self, xy: Floats) -> tuple[Ints, Ints]:
        """The grid's row and column under each position, or the nearest."""
        grid = self.surface.grid
        cells = np.clip(xy * self.metres_per_inch / grid.cell_m, 0, np.array(grid.shape[::-1]) - 1)
        return cells[..., 1].astype(int), cells[..., 0].astype(int)

    @cached_property
    def scale_bar(self) -> Box:
        """Its room: the bottom corner where it hides less."""
        width = min(self.box.width / 3, 1.1) + 0.2
        corners = [Box(x, self.box.height - 0.36, width, 0.36) for x in (0, self.box.width - width)]

        def hidden(box: Box) -> int:
            rows, columns = self.cells(np.array([(box.left, box.top), (box.right, box.bottom)]))
            return int(self.surface.shown[slice(*rows), slice(*columns)].sum())

        return corners[1] if hidden(corners[1]) < 0.8 * hidden(corners[0]) else corners[0]

    @cached_property
    def water(self) -> Outline | None:
        clipped = shapely.clip_by_rect(self.geography.water, *self.surface.grid.bounds_m)
        parts = shapely.get_parts(shapely.transform(clipped, self.inches))
        # Matplotlib leaves a ring unfilled only if it winds against the ring around it.
        rings = shapely.get_rings(shapely.orient_polygons(parts))
        simple = shapely.simplify(rings, DETAIL, preserve_topology=False)
        outlines = [shapely.get_coordinates(ring) for ring in simple]
        shapes = [Outline(xy, closed=True) for xy in outlines if len(xy) > 3]
        return Outline.make_compound_path(*shapes) if shapes else None

    @cached_property
    def land(self) -> Outline:
        frame = Outline(np.flipud(self.box.outline.vertices), closed=True)
        return frame if self.water is None else Outline.make_compound_path(frame, self.water)

    @cached_property
    def names(self) -> list[Name]:
        stamp = Box(0, 0, min(self.box.width / 2, 2), min(self.box.width / 8, 0.55))
        are_sparse = self.spacing_points > 12  # among dense stars no spot is better than another
        room = Room(self.box, [self.scale_bar, stamp], self.stations[: None if are_sparse else 0])
        if places := self.geography.places:
            return place_names(places, self.inches(np.array([p.xy_m for p in places])), room)
        return station_names([(name, self.inches(xy_m)) for name, xy_m in self.landmarks], room)

    def reach(self, size: tuple[int, int]) -> Image.Image:
        """Opacity for each pixel: solid within reach of a station, with a smooth edge."""
        if size not in self._reaches:
            cell_m = self.surface.grid.cell_m
            # Distance past the edge, in 32nds of a cell, survives enlarging as 8 bits.
            depth = 128 + 32 * (self.surface.reach_m - self.surface.station_distance_m) / cell_m
            coarse = Image.fromarray(np.clip(depth, 0, 255).round().astype(np.uint8))
            per_pixel = max(32 * coarse.width / size[0], 1) * 1.2
            ramp = np.clip((np.arange(256) - 128) / per_pixel + 0.5, 0, 1) * 255
            fine = coarse.resize(size, Image.Resampling.BILINEAR)
            self._reaches[size] = fine.point(ramp.astype(int).tolist())
        return self._reaches[size]
