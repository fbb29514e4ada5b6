"""Totals for the polygons of a user's file. They come from stations, never from the surface."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
from shapely import Geometry

from pipeline.arrays import Floats, Ints
from pipeline.counts.station_counts import StationCounts
from pipeline.demand.network import Network
from pipeline.demand.tables import Columns
from pipeline.errors import ConfigError, DataError
from pipeline.geo.layers import Geometries, Layer, read_layer

OUTSIDE = "Outside every area"


def area_table(
    path: Path,
    key: str | None,
    walk_m: float,
    counts: StationCounts,
    network: Network,
    water: Geometry,
) -> Columns:
    """Busiest first. Each station counts once, so the rows add up to the stations' totals."""
    names, shapes = _areas(read_layer(path, network.projection), key, path)
    home = _homes(shapes, network.xy_m)
    land = _less(shapes, water)
    land_m2 = np.append(shapely.area(land), np.nan)
    near_m2 = np.append(_area_within(land, network.xy_m, walk_m), np.nan)

    def total(values: Ints | None) -> Ints:
        return np.bincount(home, values, len(names) + 1).astype(int)

    stations, count = total(None), total(counts.count)
    with np.errstate(invalid="ignore"):
        table: Columns = {
            "area": [*names, OUTSIDE],
            "count": count,
            "returns": total(counts.daily_returns.sum(axis=0)),
            "departures": total(counts.daily_departures.sum(axis=0)),
            "stations": stations,
            "per_station_day": (count / total(counts.open_days)).round(2),
            "land_km2": (land_m2 / 1e6).round(4),
            "share_within_walk": (near_m2 / land_m2).round(4),
        }
    order = np.lexsort((-stations[:-1], -np.abs(count[:-1]))).tolist()
    order += [len(names)] * bool(stations[-1])
    return {name: np.asarray(column, object)[order].tolist() for name, column in table.items()}


def _areas(layer: Layer, key: str | None, path: Path) -> tuple[list[str], Geometries]:
    """Polygons that share a name are one area."""
    key = _chosen_key(layer, key, path) if key else _likeliest_key(layer)
    parts, feature = shapely.get_parts(layer.geometries, return_index=True)
    is_polygon = shapely.get_dimensions(parts) == 2
    if not is_polygon.any():
        raise DataError(f"areas.file: {path} holds no polygons. Give areas, not points or lines.")
    groups = defaultdict(list)
    for part, row in zip(parts[is_polygon], feature[is_polygon].tolist(), strict=True):
        value = layer.properties[row].get(key)
        name = "" if value is None else str(value).strip()
        groups[
            name.removesuffix(".0") if isinstance(value, float) else name or f"Area {row + 1}"
        ].append(part)
    return list(groups), np.array([shapely.union_all(own) for own in groups.values()])


def _chosen_key(layer: Layer, key: str, path: Path) -> str:
    keys = {name.casefold(): name for name in layer.properties[0]}
    if key.casefold() not in keys:
        known = ", ".join(keys.values()) or "none"
        raise ConfigError(f"areas.name: {path} has no property {key!r}. It has: {known}.")
    return keys[key.casefold()]


def _likeliest_key(layer: Layer) -> str:
    """One that tells nearly all features apart: by choice called a name, or else text."""

    def merit(key: str) -> tuple[bool, bool, int]:
        values = [row[key] for row in layer.properties]
        return "name" in key.casefold(), isinstance(values[0], str), len({*map(str, values)})

    distinct = (k for k in layer.properties[0] if merit(k)[2] >= 0.8 * len(layer.properties))
    return max(distinct, key=merit, default="")


def _homes(shapes: Geometries, xy_m: Floats) -> Ints:
    """The smallest area that holds each station, or one past the last area."""
    by_size = np.argsort(shapely.area(shapes), kind="stable")
    rank, station = shapely.STRtree(shapely.points(xy_m)).query(shapes[by_size], "intersects")
    best = np.full(len(xy_m), len(shapes))
    np.minimum.at(best, station, rank)
    return np.asarray(np.append(by_size, len(shapes))[best])


def _less(shapes: Geometries, water: Geometry) -> Geometries:
    shapely.prepare(water)
    land, wet = shapes.copy(), shapely.intersects(water, shapes)
    land[wet] = shapely.difference(shapes[wet], water)
    return land


def _area_within(shapes: Geometries, xy_m: Floats, walk_m: float) -> Floats:
    """The square metres of each shape within a straight line's `walk_m` of any station."""
    near = shapely.union_all(shapely.buffer(shapely.points(xy_m), walk_m, quad_segs=16))
    shapely.prepare(near)
    inside = shapely.contains(near, shapes)
    partly = shapely.intersects(near, shapes) & ~inside
    area_m2: Floats = shapely.area(shapes) * inside
    area_m2[partly] = shapely.area(shapely.intersection(shapes[partly], near))
    return area_m2
