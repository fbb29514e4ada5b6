"""Points, lines or polygons with their properties: the user's, or those shipped with us."""

import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import geopandas
import numpy as np
import shapely
from geopandas import GeoDataFrame

from pipeline.errors import ConfigError, DataError
from pipeline.geo.grid import Bounds
from pipeline.geo.projection import Projection
from pipeline.progress import log

DATA = Path(__file__).parent / "data"

LayerSource: TypeAlias = str | Path | GeoDataFrame


def source_name(source: LayerSource) -> str:
    return "the GeoDataFrame" if isinstance(source, GeoDataFrame) else str(source)


def shipped_layer(name: str, projection: Projection) -> GeoDataFrame:
    """A layer of New York, in metres. It is empty in a distant city."""
    return _shipped(name, projection).copy()


@lru_cache(16)
def _shipped(name: str, projection: Projection) -> GeoDataFrame:
    return _nearby(geopandas.read_parquet(DATA / f"{name}.parquet"), projection)


def read_features(source: LayerSource) -> GeoDataFrame:
    """A GeoDataFrame, a GeoParquet file or any vector file that GDAL reads, in degrees."""
    name = source_name(source)
    frame, complaints = (source, []) if isinstance(source, GeoDataFrame) else _read(Path(source))
    if frame.active_geometry_name != "geometry":
        frame = frame.drop(columns="geometry", errors="ignore").rename_geometry("geometry")
    frame = _in_degrees(_with_shapes(frame, name, complaints), name)
    return frame.set_geometry(frame.force_2d()) if frame.has_z.any() else frame


def read_layer(
    source: LayerSource, projection: Projection, within_m: Bounds | None = None
) -> GeoDataFrame:
    """The user's features in metres, less those that are far away or do not reach `within_m`."""
    features, name = read_features(source), source_name(source)
    bounds = features.bounds.to_numpy()
    if within_m and _overlaps(bounds, projection.region).any():
        corners = projection.to_degrees(shapely.get_coordinates(shapely.box(*within_m)))
        return _nearby(
            features[_overlaps(bounds, (*corners.min(axis=0), *corners.max(axis=0)))], projection
        )
    if len(layer := _nearby(features, projection)):
        return layer
    if _overlaps(bounds[:, [1, 0, 3, 2]], projection.region).any():
        raise DataError(f"{name} has latitude and longitude swapped. Put longitude (x) first.")
    raise DataError(
        f"Nothing in {name} lies near the stations. "
        "Check that it is of this city and that it names its coordinate system."
    )


def _read(path: Path) -> tuple[GeoDataFrame, list[str]]:
    """The features, and what the reader warned of."""
    from pyogrio.errors import DataLayerError, DataSourceError

    if not path.exists():
        raise ConfigError(f"{path} does not exist. Paths in a config are relative to the config.")
    try:
        with warnings.catch_warnings(record=True, action="always") as complaints:
            if path.suffix.lower() in (".parquet", ".geoparquet"):
                frame = geopandas.read_parquet(path)
            else:
                frame = geopandas.read_file(path, on_invalid="fix")
    except (DataSourceError, DataLayerError, ValueError, OSError) as error:
        raise DataError(
            f"{path} cannot be read as a map layer. Save it as GeoJSON, a GeoPackage, a shapefile "
            f"or GeoParquet. ({str(error).split(';')[0].splitlines()[0]})"
        ) from error
    if not isinstance(frame, GeoDataFrame):
        frame = GeoDataFrame(geometry=[])
    return frame, [str(complaint.message) for complaint in complaints]


def _with_shapes(frame: GeoDataFrame, name: str, complaints: list[str]) -> GeoDataFrame:
    """GDAL gives a damaged feature no shape and carries on, which would quietly lose an area."""
    blank = (frame.geometry.isna() | frame.geometry.is_empty).to_numpy()
    if blank.any() and complaints:
        raise DataError(
            f"Feature {blank.argmax() + 1} of {name} has a damaged shape. Mend or remove it. "
            f"({complaints[0]})"
        )
    if blank.all():
        raise DataError(
            f"{name} holds no shapes. Give a GeoJSON, GeoPackage or shapefile with some."
        )
    if blank.any():
        log.warning(
            "%s: %d of %d features have no shape and are left out.", name, blank.sum(), len(blank)
        )
    for complaint in complaints[:1]:
        log.warning("%s: %s", name, complaint)
    return frame[~blank].reset_index(drop=True)


def _in_degrees(frame: GeoDataFrame, name: str) -> GeoDataFrame:
    if frame.crs is not None and frame.crs.is_projected:
        return frame.to_crs(4326)
    if np.abs(frame.total_bounds).max() > 360:
        raise DataError(
            f"{name} is not in degrees and does not name its coordinate system. "
            "Save it in longitude and latitude (EPSG:4326), or keep a shapefile's .prj beside it."
        )
    if frame.crs is not None and frame.crs.is_geographic:
        return frame.to_crs(4326)
    return frame.set_crs(4326, allow_override=True)


def _overlaps(bounds: Any, region: Bounds) -> Any:
    return ((bounds[:, :2] <= region[2:]) & (bounds[:, 2:] >= region[:2])).all(axis=1)


def _nearby(degrees: GeoDataFrame, projection: Projection) -> GeoDataFrame:
    """The part of the features that the projection can show, in metres."""
    near = degrees[_overlaps(degrees.bounds.to_numpy(), projection.region)]
    shapes, region = _repaired(near.geometry.to_numpy()), shapely.box(*projection.region)
    shapely.prepare(region)
    crossing = ~shapely.covers(region, shapes)
    shapes[crossing] = shapely.intersection(shapes[crossing], region)
    long = shapely.length(shapes) > 0.05  # an edge that is straight in degrees bends in metres
    shapes[long] = shapely.segmentize(shapes[long], 0.05)
    metres = _repaired(shapely.transform(shapes, lambda xy: projection.to_metres(*xy.T)))
    layer = GeoDataFrame(near.drop(columns="geometry"), geometry=metres, crs=projection.epsg)
    return layer[~layer.is_empty].reset_index(drop=True)


def _repaired(shapes: Any) -> Any:
    broken, repaired = ~shapely.is_valid(shapes), shapes.copy()
    repaired[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return repaired
