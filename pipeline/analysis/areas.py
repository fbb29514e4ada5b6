"""Totals for the polygons of a user's file. They come from stations, never from the surface."""

import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from shapely import Geometry

from pipeline.counts.counting import WindowCounts
from pipeline.demand.surface import Surface
from pipeline.errors import ConfigError, DataError
from pipeline.geo.layers import LayerSource, read_layer, source_name
from pipeline.geo.projection import Projection

OUTSIDE = "Outside every area"


def read_areas(source: LayerSource, name: str | None, projection: Projection) -> GeoDataFrame:
    """`area` and its shape in metres. Polygons that share a name are one area."""
    layer = read_layer(source, projection)
    properties = pd.DataFrame(layer.drop(columns=layer.geometry.name))
    key = _property(properties, name, "areas.name", source) if name else _likeliest(properties)
    parts = GeoDataFrame({"area": _names(properties, key)}, geometry=layer.geometry).explode()
    polygons = parts[shapely.get_dimensions(parts.geometry) == 2]
    if polygons.empty:
        raise DataError(
            f"areas.file: {source_name(source)} holds no polygons. Give areas, not points or lines."
        )
    return polygons.dissolve("area", sort=False, as_index=False)


def area_table(
    counts: WindowCounts, surface: Surface, areas: GeoDataFrame, walk_m: float = 400
) -> GeoDataFrame:
    """Busiest first. Each station counts once, so the rows add up to the stations' totals."""
    stations, outside = counts.stations.to_crs(areas.crs), len(areas)
    sums = stations[["count", "returns", "departures"]].assign(
        stations=1, open_days=stations["open_days"]
    )
    totals = sums.groupby(_homes(areas, stations.geometry)).sum()
    table = areas.join(totals.reindex(totals.index.union(areas.index), fill_value=0), how="right")
    table["area"] = table["area"].fillna(OUTSIDE)
    table["per_station_day"] = (table["count"] / table.pop("open_days")).round(2)
    land = _less(areas.geometry, surface.geography.water)
    walk = stations.buffer(walk_m).union_all()
    table["land_km2"] = (land.area / 1e6).round(4)
    table["share_within_walk"] = (_area_within(land, walk) / land.area).round(4)
    ranks = table[["count", "stations"]].abs().assign(named=table.index != outside)
    order = ranks.sort_values(["named", "count", "stations"], ascending=False).index
    return table.loc[order].reset_index(drop=True).to_crs(4326)


def _property(properties: pd.DataFrame, wanted: str, setting: str, source: LayerSource) -> str:
    keys = {str(key).casefold(): key for key in properties.columns}
    if wanted.casefold() not in keys:
        known = ", ".join(map(str, keys.values())) or "none"
        raise ConfigError(
            f"{setting}: {source_name(source)} has no property {wanted!r}. It has: {known}."
        )
    return str(keys[wanted.casefold()])


def _likeliest(properties: pd.DataFrame) -> str | None:
    """One that tells nearly all features apart: by choice called a name, or else text."""
    distinct = properties.astype(str).nunique(dropna=False)

    def merit(key: str) -> tuple[bool, bool, int]:
        is_text = pd.api.types.is_string_dtype(properties[key].dropna())
        return "name" in str(key).casefold(), is_text, distinct[key]

    return max(distinct.index[distinct >= 0.8 * len(properties)], key=merit, default=None)


def _names(properties: pd.DataFrame, key: str | None) -> pd.Series:
    numbered = pd.Series([f"Area {n + 1}" for n in range(len(properties))], properties.index)
    if key is None:
        return numbered
    names = properties[key].convert_dtypes().astype("string").fillna("").str.strip()
    return names.where(names != "", numbered).astype(str)


def _homes(areas: GeoDataFrame, points: GeoSeries) -> pd.Series:
    """The smallest area that holds each point, or one past the last area."""
    pairs = areas.assign(size=areas.geometry.area).sjoin(GeoDataFrame(geometry=points))
    smallest = pairs.reset_index().sort_values(["size", "index"]).groupby("index_right")["index"]
    return smallest.first().reindex(points.index, fill_value=len(areas))


def _less(shapes: GeoSeries, water: Geometry) -> GeoSeries:
    shapely.prepare(water)
    land, wet = shapes.copy(), shapely.intersects(water, shapes)
    land[wet] = shapes[wet].difference(water)
    return land


def _area_within(shapes: GeoSeries, region: Geometry) -> pd.Series:
    shapely.prepare(region)
    inside = shapely.contains(region, shapes)
    partly = shapely.intersects(region, shapes) & ~inside
    area_m2 = shapes.area * inside
    area_m2[partly] = shapes[partly].intersection(region).area
    return area_m2
