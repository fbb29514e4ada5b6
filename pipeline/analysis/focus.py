"""The part of the city that a report is about. The model still learns from every station."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from shapely import Geometry

from pipeline.arrays import Flags
from pipeline.counts.counting import WindowCounts
from pipeline.errors import ConfigError, DataError
from pipeline.geo.grid import Bounds
from pipeline.geo.land import PIER_M
from pipeline.geo.layers import LayerSource, read_layer, shipped_layer, source_name
from pipeline.geo.projection import Projection
from pipeline.ingest.labels import name_key

_OFFSHORE_M = 150  # a station this far off a borough's shore is still the borough's
_MARGIN = 0.05  # of the focus's longer side, mapped around it
_LEAST_MARGIN_M = 150


@dataclass(frozen=True, repr=False, eq=False)
class Focus:
    name: str
    shape: Geometry  # in the map's metres
    projection: Projection
    system: WindowCounts

    def __repr__(self) -> str:
        return f"<Focus: {self.name}, with {self.inside.sum():,} of {len(self.inside):,} stations>"

    @cached_property
    def inside(self) -> Flags:
        """For each of the system's stations."""
        return self.holds(self.system.stations)

    @cached_property
    def counts(self) -> WindowCounts:
        """Of the stations inside."""
        return self.system.only(self.inside)

    def holds(self, points: pd.DataFrame) -> Flags:
        xy_m = self.projection.to_metres(*points[["longitude", "latitude"]].to_numpy().T)
        shapely.prepare(self.shape)
        return np.asarray(shapely.intersects_xy(self.shape, xy_m))

    def extent(self, reach_m: float) -> Bounds:
        """In degrees: the part of the focus that its stations reach, and a margin."""
        epsg = self.projection.epsg
        reached = self.counts.stations.to_crs(epsg).total_bounds + reach_m * np.repeat([-1, 1], 2)
        corners = np.reshape(self.shape.intersection(shapely.box(*reached)).bounds, (2, 2))
        margin_m = max(_MARGIN * np.ptp(corners, axis=0).max(), _LEAST_MARGIN_M)
        widened = corners + margin_m * np.array([[-1], [1]])
        (west, south), (east, north) = self.projection.to_degrees(widened).tolist()
        return west, south, east, north

    def describe(self) -> dict[str, Any]:
        """For the manifest."""
        stations = self.counts.stations
        return {"name": self.name, "stations": len(stations), "rides": int(stations["count"].sum())}


def find_focus(
    wanted: LayerSource,
    counts: WindowCounts,
    projection: Projection,
    areas: GeoDataFrame | None = None,
) -> Focus:
    """Text is the name of one of `areas` or of a borough. Anything else is a layer of polygons."""
    if isinstance(wanted, str):
        name, shape = _named(wanted, counts.stations.to_crs(projection.epsg), projection, areas)
    else:
        name, shape = _drawn(wanted, projection)
    focus = Focus(name, shape, projection, counts)
    if not focus.inside.any():
        raise DataError(
            f"focus: no open station lies in {name}. Choose a place with stations, or use "
            "`map.extent` to look at ground beside them."
        )
    return focus


def polygons_of(layer: GeoDataFrame, setting: str, source: LayerSource) -> GeoDataFrame:
    parts = layer.explode()
    polygons = parts[shapely.get_dimensions(parts.geometry) == 2]
    if polygons.empty:
        raise DataError(
            f"{setting}: {source_name(source)} holds no polygons. Give areas, not points or lines."
        )
    return polygons


def _named(
    wanted: str, stations: GeoDataFrame, projection: Projection, areas: GeoDataFrame | None
) -> tuple[str, Geometry]:
    boroughs = shipped_layer("borough", projection).set_index("name").geometry
    own = GeoSeries() if areas is None else areas.set_index("area").geometry
    for name in _matches(wanted, own):
        return f"area {name}" if name.isdigit() else name, own[name]
    for name in _matches(wanted, boroughs):
        return name, _with_piers(boroughs, name, stations.geometry)
    known = [*own.index, *boroughs.index]
    like = [name for name in known if _key(wanted) in _key(name)]
    like = like[:8] or get_close_matches(wanted.title(), known, 5)
    hint = f" Did you mean {' or '.join(map(repr, like))}?" if like else ""
    raise ConfigError(
        f"focus: {wanted!r} is not a New York borough, a name in `areas` or a polygon file.{hint}"
    )


def _matches(wanted: str, shapes: GeoSeries) -> list[str]:
    return [wanted] if wanted in shapes else [n for n in shapes.index if _key(n) == _key(wanted)]


def _key(name: str) -> str:
    return name_key(name).removeprefix("the ")


def _with_piers(boroughs: GeoSeries, name: str, points: GeoSeries) -> Geometry:
    afloat = points.drop(points.index[points.sindex.query(boroughs, "intersects")[1]])
    point, borough = boroughs.sindex.nearest(afloat, max_distance=_OFFSHORE_M)
    piers = afloat.iloc[point[boroughs.index[borough] == name]].buffer(PIER_M)
    return shapely.union_all([boroughs[name], *piers])


def _drawn(source: LayerSource, projection: Projection) -> tuple[str, Geometry]:
    """Named by its `name` property if all features agree, and otherwise after its file."""
    layer = read_layer(source, projection)
    names = layer.filter(regex="(?i)^name$").stack().dropna().astype(str).str.strip().unique()
    file = (
        Path(source).stem.replace("_", " ") if isinstance(source, str | Path) else "the chosen area"
    )
    name = names[0] if len(names) == 1 and names[0] else file
    return name, polygons_of(layer, "focus", source).union_all()
