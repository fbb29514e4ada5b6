"""Where the water is. Ground that we know nothing about counts as land."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from shapely import Geometry

from pipeline.arrays import Flags, Floats
from pipeline.errors import DataError
from pipeline.geo.layers import read_layer, shipped_layer
from pipeline.geo.places import Place, new_york_places
from pipeline.geo.projection import Projection

NEW_YORK = (-74.45, 40.4, -73.45, 41.1)  # well inside the shipped water's edge
CREDIT = "Shoreline: © OpenStreetMap contributors and NYC Department of City Planning"
PIER_M = 40  # radius of the land added round a station in the water
SURROUNDINGS_M = 200_000  # how far past the stations land and water are defined
LATTICE = 768  # cells a side that `is_water` sorts points into


@dataclass(frozen=True)
class Geography:
    """Shapes are shapely geometries in metres."""

    water: Geometry
    region: Geometry
    places: tuple[Place, ...]
    credit: str

    @cached_property
    def land(self) -> Geometry:
        return self.region - self.water

    def is_water(self, xy_m: Floats) -> Flags:
        if self.water.is_empty or len(xy_m) < 10_000:
            return _inside(self.water, xy_m)
        stretch, by_shore = _stretches(self.water, xy_m)
        # No shore crosses a stretch, so one of its points answers for all of them.
        speaker = np.zeros(stretch.max() + 1, int)
        speaker[stretch[~by_shore]] = np.flatnonzero(~by_shore)
        asked = by_shore.copy()
        asked[speaker] = True
        answer = np.zeros(len(xy_m), bool)
        answer[asked] = _inside(self.water, xy_m[asked])
        return np.where(by_shore, answer, answer[speaker[stretch]])


def load_geography(
    projection: Projection, stations_m: Floats, land: Path | None = None
) -> Geography:
    """The shipped shoreline where it applies, or water wherever a `land` file has no polygon."""
    region = shapely.box(
        *stations_m.min(axis=0) - SURROUNDINGS_M, *stations_m.max(axis=0) + SURROUNDINGS_M
    )
    in_new_york = shapely.contains_xy(
        shapely.box(*NEW_YORK), projection.to_degrees(stations_m)
    ).any()
    if land is not None:
        water, credit = region - _own_land(land, projection, stations_m), f"Shoreline: {land.name}"
    elif in_new_york:
        water, credit = shipped_layer("water", projection).geometries[0], CREDIT
    else:
        water, credit = shapely.Polygon(), ""
    places = new_york_places(projection) if in_new_york else ()
    return Geography(_with_piers(water, stations_m), region, places, credit)


def _own_land(path: Path, projection: Projection, stations_m: Floats) -> Geometry:
    parts = shapely.get_parts(read_layer(path, projection).geometries)
    land = shapely.union_all(parts[shapely.get_dimensions(parts) == 2])
    if land.is_empty:
        raise DataError(f"map.land: {path} holds no polygons. Give the land as areas, not lines.")
    ashore = int(_inside(land, stations_m).sum())
    if ashore < len(stations_m) / 2:
        raise DataError(
            f"map.land: only {ashore} of {len(stations_m)} stations stand on the polygons in "
            f"{path}. They must be the land, not the water, and cover the whole system."
        )
    return land


def _with_piers(water: Geometry, stations_m: Floats) -> Geometry:
    afloat = shapely.multipoints(stations_m[_inside(water, stations_m)])
    return water - afloat.buffer(PIER_M, quad_segs=4) if afloat else water


def _inside(area: Geometry, xy_m: Floats) -> Flags:
    shapely.prepare(area)
    return np.asarray(shapely.intersects_xy(area, xy_m[:, 0], xy_m[:, 1]))


def _stretches(water: Geometry, xy_m: Floats) -> tuple[np.ndarray, Flags]:
    """Each point's run of lattice cells between two shores, and whether it is beside a shore."""
    low, high = np.array([[axis.min(), axis.max()] for axis in xy_m.T]).T
    cell_m = max((high - low).max(), 1.0) / LATTICE
    low, high = low - cell_m, high + cell_m

    def cells(points_m: Floats) -> np.ndarray:
        column, row = ((points_m - low) / cell_m).astype(int).T + 1
        return np.asarray(row * width + column)

    width = LATTICE + 5
    shore = shapely.clip_by_rect(water.boundary, *low, *high)
    touched = cells(shapely.get_coordinates(shapely.segmentize(shore, cell_m)))
    beside = np.zeros(width * width, bool)
    beside[touched[:, None] + np.add.outer([-width, 0, width], [-1, 0, 1]).ravel()] = True
    beside[::width] = True  # a run ends with its row
    cell = cells(xy_m)
    return np.cumsum(beside)[cell], beside[cell]
