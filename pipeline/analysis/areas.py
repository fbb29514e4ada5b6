"""Totals for the polygons of a user's file. They come from stations, never from the surface."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from scipy.spatial import KDTree
from shapely import Geometry

from pipeline.analysis.focus import Focus, polygons_of
from pipeline.analysis.residents import from_property, from_table
from pipeline.counts.counting import WindowCounts
from pipeline.demand.surface import Surface
from pipeline.errors import ConfigError
from pipeline.geo.layers import LayerSource, read_layer, shipped_layer, source_name
from pipeline.geo.projection import Projection

OUTSIDE = "Outside every area"
_COUNTS = ["count", "returns", "departures"]
# In a park or an airport, a rate per resident means nothing.
_LEAST_RESIDENTS = 100
_LEAST_DENSITY = 0.02  # of the median area's
_SLIVER = 0.05  # of an area: two files seldom draw one border alike
_LEAST_WITH_DOCKS = 0.8  # of an area's stations, for its docks to be added up
_ABROAD_M = 500  # a station further than this from every borough is not in New York


def read_areas(
    source: LayerSource,
    name: str | None,
    projection: Projection,
    residents: str | Mapping[str, Any] | None = None,
) -> GeoDataFrame:
    """`area` and its shape in metres. Polygons that share a name are one area.

    `residents` is a property, or the `file`, `key` and `column` of a table to join.
    """
    layer = read_layer(source, projection)
    properties = pd.DataFrame(layer.drop(columns="geometry"))
    key = _property(properties, name, "areas.name", source) if name else _likeliest(properties)
    layer = layer[["geometry"]].assign(area=_names(properties, key))
    areas = polygons_of(layer, "areas.file", source).dissolve("area", sort=False)
    if isinstance(residents, str):
        key = _property(properties, residents, "areas.residents", source)
        people = from_property(properties, key, source_name(source))
    elif residents:
        people = from_table(properties, layer["area"], residents)
    else:
        return areas.reset_index()
    return areas.assign(residents=people.groupby(layer["area"]).sum(skipna=False)).reset_index()


def area_table(
    counts: WindowCounts,
    surface: Surface,
    areas: GeoDataFrame,
    walk_m: float = 400,
    focus: Focus | None = None,
    homes: GeoDataFrame | None = None,
) -> GeoDataFrame:
    """Busiest first. Each station counts once, so the rows add up to the stations' totals.

    `homes` are points with `residents`, in place of New York's.
    """
    everywhere = counts.stations.to_crs(areas.crs)
    stations = everywhere[focus.inside] if focus else everywhere
    if focus:
        areas = _within(areas, focus.shape, stations.geometry)
    totals = _totals(areas, stations, counts)
    land = _less(areas.geometry, surface.geography.water)
    walk = _walkable(everywhere.geometry, walk_m, areas)
    on_foot = _area_within(land, walk) / land.area
    living = _living(areas, homes, everywhere.geometry, walk_m, surface.grid.projection)
    residents = areas.get("residents", living["residents"]).round()
    density = residents.where(residents >= _LEAST_RESIDENTS) / land.area
    thousands = residents.where(density >= _LEAST_DENSITY * density.median()) / 1000
    near_home = (living["near"] / living["residents"]).fillna(on_foot).where(thousands > 0)
    table = areas[["area", "geometry"]].join(totals[[*_COUNTS, "stations"]], how="right")
    table = table.fillna({"area": OUTSIDE}).assign(
        per_station_day=(totals["count"] / totals["open_days"]).round(2),
        land_km2=(land.area / 1e6).round(4),
        share_within_walk=on_foot.round(4),
        docks=totals["docks"].round().astype("Int64"),
        residents=residents.astype("Int64"),
        rides_per_1000_residents=(totals["rides_a_day"] / thousands).round(2),
        docks_per_1000_residents=(totals["docks"] / thousands).round(2),
        residents_within_walk=near_home.round(4),
    )
    ranks = table[["count", "stations"]].abs().assign(named=table.index < len(areas))
    order = ranks.sort_values(["named", "count", "stations"], ascending=False).index
    return table.loc[order].reset_index(drop=True).to_crs(4326)


def _totals(areas: GeoDataFrame, stations: GeoDataFrame, counts: WindowCounts) -> pd.DataFrame:
    """A row for each area, and one more if any station lies outside them all."""
    rides = stations[["returns", "departures"] if counts.measure == "net" else ["count"]]
    sums = stations[[*_COUNTS, "open_days", "capacity"]].assign(
        stations=1,
        with_docks=stations["capacity"].notna(),
        rides_a_day=rides.sum(axis=1) / len(counts.window.dates),
    )
    totals = sums.groupby(_area_of(stations.geometry, areas)).sum()
    totals = totals.reindex(totals.index.union(areas.index), fill_value=0)
    is_known = totals["with_docks"] >= _LEAST_WITH_DOCKS * totals["stations"]
    return totals.assign(docks=totals["capacity"].where(is_known & sums["with_docks"].any()))


def _within(areas: GeoDataFrame, focus: Geometry, stations: GeoSeries) -> GeoDataFrame:
    """An area that the focus cuts keeps the part inside, whose own residents are not known."""
    share = _area_within(areas.geometry, focus) / areas.geometry.area
    kept = areas[(share > _SLIVER) | areas.index.isin(_area_of(stations, areas))].copy()
    cut = kept.index[share[kept.index] < 1 - _SLIVER]
    kept.loc[cut, "geometry"] = kept.geometry[cut].intersection(focus).buffer(0)
    kept.loc[cut, kept.columns.intersection(["residents"])] = float("nan")
    return kept.reset_index(drop=True)


def _living(
    areas: GeoDataFrame,
    homes: GeoDataFrame | None,
    stations: GeoSeries,
    walk_m: float,
    projection: Projection,
) -> pd.DataFrame:
    """Each area's `residents`, and those of them `near` a station. Missing where not known."""
    is_known = pd.Series(True, areas.index)
    if homes is None:
        homes = shipped_layer("residents", projection)
        is_known = _in_new_york(areas, stations, projection)
    distance_m, _ = KDTree(stations.get_coordinates()).query(homes.get_coordinates())
    people = homes[["residents"]].assign(near=homes["residents"] * (distance_m <= walk_m))
    sums = people.astype(float).groupby(_area_of(homes.geometry, areas)).sum()
    return sums.reindex(areas.index, fill_value=0).where(is_known, axis=0)


def _in_new_york(areas: GeoDataFrame, stations: GeoSeries, projection: Projection) -> pd.Series:
    boroughs = shipped_layer("borough", projection).geometry
    ashore = stations.sindex.query(boroughs, "dwithin", distance=_ABROAD_M)[1]
    abroad = areas.sindex.query(stations.drop(stations.index[ashore]), "intersects")[1]
    touching = areas.sindex.query(boroughs, "intersects")[1]
    return pd.Series(areas.index.isin(touching) & ~areas.index.isin(abroad), areas.index)


def _walkable(stations: GeoSeries, walk_m: float, areas: GeoDataFrame) -> Geometry:
    near = stations.dwithin(shapely.box(*areas.total_bounds), walk_m)
    return stations[near].buffer(walk_m).union_all()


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


def _area_of(points: GeoSeries, areas: GeoDataFrame) -> pd.Series:
    """The smallest area that holds each point, or one past the last area."""
    by_size = areas.geometry[areas.geometry.area.sort_values(kind="stable").index]
    area, point = points.sindex.query(by_size, "intersects")
    smallest = pd.Series(by_size.index[area]).groupby(points.index[point]).first()
    return smallest.reindex(points.index, fill_value=len(areas))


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
