"""The ground under every layer, in print and in the report: frames, shore, painted land and names.

Positions are the map's metres.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import contourpy
import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from shapely import Geometry

from pipeline.arrays import Flags, Floats
from pipeline.demand.surface import Surface
from pipeline.geo.grid import Bounds
from pipeline.geo.layers import shipped_layer
from pipeline.render.overlays import Overlay

GROUND, WATER, SHORE, FRAME = "#e8e7e3", "#cfe0ea", "#8fa9ba", "#9aa3ac"
OVER_TILES = 0.6  # the surface's opacity where a base map should show through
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
    overlays: tuple[Overlay, ...] = ()
    focus: Geometry | None = None
    has_tiles: bool = False  # which have names of their own

    @cached_property
    def stations_m(self) -> Floats:
        return np.asarray(shapely.get_coordinates(self.surface.stations.geometry))

    @cached_property
    def subway(self) -> GeoDataFrame:
        """New York's stops on the map. Platforms of one name that adjoin count as one stop."""
        surface = self.surface
        if self.has_tiles or not surface.geography.is_new_york:
            return GeoDataFrame({"name": []}, geometry=[])
        stops = shipped_layer("subway", surface.grid.projection)
        first, second = stops.sindex.query(stops.geometry, "dwithin", distance=200)
        twins = (first < second) & (stops["name"].array[first] == stops["name"].array[second])
        return stops.drop(index=second[twins]).clip(surface.grid.bounds_m, sort=True)

    @property
    def subway_m(self) -> Floats:
        return np.asarray(shapely.get_coordinates(self.subway.geometry))

    @cached_property
    def painted(self) -> Geometry:
        """The surface's shown cells, with a smooth edge."""
        water = water_within(self.surface, self.surface.grid.bounds_m)
        return self.region(self.surface.inside_m) - water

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
        """What may be named, the best of each kind first. For stations that is the busiest."""
        stations = self.surface.stations
        stations = stations.iloc[np.argsort(-stations["count"].abs().to_numpy(), kind="stable")]
        if self.focus:
            stations = stations[stations.intersects(self.focus)]
        rows: list[tuple[object, ...]] = [
            (p.name, p.kind, *p.xy_m, p.angle) for p in self.surface.geography.places
        ]
        for kind, points in (("subway", self.subway), ("station", stations)):
            xy_m = shapely.get_coordinates(points.geometry)
            rows += [(name, kind, *xy, 0) for name, xy in zip(points["name"], xy_m, strict=True)]
        ours = pd.DataFrame(rows, columns=NAME_COLUMNS)[: 0 if self.has_tiles else None]
        return pd.concat([ours, *(overlay.names() for overlay in self.overlays)], ignore_index=True)


def page_scale(size_m: Floats) -> float:
    """Metres to the inch of a page's one map. A wide one may be wider, for it has fewer pixels."""
    return float((size_m / (7.8 if size_m[0] > 1.4 * size_m[1] else 6.6, 8.6)).max())


@lru_cache(4)
def water_within(surface: Surface, bounds_m: Bounds) -> Geometry:
    """Cut a little beyond the bounds, and without wiggles too small to see."""
    side_m = max(bounds_m[2] - bounds_m[0], bounds_m[3] - bounds_m[1])
    around = shapely.box(*np.add(bounds_m, side_m / 100 * np.array([-1, -1, 1, 1])))
    water = shapely.intersection(surface.geography.water, around)
    return shapely.simplify(water, side_m / 2500, preserve_topology=False)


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
        frame = Frame("", (west, north - height, west + width, north), left, top)
        frames.append(
            replace(frame, name=largest_place(surface, frame) or _busiest_station(surface, frame))
        )
    return tuple(frames)


def largest_place(surface: Surface, frame: Frame) -> str:
    places = (place for place in surface.geography.places if place.kind != "water")
    return next((place.name for place in places if frame.holds(np.array([place.xy_m]))[0]), "")


def _busiest_station(surface: Surface, frame: Frame) -> str:
    stations = surface.stations[frame.holds(shapely.get_coordinates(surface.stations.geometry))]
    return f"Around {stations['name'][stations['count'].abs().idxmax()]}" if len(stations) else ""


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
