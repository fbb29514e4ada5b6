"""Where the water is. Ground that we know nothing about counts as land."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely import Geometry

from pipeline.arrays import Flags, Floats
from pipeline.errors import DataError
from pipeline.geo.grid import Grid
from pipeline.geo.layers import LayerSource, read_layer, shipped_layer, source_name
from pipeline.geo.places import Place, new_york_places, towns_around
from pipeline.geo.projection import Projection

NEW_YORK = (-74.45, 40.4, -73.45, 41.1)  # well inside the shipped water's edge
CREDIT = "Shoreline: © OpenStreetMap contributors and NYC Department of City Planning"
BESIDE = 0.4  # of the reach: how far past the outermost stations ground is trusted to be land
PIER_M = 40  # radius of the land added round a station in the water
SURROUNDINGS_M = 200_000  # how far past the stations land and water are defined


@dataclass(frozen=True)
class Geography:
    """Shapes are shapely geometries in metres."""

    water: Geometry
    region: Geometry
    places: tuple[Place, ...]
    credit: str
    is_new_york: bool = False

    @cached_property
    def land(self) -> Geometry:
        return self.region - self.water

    def is_water(self, xy_m: Floats) -> Flags:
        return _inside(self.water, xy_m)

    def inside_m(
        self, grid: Grid, stations_m: Floats, distance_m: Floats, reach_m: float
    ) -> Floats:
        """How far each cell lies inside the edge of the ground to paint; negative outside it.

        That is the ground within reach, given each cell's distance from a station. But where no
        shore is known, what lies past the outermost stations may well be a lake.
        """
        if not self.water.is_empty:
            return reach_m - distance_m
        links, among = _links(stations_m, reach_m), among_stations(stations_m, reach_m)
        outside = distance_m <= reach_m + 4 * grid.cell_m  # further cells are settled already
        centres_m = grid.centres_m.reshape(*grid.shape, 2)
        beyond_m = np.where(outside, 0, distance_m)
        outside[outside] = ~_inside(among, centres_m[outside])
        along_m = shapely.get_coordinates(shapely.segmentize(links, reach_m / 12))
        beyond_m[outside] = KDTree(np.vstack([stations_m, along_m])).query(centres_m[outside])[0]
        return np.asarray(np.minimum(reach_m - distance_m, BESIDE * reach_m - beyond_m))


def load_geography(
    projection: Projection, stations_m: Floats, land: LayerSource | None = None
) -> Geography:
    """The shipped shoreline where it applies, or water wherever a `land` file has no polygon."""
    region = shapely.box(
        *stations_m.min(axis=0) - SURROUNDINGS_M, *stations_m.max(axis=0) + SURROUNDINGS_M
    )
    in_new_york = shapely.contains_xy(
        shapely.box(*NEW_YORK), projection.to_degrees(stations_m)
    ).any()
    if land is not None:
        water = region - _own_land(land, projection, stations_m)
        credit = f"Shoreline: {Path(land).name}" if isinstance(land, str | Path) else ""
    elif in_new_york:
        water, credit = shipped_layer("water", projection).geometry[0], CREDIT
    else:
        water, credit = shapely.Polygon(), ""
    places = towns_around(projection, stations_m)
    if in_new_york:
        own = new_york_places(projection)
        places = (*own, *(place for place in places if place.kind == "locality"))
    return Geography(_with_piers(water, stations_m), region, places, credit, bool(in_new_york))


def among_stations(stations_m: Floats, reach_m: float) -> Geometry:
    """The ground that neighbouring stations enclose. It is empty if they stand in a row."""
    enclosed = shapely.polygonize(_links(stations_m, reach_m))
    return shapely.coverage_union_all(shapely.get_parts(enclosed))


def _links(stations_m: Floats, reach_m: float) -> Any:
    """Lines between neighbouring stations whose reaches meet."""
    links = shapely.get_parts(
        shapely.delaunay_triangles(shapely.multipoints(stations_m), only_edges=True)
    )
    return links[shapely.length(links) <= 2 * reach_m]


def _own_land(source: LayerSource, projection: Projection, stations_m: Floats) -> Geometry:
    parts, name = shapely.get_parts(read_layer(source, projection).geometry), source_name(source)
    land = shapely.union_all(parts[shapely.get_dimensions(parts) == 2])
    if land.is_empty:
        raise DataError(f"map.land: {name} holds no polygons. Give the land as areas, not lines.")
    ashore = int(_inside(land, stations_m).sum())
    if ashore < len(stations_m) / 2:
        raise DataError(
            f"map.land: only {ashore} of {len(stations_m)} stations stand on the polygons in "
            f"{name}. They must be the land, not the water, and cover the whole system."
        )
    return land


def _with_piers(water: Geometry, stations_m: Floats) -> Geometry:
    afloat = shapely.multipoints(stations_m[_inside(water, stations_m)])
    return water - afloat.buffer(PIER_M, quad_segs=4) if afloat else water


def _inside(area: Geometry, xy_m: Floats) -> Flags:
    shapely.prepare(area)
    return np.asarray(shapely.intersects_xy(area, xy_m[:, 0], xy_m[:, 1]))
