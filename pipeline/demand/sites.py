"""Candidate sites: read from a user's file, and scored by the model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from pipeline.arrays import Flags, Floats, Ints
from pipeline.demand.mapping import quantile_name
from pipeline.demand.model import DemandModel
from pipeline.demand.network import Network, Places
from pipeline.errors import DataError
from pipeline.geo.layers import read_features
from pipeline.ingest.tables import Table, find_columns, read_table

MOST_SITES = 1_000_000
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_POSITION = {
    "longitude": ("longitude", "lon", "lng", "long", "x"),
    "latitude": ("latitude", "lat", "y"),
}
_CAPACITY = {"capacity": ("capacity", "docks")}
_SAME_REGION_M = 200_000


@dataclass(frozen=True)
class SiteScores:
    """Rides are per day. Every array has a row for each candidate, in the file's order."""

    candidates: Table
    xy_m: Floats
    expected: Floats
    quantiles: dict[str, Floats]
    threshold: float
    chance: Floats
    rank: Ints
    nearest_station: Ints
    nearest_station_m: Floats
    extrapolated: Flags


def read_candidates(path: Path) -> Table:
    table = _from_layer(path) if _is_layer(path.name) else read_table(path, _POSITION, _CAPACITY)
    if not 0 < len(table.rows) <= MOST_SITES:
        raise DataError(f"{path} has {len(table.rows):,} candidates. Give 1 to {MOST_SITES:,}.")
    return table


def score_sites(
    model: DemandModel, candidates: Table, reach_m: float, threshold: float
) -> SiteScores:
    """Each candidate is scored alone, as the only station added to today's network."""
    xy_m, capacity = _positions_m(candidates, model.network), candidates.numbers("capacity")
    _refuse(candidates, capacity <= 0, "capacity must be above zero. Leave it empty if unknown")
    forecast = model.forecast(model.predict(Places(model.network, xy_m, "sites", capacity)))
    expected = forecast.expected()
    distance_m, nearest = model.network.tree.query(xy_m)
    return SiteScores(
        candidates=candidates,
        xy_m=xy_m,
        expected=expected,
        quantiles={quantile_name(level): forecast.quantile(level) for level in QUANTILES},
        threshold=threshold,
        chance=forecast.chance_above(threshold),
        rank=np.argsort(np.argsort(-expected, kind="stable")) + 1,
        nearest_station=nearest,
        nearest_station_m=distance_m,
        extrapolated=distance_m > reach_m,
    )


def _is_layer(name: str) -> bool:
    return name.lower().endswith((".geojson", ".json", ".gpkg", ".shp"))


def _from_layer(path: Path) -> Table:
    """A layer's features as rows; a lot's outline stands for a point inside it."""
    shapes, properties = read_features(path)
    degrees = shapely.get_coordinates(shapely.point_on_surface(shapes)).tolist()
    replaced = find_columns(list(properties[0]), _POSITION).values()
    names = [name for column, name in enumerate(properties[0]) if column not in replaced]
    rows = tuple(
        tuple("" if value is None else str(value) for value in (*position, *map(row.get, names)))
        for position, row in zip(degrees, properties, strict=True)
    )
    header = (*_POSITION, *names)
    fields = find_columns(header, _POSITION | _CAPACITY)
    return Table(str(path), header, rows, tuple(range(1, len(rows) + 1)), fields)


def _positions_m(table: Table, network: Network) -> Floats:
    longitude, latitude = table.numbers("longitude"), table.numbers("latitude")
    _refuse(table, np.isnan(longitude + latitude), "the position is missing. Fill it in")

    def is_near(xy_m: Floats) -> Flags:
        return np.asarray(np.hypot(*(xy_m - network.xy_m.mean(axis=0)).T) < _SAME_REGION_M)

    xy_m = network.projection.to_metres(longitude, latitude)
    if (far := ~is_near(xy_m)).any():
        swapped = far & is_near(network.projection.to_metres(latitude, longitude))
        _refuse(table, swapped, "latitude and longitude are swapped. Exchange them")
        limit = f"{_SAME_REGION_M / 1000:g} km"
        _refuse(table, far, f"this is over {limit} from the stations. Give degrees, west negative")
    return xy_m


def _refuse(table: Table, bad: Flags, problem: str) -> None:
    if bad.any():
        more = f" (and {bad.sum() - 1:,} more)" if bad.sum() > 1 else ""
        unit = "feature" if _is_layer(table.name) else "line"
        raise DataError(f"{table.name}, {unit} {table.lines[bad.argmax()]}{more}: {problem}.")
