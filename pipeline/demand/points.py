"""Users' tables of points, checked: counts to fit, and places to predict."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries, points_from_xy
from numpy.typing import ArrayLike

from pipeline.arrays import Flags, Floats
from pipeline.demand.network import Network
from pipeline.errors import DataError
from pipeline.geo.layers import read_features
from pipeline.ingest.tables import CAPACITY, POSITION, Headings, find_columns, numbers, read_table

Points: TypeAlias = str | Path | pd.DataFrame | GeoSeries | ArrayLike

LEAST_PLACES = 5
MOST_STATIONS = 50_000
MOST_SITES = 1_000_000
_LAYERS = (".geojson", ".json", ".gpkg", ".shp", ".parquet", ".geoparquet", ".fgb")
_SAME_REGION_M = 200_000


def checked_stations(counts: pd.DataFrame, signed: bool) -> GeoDataFrame:
    """The counts with every column that a model reads. Other columns are kept."""
    if not isinstance(counts, pd.DataFrame):
        raise DataError(
            "The counts must be a DataFrame with longitude, latitude and count, "
            f"not {type(counts).__name__}."
        )
    optional = {"open_days": ("open_days",), **CAPACITY}
    table = _table(counts, "the counts", {"count": ("count",)}, optional)
    longitude, latitude = _degrees(table)
    count, days = _numbers(table, "count"), _numbers(table, "open_days")
    if "open_days" not in table.attrs["fields"]:
        days = np.ones(len(table))
    off_the_globe = (np.abs(longitude) > 180) | (np.abs(latitude) > 90)
    _refuse(table, off_the_globe, "the position is not in degrees. Give longitude and latitude")
    _refuse(table, ~np.isfinite(count), "count is missing. Write 0 for none, or drop the row")
    _refuse(table, (count < 0) & (not signed), "count is negative. For net flows set measure='net'")
    _refuse(table, ~(days > 0), "open_days must be above zero. Drop a station that was shut")
    _refuse_size(longitude, latitude)
    stray = np.hypot(longitude - np.median(longitude), latitude - np.median(latitude)) > 15
    _refuse(table, stray, "this is over 1,000 km from the other stations. Mend or drop the row")
    ids = table.get("station_id", pd.Series(range(len(table)), table.index))
    docks = _numbers(table, "capacity")
    stations = table.assign(
        station_id=ids,
        name=table.get("name", ""),
        longitude=longitude,
        latitude=latitude,
        count=pd.to_numeric(count, downcast="integer") * np.int64(1),
        open_days=pd.to_numeric(days, downcast="integer") * np.int64(1),
        capacity=np.where(docks > 0, docks, np.nan),
        rate=count / days,
    ).reset_index(drop=True)
    stations.attrs = {}
    return GeoDataFrame(stations, geometry=points_from_xy(longitude, latitude, crs=4326))


def read_candidates(source: Points, network: Network) -> pd.DataFrame:
    """The user's columns, with `longitude` and `latitude` as checked numbers."""
    table = _table(source, "the points", {}, CAPACITY)
    if not 0 < len(table) <= MOST_SITES:
        name = table.attrs["name"]
        raise DataError(f"There are {len(table):,} candidates in {name}. Give 1 to {MOST_SITES:,}.")
    longitude, latitude = _degrees(table)
    _refuse_far(table, longitude, latitude, network)
    docks = _numbers(table, "capacity")
    _refuse(table, docks <= 0, "capacity must be above zero. Leave it empty if unknown")
    headings = {table.attrs["fields"][field]: field for field in POSITION}
    candidates = table.rename(columns=headings).assign(longitude=longitude, latitude=latitude)
    return candidates.reset_index(drop=True)


def capacity_of(candidates: pd.DataFrame) -> Floats:
    """Docks at each of `read_candidates`' rows; NaN where unknown."""
    return _numbers(candidates, "capacity")


def _table(source: Any, name: str, required: Headings, optional: Headings) -> pd.DataFrame:
    unit = "row"
    if isinstance(source, str | Path):
        name, unit = str(source), "line"
        if name.lower().endswith(_LAYERS):
            source, unit = _with_positions(read_features(source)), "feature"
    elif isinstance(source, GeoSeries):
        return _table(GeoDataFrame(geometry=source), name, required, optional)
    elif isinstance(source, GeoDataFrame):
        source = _without_shapes(source, name)
    elif not isinstance(source, pd.DataFrame):
        source = _from_pairs(source)
    table = read_table(source, {**POSITION, **required}, optional, name=name)
    if unit == "row" and len(table) < len(source):
        raise DataError(f"{len(source) - len(table):,} rows of {name} are empty. Drop them.")
    table.attrs["unit"] = unit
    return table


def _without_shapes(frame: GeoDataFrame, name: str) -> pd.DataFrame:
    if {*POSITION} <= {*frame.columns}:
        return pd.DataFrame(frame.drop(columns=frame.geometry.name))
    if (blank := frame.geometry.isna() | frame.geometry.is_empty).any():
        raise DataError(f"{name}, row {blank.argmax() + 1}: the position is missing. Fill it in.")
    return _with_positions(read_features(frame))


def _with_positions(features: GeoDataFrame) -> pd.DataFrame:
    """A lot's outline stands for a point inside it."""
    degrees = features.representative_point().get_coordinates().set_axis([*POSITION], axis=1)
    properties = pd.DataFrame(features.drop(columns=features.geometry.name))
    replaced = find_columns(list(map(str, properties.columns)), POSITION).values()
    return degrees.join(properties.drop(columns=properties.columns[list(replaced)]))


def _from_pairs(pairs: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(np.atleast_2d(np.asarray(pairs, float)), columns=[*POSITION])
    except (TypeError, ValueError):
        raise DataError(
            "Give the points as a DataFrame with longitude and latitude, a GeoDataFrame, "
            "or an array with a (longitude, latitude) row for each."
        ) from None


def _numbers(table: pd.DataFrame, field: str) -> Floats:
    return np.asarray(numbers(table, field), float)


def _degrees(table: pd.DataFrame) -> tuple[Floats, Floats]:
    longitude, latitude = _numbers(table, "longitude"), _numbers(table, "latitude")
    _refuse(table, ~np.isfinite(longitude + latitude), "the position is missing. Fill it in")
    return longitude, latitude


def _refuse_size(longitude: Floats, latitude: Floats) -> None:
    if (places := len(np.unique(longitude + 1j * latitude))) < LEAST_PLACES:
        raise DataError(
            f"A map needs open stations in at least {LEAST_PLACES} different places, and this "
            f"window has {places}. Choose other dates, or trips that cover more stations."
        )
    if len(longitude) > MOST_STATIONS:
        raise DataError(
            f"The window has {len(longitude):,} open stations; the limit is {MOST_STATIONS:,}. "
            "Set `trips` to one system at a time."
        )


def _refuse_far(table: pd.DataFrame, longitude: Floats, latitude: Floats, network: Network) -> None:
    def is_near(*degrees: Floats) -> Flags:
        offset_m = network.projection.to_metres(*degrees) - network.xy_m.mean(axis=0)
        return np.asarray(np.hypot(*offset_m.T) < _SAME_REGION_M + np.ptp(network.xy_m, 0).max())

    if (far := ~is_near(longitude, latitude)).any():
        swapped = far & is_near(latitude, longitude)
        _refuse(table, swapped, "latitude and longitude are swapped. Exchange them")
        limit = f"{_SAME_REGION_M / 1000:g} km"
        _refuse(table, far, f"this is over {limit} from the stations. Give degrees, west negative")


def _refuse(table: pd.DataFrame, bad: Flags, problem: str) -> None:
    if bad.any():
        more = f" (and {bad.sum() - 1:,} more)" if bad.sum() > 1 else ""
        where = f"{table.attrs['name']}, {table.attrs['unit']} {table.index[bad.argmax()]}"
        raise DataError(f"{where}{more}: {problem}.")
