"""The ground under every layer, in print and in the report: frames, shore, painted land and names.

Positions are the map's metres.
"""

from dataclasses import dataclass
from functools import cached_property

import contourpy
import numpy as np
import pandas as pd
import shapely
from shapely import Geometry

from pipeline.arrays import Flags, Floats
from pipeline.demand.surface import Surface
from pipeline.geo.grid import Bounds

GROUND, WATER, SHORE, FRAME = "#e8e7e3", "#cfe0ea", "#8fa9ba", "#9aa3ac"
OVER_TILES = 0.72  # the surface's opacity where a base map should show through
APART_M = 4000  # unpainted ground that separates two towns
MOST_FRAMES, MOST_FILLED = 4, 0.15  # the second is the share of the map that the towns may take
NAME_COLUMNS = ["text", "kind", "east_m", "north_m", "angle"]

Cells = tuple[slice, slice]  # rows and columns of the grid


@dataclass(frozen=True)
class Frame:
    """A rectangle of ground, and how far right and down it lies among the other frames."""

    name: str
    bounds_m: Bounds
    left_m: float = 0
    top_m: float = 0

    @property
    def size_m(self) -> Floats:
        return np.subtract(self.bounds_m[2:], self.bounds_m[:2])

    def holds(self, xy_m: Floats) -> Flags:
        return np.asarray(((xy_m >= self.bounds_m[:2]) & (xy_m <= self.bounds_m[2:])).all(axis=1))


@dataclass(frozen=True, eq=False)
class Basemap:
    surface: Surface

    @cached_property
    def stations_m(self) -> Floats:
        return np.asarray(shapely.get_coordinates(self.surface.stations.geometry))

    @cached_property
    def inside_m(self) -> Floats:
        """How far each cell lies inside the edge of the painted ground."""
        return self.surface.reach_m - self.surface.station_distance_m

    @cached_property
    def water(self) -> Geometry:
        """Cut a little beyond the map, and without wiggles too small to see."""
        grid = self.surface.grid
        around = np.add(grid.bounds_m, 4 * grid.cell_m * np.array([-1, -1, 1, 1]))
        water = shapely.intersection(self.surface.geography.water, shapely.box(*around))
        return shapely.simplify(water, grid.cell_m / 6, preserve_topology=False)

    @cached_property
    def painted(self) -> Geometry:
        """The surface's shown cells, with a smooth edge."""
        return self.region(self.inside_m) - self.water

    def region(self, band: Floats) -> Geometry:
        """Where the band is above zero."""
        grid = self.surface.grid
        east, north = (
            np.pad(axis, 1) + np.r_[axis[0] - step, np.zeros_like(axis), axis[-1] + step]
            for axis, step in zip(grid.axes_m, (grid.cell_m, -grid.cell_m), strict=True)
        )
        contours = contourpy.contour_generator(east, north, np.pad(band, 1, "edge"))
        rings = (
            np.split(xy, ends[1:-1]) for xy, ends in zip(*contours.filled(0, np.inf), strict=True)
        )
        shapes = shapely.MultiPolygon([(outer, holes) for outer, *holes in rings])
        return shapely.make_valid(shapes, method="structure", keep_collapsed=False)

    @cached_property
    def frames(self) -> tuple[Frame, ...]:
        return frames_of(self.surface)

    @cached_property
    def size_m(self) -> Floats:
        """The width and height that the frames take together."""
        return np.asarray(
            np.max([np.add(f.size_m, (f.left_m, f.top_m)) for f in self.frames], axis=0)
        )

    @cached_property
    def names(self) -> pd.DataFrame:
        """What may be named, best first: places, then stations from the busiest down."""
        places = [(p.name, p.kind, *p.xy_m, p.angle) for p in self.surface.geography.places]
        stations = self.surface.stations
        order = np.argsort(-stations["count"].abs().to_numpy(), kind="stable")
        named = zip(stations["name"].to_numpy()[order], self.stations_m[order], strict=True)
        docks = [(name, "station", *xy, 0) for name, xy in named]
        return pd.DataFrame([*places, *docks], columns=NAME_COLUMNS)


def frames_of(surface: Surface) -> tuple[Frame, ...]:
    """One frame for most systems. Far-apart towns get one each, since one would be mostly empty.

    The tallest town stands beside a stack of the others.
    """
    shown, grid = surface.shown, surface.grid
    whole = (slice(0, shown.shape[0]), slice(0, shown.shape[1]))
    towns = _towns(shown, whole, gap=max(int(APART_M / grid.cell_m), 6))
    filled = sum(shown[cells].size for cells in towns) / shown.size
    if not (1 < len(towns) <= MOST_FRAMES and filled < MOST_FILLED):
        return (Frame("", grid.bounds_m),)
    towns.sort(key=lambda cells: -shown[cells].shape[0])
    heights, widths = np.array([shown[cells].shape for cells in towns]).T * grid.cell_m
    gap_m, stack_m = 0.015 * heights[0], widths[1:].max()
    if towns[1][1].start < towns[0][1].start:  # the stack lies to the west
        lefts = [stack_m + gap_m, *stack_m - widths[1:]]
    else:
        lefts = [0, *[widths[0] + gap_m] * (len(towns) - 1)]
    tops = [0, 0, *np.cumsum(heights[1:-1] + gap_m)]
    frames = []
    for (rows, columns), *box in zip(towns, lefts, tops, widths, heights, strict=True):
        left, top, width, height = map(float, box)
        west = grid.west_m + columns.start * grid.cell_m
        north = grid.north_m - rows.start * grid.cell_m
        frames.append(Frame("", (west, north - height, west + width, north), left, top))
    return tuple(frames)


def _towns(shown: Flags, cells: Cells, gap: int) -> list[Cells]:
    """Cut along wide empty strips until none is left, and trim each piece to a narrow margin."""
    trimmed = []
    for axis, span in enumerate(cells):
        used = np.flatnonzero(shown[cells].any(axis=1 - axis)) + span.start
        if not len(used):
            return []
        runs = np.split(used, np.flatnonzero(np.diff(used) > gap) + 1)
        spans = [slice(max(run[0] - gap // 6, 0), run[-1] + 1 + gap // 6) for run in runs]
        if len(runs) > 1:
            pieces = [(cells[0], part) if axis else (part, cells[1]) for part in spans]
            return [town for piece in pieces for town in _towns(shown, piece, gap)]
        trimmed += spans
    return [(trimmed[0], trimmed[1])]
